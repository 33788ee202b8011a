//! The gate for a call that has entered its release, with the checks that depend on whose an
//! object is.

use std::time::Duration;

use serde_json::Value;

use super::{
    PluginGate, Reply, RunContext, WaitOutcome, Watch, audit::Outcome, pipeline::Pipeline,
};
use crate::{
    base::{
        concurrent,
        error::{ApiError, CallResult, Fault, optional, reason},
        format::json::Fields,
    },
    k8s::{
        CREATE_ONLY, Op, Request, Resource, Target,
        access::{Action, KubeVerb, SecretVerb},
        goal::Goal,
    },
};

/// The only thing that can send a plugin's request. Only [`PluginGate::enter`] gives one, so the
/// Lease is held and the record has been read.
#[derive(Clone, Copy)]
pub(crate) struct Entered<'a> {
    gate: &'a PluginGate,
}

impl<'a> Entered<'a> {
    pub(super) fn new(gate: &'a PluginGate) -> Self {
        Self { gate }
    }

    pub fn gate(self) -> &'a PluginGate {
        self.gate
    }

    pub(super) fn pipeline(self) -> &'a Pipeline {
        &self.gate.pipeline
    }

    pub fn context(self) -> &'a RunContext {
        self.gate.context()
    }

    /// Authorises a request in full, and settles its namespace. The resource is `None` if the
    /// kind is not served.
    pub async fn admit(self, request: Request) -> CallResult<(Request, Option<Resource>)> {
        self.pipeline().admit(request).await
    }

    /// The same, where the caller knows the kind's resource.
    pub fn admit_as(self, request: Request, resource: Option<&Resource>) -> CallResult<Request> {
        self.pipeline().settle(request, resource)
    }

    /// Looks a kind up, and waits up to `patience` for it to be served.
    pub async fn resolve(
        self,
        target: &Target,
        patience: Duration,
    ) -> CallResult<Option<Resource>> {
        self.pipeline().resolve(target, patience).await
    }

    /// Answers a request for discovery: whether its kind is served.
    pub async fn serves(self, request: &Request) -> CallResult<bool> {
        self.pipeline().pass_locally(request, None, Outcome::Ok)?;
        Ok(self
            .resolve(&request.target, Duration::ZERO)
            .await?
            .is_some())
    }

    pub fn watch(self, request: Request) -> CallResult<Watch> {
        self.pipeline().watch(request)
    }

    /// `request` is a watch of the object.
    pub async fn wait(
        self,
        request: Request,
        goal: &Goal,
        timeout: Duration,
    ) -> CallResult<WaitOutcome> {
        self.pipeline().wait(request, goal, timeout).await
    }

    pub async fn send(self, request: Request) -> CallResult<Reply> {
        match request.op {
            Op::Apply { .. } if !request.applies_object() => self.change(request).await,
            Op::Evict { .. } => self.change(request).await,
            Op::Apply { .. } if self.needs_prior(&request) => {
                let prior = self.prior(&request).await?;
                self.apply_over(request, prior.as_ref()).await
            }
            Op::Create { .. } => self.gate.send_new(request).await,
            Op::Patch { .. } => self.patch(request).await,
            Op::Delete { .. } => self.delete(request).await,
            _ => self.pipeline().send(request).await,
        }
    }

    /// Gives `None` for an absent object.
    pub async fn find(self, request: Request) -> CallResult<Option<Value>> {
        Ok(optional(self.send(request).await)?.map(|reply| reply.object))
    }

    /// The metadata of the object that a write is about, as it is now.
    pub async fn prior(self, request: &Request) -> CallResult<Option<Value>> {
        self.pipeline().find(request.read().metadata_only()).await
    }

    /// Whether an apply can be judged only with the object that it would change.
    pub fn needs_prior(self, request: &Request) -> bool {
        self.gate.ceiling().is_some() || request.body()["metadata"].get("ownerReferences").is_some()
    }

    /// Refuses a batch of admitted applies of which one would be refused, before any is written.
    pub async fn check_batch(self, requests: &[&Request]) -> CallResult<()> {
        // A proposal has been checked as a whole.
        let mut unchecked = requests.to_vec();
        unchecked.retain(|request| !request.is_proposed());
        let mut checks = Vec::new();
        for request in &unchecked {
            if !request.body()["metadata"]
                .items("ownerReferences")
                .is_empty()
            {
                checks.push(self.check_owners_now(request));
            }
        }
        concurrent::all(checks).await?;
        self.gate.check_batch(&unchecked).await
    }

    async fn check_owners_now(self, request: &Request) -> CallResult<()> {
        match self.prior(request).await? {
            Some(prior) => self.check_new_owners(request, &prior),
            None => Ok(()),
        }
    }

    /// Refuses an adoption that the apply would be refused for, before anything is done for it.
    pub fn check_adoption(self, request: &Request, prior: &Value) -> CallResult<()> {
        self.gate.check_foreign(request, prior)
    }

    /// Refuses a replacement that could not be created, before the old object is deleted.
    pub async fn check_replacement(self, request: &Request) -> CallResult<()> {
        self.gate.check_new(request).await
    }

    /// Applies over this very object or, without one, only to create. If the cluster has since
    /// changed in that respect, the server refuses, so what was checked is what is written.
    pub async fn apply_over(
        self,
        mut request: Request,
        prior: Option<&Value>,
    ) -> CallResult<Reply> {
        if let Some(prior) = prior {
            self.check_new_owners(&request, prior)?;
            bind(&mut request, prior)?;
            return self.gate.send_change(request, prior).await;
        }
        if request.has_precondition() {
            return Err(replaced(&request));
        }
        if let Some(body) = request.op.body_mut() {
            body.set_meta("resourceVersion", CREATE_ONLY);
        }
        self.gate.send_new(request).await
    }

    /// Waits for an object that is being deleted to be gone. A preview assumes that it is.
    pub async fn outlast(self, request: &Request, uid: &str) -> CallResult<()> {
        let host = self.pipeline().as_host();
        let goal = Goal::Gone(Some(uid.into()));
        host.wait(
            Request::watch(request.target.clone()),
            &goal,
            request.patience,
        )
        .await?;
        host.backend().note_gone(&request.target);
        Ok(())
    }

    /// Audits an apply that is not sent, as it would change nothing.
    pub fn skip_unchanged(self, request: &Request, resource: Option<&Resource>) -> CallResult<()> {
        if request.is_proposed() {
            self.context().approved.note_written(&request.target);
        }
        self.pipeline()
            .pass_locally(request, resource, Outcome::Unchanged)
    }

    /// Tells a preview of an object that needs no write.
    pub fn note_unchanged(self, target: &Target, object: &Value) {
        self.pipeline().backend().note_unchanged(target, object);
    }

    fn check_new_owners(self, request: &Request, prior: &Value) -> CallResult<()> {
        let known = prior["metadata"].items("ownerReferences");
        if request.body()["metadata"]
            .items("ownerReferences")
            .iter()
            .all(|owner| known.contains(owner))
        {
            return Ok(());
        }
        self.check_may_delete(request, self.gate.owns(prior))
    }

    /// A new owner reference can get an object collected.
    fn check_may_delete(self, request: &Request, is_member: bool) -> CallResult<()> {
        let action = if is_member {
            Action::DeleteMember
        } else if request.target.is_secret() {
            Action::Secret(SecretVerb::Delete)
        } else {
            Action::Kube(KubeVerb::Delete)
        };
        let mut deletion = request.read().under(action);
        deletion.target.subresource = None;
        let resource = self.pipeline().backend().known_resource(&deletion.target);
        if self
            .pipeline()
            .verdict(&deletion, resource.as_ref())
            .is_ok()
        {
            return Ok(());
        }
        let why =
            "changing an object's owners needs the right to delete it, since it can cause one";
        Err(self.pipeline().refuse(request, why))
    }

    async fn patch(self, mut request: Request) -> CallResult<Reply> {
        if request.body()["metadata"].get("ownerReferences").is_some() {
            self.resolve(&request.target, request.patience).await?;
            let member = self.member(&request).await?;
            self.check_may_delete(&request, member.is_some())?;
            if let Some(member) = member {
                bind(&mut request, &member)?;
            }
        }
        self.change(request).await
    }

    /// Sends a write to an object that exists. A ceiling must know whose the object is, which the
    /// plugin may have no grant to read.
    async fn change(self, request: Request) -> CallResult<Reply> {
        if self.gate.ceiling().is_none() {
            return self.pipeline().send(request).await;
        }
        let (mut request, _) = self.admit(request).await?;
        let object = super::ceiling::object_of(&request);
        let Some(prior) = self
            .pipeline()
            .as_host()
            .find(Request::get(object).metadata_only())
            .await?
        else {
            return Err(not_found(&request));
        };
        bind(&mut request, &prior)?;
        self.gate.send_change(request, &prior).await
    }

    /// The metadata of a request's object, if that is a member of the release.
    async fn member(self, request: &Request) -> CallResult<Option<Value>> {
        // Only a plugin that may apply the object can own it.
        let read = request
            .read()
            .under(Action::Kube(KubeVerb::Apply))
            .metadata_only();
        if self.gate.release.is_none() || self.pipeline().verdict(&read, None).is_err() {
            return Ok(None);
        }
        Ok(self
            .pipeline()
            .find(read)
            .await?
            .filter(|object| self.gate.owns(object)))
    }

    /// Without `delete`, a task may still delete its own members.
    async fn delete(self, request: Request) -> CallResult<Reply> {
        let pipeline = self.pipeline();
        if request.is_proposed() {
            return self.delete_proposed(request).await;
        }
        let resource = self.resolve(&request.target, request.patience).await?;
        let is_granted = pipeline.verdict(&request, resource.as_ref()).is_ok();
        let Some(mut deletion) = self
            .gate
            .as_member_deletion(&request)
            .filter(|_| !is_granted)
        else {
            return self.change(request).await;
        };
        let Some(prior) = self.prior(&deletion).await? else {
            return Err(not_found(&request));
        };
        if !self.gate.owns(&prior) {
            let why = "the release did not create it, and the plugin has no `delete` for it";
            return Err(pipeline.refuse(&request, why));
        }
        bind(&mut deletion, &prior)?;
        self.gate.send_change(deletion, &prior).await
    }

    /// Under a proposal, a task deletes only its members and hooks.
    async fn delete_proposed(self, request: Request) -> CallResult<Reply> {
        let (mut request, _) = self.admit(request).await?;
        let Some(prior) = self.prior(&request).await? else {
            return Err(not_found(&request));
        };
        if !self.gate.owns(&prior) && !self.context().approved.claims(&request.target, &prior) {
            let why = "the release did not create it";
            return Err(self.pipeline().refuse(&request, why));
        }
        bind(&mut request, &prior)?;
        self.gate.send_change(request.metadata_only(), &prior).await
    }
}

fn not_found(request: &Request) -> Fault {
    ApiError::new(reason::NOT_FOUND, format!("cannot {request}: not found")).into()
}

fn replaced(request: &Request) -> Fault {
    let message = format!("cannot {request}: it was deleted or replaced meanwhile");
    ApiError::new(reason::CONFLICT, message).retryable().into()
}

/// Makes a write fail unless it meets the very object that was checked.
fn bind(request: &mut Request, prior: &Value) -> CallResult<()> {
    let checked = prior.meta("uid");
    let given = match &request.op {
        Op::Delete { uid, .. } | Op::Evict { uid, .. } => uid.as_deref().unwrap_or_default(),
        _ => request.body().meta("uid"),
    };
    if !given.is_empty() && given != checked {
        return Err(replaced(request));
    }
    if let Op::Delete { uid, .. } | Op::Evict { uid, .. } = &mut request.op {
        *uid = Some(checked.into());
    } else if let Some(body) = request.op.body_mut() {
        body.set_meta("uid", checked);
    }
    Ok(())
}
