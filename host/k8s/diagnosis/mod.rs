//! Why an object is not ready, in words, from what the cluster says of it, its Pods and its Events.

pub(crate) mod pod;
#[cfg(test)]
mod tests;

use serde_json::Value;

use super::{Op, Request, Selectors, Target, goal::Goal, readiness, selector};
use crate::base::{format::json::Fields, text::clip};

/// How many conditions, and how many Events, are shown for one object.
const MOST_SHOWN: usize = 3;
const LONGEST_MESSAGE: usize = 400;
const EVENTS_A_PAGE: u32 = 100;
const PODS_A_PAGE: u32 = 100;

/// The conditions that may explain a delay: those that tell of trouble, and false ones that say
/// why.
pub(crate) fn conditions(object: &Value) -> Vec<String> {
    let mut shown: Vec<String> = readiness::troubles(object)
        .map(|condition| condition.to_string())
        .collect();
    // A Namespace that is being deleted says in true conditions what is left in it.
    let telling = if object["kind"] == "Namespace" {
        "True"
    } else {
        "False"
    };
    for condition in readiness::conditions(object) {
        let is_telling = condition.status() == telling && !condition.message().is_empty();
        if is_telling && !condition.names_trouble() {
            shown.push(condition.to_string());
        }
    }
    shown.truncate(MOST_SHOWN);
    shown
}

/// The list of an object's Warning Events.
pub(crate) fn events_of(object: &Value) -> Request {
    let about = format!("involvedObject.uid={}", object.meta("uid"));
    warnings_in(object.meta("namespace"), &about)
}

/// The same for a claim that a Pod names.
pub(crate) fn events_of_claim(pod: &Value, claim: &str) -> Request {
    let about = format!("involvedObject.kind=PersistentVolumeClaim,involvedObject.name={claim}");
    warnings_in(pod.meta("namespace"), &about)
}

fn warnings_in(namespace: &str, about: &str) -> Request {
    // The Events of a cluster-scoped object are kept in `default`.
    let namespace = if namespace.is_empty() {
        "default"
    } else {
        namespace
    };
    let selectors = Selectors {
        labels: None,
        fields: Some(format!("type=Warning,{about}")),
    };
    let events = Target::kind("v1", "Event", Some(namespace));
    Request::new(Op::list(selectors, EVENTS_A_PAGE), events)
}

/// The latest Event of each reason, latest first.
pub(crate) fn warnings(mut events: Vec<Value>) -> Vec<String> {
    events.sort_by(|one, other| last_seen(other).cmp(last_seen(one)));
    let mut reasons = Vec::new();
    let mut shown = Vec::new();
    for event in &events {
        let reason = event.text("reason");
        if shown.len() < MOST_SHOWN && !reasons.contains(&reason) {
            reasons.push(reason);
            shown.push(worded(reason, event.text("message")));
        }
    }
    shown
}

/// Each generation of the Events API has a field of its own for this.
fn last_seen(event: &Value) -> &str {
    let times = [
        event["series"].text("lastObservedTime"),
        event.text("lastTimestamp"),
        event.text("eventTime"),
        event.meta("creationTimestamp"),
    ];
    times.into_iter().max().unwrap_or_default()
}

fn worded(head: &str, message: &str) -> String {
    if message.is_empty() {
        return head.into();
    }
    format!("{head}: {}", clip(message.trim(), LONGEST_MESSAGE))
}

/// The list that finds a workload's Pods, among others perhaps. `None` for any other object.
pub(crate) fn pods_of(workload: &Value) -> Option<Request> {
    let target = Target::of(workload);
    let is_workload = matches!(
        target.group_kind(),
        (
            "apps",
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet"
        ) | ("batch", "Job")
    );
    if !is_workload {
        return None;
    }
    let labels = selector::spelled(&workload["spec"]["selector"]);
    let pods = Target::kind("v1", "Pod", target.namespace.as_deref());
    Some(Request::new(
        Op::list(Selectors::labels(&labels), PODS_A_PAGE),
        pods,
    ))
}

/// Whether a Pod is this workload's. Two workloads may select the same labels.
pub(crate) fn belongs_to(pod: &Value, workload: &Value) -> bool {
    let hash = pod["metadata"]["labels"].text("pod-template-hash");
    let replica_set = format!("{}-{hash}", workload.meta("name"));
    let mut owners = pod["metadata"].items("ownerReferences").iter();
    owners.any(|owner| {
        owner.text("uid") == workload.meta("uid")
            || (workload["kind"] == "Deployment" && owner.text("name") == replica_set)
    })
}

/// Whether this Pod keeps `object`, which is the Pod itself or its workload, from ever reaching
/// the goal.
///
/// An image that cannot be pulled may yet be pushed, and a crash may pass. A malformed image name
/// stays. It counts only while the object still asks for it: the run may be the one that mends it.
pub(crate) fn rules_out(pod: &Value, object: &Value, goal: &Goal) -> bool {
    if !matches!(goal, Goal::Ready) && !goal.is_success_of(object) {
        return false;
    }
    let spec = match object.text("kind") {
        "Pod" => &object["spec"],
        _ => &object["spec"]["template"]["spec"],
    };
    pod::malformed_images(pod)
        .into_iter()
        .any(|image| pod::containers(spec).any(|container| container["image"] == image))
}
