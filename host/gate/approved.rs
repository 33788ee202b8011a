//! The proposal that was agreed to, and the only source of requests that go under it.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use serde_json::Value;

use super::{Entered, PluginGate, authorise, validate};
use crate::{
    base::{
        error::{ApiError, CallResult},
        format::json::Fields,
    },
    k8s::{
        Identity, Op, Request, Resource, Target,
        access::{Access, Action, Basis, Extent, KubeVerb, Place, SecretVerb},
        kinds, written,
    },
};

pub(crate) struct ApprovedObject {
    /// What is written.
    pub object: Value,
    /// What the plugin sent, where the user's edits have changed that.
    pub unedited: Option<Value>,
    pub usage: Usage,
    /// The UID of an existing object that is the release's to delete, though it is no member.
    pub claimed: Option<String>,
    /// The role that a binding was judged by, which must be written before it.
    pub after: Option<Identity>,
    /// Whether its kind is not served yet, so that it may turn out to lie in no namespace.
    pub is_scope_assumed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Usage {
    Member,
    Hook,
    /// It exists, is someone else's, and is never written.
    Shared,
}

#[derive(Default)]
pub(crate) struct Approved(Mutex<State>);

#[derive(Default)]
struct State {
    objects: Vec<ApprovedObject>,
    /// An object whose name the server will choose stands under the empty name.
    numbers: HashMap<Identity, usize>,
    /// How many members each group and kind has.
    counts: HashMap<(String, String), usize>,
    written: HashSet<Identity>,
    /// Those with `generateName` that have had their one attempt.
    spent: HashSet<usize>,
}

impl State {
    fn find(&self, access: &Access<'_>) -> Option<&ApprovedObject> {
        let identity = Identity {
            group: access.group.into(),
            kind: access.kind.into(),
            namespace: match access.place {
                Place::Cluster => None,
                Place::Namespace(namespace) => Some(namespace.into()),
                Place::AllNamespaces => return None,
            },
            name: match access.name {
                Extent::One(name) => name.into(),
                Extent::Any => String::new(),
            },
        };
        let number = self.numbers.get(&identity)?;
        self.objects
            .get(*number)
            .filter(|_| access.subresource.is_none())
    }
}

fn is_deletable(approved: &ApprovedObject) -> bool {
    approved.usage != Usage::Shared && !kinds::holds_data(&Target::of(&approved.object))
}

impl Approved {
    /// What any call may do with a proposed object: read it, wait for it, or delete it if it is a
    /// member. A write needs its content compared, so it is never implied.
    pub(super) fn implies(&self, access: &Access<'_>) -> bool {
        let state = self.0.lock();
        let Some(approved) = state.find(access).filter(|_| access.name != Extent::Any) else {
            return false;
        };
        match access.action {
            Action::Kube(KubeVerb::Get | KubeVerb::Watch) => !access.is_secret(),
            Action::Secret(SecretVerb::Metadata) => true,
            Action::DeleteMember => is_deletable(approved),
            _ => false,
        }
    }

    /// For a request that was made here.
    pub(super) fn allows(&self, access: &Access<'_>) -> bool {
        let state = self.0.lock();
        state
            .find(access)
            .is_some_and(|approved| match access.action {
                Action::DeleteMember => is_deletable(approved),
                _ => approved.usage != Usage::Shared,
            })
    }

    /// Fails if a binding would come before the role that it was judged by.
    pub(super) fn check_order(&self, request: &Request) -> Result<(), &'static str> {
        let state = self.0.lock();
        let approved = state.find(&request.target.access(request.action()));
        match approved.and_then(|approved| approved.after.as_ref()) {
            Some(role) if !state.written.contains(role) => {
                Err("the role that was proposed with it must be applied first")
            }
            _ => Ok(()),
        }
    }

    pub(super) fn note_written(&self, target: &Target) {
        self.0.lock().written.insert(target.identity());
    }

    /// Whether the release may delete or overwrite this object, though it is no member.
    pub fn claims(&self, target: &Target, object: &Value) -> bool {
        let state = self.0.lock();
        let approved = state.find(&target.access(Action::DeleteMember));
        approved.is_some_and(|approved| approved.claimed.as_deref() == Some(object.meta("uid")))
    }

    /// How many members of this kind were proposed.
    pub fn count_of(&self, target: &Target) -> usize {
        let kind = (target.group().into(), target.kind.clone());
        self.0.lock().counts.get(&kind).copied().unwrap_or(0)
    }
}

fn request_for(object: Value, force: bool) -> Request {
    let request = if object.meta("name").is_empty() {
        Request::create(object)
    } else {
        Request::apply(object, force)
    };
    request.under(Action::Planned(Basis::Proposal))
}

impl Entered<'_> {
    /// Fails with what is wrong with the shape of an object that is proposed.
    pub fn check_shape(self, object: Value) -> Result<Value, String> {
        let mut request = request_for(object, false);
        if let Some(problem) = validate::slip(&request) {
            return Err(problem);
        }
        validate::path(&request)?;
        validate::content(&request)?;
        Ok(request.op.body_mut().map(Value::take).unwrap_or_default())
    }

    /// Fails, and audits that, if the policy stands against writing or deleting a proposed object.
    pub fn check_policy(self, op: Op, target: &Target, resource: &Resource) -> CallResult<()> {
        let request = Request::new(op, target.clone()).under(Action::Planned(Basis::Proposal));
        let wanted = Access {
            plural: Some(&*resource.plural).filter(|plural| !plural.is_empty()),
            ..target.access(authorise::ordinary_action(&request))
        };
        let checked = self
            .context()
            .grants
            .check_planned(Basis::Proposal, &wanted);
        checked.map_err(|why| {
            let advised = super::advice::explain(self.context(), &request, Some(resource), why);
            self.pipeline().refuse(&request, &advised)
        })
    }

    /// From now on the plugin may write these objects, in place of any that it could before.
    pub fn approve(self, objects: Vec<ApprovedObject>) {
        let mut state = State::default();
        for (number, approved) in objects.iter().enumerate() {
            let identity = Target::of(&approved.object).identity();
            if approved.usage == Usage::Member {
                let kind = (identity.group.clone(), identity.kind.clone());
                *state.counts.entry(kind).or_default() += 1;
            }
            if approved.is_scope_assumed {
                let unplaced = Identity {
                    namespace: None,
                    ..identity.clone()
                };
                state.numbers.insert(unplaced, number);
            }
            state.numbers.insert(identity, number);
        }
        state.objects = objects;
        *self.context().approved.0.lock() = state;
    }
}

impl PluginGate {
    /// The request that writes the object with this number.
    pub fn approved_request(&self, number: usize, force: bool) -> CallResult<Request> {
        let mut state = self.context().approved.0.lock();
        let Some(approved) = state.objects.get(number) else {
            return Err(ApiError::invalid_call(format!("no object {number} was proposed")).into());
        };
        let request = request_for(approved.object.clone(), force);
        if request.target.name.is_none() && !state.spent.insert(number) {
            let message = format!("object {number} has `generateName`, so it is created only once");
            return Err(ApiError::invalid_call(message).into());
        }
        Ok(request)
    }

    /// Lets the plugin read, wait for and delete a hook that it has written.
    pub fn claim_hook(&self, number: usize, target: &Target, uid: &str) {
        let mut state = self.context().approved.0.lock();
        if let Some(approved) = state.objects.get_mut(number) {
            approved.claimed = Some(uid.into());
            state.numbers.insert(target.identity(), number);
        }
    }

    /// Puts an apply under the proposal, if it sends exactly what was proposed as a member. Secrets
    /// stay out, since the reply would show keys of others.
    pub fn as_approved(&self, request: Request) -> Request {
        let context = self.context();
        let Op::Apply { object, force } = &request.op else {
            return request;
        };
        if !context.grants.asked.proposes() || request.target.is_secret() || request.is_proposed() {
            return request;
        }
        let mut sent = object.clone();
        if written::clean(&mut sent).is_err() {
            return request;
        }
        let state = context.approved.0.lock();
        for is_namespaced in [true, false] {
            let Some(approved) = state.find(&authorise::access(context, &request, is_namespaced))
            else {
                continue;
            };
            let proposed = approved.unedited.as_ref().unwrap_or(&approved.object);
            // The lookup has compared the namespaces, of which either may have been implied.
            sent.take_meta("namespace");
            if let Some(namespace) = proposed["metadata"].get("namespace") {
                sent.set_meta("namespace", namespace.clone());
            }
            if approved.usage == Usage::Member && sent == *proposed {
                return Request {
                    patience: request.patience,
                    ..request_for(approved.object.clone(), *force)
                };
            }
        }
        request
    }
}
