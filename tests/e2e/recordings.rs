//! `--record` and `host test`.

use crate::support::*;

#[test]
fn the_bundled_plugins_pass_their_cases() {
    for name in [
        "servicemesh",
        "virtualization",
        "powervs-machines",
        "hypervisor-sync",
        "fulfillment",
    ] {
        offline()
            .run(&format!("test {ROOT}/guests/{name}/cases --plugin {name}"))
            .expect(0, &[" 0 failed"]);
    }
}

/// Records a run as `tests/case.yaml`, and gives the host without its cluster.
fn recorded() -> Shell {
    let bench = bench();
    let object = bench.config_map("a", json!({"k": "recorded"}));
    let calls = json!([
        ["ambient"],
        ["context.now"],
        ["kube.apply", object],
        ["wait.exists", at(&object)],
        ["kube.patch", ["v1", "ConfigMap", null, "none"], {}]
    ]);
    bench.results(calls, "--record tests/case.yaml");
    bench.env("KUBECONFIG", "none")
}

#[test]
fn a_recording_replays_without_a_cluster() {
    recorded()
        .run("test --plugin probe.wasm")
        .expect(0, &["1 passed"]);
}

#[test]
fn a_replay_shows_the_first_difference() {
    let host = recorded();
    let case = testbed::yaml(&host.files.read("tests/case.yaml")).remove(0);

    let fails = |pointer: &str, value: Value, text: &str| {
        let mut case = case.clone();
        *case.pointer_mut(pointer).unwrap() = value;
        host.files.write("tests/case.yaml", case.to_string());
        host.run("test --plugin probe.wasm").expect(1, &[text]);
    };
    fails(
        "/input/calls/2/1/data/k",
        json!("changed"),
        "call 2 differs from the recording",
    );
    fails(
        "/input/calls/2/1/data/k",
        json!("changed"),
        "-    k: recorded\n  +    k: changed",
    );
    fails("/wasi/wallClockMicros", json!([1]), "the output differs");
    fails("/formatVersion", json!(2), "upgrade the host");
}

#[test]
fn a_case_by_hand_is_held_to_what_it_expects() {
    let host = offline();
    pack(
        &host,
        "probe",
        "plugin.wasm",
        json!({
            "kube": [
                {"verbs": ["patch"], "kind": "ConfigMap", "plural": "configmaps", "names": ["a"]},
            ],
        }),
    );
    let check = |name: &str, expect: Value| {
        let object = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "a", "namespace": "default"},
        });
        let input = json!({
            "strict": true,
            "calls": [["kube.patch", ["v1", "ConfigMap", null, name], {"data": {"k": "v"}}]],
        });
        host.files.write(
            "tests/case.json",
            json!({"formatVersion": 1, "input": input, "objects": [object], "expect": expect})
                .to_string(),
        );
        host.run("test")
    };
    check(
        "a",
        json!({
            "writes": [{"patch": {"data": {"k": "v"}}}],
            "output": [{"ok": {"data": {"k": "v"}}}],
        }),
    )
    .ok();
    check("a", json!({"writes": [{"patch": {"data": {"k": "w"}}}]}))
        .expect(1, &["write 1 differs"]);
    check("a", json!({"writes": []})).expect(1, &["write 1 differs"]);
    check("a", json!({"error": "anything"})).expect(1, &["the plugin succeeded"]);
    check("b", json!({"error": "may not patch"})).ok();
}
