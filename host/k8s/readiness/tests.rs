//! What each kind's status is taken to mean.

use serde_json::json;

use super::*;

fn object(api_version: &str, kind: &str, spec: Value, status: Value) -> Value {
    let metadata =
        json!({"generation": 2, "namespace": "a", "creationTimestamp": "2020-01-01T00:00:00Z"});
    json!({
        "apiVersion": api_version,
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
        "status": status,
    })
}

fn is(kind: &str, status: &str, reason: &str) -> Value {
    json!({
        "observedGeneration": 2,
        "conditions": [{"type": kind, "status": status, "reason": reason}],
    })
}

fn rolled_out(updated: i64, observed: i64) -> Value {
    let mut status = is("Available", "True", "");
    let counts = json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    json_patch::merge(&mut status, &counts);
    status["observedGeneration"] = observed.into();
    status["updatedReplicas"] = updated.into();
    status
}

fn waiting(phase: &str, reason: &str) -> Value {
    let container = json!({"name": "c", "state": {"waiting": {"reason": reason}}});
    json!({"phase": phase, "containerStatuses": [container]})
}

#[track_caller]
fn assert_is(readiness: Readiness, expected: &str, words: &str) {
    let shown = format!("{readiness:?}");
    assert!(
        shown.starts_with(expected) && shown.contains(words),
        "{shown}"
    );
}

#[test]
fn kinds_are_judged_by_their_own_rules() {
    let overdue = is("Progressing", "False", "ProgressDeadlineExceeded");
    for (api_version, kind, status, expected) in [
        ("v1", "ConfigMap", json!(null), "Ready"),
        ("apps/v1", "Deployment", json!({}), "Pending"),
        ("apps/v1", "Deployment", rolled_out(1, 2), "Ready"),
        ("apps/v1", "Deployment", rolled_out(1, 1), "Pending"),
        ("apps/v1", "Deployment", rolled_out(0, 2), "Pending"),
        ("apps/v1", "Deployment", overdue, "Failed"),
        ("apps/v1", "StatefulSet", rolled_out(0, 2), "Pending"),
        ("apps/v1", "StatefulSet", rolled_out(1, 2), "Ready"),
        ("batch/v1", "Job", is("Failed", "True", ""), "Failed"),
        (
            "v1",
            "PersistentVolumeClaim",
            json!({"phase": "Pending"}),
            "Pending",
        ),
        (
            "v1",
            "Pod",
            waiting("Running", "CrashLoopBackOff"),
            "Failed",
        ),
        (
            "v1",
            "Pod",
            waiting("Pending", "ImagePullBackOff"),
            "Pending",
        ),
        (
            "v1",
            "Pod",
            is("PodScheduled", "False", "Unschedulable"),
            "Failed",
        ),
        (
            "v1",
            "Pod",
            is("PodScheduled", "False", "SchedulingGated"),
            "Pending",
        ),
        ("v1", "Pod", json!({"phase": "Failed"}), "Idle"),
        ("a.io/v1", "Thing", is("Ready", "False", ""), "Pending"),
        ("a.io/v1", "Thing", is("Stalled", "True", ""), "Failed"),
    ] {
        assert_is(
            of(&object(api_version, kind, json!({}), status)),
            expected,
            "",
        );
    }
}

#[test]
fn new_pod_gets_time_to_be_scheduled() {
    let mut pod = object(
        "v1",
        "Pod",
        json!({}),
        is("PodScheduled", "False", "Unschedulable"),
    );
    pod.set_meta("creationTimestamp", crate::base::text::timestamp());
    assert_is(of(&pod), "Pending", "Unschedulable");
}

#[test]
fn wait_ends_where_the_spec_says_that_nothing_will_happen() {
    let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
    let outdated = json!({
        "observedGeneration": 2, "desiredNumberScheduled": 1, "currentNumberScheduled": 1,
        "numberReady": 1, "numberAvailable": 1,
    });
    for (api_version, kind, spec, status, why) in [
        (
            "apps/v1",
            "Deployment",
            json!({"paused": true}),
            json!({}),
            "paused",
        ),
        (
            "batch/v1",
            "Job",
            json!({"suspend": true}),
            json!({}),
            "suspended",
        ),
        (
            "a.io/v1",
            "Thing",
            json!({"suspend": true}),
            is("Ready", "False", ""),
            "suspended",
        ),
        ("apps/v1", "DaemonSet", on_delete, outdated, "deletes them"),
    ] {
        assert_is(of(&object(api_version, kind, spec, status)), "Idle", why);
    }
}

#[test]
fn pending_object_shows_the_cause_that_it_states() {
    let deployment = object(
        "apps/v1",
        "Deployment",
        json!({}),
        is("ReplicaFailure", "True", "FailedCreate"),
    );
    assert_is(
        of(&deployment),
        "Pending",
        "0 of 1; ReplicaFailure=True (FailedCreate)",
    );
}

#[test]
fn subscription_is_as_ready_as_what_it_installed() {
    let api_version = "operators.coreos.com/v1alpha1";
    let subscription = object(
        api_version,
        "Subscription",
        json!({}),
        json!({"installedCSV": "op.v1"}),
    );
    let target = dependency(&subscription).unwrap();
    assert_is(
        with_dependency(&subscription, &target, None),
        "Pending",
        "op.v1",
    );
    for (phase, expected) in [
        ("Succeeded", "Ready"),
        ("Installing", "Pending"),
        ("Failed", "Failed"),
    ] {
        let installed = object(
            api_version,
            "ClusterServiceVersion",
            json!({}),
            json!({"phase": phase}),
        );
        assert_is(
            with_dependency(&subscription, &target, Some(&installed)),
            expected,
            "",
        );
    }
}

#[test]
fn subscription_that_cannot_be_resolved_is_not_ready() {
    let mut status = is("ResolutionFailed", "True", "ConstraintsNotSatisfiable");
    status["installedCSV"] = "op.v1".into();
    let subscription = object(
        "operators.coreos.com/v1alpha1",
        "Subscription",
        json!({}),
        status,
    );
    assert_is(of(&subscription), "Pending", "ResolutionFailed");
}
