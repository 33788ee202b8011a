//! What `host status` tells of members that are missing or changed.

use std::io::Read;

use crate::support::*;

fn check(bench: &Bench) -> Finished {
    bench.cmd("status probe --check")
}

fn record_path(bench: &Bench) -> String {
    bench.path("configmaps/kubehost.release.probe")
}

/// A release with one ConfigMap, which it also gives.
fn installed() -> (Bench, Value) {
    let bench = bench();
    let settings = bench.config_map("settings", json!({"a": "1", "b": "2"}));
    bench.apply_all(&[&settings], "").ok();
    (bench, settings)
}

/// The changes to the only member.
fn changes(bench: &Bench) -> Value {
    bench.cmd("status probe -o json").json()["members"][0]["changes"].take()
}

/// A release with a Deployment that this manager has scaled.
fn scaled_by(manager: &str) -> Bench {
    let bench = bench();
    let mut deployment = bench.workload("Deployment", "web", "web:1");
    deployment["spec"]["replicas"] = 1.into();
    bench.apply_all(&[&deployment], "").ok();
    let path = format!("{}/scale?fieldManager={manager}", path_of(&deployment));
    let patch = json!({"spec": {"replicas": 3}});
    let (code, _) = bench
        .api
        .request("PATCH", &path, "application/merge-patch+json", &patch);
    assert_eq!(code, 200);
    bench
}

#[test]
fn an_untouched_release_passes_the_check() {
    let (bench, _) = installed();
    assert_eq!(check(&bench).ok().stderr, "");
}

#[test]
fn a_deleted_member_is_listed_as_missing() {
    let (bench, settings) = installed();
    bench.api.delete(&path_of(&settings));
    bench
        .cmd("status probe")
        .expect(0, &["/settings\"  missing"]);
    let status = bench.cmd("status probe -o json").json();
    assert_eq!(status["missing"][0]["name"], "settings");
}

#[test]
fn a_replaced_member_fails_the_check() {
    let (bench, settings) = installed();
    bench.kubectl("replace -f object.json", &settings);
    check(&bench).expect(1, &["1 member missing", "--adopt"]);
}

#[test]
fn a_changed_field_is_named_with_who_changed_it() {
    let (bench, settings) = installed();
    bench.kubectl(
        "patch -f object.json -p {\"data\":{\"a\":\"9\"}}",
        &settings,
    );
    check(&bench).expect(1, &[".data.a by kubectl-patch", "1 member changed"]);
}

#[test]
fn a_removed_field_is_a_change_by_nobody() {
    let (bench, settings) = installed();
    bench
        .api
        .patch(&path_of(&settings), json!({"data": {"b": null}}));
    assert_eq!(changes(&bench), json!([{"field": ".data.b"}]));
}

#[test]
fn a_field_that_someone_adds_is_no_change() {
    let (bench, settings) = installed();
    bench
        .api
        .patch(&path_of(&settings), json!({"data": {"c": "3"}}));
    check(&bench).ok();
}

#[test]
fn a_run_that_takes_the_field_back_ends_the_change() {
    let (bench, settings) = installed();
    bench
        .api
        .patch(&path_of(&settings), json!({"data": {"a": "9"}}));
    bench.apply_all(&[&settings], "--force-conflicts").ok();
    check(&bench).ok();
}

#[test]
fn scaling_by_a_controller_is_no_change() {
    assert_eq!(changes(&scaled_by("kube-controller-manager")), json!([]));
}

#[test]
fn scaling_by_a_person_is_a_change() {
    assert_eq!(
        changes(&scaled_by("kubectl")),
        json!([{"field": ".spec.replicas", "manager": "kubectl"}])
    );
}

#[test]
fn a_member_that_is_not_ready_fails_the_check() {
    let bench = bench();
    let deployment = bench.workload("Deployment", "web", "web:1");
    bench.apply_all(&[&deployment], "").ok();
    check(&bench).expect(1, &["1 member not ready"]);
}

#[test]
fn a_pruned_member_is_not_missing() {
    let (bench, _) = installed();
    bench.probe(bench.applies(&["other"]), "--prune").ok();
    check(&bench).ok();
}

#[test]
fn a_member_that_its_task_has_deleted_is_not_missing() {
    let bench = bench();
    let scratch = bench.config_map("scratch", json!({}));
    let calls = json!([["kube.apply", scratch], ["kube.delete", at(&scratch)]]);
    bench.probe(calls, "").ok();
    check(&bench).ok();
}

#[test]
fn a_failed_run_keeps_the_members_that_it_did_not_reach() {
    let (bench, settings) = installed();
    let invalid = bench.config_map("invalid", json!({"no spaces": ""}));
    bench.apply_all(&[&invalid], "").expect(1, &[]);
    bench.api.delete(&path_of(&settings));
    check(&bench).expect(1, &["1 member missing, last run failed"]);
}

#[test]
fn members_whose_applies_were_skipped_are_still_listed() {
    let bench = bench();
    let plain = |index| bench.config_map(&format!("c{index}"), json!({"k": "v"}));
    let objects: Vec<Value> = (0..10).map(plain).collect();
    for _ in 0..2 {
        bench.apply_all(&Vec::from_iter(&objects), "").ok();
    }
    bench.api.delete(&path_of(&objects[3]));
    check(&bench).expect(1, &["1 member missing"]);
}

#[test]
fn a_record_without_an_inventory_warns_and_carries_on() {
    let (bench, _) = installed();
    bench
        .api
        .patch(&record_path(&bench), json!({"binaryData": null}));
    check(&bench).expect(0, &["does not list the members", "ready"]);
}

/// Applies a Secret with this value, and gives the inventory's text without what names the run.
fn inventory_with_secret(bench: &Bench, value: &str) -> String {
    let calls = json!([
        ["secret.from-bytes", value],
        ["secret.apply", {"metadata": {"name": "login"}}, {"key": 0}],
    ]);
    bench.probe(calls, "").ok();
    let record = bench.api.get(&record_path(bench));
    let encoded = record["binaryData"]["members.json.gz"].as_str().unwrap();
    let packed = base64::Engine::decode(&base64::engine::general_purpose::STANDARD, encoded);
    let mut text = String::new();
    flate2::read::GzDecoder::new(&packed.unwrap()[..])
        .read_to_string(&mut text)
        .unwrap();
    with(&text.parse().unwrap(), json!({"asOf": null})).to_string()
}

#[test]
fn the_inventory_does_not_depend_on_a_secrets_value() {
    let bench = bench();
    let first = inventory_with_secret(&bench, CANARY);
    assert!(first.contains("login"), "{first}");
    assert_eq!(first, inventory_with_secret(&bench, "another value"));
}

#[test]
fn a_changed_secret_is_named_without_its_value() {
    let bench = bench();
    inventory_with_secret(&bench, "the first value");
    let patch = json!({"data": {"key": base64(CANARY)}});
    bench.api.patch(&bench.path("secrets/login"), patch);
    assert_no_canary(&check(&bench).expect(1, &[".data.key by admin"]).stdout);
}
