//! The calls of `kube`, and their options.

use crate::support::*;

/// Applies the ConfigMap `a`, makes one call, and gives its result.
fn after_an_apply(call: impl Fn(Value) -> Value) -> Value {
    let bench = bench();
    let object = bench.config_map("a", json!({}));
    bench
        .results(json!([["kube.apply", object], call(at(&object))]), "")
        .remove(1)
}

#[test]
fn an_absent_object_is_no_error() {
    let result = after_an_apply(|_| json!(["kube.get", ["v1", "ConfigMap", null, "absent"]]));
    assert_eq!(result, json!({"ok": null}));
}

#[test]
fn text_that_yaml_would_alter_is_applied_as_it_is() {
    let bench = bench();
    let odd = bench.config_map("a", json!({"k": "\u{85}\u{2028}\u{7f}é😀"}));
    assert_eq!(
        bench.results(json!([["kube.apply", odd]]), "")[0]["ok"]["data"],
        odd["data"]
    );
}

#[test]
fn a_list_comes_in_pages() {
    let page = after_an_apply(|target| json!(["kube.list", target, {"limit": 1}]))["ok"].take();
    assert!(
        page["next"].is_string() && page["items"][0]["kind"] == "ConfigMap",
        "{page}"
    );
}

#[test]
fn a_patch_of_a_stale_version_conflicts() {
    let patch =
        |target| json!(["kube.patch", target, {"data": {"x": "y"}}, {"resourceVersion": "2"}]);
    assert_eq!(after_an_apply(patch)["error"], "Conflict");
}

#[test]
fn a_delete_of_another_uid_conflicts() {
    let result = after_an_apply(|target| json!(["kube.delete", target, {"uid": "other"}]));
    assert_eq!(result["error"], "Conflict");
}

#[test]
fn an_unknown_option_is_an_invalid_call() {
    let result = after_an_apply(|target| json!(["kube.get", target, {"typo": 1}]));
    assert_eq!(result["error"], "InvalidCall");
}

#[test]
fn an_unknown_field_is_invalid() {
    let bench = bench();
    let object = bench.object("v1", "ConfigMap", "a", json!({"spec": {}}));
    assert_eq!(
        bench.results(json!([["kube.apply", object]]), "")[0]["error"],
        "Invalid"
    );
}

#[test]
fn a_release_owns_what_it_made() {
    assert_eq!(
        after_an_apply(|target| json!(["kube.owns", target]))["ok"],
        true
    );
}

#[test]
fn an_unknown_kind_is_not_served() {
    let results = bench().results(json!([["kube.serves", ["test.dev/v1", "Nothing"]]]), "");
    assert_eq!(results[0]["ok"], false);
}

#[test]
fn the_servers_version_is_given() {
    assert_eq!(
        bench().results(json!([["kube.server-version"]]), "")[0]["ok"]["major"],
        "1"
    );
}

#[test]
fn a_name_that_needs_escaping_reaches_its_object() {
    let bench = bench();
    let role = bench.object(
        "rbac.authorization.k8s.io/v1",
        "Role",
        "A b:#&,=é",
        json!({}),
    );
    let calls = json!([["kube.apply", role], ["wait.exists", at(&role), {"timeout": "0"}]]);
    assert_eq!(bench.results(calls, "")[1]["ok"]["kind"], "Role");
}
