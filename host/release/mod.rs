//! A release: what one task brought into being, the record that finds it again, and the Lease that guards both.

mod batch;
pub(crate) mod lease;
mod members;
mod name;
mod namespace;
pub(crate) mod record;
mod writer;

use std::{collections::HashSet, sync::OnceLock, time::Duration};

use serde_json::Value;
use tokio::sync::{Mutex, OnceCell, watch};

pub(crate) use members::{Member, Removal};
pub(crate) use name::Name;
pub(crate) use namespace::ensure_namespace;
pub(crate) use record::Record;
pub(crate) use writer::Writer;

use crate::{
    error::{CallResult, Error, ErrorKind, Result, optional},
    gate::{Gate, Gates, Identity, Op, PART_OF, Request, Resource, Target},
    input,
    lock::Lock,
    permissions::{Action, KubeVerb, SecretVerb, consent::Consent},
    text::{clip, json::Fields},
};
use lease::Leases;
use namespace::namespace_is_missing;
use record::{Kind, LastRun, Origin, Success};

/// An apply with this `resourceVersion` creates an absent object, and conflicts with any that exists.
const CREATE_ONLY: &str = "1";

pub(crate) struct Terms {
    pub name: Name,
    /// The plugin that runs. `None` when a release is only looked at or removed.
    pub origin: Option<Origin>,
    pub input: Value,
    pub takes_lease: bool,
    pub lease_duration: Duration,
    pub create_namespace: bool,
    pub consent: Consent,
}

impl Terms {
    /// For looking at a release without changing it.
    pub fn viewing(name: Name) -> Self {
        let (lease_duration, consent) = (lease::DEFAULT_DURATION, Consent::Withheld);
        Self {
            name,
            origin: None,
            input: Value::Null,
            takes_lease: false,
            lease_duration,
            create_namespace: false,
            consent,
        }
    }
}

pub(crate) struct Release {
    terms: Terms,
    id: String,
    host: Gate,
    lease_gate: Gate,
    opened: OnceCell<Result<()>>,
    leases: OnceLock<Leases>,
    leased: watch::Sender<bool>,
    record: Mutex<Option<Record>>,
    /// The record as the run found it.
    before: OnceLock<Record>,
    applied: Lock<Applied>,
}

/// What this run has applied.
#[derive(Default)]
struct Applied {
    objects: HashSet<Identity>,
    kinds: Vec<Kind>,
}

impl Release {
    pub fn new(gates: &Gates, terms: Terms) -> Self {
        Self {
            id: record::apply_set_id(gates.host.namespace(), &terms.name.name),
            terms,
            host: gates.host.clone(),
            lease_gate: gates.lease.clone(),
            opened: OnceCell::new(),
            leases: OnceLock::new(),
            leased: watch::Sender::new(false),
            record: Mutex::default(),
            before: OnceLock::new(),
            applied: Lock::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.terms.name.name
    }

    pub fn before(&self) -> Option<&Record> {
        self.before.get()
    }

    /// Takes the Lease and reads the record. It happens once, and not before a plugin needs the cluster.
    pub async fn open(&self) -> Result<()> {
        self.opened.get_or_init(|| self.open_now()).await.clone()
    }

    async fn open_now(&self) -> Result<()> {
        let terms = &self.terms;
        if self.host.pretence().is_some() && !self.host.is_dry_run() {
            return Ok(());
        }
        if terms.takes_lease && !self.host.is_dry_run() {
            let names = terms.name.leases();
            let take = || Leases::take(&self.lease_gate, &names, terms.lease_duration);
            let leases = match take().await {
                Err(fault)
                    if fault
                        .api()
                        .is_some_and(|error| error.is_missing_namespace()) =>
                {
                    namespace_is_missing(&self.host, terms.create_namespace).await?;
                    take().await
                }
                taken => taken,
            }?;
            self.host
                .fence_with(self.leases.get_or_init(|| leases).fence.clone());
            self.leased.send_replace(true);
        } else {
            ensure_namespace(&self.host, terms.create_namespace).await?;
        }
        let record = match Record::read(&self.host, self.name()).await {
            // A task that only reads has no use for a record that it may not read.
            Err(error)
                if error.kind() == ErrorKind::Denied
                    && terms.origin.is_some()
                    && !terms.takes_lease =>
            {
                None
            }
            read => read?,
        };
        if let (Some(record), Some(origin)) = (&record, &terms.origin) {
            self.check_takeover(&record.plugin, origin).await?;
            let earlier = record
                .last_success
                .iter()
                .filter_map(|success| success.input.as_ref());
            for path in earlier.flat_map(|earlier| input::dropped_paths(earlier, &terms.input)) {
                self.host.reporter().warn(format!(
                    "input {path} was set last time and is not now; --reuse-input keeps it"
                ));
            }
        }
        if let Some(record) = &record {
            self.before.get_or_init(|| record.clone());
        }
        *self.record.lock().await = record;
        Ok(())
    }

    pub async fn check_takeover(&self, owner: &Origin, origin: &Origin) -> Result<()> {
        let fact = format!(
            "the release {:?} belongs to {}, not {}",
            self.name(),
            owner.identity,
            origin.identity
        );
        if owner.identity == origin.identity
            || self
                .terms
                .consent
                .obtain(format!("{fact}.\nTake it over?"))
                .await
        {
            return Ok(());
        }
        Err(Error::denied(fact)
            .hint("choose another release with --name, or take this one over with --trust"))
    }

    /// Ends when the Lease is lost, and never otherwise.
    pub async fn lost(&self) -> Error {
        let _ = self.leased.subscribe().wait_for(|leased| *leased).await;
        if let Some(leases) = self.leases.get()
            && let Err(error) = leases.fence.lost().await
        {
            return error;
        }
        std::future::pending().await
    }

    /// Whether the release brought this object into being. A copy of a member has its label, but not by our apply.
    pub fn owns(&self, object: &Value) -> bool {
        let is_ours = |manager: &str| {
            manager == self.host.field_manager()
                || self
                    .before()
                    .is_some_and(|record| record.field_managers.contains(manager))
        };
        let claims_label = |entry: &Value| {
            is_ours(entry.text("manager"))
                && entry["fieldsV1"]["f:metadata"]["f:labels"]
                    .get(format!("f:{PART_OF}"))
                    .is_some()
        };
        let entries = object["metadata"].items("managedFields");
        let is_pretended = self.host.pretence().is_some() && entries.is_empty();
        object["metadata"]["labels"][PART_OF] == *self.id
            && (is_pretended || entries.iter().any(claims_label))
    }

    /// Whether an earlier run may have made this object.
    fn expects(&self, target: &Target) -> bool {
        self.before()
            .is_some_and(|record| record.kinds.iter().any(|kind| kind.holds(target)))
    }

    /// Makes the record cover these objects. It comes before their writes, so that a crash leaves no orphan.
    async fn widen(&self, objects: &[(&Target, Option<&Resource>)]) -> CallResult<()> {
        let kinds = {
            let mut applied = self.applied.lock();
            for (target, resource) in objects {
                applied.objects.insert(target.identity());
                if !applied.kinds.iter().any(|kind| kind.holds(target)) {
                    record::widen(&mut applied.kinds, self.kind_of(target, *resource));
                }
            }
            applied.kinds.clone()
        };
        let mut stored = self.record.lock().await;
        let Some(origin) = self
            .terms
            .origin
            .clone()
            .or_else(|| Some(stored.as_ref()?.plugin.clone()))
        else {
            return Ok(());
        };
        let mut record = stored
            .clone()
            .unwrap_or_else(|| Record::new(origin.clone(), self.host.grants().asked.clone()));
        kinds
            .into_iter()
            .for_each(|kind| record::widen(&mut record.kinds, kind));
        record
            .field_managers
            .insert(self.host.field_manager().into());
        if stored.as_ref() != Some(&record) {
            if record.last_success.is_none() {
                record.plugin = origin;
                record.grants.extend(&self.host.grants().asked);
            }
            record.last_run = LastRun::now("running", None);
            self.store(&record).await?;
            *stored = Some(record);
        }
        Ok(())
    }

    /// Where the grants list names, the record lists them too, since RBAC may then forbid a list.
    fn kind_of(&self, target: &Target, resource: Option<&Resource>) -> Kind {
        let (rules, name) = (
            &self.host.grants().asked,
            target.name.as_deref().unwrap_or_default(),
        );
        let action = if target.is_secret() {
            Action::Secret(SecretVerb::Apply)
        } else {
            Action::Kube(KubeVerb::Apply)
        };
        let access = target.access(action);
        let kube = rules
            .kube
            .iter()
            .filter(|rule| rule.allows(&access))
            .map(|rule| &rule.names);
        let mut lists = kube.chain(
            rules
                .secret
                .iter()
                .filter(|rule| rule.allows(&access))
                .map(|rule| &rule.names),
        );
        let is_listed = lists.all(|names| {
            names
                .as_ref()
                .is_some_and(|names| !names.iter().any(|name| name.ends_with('*')))
        });
        Kind {
            api_version: target.api_version.clone(),
            kind: target.kind.clone(),
            plural: resource
                .map(|resource| resource.plural.clone())
                .unwrap_or_default(),
            namespaces: target.namespace.iter().cloned().collect(),
            names: is_listed.then(|| [name.into()].into()),
        }
    }

    async fn store(&self, record: &Record) -> Result<()> {
        if self.host.pretence().is_none() {
            self.host
                .send(
                    Request::apply(record.to_object(self.host.namespace(), self.name()), true)
                        .metadata_only(),
                )
                .await?;
        }
        Ok(())
    }

    /// Records how the run ended. A run that applied nothing starts no record.
    pub async fn conclude(&self, result: std::result::Result<&Value, &Error>) -> Result<()> {
        let (Some(mut record), Some(origin)) =
            (self.record.lock().await.clone(), &self.terms.origin)
        else {
            return Ok(());
        };
        if self.leases.get().is_none() {
            return Ok(());
        }
        match result {
            Ok(output) => {
                (record.plugin, record.grants) = (origin.clone(), self.host.grants().asked.clone());
                record.last_run = LastRun::now("succeeded", None);
                record.last_success = Some(Success::now(&self.terms.input, output));
            }
            Err(error) => {
                let result = if error.kind() == ErrorKind::Interrupted {
                    "interrupted"
                } else {
                    "failed"
                };
                record.last_run = LastRun::now(result, Some(clip(error.message(), 2048)));
            }
        }
        self.store(&record).await
    }

    /// Deletes the record: the last step of an uninstall.
    pub async fn forget(&self) -> Result<()> {
        let op = Op::Delete {
            uid: None,
            propagation: "Background",
        };
        optional(
            self.host
                .send(Request::new(
                    op,
                    record::target(self.host.namespace(), self.name()),
                ))
                .await,
        )?;
        Ok(())
    }

    pub async fn close(&self) {
        if let Some(leases) = self.leases.get() {
            leases.give_up().await;
        }
    }
}
