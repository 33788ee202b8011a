//! The gate for the host's own requests: records, Leases, pruning and `host status`.

use std::{collections::HashSet, time::Duration};

use serde_json::Value;

use super::{Caller, Fence, Reply, RunContext, WaitOutcome, Watch, pipeline::Pipeline};
use crate::{
    base::error::{CallResult, Result},
    k8s::{Identity, Request, Resource, Target, goal::Goal, readiness::Readiness},
};

/// Its requests are validated and audited, and need no grant.
#[derive(Clone)]
pub(crate) struct HostGate(Pipeline);

impl HostGate {
    pub(super) fn new(pipeline: Pipeline) -> Self {
        Self(pipeline)
    }

    pub fn context(&self) -> &RunContext {
        self.0.context()
    }

    /// The server's address.
    pub async fn address(&self) -> Result<&str> {
        self.0.backend().address().await
    }

    pub async fn caller(&self) -> Caller {
        self.0.caller().await
    }

    /// From now on, each write of the run needs this Lease. A run takes its Leases once.
    pub fn fence_with(&self, fence: Fence) {
        self.0.shared.fence.get_or_init(|| fence);
    }

    /// What the run has deleted under its Lease, and not applied again.
    pub fn deleted(&self) -> HashSet<Identity> {
        self.0.shared.deleted.lock().clone()
    }

    pub async fn send(&self, request: Request) -> CallResult<Reply> {
        self.0.send(request).await
    }

    /// Gives `None` for an absent object.
    pub async fn find(&self, request: Request) -> CallResult<Option<Value>> {
        self.0.find(request).await
    }

    /// A kind's resource, if it is served.
    pub async fn resolve(&self, target: &Target) -> CallResult<Option<Resource>> {
        self.0.resolve(target, Duration::ZERO).await
    }

    /// Follows a list to its end. Only what `keep` makes of each item stays in memory.
    pub async fn list_all<T>(
        &self,
        request: Request,
        keep: impl Fn(Value) -> T,
    ) -> CallResult<Vec<T>> {
        self.0.list_all(request, keep).await
    }

    /// The metadata of all objects with these labels. A kind that is not served has none.
    pub async fn list_metadata(&self, target: Target, labels: &str) -> CallResult<Vec<Value>> {
        self.0.list_metadata(target, labels).await
    }

    pub fn watch(&self, request: Request) -> CallResult<Watch> {
        self.0.watch(request)
    }

    pub async fn wait(
        &self,
        target: Target,
        goal: &Goal,
        timeout: Duration,
    ) -> CallResult<WaitOutcome> {
        self.0.wait(Request::watch(target), goal, timeout).await
    }

    /// An object's readiness, with what it depends on.
    pub async fn readiness(&self, object: &Value) -> Readiness {
        self.0.readiness(object).await
    }

    /// Whether the user asked for a dry run. It is for the wording of messages alone.
    pub fn is_dry_run(&self) -> bool {
        self.0.backend().is_dry_run()
    }
}
