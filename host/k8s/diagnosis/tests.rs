//! The wording and the verdicts, on objects by hand.

use serde_json::json;

use super::*;

fn pod_with(mut status: Value) -> Value {
    status["name"] = "web".into();
    json!({"kind": "Pod", "status": {"containerStatuses": [status]}})
}

fn deployment_of(image: &str) -> Value {
    json!({
        "kind": "Deployment",
        "metadata": {"name": "web", "uid": "1"},
        "spec": {"template": {"spec": {"containers": [{"image": image}]}}},
    })
}

fn waiting(reason: &str) -> Value {
    pod_with(json!({"image": "WEB", "state": {"waiting": {"reason": reason}}}))
}

#[test]
fn starting_container_is_no_trouble() {
    assert!(pod::troubles(&waiting("ContainerCreating")).is_empty());
}

#[test]
fn termination_message_is_left_out() {
    let ended = json!({"exitCode": 137, "reason": "OOMKilled", "message": "a line of the log"});
    assert_eq!(
        pod::troubles(&pod_with(json!({"state": {"terminated": ended}}))),
        ["container \"web\" exited with code 137 (OOMKilled)"]
    );
}

#[test]
fn restarted_container_has_its_failure_in_the_previous_log() {
    let last = json!({"terminated": {"exitCode": 1}});
    let pod = pod_with(json!({"state": {"running": {}}, "lastState": last}));
    assert!(pod::crash(&pod).unwrap().is_previous);
}

#[test]
fn recovered_container_is_no_crash() {
    let last = json!({"terminated": {"exitCode": 1}});
    let pod = pod_with(json!({"ready": true, "state": {"running": {}}, "lastState": last}));
    assert_eq!(pod::crash(&pod), None);
}

#[test]
fn malformed_image_rules_readiness_out() {
    let pod = waiting("InvalidImageName");
    assert!(rules_out(&pod, &deployment_of("WEB"), &Goal::Ready));
}

#[test]
fn malformed_image_of_an_earlier_template_rules_nothing_out() {
    let pod = waiting("InvalidImageName");
    assert!(!rules_out(&pod, &deployment_of("web"), &Goal::Ready));
}

#[test]
fn failed_pull_rules_nothing_out() {
    let pod = waiting("ImagePullBackOff");
    assert!(!rules_out(&pod, &deployment_of("WEB"), &Goal::Ready));
}

#[test]
fn malformed_image_does_not_rule_out_another_goal() {
    let pod = waiting("InvalidImageName");
    assert!(!rules_out(&pod, &deployment_of("WEB"), &Goal::Gone(None)));
}

#[test]
fn pod_of_a_deployment_with_a_longer_name_is_not_ours() {
    let owned_by = |name: &str| {
        json!({"metadata": {
            "labels": {"pod-template-hash": "abc"},
            "ownerReferences": [{"name": name, "uid": "2"}],
        }})
    };
    assert!(belongs_to(&owned_by("web-abc"), &deployment_of("web")));
    assert!(!belongs_to(&owned_by("web-2-abc"), &deployment_of("web")));
}

#[test]
fn only_the_latest_event_of_a_reason_is_shown() {
    let events = vec![
        json!({"reason": "Unhealthy", "message": "old", "lastTimestamp": "2026-01-01T00:00:01Z"}),
        json!({"reason": "Unhealthy", "message": "new", "eventTime": "2026-01-01T00:00:02.5Z"}),
    ];
    assert_eq!(warnings(events), ["Unhealthy: new"]);
}

#[test]
fn trouble_that_is_absent_is_no_cause() {
    let object = json!({"status": {"conditions": [
        {"type": "Degraded", "status": "False", "message": "all is well"},
        {"type": "Synced", "status": "False", "message": "no such bucket"},
    ]}});
    assert_eq!(conditions(&object), ["Synced=False: no such bucket"]);
}
