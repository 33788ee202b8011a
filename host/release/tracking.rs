//! Keeps the record ahead of a run's writes, and notes in it how the run ended.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Instant,
};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::{
    Inventory, Record, Release,
    autoscaler::Autoscaled,
    record::{self, Kind, LastRun, Origin, RunResult, Success},
};
use crate::{
    base::{
        error::{CallResult, Error, Result, optional},
        format::json::Fields,
    },
    gate::ReleaseScope,
    k8s::{
        Identity, Op, Request, Resource, Target,
        access::{Action, KubeVerb, SecretVerb, without_patterns},
    },
};

/// What this run has applied.
#[derive(Default)]
pub(super) struct Applied {
    pub objects: HashSet<Identity>,
    pub kinds: Vec<Kind>,
    /// Some objects are served under two kinds, so only these tell for sure what was applied.
    pub uids: HashSet<String>,
    /// The members among them.
    pub inventory: Inventory,
    /// The objects of others among them.
    pub shared: BTreeSet<String>,
    /// How many of them the run brought into being.
    pub created: usize,
    /// When the run changed the CRD of each group and kind.
    pub redefined: HashMap<(String, String), Instant>,
    /// The workloads that the autoscalers of the run are for.
    pub autoscaled: HashSet<Identity>,
    /// The same for the cluster's autoscalers, by namespace, once a workload has needed it.
    pub autoscalers_read: HashMap<Option<String>, Arc<OnceCell<Autoscaled>>>,
    /// How many objects of others the user has been told of.
    pub foreign: usize,
}

/// The grant that applying this object goes under.
fn apply_action(target: &Target) -> Action {
    if target.is_secret() {
        Action::Secret(SecretVerb::Apply)
    } else {
        Action::Kube(KubeVerb::Apply)
    }
}

impl Release {
    /// Whether an earlier run may have made this object.
    pub(super) fn expects(&self, target: &Target) -> bool {
        self.before()
            .is_some_and(|record| record.kinds.iter().any(|kind| kind.holds(target)))
    }

    /// Makes the record cover these objects. It comes before their writes, so that a crash leaves
    /// no orphan.
    pub(super) async fn widen(&self, objects: &[(&Target, Option<&Resource>)]) -> CallResult<()> {
        self.begin_revision().await?;
        let kinds = self.note_applied(objects);
        let context = self.host.context();
        let mut stored = self.record.lock().await;
        // Most applies end here, without a copy of a record that may be large.
        if let Some(record) = &*stored {
            let mut widened = record.kinds.clone();
            for kind in &kinds {
                record::widen(&mut widened, kind.clone());
            }
            if widened == record.kinds && record.field_managers.contains(&context.field_manager) {
                return Ok(());
            }
        }
        // An uninstall step applies in the name of the recorded plugin.
        let Some(origin) = self
            .options
            .origin
            .as_ref()
            .or(stored.as_ref().map(|record| &record.plugin))
            .cloned()
        else {
            return Ok(());
        };
        let mut record = stored.clone().unwrap_or_else(|| {
            Record::new(
                origin.clone(),
                context.grants.asked.clone(),
                self.options.installer.clone(),
            )
        });
        for kind in kinds {
            record::widen(&mut record.kinds, kind);
        }
        record.field_managers.insert(context.field_manager.clone());
        if record.last_success.is_none() {
            record.plugin = origin;
            record.package = self.proposals.lock().package.clone().flatten();
            record.grants.extend(&context.grants.asked);
        }
        record.last_run = LastRun::now(RunResult::Running, None);
        self.store(&record).await?;
        *stored = Some(record);
        Ok(())
    }

    /// Takes note of what an apply gave.
    pub(super) fn note_result(&self, apply: &Request, object: &Value, is_new: bool) {
        let mut applied = self.applied.lock();
        if self.owns(object) {
            let manager = &self.host.context().field_manager;
            applied.inventory.add(apply, object, manager);
        }
        applied.uids.insert(object.meta("uid").into());
        applied.created += usize::from(is_new);
        let mut draft = self.draft.lock();
        draft.add_applied(apply);
        draft.has_changed |= is_new;
    }

    /// Gives the kinds of all that this run has applied.
    fn note_applied(&self, objects: &[(&Target, Option<&Resource>)]) -> Vec<Kind> {
        let mut applied = self.applied.lock();
        for (target, resource) in objects {
            applied.objects.insert(target.identity());
            if !applied.kinds.iter().any(|kind| kind.holds(target)) {
                record::widen(&mut applied.kinds, self.kind_of(target, *resource));
            }
        }
        applied.kinds.clone()
    }

    /// Where the grants list names, the record lists them too, since RBAC may then forbid a list.
    fn kind_of(&self, target: &Target, resource: Option<&Resource>) -> Kind {
        let access = target.access(apply_action(target));
        let mut rules = self
            .host
            .context()
            .grants
            .asked
            .iter()
            .filter(|rule| rule.allows(&access));
        let is_named = rules.all(|rule| without_patterns(rule.reach().names).is_some())
            && self.host.context().approved.count_of(target) <= super::proposal::MOST_NAMED;
        Kind {
            api_version: target.api_version.clone(),
            kind: target.kind.clone(),
            plural: resource
                .map(|resource| resource.plural.clone())
                .unwrap_or_default(),
            namespaces: target.namespace.iter().cloned().collect(),
            names: is_named.then(|| target.name.iter().cloned().collect()),
        }
    }

    /// Only the holder of the Lease writes the record.
    async fn store(&self, record: &Record) -> Result<()> {
        if self.leases.get().is_some() {
            let object = record.to_object(self.namespace(), self.name());
            self.host
                .send(Request::apply(object, true).metadata_only())
                .await?;
        }
        Ok(())
    }

    /// Records how the run ended. A run that applied nothing starts no record.
    pub async fn conclude(&self, result: Result<&Value, &Error>) -> Result<()> {
        let Some(mut record) = self.record.lock().await.clone() else {
            // A hook may have failed before any member was applied.
            if let Err(error) = result {
                let ending = self.ending(&LastRun::after(error), None).await;
                self.end_revision(ending).await?;
            }
            return Ok(());
        };
        let Some(origin) = &self.options.origin else {
            return Ok(());
        };
        match result {
            Ok(output) => self.record_success(record, origin, output).await,
            // Its proposal was refused or never made, so the release is as it was.
            Err(_) if self.only_proposes() && !self.has_begun().await => Ok(()),
            Err(error) => {
                record.last_run = LastRun::after(error);
                self.update_inventory(&mut record, false);
                self.store(&record).await?;
                let ending = self.ending(&record.last_run, None).await;
                self.end_revision(ending).await.map(drop)
            }
        }
    }

    /// The revision is written before the record that names it. One that a crash may lose without
    /// harm is written beside it, which saves a round trip.
    async fn record_success(
        &self,
        mut record: Record,
        origin: &Origin,
        output: &Value,
    ) -> Result<()> {
        record.plugin = origin.clone();
        record.grants = self.host.context().grants.asked.clone();
        record.installer = Some(self.options.installer.clone());
        record.last_run = LastRun::now(RunResult::Succeeded, None);
        let shared = self.applied.lock().shared.clone();
        record.shared = (shared.len() <= record::MOST_SHARED).then_some(shared);
        record.package = self.proposals.lock().package.clone().flatten();
        let mut success = if record.grants.proposes() {
            Success::now_withheld(&self.options.input)
        } else {
            Success::now(&self.options.input, output)
        };
        let ending = self.ending(&record.last_run, Some(output)).await;
        success.revision = ending.number;
        record.last_success = Some(success.clone());
        self.update_inventory(&mut record, true);

        if ending.is_dispensable {
            // The record goes first, so that the server works while the revision is compressed.
            let keep = Box::pin(self.end_revision(ending));
            let (stored, kept) = tokio::join!(biased; self.store(&record), keep);
            stored?;
            if kept?.is_some() {
                return Ok(());
            }
            // The server has refused the revision.
            success.revision = None;
        } else {
            success.revision = self.end_revision(ending).await?;
        }
        record.last_success = Some(success);
        self.store(&record).await
    }

    /// A success says what the release is to have. A failure only adds to that.
    fn update_inventory(&self, record: &mut Record, has_succeeded: bool) {
        let mut applied = self.applied.lock();
        let is_whole = has_succeeded && !applied.objects.is_empty();
        if !is_whole {
            match record.inventory() {
                Some(earlier) => applied.inventory.fill_from(earlier),
                // A part must not pass for all that an earlier success applied.
                None if self
                    .before()
                    .is_some_and(|before| before.last_success.is_some()) =>
                {
                    return;
                }
                None => {}
            }
        }
        applied.inventory.remove(&self.host.deleted());
        record.set_inventory(&applied.inventory);
    }

    /// Deletes the history and then the record: the last step of an uninstall.
    pub async fn forget(&self) -> Result<()> {
        self.forget_history().await?;
        let request = Request::new(
            Op::delete(None),
            record::target(self.namespace(), self.name()),
        );
        optional(self.host.send(request).await)?;
        Ok(())
    }
}
