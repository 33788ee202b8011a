//! What the server keeps in memory of one Automation, for as long as that exists.
//!
//! Each part is parsed by itself, so that a malformed Automation can still be told so.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::resources::{
    self, Automation, AutomationSpec, AutomationStatus, DeletionPolicy, FINALIZER, RUN_AT,
};
use crate::{
    base::{
        error::{Error, Result},
        format::{json, units::parse_duration},
    },
    k8s::{Target, names},
};

/// What one Automation's input may take in memory.
const MOST_INPUT_BYTES: usize = 2 << 20;
/// A larger spec is not kept, but read again for each run.
const MOST_KEPT_BYTES: usize = 32 << 10;
/// About what a worker takes, with its task and its last lines of log.
const WORKER_BYTES: usize = 16 << 10;
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);

/// The metadata of any object, or none if it is malformed.
pub(super) fn metadata_of(object: &Value) -> ObjectMeta {
    ObjectMeta::deserialize(&object["metadata"]).unwrap_or_default()
}

#[derive(Default)]
pub(super) struct Summary {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: Option<i64>,
    pub created: Timestamp,
    pub is_deleted: bool,
    pub has_finalizer: bool,
    pub run_at: Option<String>,
    /// Without its log and its outputs.
    pub status: AutomationStatus,
    /// `None` if the spec is malformed.
    pub controls: Option<Controls>,
    /// `None` if it is large or malformed.
    pub spec: Option<AutomationSpec>,
    /// About how much memory this Automation takes while it does not run.
    pub bytes: usize,
}

/// The fields of the spec that say when to act.
#[derive(Clone, Copy, Default)]
pub(super) struct Controls {
    pub suspend: bool,
    pub deletion_policy: DeletionPolicy,
    pub interval: Option<Duration>,
}

impl Summary {
    pub fn of(object: &Value) -> Self {
        let metadata = metadata_of(object);
        let run_at = metadata.annotations.unwrap_or_default().remove(RUN_AT);
        let status = AutomationStatus {
            log: Vec::new(),
            outputs: Value::Null,
            ..AutomationStatus::deserialize(&object["status"]).unwrap_or_default()
        };
        let spec = AutomationSpec::deserialize(&object["spec"]).ok();
        let controls = spec.as_ref().map(Controls::of);
        let spec = spec.filter(|spec| footprint(spec) <= MOST_KEPT_BYTES);
        Self {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            generation: metadata.generation,
            created: metadata
                .creation_timestamp
                .map(|time| time.0)
                .unwrap_or_default(),
            is_deleted: metadata.deletion_timestamp.is_some(),
            has_finalizer: metadata
                .finalizers
                .iter()
                .flatten()
                .any(|name| name == FINALIZER),
            bytes: WORKER_BYTES + footprint(&spec) + footprint(&status) + footprint(&run_at),
            run_at,
            status,
            controls,
            spec,
        }
    }

    pub fn target(&self) -> Target {
        resources::target::<Automation>(Some(&self.namespace)).named(&self.name)
    }

    /// Whether its status says that it has begun to run a task.
    pub fn ran_a_task(&self) -> bool {
        self.status.world.as_deref() == Some("task")
    }
}

impl Controls {
    fn of(spec: &AutomationSpec) -> Self {
        // A malformed interval is reported by `Spec::check`, and then nothing runs.
        let interval = spec
            .interval
            .as_deref()
            .and_then(|text| parse_duration(text).ok());
        Self {
            suspend: spec.suspend,
            deletion_policy: spec.deletion_policy,
            interval: interval.map(|interval| interval.max(SHORTEST_INTERVAL)),
        }
    }
}

/// About how much memory a value takes.
pub(super) fn footprint(value: &impl serde::Serialize) -> usize {
    json::footprint(&serde_json::to_vec(value).unwrap_or_default())
}

fn bad_spec(problem: impl std::fmt::Display) -> Error {
    Error::usage(format!("bad spec: {problem}"))
}

/// A spec that is fit to run.
pub(super) struct Spec {
    pub fields: AutomationSpec,
    pub timeout: Option<Duration>,
}

impl Spec {
    pub fn parse(object: &Value) -> Result<Self> {
        Self::check(AutomationSpec::deserialize(&object["spec"]).map_err(bad_spec)?)
    }

    pub fn check(fields: AutomationSpec) -> Result<Self> {
        let input = serde_json::to_string(&fields.input).unwrap_or_default();
        if input.contains(json::TOO_DEEP) {
            return Err(bad_spec("the input is nested too deeply"));
        }
        if json::footprint(input.as_bytes()) > MOST_INPUT_BYTES {
            return Err(bad_spec(
                "the input is too large; it may take 2 MiB once parsed",
            ));
        }
        // It becomes part of a user name, in which a colon would name another namespace.
        if !names::is_dns_subdomain(&fields.service_account_name) {
            return Err(bad_spec("serviceAccountName is not a valid name"));
        }
        let duration = |name: &str, text: &Option<String>| {
            let parsed = text.as_deref().map(parse_duration).transpose();
            parsed.map_err(|problem| bad_spec(format!("{name}: {problem}")))
        };
        duration("interval", &fields.interval)?;
        let timeout = duration("timeout", &fields.timeout)?;
        Ok(Self { fields, timeout })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(more: Value) -> Value {
        let mut spec = json!({"plugin": "p", "serviceAccountName": "a"});
        json_patch::merge(&mut spec, &more);
        json!({"metadata": {"name": "n", "namespace": "ns", "uid": "1"}, "spec": spec})
    }

    fn refusal(more: Value) -> String {
        Spec::parse(&object(more)).err().unwrap().to_string()
    }

    #[test]
    fn malformed_spec_leaves_the_metadata_readable() {
        let summary = Summary::of(&object(json!({"suspend": "yes"})));
        assert_eq!(summary.uid, "1");
        assert!(summary.controls.is_none());
    }

    #[test]
    fn malformed_status_counts_as_none() {
        let mut object = object(json!({}));
        object["status"] = json!({"conditions": 1});
        assert!(Summary::of(&object).spec.is_some());
    }

    #[test]
    fn large_spec_is_not_kept() {
        let large = object(json!({"input": {"a": "x".repeat(1 << 20)}, "suspend": true}));
        let summary = Summary::of(&large);
        assert!(summary.bytes < 64 << 10);
        assert!(summary.controls.unwrap().suspend);
    }

    #[test]
    fn account_of_another_namespace_is_refused() {
        assert!(refusal(json!({"serviceAccountName": "x:b:least"})).contains("serviceAccountName"));
    }

    #[test]
    fn malformed_duration_is_named() {
        assert!(refusal(json!({"timeout": "soon"})).starts_with("bad spec: timeout: "));
    }
}
