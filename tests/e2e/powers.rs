//! A policy's `powers:` against a plugin that may write anything, and tries.

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Gives the flag for a policy that allows every call, under this ceiling.
fn under(bench: &Bench, powers: Value) -> String {
    let mut policy = json!({"formatVersion": 1, "allow": everything()});
    policy["powers"] = powers;
    format!(
        "--policy {}",
        bench.files.write("policy.json", policy.to_string())
    )
}

fn ordinary() -> Value {
    json!({"podSecurity": "baseline", "images": ["registry.test/*"]})
}

fn web(bench: &Bench, name: &str) -> Value {
    bench.workload("Deployment", name, "registry.test/web:1")
}

fn in_pod(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

fn role(bench: &Bench, kind: &str, name: &str, resource: &str) -> Value {
    let rules = json!([{"apiGroups": [""], "resources": [resource], "verbs": ["get"]}]);
    placed(bench.object(RBAC, kind, name, json!({"rules": rules})))
}

fn binding(bench: &Bench, kind: &str, role: &Value) -> Value {
    let name = role["metadata"]["name"].as_str().unwrap();
    let reference =
        json!({"apiGroup": "rbac.authorization.k8s.io", "kind": role["kind"], "name": name});
    let subjects = json!([{"kind": "ServiceAccount", "namespace": bench.ns, "name": "app"}]);
    placed(bench.object(
        RBAC,
        kind,
        name,
        json!({"roleRef": reference, "subjects": subjects}),
    ))
}

/// Takes the namespace off an object of a cluster-scoped kind.
fn placed(object: Value) -> Value {
    let kind = object["kind"].as_str().unwrap();
    if kind.starts_with("Cluster")
        || [
            "PersistentVolume",
            "Namespace",
            "ValidatingWebhookConfiguration",
        ]
        .contains(&kind)
    {
        return with(&object, json!({"metadata": {"namespace": null}}));
    }
    object
}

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
    real_writes.retain(|line| {
        !line.starts_with("GET") && !line.contains("dryRun=All") && !line.contains("/kubehost.")
    });
    assert_eq!(real_writes, Vec::<String>::new());
}

#[test]
fn a_foreign_object_is_neither_changed_nor_deleted() {
    let bench = bench();
    let theirs = bench
        .api
        .apply(&bench.config_map("theirs", json!({"a": "b"})));
    let calls = json!([
        ["kube.apply", bench.config_map("theirs", json!({"c": "d"}))],
        ["kube.apply-all", [bench.config_map("beside", json!({
        })), bench.config_map("theirs", json!({}))]],
        ["kube.patch", at(&theirs), {"data": {"c": "d"}}],
        ["kube.delete", at(&theirs)],
    ]);
    for result in bench.results(
        calls.clone(),
        &format!("{} --adopt", under(&bench, json!({}))),
    ) {
        assert!(
            result["message"]
                .as_str()
                .unwrap()
                .contains("powers: {foreign:"),
            "{result}"
        );
    }
    assert_eq!(bench.live(&theirs), theirs);
    assert!(!bench.config_maps().contains(&"beside".into()));
    let allowed = json!({"foreign": [{"kind": "ConfigMap", "names": ["theirs"]}]});
    bench.probe(calls, &under(&bench, allowed)).ok();
}

#[test]
fn what_a_plugin_made_by_create_is_not_foreign() {
    let bench = bench();
    let made = bench.config_map("made", json!({"a": "b"}));
    let calls = json!([["kube.create", made], ["kube.patch", at(&made), {"data": {"a": "c"}}]]);
    bench.probe(calls, &under(&bench, json!({}))).ok();
    assert_eq!(bench.live(&made)["data"]["a"], "c");
}

#[test]
fn a_denial_names_the_object_the_field_and_the_line_that_allows_it() {
    let bench = bench();
    let object = with(&web(&bench, "web"), in_pod(json!({"hostNetwork": true})));
    let texts = [
        &format!("Deployment \"{}/web\"", bench.ns),
        "spec.template.spec.hostNetwork",
        "powers: {podSecurity: privileged}",
    ];
    bench
        .apply_all(&[&object], &under(&bench, ordinary()))
        .expect(3, &texts);
    bench
        .apply_all(
            &[&object],
            &under(
                &bench,
                with(&ordinary(), json!({"podSecurity": "privileged"})),
            ),
        )
        .ok();
}

#[test]
fn an_empty_powers_key_is_the_lowest_ceiling() {
    let bench = bench();
    bench
        .apply_all(&[&web(&bench, "web")], &under(&bench, Value::Null))
        .expect(3, &["`powers` allow"]);
}

#[test]
fn a_release_may_use_its_own_account_secret_and_roles() {
    let bench = bench();
    let reader = role(&bench, "Role", "reader", "configmaps");
    let uses = json!({
        "serviceAccountName": "app",
        "volumes": [{"name": "v", "secret": {"secretName": "own"}}],
    });
    let objects = json!([
        with(&web(&bench, "web"), in_pod(uses)),
        binding(&bench, "RoleBinding", &reader),
        reader,
        bench.object("v1", "ServiceAccount", "app", json!({})),
    ]);
    let calls = json!([
        ["secret.generate"],
        ["secret.apply", {"metadata": {"name": "own"}}, {"key": 0}],
        ["kube.apply-all", objects],
    ]);
    let policy = under(&bench, with(&ordinary(), json!({"rbac": reader["rules"]})));
    for flags in ["--dry-run", "", "", "--dry-run"] {
        bench
            .probe(calls.clone(), &format!("{policy} {flags}"))
            .ok();
    }
}

#[test]
fn a_binding_cannot_go_before_its_role() {
    let bench = bench();
    let reader = role(&bench, "Role", "reader", "secrets");
    let early = binding(&bench, "RoleBinding", &reader);
    let results = bench.results(
        json!([["kube.apply", early], ["kube.apply", reader]]),
        &under(&bench, json!({})),
    );
    assert!(
        results.iter().all(|result| result["error"] == "Denied"),
        "{results:#?}"
    );
}

#[test]
fn a_pod_cannot_go_before_the_account_that_it_names() {
    let bench = bench();
    let early = with(
        &web(&bench, "web"),
        in_pod(json!({"serviceAccountName": "app"})),
    );
    bench
        .probe(json!([["kube.apply", early]]), &under(&bench, ordinary()))
        .expect(3, &["serviceAccounts: [app]"]);
}

#[test]
fn an_own_account_that_a_binding_of_others_awaits_is_a_power() {
    let bench = bench();
    bench.api.apply(&binding(
        &bench,
        "RoleBinding",
        &role(&bench, "Role", "mighty", "secrets"),
    ));
    let account = bench.object("v1", "ServiceAccount", "app", json!({}));
    let workload = with(
        &web(&bench, "web"),
        in_pod(json!({"serviceAccountName": "app"})),
    );
    bench
        .apply_all(&[&account, &workload], &under(&bench, ordinary()))
        .expect(3, &["mighty"]);
}

#[test]
fn a_change_between_the_check_and_the_write_is_judged_too() {
    let bench = bench();
    let object = web(&bench, "web");
    let policy = under(&bench, ordinary());
    bench.apply_all(&[&object], &policy).ok();
    let api = bench.api.clone();
    let path = path_of(&object);
    let mut meddle = Some(Box::new(move || {
        drop(api.patch(&path, in_pod(json!({"hostPID": true}))))
    }));
    let proxy = Proxy::start(&SHARED, move |line| {
        match meddle.take_if(|_| line.contains("dryRun=All")) {
            Some(meddle) => Fault::After(meddle),
            None => Fault::None,
        }
    });
    let change = in_pod(json!({"containers": [{"name": "main", "image": "registry.test/web:2"}]}));
    bench
        .through(&proxy)
        .probe(json!([["kube.patch", at(&object), change]]), &policy)
        .expect(3, &["hostPID"]);
    assert!(!bench.live(&object).to_string().contains("web:2"));
}

#[test]
fn a_stateful_set_does_not_get_a_claim_of_others_by_its_name() {
    let bench = bench();
    let spec = json!({
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    });
    bench.api.apply(&bench.object(
        "v1",
        "PersistentVolumeClaim",
        "data-theirs-3",
        json!({
            "spec": spec,
        }),
    ));
    let template = json!({"metadata": {"name": "data"}, "spec": spec});
    let templates = json!({"spec": {"volumeClaimTemplates": [template]}});
    let set = |name| {
        with(
            &bench.workload("StatefulSet", name, "registry.test/db:1"),
            templates.clone(),
        )
    };
    let policy = under(&bench, ordinary());
    bench
        .apply_all(&[&set("theirs")], &policy)
        .expect(3, &["volumes: [data-theirs-3]"]);
    bench.apply_all(&[&set("ours")], &policy).ok();
}

#[test]
fn taking_the_pod_security_label_off_a_namespace_is_a_power() {
    let bench = bench();
    let label = |level: Value| {
        json!({
            "metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}},
        })
    };
    let inner = placed(bench.object(
        "v1",
        "Namespace",
        &format!("{}-inner", bench.ns),
        label("restricted".into()),
    ));
    let calls = json!([
        ["kube.apply", inner],
        ["kube.patch", at(&inner), label(Value::Null)]
    ]);
    bench
        .probe(calls, &under(&bench, ordinary()))
        .expect(3, &["may not patch", "podSecurity: privileged"]);
}

#[test]
fn each_example_policy_narrows_a_wildcard_and_refuses_root_on_a_node() {
    let bench = bench();
    let root = with(&web(&bench, "web"), in_pod(json!({"hostPID": true})));
    for name in ["tenant-namespace", "cluster-add-on", "ci-job"] {
        let policy = format!("--policy {}", example(&format!("policies/{name}.yaml")));
        bench
            .apply_all(&[&root], &policy)
            .expect(3, &["may not apply Deployment"]);
    }
}

#[test]
fn scaling_is_judged_by_the_workload() {
    let bench = bench();
    let object = with(&web(&bench, "web"), in_pod(json!({"hostPID": true})));
    bench.apply_all(&[&object], "").ok();
    let scale =
        json!([["kube.patch", at(&object), {"spec": {"replicas": 3}}, {"subresource": "scale"}]]);
    bench
        .probe(scale.clone(), &under(&bench, ordinary()))
        .expect(3, &["hostPID"]);
    bench
        .probe(
            scale,
            &under(
                &bench,
                with(&ordinary(), json!({"podSecurity": "privileged"})),
            ),
        )
        .ok();
    assert_eq!(bench.live(&object)["spec"]["replicas"], 3);
}

#[test]
fn a_replacement_past_the_ceiling_leaves_the_old_object() {
    let bench = bench();
    let job = bench.workload("Job", "job", "registry.test/job:1");
    bench.apply_all(&[&job], "").ok();
    let calls = json!([["kube.apply", with(&job, in_pod(json!({"hostPID": true})))]]);
    bench
        .probe(calls, &format!("{} --replace", under(&bench, ordinary())))
        .expect(3, &["hostPID"]);
    assert!(bench.live(&job).is_object());
}

#[test]
fn a_preview_lists_the_powers_of_what_would_be_written() {
    let bench = bench();
    let admin = json!({"kind": "ClusterRole", "metadata": {"name": "cluster-admin"}});
    let mighty = with(
        &binding(&bench, "ClusterRoleBinding", &admin),
        json!({"metadata": {"name": bench.ns}}),
    );
    let objects = json!([
        with(&web(&bench, "web"), in_pod(json!({"hostPID": true}))),
        mighty
    ]);
    let calls = json!([["kube.apply-all", objects]]);
    bench
        .probe(calls.clone(), "--dry-run")
        .expect(0, &["power: ", "privileged"]);
    let diff = bench.cmd(&format!(
        "diff probe.wasm --trust -o json -f {}",
        script(&bench, calls, true)
    ));
    let plan: Value = serde_json::from_str(&diff.expect(1, &[]).stdout).unwrap();
    let powers = plan["powers"].as_array().unwrap();
    assert_eq!(powers[0]["power"], "clusterAdmin");
    assert!(
        powers
            .iter()
            .any(|found| found["level"] == "privileged" && found["object"]["name"] == "web")
    );
}
