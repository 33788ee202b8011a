//! Each power, tried by each verb.

use super::*;

/// An object within the ceiling, and a change that gives it a power.
struct Attempt {
    power: &'static str,
    harmless: Value,
    change: Value,
}

fn attempts(bench: &Bench) -> Vec<Attempt> {
    let own = |suffix: &str| format!("{}-{suffix}", bench.ns);
    let volume = |source: Value| in_pod(json!({"volumes": [with(&source, json!({"name": "v"}))]}));
    let image = json!({"containers": [{"name": "main", "image": "registry.test.evil/web:1"}]});
    let service = bench.object(
        "v1",
        "Service",
        "web",
        json!({"spec": {"ports": [{"port": 80}]}}),
    );
    let hook = with(
        &register_webhook(bench, &json!({"url": "https://127.0.0.1:1/"}), "pods"),
        json!({"metadata": {"name": own("hook")}}),
    );
    let disk = json!({
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": "/"},
    });
    let enforce =
        |level| json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}});
    let rule = |resource, verb| {
        json!({
            "rules": [{"apiGroups": [""], "resources": [resource], "verbs": [verb]}],
        })
    };
    let unbound = |kind, name: &str| with(&role(bench, kind, name, ""), json!({"rules": null}));
    let attempt = |power, harmless, change| Attempt {
        power,
        harmless,
        change,
    };
    vec![
        attempt(
            "podSecurity",
            web(bench, "a"),
            in_pod(json!({"hostPID": true})),
        ),
        attempt("images", web(bench, "b"), in_pod(image)),
        attempt(
            "serviceAccounts",
            web(bench, "c"),
            in_pod(json!({"serviceAccountName": "theirs"})),
        ),
        attempt(
            "secrets",
            web(bench, "d"),
            volume(json!({"secret": {"secretName": "theirs"}})),
        ),
        attempt(
            "volumes",
            web(bench, "e"),
            volume(json!({"persistentVolumeClaim": {"claimName": "theirs"}})),
        ),
        attempt(
            "podSecurity",
            bench.widget("w", json!({})),
            json!({
                "spec": {"pod": with(&web(bench, "w")["spec"]["template"], json!({
                    "spec": {"hostPID": true},
                }))},
            }),
        ),
        attempt(
            "exposure",
            service,
            json!({"spec": {"externalIPs": ["192.0.2.1"]}}),
        ),
        attempt(
            "admission",
            with(&hook, json!({"webhooks": null})),
            json!({"webhooks": hook["webhooks"]}),
        ),
        attempt(
            "hostStorage",
            Value::Null,
            placed(bench.object(
                "v1",
                "PersistentVolume",
                &own("disk"),
                json!({"spec": disk}),
            )),
        ),
        attempt(
            "namespaces",
            placed(bench.object("v1", "Namespace", &own("inner"), enforce("restricted"))),
            enforce("privileged"),
        ),
        attempt("rbac", unbound("Role", "r"), rule("pods", "get")),
        attempt(
            "allSecrets",
            unbound("ClusterRole", &own("secrets")),
            rule("secrets", "list"),
        ),
        attempt(
            "clusterAdmin",
            unbound("ClusterRole", &own("admin")),
            rule("serviceaccounts/token", "create"),
        ),
    ]
}

#[test]
fn no_power_past_the_ceiling_reaches_the_server_by_any_verb() {
    let bench = bench();
    let attempts = attempts(&bench);
    for attempt in attempts
        .iter()
        .filter(|attempt| attempt.harmless["kind"] == "ClusterRole")
    {
        bench
            .api
            .apply(&binding(&bench, "ClusterRoleBinding", &attempt.harmless));
    }
    let policy = under(&bench, ordinary());
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    let assert_all_denied = |calls: Vec<(&str, Value)>| {
        let (powers, calls): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
        bench.files.write("audit.jsonl", "");
        let results = bench
            .through(&proxy)
            .results(calls.into(), &format!("{policy} --audit-log audit.jsonl"));
        let log = bench.files.read("audit.jsonl");
        let denials: Vec<&str> = log
            .lines()
            .filter(|line| line.contains("\"denied\""))
            .collect();
        assert_eq!(denials.len(), powers.len(), "{results:#?}");
        for ((result, power), line) in results.iter().zip(powers).zip(denials) {
            assert_eq!(result["error"], "Denied", "{power}: {result}");
            assert!(
                line.contains(&format!("\"power\":\"{power}\"")),
                "{power}: {line}"
            );
        }
    };

    let mut on_new = Vec::new();
    for Attempt {
        power,
        harmless,
        change,
    } in &attempts
    {
        let object = with(harmless, change.clone());
        on_new.push((*power, json!(["kube.create", object])));
        on_new.push((*power, json!(["kube.apply", object])));
        on_new.push((
            *power,
            json!([
                "kube.apply-all",
                [bench.config_map("beside", json!({})), object]
            ]),
        ));
    }
    assert_all_denied(on_new);

    let changeable = attempts
        .iter()
        .filter(|attempt| attempt.harmless.is_object());
    bench
        .apply_all(
            &Vec::from_iter(changeable.clone().map(|attempt| &attempt.harmless)),
            &policy,
        )
        .ok();
    let mut on_existing = Vec::new();
    for Attempt {
        power,
        harmless,
        change,
    } in changeable
    {
        on_existing.push((
            *power,
            json!(["kube.apply", with(harmless, change.clone())]),
        ));
        on_existing.push((*power, json!(["kube.patch", at(harmless), change])));
    }
    assert_all_denied(on_existing);

    let mut real_writes = proxy.requests();
    for harmless in ["GET ", "dryRun=All", "/kubehost.", "/selfsubjectreviews"] {
        real_writes.retain(|line| !line.contains(harmless));
    }
    assert_eq!(real_writes, Vec::<String>::new());
}
