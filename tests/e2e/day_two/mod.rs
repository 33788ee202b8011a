//! What operators and day-2 tasks need, and the examples that use it.

mod database;
mod denials;
mod derived;
mod election;
mod patches;
mod pods;
mod watches;

use crate::support::*;

/// Starts the probe controller with these watches beside that of the namespace's ConfigMaps.
fn start_controller(bench: &Bench, others: Value, flags: &str) -> Running {
    let mut watches = vec![json!({"apiVersion": "v1", "kind": "ConfigMap", "map": "self"})];
    watches.extend(others.as_array().unwrap().clone());
    bench
        .files
        .write("watches.json", json!({"watches": watches}).to_string());
    bench.start(&format!(
        "run controller.wasm --trust -f watches.json -n {} {flags}",
        bench.ns
    ))
}

fn with_controller(permissions: Value) -> Bench {
    let bench = bench();
    pack(&bench, "probe_controller", "controller.wasm", permissions);
    bench
}

/// The verb and the outcome of each call of the plugin in `audit.jsonl`.
fn audited(bench: &Bench) -> Vec<String> {
    let mut calls = Vec::new();
    for line in bench.files.read("audit.jsonl").lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        if line["actor"] == "plugin" {
            calls.push(format!(
                "{} {}",
                line["verb"].as_str().unwrap(),
                line["outcome"].as_str().unwrap()
            ));
        }
    }
    calls
}

fn stored(bench: &Bench, secret: &str, key: &str) -> String {
    let data = &bench.api.get(&bench.path(&format!("secrets/{secret}")))["data"];
    let bytes = base64::Engine::decode(
        &base64::engine::general_purpose::STANDARD,
        data[key].as_str().unwrap_or_default(),
    );
    String::from_utf8(bytes.unwrap()).unwrap()
}

fn write_policy(bench: &Bench, fields: Value) -> &'static str {
    let policy = with(&json!({"formatVersion": 1}), fields);
    bench.files.write("policy.json", policy.to_string());
    "--policy policy.json"
}
