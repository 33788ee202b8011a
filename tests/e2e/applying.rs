//! Applies that the server would refuse, or would take in a way that nobody meant.

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn diff(bench: &Bench, objects: &[&Value], flags: &str) -> Finished {
    let calls = script(bench, json!([["kube.apply-all", objects]]), true);
    bench.cmd(&format!("diff probe.wasm --trust -f {calls} {flags}"))
}

fn rules(resources: &[&str], verbs: &[&str]) -> Value {
    json!([{"apiGroups": ["*"], "resources": resources, "verbs": verbs}])
}

#[test]
fn a_binding_is_written_after_its_role() {
    let bench = bench();
    // Without `bind` and `escalate`, the server looks the role up.
    let verbs = ["get", "list", "watch", "create", "patch", "delete"];
    let rights = bench.object(
        RBAC,
        "Role",
        "user",
        json!({"rules": rules(&["*"], &verbs)}),
    );
    let user = bench.api.grant(&bench.ns, "user", &[rights]);
    let mut objects = Vec::new();
    for index in 0..10 {
        let name = format!("reader-{index}");
        let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name});
        objects.push(bench.object(RBAC, "RoleBinding", &name, json!({"roleRef": role})));
        objects.push(bench.object(
            RBAC,
            "Role",
            &name,
            json!({"rules": rules(&["pods"], &["get"])}),
        ));
    }
    bench
        .apply_all(&Vec::from_iter(&objects), &format!("--as {user}"))
        .ok();
    assert!(objects.iter().all(|object| bench.live(object).is_object()));
}

/// A member whose deletion a finalizer holds up.
fn terminating(bench: &Bench) -> Value {
    let held = with(
        &bench.config_map("held", json!({"a": "b"})),
        json!({"metadata": {"finalizers": ["test.dev/hold"]}}),
    );
    bench.apply_all(&[&held], "").ok();
    bench.api.delete(&path_of(&held));
    held
}

#[test]
fn an_object_that_is_being_deleted_is_created_anew_once_it_is_gone() {
    let bench = bench();
    let held = terminating(&bench);
    let uid = bench.live(&held)["metadata"]["uid"].take();
    let mut running = bench.spawn(json!([["kube.apply", held]]), "");
    running.until_it_says("held by the finalizer test.dev/hold");
    bench
        .api
        .patch(&path_of(&held), json!({"metadata": {"finalizers": null}}));
    running.finish().ok();
    let live = bench.live(&held);
    assert!(live.is_object() && live["metadata"]["uid"] != uid);
}

#[test]
fn an_apply_to_an_object_that_stays_terminating_fails() {
    let bench = bench();
    let held = terminating(&bench);
    diff(&bench, &[&held], "").expect(1, &["-  deletionTimestamp"]);
    bench
        .probe(json!([["kube.apply", held, {"readyTimeout": "1s"}]]), "")
        .expect(4, &["its deletion is held"]);
}

#[test]
fn an_empty_placeholder_leaves_the_field_to_the_controller_that_filled_it() {
    let bench = bench();
    let role = json!({
        "apiVersion": RBAC,
        "kind": "ClusterRole",
        "metadata": {"name": bench.ns},
        "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"of": bench.ns}}]},
        "rules": [],
    });
    bench.apply_all(&[&role], "").ok();
    let filled = rules(&["pods"], &["get"]);
    bench.patch_as(
        "clusterrole-aggregation-controller",
        &role,
        "",
        json!({"rules": filled}),
    );
    diff(&bench, &[&role], "").ok();
    for flags in ["", "--force-conflicts"] {
        bench.apply_all(&[&role], flags).expect(0, &["left .rules"]);
        assert_eq!(bench.live(&role)["rules"], filled);
    }
}

fn web(bench: &Bench, spec: Value) -> Value {
    with(
        &bench.workload("Deployment", "web", "web:1"),
        json!({"spec": spec}),
    )
}

fn autoscaler(bench: &Bench) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"maxReplicas": 9, "scaleTargetRef": target});
    bench.object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        json!({"spec": spec}),
    )
}

#[test]
fn the_autoscalers_count_stays() {
    let bench = bench();
    let web = web(&bench, json!({"replicas": 2}));
    bench.apply_all(&[&web, &autoscaler(&bench)], "").ok();
    bench.patch_as(
        "kube-controller-manager",
        &web,
        "/scale",
        json!({"spec": {"replicas": 6}}),
    );
    for flags in ["", "--force-conflicts"] {
        bench
            .apply_all(&[&web], flags)
            .expect(0, &["to the autoscaler"]);
        assert_eq!(bench.live(&web)["spec"]["replicas"], 6);
    }
}

#[test]
fn a_count_that_a_person_changed_is_still_a_conflict() {
    let bench = bench();
    let web = web(&bench, json!({"replicas": 2}));
    bench.apply_all(&[&web], "").ok();
    bench.kubectl("scale deployment web --replicas 6", &web);
    bench
        .apply_all(&[&web], "")
        .expect(1, &["--force-conflicts"]);
    bench.apply_all(&[&web], "--force-conflicts").ok();
    assert_eq!(bench.live(&web)["spec"]["replicas"], 2);
}

#[test]
fn a_count_that_is_given_up_for_a_new_autoscaler_stays() {
    let bench = bench();
    bench
        .apply_all(&[&web(&bench, json!({"replicas": 4}))], "")
        .ok();
    let web = web(&bench, json!({}));
    bench.apply_all(&[&web, &autoscaler(&bench)], "").ok();
    assert_eq!(bench.live(&web)["spec"]["replicas"], 4);
}

#[test]
fn a_default_that_nobody_owns_gives_way() {
    for (kind, key, strategy) in [
        ("Deployment", "strategy", "Recreate"),
        ("StatefulSet", "updateStrategy", "OnDelete"),
    ] {
        let bench = bench();
        let before = bench.workload(kind, "web", "web:1");
        bench.apply_all(&[&before], "").ok();
        let uid = bench.live(&before)["metadata"]["uid"].take();
        let after = with(&before, json!({"spec": {key: {"type": strategy}}}));
        diff(&bench, &[&after], "").expect(1, &[strategy]);
        bench.apply_all(&[&after], "").ok();
        let live = bench.live(&after);
        assert_eq!(live["spec"][key], json!({"type": strategy}));
        assert_eq!(live["metadata"]["uid"], uid);
    }
}

/// A CRD in a group of this test's own, with whole numbers of these names in its spec.
fn definition(bench: &Bench, versions: &[&str], fields: &[&str]) -> Value {
    let properties: Value = fields
        .iter()
        .map(|field| (*field, json!({"type": "integer"})))
        .collect();
    let spec = json!({"type": "object", "properties": properties});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let version = |name: &&str| {
        json!({
            "name": name,
            "served": true,
            "storage": *name == "v1",
            "schema": schema,
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("queues.{}.dev", bench.ns)},
        "spec": {
            "group": format!("{}.dev", bench.ns),
            "scope": "Namespaced",
            "names": {"kind": "Queue", "plural": "queues"},
            "versions": versions.iter().map(version).collect::<Value>(),
        },
    })
}

fn queue(bench: &Bench, version: &str, spec: Value) -> Value {
    bench.object(
        &format!("{}.dev/{version}", bench.ns),
        "Queue",
        "main",
        json!({"spec": spec}),
    )
}

#[test]
fn managed_fields_follow_the_version_that_is_applied() {
    let bench = bench();
    let old = queue(&bench, "v1beta1", json!({"size": 1}));
    bench
        .apply_all(
            &[&definition(&bench, &["v1beta1", "v1"], &["size"]), &old],
            "",
        )
        .ok();
    bench
        .apply_all(&[&definition(&bench, &["v1"], &["size"])], "")
        .ok();
    eventually("the old version to be gone", || bench.live(&old).is_null());
    let new = queue(&bench, "v1", json!({"size": 2}));
    bench.apply_all(&[&new], "").ok();
    assert_eq!(bench.live(&new)["spec"]["size"], 2);
}

#[test]
fn a_resource_is_judged_by_the_crd_that_comes_with_it() {
    let bench = bench();
    let small = queue(&bench, "v1", json!({"size": 1}));
    bench
        .apply_all(&[&definition(&bench, &["v1"], &["size"]), &small], "")
        .ok();
    let grown = definition(&bench, &["v1"], &["size", "tier"]);
    let tiered = queue(&bench, "v1", json!({"size": 1, "tier": 2}));
    diff(&bench, &[&grown, &tiered], "")
        .expect(1, &["+  tier: 2", "not checked by the server: Queue"]);
    bench.apply_all(&[&grown, &tiered], "").ok();
}

#[test]
fn a_misspelt_field_is_refused() {
    let bench = bench();
    bench
        .apply_all(&[&definition(&bench, &["v1"], &["size"])], "")
        .ok();
    let built_in = bench.config_map("settings", json!({}));
    let custom = queue(&bench, "v1", json!({"size": 1}));
    for (object, misspelt, path) in [
        (&built_in, json!({"dta": {"a": "b"}}), ".dta"),
        (&custom, json!({"spec": {"sise": 1}}), ".spec.sise"),
        (
            &custom,
            json!({"metadata": {"lables": {"a": "b"}}}),
            ".metadata.lables",
        ),
    ] {
        bench
            .apply_all(&[&with(object, misspelt)], "")
            .expect(1, &[path]);
        assert!(bench.live(object).is_null());
    }
}

#[test]
fn workloads_wait_until_the_kinds_of_their_batch_are_served() {
    let bench = bench();
    // The server never serves a CRD whose kind is taken.
    let unserved = definition(&bench, &["v1"], &["size"]);
    let rival = json!({
        "metadata": {"name": format!("rivals.{}.dev", bench.ns)},
        "spec": {"names": {"kind": "Rival", "plural": "rivals", "shortNames": ["queues"]}},
    });
    testbed::crds::establish(&bench.api, &with(&unserved, rival));
    let operator = bench.workload("Deployment", "operator", "operator:1");
    let objects = json!([unserved, operator, queue(&bench, "v1", json!({"size": 1}))]);
    let calls = json!([["kube.apply-all", objects, {"readyTimeout": "1s"}]]);
    bench.probe(calls, "").expect(4, &["to serve Queue"]);
    assert!(bench.live(&operator).is_null());
}

#[test]
fn a_preview_finds_an_object_under_a_version_that_the_run_adds() {
    let bench = bench();
    let spec = json!({"size": 1});
    bench
        .apply_all(
            &[
                &definition(&bench, &["v1"], &["size"]),
                &queue(&bench, "v1", spec.clone()),
            ],
            "",
        )
        .ok();
    let preview = bench.apply_all(
        &[
            &definition(&bench, &["v1", "v2"], &["size"]),
            &queue(&bench, "v2", spec),
        ],
        "--dry-run",
    );
    assert!(
        !preview
            .expect(0, &["Queue"])
            .stdout
            .contains("would create")
    );
}

#[test]
fn a_change_that_cannot_be_made_in_place_is_named_and_can_be_replaced() {
    let bench = bench();
    let role = |name| {
        json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
        })
    };
    let stateful = bench.workload("StatefulSet", "db", "db:1");
    let frozen = with(
        &bench.config_map("frozen", json!({"a": "1"})),
        json!({"immutable": true}),
    );
    for (before, after, field) in [
        (
            bench.workload("Job", "job", "job:1"),
            bench.workload("Job", "job", "job:2"),
            "spec.template",
        ),
        (
            bench.object(RBAC, "RoleBinding", "b", role("one")),
            bench.object(RBAC, "RoleBinding", "b", role("two")),
            "roleRef",
        ),
        (
            stateful.clone(),
            with(&stateful, json!({"spec": {"serviceName": "other"}})),
            "spec",
        ),
        (
            frozen.clone(),
            with(&frozen, json!({"data": {"a": "2"}})),
            "data",
        ),
    ] {
        bench.apply_all(&[&before], "").ok();
        let uid = bench.live(&before)["metadata"]["uid"].take();
        let refused = bench
            .apply_all(&[&after], "")
            .expect(1, &["cannot be changed in place", field, "--replace"]);
        assert!(refused.stderr.len() < 700, "{}", refused.stderr);
        bench
            .apply_all(&[&after], "--replace --dry-run")
            .expect(0, &["would change"]);
        assert_eq!(bench.live(&before)["metadata"]["uid"], uid);
        bench.apply_all(&[&after], "--replace").ok();
        assert_ne!(bench.live(&after)["metadata"]["uid"], uid);
    }
}

#[test]
fn what_holds_data_is_never_replaced() {
    let bench = bench();
    let claim = |mode| {
        let spec = json!({"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}});
        bench.object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}))
    };
    bench.apply_all(&[&claim("ReadWriteOnce")], "").ok();
    let before = bench.live(&claim(""));
    bench
        .apply_all(&[&claim("ReadWriteMany")], "--replace")
        .expect(
            1,
            &["may hold data", "kubectl delete persistentvolumeclaim data"],
        );
    assert_eq!(bench.live(&before), before);
}

#[test]
fn the_member_that_holds_a_port_is_named() {
    let bench = bench();
    let service = |name| {
        let spec = json!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30077}]});
        bench.object("v1", "Service", name, json!({"spec": spec}))
    };
    bench.apply_all(&[&service("old")], "").ok();
    bench.apply_all(&[&service("new")], "--prune").expect(
        1,
        &[
            "a member of this release, holds it",
            "kubectl delete service old",
        ],
    );
}

#[test]
fn a_read_only_diff_shows_a_field_that_would_be_removed() {
    let bench = bench();
    bench
        .apply_all(
            &[&bench.config_map("a", json!({"kept": "x", "dropped": "x"}))],
            "",
        )
        .ok();
    let rights = bench.object(
        RBAC,
        "Role",
        "reader",
        json!({"rules": rules(&["*"], &["get", "list"])}),
    );
    let reader = bench.api.grant(&bench.ns, "reader", &[rights]);
    diff(
        &bench,
        &[&bench.config_map("a", json!({"kept": "x"}))],
        &format!("--as {reader}"),
    )
    .expect(1, &["-  dropped: x"]);
}

#[test]
fn a_diff_shows_a_hand_edit_and_says_that_a_run_would_stop() {
    let bench = bench();
    let settings = bench.config_map("a", json!({"mode": "fast"}));
    bench.apply_all(&[&settings], "").ok();
    bench.patch_as(
        "kubectl-edit",
        &settings,
        "",
        json!({"data": {"mode": "slow"}}),
    );
    diff(&bench, &[&settings], "").expect(
        1,
        &[
            "-  mode: slow",
            "+  mode: fast",
            "kubectl-edit",
            "--force-conflicts",
        ],
    );
}

#[test]
fn a_diff_has_one_order_however_the_objects_come() {
    let bench = bench();
    let objects: Vec<Value> = (0..30)
        .map(|index| bench.config_map(&format!("c{index}"), json!({})))
        .collect();
    let forward = diff(&bench, &Vec::from_iter(&objects), "").expect(1, &["c29"]);
    let backward = diff(&bench, &Vec::from_iter(objects.iter().rev()), "");
    assert_eq!(forward.stdout, backward.stdout);
}

#[test]
fn a_name_that_yaml_read_as_a_boolean_is_bad_input() {
    let bench = bench();
    let object = with(
        &bench.config_map("", json!({})),
        json!({"metadata": {"name": true}}),
    );
    bench
        .apply_all(&[&object], "")
        .expect(2, &["metadata.name is true", "in quotes"]);
}
