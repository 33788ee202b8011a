//! What every request goes through, whoever sends it. No module outside the gate can name it.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    Backend, Cleared, RESERVED_NAMES, Reply, RunContext, Shared,
    audit::Outcome,
    backend::backoff,
    meter::{Counter, Meter},
    validate,
};
use crate::{
    base::{
        error::{ApiError, CallResult, Fault, Result, optional, reason},
        format::json::Fields,
        limits::Limit,
    },
    k8s::{Op, PART_OF, Request, Resource, Target},
};

/// How long discovery may go on showing a kind that has been withdrawn.
const DISCOVERY_LAG: Duration = Duration::from_secs(2);

/// For a 404 that names no object, about a kind that is served. It must not pass for absence.
pub(super) fn stray_not_found(request: &Request) -> ApiError {
    let message = format!(
        "cannot {request}: the answer is a 404 that names no object, though the kind is served\n\
         is a proxy in front of the API server answering for it?"
    );
    ApiError::new(reason::UNREACHABLE, message).retryable()
}

/// Audits a write that is cancelled on its way, by a timeout or a signal. It may land all the same.
struct InFlight<'a> {
    pipeline: &'a Pipeline,
    cleared: Cleared<'a>,
    began: Instant,
    has_ended: bool,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let request = self.cleared.request();
        if self.has_ended || !request.op.is_write() {
            return;
        }
        let fault = Fault::from(ApiError::new(reason::OUTCOME_UNKNOWN, ""));
        // The run is ending for a reason of its own.
        let _ = self
            .pipeline
            .audit(request, Outcome::Failed(&fault), self.began);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Actor {
    Plugin,
    Host,
    /// The host's work on the Lease, which the fence must not hold back.
    LeaseKeeper,
}

#[derive(Clone)]
pub(super) struct Pipeline {
    pub shared: Arc<Shared>,
    pub actor: Actor,
    pub meter: Arc<Meter>,
}

impl Pipeline {
    pub fn new(shared: Arc<Shared>, actor: Actor) -> Self {
        Self {
            shared,
            actor,
            meter: Arc::default(),
        }
    }

    /// The same pipeline with its counters at zero.
    pub fn fresh(&self) -> Self {
        Self::new(self.shared.clone(), self.actor)
    }

    /// For what the gate itself must find out in order to judge a call.
    pub fn as_host(&self) -> Self {
        Self::new(self.shared.clone(), Actor::Host)
    }

    pub fn context(&self) -> &RunContext {
        &self.shared.context
    }

    pub fn backend(&self) -> &dyn Backend {
        &*self.shared.backend
    }

    pub fn count_request(&self) -> Result<()> {
        self.count(&self.meter.requests, Limit::Requests, 1)
    }

    /// Only a plugin's calls count against its limits.
    pub fn count(&self, counter: &Counter, limit: Limit, more: usize) -> Result<()> {
        let total = counter.add(more);
        if self.actor != Actor::Plugin {
            return Ok(());
        }
        self.context().limits.check(limit, total)
    }

    pub async fn send(&self, request: Request) -> CallResult<Reply> {
        let began = Instant::now();
        let mut attempt = 0;
        loop {
            let (mut request, resource) = self.admit(request.clone()).await?;
            self.count_request()?;
            let is_proposed_write = request.is_proposed() && request.op.body().is_some();
            if is_proposed_write && let Err(why) = self.context().approved.check_order(&request) {
                return Err(self.refuse(&request, why));
            }
            if let (Some(id), Op::Apply { object, .. } | Op::Create { object }) =
                (&request.part_of, &mut request.op)
            {
                object.child("metadata").child("labels")[PART_OF] = id.as_str().into();
            }
            match self.dispatch(&request, resource.as_ref()).await {
                // The kind may have been withdrawn after discovery had shown it. If so, the next
                // attempt finds that out.
                Err(fault) if fault.is(reason::KIND_NOT_SERVED) && resource.is_some() => {
                    self.backend()
                        .catalog()
                        .await?
                        .forget(&request.target.api_version);
                    if attempt > 0
                        && request.target.subresource.is_some()
                        && began.elapsed() >= request.patience
                    {
                        return Err(fault);
                    }
                    if attempt > 0 && began.elapsed() >= request.patience.max(DISCOVERY_LAG) {
                        return Err(stray_not_found(&request).into());
                    }
                    tokio::time::sleep(backoff(attempt)).await;
                    attempt += 1;
                }
                Err(fault) => return Err(fault),
                Ok(mut reply) => {
                    if reply.object["kind"] == "PartialObjectMetadata" {
                        reply.object["apiVersion"] = request.target.api_version.as_str().into();
                        reply.object["kind"] = request.target.kind.as_str().into();
                    }
                    if is_proposed_write && !request.dry_run {
                        self.context().approved.note_written(&request.target);
                    }
                    return Ok(self.without_bookkeeping(&request.target, reply));
                }
            }
        }
    }

    /// Sends a read, and gives `None` for an absent object.
    pub async fn find(&self, request: Request) -> CallResult<Option<Value>> {
        Ok(optional(self.send(request).await)?.map(|reply| reply.object))
    }

    /// Hands a request that has passed to the backend, and audits it.
    pub async fn dispatch(
        &self,
        request: &Request,
        resource: Option<&Resource>,
    ) -> CallResult<Reply> {
        let cleared = Cleared::new(self, request, resource);
        let mut in_flight = InFlight {
            pipeline: self,
            cleared,
            began: Instant::now(),
            has_ended: false,
        };
        let result = self.backend().send(&cleared).await;
        in_flight.has_ended = true;
        self.audit(request, Outcome::of(&result), in_flight.began)?;
        result
    }

    /// A record holds a masked output, and reading it back would tell a plugin which of its
    /// guesses was a secret.
    pub fn hides_bookkeeping(&self, target: &Target) -> bool {
        self.actor == Actor::Plugin && validate::holds_bookkeeping(target)
    }

    fn without_bookkeeping(&self, target: &Target, mut reply: Reply) -> Reply {
        if self.hides_bookkeeping(target)
            && let Some(Value::Array(items)) = reply.object.get_mut("items")
        {
            items.retain(|item| !item.meta("name").starts_with(RESERVED_NAMES));
        }
        reply
    }
}
