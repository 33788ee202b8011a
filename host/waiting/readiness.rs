//! The kstatus rules: whether an object of any kind has reached the state that its spec asks for.

use serde_json::Value;

use crate::text::{clip, json::Fields, names};

#[derive(Debug, PartialEq)]
pub(crate) enum Readiness {
    Ready,
    /// With what is still missing.
    Pending(String),
    Failed(String),
}

pub(super) fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    object["status"]
        .items("conditions")
        .iter()
        .find(|condition| condition["type"] == kind)
}

/// Whether a condition, or failing that the status, speaks of an older generation.
pub(super) fn is_stale(object: &Value, condition: &Value) -> bool {
    let observed = condition["observedGeneration"]
        .as_i64()
        .or(object["status"]["observedGeneration"].as_i64());
    observed
        .zip(object["metadata"]["generation"].as_i64())
        .is_some_and(|(observed, wanted)| observed < wanted)
}

pub(super) fn show(object: &Value, condition: &Value) -> String {
    let part = |key, before: &str, after: &str| match condition.text(key) {
        "" => String::new(),
        text => format!("{before}{}{after}", clip(text, 1000)),
    };
    let age = if is_stale(object, condition) {
        ", from before the last change"
    } else {
        ""
    };
    format!(
        "{}={}{}{age}{}",
        condition.text("type"),
        condition.text("status"),
        part("reason", " (", ")"),
        part("message", ": ", "")
    )
}

pub(crate) fn of(object: &Value) -> Readiness {
    use Readiness::*;
    let (spec, status) = (&object["spec"], &object["status"]);
    let with = |kind, status: &str| {
        condition(object, kind).filter(|condition| condition["status"] == status)
    };
    let failed = |kind, status| with(kind, status).map(|condition| Failed(show(object, condition)));
    let needs = |kind| match condition(object, kind) {
        Some(condition) if condition["status"] == "True" && !is_stale(object, condition) => Ready,
        Some(condition) => Pending(show(object, condition)),
        None => Pending(format!("no {kind} condition yet")),
    };
    let counts = |wanted: i64, fields: &[&str]| {
        let mut counts = fields
            .iter()
            .map(|field| (field, status[field].as_i64().unwrap_or(0)));
        counts
            .find(|(_, have)| *have != wanted)
            .map(|(field, have)| Pending(format!("{field} is {have} of {wanted}")))
    };
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    let unseen = || Pending("its controller has not seen the last change yet".into());

    if !object.meta("deletionTimestamp").is_empty() {
        return Pending("it is being deleted".into());
    } else if is_stale(object, &Value::Null) {
        return unseen();
    } else if let Some(reconciling) = with("Reconciling", "True") {
        return Pending(show(object, reconciling));
    } else if let Some(stalled) = failed("Stalled", "True") {
        return stalled;
    }
    match (
        names::group_of(object.text("apiVersion")),
        object.text("kind"),
    ) {
        ("apps", _)
            if status.get("observedGeneration").is_none()
                && object["kind"] != "ControllerRevision" =>
        {
            unseen()
        }
        ("apps", "Deployment") => {
            let overdue = with("Progressing", "False")
                .filter(|condition| condition["reason"] == "ProgressDeadlineExceeded");
            let counted = || {
                counts(
                    replicas,
                    &[
                        "updatedReplicas",
                        "replicas",
                        "readyReplicas",
                        "availableReplicas",
                    ],
                )
            };
            overdue
                .map(|condition| Failed(show(object, condition)))
                .or_else(counted)
                .unwrap_or_else(|| needs("Available"))
        }
        ("apps", "StatefulSet") if spec["updateStrategy"]["type"] == "OnDelete" => Ready,
        ("apps", "StatefulSet") => {
            counts(replicas, &["replicas", "readyReplicas"]).unwrap_or_else(|| {
                let to_update = replicas.saturating_sub(
                    spec["updateStrategy"]["rollingUpdate"]["partition"]
                        .as_i64()
                        .unwrap_or(0),
                );
                if status["updatedReplicas"].as_i64().unwrap_or(0) >= to_update {
                    Ready
                } else {
                    Pending("an update is rolling out".into())
                }
            })
        }
        ("apps", "DaemonSet") => {
            let wanted = status["desiredNumberScheduled"].as_i64().unwrap_or(0);
            counts(
                wanted,
                &[
                    "currentNumberScheduled",
                    "updatedNumberScheduled",
                    "numberReady",
                    "numberAvailable",
                ],
            )
            .unwrap_or(Ready)
        }
        ("apps", "ReplicaSet") => counts(
            replicas,
            &["replicas", "readyReplicas", "availableReplicas"],
        )
        .unwrap_or(Ready),
        ("batch", "Job") => failed("Failed", "True").unwrap_or_else(|| needs("Complete")),
        ("", "Pod") if status["phase"] == "Succeeded" => Ready,
        ("", "Pod") if status["phase"] == "Failed" => Failed("the Pod has failed".into()),
        ("", "Pod") => needs("Ready"),
        ("", "PersistentVolumeClaim") if status["phase"] != "Bound" => {
            Pending("it is not bound".into())
        }
        ("", "Service") if spec["type"] == "LoadBalancer" && spec.text("clusterIP").is_empty() => {
            Pending("it has no IP".into())
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            let refused =
                with("NamesAccepted", "False").map(|condition| Failed(show(object, condition)));
            refused.unwrap_or_else(|| needs("Established"))
        }
        _ if condition(object, "Ready").is_some() => needs("Ready"),
        _ => Ready,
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
