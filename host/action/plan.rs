//! What a dry run found: the difference between the cluster and what the run would make of it.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::Value;

use crate::{
    base::{
        format::{
            diff, digest,
            json::{self, Fields},
        },
        progress::Redactor,
    },
    gate::{Preview, PreviewedWrite},
    k8s::{
        PART_OF, Target,
        powers::{self, Finding},
    },
    release::proposal::{self, Review},
};

const SERVER_NOISE: [&str; 5] = [
    "managedFields",
    "resourceVersion",
    "generation",
    "uid",
    "creationTimestamp",
];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Plan {
    pub changes: Vec<Change>,
    pub assumed_waits: Vec<String>,
    /// What the written objects could do, the worst first, as JSON.
    powers: Value,
    /// The same in a few lines for people.
    #[serde(skip)]
    pub powers_summary: Vec<String>,
    /// For a task that proposes: the powers that its release does not have yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    new_powers: Option<Value>,
    #[serde(skip)]
    pub new_powers_summary: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    /// For a task: what `--expect` takes.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub action: Action,
    pub object: Target,
    pub checked_by_server: bool,
    pub diff: String,
    /// A hook runs every time, so it is no difference.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hook: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Action {
    Create,
    Change,
    Unchanged,
    Delete,
    Prune,
}

impl Plan {
    /// `findings` are those of the writes that were not proposed.
    pub(super) fn of(
        preview: Preview,
        mut findings: Vec<Finding>,
        review: Option<&Review>,
        redactor: &Redactor,
    ) -> Self {
        if let Some(review) = review {
            let proposed: HashSet<_> = review
                .objects
                .iter()
                .map(|one| one.target.identity())
                .collect();
            findings.retain(|finding| !proposed.contains(&finding.object.identity()));
            findings.extend_from_slice(&review.findings);
            findings.sort_by_key(Finding::power);
        }
        let summarise = |findings: &[Finding]| {
            let lines = powers::summary(findings);
            lines.iter().map(|line| redactor.text(line)).collect()
        };
        let new_findings = review.map(|review| review.new_findings.as_slice());
        Self {
            powers: redactor.value(json::value_of(&findings)),
            powers_summary: summarise(&findings),
            new_powers: new_findings.map(|new| redactor.value(json::value_of(new))),
            new_powers_summary: summarise(new_findings.unwrap_or_default()),
            unchecked: review
                .map(|review| review.unchecked.clone())
                .unwrap_or_default(),
            digest: String::new(),
            changes: preview
                .writes
                .into_iter()
                .filter_map(|write| Change::of(write, redactor))
                .collect(),
            assumed_waits: preview
                .assumed_waits
                .iter()
                .map(|wait| redactor.text(wait))
                .collect(),
        }
    }

    /// Gives it its digest, which also covers `sources`. No object's content goes into it, as that
    /// may be random.
    pub(super) fn seal(&mut self, sources: &[Value]) {
        let mut changes: Vec<String> = Vec::new();
        for change in &self.changes {
            changes.push(format!("{:?} {}", change.action, change.object));
        }
        changes.sort();
        self.digest = digest::of(json::value_of((sources, &self.powers, changes)).to_string());
    }

    pub fn is_of_proposal(&self) -> bool {
        self.new_powers.is_some()
    }

    pub fn has_differences(&self) -> bool {
        self.changes
            .iter()
            .any(|change| change.action != Action::Unchanged && !change.hook)
    }
}

impl Change {
    fn of(write: PreviewedWrite, redactor: &Redactor) -> Option<Self> {
        let PreviewedWrite {
            mut target,
            mut before,
            mut after,
            checked,
            by_host,
            ..
        } = write;
        let hook = before
            .iter()
            .chain(&after)
            .any(proposal::is_labelled_as_hook);
        if let Some(object) = after.as_mut().filter(|_| hook)
            && !object.meta("generateName").is_empty()
        {
            object.take_meta("name");
            target.name = Some(format!("{}*", object.meta("generateName")));
        }
        for object in before.iter_mut().chain(&mut after) {
            quieten(object);
        }
        if target.is_secret() {
            mask(&mut before, &mut after);
        }
        let action = match (&before, &after) {
            (None, None) => return None,
            (None, Some(_)) => Action::Create,
            (Some(_), None) if by_host => Action::Prune,
            (Some(_), None) => Action::Delete,
            _ if before == after => Action::Unchanged,
            _ => Action::Change,
        };
        let path = path_of(&target);
        let before = before.map(|object| redactor.value(object));
        let after = after.map(|object| redactor.value(object));
        let diff = diff::unified(
            (&format!("live/{path}"), before.as_ref()),
            (&format!("planned/{path}"), after.as_ref()),
        );
        Some(Self {
            action,
            object: target,
            checked_by_server: checked,
            hook,
            diff,
        })
    }

    pub fn summary(&self) -> String {
        let verb = match self.action {
            Action::Create => "would create",
            Action::Change => "would change",
            Action::Unchanged => "would leave alone",
            Action::Delete => "would delete",
            Action::Prune => "would prune",
        };
        let verb = if self.hook {
            "would run the hook"
        } else {
            verb
        };
        format!(
            "{verb}{}: {}",
            if self.checked_by_server {
                ""
            } else {
                ", not checked by the server"
            },
            self.object
        )
    }
}

/// How a diff names an object.
pub(super) fn path_of(target: &Target) -> String {
    let mut parts = vec![target.api_version.as_str(), &target.kind];
    parts.extend(target.namespace.as_deref());
    parts.extend(target.name.as_deref());
    parts.join("/")
}

fn quieten(object: &mut Value) {
    for key in SERVER_NOISE {
        object.take_meta(key);
    }
    for (map, key) in [("labels", PART_OF), ("annotations", LAST_APPLIED)] {
        if let Some(Value::Object(mut entries)) = object.take_meta(map) {
            entries.remove(key);
            if !entries.is_empty() {
                object.set_meta(map, entries);
            }
        }
    }
}

/// Hides a Secret's values, and its annotations, where tools keep copies of them. What changed
/// still shows.
pub(super) fn mask(before: &mut Option<Value>, after: &mut Option<Value>) {
    let originals = (
        before.clone().unwrap_or_default(),
        after.clone().unwrap_or_default(),
    );
    for (secret, other, word) in [
        (before, &originals.1, "*** (before)"),
        (after, &originals.0, "*** (after)"),
    ] {
        for pointer in ["/data", "/metadata/annotations"] {
            let values = secret
                .as_mut()
                .and_then(|secret| secret.pointer_mut(pointer)?.as_object_mut());
            for (key, value) in values.into_iter().flatten() {
                let differs = other
                    .pointer(pointer)
                    .and_then(|map| map.get(key))
                    .is_some_and(|theirs| theirs != value);
                *value = if differs { word } else { "***" }.into();
            }
        }
    }
}
