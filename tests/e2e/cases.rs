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

/// Runs one case of the probe, which applies the ConfigMaps `a` and `b` and deletes `old`.
fn probe_case(fields: Value) -> Finished {
    let host = offline();
    pack(&host, "probe", "plugin.wasm", everything());
    let config_map = |name| {
        let metadata = json!({"name": name, "namespace": "default"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"k": "v"}})
    };
    let calls = json!([
        ["kube.apply", config_map("a")],
        ["kube.apply", config_map("b")],
        ["kube.delete", at(&config_map("old"))],
    ]);
    let mut case = with(
        &json!({"formatVersion": 1, "objects": [config_map("old")]}),
        fields,
    );
    case["input"] = json!({"calls": calls, "strict": true});
    let schema = host.run("schema case").json();
    assert!(jsonschema::is_valid(&schema, &case), "{case}");
    host.files.write("tests/case.json", case.to_string());
    host.run("test")
}

fn named(name: &str, more: Value) -> Value {
    with(
        &json!({"kind": "ConfigMap", "metadata": {"name": name}}),
        more,
    )
}

#[test]
fn a_case_expects_final_objects() {
    let expecting = |value| {
        probe_case(json!({"expect": {"objects": [named("b", json!({"data": {"k": value}}))]}}))
    };
    expecting("v").ok();
    expecting("w").expect(1, &["ConfigMap \"b\" differs"]);
}

#[test]
fn a_case_expects_absence() {
    let expecting = |name| probe_case(json!({"expect": {"absent": [named(name, json!({}))]}}));
    expecting("old").ok();
    expecting("a").expect(1, &["exists at the end"]);
}

#[test]
fn a_case_expects_some_writes_in_their_order() {
    let expecting = |calls: [&str; 2]| {
        probe_case(json!({"expect": {"someWrites": calls.map(|call| json!({"call": call}))}}))
    };
    expecting(["kube.apply", "kube.delete"]).ok();
    expecting(["kube.delete", "kube.apply"]).expect(1, &["item 2 of someWrites"]);
}

#[test]
fn a_fault_takes_the_place_of_one_call() {
    probe_case(json!({
        "faults": [{"call": "kube.apply", "name": "b", "reason": "Conflict"}],
        "expect": {"error": "Conflict", "objects": [named("a", json!({}))], "absent": [named("b", json!({}))]},
    }))
    .ok();
}

#[test]
fn a_fault_that_meets_no_call_fails_the_case() {
    probe_case(json!({"faults": [{"call": "kube.aply", "reason": "Conflict"}]}))
        .expect(1, &["made no call kube.aply"]);
}

#[test]
fn a_case_gives_a_pod_its_log() {
    let host = offline();
    let rule = json!({"verbs": ["get"], "kind": "Pod", "plural": "pods", "subresource": "log"});
    pack(&host, "day_two", "plugin.wasm", json!({"kube": [rule]}));
    let case = json!({
        "formatVersion": 1,
        "input": {"calls": [["log", "web", {"tailLines": 1}]]},
        "objects": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "default"}}],
        "logs": {"web": "one\ntwo\n"},
        "expect": {"output": ["two\n"]},
    });
    host.files.write("tests/case.json", case.to_string());
    host.run("test").expect(0, &["1 passed"]);
}
