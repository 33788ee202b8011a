//! The host's side of controllers.

use crate::support::*;

fn start(bench: &Bench, resync: &str, flags: &str) -> Running {
    pack(bench, "probe_controller", "controller.wasm", everything());
    let watches = json!([
        {"apiVersion": "v1", "kind": "ConfigMap", "map": "self"},
        {"apiVersion": "test.dev/v1", "kind": "Widget", "map": "owner"},
    ]);
    bench.files.write(
        "watches.json",
        json!({"watches": watches, "resync": resync}).to_string(),
    );
    bench.start(&format!(
        "run controller.wasm --trust -f watches.json -n {} {flags}",
        bench.ns
    ))
}

fn add_keys(bench: &Bench, names: &[&str]) {
    for name in names {
        bench
            .api
            .apply(&bench.config_map(name, json!({"target": "5"})));
    }
}

fn await_count(bench: &Bench, name: &str) {
    let path = bench.path(&format!("configmaps/{name}"));
    eventually("it counts up", || {
        bench.api.get(&path)["data"]["count"] == "5"
    });
}

fn reconciles(running: &Running, name: &str) -> usize {
    running.stderr().matches(&format!("end {name}")).count()
}

#[test]
fn bad_keys_hold_up_no_others() {
    let bench = bench();
    add_keys(&bench, &["fail", "trap", "spin", "a", "b"]);
    let mut running = start(&bench, "10m", "--limit compute=10m");
    await_count(&bench, "a");
    await_count(&bench, "b");
    running.until_it_says("the plugin crashed");
    running.signaller(15)();
    let log = running.finish().ok().stderr;
    assert_eq!(log.matches("begin spin").count(), 1, "{log}");
    assert!(
        (2..16).contains(&log.matches("begin fail").count()),
        "{log}"
    );
}

#[test]
fn no_key_runs_twice_at_once() {
    let bench = bench();
    add_keys(&bench, &["a"]);
    let running = start(&bench, "10m", "");
    eventually("a pass that finds nothing to do", || {
        reconciles(&running, "a") > 5
    });
    let log = running.stderr();
    let steps: Vec<_> = log
        .lines()
        .filter(|line| line.starts_with("  | "))
        .collect();
    assert_eq!(steps[..12], ["  | begin a", "  | end a"].repeat(6));
}

#[test]
fn a_controller_writes_as_no_releases_field_manager() {
    let bench = bench();
    add_keys(&bench, &["a"]);
    start(&bench, "10m", "--once").finish().ok();
    let managers =
        bench.api.get(&bench.path("configmaps/a"))["metadata"]["managedFields"].to_string();
    assert!(
        managers.contains(&format!(r#""kubehost:{}/controller""#, bench.ns)),
        "{managers}"
    );
}

#[test]
fn once_counts_the_keys_that_failed() {
    let bench = bench();
    add_keys(&bench, &["fail", "trap", "spin", "a", "b"]);
    start(&bench, "10m", "--once --limit compute=100ms")
        .finish()
        .expect(1, &["3 of 5 keys failed", "compute limit"]);
}

#[test]
fn only_a_key_that_asks_for_it_is_requeued() {
    let bench = bench();
    bench.api.apply(&bench.config_map("quiet", json!({})));
    bench
        .api
        .apply(&bench.config_map("again", json!({"requeue": "50ms"})));
    let running = start(&bench, "10m", "");
    eventually("a requeue", || reconciles(&running, "again") >= 3);
    assert_eq!(reconciles(&running, "quiet"), 1);
}

#[test]
fn a_key_comes_again_for_an_object_that_it_owns() {
    let bench = bench();
    let owner = bench.api.apply(&bench.config_map("owner", json!({})));
    let running = start(&bench, "10m", "");
    eventually("the first pass", || reconciles(&running, "owner") == 1);
    let mut widget = bench.widget("owned", json!({}));
    widget["metadata"]["ownerReferences"] = json!([owner_reference(&owner)]);
    bench.api.apply(&widget);
    eventually("its owner", || reconciles(&running, "owner") == 2);
}

#[test]
fn every_key_comes_again_at_a_resync() {
    let bench = bench();
    bench.api.apply(&bench.config_map("quiet", json!({})));
    let running = start(&bench, "1s", "");
    eventually("a resync", || reconciles(&running, "quiet") >= 3);
}
