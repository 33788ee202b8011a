//! A request that has passed the gate, with what a backend needs in order to answer it.

use std::sync::atomic::Ordering;

use super::pipeline::{Actor, Pipeline};
use crate::{
    base::{error::Result, limits::Limits, progress::Reporter, share::Share},
    k8s::{Op, Request, Resource},
};

/// The field manager of the host's own writes.
const HOST_MANAGER: &str = "kubehost";

/// Proof that a request has passed. No module outside the gate can make one.
#[derive(Clone, Copy)]
pub(crate) struct Cleared<'a> {
    pipeline: &'a Pipeline,
    request: &'a Request,
    resource: Option<&'a Resource>,
}

impl<'a> Cleared<'a> {
    pub(super) fn new(
        pipeline: &'a Pipeline,
        request: &'a Request,
        resource: Option<&'a Resource>,
    ) -> Self {
        Self {
            pipeline,
            request,
            resource,
        }
    }

    /// A request that a backend makes in order to answer this one.
    pub(super) fn with(self, request: &'a Request) -> Self {
        Self { request, ..self }
    }

    /// The same, for the kind in another of its versions.
    pub(super) fn with_resource(self, resource: &'a Resource) -> Self {
        Self {
            resource: Some(resource),
            ..self
        }
    }

    pub fn request(&self) -> &'a Request {
        self.request
    }

    /// `None` for discovery, and for a kind that is not served.
    pub fn resource(&self) -> Option<&'a Resource> {
        self.resource
    }

    pub fn limits(&self) -> &Limits {
        &self.pipeline.context().limits
    }

    pub fn reporter(&self) -> &Reporter {
        &self.pipeline.context().reporter
    }

    pub fn is_by_plugin(&self) -> bool {
        self.pipeline.actor == Actor::Plugin
    }

    /// The share that the reply's memory counts against.
    pub fn share(&self) -> Option<&Share> {
        self.pipeline
            .context()
            .share
            .as_ref()
            .filter(|_| self.is_by_plugin())
    }

    pub fn is_dry_run(&self) -> bool {
        self.request.dry_run
    }

    /// A release's label counts only where the release's own manager has set it.
    pub fn field_manager(&self) -> &str {
        if self.is_by_plugin() || self.request.part_of.is_some() {
            &self.pipeline.context().field_manager
        } else {
            HOST_MANAGER
        }
    }

    /// Waits for the tenant's turn to send. The Lease's renewals never wait.
    pub async fn pace(&self) {
        if let Some(share) = &self.pipeline.context().share
            && self.pipeline.actor != Actor::LeaseKeeper
        {
            share.pace().await;
        }
    }

    /// Every attempt at a write needs a working audit log, and Leases that are still held.
    pub async fn before_attempt(&self) -> Result<()> {
        if !self.request.op.is_write() {
            return Ok(());
        }
        let context = self.pipeline.context();
        if let Some(log) = &context.audit {
            log.check()?;
        }
        // A tenant's work on its own Lease is a write like any other.
        let renews_it = self.pipeline.actor == Actor::LeaseKeeper && context.share.is_none();
        if let Some(leader) = context.leader.get()
            && !renews_it
        {
            leader.pass().await?;
        }
        if let Some(fence) = self.pipeline.shared.fence.get()
            && self.pipeline.actor != Actor::LeaseKeeper
        {
            fence.pass().await?;
        }
        Ok(())
    }

    /// Notes that the request may have reached the cluster.
    pub fn note_arrival(&self) {
        // Only a run with a Lease keeps a record. A controller's deletions would pile up for ever.
        let shared = &self.pipeline.shared;
        if shared.fence.get().is_some() && !self.request.dry_run {
            let object = || self.request.target.identity();
            match self.request.op {
                Op::Delete { .. } | Op::Evict { .. } => _ = shared.deleted.lock().insert(object()),
                Op::Apply { .. } => _ = shared.deleted.lock().remove(&object()),
                _ => {}
            }
        }
        if self.is_by_plugin() && self.request.op.is_write() && !self.request.dry_run {
            self.pipeline
                .shared
                .has_written
                .store(true, Ordering::Relaxed);
        }
    }
}
