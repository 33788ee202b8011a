//! Which proposals run unasked, and what an upgrade asks about.

use crate::support::*;

#[test]
fn powers_need_consent_before_any_write() {
    let mut bench = bench();
    bench.ns += "-new";
    let objects = [&bench.settings("a"), &bench.mounting("/var/log", "agent:1")];
    bench
        .install(&objects, "--create-namespace")
        .expect(3, &["privileged Pods", "agent", "--trust"]);
    assert_eq!(
        bench.api.get(&format!("/api/v1/namespaces/{}", bench.ns)),
        Value::Null
    );
}

#[test]
fn system_namespace_needs_consent_without_any_power() {
    let mut bench = bench();
    let name = std::mem::replace(&mut bench.ns, "kube-public".into());
    bench
        .install(&[&bench.settings(&name)], "")
        .expect(3, &["kube-public", "control plane"]);
}

#[test]
fn upgrade_with_the_same_powers_is_not_asked_about() {
    let bench = bench();
    let [role, binding] = bench.pod_rights(json!(["get", "list"]));
    bench
        .install(
            &[&role, &binding, &bench.mounting("/var/log", "agent:1")],
            "--trust --no-wait",
        )
        .ok();
    let [role, _] = bench.pod_rights(json!(["get"]));
    bench
        .install(
            &[&role, &binding, &bench.mounting("/var/log", "agent:2")],
            "--no-wait",
        )
        .ok();
}

#[test]
fn upgrade_asks_only_about_what_is_new() {
    let bench = bench();
    let [role, binding] = bench.pod_rights(json!(["get"]));
    let agent = bench.mounting("/var/log", "agent:1");
    bench
        .install(&[&role, &binding, &agent], "--trust --no-wait")
        .ok();
    let [role, _] = bench.pod_rights(json!(["get", "delete"]));
    let refused = bench
        .install(&[&role, &binding, &agent], "--no-wait")
        .expect(3, &["new powers", "grants rights"]);
    assert!(!refused.stderr.contains("privileged"), "{}", refused.stderr);
}

#[test]
fn another_host_path_is_a_new_power() {
    let bench = bench();
    bench
        .install(
            &[&bench.mounting("/var/log", "agent:1")],
            "--trust --no-wait",
        )
        .ok();
    bench
        .install(&[&bench.mounting("/", "agent:1")], "--no-wait")
        .expect(3, &["new powers"]);
}

#[test]
fn renamed_object_brings_no_new_power() {
    let bench = bench();
    let agent = bench.mounting("/var/log", "agent:1");
    bench.install(&[&agent], "--trust --no-wait").ok();
    let renamed = with(&agent, json!({"metadata": {"name": "agent-2"}}));
    bench
        .install(&[&renamed], "--no-wait")
        .expect(0, &["1 created, 1 pruned"]);
}

#[test]
fn second_proposal_is_a_new_question() {
    let bench = bench();
    let calls = json!([
        ["propose", [bench.settings("a")]],
        ["propose", [bench.mounting("/", "a:1")]]
    ]);
    bench.propose(calls, "").expect(3, &["needs your consent"]);
}

#[test]
fn definition_that_drops_a_field_in_use_needs_consent() {
    let bench = bench();
    let thing = bench.thing(json!({"size": "big"}));
    bench
        .install(&[&bench.definition(&["size", "colour"])], "--trust")
        .ok();
    bench.api.apply(&thing);
    bench.install(&[&bench.definition(&["size"])], "").ok();
    bench
        .install(&[&bench.definition(&["shape"])], "")
        .expect(3, &["lose data", ".spec.size", "Thing"]);
    assert_eq!(bench.live(&thing)["spec"]["size"], "big");
}

#[test]
fn refusal_by_a_policy_names_the_rule_and_the_powers_that_it_lacks() {
    let bench = bench();
    let policy = format!("--policy {}", example("policies/ci-job.yaml"));
    let agent = bench.workload("DaemonSet", "agent", "other.example/agent:1");
    bench.install(&[&agent], &policy).expect(
        3,
        &[
            "add to the policy's `allow`",
            "kind: DaemonSet",
            "powers: {images:",
        ],
    );
}

#[test]
fn each_example_policy_lets_a_source_be_installed() {
    let bench = bench();
    for name in [
        "ci-job",
        "cluster-add-on",
        "own-namespace",
        "tenant-namespace",
    ] {
        let policy = format!("--policy {}", example(&format!("policies/{name}.yaml")));
        bench.install(&[&bench.settings("a")], &policy).ok();
    }
}
