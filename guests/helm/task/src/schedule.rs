//! Keeps the proposal in step with the objects that are about to be written.
//!
//! A proposal can have each name once, while a chart may use one name for a hook and for a member,
//! or for the hooks of two events. Nearly always one proposal serves the whole run. Otherwise there
//! is a new one when an object's turn comes and a namesake has its place.

use std::collections::{BTreeMap, BTreeSet};

use helm_chart::Event;
use kubehost_sdk::{
    plan::{Planned, Proposal},
    prelude::*,
};

use crate::object::{Key, Object, Role};

pub struct Schedule {
    objects: Vec<Object>,
    /// What the current proposal has of each object, by its index.
    planned: BTreeMap<usize, Vec<Planned>>,
}

impl Schedule {
    pub fn new(objects: Vec<Object>) -> Self {
        Self {
            objects: without_repeats(objects),
            planned: BTreeMap::new(),
        }
    }

    pub fn object(&self, index: usize) -> &Object {
        &self.objects[index]
    }

    fn indices(&self, is_wanted: impl Fn(&Object) -> bool) -> Vec<usize> {
        let all = 0..self.objects.len();
        all.filter(|index| is_wanted(&self.objects[*index]))
            .collect()
    }

    pub fn definitions(&self) -> Vec<usize> {
        self.indices(|object| matches!(object.role, Role::Definition))
    }

    pub fn members(&self) -> Vec<usize> {
        self.indices(|object| matches!(object.role, Role::Member))
    }

    /// In the order in which they run: by weight, then by name, then by kind.
    pub fn hooks(&self, event: Event) -> Vec<usize> {
        let is_due = |object: &Object| object.hook().is_some_and(|it| it.events.contains(&event));
        let mut hooks = self.indices(is_due);
        hooks.sort_by_key(|index| {
            let object = &self.objects[*index];
            (object.hook().map(|hook| hook.weight), &object.key.name)
        });
        hooks
    }

    /// Proposes all objects. Of namesakes it takes the one that comes first in `turns`.
    pub fn propose(&mut self, turns: &[usize]) -> Result<()> {
        let chosen = choose(&self.objects, turns);
        let mut proposal = Proposal::new();
        self.planned.clear();
        for &index in &chosen {
            let object = &self.objects[index];
            match object.role {
                Role::Hook(_) => proposal.add_hook(object.document.clone()),
                Role::Definition | Role::Member => proposal.add(object.document.clone()),
            };
            self.planned.insert(index, Vec::new());
        }
        for planned in proposal.propose()? {
            let index = chosen[planned.item];
            self.planned.entry(index).or_default().push(planned);
        }
        Ok(())
    }

    /// What was agreed to for these objects. It holds until the next call.
    pub fn planned(&mut self, indices: &[usize]) -> Result<Vec<Planned>> {
        if indices
            .iter()
            .any(|index| !self.planned.contains_key(index))
        {
            let mut turns = indices.to_vec();
            turns.extend(self.planned.keys());
            self.propose(&turns)?;
        }
        let found = indices.iter().filter_map(|index| self.planned.get(index));
        Ok(found.flatten().cloned().collect())
    }
}

/// The indices of the objects for one proposal, in the chart's order.
fn choose(objects: &[Object], turns: &[usize]) -> Vec<usize> {
    let mut taken: BTreeSet<&Key> = BTreeSet::new();
    let mut chosen = BTreeSet::new();
    for index in turns.iter().copied().chain(0..objects.len()) {
        let key = &objects[index].key;
        if key.name.is_empty() || taken.insert(key) {
            chosen.insert(index);
        }
    }
    chosen.into_iter().collect()
}

/// Helm writes one after the other. It never overwrites from `crds/`, so the first of those counts,
/// and otherwise the last.
fn without_repeats(objects: Vec<Object>) -> Vec<Object> {
    let mut kept: Vec<Object> = Vec::new();
    let mut places: BTreeMap<Key, usize> = BTreeMap::new();
    for mut object in objects {
        if object.hook().is_some() || object.key.name.is_empty() {
            kept.push(object);
            continue;
        }
        let Some(&place) = places.get(&object.key) else {
            places.insert(object.key.clone(), kept.len());
            kept.push(object);
            continue;
        };
        let earlier = &mut kept[place];
        if matches!(object.role, Role::Member) {
            std::mem::swap(&mut earlier.document, &mut object.document);
        }
        if earlier.document.json != object.document.json {
            report::warn(format!(
                "the chart has {} twice; that of {} is left out for that of {}",
                object.key, object.document.origin, earlier.document.origin
            ));
        }
    }
    kept
}
