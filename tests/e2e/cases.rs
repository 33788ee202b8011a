//! Which files `host test` runs, and what it checks of a controller's watches.

use crate::support::*;

/// A host with a controller that may only read ConfigMaps, and watches what its input says.
fn with_controller() -> Shell {
    let host = offline();
    let rule =
        json!({"verbs": ["get", "list", "watch"], "kind": "ConfigMap", "plural": "configmaps"});
    pack(
        &host,
        "probe_controller",
        "plugin.wasm",
        json!({"kube": [rule]}),
    );
    host
}

fn case(watch: Value, expect: Value) -> String {
    let metadata = json!({"name": "a", "namespace": "default"});
    json!({
        "formatVersion": 1,
        "input": {"watches": [watch]},
        "key": {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "a"},
        "objects": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}],
        "expect": expect,
    })
    .to_string()
}

fn watch(kind: &str, map: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "map": map})
}

fn test(watch: Value, expect: Value) -> Finished {
    let host = with_controller();
    host.files.write("tests/case.yaml", case(watch, expect));
    host.run("test")
}

#[test]
fn ending_of_a_case_may_be_in_capitals() {
    let host = with_controller();
    for name in ["tests/a.YAML", "tests/b.Json"] {
        host.files
            .write(name, case(watch("ConfigMap", "self"), json!({})));
    }
    host.run("test").expect(0, &["2 passed"]);
}

#[test]
fn what_is_not_run_is_named() {
    let host = with_controller();
    for name in ["tests/a.yaml", "tests/b.yaml.txt", "tests/more/c.yaml"] {
        host.files
            .write(name, case(watch("ConfigMap", "self"), json!({})));
    }
    host.run("test").expect(
        0,
        &[
            "1 passed",
            "b.yaml.txt: a case's name",
            "more: it is a folder",
        ],
    );
}

#[test]
fn malformed_watches_fail_a_case() {
    test(watch("ConfigMap", "owner"), json!({})).expect(1, &["watches: exactly one"]);
}

#[test]
fn watch_without_permission_fails_a_case() {
    test(watch("Pod", "self"), json!({})).expect(1, &["watches: ", "may not watch"]);
}

#[test]
fn case_may_say_what_is_watched() {
    let expecting = |kind| {
        test(
            watch("ConfigMap", "self"),
            json!({"watches": [{"kind": kind}]}),
        )
    };
    expecting("ConfigMap").ok();
    expecting("Pod").expect(1, &["watches: the list differs"]);
}
