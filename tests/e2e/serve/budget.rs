//! What counts against a namespace's memory share, besides what runs allocate.

use super::*;

fn small_tenant(namespace: &str) -> Arc<Served> {
    let metadata = json!({"labels": {"small": ""}});
    let stage = served(namespace);
    stage.api.patch(
        &format!("/api/v1/namespaces/{namespace}"),
        json!({"metadata": metadata}),
    );
    stage
}

#[test]
fn automations_count_even_while_suspended() {
    let stage = small_tenant("many");
    for index in 0..20 {
        stage.submit(
            "many",
            &format!("job-{index}"),
            json!([]),
            json!({"suspend": true}),
        );
    }
    eventually("some do not fit", || {
        stage.events("many").contains("memory share of 256Ki")
    });
    assert!(!fetch(stage.port, "/metrics").contains("kubehost_automation_memory_bytes 0\n"));
}

#[test]
fn compiled_code_counts() {
    let stage = small_tenant("code");
    // A few KiB of WebAssembly, and hundreds once each function has its trampoline and its tables.
    let functions: String = (0..3000)
        .map(|index| format!("(func (export \"{index}\"))"))
        .collect();
    pack_module(&stage.publisher, "wide.wasm", &functions);
    let plugin = stage.publish("wide.wasm", "wide");
    let wide = stage
        .api
        .apply(&automation("code", "wide", json!({"plugin": plugin})));
    stage.says(&wide, "LimitReached", "memory share of 256Ki");
    assert!(
        stage.api.get(&path_of(&wide))["status"]["digest"].is_string(),
        "it was admitted"
    );
}

#[test]
fn spec_that_is_too_large_to_keep_still_runs() {
    let stage = served("large");
    let mut large = config_map("large");
    large["data"]["k"] = "x".repeat(100_000).into();
    let automation = stage.submit("large", "app", json!([["kube.apply", large]]), json!({}));
    reaches(&stage.api, &automation, "Succeeded");
    assert!(stage.has("large", "large"));
}
