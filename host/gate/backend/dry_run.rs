//! A dry run. Writes go to the server with `dryRun` where it can judge them, and later reads see
//! their results.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    Backend, Catalog, Cleared, Preview, Reply, WatchEvent, live::Live, overlay::Overlay, simulate,
};
use crate::{
    base::{
        error::{CallResult, Fault, Result, optional, reason},
        format::json::Fields,
    },
    k8s::{Op, Request, Resource, Target, patch::PatchType},
};

pub(super) struct DryRun {
    live: Live,
    overlay: Overlay,
}

impl DryRun {
    pub fn new(live: Live) -> Self {
        Self {
            live,
            overlay: Overlay::default(),
        }
    }

    /// The request's object, as it would be by now.
    async fn current(&self, cleared: &Cleared<'_>) -> CallResult<Option<Value>> {
        let request = cleared.request();
        if let Some(pretended) = self.overlay.get(&request.target) {
            return Ok(pretended);
        }
        if request.target.name.is_none() {
            return Ok(None);
        }
        let mut read = Request::get(request.target.clone());
        if request.op.is_write() && !read.target.is_scale() {
            read.target.subresource = None;
        }
        // This run would add the version, but the object may exist in one that is served today.
        let mut cleared = *cleared;
        let served = self
            .served_version(&read.target)
            .filter(|_| cleared.resource().is_none());
        if let Some((api_version, resource)) = &served {
            read.target.api_version.clone_from(api_version);
            cleared = cleared.with_resource(resource);
        }
        let mut found =
            optional(self.live.send(&cleared.with(&read)).await)?.map(|reply| reply.object);
        if let Some(object) = &mut found
            && served.is_some()
        {
            object["apiVersion"] = request.target.api_version.as_str().into();
        }
        Ok(found)
    }

    /// An API version in which the server really serves a kind whose CRD this run would change.
    fn served_version(&self, target: &Target) -> Option<(String, Resource)> {
        let (write, resource) = self.overlay.definition(target)?;
        let definition = write.before?;
        let version = definition["spec"]
            .items("versions")
            .iter()
            .find(|version| version["served"] == true)?;
        Some((
            format!("{}/{}", target.group(), version.text("name")),
            resource,
        ))
    }

    /// Whether the server would judge this kind by a CRD that this run would change.
    fn is_redefined(&self, target: &Target) -> bool {
        let Some((write, _)) = self.overlay.definition(target) else {
            return false;
        };
        write.before.unwrap_or_default()["spec"] != write.after.unwrap_or_default()["spec"]
    }

    /// What the server makes of a write. `None` if it cannot say.
    async fn judge(&self, cleared: &Cleared<'_>) -> CallResult<Option<Value>> {
        // The server knows nothing of an earlier write to the same object.
        let target = &cleared.request().target;
        if self.overlay.get(target).is_some() || self.is_redefined(target) {
            return Ok(None);
        }
        let mut trial = Request {
            metadata_only: false,
            ..cleared.request().clone().dry_run()
        };
        // Nothing that this run does can make a budget give way.
        let awaits_budget = matches!(trial.op, Op::Evict { .. }) && !trial.patience.is_zero();
        if awaits_budget {
            trial.patience = Duration::ZERO;
        }
        match self.live.send(&cleared.with(&trial)).await {
            Err(Fault::Api(error)) if awaits_budget && error.is_budget() => {
                self.note_assumed(format!("the disruption budget of {}", target.whole()));
                Ok(None)
            }
            Ok(reply) => Ok(Some(reply.object)),
            Err(Fault::Api(error))
                if error.is_rbac()
                    || error.is_missing_namespace()
                    || error.reason == reason::KIND_NOT_SERVED =>
            {
                Ok(None)
            }
            Err(fault) => Err(fault),
        }
    }

    async fn write(&self, cleared: &Cleared<'_>) -> CallResult<Reply> {
        let before = match self.current(cleared).await {
            // A grant to create or delete includes no read.
            Err(fault) if fault.is_rbac() => None,
            other => other?,
        };
        let request = cleared.request();
        let is_plain_apply = matches!(request.op, Op::Apply { .. })
            && request.target.subresource.is_none()
            && !request.dry_run
            && !self.is_redefined(&request.target);
        let adopted = self.overlay.only_handed_over(&request.target);
        let judged = self.judge(cleared).await?;
        let mut reply = self.overlay.write(cleared, before, judged)?;
        if is_plain_apply
            && let Some(real) = adopted
            && let Some(object) = self.with_defaults(cleared, &real, &reply.object).await?
        {
            self.overlay.amend(&request.target, object.clone());
            reply.object = object;
        }
        Ok(reply)
    }

    /// An adoption's apply drops what only the earlier manager had, and the server then fills its
    /// defaults in again. It does the same for a dry run of a patch that drops those fields.
    async fn with_defaults(
        &self,
        cleared: &Cleared<'_>,
        real: &Value,
        simulated: &Value,
    ) -> CallResult<Option<Value>> {
        let mut wanted = simulated.clone();
        let managers = wanted.take_meta("managedFields");
        let patch = Op::Patch {
            patch: json!({}),
            r#type: PatchType::Json(json_patch::diff(real, &wanted).0),
        };
        let trial = Request::new(patch, cleared.request().target.clone()).dry_run();
        match self.live.send(&cleared.with(&trial)).await {
            Ok(Reply { mut object, .. }) => {
                object.set_meta("managedFields", managers);
                Ok(Some(object))
            }
            // The patch is only a guess, so its refusal says nothing of the apply.
            Err(Fault::Api(_)) => Ok(None),
            Err(fault) => Err(fault),
        }
    }
}

#[async_trait]
impl Backend for DryRun {
    async fn send(&self, cleared: &Cleared<'_>) -> CallResult<Reply> {
        let request = cleared.request();
        let object = match &request.op {
            op if op.is_discovery() => return self.live.send(cleared).await,
            Op::Log { .. } => return self.live.send(cleared).await,
            op if op.is_write() => return self.write(cleared).await,
            Op::List { .. } => {
                let page = optional(self.live.send(cleared).await)?
                    .map_or(json!({}), |reply| reply.object);
                self.overlay.correct_page(request, page)
            }
            _ => self
                .current(cleared)
                .await?
                .ok_or_else(|| simulate::not_found(request))?,
        };
        Ok(Reply {
            created: false,
            object,
        })
    }

    async fn watch(&self, cleared: &Cleared<'_>, out: &mpsc::Sender<WatchEvent>) -> CallResult<()> {
        simulate::watch(self, cleared, out).await
    }

    fn known_resource(&self, target: &Target) -> Option<Resource> {
        self.live.known_resource(target)
    }

    async fn catalog(&self) -> Result<&Catalog> {
        self.live.catalog().await
    }

    async fn address(&self) -> Result<&str> {
        self.live.address().await
    }

    fn assumed_resource(&self, target: &Target) -> Option<Resource> {
        self.overlay.defined_resource(target)
    }

    /// Nothing that this run does can make the server serve a kind.
    fn patience(&self, _asked: Duration) -> Duration {
        Duration::ZERO
    }

    fn note_assumed(&self, awaited: String) {
        self.overlay.note_assumed(awaited);
    }

    fn note_unchanged(&self, target: &Target, object: &Value) {
        self.overlay.note_unchanged(target, object);
    }

    fn note_gone(&self, target: &Target) {
        self.overlay.note_gone(target);
    }

    fn preview(&self) -> Option<Preview> {
        Some(self.overlay.preview())
    }

    fn is_dry_run(&self) -> bool {
        true
    }
}
