//! Two `host run`s of one controller.

use super::*;

fn config_maps_here() -> Value {
    let verbs = ["get", "watch", "patch"];
    json!({"kube": [{"verbs": verbs, "kind": "ConfigMap", "plural": "configmaps", "namespaces": ["${namespace}"]}]})
}

fn leader_and_standby(bench: &Bench) -> [Running; 2] {
    bench.api.apply(&bench.config_map("a", json!({})));
    ["end a", "waiting for"].map(|sign| {
        let mut running = start_controller(bench, json!([]), "");
        running.until_it_says(sign);
        running
    })
}

#[test]
fn the_standby_acts_only_once_the_leader_has_stopped() {
    let bench = with_controller(config_maps_here());
    let [mut leader, mut standby] = leader_and_standby(&bench);
    bench.api.apply(&bench.config_map("b", json!({})));
    leader.until_it_says("end b");
    assert!(!standby.stderr().contains("begin"));
    leader.signaller(15)();
    leader.finish().ok();
    standby.until_it_says("end b");
}

#[test]
fn the_standby_takes_over_from_a_killed_leader() {
    let [leader, mut standby] = leader_and_standby(&with_controller(config_maps_here()));
    drop(leader);
    standby.until_it_says("end a");
}

#[test]
fn a_leader_that_loses_its_lease_ends() {
    let bench = with_controller(config_maps_here());
    let mut leader = start_controller(&bench, json!([]), "");
    leader.until_it_says("watching");
    bench.api.delete(&format!(
        "/apis/coordination.k8s.io/v1/namespaces/{}/leases",
        bench.ns
    ));
    leader.finish().expect(1, &["lost Lease"]);
}

#[test]
fn without_the_right_to_a_lease_it_warns_and_runs() {
    let bench = with_controller(config_maps_here());
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]);
    let role = bench.object(
        "rbac.authorization.k8s.io/v1",
        "Role",
        "old",
        json!({"rules": rules}),
    );
    let user = bench.api.grant(&bench.ns, "old", &[role]);
    let mut running = start_controller(&bench, json!([]), &format!("--as {user}"));
    running.until_it_says("watching");
    assert!(
        running
            .stderr()
            .contains("warning: running without leader election")
    );
}

#[test]
fn the_printed_roles_allow_the_lease() {
    let bench = with_controller(config_maps_here());
    start_controller(&bench, json!([]), "--once").finish().ok();
    let least = bench.least_rights("controller.wasm -f watches.json");
    let mut running = start_controller(&bench, json!([]), &least);
    running.until_it_says("watching");
    assert!(
        !running.stderr().contains("warning"),
        "{}",
        running.stderr()
    );
}
