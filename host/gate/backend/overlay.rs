//! The writes that a backend has only pretended, which later reads must see.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Cleared, Reply, simulate};
use crate::{
    base::{error::CallResult, format::json::Fields, limits::Limit},
    k8s::{Identity, Op, Request, Resource, Target, kinds::Stage, selector},
};

/// All that a run would have done.
pub(crate) struct Preview {
    /// In an order that is the same on every run.
    pub writes: Vec<PreviewedWrite>,
    pub assumed_waits: Vec<String>,
}

/// What would have become of one object.
#[derive(Clone)]
pub(crate) struct PreviewedWrite {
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
pub(super) struct Overlay(Mutex<State>);

#[derive(Default)]
struct State {
    written: BTreeMap<Identity, PreviewedWrite>,
    assumed_waits: Vec<String>,
    bytes: usize,
}

impl Overlay {
    /// The outer `None` means that the object has not been written.
    pub fn get(&self, target: &Target) -> Option<Option<Value>> {
        Some(self.0.lock().written.get(&target.identity())?.after.clone())
    }

    /// The write to the CRD of this kind, and the resource that it defines.
    pub fn definition(&self, target: &Target) -> Option<(PreviewedWrite, Resource)> {
        let state = self.0.lock();
        state.written.values().find_map(|write| {
            let resource =
                Resource::defined_by(write.after.as_ref()?, target.group(), &target.kind)?;
            Some((write.clone(), resource))
        })
    }

    pub fn defined_resource(&self, target: &Target) -> Option<Resource> {
        self.definition(target).map(|(_, resource)| resource)
    }

    /// Makes one page of a list show the written objects. They all go on the last page.
    pub fn correct_page(&self, request: &Request, mut page: Value) -> Value {
        let state = self.0.lock();
        let collection = request.target.identity();
        let mut items = Vec::new();
        for item in page.items("items") {
            let identity = Identity {
                namespace: Target::of(item).namespace,
                name: item.meta("name").into(),
                ..collection.clone()
            };
            if !state.written.contains_key(&identity) {
                items.push(item.clone());
            }
        }
        if page.meta("continue").is_empty() {
            for (identity, write) in &state.written {
                if let Some(object) = &write.after
                    && is_selected(request, identity, object)
                {
                    items.push(object.clone());
                }
            }
        }
        page["items"] = items.into();
        page
    }

    /// Takes in a write. `judged` is what the server said of it, if it could be asked.
    pub fn write(
        &self,
        cleared: &Cleared<'_>,
        before: Option<Value>,
        judged: Option<Value>,
    ) -> CallResult<Reply> {
        let request = cleared.request();
        let checked = judged.is_some();
        let object = match judged {
            Some(object) => object,
            None => simulate::write(request, before.as_ref(), cleared.field_manager())?,
        };
        if request.dry_run {
            return Ok(Reply {
                created: before.is_none(),
                object,
            });
        }
        let after = request.op.body().map(|_| object.clone());
        let mut target = request.target.clone();
        // The server may have chosen the name.
        target.name = after
            .as_ref()
            .and_then(|object| Target::of(object).name)
            .or(target.name);
        if !target.is_scale() {
            target.subresource = None;
        }

        let mut state = self.0.lock();
        let identity = target.identity();
        if !state.written.contains_key(&identity) {
            state.bytes += after
                .as_ref()
                .or(before.as_ref())
                .map_or(0, |kept| kept.to_string().len());
            cleared.limits().check(Limit::Memory, state.bytes)?;
        }
        let reply = Reply {
            created: before.is_none(),
            // A pretended deletion is over at once, which the server tells by a Status.
            object: if after.is_some() {
                object
            } else {
                json!({"kind": "Status"})
            },
        };

        let write = state.written.entry(identity).or_insert(PreviewedWrite {
            target,
            before,
            after: None,
            checked,
            by_host: false,
        });
        write.checked &= checked || write.after == after || after.is_none();
        write.after = after;
        write.by_host = !cleared.is_by_plugin();
        Ok(reply)
    }

    /// The real object, if all that has been pretended of it is a change of its fields' managers.
    pub fn only_handed_over(&self, target: &Target) -> Option<Value> {
        let state = self.0.lock();
        let write = state.written.get(&target.identity())?;
        let (mut real, mut pretended) = (write.before.clone()?, write.after.clone()?);
        let has_other_managers =
            real.take_meta("managedFields") != pretended.take_meta("managedFields");
        (has_other_managers && real == pretended).then_some(real)
    }

    /// Puts a better guess in the place of a pretended object.
    pub fn amend(&self, target: &Target, object: Value) {
        if let Some(write) = self.0.lock().written.get_mut(&target.identity()) {
            write.after = Some(object);
        }
    }

    pub fn note_unchanged(&self, target: &Target, object: &Value) {
        let mut state = self.0.lock();
        let unchanged = PreviewedWrite {
            target: target.clone(),
            before: Some(object.clone()),
            after: Some(object.clone()),
            checked: true,
            by_host: false,
        };
        state.written.entry(target.identity()).or_insert(unchanged);
    }

    pub fn note_gone(&self, target: &Target) {
        if let Some(write) = self.0.lock().written.get_mut(&target.identity()) {
            write.after = None;
        }
    }

    pub fn note_assumed(&self, awaited: String) {
        let waits = &mut self.0.lock().assumed_waits;
        if !waits.contains(&awaited) {
            waits.push(awaited);
        }
    }

    pub fn preview(&self) -> Preview {
        let state = self.0.lock();
        let mut writes: Vec<_> = state.written.values().cloned().collect();
        writes.sort_by_key(|write| (write.after.is_none(), Stage::of(&write.target)));
        Preview {
            writes,
            assumed_waits: state.assumed_waits.clone(),
        }
    }
}

/// Whether a list would hold this object.
pub(super) fn is_selected(list: &Request, identity: &Identity, object: &Value) -> bool {
    let Op::List { selectors, .. } = &list.op else {
        return false;
    };
    let collection = list.target.identity();
    identity.group == collection.group
        && identity.kind == collection.kind
        && (collection.namespace.is_none() || identity.namespace == collection.namespace)
        && selector::matches(selectors.labels.as_deref().unwrap_or_default(), object)
        && selector::matches_fields(selectors.fields.as_deref().unwrap_or_default(), object)
}
