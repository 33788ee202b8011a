//! JSON patches, strategic patches, and applies of a status.

use super::*;

const PART_OF: &str = "/metadata/labels/applyset.kubernetes.io~1part-of";

fn patch(object: &Value, r#type: &str, patch: Value) -> Value {
    json!([["kube.patch", at(object), patch, {"type": r#type}]])
}

fn with_deployment() -> (Bench, Value) {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    bench.api.apply(&web);
    (bench, web)
}

fn containers(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"]
}

fn set_image(image: &str) -> Value {
    json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": image}])
}

#[test]
fn a_json_patch_changes_one_item_of_a_list() {
    let (bench, web) = with_deployment();
    bench
        .probe(patch(&web, "json", set_image("web:2")), "")
        .ok();
    assert_eq!(containers(&bench.live(&web))[0]["image"], "web:2");
}

#[test]
fn a_strategic_patch_keeps_the_other_containers() {
    let (bench, web) = with_deployment();
    let added = json!({"spec": {"template": {"spec": {"containers": [{"name": "side", "image": "side:1"}]}}}});
    bench.probe(patch(&web, "strategic", added), "").ok();
    assert_eq!(containers(&bench.live(&web)).as_array().unwrap().len(), 2);
}

#[test]
fn a_dry_run_sees_its_own_json_patches() {
    let (bench, web) = with_deployment();
    let test =
        json!([{"op": "test", "path": "/spec/template/spec/containers/0/image", "value": "web:2"}]);
    let calls = json!([
        patch(&web, "json", set_image("web:2"))[0],
        patch(&web, "json", test)[0]
    ]);
    bench.probe(calls, "--dry-run").ok();
    assert_eq!(containers(&bench.live(&web))[0]["image"], "web:1");
}

#[test]
fn a_json_patch_is_held_to_its_resource_version() {
    let (bench, web) = with_deployment();
    let options = json!({"type": "json", "resourceVersion": "2"});
    let results = bench.results(
        json!([["kube.patch", at(&web), set_image("web:2"), options]]),
        "",
    );
    assert_eq!(results[0]["error"], "Conflict");
}

#[test]
fn a_json_patch_whose_reply_is_lost_is_not_repeated() {
    let (bench, web) = with_deployment();
    let proxy = Proxy::start(&SHARED, |request| {
        if request.starts_with("PATCH") && request.contains("/deployments/") {
            Fault::LoseReply
        } else {
            Fault::None
        }
    });
    let results = bench
        .through(&proxy)
        .results(patch(&web, "json", set_image("web:2")), "");
    assert_eq!(results[0]["error"], "OutcomeUnknown");
}

#[test]
fn no_patch_reaches_the_hosts_labels_or_the_owners() {
    let (bench, web) = with_deployment();
    for (r#type, attempt) in [
        (
            "json",
            json!([{"op": "add", "path": PART_OF, "value": "x"}]),
        ),
        (
            "json",
            json!([{"op": "copy", "from": "/spec/selector/matchLabels", "path": "/metadata/labels"}]),
        ),
        (
            "json",
            json!([{"op": "add", "path": "/metadata/ownerReferences", "value": []}]),
        ),
        (
            "strategic",
            json!({"metadata": {"labels": {"$patch": "replace"}}}),
        ),
    ] {
        bench
            .probe(patch(&web, r#type, attempt), "")
            .expect(3, &["may not patch"]);
    }
}

#[test]
fn a_json_patch_is_held_to_the_ceiling() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    let powers = json!({"images": ["docker.io/library/web:*"], "podSecurity": "baseline"});
    let policy = write_policy(&bench, json!({"allow": everything(), "powers": powers}));
    let calls = |image| {
        json!([
            ["kube.apply", web],
            patch(&web, "json", set_image(image))[0]
        ])
    };
    bench
        .probe(calls("other:1"), policy)
        .expect(3, &["the policy's `powers`"]);
    bench.probe(calls("web:2"), policy).ok();
}

fn apply_status(object: &Value, status: Value) -> Value {
    let sent = with(object, json!({"spec": {"replicas": 9}, "status": status}));
    json!([["kube.apply", sent, {"subresource": "status"}]])
}

fn permit_on_deployments(bench: &Bench, more: Value) {
    let rule =
        json!({"verbs": ["apply"], "group": "apps", "kind": "Deployment", "plural": "deployments"});
    bench.permit(json!({"kube": [with(&rule, more)]}));
}

#[test]
fn an_applied_status_drops_what_is_no_longer_sent() {
    let (bench, web) = with_deployment();
    permit_on_deployments(&bench, json!({"subresource": "status"}));
    let least = bench.least_rights("probe.wasm");
    bench
        .probe(
            apply_status(&web, json!({"replicas": 2, "readyReplicas": 1})),
            &least,
        )
        .ok();
    bench
        .probe(apply_status(&web, json!({"replicas": 3})), &least)
        .ok();
    let live = bench.live(&web);
    assert_eq!(
        [&live["status"], &live["spec"]["replicas"]],
        [&json!({"replicas": 3}), &json!(1)]
    );
}

#[test]
fn applying_a_status_needs_the_subresource() {
    let (bench, web) = with_deployment();
    permit_on_deployments(&bench, json!({}));
    bench
        .probe(apply_status(&web, json!({})), "")
        .expect(3, &["subresource: status"]);
}

#[test]
fn applying_a_status_creates_nothing() {
    let bench = bench();
    let absent = bench.workload("Deployment", "web", "web:1");
    assert_eq!(
        bench.results(apply_status(&absent, json!({})), "")[0]["error"],
        "NotFound"
    );
}
