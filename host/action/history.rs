//! Reads a release's revisions. What it gives out for showing holds no Secret's value.

use serde_json::{Value, json};

use super::{Session, plan, status::Found};
use crate::{
    base::{
        error::{Error, Result},
        format::{diff, json},
        progress::Redactor,
        text::first_few,
    },
    gate::HostGate,
    k8s::{Target, powers, written},
    release::history::{Contents, Index, Revision, Store},
};

/// The revisions of a release that exists.
pub(crate) struct History<'a> {
    session: &'a Session,
    host: HostGate,
    pub name: String,
    pub index: Index,
}

/// One part of a revision that `host get` shows.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Part {
    Input,
    Objects,
    Powers,
    Notes,
}

/// A part, as a document and, where it has one, in a form for people.
pub(crate) struct Shown {
    pub document: Value,
    pub lines: Option<Vec<String>>,
}

impl<'a> History<'a> {
    pub async fn of(session: &'a Session, found: &Found) -> Result<Self> {
        let record = found.existing_record()?;
        let endpoint = session.connection.endpoint().await;
        let host = session.host_gate(&endpoint, &found.namespace)?;
        let name = found.name.name.clone();
        let store = Store {
            host: &host,
            release: &name,
        };
        let index = session.bounded(store.index(record)).await?;
        Ok(Self {
            session,
            host,
            name,
            index,
        })
    }

    pub fn namespace(&self) -> &str {
        &self.host.context().namespace
    }

    /// Without a number, the latest.
    pub fn revision(&self, number: Option<u64>) -> Result<&Revision> {
        let name = &self.name;
        let Some(latest) = self.index.latest() else {
            return Err(Error::usage(format!(
                "the release {name:?} has no revision"
            )));
        };
        let number = number.unwrap_or(latest.number());
        self.index.get(number).ok_or_else(|| {
            let kept = self.index.revisions.iter().map(Revision::number);
            Error::usage(format!("the release {name:?} has no revision {number}"))
                .hint(format!("it has {}", first_few(kept, 20)))
        })
    }

    /// The session learns the values of the revision's Secrets, so that it masks them.
    pub async fn contents(&self, revision: &Revision) -> Result<Contents> {
        let store = Store {
            host: &self.host,
            release: &self.name,
        };
        let read = store.contents(&self.index, revision);
        let contents = self.session.bounded(read).await?;
        let mut objects = contents.objects()?;
        for lookup in &contents.lookups {
            objects.extend(lookup.found.iter().map(json::JsonText::parse));
        }
        // Only a proposal's Secrets are stored with their values.
        objects.retain(|object| contents.powers.is_some() && Target::of(object).is_secret());
        for value in objects.iter().flat_map(written::secret_values) {
            self.redactor().learn(&value);
        }
        Ok(contents)
    }

    fn redactor(&self) -> &Redactor {
        &self.session.reporter.redactor
    }

    async fn unmasked(&self, revision: &Revision, part: Part) -> Result<Shown> {
        let contents = self.contents(revision).await?;
        if matches!(part, Part::Objects | Part::Powers) && !revision.knows_objects() {
            return Err(Error::failed(format!(
                "revision {} has only its input and output, as its run kept no history",
                revision.number()
            )));
        }
        let (document, lines) = match (part, &contents.powers) {
            (Part::Input, _) => (contents.input, None),
            (Part::Objects, _) => (contents.objects()?.into(), None),
            (Part::Powers, Some(stored)) => (stored.findings.clone(), Some(stored.summary.clone())),
            (Part::Powers, None) => powers_of(&contents.objects()?),
            (Part::Notes, _) => notes_of(revision.output.clone().unwrap_or_default()),
        };
        Ok(Shown { document, lines })
    }

    pub async fn show(&self, revision: &Revision, part: Part) -> Result<Shown> {
        let mut shown = self.unmasked(revision, part).await?;
        if let (Part::Objects, Value::Array(objects)) = (part, &mut shown.document) {
            for object in objects.iter_mut().filter(|one| Target::of(one).is_secret()) {
                let mut masked = Some(object.take());
                plan::mask(&mut masked, &mut None);
                *object = masked.unwrap_or_default();
            }
        }
        Ok(self.masked(shown))
    }

    fn masked(&self, mut shown: Shown) -> Shown {
        for line in shown.lines.iter_mut().flatten() {
            *line = self.redactor().text(line);
        }
        shown.document = self.redactor().value(shown.document);
        shown
    }

    /// A unified diff, which is empty if the part is the same in both.
    pub async fn compare(&self, old: &Revision, new: &Revision, part: Part) -> Result<String> {
        let before = self.unmasked(old, part).await?;
        let after = self.unmasked(new, part).await?;
        let label = |revision: &Revision, path: &str| format!("{}/{path}", revision.number());
        if part != Part::Objects {
            let readable = |shown: Shown| {
                let shown = self.masked(shown);
                shown.lines.map_or(shown.document, |lines| json!(lines))
            };
            return Ok(diff::unified(
                (
                    &format!("revision {}", old.number()),
                    Some(&readable(before)),
                ),
                (
                    &format!("revision {}", new.number()),
                    Some(&readable(after)),
                ),
            ));
        }
        let mut diffs = Vec::new();
        for (target, [mut before, mut after]) in paired(before.document, after.document) {
            if target.is_secret() {
                plan::mask(&mut before, &mut after);
            }
            let before = before.map(|object| self.redactor().value(object));
            let after = after.map(|object| self.redactor().value(object));
            let path = plan::path_of(&target);
            diffs.push(diff::unified(
                (&label(old, &path), before.as_ref()),
                (&label(new, &path), after.as_ref()),
            ));
        }
        diffs.retain(|diff| !diff.is_empty());
        Ok(diffs.join("\n"))
    }
}

/// For a task that proposes nothing, and so had no powers worked out when it ran.
fn powers_of(objects: &[Value]) -> (Value, Option<Vec<String>>) {
    let mut findings = Vec::new();
    for object in objects {
        findings.extend(powers::of(object, &powers::Facts::default()));
    }
    findings.sort_by_key(powers::Finding::power);
    (json::value_of(&findings), Some(powers::summary(&findings)))
}

/// An output's `notes` are text for people.
fn notes_of(output: Value) -> (Value, Option<Vec<String>>) {
    let notes = output["notes"].as_str().or(output.is_null().then_some(""));
    let lines = notes.map(|text| text.lines().map(String::from).collect());
    (output, lines)
}

/// Each object of either list, as it is in the one and in the other.
fn paired(old: Value, new: Value) -> impl Iterator<Item = (Target, [Option<Value>; 2])> {
    let mut pairs = std::collections::BTreeMap::new();
    for (side, list) in [old, new].into_iter().enumerate() {
        let Value::Array(objects) = list else {
            continue;
        };
        for object in objects {
            let mut target = Target::of(&object);
            if let Some(start) = object["metadata"]["generateName"].as_str() {
                target.name.get_or_insert(format!("{start}*"));
            }
            let pair = pairs
                .entry(target.identity())
                .or_insert((target, [None, None]));
            pair.1[side] = Some(object);
        }
    }
    pairs.into_values()
}
