//! What a dry run found: the difference between the cluster and what the run would make of it.

use serde::Serialize;
use serde_json::Value;

use crate::{
    base::{
        format::{
            diff,
            json::{self, Fields},
        },
        progress::Redactor,
    },
    gate::{Preview, PreviewedWrite},
    k8s::{
        PART_OF, Target,
        powers::{self, Finding},
    },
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
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub action: Action,
    pub object: Target,
    pub checked_by_server: bool,
    pub diff: String,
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
    pub(super) fn of(preview: Preview, findings: &[Finding], redactor: &Redactor) -> Self {
        Self {
            powers: redactor.value(json::value_of(findings)),
            powers_summary: powers::summary(findings)
                .iter()
                .map(|line| redactor.text(line))
                .collect(),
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

    pub fn has_differences(&self) -> bool {
        self.changes
            .iter()
            .any(|change| change.action != Action::Unchanged)
    }
}

impl Change {
    fn of(write: PreviewedWrite, redactor: &Redactor) -> Option<Self> {
        let PreviewedWrite {
            target,
            mut before,
            mut after,
            checked,
            by_host,
            ..
        } = write;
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
        let path = [
            Some(&target.api_version),
            Some(&target.kind),
            target.namespace.as_ref(),
            target.name.as_ref(),
        ];
        let path = path
            .into_iter()
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join("/");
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
fn mask(before: &mut Option<Value>, after: &mut Option<Value>) {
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
