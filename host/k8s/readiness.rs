//! The kstatus rules: whether an object of any kind has reached the state that its spec asks for.
//!
//! A kind with rules of its own has one function here, and one line in [`of`].

use std::fmt;

use serde_json::Value;

use super::names;
use crate::base::{format::json::Fields, text::clip};

#[derive(Debug, PartialEq)]
pub(crate) enum Readiness {
    Ready,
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

pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> Option<Condition<'a>> {
    let entry = object["status"]
        .items("conditions")
        .iter()
        .find(|entry| entry["type"] == kind)?;
    Some(Condition { object, entry })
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
        match self.entry.text("message") {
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

pub(crate) fn of(object: &Value) -> Readiness {
    if !object.meta("deletionTimestamp").is_empty() {
        return Readiness::Pending("it is being deleted".into());
    }
    let group = names::group_of(object.text("apiVersion"));
    let kind = object.text("kind");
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

fn stateful_set(object: &Value) -> Readiness {
    let strategy = &object["spec"]["updateStrategy"];
    if strategy["type"] == "OnDelete" {
        return Readiness::Ready;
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
    let counts = [
        "currentNumberScheduled",
        "updatedNumberScheduled",
        "numberReady",
        "numberAvailable",
    ];
    shortfall(object, wanted, &counts).unwrap_or(Readiness::Ready)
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
    match object["status"].text("phase") {
        "Succeeded" => Readiness::Ready,
        "Failed" => Readiness::Failed("the Pod has failed".into()),
        _ => needs(object, "Ready"),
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn kinds_are_judged_by_their_own_rules() {
        let is = |kind: &str, status: &str, reason: &str| json!([{"type": kind, "status": status, "reason": reason}]);
        let rolled_out = |updated: i64, observed: i64| {
            json!({"observedGeneration": observed, "replicas": 1, "updatedReplicas": updated, "readyReplicas": 1,
                "availableReplicas": 1, "conditions": is("Available", "True", "")})
        };
        let overdue = json!({"observedGeneration": 2, "conditions": is("Progressing", "False", "ProgressDeadlineExceeded")});
        for (api_version, kind, status, expected) in [
            ("v1", "ConfigMap", json!(null), "Ready"),
            ("apps/v1", "Deployment", json!({}), "Pending"),
            ("apps/v1", "Deployment", rolled_out(1, 2), "Ready"),
            ("apps/v1", "Deployment", rolled_out(1, 1), "Pending"),
            ("apps/v1", "Deployment", rolled_out(0, 2), "Pending"),
            ("apps/v1", "Deployment", overdue, "Failed"),
            ("apps/v1", "StatefulSet", rolled_out(0, 2), "Pending"),
            ("apps/v1", "StatefulSet", rolled_out(1, 2), "Ready"),
            (
                "batch/v1",
                "Job",
                json!({"conditions": is("Failed", "True", "")}),
                "Failed",
            ),
            (
                "v1",
                "PersistentVolumeClaim",
                json!({"phase": "Pending"}),
                "Pending",
            ),
            (
                "a.io/v1",
                "Thing",
                json!({"conditions": is("Ready", "False", "")}),
                "Pending",
            ),
            (
                "a.io/v1",
                "Thing",
                json!({"conditions": is("Stalled", "True", "")}),
                "Failed",
            ),
        ] {
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "status": status});
            assert!(
                format!("{:?}", of(&object)).starts_with(expected),
                "{object}"
            );
        }
    }
}
