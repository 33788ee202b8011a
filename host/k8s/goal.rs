//! What a wait waits for, and whether an object has got there.

use std::fmt;

use serde_json::Value;

use super::readiness::{self, Readiness};
use crate::base::{format::json::Fields, text::clip};

pub(crate) enum Goal {
    Exists,
    /// The object exists, and has this key in its `data`.
    HasKey(String),
    Condition {
        kind: String,
        status: String,
        /// Further conditions to show while it is not met.
        mention: Vec<String>,
    },
    Field {
        pointer: String,
        value: Value,
    },
    Ready,
    /// The object is absent, or is not the one with this UID.
    Gone(Option<String>),
}

impl fmt::Display for Goal {
    /// As it reads after "waiting for OBJECT".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exists => f.write_str("to exist"),
            Self::HasKey(key) => write!(f, "to have the key {key:?}"),
            Self::Condition { kind, status, .. } if status == "True" => write!(f, "to be {kind}"),
            Self::Condition { kind, status, .. } => write!(f, "to have {kind}={status}"),
            Self::Field { pointer, value } => write!(f, "to have {value} at {pointer}"),
            Self::Ready => f.write_str("to be ready"),
            Self::Gone(_) => f.write_str("to be gone"),
        }
    }
}

impl Goal {
    pub fn is_absence(&self) -> bool {
        matches!(self, Self::Gone(_))
    }

    /// Whether it spells out that this Job or Pod is to end in success.
    pub fn is_success_of(&self, object: &Value) -> bool {
        match (self, object.text("apiVersion"), object.text("kind")) {
            (Self::Condition { kind, status, .. }, "batch/v1", "Job") => {
                kind == "Complete" && status == "True"
            }
            (Self::Field { pointer, value }, "v1", "Pod") => {
                pointer == "/status/phase" && value == "Succeeded"
            }
            _ => false,
        }
    }

    pub fn judge(&self, object: Option<&Value>) -> Readiness {
        let Some(object) = object else {
            return ready_if(self.is_absence(), "it does not exist".into());
        };
        if self.is_success_of(object)
            && let Some(why) = final_failure(object)
        {
            return Readiness::Failed(why);
        }
        match self {
            Self::Exists => Readiness::Ready,
            Self::HasKey(key) => ready_if(
                object["data"].get(key).is_some(),
                "it has no such key".into(),
            ),
            Self::Ready => readiness::of(object),
            Self::Field { pointer, value } => {
                let found = object.pointer(pointer).unwrap_or(&Value::Null);
                ready_if(
                    found == value,
                    format!("{pointer} is {}", clip(&found.to_string(), 200)),
                )
            }
            Self::Condition {
                kind,
                status,
                mention,
            } => has_condition(object, kind, status, mention),
            Self::Gone(uid) => {
                let is_another = uid.as_ref().is_some_and(|uid| uid != object.meta("uid"));
                ready_if(is_another, why_not_gone(object))
            }
        }
    }
}

/// How a Job or a Pod has failed, unless another may yet take its name.
fn final_failure(object: &Value) -> Option<String> {
    let has_owner = !object["metadata"].items("ownerReferences").is_empty();
    if has_owner || !object.meta("deletionTimestamp").is_empty() {
        return None;
    }
    if object["status"]["phase"] == "Failed" {
        return Some("the Pod has failed".into());
    }
    let failed = readiness::condition(object, "Failed")?;
    (failed.status() == "True").then(|| failed.to_string())
}

fn ready_if(is_met: bool, otherwise: String) -> Readiness {
    if is_met {
        Readiness::Ready
    } else {
        Readiness::Pending(otherwise)
    }
}

fn has_condition(object: &Value, kind: &str, status: &str, mention: &[String]) -> Readiness {
    let mut seen = Vec::new();
    match readiness::condition(object, kind) {
        Some(found) if found.status() == status && !found.is_stale() => return Readiness::Ready,
        Some(found) => seen.push(found.to_string()),
        None => seen.push(format!("no {kind} condition yet")),
    }
    for kind in mention {
        if let Some(other) = readiness::condition(object, kind) {
            seen.push(other.to_string());
        }
    }
    Readiness::Pending(seen.join("; "))
}

/// What keeps an object in being.
pub(crate) fn why_not_gone(object: &Value) -> String {
    if object.meta("deletionTimestamp").is_empty() {
        return "it exists, and is not being deleted".into();
    }
    // A Namespace has finalizers in its spec too.
    let finalizers = object["metadata"]
        .items("finalizers")
        .iter()
        .chain(object["spec"].items("finalizers"));
    let finalizers: Vec<&str> = finalizers.filter_map(Value::as_str).collect();
    if finalizers.is_empty() {
        return "it is being deleted".into();
    }
    format!(
        "its deletion is held by the finalizer {}",
        finalizers.join(", ")
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn available() -> Goal {
        Goal::Condition {
            kind: "Available".into(),
            status: "True".into(),
            mention: Vec::new(),
        }
    }

    fn observed_at(generation: u64) -> Value {
        let condition =
            json!({"type": "Available", "status": "True", "observedGeneration": generation});
        json!({"metadata": {"generation": 2}, "status": {"conditions": [condition]}})
    }

    #[test]
    fn current_condition_ends_the_wait() {
        assert_eq!(available().judge(Some(&observed_at(2))), Readiness::Ready);
    }

    #[test]
    fn stale_condition_does_not_end_the_wait() {
        let seen = "Available=True, from before the last change";
        assert_eq!(
            available().judge(Some(&observed_at(1))),
            Readiness::Pending(seen.into())
        );
    }

    #[test]
    fn object_with_another_uid_counts_as_gone() {
        let object = json!({"metadata": {"uid": "new"}});
        assert_eq!(
            Goal::Gone(Some("old".into())).judge(Some(&object)),
            Readiness::Ready
        );
    }
}
