//! A plugin's writes where the outcome depends on whose the object is.

use serde_json::Value;

use super::{CREATE_ONLY, Release};
use crate::{
    error::{ApiError, CallResult, optional, reason},
    gate::{Gate, Op, PART_OF, Reply, Request},
    permissions::{Action, KubeVerb, SecretVerb},
    text::json::Fields,
};

/// How often an object may appear or vanish under one apply.
const MOST_RACES: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub gate: &'a Gate,
    /// Controllers have none.
    pub release: Option<&'a Release>,
}

/// What is believed about an object before it is applied.
pub(super) enum Belief {
    Absent,
    Unknown,
    Present(Value),
}

impl Writer<'_> {
    /// The first step of every call: a denied one must not even cause the Lease to be taken.
    pub async fn enter(&self, request: &Request) -> CallResult<()> {
        self.gate.check(request, None)?;
        if let Some(release) = self.release {
            release.open().await?;
        }
        Ok(())
    }

    pub async fn send(&self, request: Request) -> CallResult<Reply> {
        self.enter(&request).await?;
        self.gate.send(request).await
    }

    pub async fn find(&self, request: Request) -> CallResult<Option<Value>> {
        Ok(optional(self.send(request).await)?.map(|reply| reply.object))
    }

    pub fn owns(&self, object: &Value) -> bool {
        self.release.is_some_and(|release| release.owns(object))
    }

    /// Lets a plugin apply a member as it read it, with the release's own label.
    pub(super) fn without_own_label(&self, mut request: Request) -> Request {
        if let (Some(release), Op::Apply { object, .. }) = (self.release, &mut request.op)
            && let Some(Value::Object(labels)) = object.pointer_mut("/metadata/labels")
        {
            labels.retain(|key, value| key != PART_OF || *value != *release.id);
        }
        request
    }

    pub async fn apply(&self, request: Request) -> CallResult<Reply> {
        let request = self.without_own_label(request);
        self.enter(&request).await?;
        self.gate.count_objects(1)?;
        let (request, resource) = self.gate.admit(request).await?;
        if let Some(release) = self.release {
            release
                .widen(&[(&request.target, resource.as_ref())])
                .await?;
        }
        let is_expected = self
            .release
            .is_some_and(|release| release.expects(&request.target));
        self.apply_believing(
            request,
            if is_expected {
                Belief::Unknown
            } else {
                Belief::Absent
            },
        )
        .await
    }

    /// The label goes only on an apply that can do nothing but create, or on an object that already has it. So
    /// whenever the run dies, the label alone says whether the release made the object.
    pub(super) async fn apply_believing(
        &self,
        request: Request,
        mut belief: Belief,
    ) -> CallResult<Reply> {
        let sent = request.op.body().unwrap_or(&Value::Null);
        let has_precondition =
            !sent.meta("resourceVersion").is_empty() || !sent.meta("uid").is_empty();
        if self.release.is_none() && sent["metadata"].get("ownerReferences").is_none() {
            return self.gate.send(request).await;
        }
        if matches!(belief, Belief::Absent) && (has_precondition || self.gate.pretence().is_some())
        {
            belief = Belief::Unknown;
        }
        let with = |key, value: &str, part_of: Option<&str>| {
            let mut request = Request {
                part_of: part_of.map(Into::into),
                ..request.clone()
            };
            if let Op::Apply { object, .. } = &mut request.op
                && object.meta(key).is_empty()
            {
                object.set_meta(key, value);
            }
            request
        };
        let own_id = self.release.map(|release| release.id.as_str());
        for _ in 0..MOST_RACES {
            let existing = match std::mem::replace(&mut belief, Belief::Unknown) {
                Belief::Absent => None,
                Belief::Unknown => self.gate.find(request.read().metadata_only()).await?,
                Belief::Present(existing) => Some(existing),
            };
            let Some(existing) = existing else {
                if has_precondition {
                    break;
                }
                match self
                    .gate
                    .send(with("resourceVersion", CREATE_ONLY, own_id))
                    .await
                {
                    Err(fault)
                        if fault.is(reason::CONFLICT) || fault.is(reason::ALREADY_EXISTS) =>
                    {
                        continue;
                    }
                    created => return created,
                }
            };
            self.check_new_owners(&request, &existing)?;
            // Sending another release's label changes nothing, but makes the server note that we apply it too.
            let label = existing["metadata"]["labels"][PART_OF].as_str();
            let label = label.filter(|label| {
                self.release.is_some() && (Some(*label) != own_id || self.owns(&existing))
            });
            if label.is_none() && is_bare(sent) && !self.has_fields_in(&existing) {
                // Such an apply changes nothing but the resourceVersion.
                if let Some(object) = self.gate.find(request.read()).await? {
                    self.gate
                        .pretence()
                        .inspect(|pretence| pretence.leave_alone(&request.target, &object));
                    return Ok(Reply {
                        created: false,
                        object,
                    });
                }
                continue;
            }
            match self
                .gate
                .send(with("uid", existing.meta("uid"), label))
                .await
            {
                Err(fault)
                    if !has_precondition
                        && (fault.is(reason::CONFLICT) || fault.is(reason::INVALID)) =>
                {
                    match self.gate.find(request.read().metadata_only()).await? {
                        Some(now) if now.meta("uid") == existing.meta("uid") => return Err(fault),
                        now => belief = now.map_or(Belief::Absent, Belief::Present),
                    }
                }
                updated => return updated,
            }
        }
        Err(ApiError::new(
            reason::CONFLICT,
            format!("cannot {request}: it was deleted or replaced meanwhile"),
        )
        .retryable()
        .into())
    }

    fn has_fields_in(&self, object: &Value) -> bool {
        object["metadata"]
            .items("managedFields")
            .iter()
            .any(|entry| entry["manager"] == self.gate.field_manager())
    }

    pub(super) fn check_new_owners(&self, request: &Request, existing: &Value) -> CallResult<()> {
        let (sent, known) = (
            request.op.body().unwrap_or(&Value::Null),
            existing["metadata"].items("ownerReferences"),
        );
        if sent["metadata"]
            .items("ownerReferences")
            .iter()
            .all(|owner| known.contains(owner))
        {
            return Ok(());
        }
        self.check_may_delete(request, self.owns(existing))
    }

    /// A new owner reference can get an object collected.
    fn check_may_delete(&self, request: &Request, is_member: bool) -> CallResult<()> {
        let action = match (is_member, request.target.is_secret()) {
            (true, _) => Action::DeleteMember,
            (false, true) => Action::Secret(SecretVerb::Delete),
            (false, false) => Action::Kube(KubeVerb::Delete),
        };
        let mut deletion = Request {
            action: Some(action),
            ..request.read()
        };
        deletion.target.subresource = None;
        let scope = self.gate.known_resource(&deletion.target);
        if self.gate.permits(&deletion, scope.as_ref()) {
            return Ok(());
        }
        Err(self.gate.refuse(
            request,
            "changing an object's owners needs the right to delete it, since it can cause one",
        ))
    }

    pub async fn patch(&self, mut request: Request) -> CallResult<Reply> {
        self.enter(&request).await?;
        self.gate.count_objects(1)?;
        if request
            .op
            .body()
            .is_some_and(|patch| patch["metadata"].get("ownerReferences").is_some())
        {
            self.gate.resolve(&request.target, request.patience).await?;
            // Only a plugin that may apply the object can own it.
            let read = Request {
                action: Some(Action::Kube(KubeVerb::Apply)),
                ..request.read()
            }
            .metadata_only();
            let existing = if self.release.is_some() && self.gate.permits(&read, None) {
                self.gate.find(read).await?
            } else {
                None
            };
            let member = existing.filter(|existing| self.owns(existing));
            self.check_may_delete(&request, member.is_some())?;
            if let (Some(member), Op::Patch { patch }) = (member, &mut request.op) {
                patch.set_meta("uid", member.meta("uid"));
            }
        }
        self.gate.send(request).await
    }

    /// Gives whether the object existed.
    pub async fn delete(&self, mut request: Request) -> CallResult<bool> {
        let as_member = Request {
            action: Some(Action::DeleteMember),
            ..request.clone()
        };
        self.enter(if self.release.is_some() {
            &as_member
        } else {
            &request
        })
        .await?;
        let resource = self.gate.resolve(&request.target, request.patience).await?;
        if self.release.is_some() && !self.gate.permits(&request, resource.as_ref()) {
            let Some(existing) = self.gate.find(as_member.read().metadata_only()).await? else {
                return Ok(false);
            };
            if !self.owns(&existing) {
                return Err(self.gate.refuse(
                    &request,
                    "the release did not create it, and the plugin has no `delete` for it",
                ));
            }
            request = as_member;
            if let Op::Delete { uid, .. } = &mut request.op {
                uid.get_or_insert_with(|| existing.meta("uid").into());
            }
        }
        Ok(optional(self.gate.send(request).await)?.is_some())
    }
}

/// Whether an object says nothing but what it is called.
fn is_bare(object: &Value) -> bool {
    let has_only = |value: &Value, keys: &[&str]| {
        value
            .as_object()
            .is_some_and(|map| map.keys().all(|key| keys.contains(&key.as_str())))
    };
    has_only(object, &["apiVersion", "kind", "metadata"])
        && has_only(&object["metadata"], &["name", "namespace"])
}
