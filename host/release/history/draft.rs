//! Gathers, while a task runs, what its revision is to hold.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Contents, Facts, Index, LookedUp, Revision, Summary,
    contents::{self, File, Powers},
    index::Location,
};
use crate::{
    base::{
        error::Result,
        format::{
            digest,
            json::{self, Fields, JsonText},
        },
    },
    gate::Caller,
    k8s::{Identity, Request, Target, powers, written},
    plugin::files::Tree,
    release::{
        Record, Release,
        record::{Origin, RunResult},
    },
};

#[derive(Default)]
pub(crate) struct Draft {
    members: BTreeMap<Identity, String>,
    hooks: Vec<String>,
    files_read: BTreeSet<String>,
    lookups: Vec<LookedUp>,
    pub(super) facts: Option<Facts>,
    /// Whether the run has created, changed or pruned a member.
    pub has_changed: bool,
}

impl Draft {
    pub fn add_proposed(&mut self, object: &Value, is_hook: bool) {
        if is_hook {
            self.hooks.push(object.to_string());
        } else {
            self.members
                .insert(Target::of(object).identity(), object.to_string());
        }
    }

    /// The values of such a Secret come from secret inputs or other Secrets, and are not stored.
    pub fn add_applied(&mut self, apply: &Request) {
        if apply.is_proposed() {
            return;
        }
        let body = apply.body();
        let text = if apply.target.is_secret() || apply.has_precondition() {
            let mut object = body.clone();
            written::mask_secrets(&mut object);
            object.take_meta("resourceVersion");
            object.to_string()
        } else {
            body.to_string()
        };
        self.members.insert(apply.target.identity(), text);
    }

    pub fn add_file(&mut self, path: &str) {
        self.files_read.insert(path.into());
    }

    /// The first answer is the one that is kept.
    pub fn add_lookup(&mut self, wanted: &Target, found: &[Value]) {
        if !self.lookups.iter().any(|known| known.wanted == *wanted) {
            self.lookups.push(LookedUp {
                wanted: wanted.clone(),
                found: found.iter().map(JsonText::from).collect(),
            });
        }
    }

    pub(super) fn objects_digest(&self) -> String {
        let mut hasher = Sha256::new();
        for text in self.members.values().chain(&self.hooks) {
            hasher.update(text);
        }
        digest::of(hasher.finalize())
    }

    pub(super) fn object_bytes(&self) -> usize {
        self.members.values().map(String::len).sum()
    }
}

/// Each build of a bundled plugin counts as the same, so that a new host rotates no key.
pub(super) fn source_digest(
    plugin: &Origin,
    input: &Value,
    files: &Tree,
    edits: &[Value],
) -> String {
    let code = if plugin.is_bundled() {
        &plugin.identity
    } else {
        &plugin.digest
    };
    digest::of(json!([code, input, files.digest(), edits]).to_string())
}

/// Makes a revision of the record's last success, if the run that had it kept no history.
pub(super) fn add_unrecorded(index: &mut Index, record: &Record) -> Result<()> {
    let Some(success) = record.last_success.as_ref() else {
        return Ok(());
    };
    let is_it = |one: &Revision| one.summary.time == success.time && one.objects.is_none();
    if success.revision.is_some() || index.revisions.iter().any(is_it) {
        return Ok(());
    }
    let mut revision = Revision {
        summary: Summary {
            revision: index.next_number(),
            result: RunResult::Succeeded,
            time: success.time.clone(),
            caller: Caller::default(),
            plugin: record.plugin.clone(),
            package: record.package.clone(),
            rollback_to: None,
            message: None,
        },
        source: String::new(),
        objects: None,
        facts: None,
        output: success.output.as_ref().and_then(kept_output),
        contents: None,
    };
    if let Some(input) = &success.input {
        revision.source = source_digest(&record.plugin, input, &Tree::default(), &[]);
        let contents = Contents {
            input: input.clone(),
            ..Contents::default()
        };
        let bytes = contents.to_bytes();
        let hash = digest::hex(&bytes);
        if index.location_of(&hash).is_none() {
            index
                .inline
                .insert(hash.clone(), contents::compress(&bytes)?);
        }
        revision.contents = index.location_of(&hash).or(Some(Location {
            hash,
            bytes: bytes.len(),
            parts: Vec::new(),
        }));
    }
    index.put(revision);
    Ok(())
}

/// An output lies in the index, as it is known only after the contents have been stored.
pub(super) fn kept_output(output: &Value) -> Option<Value> {
    const MOST_BYTES: usize = 16 << 10;
    // A null is read back as none, and would then differ from that of the next run.
    (!output.is_null() && output.to_string().len() <= MOST_BYTES).then(|| output.clone())
}

impl Release {
    pub(super) fn contents(&self) -> Contents {
        let options = &self.options;
        let powers = self.review().map(|review| Powers {
            findings: json::value_of(&review.findings),
            summary: powers::summary(&review.findings),
        });
        let draft = self.draft.lock();
        let mut files = Vec::new();
        for (path, bytes) in options.files.iter() {
            if draft.files_read.contains(path) {
                files.push(File::new(path, bytes));
            }
        }
        Contents {
            input: options.input.clone(),
            edits: options.proposal.edits.given.clone(),
            repository: options.files.repository.clone(),
            files,
            lookups: draft.lookups.clone(),
            members: draft.members.values().cloned().collect(),
            hooks: draft.hooks.clone(),
            powers,
        }
    }
}
