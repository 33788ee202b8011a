//! Keeps the record ahead of a run's writes, and notes in it how the run ended.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Instant,
};

use serde_json::Value;

use super::{
    Record, Release,
    record::{self, Kind, LastRun, RunResult, Success},
};
use crate::{
    base::{
        error::{CallResult, Error, ErrorKind, Result, optional},
        format::json::Fields,
        text::clip,
    },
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
    /// The objects of others among them.
    pub shared: BTreeSet<String>,
    /// How many of them the run brought into being.
    pub created: usize,
    /// When the run changed the CRD of each group and kind.
    pub redefined: HashMap<(String, String), Instant>,
    /// The workloads that the autoscalers of the run are for.
    pub autoscaled: HashSet<Identity>,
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
        let kinds = self.note_applied(objects);
        let context = self.host.context();
        let mut stored = self.record.lock().await;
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
        if stored.as_ref().is_some_and(|stored| {
            stored.kinds == record.kinds && stored.field_managers == record.field_managers
        }) {
            return Ok(());
        }
        if record.last_success.is_none() {
            record.plugin = origin;
            record.grants.extend(&context.grants.asked);
        }
        record.last_run = LastRun::now(RunResult::Running, None);
        self.store(&record).await?;
        *stored = Some(record);
        Ok(())
    }

    /// Takes note of what an apply gave.
    pub(super) fn note_result(&self, object: &Value, is_new: bool) {
        let mut applied = self.applied.lock();
        applied.uids.insert(object.meta("uid").into());
        applied.created += usize::from(is_new);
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
        let is_named = rules.all(|rule| without_patterns(rule.reach().names).is_some());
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
            return Ok(());
        };
        let Some(origin) = &self.options.origin else {
            return Ok(());
        };
        match result {
            Ok(output) => {
                record.plugin = origin.clone();
                record.grants = self.host.context().grants.asked.clone();
                record.installer = Some(self.options.installer.clone());
                record.last_run = LastRun::now(RunResult::Succeeded, None);
                let shared = self.applied.lock().shared.clone();
                record.shared = (shared.len() <= record::MOST_SHARED).then_some(shared);
                record.last_success = Some(Success::now(&self.options.input, output));
            }
            Err(error) => {
                let result = if error.kind() == ErrorKind::Interrupted {
                    RunResult::Interrupted
                } else {
                    RunResult::Failed
                };
                record.last_run = LastRun::now(result, Some(clip(error.message(), 2048)));
            }
        }
        self.store(&record).await
    }

    /// Deletes the record: the last step of an uninstall.
    pub async fn forget(&self) -> Result<()> {
        let request = Request::new(
            Op::delete(None),
            record::target(self.namespace(), self.name()),
        );
        optional(self.host.send(request).await)?;
        Ok(())
    }
}
