//! The gate for a plugin's calls, before they have entered its release.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::{Entered, Reply, RunContext, audit::Outcome, authorise, pipeline::Pipeline, validate};
use crate::{
    base::{
        error::{ApiError, CallResult, Result, optional, reason},
        limits::Limit,
    },
    k8s::{
        Op, Request, Target,
        access::{Action, SecretVerb},
        managed_fields,
    },
};

/// What the gate needs of a release.
#[async_trait]
pub(crate) trait ReleaseScope: Send + Sync {
    /// Takes the Lease and reads the record, unless that has been done.
    async fn open(&self) -> Result<()>;

    /// Whether the release brought this object into being.
    fn owns(&self, object: &Value) -> bool;
}

/// Its requests are held to the plugin's grants and limits.
#[derive(Clone)]
pub(crate) struct PluginGate {
    pub(super) pipeline: Pipeline,
    pub(super) release: Option<Arc<dyn ReleaseScope>>,
}

impl PluginGate {
    pub(super) fn new(pipeline: Pipeline, release: Option<Arc<dyn ReleaseScope>>) -> Self {
        Self { pipeline, release }
    }

    pub fn context(&self) -> &RunContext {
        self.pipeline.context()
    }

    /// The same gate with its counters at zero, for one call of an export.
    pub fn fresh(&self) -> Self {
        Self::new(self.pipeline.fresh(), self.release.clone())
    }

    /// Whether the user asked for a dry run. It is for what the plugin and the user are told.
    pub fn is_dry_run(&self) -> bool {
        self.pipeline.backend().is_dry_run()
    }

    /// Whether the plugin's release brought this object into being.
    pub fn owns(&self, object: &Value) -> bool {
        self.release
            .as_ref()
            .is_some_and(|release| release.owns(object))
    }

    /// The first step of every call to the cluster.
    pub async fn enter(&self, request: &Request) -> CallResult<Entered<'_>> {
        self.enter_all(std::slice::from_ref(request)).await
    }

    /// Checks and counts the requests of one call, and then opens the release. So a denied call
    /// does not even cause the Lease to be taken.
    pub async fn enter_all(&self, requests: &[Request]) -> CallResult<Entered<'_>> {
        let pipeline = &self.pipeline;
        let watches = requests
            .iter()
            .filter(|request| matches!(request.op, Op::Watch { .. }));
        self.context()
            .limits
            .check(Limit::Watches, watches.count())?;
        for request in requests {
            if let Some(problem) = validate::slip(request) {
                let message = format!("cannot {} an object: {problem}", request.op.verb());
                return Err(ApiError::new(reason::INVALID_INPUT, message).into());
            }
            match self.as_member_deletion(request) {
                Some(deletion) => pipeline.check(&deletion, None)?,
                None => pipeline.check(request, None)?,
            }
        }
        let objects = requests
            .iter()
            .filter(|request| request.op.body().is_some());
        pipeline.count(&pipeline.meter.objects, Limit::Objects, objects.count())?;
        if let Some(release) = &self.release
            && !requests.is_empty()
        {
            release.open().await?;
        }
        Ok(Entered::new(self))
    }

    /// A delete under the grant that lets a task delete its own members.
    pub(super) fn as_member_deletion(&self, request: &Request) -> Option<Request> {
        let is_delete = matches!(request.op, Op::Delete { .. });
        // That grant covers Secrets too, so it must not open them to the `kube` interface.
        let is_by_its_interface = !request.target.is_secret() || request.action.is_some();
        if !is_delete || !is_by_its_interface || self.release.is_none() || request.is_proposed() {
            return None;
        }
        Some(request.clone().under(Action::DeleteMember))
    }

    /// Enters for one request, and sends it. An apply goes through the release instead, which
    /// tracks it.
    pub async fn send(&self, request: Request) -> CallResult<Reply> {
        if self.release.is_some() && request.applies_object() {
            let message = format!("cannot {request}: a task's apply must go through its release");
            return Err(ApiError::invalid_call(message).into());
        }
        self.enter(&request).await?.send(request).await
    }

    /// The same, with `None` for an absent object.
    pub async fn find(&self, request: Request) -> CallResult<Option<Value>> {
        Ok(optional(self.send(request).await)?.map(|reply| reply.object))
    }

    /// Lets `cache` answer a read, which passes like any other. `None` means that the server must
    /// be asked.
    pub fn read_cached<T>(
        &self,
        request: &Request,
        cache: impl FnOnce(&Request) -> Option<T>,
    ) -> CallResult<Option<T>> {
        let Some(resource) = self.pipeline.backend().known_resource(&request.target) else {
            return Ok(None);
        };
        let request = self.pipeline.settle(request.clone(), Some(&resource))?;
        let found = cache(&request);
        if found.is_some() {
            self.pipeline
                .pass_locally(&request, Some(&resource), Outcome::Cached)?;
        }
        Ok(found)
    }

    /// Lets the plugin see the data of this Secret.
    pub fn reveal_secret(&self, secret: &Target) -> CallResult<()> {
        let request = Request::get(secret.clone()).under(Action::Secret(SecretVerb::Reveal));
        self.pipeline.pass_locally(&request, None, Outcome::Ok)
    }

    /// Lets the plugin issue a certificate with a CA's key that lies in this Secret.
    pub fn sign_with(&self, secret: &Target) -> CallResult<()> {
        let request = Request::get(secret.clone()).under(Action::Secret(SecretVerb::Sign));
        self.pipeline.pass_locally(&request, None, Outcome::Ok)
    }

    /// Lets the plugin see the secret input at this JSON pointer.
    pub fn reveal_input(&self, pointer: &str) -> CallResult<()> {
        let request = Request::get(Target::default().named(pointer)).under(Action::RevealInput);
        self.pipeline.pass_locally(&request, None, Outcome::Ok)
    }

    /// Whether the plugin may copy a stored Secret's key into another Secret.
    ///
    /// That needs `use`, unless the plugin wrote the key itself. A key that someone else put into
    /// a member is not the plugin's to copy.
    pub fn may_copy(&self, secret: &Target, stored: &Value, key: &str) -> bool {
        let context = self.context();
        let read = Request::get(secret.clone()).under(Action::Secret(SecretVerb::Use));
        if self.pipeline.verdict(&read, None).is_ok() {
            return true;
        }
        let wrote_it = managed_fields::entries(stored)
            .any(|entry| entry.manager() == context.field_manager && entry.holds(&["data", key]));
        wrote_it
            && self.owns(stored)
            && !context
                .grants
                .is_denied(&authorise::access(context, &read, true))
    }

    /// Notes a wait that would have blocked.
    pub fn note_assumed(&self, awaited: String) {
        self.pipeline.backend().note_assumed(awaited);
    }
}
