//! A worker's decisions, with no cluster.

use serde_json::{Value, json};

use super::*;
use crate::serve::{policy::tests::policy, resources::FINALIZER};

const CREATED: &str = "2026-01-01T10:00:00Z";
const RAN: &str = "2026-01-01T11:00:00Z";

/// An Automation with `deletionPolicy: Delete`, and with `changes` laid over it.
fn desired(changes: Value) -> Desired {
    let mut object = json!({
        "metadata": {
            "uid": "mine", "generation": 1, "creationTimestamp": CREATED, "finalizers": [FINALIZER],
        },
        "spec": {"plugin": "p", "serviceAccountName": "a", "deletionPolicy": "Delete"},
    });
    json_patch::merge(&mut object, &changes);
    Desired {
        automation: Arc::new(Summary::of(&object)),
        policies: vec![Arc::new(policy(1, json!({})).unwrap())],
        namespace_terminating: false,
        obstacle: None,
    }
}

fn deleted(spec: Value) -> Desired {
    desired(json!({"metadata": {"deletionTimestamp": RAN}, "spec": spec}))
}

fn succeeded() -> Value {
    json!({
        "observedGeneration": 1,
        "conditions": [{"type": "Ready", "status": "True"}],
        "world": "task",
        "digest": "sha256:1",
        "lastRunTime": RAN,
    })
}

#[test]
fn deletion_uninstalls_even_when_suspended() {
    assert_eq!(
        deleted(json!({"suspend": true})).action(),
        Action::Uninstall
    );
}

#[test]
fn orphan_policy_lets_go() {
    assert_eq!(
        deleted(json!({"deletionPolicy": "Orphan"})).action(),
        Action::LetGo
    );
}

#[test]
fn terminating_namespace_lets_go() {
    let desired = Desired {
        namespace_terminating: true,
        ..deleted(json!({}))
    };
    assert_eq!(desired.action(), Action::LetGo);
}

#[test]
fn malformed_spec_keeps_the_finalizer() {
    assert!(desired(json!({"spec": {"prune": "yes"}})).wants_finalizer());
}

#[test]
fn new_spec_or_request_outdates_a_run() {
    for metadata in [
        json!({"generation": 2}),
        json!({"annotations": {"kubehost.dev/run-at": "1"}}),
    ] {
        let now = desired(json!({"metadata": metadata}));
        assert!(desired(json!({})).is_outdated_by(&now, &PolicyDependence::None));
    }
}

#[test]
fn own_status_does_not_outdate_a_run() {
    let now = desired(json!({"status": succeeded()}));
    assert!(!desired(json!({})).is_outdated_by(&now, &PolicyDependence::OnAll));
}

#[test]
fn further_policy_matters_only_to_what_was_refused() {
    let before = desired(json!({}));
    let mut now = before.clone();
    now.policies.push(Arc::new(policy(2, json!({})).unwrap()));
    assert!(before.is_outdated_by(&now, &PolicyDependence::OnAll));
    assert!(!before.is_outdated_by(&now, &PolicyDependence::OnOne("u/1".into())));
}

#[test]
fn change_of_its_own_policy_stops_a_run() {
    let before = desired(json!({}));
    let now = Desired {
        policies: vec![Arc::new(policy(2, json!({})).unwrap())],
        ..before.clone()
    };
    assert!(before.is_outdated_by(&now, &PolicyDependence::OnOne("u/1".into())));
}

#[test]
fn new_leader_waits_out_the_interval_of_a_finished_task() {
    let finished = desired(json!({"spec": {"interval": "1h"}, "status": succeeded()}));
    let now = "2026-01-01T11:45:00Z".parse().unwrap();
    assert_eq!(
        finished.time_until_due(now),
        Some(Duration::from_secs(15 * 60))
    );
}

#[test]
fn new_leader_runs_a_changed_task_at_once() {
    let changed = desired(json!({"metadata": {"generation": 2}, "status": succeeded()}));
    assert_eq!(changed.time_until_due(Timestamp::now()), None);
}

#[test]
fn retries_double_up_to_five_minutes() {
    let seconds = [1, 2, 3, u32::MAX].map(|count| retry_after(Reason::Denied, count).as_secs());
    assert_eq!(seconds, [5, 10, 20, 300]);
}

fn record(installer: Value, success_time: &str) -> Record {
    let plugin = json!({
        "name": "p", "version": "1", "source": "p", "digest": "sha256:1", "identity": "p",
        "uninstalls": false,
    });
    serde_json::from_value(json!({
        "formatVersion": 1, "plugin": plugin, "grants": {}, "kinds": [], "fieldManagers": [],
        "lastRun": {"result": "succeeded", "time": success_time},
        "lastSuccess": {"time": success_time, "inputDigest": "", "outputDigest": ""},
        "installer": installer,
    }))
    .unwrap()
}

#[test]
fn release_that_names_the_automation_is_its_own_without_any_status() {
    assert!(installed(
        &desired(json!({})).automation,
        &record(json!({"automation": "mine"}), RAN)
    ));
}

#[test]
fn release_of_a_user_or_of_an_earlier_automation_is_not_its_own() {
    let automation = desired(json!({"status": succeeded()})).automation;
    for installer in [json!("user"), json!({"automation": "earlier"})] {
        assert!(!installed(&automation, &record(installer, RAN)));
    }
}

#[test]
fn old_release_is_its_own_if_the_status_bears_that_out() {
    let automation = desired(json!({"status": succeeded()})).automation;
    assert!(installed(&automation, &record(Value::Null, RAN)));
}

#[test]
fn old_release_is_not_that_of_an_automation_that_never_ran() {
    assert!(!installed(
        &desired(json!({})).automation,
        &record(Value::Null, RAN)
    ));
}

#[test]
fn old_release_from_before_or_after_its_runs_is_not_its_own() {
    let automation = desired(json!({"status": succeeded()})).automation;
    for time in ["2026-01-01T09:00:00Z", "2026-01-01T12:00:00Z"] {
        assert!(
            !installed(&automation, &record(Value::Null, time)),
            "{time}"
        );
    }
}
