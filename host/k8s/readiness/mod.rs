//! The kstatus rules: whether an object of any kind has reached the state that its spec asks for.
//!
//! A kind with rules of its own has one function here, and one line in [`by_status`].

#[cfg(test)]
mod tests;

use std::fmt;

use serde_json::Value;

use super::{Target, goal, names};
use crate::base::{format::json::Fields, text::clip};

const OLM: &str = "operators.coreos.com";
/// How long the scheduler may take to find a Pod a Node, in seconds.
const SCHEDULING_WINDOW: i64 = 15;
/// A true condition whose type ends in one of these tells of trouble.
const TROUBLE: [&str; 6] = [
    "Failed",
    "Failure",
    "Error",
    "Degraded",
    "Missing",
    "FailureTarget",
];

#[derive(Debug, PartialEq)]
pub(crate) enum Readiness {
    Ready,
    /// It is not ready, and nothing will happen by itself, so waiting ends here too. With why.
    Idle(String),
    /// With what is still missing.
    Pending(String),
    /// With why it will not get there by itself.
    Failed(String),
}

/// One entry of an object's `status.conditions`.
#[derive(Clone, Copy)]
pub(crate) struct Condition<'a> {
    object: &'a Value,
    entry: &'a Value,
}

pub(crate) fn conditions(object: &Value) -> impl Iterator<Item = Condition<'_>> {
    let entries = object["status"].items("conditions").iter();
    entries.map(|entry| Condition { object, entry })
}

pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> Option<Condition<'a>> {
    conditions(object).find(|condition| condition.entry["type"] == kind)
}

fn condition_with<'a>(object: &'a Value, kind: &str, status: &str) -> Option<Condition<'a>> {
    condition(object, kind).filter(|condition| condition.status() == status)
}

impl<'a> Condition<'a> {
    pub fn status(self) -> &'a str {
        self.entry.text("status")
    }

    fn reason(self) -> &'a str {
        self.entry.text("reason")
    }

    pub fn message(self) -> &'a str {
        self.entry.text("message")
    }

    /// Whether it would tell of trouble if it were true.
    pub fn names_trouble(self) -> bool {
        let kind = self.entry.text("type");
        TROUBLE.iter().any(|end| kind.ends_with(end))
    }

    /// Whether it, or failing that the status, speaks of an older generation.
    pub fn is_stale(self) -> bool {
        match self.entry["observedGeneration"].as_i64() {
            Some(observed) => is_older(self.object, observed),
            None => has_stale_status(self.object),
        }
    }
}

impl fmt::Display for Condition<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.entry.text("type"), self.status())?;
        if !self.reason().is_empty() {
            write!(f, " ({})", clip(self.reason(), 1000))?;
        }
        if self.is_stale() {
            f.write_str(", from before the last change")?;
        }
        match self.message() {
            "" => Ok(()),
            message => write!(f, ": {}", clip(message, 1000)),
        }
    }
}

fn is_older(object: &Value, observed: i64) -> bool {
    object["metadata"]["generation"]
        .as_i64()
        .is_some_and(|generation| observed < generation)
}

fn has_stale_status(object: &Value) -> bool {
    object["status"]["observedGeneration"]
        .as_i64()
        .is_some_and(|observed| is_older(object, observed))
}

fn group_kind(object: &Value) -> (&str, &str) {
    (
        names::group_of(object.text("apiVersion")),
        object.text("kind"),
    )
}

/// What the object itself tells.
pub(crate) fn of(object: &Value) -> Readiness {
    if !object.meta("deletionTimestamp").is_empty() {
        return Readiness::Pending(goal::why_not_gone(object));
    }
    let mut missing = match by_status(object) {
        Readiness::Pending(missing) => missing,
        settled => return settled,
    };
    if object["spec"]["paused"] == true {
        return Readiness::Idle("it is paused".into());
    }
    if object["spec"]["suspend"] == true {
        return Readiness::Idle("it is suspended".into());
    }
    for cause in troubles(object).map(|condition| condition.to_string()) {
        if !missing.contains(&cause) {
            missing = format!("{missing}; {cause}");
        }
    }
    Readiness::Pending(missing)
}

/// The object that this one's readiness also depends on.
pub(crate) fn dependency(object: &Value) -> Option<Target> {
    let (kind, name) = match group_kind(object) {
        // The scheduler names a Node as soon as a Pod needs the claim.
        ("", "PersistentVolumeClaim")
            if claim(object) != Readiness::Ready
                && object["metadata"]["annotations"]
                    .get("volume.kubernetes.io/selected-node")
                    .is_none() =>
        {
            (
                Target::kind("storage.k8s.io/v1", "StorageClass", None),
                object["spec"].text("storageClassName"),
            )
        }
        (OLM, "Subscription") => {
            let kind = Target::kind(
                object.text("apiVersion"),
                "ClusterServiceVersion",
                Some(object.meta("namespace")),
            );
            (kind, object["status"].text("installedCSV"))
        }
        _ => return None,
    };
    names::is_object_name(name).then(|| kind.named(name))
}

/// What the object and its [`dependency`] tell together. `None` means that the dependency is
/// absent.
pub(crate) fn with_dependency(
    object: &Value,
    target: &Target,
    dependency: Option<&Value>,
) -> Readiness {
    match (object.text("kind"), of(object), dependency) {
        ("PersistentVolumeClaim", Readiness::Pending(_), Some(class))
            if class["volumeBindingMode"] == "WaitForFirstConsumer"
                && object.meta("deletionTimestamp").is_empty() =>
        {
            Readiness::Idle("its class binds it when a Pod first uses it".into())
        }
        ("Subscription", Readiness::Ready, None) => {
            Readiness::Pending(format!("{target} is missing"))
        }
        ("Subscription", Readiness::Ready, Some(installed)) => match of(installed) {
            Readiness::Pending(why) => Readiness::Pending(format!("{target}: {why}")),
            Readiness::Failed(why) => Readiness::Failed(format!("{target}: {why}")),
            settled => settled,
        },
        (_, own, _) => own,
    }
}

/// The conditions that tell of trouble.
pub(crate) fn troubles(object: &Value) -> impl Iterator<Item = Condition<'_>> {
    conditions(object).filter(|condition| condition.status() == "True" && condition.names_trouble())
}

/// Whether an object can be anything but ready once it has been written. A custom one always can.
pub(crate) fn takes_time(object: &Value) -> bool {
    match group_kind(object) {
        ("", "Service") => object["spec"]["type"] == "LoadBalancer",
        ("", "Pod" | "PersistentVolumeClaim")
        | ("apps" | "apiextensions.k8s.io", _)
        | ("batch", "Job") => true,
        (group, _) => !super::kinds::is_built_in_group(group),
    }
}

fn by_status(object: &Value) -> Readiness {
    let (group, kind) = group_kind(object);
    // The controllers of these always say which generation they saw.
    let is_workload = group == "apps" && kind != "ControllerRevision";
    if has_stale_status(object)
        || (is_workload && object["status"].get("observedGeneration").is_none())
    {
        return Readiness::Pending("its controller has not seen the last change yet".into());
    }
    if let Some(reconciling) = condition_with(object, "Reconciling", "True") {
        return Readiness::Pending(reconciling.to_string());
    }
    if let Some(stalled) = condition_with(object, "Stalled", "True") {
        return Readiness::Failed(stalled.to_string());
    }
    match (group, kind) {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") => replica_set(object),
        ("batch", "Job") => job(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => claim(object),
        ("", "Service") => service(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        (OLM, "Subscription") => subscription(object),
        (OLM, "ClusterServiceVersion") => operator_version(object),
        _ if condition(object, "Ready").is_some() => needs(object, "Ready"),
        _ => Readiness::Ready,
    }
}

/// Ready once this condition is true, and current.
fn needs(object: &Value, kind: &str) -> Readiness {
    match condition(object, kind) {
        Some(found) if found.status() == "True" && !found.is_stale() => Readiness::Ready,
        Some(found) => Readiness::Pending(found.to_string()),
        None => Readiness::Pending(format!("no {kind} condition yet")),
    }
}

/// The first of the status's counts that is not at `wanted`.
fn shortfall(object: &Value, wanted: i64, counts: &[&str]) -> Option<Readiness> {
    for count in counts {
        let have = object["status"][count].as_i64().unwrap_or(0);
        if have != wanted {
            return Some(Readiness::Pending(format!("{count} is {have} of {wanted}")));
        }
    }
    None
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn deployment(object: &Value) -> Readiness {
    if let Some(stuck) = condition_with(object, "Progressing", "False")
        && stuck.reason() == "ProgressDeadlineExceeded"
    {
        return Readiness::Failed(stuck.to_string());
    }
    let counts = [
        "updatedReplicas",
        "replicas",
        "readyReplicas",
        "availableReplicas",
    ];
    shortfall(object, replicas(object), &counts).unwrap_or_else(|| needs(object, "Available"))
}

const ON_DELETE: &str = "its Pods are updated only when someone deletes them";

fn stateful_set(object: &Value) -> Readiness {
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Readiness::Idle(ON_DELETE.into());
    }
    if let Some(pending) = shortfall(object, replicas(object), &["replicas", "readyReplicas"]) {
        return pending;
    }
    let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let updated = object["status"]["updatedReplicas"].as_i64().unwrap_or(0);
    if updated < replicas(object).saturating_sub(partition) {
        return Readiness::Pending("an update is rolling out".into());
    }
    Readiness::Ready
}

fn daemon_set(object: &Value) -> Readiness {
    let wanted = object["status"]["desiredNumberScheduled"]
        .as_i64()
        .unwrap_or(0);
    let counts = ["currentNumberScheduled", "numberReady", "numberAvailable"];
    if let Some(pending) = shortfall(object, wanted, &counts) {
        return pending;
    }
    match shortfall(object, wanted, &["updatedNumberScheduled"]) {
        None => Readiness::Ready,
        Some(_) if object["spec"]["updateStrategy"]["type"] == "OnDelete" => {
            Readiness::Idle(ON_DELETE.into())
        }
        Some(pending) => pending,
    }
}

fn replica_set(object: &Value) -> Readiness {
    let counts = ["replicas", "readyReplicas", "availableReplicas"];
    shortfall(object, replicas(object), &counts).unwrap_or(Readiness::Ready)
}

fn job(object: &Value) -> Readiness {
    match condition_with(object, "Failed", "True") {
        Some(failed) => Readiness::Failed(failed.to_string()),
        None => needs(object, "Complete"),
    }
}

fn pod(object: &Value) -> Readiness {
    let status = &object["status"];
    match status.text("phase") {
        "Succeeded" => return Readiness::Ready,
        "Failed" => return Readiness::Idle("the Pod has ended, but not successfully".into()),
        _ if needs(object, "Ready") == Readiness::Ready => return Readiness::Ready,
        _ => {}
    }
    if let Some(unscheduled) = condition_with(object, "PodScheduled", "False") {
        let created = object.meta("creationTimestamp").parse::<jiff::Timestamp>();
        let is_overdue = created.is_ok_and(|created| {
            jiff::Timestamp::now().as_second() - created.as_second() > SCHEDULING_WINDOW
        });
        if unscheduled.reason() == "Unschedulable" && is_overdue {
            return Readiness::Failed(unscheduled.to_string());
        }
        return Readiness::Pending(unscheduled.to_string());
    }
    let mut waiting = Vec::new();
    let mut is_crashing = false;
    for container in status
        .items("initContainerStatuses")
        .iter()
        .chain(status.items("containerStatuses"))
    {
        let state = &container["state"]["waiting"];
        if state.is_null() {
            continue;
        }
        is_crashing |= state["reason"] == "CrashLoopBackOff";
        let mut seen = format!(
            "container {:?} is waiting ({})",
            container.text("name"),
            state.text("reason")
        );
        if !state.text("message").is_empty() {
            seen = format!("{seen}: {}", clip(state.text("message"), 300));
        }
        waiting.push(seen);
    }
    if waiting.is_empty() {
        needs(object, "Ready")
    } else if is_crashing && status["phase"] == "Running" {
        Readiness::Failed(waiting.join("; "))
    } else {
        Readiness::Pending(waiting.join("; "))
    }
}

fn claim(object: &Value) -> Readiness {
    if object["status"]["phase"] == "Bound" {
        return Readiness::Ready;
    }
    Readiness::Pending("it is not bound".into())
}

fn service(object: &Value) -> Readiness {
    if object["spec"]["type"] == "LoadBalancer" && object["spec"].text("clusterIP").is_empty() {
        return Readiness::Pending("it has no IP".into());
    }
    Readiness::Ready
}

fn definition(object: &Value) -> Readiness {
    match condition_with(object, "NamesAccepted", "False") {
        Some(refused) => Readiness::Failed(refused.to_string()),
        None => needs(object, "Established"),
    }
}

/// It has no `Ready` condition, only ones that tell of trouble. Most of those can pass.
fn subscription(object: &Value) -> Readiness {
    if let Some(trouble) = troubles(object).next() {
        return Readiness::Pending(trouble.to_string());
    }
    if object["status"].text("installedCSV").is_empty() {
        return Readiness::Pending("nothing is installed yet".into());
    }
    Readiness::Ready
}

fn operator_version(object: &Value) -> Readiness {
    let status = &object["status"];
    let seen = format!(
        "its phase is {:?}: {}",
        status.text("phase"),
        clip(status.text("message"), 1000)
    );
    match status.text("phase") {
        "Succeeded" => Readiness::Ready,
        "Failed" => Readiness::Failed(seen),
        _ => Readiness::Pending(seen),
    }
}
