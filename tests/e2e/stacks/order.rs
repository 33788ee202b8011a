//! What runs after what, and what a failure stops.

use super::*;

/// A release of the probe, which makes these calls.
fn probing(bench: &Bench, name: &str, calls: Value) -> Value {
    assert!(bench.files.exists("probe.wasm"));
    let input = json!({"calls": calls, "strict": true});
    automation(name, json!({"plugin": "probe.wasm", "input": input}))
}

fn revision_of(bench: &Bench, name: &str) -> u64 {
    let live = bench.live(&bench.settings(name));
    let version = live["metadata"]["resourceVersion"].as_str().unwrap();
    version.parse().unwrap()
}

#[test]
fn release_runs_after_its_dependencies() {
    let bench = bench();
    let stack = [
        &bench.simple("c", &["b"]),
        &bench.simple("b", &["a"]),
        &bench.simple("a", &[]),
    ];
    bench.up(&stack, "").expect(0, &["1 created"]);
    assert!(
        ["a", "b", "c"]
            .map(|name| revision_of(&bench, name))
            .is_sorted()
    );
}

#[test]
fn independent_releases_run_side_by_side() {
    let bench = bench();
    let meeting = |own: &str, other: &str| {
        let calls = json!([
            ["kube.apply", bench.settings(own)],
            ["wait.exists", ["v1", "ConfigMap", null, other]],
        ]);
        probing(&bench, own, calls)
    };
    let stack = [&meeting("a", "b"), &meeting("b", "a")];
    let finished = bench.up(&stack, "--trust --timeout 1m -o json").ok();
    assert_eq!(results(&finished), ["a succeeded", "b succeeded"]);
}

#[test]
fn failure_stops_what_depends_on_it_and_nothing_else() {
    let bench = bench();
    let stack = [
        &bench.stacked("a", &[], &[&bench.invalid()]),
        &bench.simple("b", &["a"]),
        &bench.simple("c", &["b"]),
        &bench.simple("d", &[]),
    ];
    // Without the flag it is the preview that fails.
    for flag in ["", "--trust"] {
        let finished = bench.up(&stack, &format!("{flag} -o json"));
        let finished = finished.expect(1, &["99999", "failed: a", "skipped: b, c"]);
        let expected = ["a failed", "b skipped", "c skipped", "d succeeded"];
        assert_eq!(results(&finished), expected);
        assert_eq!(bench.plain_config_maps(), ["d"]);
    }
}

#[test]
fn source_that_cannot_be_fetched_stops_only_its_release() {
    let bench = bench();
    let url = format!("http://127.0.0.1:{}/a.yaml", testbed::free_port());
    let absent = automation("a", json!({"plugin": "manifests", "files": url}));
    let finished = bench.up(&[&absent, &bench.simple("b", &[])], "-o json");
    let finished = finished.expect(1, &["a: cannot fetch"]);
    assert_eq!(results(&finished), ["a failed", "b succeeded"]);
}

#[test]
fn suspended_release_holds_back_its_dependents() {
    let bench = bench();
    let suspended = with(&bench.simple("a", &[]), json!({"spec": {"suspend": true}}));
    bench
        .up(&[&suspended, &bench.simple("b", &["a"])], "")
        .expect(1, &["a is suspended"]);
    bench.assert_untouched();
}

#[test]
fn atomic_release_is_rolled_back() {
    let bench = bench();
    bench.up(&[&bench.simple("web", &[])], "").ok();
    let objects = [&bench.settings("added"), &bench.invalid()];
    let atomic = json!({"spec": {"atomic": true}});
    let broken = with(&bench.stacked("web", &[], &objects), atomic);
    bench
        .up(&[&broken], "--trust")
        .expect(1, &["rolled back to revision 1"]);
    assert_eq!(bench.plain_config_maps(), ["web"]);
}

#[test]
fn second_run_adds_no_revision() {
    let bench = bench();
    for _ in 0..2 {
        bench.up(&[&bench.simple("web", &[])], "").ok();
    }
    assert_eq!(bench.revisions("web"), ["1 succeeded"]);
}

#[test]
fn input_may_come_from_what_a_dependency_creates() {
    let bench = bench();
    let calls = json!({"calls": bench.applies(&["late"])});
    let given = bench.config_map("given", json!({"input": calls.to_string()}));
    let spec = json!({
        "plugin": "probe.wasm",
        "dependsOn": [{"name": "a"}],
        "inputFrom": [{"kind": "ConfigMap", "name": "given", "key": "input"}],
    });
    let stack = [&bench.stacked("a", &[], &[&given]), &automation("b", spec)];
    bench
        .up(&stack, "--trust --dry-run")
        .expect(0, &["its preview needs what a will create", "\"given\""]);
    bench.assert_untouched();
    bench.up(&stack, "--trust").ok();
    assert_eq!(bench.plain_config_maps(), ["given", "late"]);
}

#[test]
fn preview_says_that_a_kind_is_yet_to_be_defined() {
    let bench = bench();
    let stack = [
        &bench.stacked("a", &[], &[&bench.definition(&["size"])]),
        &bench.stacked("b", &["a"], &[&bench.thing(json!({}))]),
    ];
    let said = ["does not serve Thing", "as seen before a has run"];
    bench.up(&stack, "--dry-run").expect(0, &said);
    bench.up(&stack, "--trust").ok();
    assert!(!bench.live(&bench.thing(json!({}))).is_null());
}

#[test]
fn diff_exits_with_1_only_for_differences() {
    let bench = bench();
    let stack = [&bench.simple("a", &[]), &bench.simple("b", &["a"])];
    bench
        .up(&stack, "--diff")
        .expect(1, &["# release b", "+  mode: fast"]);
    bench.up(&stack, "").ok();
    bench
        .up(&stack, "--diff")
        .expect(0, &["would change nothing"]);
}

#[test]
fn down_removes_a_dependency_only_after_its_dependents() {
    let bench = bench();
    let finalizer = json!({"metadata": {"finalizers": ["test.dev/hold"]}});
    let held = with(&bench.settings("b"), finalizer);
    let stack = [
        &bench.simple("a", &[]),
        &bench.stacked("b", &["a"], &[&held]),
    ];
    bench.up(&stack, "").ok();
    let finished = bench.cmd("down stack.yaml --yes --timeout 3s -o json");
    assert_eq!(results(&finished), ["a skipped", "b failed"]);
    assert_eq!(bench.plain_config_maps(), ["a", "b"]);

    let release = json!({"metadata": {"finalizers": null}});
    bench.api.patch(&path_of(&held), release);
    let finished = bench.cmd("down stack.yaml --yes -o json").ok();
    assert_eq!(results(&finished), ["a uninstalled", "b uninstalled"]);
    bench.assert_untouched();
}

#[test]
fn down_deletes_nothing_unasked() {
    let bench = bench();
    bench.up(&[&bench.simple("a", &[])], "").ok();
    bench
        .cmd("down stack.yaml")
        .expect(2, &["will delete ConfigMap", "--yes"]);
    assert_eq!(bench.plain_config_maps(), ["a"]);
}

#[test]
fn down_needs_no_source() {
    let bench = bench();
    let never_installed = bench.simple("b", &[]);
    let installed = bench.simple("a", &[]);
    bench.up(&[&installed], "").ok();
    bench.write_stack(&[&installed, &never_installed]);
    std::fs::remove_file(bench.files.path("a.yaml")).unwrap();
    let finished = bench.cmd("down stack.yaml --yes -o json").ok();
    assert_eq!(results(&finished), ["a uninstalled", "b absent"]);
}
