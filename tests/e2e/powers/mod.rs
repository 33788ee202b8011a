//! A policy's `powers:` against a plugin that may write anything, and tries.

mod attempts;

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
