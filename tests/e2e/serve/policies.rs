//! Which Automations an AutomationPolicy lets run.

use super::*;

/// Waits until the Automation is stalled for this cause.
#[track_caller]
fn is_stalled(stage: &Stage, automation: &Value, cause: &str) {
    eventually(cause, || {
        let status = stage.api.get(&path_of(automation))["status"].take();
        let message = status["conditions"][1]["message"].as_str();
        message.is_some_and(|message| message.contains(cause))
    });
}

#[track_caller]
fn assert_denied(namespace: &str, policy: Value, cause: &str) {
    let stage = served_apart(namespace);
    stage.govern(namespace, policy);
    let automation = stage.submit(namespace, "app", json!([apply("made")]), json!({}));
    is_stalled(&stage, &automation, cause);
    assert!(!stage.has(namespace, "made"));
}

#[test]
fn source_that_is_not_listed_is_denied() {
    let policy = json!({"sources": ["servicemesh"]});
    assert_denied("source", policy, "does not list the source");
}

#[test]
fn account_that_is_not_listed_is_denied() {
    let policy = json!({"serviceAccountNames": ["other"]});
    assert_denied("account", policy, "does not list the service account");
}

#[test]
fn build_that_is_not_listed_is_denied() {
    assert_denied("build", json!({"digests": []}), "does not list this build");
}

#[test]
fn plugin_that_asks_for_more_is_denied() {
    let policy = json!({"allow": {"kube": []}});
    assert_denied("greedy", policy, "asks for more than the policy allows");
}

#[test]
fn automation_without_a_policy_runs_once_it_has_one() {
    let stage = served_apart("unselected");
    let automation = stage.submit("unselected", "app", json!([]), json!({}));
    stage.says(&automation, "Denied", "no AutomationPolicy selects");
    stage.govern("unselected", json!({}));
    reaches(&stage.api, &automation, "Succeeded");
}

#[test]
fn policy_with_an_unknown_key_is_invalid() {
    let stage = served_apart("slip");
    let policy = stage.govern("slip", json!({"denny": {}}));
    stage.says(&policy, "Invalid", "denny");
}

#[test]
fn run_ends_when_its_policy_lets_go_of_its_namespace() {
    let stage = served_apart("dropped");
    let policy = stage.govern("dropped", json!({}));
    let running = stage.submit(
        "dropped",
        "app",
        json!([await_go(), apply("late")]),
        json!({}),
    );
    stage.is_waiting(&running);
    let elsewhere = json!({"namespaceSelector": {"matchLabels": {"apart": "elsewhere"}}});
    stage
        .api
        .patch(&path_of(&policy), json!({"spec": elsewhere}));
    reaches(&stage.api, &running, "Denied");
    let leases = "/apis/coordination.k8s.io/v1/namespaces/dropped/leases";
    assert!(stage.api.list(leases).is_empty(), "the run has ended");
}
