//! The one way to the cluster: validate, authorise, count, send, audit.
//!
//! [`open`] gives the [`Gates`] of one run. The host does its own bookkeeping through a
//! [`HostGate`]. A plugin's calls go through a [`PluginGate`], which sends nothing until it has
//! been [`Entered`]. Both lead into the same private pipeline, and on to a [`Backend`].

mod admit;
mod advice;
mod approved;
mod audit;
mod authorise;
mod backend;
mod caller;
mod ceiling;
mod cleared;
mod diagnosis;
mod entered;
mod facts;
mod fence;
mod host;
mod list;
mod meter;
mod pipeline;
mod plugin;
#[cfg(test)]
mod tests;
mod validate;
mod wait;
mod watch;

use std::{
    collections::HashSet,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

pub(crate) use approved::{ApprovedObject, Usage};
pub(crate) use audit::AuditLog;
pub(crate) use backend::{
    Backend, Connection, Endpoint, Preview, PreviewedWrite, Reply, WatchEvent, dry_run, fixture,
    live, offline,
};
pub(crate) use caller::Caller;
pub(crate) use ceiling::powers_under_ceiling;
use cleared::Cleared;
pub(crate) use entered::Entered;
pub(crate) use facts::Pending;
pub(crate) use fence::{Fence, LeaseState};
pub(crate) use host::HostGate;
pub(crate) use list::Page;
use pipeline::{Actor, Pipeline};
pub(crate) use plugin::{PluginGate, ReleaseScope};
pub(crate) use validate::{RESERVED_NAMES, REVISION_NAMES};
pub(crate) use wait::WaitOutcome;
pub(crate) use watch::Watch;

use crate::{
    base::{limits::Limits, progress::Reporter, share::Share},
    k8s::Identity,
    plugin::permissions::Grants,
};

/// Who runs where, and within what.
#[derive(Default)]
pub(crate) struct RunContext {
    /// The plugin's name and digest, for messages and the audit log.
    pub plugin: String,
    pub digest: String,
    pub namespace: String,
    pub field_manager: String,
    pub grants: Grants,
    /// It is empty until a proposal is agreed to.
    pub approved: approved::Approved,
    pub limits: Limits,
    pub reporter: Reporter,
    pub audit: Option<Arc<AuditLog>>,
    /// In `host serve`: the tenant's share.
    pub share: Option<Share>,
    /// The leader's Lease: that of `host serve`, or of a controller once it has been elected.
    pub leader: OnceLock<Fence>,
}

/// What all the gates of one run have in common.
struct Shared {
    context: RunContext,
    backend: Arc<dyn Backend>,
    /// The release's Lease, once it has been taken.
    fence: OnceLock<Fence>,
    /// Whether a write of the plugin may have reached the cluster.
    has_written: AtomicBool,
    /// What the run has deleted, and not applied again.
    deleted: parking_lot::Mutex<HashSet<Identity>>,
    facts: facts::FactCache,
    caller: caller::KnownCaller,
    /// Under a ceiling, its holder may write a role or a binding.
    rbac_turn: tokio::sync::Mutex<()>,
}

/// The gates of one run. Only this gives a [`HostGate`], so a plugin's cannot be turned into one.
pub(crate) struct Gates(Arc<Shared>);

pub(crate) fn open(backend: Arc<dyn Backend>, context: RunContext) -> Gates {
    Gates(Arc::new(Shared {
        context,
        backend,
        fence: OnceLock::new(),
        has_written: AtomicBool::new(false),
        deleted: parking_lot::Mutex::default(),
        facts: facts::FactCache::default(),
        caller: caller::KnownCaller::default(),
        rbac_turn: tokio::sync::Mutex::default(),
    }))
}

impl Gates {
    pub fn context(&self) -> &RunContext {
        &self.0.context
    }

    pub fn host(&self) -> HostGate {
        HostGate::new(Pipeline::new(self.0.clone(), Actor::Host))
    }

    /// For the work on a Lease, which that Lease must not hold back.
    pub fn lease_keeper(&self) -> HostGate {
        HostGate::new(Pipeline::new(self.0.clone(), Actor::LeaseKeeper))
    }

    /// A controller has no release.
    pub fn plugin(&self, release: Option<Arc<dyn ReleaseScope>>) -> PluginGate {
        PluginGate::new(Pipeline::new(self.0.clone(), Actor::Plugin), release)
    }

    /// Learns whom the audit log is to name, if there is one.
    pub async fn introduce(&self) {
        if self.context().audit.is_some() {
            self.host().caller().await;
        }
    }

    /// Whether a write of the plugin may have reached the cluster.
    pub fn has_written(&self) -> bool {
        self.0.has_written.load(Ordering::Relaxed)
    }

    /// What the run would have written, if its backend only pretends.
    pub fn preview(&self) -> Option<Preview> {
        self.0.backend.preview()
    }
}
