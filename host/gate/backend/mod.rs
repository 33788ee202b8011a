//! What answers a request once it has passed: a cluster, a dry run on one, or a test case.
//!
//! Whoever opens the gates picks one. Nothing else asks which it is, beyond wording.

mod catalog;
mod dry_run;
mod fixture;
mod live;
mod overlay;
mod simulate;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::mpsc;

pub(crate) use catalog::Catalog;
pub(crate) use live::{Connection, Endpoint};
pub(crate) use overlay::{Preview, PreviewedWrite};

use super::Cleared;
use crate::{
    base::error::{ApiError, CallResult, Fault, Result},
    k8s::{Object, Resource, Target},
    plugin::permissions::Rules,
};

/// A cluster.
pub(crate) fn live(endpoint: Arc<Endpoint>) -> Arc<dyn Backend> {
    Arc::new(live::Live::new(endpoint))
}

/// A cluster that is read, and asked what each write would give.
pub(crate) fn dry_run(endpoint: Arc<Endpoint>) -> Arc<dyn Backend> {
    Arc::new(dry_run::DryRun::new(live::Live::new(endpoint)))
}

/// These objects and no others, with the logs of their Pods by name. The plugin's rules stand in for
/// discovery.
pub(crate) fn fixture(
    objects: Vec<Value>,
    logs: BTreeMap<String, String>,
    rules: Rules,
) -> Arc<dyn Backend> {
    Arc::new(fixture::Fixture::new(objects, rules).with_logs(logs))
}

/// No cluster at all, for what can be said of a source by itself. It is a fixture without objects,
/// which does not claim to know the cluster's roles and bindings.
pub(crate) fn offline(rules: Rules) -> Arc<dyn Backend> {
    Arc::new(fixture::Fixture::new(Vec::new(), rules).without_rbac())
}

pub(crate) struct Reply {
    /// Whether the write brought the object into being.
    pub created: bool,
    pub object: Value,
}

pub(crate) enum WatchEvent {
    /// Everything that exists: at the start, and again after events were missed.
    State(Vec<Object>),
    Changed(Object),
    Deleted(Object),
    /// The kind is not served, so nothing exists. The watch goes on.
    Unserved,
    /// The server cannot be heard just now. The watch goes on.
    Trouble(ApiError),
    /// The watch has ended.
    Failed(Fault),
}

/// It acts only on a [`Cleared`] request, which only the gate can make.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    async fn send(&self, cleared: &Cleared<'_>) -> CallResult<Reply>;

    /// Sends what it sees, until nobody listens or nothing more can happen.
    async fn watch(&self, cleared: &Cleared<'_>, out: &mpsc::Sender<WatchEvent>) -> CallResult<()>;

    /// A kind's resource, if that is known without asking.
    fn known_resource(&self, target: &Target) -> Option<Resource>;

    /// Where the answers of discovery are kept.
    async fn catalog(&self) -> Result<&Catalog>;

    /// Tells one cluster from another.
    async fn address(&self) -> Result<&str>;

    /// The resource of a kind that is not served, but would be by now.
    fn assumed_resource(&self, _target: &Target) -> Option<Resource> {
        None
    }

    /// How much of the time that a caller would wait for a kind is worth waiting.
    fn patience(&self, asked: Duration) -> Duration {
        asked
    }

    /// Takes note of a wait that would have blocked.
    fn note_assumed(&self, _awaited: String) {}

    /// Takes note of an object that needs no write.
    fn note_unchanged(&self, _target: &Target, _object: &Value) {}

    /// Takes note that an object which is being deleted would be gone by now.
    fn note_gone(&self, _target: &Target) {}

    /// What would have been written.
    fn preview(&self) -> Option<Preview> {
        None
    }

    /// Whether the user asked for a dry run. A test case pretends too, but nobody is told.
    fn is_dry_run(&self) -> bool {
        false
    }
}

/// The pause before another attempt. It doubles from 50 ms to 2 s, with jitter.
pub(super) fn backoff(attempt: u32) -> Duration {
    Duration::from_millis((50 << attempt.min(6)).min(2000)).mul_f64(rand::random_range(0.75..1.25))
}
