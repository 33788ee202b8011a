//! What kubectl, a log collector and a monitor see of the server.

use super::*;

/// The shared server, once an Automation with a secret input has succeeded in this namespace.
fn after_a_run(namespace: &str) -> Arc<Served> {
    let stage = served(namespace);
    stage.put_secret(namespace, "input", "key", CANARY);
    let spec = json!({"secrets": [{"path": "token", "name": "input", "key": "key"}]});
    let automation = stage.submit(namespace, "app", json!([apply("made")]), spec);
    reaches(&stage.api, &automation, "Succeeded");
    stage
}

fn kubectl(stage: &Stage, arguments: &str) -> Finished {
    host_on(&stage.plane).program("kubectl").run(arguments)
}

#[test]
fn kubectl_can_wait_for_an_automation() {
    let stage = after_a_run("awaited");
    kubectl(
        &stage,
        "wait --for=condition=Ready automations --all -n awaited",
    )
    .ok();
}

#[test]
fn kubectl_lists_the_plugin_and_the_state() {
    let stage = after_a_run("listed");
    kubectl(&stage, "get automations -n listed").expect(0, &["PLUGIN", ":task", "Succeeded"]);
}

#[test]
fn each_line_of_the_log_is_json() {
    let log = after_a_run("logged").server.stderr();
    // Another test's line may be half written.
    let (whole_lines, _) = log.rsplit_once('\n').unwrap();
    for line in whole_lines.lines() {
        assert!(serde_json::from_str::<Value>(line).unwrap()["message"].is_string());
    }
}

#[test]
fn promtool_accepts_the_metrics() {
    let metrics = fetch(after_a_run("measured").port, "/metrics");
    offline()
        .program("promtool")
        .start_with(&["check", "metrics"], &metrics)
        .finish()
        .ok();
}

#[test]
fn server_that_has_run_something_is_ready_and_healthy() {
    let stage = after_a_run("probed");
    assert_eq!(fetch(stage.port, "/readyz"), fetch(stage.port, "/healthz"));
}

#[test]
fn sigterm_ends_the_server_with_success() {
    let stage = fresh();
    let (server, _) = stage.serve("");
    stage.api.apply(&policy("all", json!({})));
    reaches(
        &stage.api,
        &stage.submit("a", "app", json!([]), json!({})),
        "Succeeded",
    );
    server.signaller(15)();
    server.finish().ok();
}
