//! The host's side of controllers.

use crate::support::*;

fn start(bench: &Bench, resync: &str, flags: &str) -> Running {
    pack(bench, "probe_controller", "controller.wasm", everything());
    let watches = json!([{"apiVersion": "v1", "kind": "ConfigMap", "map": "self"}, {"apiVersion": "test.dev/v1", "kind": "Widget", "map": "owner"}]);
    bench.files.write(
        "watches.json",
        json!({"watches": watches, "resync": resync}).to_string(),
    );
    bench.start(&format!(
        "run controller.wasm --trust -f watches.json -n {} {flags}",
        bench.ns
    ))
}

#[test]
fn bad_keys_hold_up_no_others_and_no_key_runs_twice_at_once() {
    let bench = bench();
    for name in ["fail", "trap", "spin", "a", "b"] {
        bench
            .api
            .apply(&bench.config_map(name, json!({"target": "5"})));
    }
    let mut running = start(&bench, "10m", "--limit compute=10m");
    for name in ["a", "b"] {
        eventually("it counts up", || {
            bench.api.get(&bench.path(&format!("configmaps/{name}")))["data"]["count"] == "5"
        });
    }
    let managers =
        bench.api.get(&bench.path("configmaps/a"))["metadata"]["managedFields"].to_string();
    assert!(
        managers.contains(&format!(r#""kubehost:{}/controller""#, bench.ns)),
        "it is no release's: {managers}"
    );
    running.until_it_says("the plugin crashed");
    running.signaller(15)();
    let log = running.finish().ok().stderr;
    let steps: Vec<_> = log
        .lines()
        .filter(|line| line.ends_with("begin a") || line.ends_with("end a"))
        .collect();
    assert!(
        steps
            .chunks(2)
            .all(|pair| pair == ["  | begin a", "  | end a"]),
        "{steps:?}"
    );
    assert!(
        log.matches("begin spin").count() == 1
            && (2..16).contains(&log.matches("begin fail").count()),
        "{log}"
    );

    start(&bench, "10m", "--once --limit compute=100ms")
        .finish()
        .expect(1, &["3 of 5 keys failed", "compute limit"]);
}

#[test]
fn a_key_comes_again_for_an_owned_object_a_requeue_and_a_resync() {
    let bench = bench();
    let owner = bench.api.apply(&bench.config_map("owner", json!({})));
    bench
        .api
        .apply(&bench.config_map("again", json!({"requeue": "50ms"})));
    let running = start(&bench, "10m", "");
    let runs =
        |running: &Running, name: &str| running.stderr().matches(&format!("end {name}")).count();
    eventually("a requeue", || runs(&running, "again") >= 3);
    assert_eq!(runs(&running, "owner"), 1);
    let mut widget = bench.widget("owned", json!({}));
    widget["metadata"]["ownerReferences"] = json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}]);
    bench.api.apply(&widget);
    eventually("its owner", || runs(&running, "owner") == 2);
    let resyncing = start(&bench, "1s", "");
    eventually("a resync", || runs(&resyncing, "owner") >= 3);
}
