//! What the server keeps in memory of one Automation, for as long as that exists.
//!
//! Each part is parsed by itself, so that a malformed Automation can still be told so.

use std::time::Duration;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use super::{
    conditions,
    resources::{
        self, Automation, AutomationSpec, AutomationStatus, DeletionPolicy, FINALIZER, RUN_AT,
    },
};
use crate::{
    action::automation::{Address, Spec, bad_spec},
    base::{
        error::Result,
        format::{json, units::parse_duration},
    },
    k8s::{Target, names},
};

/// About what the watch of one ConfigMap or Secret takes, with its connection.
const WATCH_BYTES: usize = 64 << 10;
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
    pub dependencies: Vec<Address>,
    pub has_input_sources: bool,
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
        let namespace = metadata.namespace.unwrap_or_default();
        let dependencies = spec.as_ref().map(|spec| spec.dependencies(&namespace));
        let watches = spec.as_ref().map_or(0, |spec| spec.input_from.len());
        let spec = spec.filter(|spec| footprint(spec) <= MOST_KEPT_BYTES);
        Self {
            namespace,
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
            bytes: WORKER_BYTES
                + watches * WATCH_BYTES
                + footprint(&(&spec, &status, &run_at, &dependencies)),
            dependencies: dependencies.unwrap_or_default(),
            has_input_sources: watches > 0,
            run_at,
            status,
            controls,
            spec,
        }
    }

    pub fn target(&self) -> Target {
        resources::target::<Automation>(Some(&self.namespace)).named(&self.name)
    }

    pub fn address(&self) -> Address {
        Address {
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// Whether its status says that it is ready, and is about what it asks for now.
    pub fn is_ready(&self) -> bool {
        conditions::is_ready(&self.status.conditions)
            && self.status.observed_generation == self.generation
            && !self.is_deleted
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

pub(super) fn parse_spec(object: &Value) -> Result<Spec> {
    check_spec(AutomationSpec::deserialize(&object["spec"]).map_err(bad_spec)?)
}

pub(super) fn check_spec(fields: AutomationSpec) -> Result<Spec> {
    // It becomes part of a user name, in which a colon would name another namespace.
    if !names::is_dns_subdomain(&fields.service_account_name) {
        return Err(bad_spec("serviceAccountName is not a valid name"));
    }
    Spec::check(fields)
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
        parse_spec(&object(more)).err().unwrap().to_string()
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
