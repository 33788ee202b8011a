//! Dry run. Writes go to the server with `dryRun` where it can judge them, and later reads see their results.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Gate, Identity, Op, Reply, Request, Resource, Target};
use crate::{
    error::{ApiError, CallResult, Fault, optional, reason},
    limits::Limit,
    lock::Lock,
    permissions::Grants,
    text::{
        digest,
        json::{self, Fields},
        selector,
    },
};

/// One object that was written.
#[derive(Clone)]
pub(crate) struct Pretended {
    pub target: Target,
    /// As it really is.
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Whether the server judged every write.
    pub checked: bool,
    /// Whether the host wrote it last, and not the plugin.
    pub by_host: bool,
}

#[derive(Default)]
pub(crate) struct Pretence(Lock<State>);

#[derive(Default)]
struct State {
    /// The objects of a test case.
    given: BTreeMap<Identity, Value>,
    /// With the turn at which each was first written.
    written: BTreeMap<Identity, (usize, Pretended)>,
    assumed: Vec<String>,
    bytes: usize,
}

impl Pretence {
    /// A cluster that holds these objects and no others.
    pub fn of(objects: Vec<Value>) -> Self {
        let given = objects.into_iter().map(|mut object| {
            let identity = Target::of(&object).identity();
            stamp(&mut object, &identity);
            (identity, object)
        });
        Self(Lock::new(State {
            given: given.collect(),
            ..State::default()
        }))
    }

    /// Every written object, in the order first written.
    pub fn written(&self) -> Vec<Pretended> {
        let mut written: Vec<_> = self.0.lock().written.values().cloned().collect();
        written.sort_by_key(|(turn, _)| *turn);
        written
            .into_iter()
            .map(|(_, pretended)| pretended)
            .collect()
    }

    /// Notes an object that needs no write.
    pub fn leave_alone(&self, target: &Target, object: &Value) {
        let (mut state, same) = (self.0.lock(), Some(object.clone()));
        let entry = (
            state.written.len(),
            Pretended {
                target: target.clone(),
                before: same.clone(),
                after: same,
                checked: true,
                by_host: false,
            },
        );
        state.written.entry(target.identity()).or_insert(entry);
    }

    /// Notes a wait that would have blocked.
    pub fn assume(&self, awaited: String) {
        let assumed = &mut self.0.lock().assumed;
        if !assumed.contains(&awaited) {
            assumed.push(awaited);
        }
    }

    pub fn assumed(&self) -> Vec<String> {
        self.0.lock().assumed.clone()
    }

    pub(super) fn defined_resource(&self, target: &Target) -> Option<Resource> {
        let state = self.0.lock();
        let mut objects = state
            .written
            .values()
            .filter_map(|(_, pretended)| pretended.after.as_ref())
            .chain(state.given.values());
        objects.find_map(|object| Resource::defined_by(object, target.group(), &target.kind))
    }

    /// Stands in for discovery: a kind is namespaced if the call, an object or a rule gives it a namespace.
    pub(super) fn guess_resource(&self, target: &Target, grants: &Grants) -> Resource {
        Resource::built_in(&target.api_version, &target.kind)
            .or_else(|| self.defined_resource(target))
            .unwrap_or_else(|| {
                let rules: Vec<_> = grants
                    .asked
                    .kube
                    .iter()
                    .filter(|rule| rule.is_about(target.group(), &target.kind))
                    .collect();
                let given =
                    self.0.lock().given.keys().any(|identity| {
                        identity.kind == target.kind && identity.namespace.is_some()
                    });
                let namespaced = given
                    || target.namespace.is_some()
                    || target.all_namespaces
                    || rules.iter().any(|rule| rule.namespaces.is_some());
                Resource {
                    plural: rules
                        .iter()
                        .find_map(|rule| rule.plural.clone())
                        .unwrap_or_default(),
                    namespaced,
                }
            })
    }

    pub(super) async fn answer(
        &self,
        gate: &Gate,
        request: &Request,
        resource: Option<&Resource>,
    ) -> CallResult<Reply> {
        let object = match &request.op {
            Op::Version => json!({"major": "1", "minor": "34", "gitVersion": "v1.34.0"}),
            Op::List { .. } => self.list(gate, request, resource).await?,
            op if op.is_write() => return self.write(gate, request, resource).await,
            _ => self
                .current(gate, request, resource)
                .await?
                .ok_or_else(|| refusal(request, reason::NOT_FOUND, "not found"))?,
        };
        Ok(Reply {
            created: false,
            object,
        })
    }

    async fn current(
        &self,
        gate: &Gate,
        request: &Request,
        resource: Option<&Resource>,
    ) -> CallResult<Option<Value>> {
        let identity = request.target.identity();
        if let Some((_, pretended)) = self.0.lock().written.get(&identity) {
            return Ok(pretended.after.clone());
        }
        if gate.setup().endpoint.is_none() || request.target.name.is_none() {
            return Ok(self.0.lock().given.get(&identity).cloned());
        }
        let subresource = request
            .target
            .subresource
            .clone()
            .filter(|_| !request.op.is_write() || request.target.is_scale());
        let read = Request::new(
            Op::Get,
            Target {
                subresource,
                ..request.target.clone()
            },
        );
        Ok(optional(gate.transmit(&read, resource).await)?.map(|reply| reply.object))
    }

    async fn list(
        &self,
        gate: &Gate,
        request: &Request,
        resource: Option<&Resource>,
    ) -> CallResult<Value> {
        let live = if gate.setup().endpoint.is_some() {
            optional(gate.transmit(request, resource).await)?
        } else {
            None
        };
        let mut page = live.map_or_else(|| json!({}), |reply| reply.object);
        let (target, state) = (request.target.identity(), self.0.lock());
        let identity = |item: &Value| Identity {
            namespace: Target::of(item).namespace,
            name: item.meta("name").into(),
            ..target.clone()
        };
        let mut items: Vec<Value> = page
            .items("items")
            .iter()
            .filter(|item| !state.written.contains_key(&identity(item)))
            .cloned()
            .collect();
        if let (Op::List { selectors, .. }, "") = (&request.op, page.meta("continue")) {
            let given = state
                .given
                .iter()
                .filter(|(identity, _)| !state.written.contains_key(identity));
            let written = state
                .written
                .iter()
                .filter_map(|(identity, (_, pretended))| {
                    Some((identity, pretended.after.as_ref()?))
                });
            let selected = given.chain(written).filter(|(identity, object)| {
                (&identity.group, &identity.kind) == (&target.group, &target.kind)
                    && (target.namespace.is_none() || identity.namespace == target.namespace)
                    && selector::matches(selectors.labels.as_deref().unwrap_or_default(), object)
                    && selector::matches_fields(
                        selectors.fields.as_deref().unwrap_or_default(),
                        object,
                    )
            });
            items.extend(selected.map(|(_, object)| object.clone()));
        }
        page["items"] = items.into();
        Ok(page)
    }

    async fn write(
        &self,
        gate: &Gate,
        request: &Request,
        resource: Option<&Resource>,
    ) -> CallResult<Reply> {
        // A grant to create or delete includes no read.
        let before = self
            .current(gate, request, resource)
            .await
            .or_else(|fault| {
                if fault.is_rbac() {
                    Ok(None)
                } else {
                    Err(fault)
                }
            })?;
        let is_known = self
            .0
            .lock()
            .written
            .contains_key(&request.target.identity());
        let judged = if is_known || gate.setup().endpoint.is_none() {
            None
        } else {
            match gate
                .transmit(
                    &Request {
                        metadata_only: false,
                        ..request.clone()
                    },
                    resource,
                )
                .await
            {
                Ok(reply) => Some(reply.object),
                Err(Fault::Api(error))
                    if error.is_rbac()
                        || error.is_missing_namespace()
                        || error.reason == reason::KIND_NOT_SERVED =>
                {
                    None
                }
                Err(fault) => return Err(fault),
            }
        };
        let checked = judged.is_some();
        let object = match judged.filter(|_| request.op.body().is_some()) {
            Some(object) => object,
            None if checked && request.op.body().is_none() => {
                before.clone().unwrap_or_else(|| json!({}))
            }
            None => locally(request, before.as_ref())?,
        };
        let target = Target {
            name: Target::of(&object).name.or(request.target.name.clone()),
            subresource: request
                .target
                .subresource
                .clone()
                .filter(|_| request.target.is_scale()),
            ..request.target.clone()
        };
        let (created, after) = (before.is_none(), request.op.body().map(|_| object.clone()));

        let mut state = self.0.lock();
        state.bytes += if is_known {
            0
        } else {
            object.to_string().len()
        };
        gate.limits().check(Limit::Memory, state.bytes)?;
        let turn = state.written.len();
        let (_, entry) = state.written.entry(target.identity()).or_insert((
            turn,
            Pretended {
                target,
                before,
                after: None,
                checked,
                by_host: false,
            },
        ));
        entry.checked &= checked || entry.after == after || after.is_none();
        (entry.after, entry.by_host) = (after, gate.actor != super::Actor::Plugin);
        Ok(Reply { created, object })
    }
}

fn refusal(request: &Request, reason: &str, why: &str) -> Fault {
    ApiError::new(reason, format!("cannot {request}: {why}")).into()
}

/// What the server would make of a write, as far as that can be told without it.
fn locally(request: &Request, before: Option<&Value>) -> CallResult<Value> {
    let expected = |key: &str| match &request.op {
        Op::Delete { uid, .. } if key == "uid" => uid.as_deref(),
        op => op.body()?["metadata"][key].as_str(),
    };
    if before.is_some_and(|before| {
        ["uid", "resourceVersion"]
            .into_iter()
            .any(|key| expected(key).is_some_and(|value| value != before.meta(key)))
    }) {
        return Err(refusal(
            request,
            reason::CONFLICT,
            "the object has been modified",
        ));
    }
    let mut object = before.cloned().unwrap_or_default();
    match (&request.op, before) {
        (Op::Create { .. }, Some(_)) => {
            return Err(refusal(
                request,
                reason::ALREADY_EXISTS,
                "it already exists",
            ));
        }
        (Op::Create { object: sent } | Op::Apply { object: sent, .. }, _) => {
            overlay(&mut object, sent)
        }
        (_, None) => return Err(refusal(request, reason::NOT_FOUND, "not found")),
        (Op::Patch { patch }, _) => json_patch::merge(&mut object, patch),
        _ => {}
    }
    if before.is_none() {
        if request.target.name.is_none() {
            let name = format!(
                "{}{}",
                object.meta("generateName"),
                &digest::hex(object.to_string())[..5]
            );
            object.set_meta("name", name);
        }
        object.take_meta("resourceVersion");
        let identity = Target::of(&object).identity();
        stamp(&mut object, &identity);
    }
    Ok(object)
}

/// Lays what was sent over what is stored. What the server added to a list that is otherwise the same stays.
fn overlay(stored: &mut Value, sent: &Value) {
    match (stored, sent) {
        (Value::Object(stored), Value::Object(sent)) => {
            sent.iter()
                .for_each(|(key, value)| overlay(stored.entry(key).or_insert(Value::Null), value));
        }
        (stored, sent) if !json::contains(stored, sent) => *stored = sent.clone(),
        _ => {}
    }
}

fn stamp(object: &mut Value, identity: &Identity) {
    let hex = digest::hex(format!("{identity:?}"));
    for (key, value) in [
        ("uid", format!("00000000-0000-4000-8000-{}", &hex[..12])),
        ("resourceVersion", "2".into()),
    ] {
        if object.meta(key).is_empty() {
            object.set_meta(key, value);
        }
    }
}
