//! The one way to the cluster: validate, authorise, count, send, audit.

mod audit;
mod authorise;
mod discovery;
mod fence;
mod list;
mod pretend;
mod request;
mod validate;
mod watch;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Instant,
};

use serde_json::Value;

pub(crate) use crate::cluster::{Key, Object, Reply, Resource, Seen};
pub(crate) use audit::AuditLog;
pub(crate) use fence::{Fence, Tenure};
pub(crate) use list::Page;
pub(crate) use pretend::{Pretence, Pretended};
pub(crate) use request::{Identity, Op, Request, Selectors, Target};
pub(crate) use validate::{PART_OF, RESERVED_NAMES};

use crate::{
    cluster::{self, Endpoint},
    error::{ApiError, CallResult, Error, Fault, Result, optional, reason},
    limits::{Limit, Limits},
    permissions::Grants,
    progress::Reporter,
    share::Share,
    text::{json::Fields, units::show_duration},
};

/// What one run's gate works with.
#[derive(Default)]
pub(crate) struct Setup {
    /// `None` in a test case, where [`Setup::pretence`] is all the cluster there is.
    pub endpoint: Option<Arc<Endpoint>>,
    pub plugin: String,
    pub digest: String,
    pub namespace: String,
    pub field_manager: String,
    pub grants: Grants,
    pub limits: Limits,
    pub audit: Option<Arc<AuditLog>>,
    pub pretence: Option<Pretence>,
    pub reporter: Reporter,
    /// In `host serve`: the tenant's share, and the leader's Lease.
    pub share: Option<Share>,
    pub leader: Option<Fence>,
}

struct Shared {
    setup: Setup,
    fence: OnceLock<Fence>,
    wrote: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Actor {
    Plugin,
    Host,
    /// The host's work on the Lease, which the fence must not hold back.
    LeaseKeeper,
}

#[derive(Default)]
struct Meter {
    requests: AtomicUsize,
    objects: AtomicUsize,
    watches: AtomicUsize,
}

/// A plugin's gate cannot be turned into the host's: [`open`] is the only source of that.
#[derive(Clone)]
pub(crate) struct Gate {
    shared: Arc<Shared>,
    actor: Actor,
    meter: Arc<Meter>,
}

pub(crate) struct Gates {
    pub plugin: Gate,
    pub host: Gate,
    pub lease: Gate,
}

pub(crate) fn open(setup: Setup) -> Gates {
    let shared = Arc::new(Shared {
        setup,
        fence: OnceLock::new(),
        wrote: AtomicBool::new(false),
    });
    let gate = |actor| Gate {
        shared: shared.clone(),
        actor,
        meter: Arc::default(),
    };
    Gates {
        plugin: gate(Actor::Plugin),
        host: gate(Actor::Host),
        lease: gate(Actor::LeaseKeeper),
    }
}

/// Proof that a request has passed. Its fields are private, so no other module can make one.
pub(crate) struct Cleared<'a> {
    gate: &'a Gate,
    request: &'a Request,
    resource: Option<&'a Resource>,
}

impl Cleared<'_> {
    pub fn request(&self) -> &Request {
        self.request
    }

    pub fn resource(&self) -> Option<&Resource> {
        self.resource
    }

    pub fn limits(&self) -> &Limits {
        self.gate.limits()
    }

    pub fn share(&self) -> Option<&Share> {
        self.gate
            .share()
            .filter(|_| self.gate.actor == Actor::Plugin)
    }

    pub fn is_dry_run(&self) -> bool {
        self.gate.pretence().is_some()
    }

    pub fn field_manager(&self) -> &str {
        if self.gate.actor == Actor::Plugin {
            self.gate.field_manager()
        } else {
            "kubehost"
        }
    }

    /// Every attempt at a write needs a working audit log and a Lease that is still held.
    pub async fn before_attempt(&self) -> Result<()> {
        if !self.request.op.is_write() {
            return Ok(());
        }
        self.gate.check_audit_log()?;
        if let Some(leader) = &self.gate.setup().leader {
            leader.pass().await?;
        }
        match self.gate.shared.fence.get() {
            Some(fence) if self.gate.actor != Actor::LeaseKeeper => fence.pass().await,
            _ => Ok(()),
        }
    }
}

impl Gate {
    fn setup(&self) -> &Setup {
        &self.shared.setup
    }

    pub fn namespace(&self) -> &str {
        &self.setup().namespace
    }

    pub fn field_manager(&self) -> &str {
        &self.setup().field_manager
    }

    pub fn grants(&self) -> &Grants {
        &self.setup().grants
    }

    pub fn limits(&self) -> &Limits {
        &self.setup().limits
    }

    pub fn reporter(&self) -> &Reporter {
        &self.setup().reporter
    }

    pub fn share(&self) -> Option<&Share> {
        self.setup().share.as_ref()
    }

    /// Waits for the tenant's turn to send. The Lease's renewals never wait.
    async fn pace(&self) {
        if let Some(share) = self.share().filter(|_| self.actor != Actor::LeaseKeeper) {
            share.pace().await;
        }
    }

    pub fn pretence(&self) -> Option<&Pretence> {
        self.setup().pretence.as_ref()
    }

    /// Whether the user asked for a dry run. A test case pretends too, but the plugin is not told.
    pub fn is_dry_run(&self) -> bool {
        self.pretence().is_some() && self.setup().endpoint.is_some()
    }

    /// Whether a write of the plugin may have reached the cluster.
    pub fn has_written(&self) -> bool {
        self.shared.wrote.load(Ordering::Relaxed)
    }

    /// The same gate with its counters at zero, for one reconcile.
    pub fn fresh(&self) -> Self {
        Self {
            meter: Arc::default(),
            ..self.clone()
        }
    }

    pub fn check_audit_log(&self) -> Result<()> {
        self.setup()
            .audit
            .as_deref()
            .map_or(Ok(()), AuditLog::check)
    }

    pub fn fence_with(&self, fence: Fence) {
        // A run takes its Leases once.
        let _ = self.shared.fence.set(fence);
    }

    async fn cluster(&self) -> Result<&cluster::Cluster> {
        self.setup()
            .endpoint
            .as_ref()
            .ok_or_else(|| Error::failed("a test case has no cluster"))?
            .cluster()
            .await
    }

    /// The server's address, and a lower bound on its clock in seconds.
    pub async fn server(&self) -> Result<(&str, i64)> {
        self.cluster()
            .await
            .map(|cluster| (cluster.server.as_str(), cluster.clock()))
    }

    pub async fn send(&self, request: Request) -> CallResult<Reply> {
        let (began, mut attempt) = (Instant::now(), 0);
        loop {
            let (mut request, resource) = self.admit(request.clone()).await?;
            let sent = Instant::now();
            let result = self.dispatch(&mut request, resource.as_ref()).await;
            self.record(&request, result.as_ref().map(|_| "ok"), sent)?;
            match result {
                // The kind was withdrawn after discovery had shown it.
                Err(fault) if fault.is(reason::KIND_NOT_SERVED) && resource.is_some() => {
                    self.cluster()
                        .await?
                        .catalog
                        .forget(&request.target.api_version);
                    if began.elapsed() >= request.patience {
                        return Err(fault);
                    }
                    tokio::time::sleep(cluster::backoff(attempt)).await;
                    attempt += 1;
                }
                result => {
                    return result.map(|reply| self.without_bookkeeping(&request.target, reply));
                }
            }
        }
    }

    /// A record holds a masked output, and reading it back would tell a plugin which of its guesses was a secret.
    fn hides_bookkeeping(&self, target: &Target) -> bool {
        self.actor == Actor::Plugin && validate::holds_bookkeeping(target)
    }

    fn without_bookkeeping(&self, target: &Target, mut reply: Reply) -> Reply {
        if let Some(Value::Array(items)) = reply
            .object
            .get_mut("items")
            .filter(|_| self.hides_bookkeeping(target))
        {
            items.retain(|item| !item.meta("name").starts_with(RESERVED_NAMES));
        }
        reply
    }

    /// Sends a read, and gives `None` for an absent object.
    pub async fn find(&self, request: Request) -> CallResult<Option<Value>> {
        Ok(optional(self.send(request).await)?.map(|reply| reply.object))
    }

    async fn dispatch(
        &self,
        request: &mut Request,
        resource: Option<&Resource>,
    ) -> CallResult<Reply> {
        self.count(&self.meter.requests, Limit::Requests, 1)?;
        if let (Some(id), Op::Apply { object, .. }) = (&request.part_of, &mut request.op) {
            object.child("metadata").child("labels")[PART_OF] = id.as_str().into();
        }
        match self.pretence() {
            Some(pretence) if !(request.op.is_discovery() && self.is_dry_run()) => {
                pretence.answer(self, request, resource).await
            }
            _ => self.transmit(request, resource).await,
        }
    }

    async fn transmit(&self, request: &Request, resource: Option<&Resource>) -> CallResult<Reply> {
        if resource.is_none() && !request.op.is_discovery() {
            let message = format!(
                "cannot {request}: the server does not serve that kind in {}",
                request.target.api_version
            );
            return Err(ApiError::new(reason::KIND_NOT_SERVED, message)
                .retryable()
                .into());
        }
        self.pace().await;
        let result = self
            .cluster()
            .await?
            .send(
                &Cleared {
                    gate: self,
                    request,
                    resource,
                },
                self.reporter(),
            )
            .await;
        let may_have_landed = result
            .as_ref()
            .err()
            .is_none_or(|fault| fault.is(reason::OUTCOME_UNKNOWN));
        if self.actor == Actor::Plugin
            && request.op.is_write()
            && self.pretence().is_none()
            && may_have_landed
        {
            self.shared.wrote.store(true, Ordering::Relaxed);
        }
        result
    }

    /// Counts objects that the plugin is about to write.
    pub fn count_objects(&self, number: usize) -> Result<()> {
        self.count(&self.meter.objects, Limit::Objects, number)
    }

    fn count(&self, counter: &AtomicUsize, limit: Limit, more: usize) -> Result<()> {
        if self.actor != Actor::Plugin {
            return Ok(());
        }
        self.limits()
            .check(limit, counter.fetch_add(more, Ordering::Relaxed) + more)
    }

    /// Writes a call to the audit log and the verbose log.
    fn record(
        &self,
        request: &Request,
        result: std::result::Result<&str, &Fault>,
        began: Instant,
    ) -> Result<()> {
        let setup = self.setup();
        let (outcome, reason) = match result {
            Ok(outcome) => (outcome, None),
            Err(fault) if fault.is(reason::DENIED) => ("denied", None),
            Err(fault) => (
                "failed",
                Some(fault.api().map_or("Aborted", |error| error.reason.as_str())),
            ),
        };
        let actor = if self.actor == Actor::Plugin {
            "plugin"
        } else {
            "host"
        };
        setup.reporter.debug(|| {
            format!(
                "{actor}: {request}: {} ({})",
                reason.unwrap_or(outcome),
                show_duration(began.elapsed())
            )
        });
        let Some(log) = &setup.audit else {
            return Ok(());
        };
        let verb = if authorise::is_reveal(request) {
            "reveal"
        } else {
            request.op.verb()
        };
        let (plugin, digest, dry_run) = (&*setup.plugin, &*setup.digest, setup.pretence.is_some());
        log.write(
            audit::Entry {
                plugin,
                digest,
                actor,
                verb,
                object: &request.target,
                outcome,
                reason,
                dry_run,
            },
            began.elapsed(),
        )
    }
}
