//! The list of a release's revisions, and where the contents of each lie. Nothing here talks to the
//! cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::FORMAT;
use crate::{
    gate::Caller,
    release::{
        proposal::Package,
        record::{Origin, RunResult},
    },
};

/// The names of these Secrets are fixed, so that a Role can list them.
pub(super) const MOST_PARTS: usize = 64;
/// A Secret holds 1 MiB.
pub(super) const PART_BYTES: usize = 960 << 10;
const MOST_INLINE_BYTES: usize = 32 << 10;
/// Every run reads the index, so it stays small.
const MOST_INLINE_TOTAL: usize = 256 << 10;

/// What `host history` shows of a revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub revision: u64,
    /// It is `interrupted` from before the run's first write until its end.
    pub result: RunResult,
    pub time: String,
    #[serde(flatten)]
    pub caller: Caller,
    pub plugin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<Package>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_to: Option<u64>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// What a task was told, so that it can be told the same again. wit/plan.wit describes each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub revision: u64,
    pub upgrade: bool,
    pub seed: String,
    pub now: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Revision {
    pub summary: Summary,
    /// A digest of the plugin, its input, its files and the user's patches.
    pub(super) source: String,
    /// A digest of its objects. One that was taken from a record has none.
    pub(super) objects: Option<String>,
    pub(super) facts: Option<Facts>,
    /// `None` if it was too large.
    pub output: Option<Value>,
    /// `None` if they were too large, or were never recorded.
    pub(super) contents: Option<Location>,
}

/// Where contents lie. Revisions with the same contents share them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Location {
    /// The SHA-256 in hex, and the length, before compression.
    pub hash: String,
    pub bytes: usize,
    /// The numbers of their Secrets. Without any, they lie beside the index.
    pub parts: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Index {
    format_version: u64,
    /// The oldest first.
    pub revisions: Vec<Revision>,
    /// The Secrets with lower numbers may exist, whether or not a revision refers to them.
    pub(super) parts_made: usize,
    /// Compressed contents by their hash.
    #[serde(skip)]
    pub(super) inline: BTreeMap<String, Vec<u8>>,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            format_version: FORMAT,
            revisions: Vec::new(),
            parts_made: 0,
            inline: BTreeMap::new(),
        }
    }
}

impl Revision {
    pub fn number(&self) -> u64 {
        self.summary.revision
    }

    pub fn has_succeeded(&self) -> bool {
        self.summary.result == RunResult::Succeeded
    }

    /// One that was taken from a record has only its input and output.
    pub fn knows_objects(&self) -> bool {
        self.objects.is_some()
    }
}

impl Index {
    pub fn latest(&self) -> Option<&Revision> {
        self.revisions.last()
    }

    pub fn last_success(&self) -> Option<&Revision> {
        self.revisions.iter().rfind(|one| one.has_succeeded())
    }

    pub fn get(&self, number: u64) -> Option<&Revision> {
        self.revisions.iter().find(|one| one.number() == number)
    }

    /// Where a rollback goes unless it is told: to the last success before the latest revision.
    /// After a rollback that is the same place again, so that one can be repeated after a crash.
    pub fn rollback_target(&self) -> Option<&Revision> {
        let (latest, earlier) = self.revisions.split_last()?;
        match latest.summary.rollback_to {
            Some(_) if latest.has_succeeded() => Some(latest),
            Some(number) => self.get(number).or(self.last_success()),
            None => earlier.iter().rfind(|one| one.has_succeeded()),
        }
    }

    pub(super) fn next_number(&self) -> u64 {
        self.latest().map_or(0, Revision::number).saturating_add(1)
    }

    fn locations(&self) -> impl Iterator<Item = &Location> {
        self.revisions.iter().flat_map(|one| &one.contents)
    }

    pub(super) fn location_of(&self, hash: &str) -> Option<Location> {
        self.locations().find(|one| one.hash == hash).cloned()
    }

    pub(super) fn parts_in_use(&self) -> BTreeSet<usize> {
        let parts = self.locations().flat_map(|one| &one.parts);
        parts.copied().collect()
    }

    pub(super) fn has_room_inline(&self, packed_bytes: usize) -> bool {
        let taken: usize = self.inline.values().map(Vec::len).sum();
        packed_bytes <= MOST_INLINE_BYTES && taken + packed_bytes <= MOST_INLINE_TOTAL
    }

    /// Finds this many Secrets that no revision refers to, and drops old revisions if it must. If
    /// even that would not do, it drops none.
    pub(super) fn reserve(&mut self, wanted: usize) -> Option<Vec<usize>> {
        let mut emptier = self.clone();
        loop {
            let taken = emptier.parts_in_use();
            let free = (0..MOST_PARTS).filter(|number| !taken.contains(number));
            let parts: Vec<usize> = free.take(wanted).collect();
            if parts.len() == wanted {
                let end = parts.last().map_or(0, |last| last + 1);
                emptier.parts_made = emptier.parts_made.max(end);
                *self = emptier;
                return Some(parts);
            }
            if !emptier.drop_oldest() {
                return None;
            }
        }
    }

    /// Adds a revision as the latest, in place of any from its number on.
    pub(super) fn put(&mut self, revision: Revision) {
        self.revisions
            .retain(|one| one.number() < revision.number());
        self.revisions.push(revision);
        self.drop_unused_inline();
    }

    pub(super) fn trim(&mut self, most: usize) {
        while self.revisions.len() > most && self.drop_oldest() {}
    }

    /// Never the latest, the last success, or what an unfinished rollback goes to.
    fn drop_oldest(&mut self) -> bool {
        let unfinished = self.latest().filter(|latest| !latest.has_succeeded());
        let needed = [
            self.latest().map(Revision::number),
            self.last_success().map(Revision::number),
            unfinished.and_then(|latest| latest.summary.rollback_to),
        ];
        let is_spare = |one: &Revision| !needed.contains(&Some(one.number()));
        let Some(place) = self.revisions.iter().position(is_spare) else {
            return false;
        };
        self.revisions.remove(place);
        self.drop_unused_inline();
        true
    }

    fn drop_unused_inline(&mut self) {
        let used: BTreeSet<String> = self.locations().map(|one| one.hash.clone()).collect();
        self.inline.retain(|hash, _| used.contains(hash));
    }
}
