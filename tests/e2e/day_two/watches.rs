//! Watches that map by a reference or to all keys, and watches of Secrets.

use super::*;

fn reconciles(running: &Running, name: &str) -> usize {
    running.stderr().matches(&format!("end {name}\n")).count()
}

/// The key `a` names `first`, and `b` names `second`. Each has been reconciled once.
fn following(bench: &Bench, watch: Value) -> Running {
    for (key, named) in [("a", "first"), ("b", "second")] {
        bench
            .api
            .apply(&bench.config_map(key, json!({"uses": named})));
    }
    let running = start_controller(bench, json!([watch]), "");
    eventually("a first pass", || {
        reconciles(&running, "a") + reconciles(&running, "b") == 2
    });
    running
}

fn widgets(map: Value) -> Value {
    json!({"apiVersion": "test.dev/v1", "kind": "Widget", "map": map})
}

fn secrets() -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "map": {"reference": "/data/uses"}})
}

#[test]
fn a_change_reconciles_the_key_that_refers_to_it() {
    let bench = with_controller(everything());
    let running = following(&bench, widgets(json!({"reference": "/data/uses"})));
    bench.api.apply(&bench.widget("first", json!({})));
    eventually("its referrer", || reconciles(&running, "a") == 2);
    assert_eq!(reconciles(&running, "b"), 1);
}

#[test]
fn an_edited_reference_is_followed() {
    let bench = with_controller(everything());
    let running = following(&bench, widgets(json!({"reference": "/data/uses"})));
    bench
        .api
        .apply(&bench.config_map("a", json!({"uses": "third"})));
    eventually("the edit", || reconciles(&running, "a") == 2);
    for name in ["first", "second"] {
        bench.api.apply(&bench.widget(name, json!({})));
    }
    eventually("both events", || reconciles(&running, "b") == 2);
    assert_eq!(reconciles(&running, "a"), 2);
    bench.api.apply(&bench.widget("third", json!({})));
    eventually("the new reference", || reconciles(&running, "a") == 3);
}

#[test]
fn a_change_can_reconcile_all_keys() {
    let bench = with_controller(everything());
    let running = following(&bench, widgets(json!("all")));
    bench.api.apply(&bench.widget("any", json!({})));
    eventually("both", || {
        reconciles(&running, "a") == 2 && reconciles(&running, "b") == 2
    });
}

#[test]
fn a_secret_is_a_trigger_without_its_data_being_sent() {
    let bench = with_controller(everything());
    // As data they are past the limit on what a controller watches.
    for name in ["w", "x", "y", "z"] {
        bench.api.apply(&bench.secret(name, &"x".repeat(900_000)));
    }
    bench
        .api
        .apply(&bench.config_map("a", json!({"uses": "first"})));
    let running = start_controller(&bench, json!([secrets()]), "--limit memory=4Mi");
    eventually("a first pass", || reconciles(&running, "a") == 1);
    bench.api.apply(&bench.secret("first", CANARY));
    eventually("its referrer", || reconciles(&running, "a") == 2);
}

#[test]
fn a_watch_of_secrets_needs_a_secret_rule() {
    let bench = with_controller(json!({"kube": everything()["kube"]}));
    start_controller(&bench, json!([secrets()]), "")
        .finish()
        .expect(3, &["may not watch Secret", "verbs: [metadata]"]);
}

#[test]
fn a_reference_that_is_no_pointer_is_refused() {
    let watch = widgets(json!({"reference": "data.uses"}));
    start_controller(&with_controller(everything()), json!([watch]), "")
        .finish()
        .expect(1, &["not a JSON pointer"]);
}
