//! A plugin's applies, made so that the release can tell afterwards which objects it created.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Release,
    update::{self, Update},
};
use crate::{
    base::{
        disk_cache::DiskCache,
        error::{ApiError, CallResult, Fault, reason},
    },
    gate::{Entered, Gates, PluginGate, ReleaseScope, Reply},
    k8s::{PART_OF, Request},
};

/// How often an object may appear or vanish under one apply.
const MOST_RACES: usize = 8;

/// A plugin's gate, together with the release that its applies belong to.
#[derive(Clone)]
pub(crate) struct ReleaseClient {
    gate: PluginGate,
    /// Controllers have none.
    pub(super) release: Option<Arc<Release>>,
    /// What earlier batches sent and got.
    pub(super) receipts: DiskCache,
}

/// What is known of an object before it is applied.
pub(super) enum PriorState {
    /// It is probably not there, so creating it is worth a try.
    Absent,
    Unknown,
    /// With its metadata.
    Present(Value),
}

impl ReleaseClient {
    pub fn new(gates: &Gates, release: Option<Arc<Release>>, receipts: DiskCache) -> Self {
        let scope = release
            .clone()
            .map(|release| release as Arc<dyn ReleaseScope>);
        Self {
            gate: gates.plugin(scope),
            release,
            receipts,
        }
    }

    pub fn gate(&self) -> &PluginGate {
        &self.gate
    }

    /// The same client with its counters at zero, for one call of an export.
    pub fn fresh(&self) -> Self {
        Self {
            gate: self.gate.fresh(),
            ..self.clone()
        }
    }

    /// A revision keeps the files that were read.
    pub fn note_file_read(&self, path: &str) {
        if let Some(release) = &self.release {
            release.draft.lock().add_file(path);
        }
    }

    /// Lets a plugin apply a member as it read it, with the release's own label.
    pub fn without_own_label(&self, mut request: Request) -> Request {
        let labels = request
            .op
            .body_mut()
            .and_then(|object| object.pointer_mut("/metadata/labels"));
        if let (Some(release), Some(Value::Object(labels))) = (&self.release, labels) {
            labels.retain(|key, value| key != PART_OF || *value != *release.id);
        }
        request
    }

    /// An apply as it enters the gate.
    pub(super) fn prepare(&self, request: Request) -> Request {
        self.gate.as_approved(self.without_own_label(request))
    }

    pub async fn apply(&self, request: Request) -> CallResult<Reply> {
        let request = self.prepare(request);
        self.apply_entered(self.gate.enter(&request).await?, request)
            .await
    }

    /// For a call that had to read before it could tell what to apply.
    pub async fn apply_entered(&self, entered: Entered<'_>, request: Request) -> CallResult<Reply> {
        let (request, resource) = entered.admit(request).await?;
        let mut prior = PriorState::Absent;
        if let Some(release) = &self.release {
            release
                .widen(&[(&request.target, resource.as_ref())])
                .await?;
            release.note_autoscaler(request.body());
            if release.expects(&request.target) {
                prior = PriorState::Unknown;
            }
        }
        self.apply_from(entered, request, prior).await
    }

    /// The label goes only on an apply that can do nothing but create, or on an object that already
    /// has it. So whenever the run dies, the label alone says whether the release made the object.
    pub(super) async fn apply_from(
        &self,
        entered: Entered<'_>,
        request: Request,
        mut prior: PriorState,
    ) -> CallResult<Reply> {
        if self.release.is_none() && !entered.needs_prior(&request) {
            return entered.send(request).await;
        }
        for _ in 0..MOST_RACES {
            let existing = match std::mem::replace(&mut prior, PriorState::Unknown) {
                PriorState::Absent if !request.has_precondition() => None,
                PriorState::Absent | PriorState::Unknown => entered.prior(&request).await?,
                PriorState::Present(existing) => Some(existing),
            };
            let reply = match existing {
                Some(existing) => match &self.release {
                    Some(release) => {
                        Update::new(release, entered, &request, existing)
                            .run()
                            .await?
                    }
                    None => update::try_over(entered, request.clone(), &existing).await?,
                },
                None if request.has_precondition() => break,
                None => self.create(entered, &request).await?,
            };
            if let Some(reply) = reply {
                if let Some(release) = &self.release {
                    release.note_result(&request, &reply.object, reply.created);
                }
                return Ok(reply);
            }
        }
        let message = format!("cannot {request}: it was deleted or replaced meanwhile");
        Err(ApiError::new(reason::CONFLICT, message).retryable().into())
    }

    /// Gives `None` if the object turns out to exist.
    async fn create(&self, entered: Entered<'_>, request: &Request) -> CallResult<Option<Reply>> {
        let release = self.release.as_deref();
        let part_of = release.map(|release| release.id.clone());
        loop {
            let labelled = Request {
                part_of: part_of.clone(),
                ..request.clone()
            };
            match (entered.apply_over(labelled, None).await, release) {
                (Err(fault), _) if fault.is_clash() => return Ok(None),
                (Err(Fault::Api(error)), Some(release)) => {
                    if !release.await_new_schema(&request.target, &error).await {
                        return Err(release.with_holder(request, error).await.into());
                    }
                }
                (created, _) => return created.map(Some),
            }
        }
    }
}
