//! Proposes objects that a task could not know beforehand, and writes them once they are agreed to.
//!
//! ```no_run
//! use kubehost_sdk::{files, plan, prelude::*};
//!
//! fn run((): ()) -> Result<()> {
//!     let mut proposal = plan::Proposal::new();
//!     for document in files::documents("web.yaml")? {
//!         proposal.add(document);
//!     }
//!     let objects = proposal.propose()?;
//!     plan::apply(&objects)?;
//!     plan::settle(&objects)
//! }
//!
//! task! { name: "web", input: (), permissions: [Rule::plan()], run: run }
//! ```

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, from_str, json};

use crate::{
    Ref, Result,
    bindings::{plan as host, types::ObjectRef},
    files::Document,
    object::{millis, options},
};

/// Facts about the release that the run is for.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct Release {
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub namespace: String,
    /// The number of the revision that this run makes, from 1.
    pub revision: u64,
    /// Whether it has been installed before.
    pub upgrade: bool,
    /// Whether the run goes back to an earlier revision.
    #[serde(default)]
    pub rollback: bool,
    /// Whether the run only corrects drift, with the source and input of the last success.
    #[serde(default)]
    pub repeat: bool,
    /// 64 hex digits. Derive all that is to be random from it, so that the run can be repeated.
    pub seed: String,
    /// The time to use, in milliseconds since 1970.
    pub now: u64,
}

/// Gives the facts about the release.
#[track_caller]
pub fn open() -> Result<Release> {
    Ok(from_str(&host::open("")?)?)
}

/// The same, and says which package the task installs. Another package's release is a takeover.
#[track_caller]
pub fn open_for(package: &str, version: &str) -> Result<Release> {
    let given = options(json!({"package": {"name": package, "version": version}}));
    Ok(from_str(&host::open(&given)?)?)
}

/// Each API version that is served, as in `apps/v1`, and each kind, as in `apps/v1/Deployment`.
#[track_caller]
pub fn served() -> Result<Vec<String>> {
    Ok(host::served("")?)
}

/// The object of this name or, without one, all of the kind, as far as the task may see them.
#[track_caller]
pub fn lookup(
    api_version: &str,
    kind: &str,
    namespace: Option<&str>,
    name: Option<&str>,
) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for object in host::lookup(api_version, kind, namespace, name, "")? {
        objects.push(from_str(&object)?);
    }
    Ok(objects)
}

/// The objects that a task wants to write.
#[derive(Default)]
pub struct Proposal {
    items: Vec<host::Item>,
    awaits_kinds: bool,
}

/// One object that has been agreed to.
#[derive(Clone, Debug)]
pub struct Planned {
    number: u32,
    /// What [`Proposal::add`] gave for the item that it came from. A List gives several objects.
    pub item: usize,
    /// What it is called. The name is empty if the server will choose it.
    pub target: Ref,
}

impl Proposal {
    /// An empty proposal.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an object or a List, and gives the item's index.
    pub fn add(&mut self, document: Document) -> usize {
        self.push(document, false)
    }

    /// Adds a hook, which is no member of the release and is never pruned.
    pub fn add_hook(&mut self, document: Document) -> usize {
        self.push(document, true)
    }

    /// Adds an object that the task has built. `origin` stands for it in messages.
    pub fn add_object(&mut self, origin: &str, object: &impl Serialize) -> Result<usize> {
        Ok(self.add(Document {
            origin: origin.into(),
            json: serde_json::to_string(object)?,
        }))
    }

    fn push(&mut self, document: Document, hook: bool) -> usize {
        self.items.push(host::Item {
            object: document.json,
            origin: document.origin,
            hook,
        });
        self.items.len() - 1
    }

    /// Says that kinds which are not served yet will be by the time they are applied.
    pub fn await_kinds(&mut self) {
        self.awaits_kinds = true;
    }

    /// Has the host check the objects and get consent. If anything is refused, the run ends.
    #[track_caller]
    pub fn propose(&self) -> Result<Vec<Planned>> {
        let given = options(json!({"awaitsKinds": self.awaits_kinds}));
        let mut objects = Vec::new();
        for (number, planned) in (0..).zip(host::propose(&self.items, &given)?) {
            objects.push(Planned {
                number,
                item: planned.item as usize,
                target: reference(planned.target),
            });
        }
        Ok(objects)
    }
}

fn reference(raw: ObjectRef) -> Ref {
    Ref {
        api_version: raw.api_version,
        kind: raw.kind,
        namespace: raw.namespace,
        name: raw.name,
    }
}

fn numbers<'a>(objects: impl IntoIterator<Item = &'a Planned>) -> Vec<u32> {
    objects.into_iter().map(|object| object.number).collect()
}

/// Applies these objects, each after what it needs, and gives what each is called.
#[track_caller]
pub fn apply<'a>(objects: impl IntoIterator<Item = &'a Planned>) -> Result<Vec<Ref>> {
    let applied = host::apply(&numbers(objects), "")?;
    Ok(applied.into_iter().map(reference).collect())
}

/// As [`apply`], with a bound on the wait for their kinds and webhooks.
#[track_caller]
pub fn apply_within<'a>(
    objects: impl IntoIterator<Item = &'a Planned>,
    ready_timeout: Duration,
) -> Result<Vec<Ref>> {
    let given = options(json!({"readyTimeout": millis(ready_timeout)}));
    let applied = host::apply(&numbers(objects), &given)?;
    Ok(applied.into_iter().map(reference).collect())
}

/// Waits until these objects are ready, for what is left of the user's timeout or else 5 minutes.
#[track_caller]
pub fn settle<'a>(objects: impl IntoIterator<Item = &'a Planned>) -> Result<()> {
    Ok(host::settle(&numbers(objects), "")?)
}

/// As [`settle`], with a timeout of its own.
#[track_caller]
pub fn settle_within<'a>(
    objects: impl IntoIterator<Item = &'a Planned>,
    timeout: Duration,
) -> Result<()> {
    let given = options(json!({"timeout": millis(timeout)}));
    Ok(host::settle(&numbers(objects), &given)?)
}

/// Deletes an object if it is the release's own, and gives whether there was one.
#[track_caller]
pub fn remove(object: &Planned) -> Result<bool> {
    Ok(host::remove(object.number, "")?)
}

/// In an uninstall step: has the host delete the release's members now, and not after the step.
pub fn remove_members() -> Result<()> {
    Ok(host::remove_members("")?)
}
