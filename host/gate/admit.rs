//! The first half of the pipeline: whether a request may go, and to which resource.

use std::time::{Duration, Instant};

use super::{
    advice,
    audit::Outcome,
    authorise::{self, Verdict},
    pipeline::{Actor, Pipeline},
    validate,
};
use crate::{
    base::{
        error::{ApiError, CallResult, Fault, optional, reason},
        format::{json::Fields, units::show_duration},
        progress::Event,
        text::clip,
    },
    k8s::{Op, Request, Resource, Target},
};

/// How much of each part of a refused request is shown.
const LONGEST_PART: usize = 300;

/// The pauses between two lookups of a kind that is not served yet.
const SHORTEST_POLL: Duration = Duration::from_millis(25);
const LONGEST_POLL: Duration = Duration::from_millis(800);

impl Pipeline {
    /// Leaves no trace.
    pub fn verdict(&self, request: &Request, resource: Option<&Resource>) -> Verdict {
        match self.actor {
            Actor::Plugin => authorise::verdict(self.context(), request, resource),
            Actor::Host | Actor::LeaseKeeper => validate::path(request),
        }
    }

    /// Refuses a request, without asking the server anything.
    pub fn check(&self, request: &Request, resource: Option<&Resource>) -> CallResult<()> {
        self.verdict(request, resource).map_err(|why| {
            let advised = advice::explain(self.context(), &shortened(request), resource, why);
            self.refuse(request, &advised)
        })
    }

    /// Audits and words a refusal.
    pub fn refuse(&self, request: &Request, why: &str) -> Fault {
        self.refuse_with(request, why, |error| error)
    }

    /// The same, with details added to the error.
    pub fn refuse_with(
        &self,
        request: &Request,
        why: &str,
        add: impl FnOnce(ApiError) -> ApiError,
    ) -> Fault {
        let context = self.context();
        let request = shortened(request);
        let message = format!("{} may not {request}\n{why}", context.plugin);
        let fault = Fault::from(add(ApiError::new(reason::DENIED, message)));
        context.reporter.emit(Event::Denied);
        let noted = self.audit(&request, Outcome::Failed(&fault), Instant::now());
        match noted.and_then(|()| self.count_request()) {
            Ok(()) => fault,
            Err(error) => Fault::Abort(error),
        }
    }

    /// Checks and audits a call that the host answers itself.
    pub fn pass_locally(
        &self,
        request: &Request,
        resource: Option<&Resource>,
        outcome: Outcome<'_>,
    ) -> CallResult<()> {
        self.check(request, resource)?;
        self.count_request()?;
        Ok(self.audit(request, outcome, Instant::now())?)
    }

    /// Authorises a request in full, and settles its namespace. The resource is `None` if the
    /// kind is not served.
    pub async fn admit(&self, request: Request) -> CallResult<(Request, Option<Resource>)> {
        self.check(&request, None)?;
        if request.op.is_discovery() {
            return Ok((request, None));
        }
        let resource = self.resolve(&request.target, request.patience).await?;
        let assumed = resource
            .clone()
            .or_else(|| self.backend().assumed_resource(&request.target));
        Ok((self.settle(request, assumed.as_ref())?, resource))
    }

    /// The second half of [`Pipeline::admit`].
    pub fn settle(&self, mut request: Request, resource: Option<&Resource>) -> CallResult<Request> {
        self.check(&request, resource)?;
        let is_namespaced = match resource {
            Some(resource) => resource.namespaced,
            None => {
                request.target.namespace.is_some()
                    || request.target.all_namespaces
                    || !authorise::is_granted_cluster_wide(self.context(), &request)
            }
        };
        let target = &mut request.target;
        if !is_namespaced {
            target.all_namespaces = false;
            target.namespace = None;
        } else if !target.all_namespaces && target.namespace.is_none() {
            target.namespace = Some(self.context().namespace.clone());
        }
        if let Op::Create { object } | Op::Apply { object, .. } = &mut request.op {
            object.take_meta("namespace");
            if let Some(namespace) = &target.namespace {
                object.set_meta("namespace", namespace.as_str());
            }
        }
        Ok(request)
    }

    /// Looks a kind up, and waits up to `patience` for it to be served. Discovery cannot be
    /// watched, so this polls.
    pub async fn resolve(
        &self,
        target: &Target,
        patience: Duration,
    ) -> CallResult<Option<Resource>> {
        let patience = self.backend().patience(patience);
        let began = Instant::now();
        let mut has_told = false;
        loop {
            let found = self
                .look_up(target, patience.saturating_sub(began.elapsed()))
                .await?;
            if found.is_some() || patience.is_zero() {
                return Ok(found);
            }
            if began.elapsed() >= patience {
                let message = format!(
                    "timed out after {} waiting for the server to serve {} in {}\n\
                     is its CRD installed?",
                    show_duration(patience),
                    target.kind,
                    target.api_version
                );
                return Err(ApiError::new(reason::TIMEOUT, message).retryable().into());
            }
            if !has_told {
                let progress = format!("waiting for the server to serve {}", target.kind);
                self.context().reporter.emit(Event::Progress(progress));
                has_told = true;
            }
            // So polling makes a wait at most a tenth longer than it had to be.
            let pause = began.elapsed() / 10;
            tokio::time::sleep(pause.clamp(SHORTEST_POLL, LONGEST_POLL)).await;
        }
    }

    /// The lookup is the host's own, whoever needs it.
    async fn look_up(&self, target: &Target, patience: Duration) -> CallResult<Option<Resource>> {
        let backend = self.backend();
        if let Some(resource) = backend.known_resource(target) {
            return Ok(Some(resource));
        }
        let catalog = backend.catalog().await?;
        let _turn = catalog.turn(&target.api_version).await;
        if backend.known_resource(target).is_none() {
            self.count_request()?;
            let kind = Target::kind(&target.api_version, &target.kind, None);
            let request = Request {
                patience,
                ..Request::new(Op::Discover, kind)
            };
            if let Some(reply) = optional(self.as_host().dispatch(&request, None).await)? {
                catalog.learn(&target.api_version, &reply.object);
            }
        }
        Ok(backend.known_resource(target))
    }
}

/// A request that is fit to be logged: its parts may have had any length.
fn shortened(request: &Request) -> Request {
    let short = |text: &String| clip(text, LONGEST_PART);
    let given = &request.target;
    let target = Target {
        api_version: short(&given.api_version),
        kind: short(&given.kind),
        namespace: given.namespace.as_ref().map(short),
        name: given.name.as_ref().map(short),
        subresource: given.subresource.as_ref().map(short),
        all_namespaces: given.all_namespaces,
    };
    Request {
        action: request.action,
        ..Request::new(request.op.without_body(), target)
    }
}
