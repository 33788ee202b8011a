//! The installer's decisions, on a clock that the test moves.

#[path = "../../../../rust/olm/objects.rs"]
#[allow(dead_code, reason = "some of it is only for the calls to the host")]
mod objects;
#[path = "../../../../rust/olm/progress.rs"]
#[allow(dead_code, reason = "some of it is only for the calls to the host")]
mod progress;

use std::time::Duration;

use kubehost_sdk::{Value, json, merge, serde_json::from_value};

use self::{
    objects::Object,
    progress::{Approves, Decision, Intent, Snapshot, Waiter},
};

const NO_CHANNEL: &str = "constraints not satisfiable: no operators found in channel beta of \
                          package demo in the catalog referenced by subscription ours";

fn csv(name: &str, phase: &str, replaces: &str) -> Object {
    let spec = json!({"replaces": replaces});
    from_value(json!({"metadata": {"name": name}, "spec": spec, "status": {"phase": phase}}))
        .unwrap()
}

fn condition(kind: &str, message: &str) -> Value {
    json!({"type": kind, "status": "True", "message": message})
}

fn unpacking() -> Value {
    condition("BundleUnpacking", "")
}

/// A Subscription whose CSV, if it names one, has succeeded.
fn at(installed: &str, conditions: &[Value]) -> Snapshot {
    let status =
        json!({"installedCSV": installed, "currentCSV": installed, "conditions": conditions});
    with_status(installed, status)
}

fn with_status(installed: &str, status: Value) -> Snapshot {
    let spec = json!({"name": "demo", "channel": "beta"});
    let subscription = json!({"metadata": {"name": "ours"}, "spec": spec, "status": status});
    Snapshot {
        namespace: "n".into(),
        subscription: from_value(subscription).unwrap(),
        csvs: Vec::from_iter((!installed.is_empty()).then(|| csv(installed, "Succeeded", ""))),
        plans: Vec::new(),
    }
}

/// Version 1 runs, and a plan for these CSVs waits for approval.
fn awaiting_approval(csvs: &[&str]) -> Snapshot {
    let status = json!({"installedCSV": "v1", "currentCSV": "v2", "installPlanRef": {"name": "p"}});
    let mut plan = json!({"metadata": {"name": "p"}, "status": {"phase": "RequiresApproval"}});
    merge(
        &mut plan,
        &json!({"spec": {"clusterServiceVersionNames": csvs}}),
    );
    Snapshot {
        plans: vec![from_value(plan).unwrap()],
        ..with_status("v1", status)
    }
}

struct Run {
    waiter: Waiter,
    second: u64,
    touches: u32,
}

impl Run {
    fn new(intent: Intent) -> Self {
        let timeout = Duration::from_secs(1200);
        Self {
            waiter: Waiter::new(Intent { timeout, ..intent }),
            second: 0,
            touches: 0,
        }
    }

    fn unchanged() -> Self {
        Self::new(Intent::default())
    }

    fn after_change_of_channel(before: Snapshot) -> Self {
        Self::new(Intent {
            before: before.subscription.status,
            follows_channel: true,
            ..Intent::default()
        })
    }

    /// Shows one state for up to this long. Gives the decision that is more than waiting.
    fn sees(&mut self, state: &Snapshot, seconds: u64) -> Option<Decision> {
        for _ in 0..seconds {
            self.second += 1;
            match self.waiter.decide(state, Duration::from_secs(self.second)) {
                Decision::Wait(_) => {}
                Decision::Touch(_) => self.touches += 1,
                other => return Some(other),
            }
        }
        None
    }

    #[track_caller]
    fn fails_on(&mut self, state: &Snapshot, text: &str) {
        assert_eq!(self.sees(state, 5), None, "it may still clear");
        match self.sees(state, 10) {
            Some(Decision::Fail(why)) => assert!(why.contains(text), "{why}"),
            other => panic!("{other:?}"),
        }
    }
}

const DONE: Option<Decision> = Some(Decision::Done(Vec::new()));

#[test]
fn a_left_over_unpacking_condition_does_not_delay_a_run_that_changed_nothing() {
    assert_eq!(Run::unchanged().sees(&at("v1", &[unpacking()]), 1), DONE);
}

#[test]
fn a_change_that_brings_no_upgrade_ends_after_thirty_seconds() {
    let mut run = Run::after_change_of_channel(at("v1", &[]));
    assert_eq!(run.sees(&at("v1", &[]), 30), None);
    assert_eq!(run.sees(&at("v1", &[]), 1), DONE);
}

#[test]
fn a_slow_bundle_is_awaited_even_if_the_condition_was_true_before() {
    let mut run = Run::after_change_of_channel(at("v1", &[unpacking()]));
    assert_eq!(run.sees(&at("v1", &[unpacking()]), 600), None);
}

#[test]
fn each_step_of_a_channel_gets_its_own_time() {
    let mut run = Run::after_change_of_channel(at("v1", &[]));
    for version in ["v1", "v2", "v3", "v4"] {
        assert_eq!(run.sees(&at(version, &[]), 25), None, "{version}");
    }
    assert_eq!(run.sees(&at("v4", &[]), 10), DONE);
}

#[test]
fn an_unpacking_condition_that_never_clears_ends_in_a_warning() {
    let mut run = Run::after_change_of_channel(at("v1", &[]));
    assert_eq!(run.sees(&at("v2", &[unpacking()]), 100), None);
    assert!(run.touches > 0);
    let warning = "BundleUnpacking is still true, so an upgrade may follow".into();
    assert_eq!(
        run.sees(&at("v2", &[unpacking()]), 30),
        Some(Decision::Done(vec![warning]))
    );
}

#[test]
fn a_bundle_that_fails_to_unpack_fails_the_run() {
    let failed = at("v1", &[condition("BundleUnpackFailed", "no such image")]);
    Run::after_change_of_channel(at("v1", &[])).fails_on(&failed, "no such image");
}

#[test]
fn a_failure_that_comes_back_after_a_touch_is_not_touched_again() {
    let failed = at("v1", &[condition("BundleUnpackFailed", "no such image")]);
    let mut run = Run::after_change_of_channel(at("v1", &[]));
    assert_eq!(run.sees(&failed, 4), None);
    assert_eq!(run.sees(&at("v1", &[unpacking()]), 20), None);
    run.fails_on(&failed, "no such image");
    assert_eq!(run.touches, 1);
}

#[test]
fn an_earlier_failure_does_not_count_while_the_next_bundle_unpacks() {
    let failure = condition("BundleUnpackFailed", "no such image");
    let mut run = Run::after_change_of_channel(at("v1", std::slice::from_ref(&failure)));
    assert_eq!(run.sees(&at("v1", &[failure, unpacking()]), 600), None);
}

#[test]
fn an_unknown_channel_fails_beside_a_running_operator() {
    let failed = at("v1", &[condition("ResolutionFailed", NO_CHANNEL)]);
    Run::after_change_of_channel(at("v1", &[])).fails_on(&failed, "channel beta");
}

#[test]
fn an_unknown_channel_is_awaited_while_the_catalog_is_unhealthy() {
    let conditions = [
        condition("ResolutionFailed", NO_CHANNEL),
        condition("CatalogSourcesUnhealthy", ""),
    ];
    assert_eq!(Run::unchanged().sees(&at("", &conditions), 600), None);
}

#[test]
fn a_failure_about_an_earlier_channel_is_not_final() {
    let stale = condition("ResolutionFailed", &NO_CHANNEL.replace("beta", "typo"));
    assert_eq!(Run::unchanged().sees(&at("", &[stale]), 600), None);
}

#[test]
fn a_neighbours_failure_is_met_with_a_touch_now_and_then() {
    let message = "no operators found in package other in the catalog referenced by subscription b";
    let mut run = Run::unchanged();
    assert_eq!(
        run.sees(&at("", &[condition("ResolutionFailed", message)]), 60),
        None
    );
    assert_eq!(run.touches, 4);
}

#[test]
fn a_copy_in_place_of_the_installed_csv_points_to_its_namespace() {
    let mut state = at("demo.v1", &[]);
    let metadata = json!({"name": "demo.v1", "labels": {"olm.copiedFrom": "operators"}});
    state.csvs = vec![from_value(json!({"metadata": metadata})).unwrap()];
    Run::unchanged().fails_on(&state, "set operatorNamespace=operators");
}

fn after_turning_automatic() -> Run {
    Run::new(Intent {
        became_automatic: true,
        approves: Approves::NextCsv,
        ..Intent::default()
    })
}

#[test]
fn a_waiting_plan_is_approved_once() {
    let mut run = after_turning_automatic();
    let approval = Decision::Approve {
        plan: "p".into(),
        uid: None,
    };
    assert_eq!(run.sees(&awaiting_approval(&["v2"]), 1), Some(approval));
    assert_eq!(run.sees(&awaiting_approval(&["v2"]), 600), None);
}

#[test]
fn a_shared_plan_fails_a_change_to_automatic() {
    let decision = after_turning_automatic().sees(&awaiting_approval(&["v2", "other.v7"]), 1);
    assert!(matches!(&decision, Some(Decision::Fail(why)) if why.contains("patch installplan p")));
}

#[test]
fn linked_csvs_go_before_the_one_that_the_subscription_names() {
    let csvs = [
        csv("v1", "Replacing", ""),
        csv("v2", "Replacing", "v1"),
        csv("v3", "Replacing", "v2"),
        csv("v4", "Installing", "v3"),
        csv("unrelated", "Succeeded", ""),
    ];
    let order = progress::csvs_to_remove(&at("v3", &[]).subscription, &[], &csvs);
    assert_eq!(order, ["v4", "v1", "v2", "v3"]);
}

#[test]
fn a_linked_csv_of_another_subscription_is_spared() {
    let csvs = [
        csv("theirs", "Succeeded", ""),
        csv("v2", "Installing", "theirs"),
    ];
    let others = [at("theirs", &[]).subscription];
    assert_eq!(
        progress::csvs_to_remove(&at("v2", &[]).subscription, &others, &csvs),
        ["v2"]
    );
}
