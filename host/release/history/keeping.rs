//! Decides whether a run is a revision, and stores it.

use serde_json::Value;

use super::{
    DEFAULT_REVISIONS, Facts, Index, MOST_REVISIONS, Revision, Store, Summary,
    draft::{self, kept_output},
};
use crate::{
    base::{
        error::{CallResult, Error, Fault, Result},
        format::digest,
        remedy::Remedy,
        text::{self, clip},
    },
    release::{
        Record, Release,
        record::{self, LastRun, Origin, RunResult},
    },
};

/// More than this is stored before the first write, as a run that fails has little time left.
const QUICKLY_STORED_BYTES: usize = 64 << 10;

/// A release's history, for the length of one run.
#[derive(Default)]
pub(crate) struct Keeper {
    is_read: bool,
    /// `None` if no history can be kept. It is changed before it is written, so that it is never
    /// behind what is stored.
    index: Option<Index>,
    /// Of this run, once it has been worked out.
    source: Option<String>,
    /// The number of this run's revision, once that has been stored as interrupted.
    ahead: Option<u64>,
    has_begun: bool,
    has_ended: bool,
}

/// What a run's end means for the history.
#[derive(Default)]
pub(in crate::release) struct Ending {
    /// Of the revision that stands for the run.
    pub number: Option<u64>,
    /// That revision, unless the history has it as it is.
    unstored: Option<Revision>,
    /// Whether a later run could do without it: it has no input to reuse and no uninstall step, and
    /// no older revision could be taken for it.
    pub is_dispensable: bool,
}

impl Release {
    pub(in crate::release) fn history_store(&self) -> Store<'_> {
        Store {
            host: &self.host,
            release: self.name(),
        }
    }

    fn keeps_history(&self) -> Option<&Origin> {
        self.leases.get().and(self.options.origin.as_ref())
    }

    /// A run needs no history, so most trouble with it is only a warning.
    fn go_on_without_history(&self, keeper: &mut Keeper, fault: Fault) -> Result<()> {
        keeper.index = None;
        let is_rbac = fault.is_rbac();
        if fault.api().is_none() {
            return Err(fault.into());
        }
        if self.keeps_history().is_none() {
            return Ok(());
        }
        if is_rbac {
            let text = "this run keeps no history, as the account may not use the release's \
                        revision Secrets";
            self.reporter().warn_with(text, Remedy::GrantRoles);
        } else {
            let cause = Error::from(fault);
            self.reporter()
                .warn(format!("this run keeps no history: {}", cause.message()));
        }
        Ok(())
    }

    /// Reads the index as it is stored, unless that has been done.
    pub(in crate::release) async fn read_history(&self) -> Result<()> {
        let mut keeper = self.history.lock().await;
        if keeper.is_read {
            return Ok(());
        }
        if self.options.bookkeeping == crate::release::Bookkeeping::None || self.lacks_namespace() {
            keeper.index = Some(Index::default());
        } else {
            match self.history_store().read_stored().await {
                Ok(Ok(index)) => keeper.index = Some(index.unwrap_or_default()),
                Ok(Err(unusable)) => self.reporter().warn(unusable.message()),
                Err(fault) if fault.is_rbac() => self.go_on_without_history(&mut keeper, fault)?,
                // Going on would lose the seed, and so change what was generated from it.
                Err(fault) => return Err(fault.into()),
            }
        }
        keeper.is_read = true;
        Ok(())
    }

    /// Brings the history up to date with the record, and checks that a rollback is still meant.
    pub(in crate::release) async fn join_history(&self, record: Option<&Record>) -> Result<()> {
        let mut keeper = self.history.lock().await;
        let Some(index) = &mut keeper.index else {
            return Ok(());
        };
        if let Some(record) = record {
            draft::add_unrecorded(index, record)?;
        }
        if let Some(replay) = &self.options.history.rollback
            && index.latest().map(|latest| &latest.summary) != Some(&replay.latest)
        {
            let message = "nothing was rolled back, as another run has changed the release since";
            return Err(Error::failed(message).hint("`host history` shows what it did"));
        }
        Ok(())
    }

    fn source_digest(&self, keeper: &mut Keeper, origin: &Origin) -> String {
        let options = &self.options;
        let work_out = || match &options.history.rollback {
            // Its files are only those that were read.
            Some(replay) => replay.revision.source.clone(),
            None => draft::source_digest(
                origin,
                &options.input,
                &options.files,
                &options.proposal.edits.given,
            ),
        };
        keeper.source.get_or_insert_with(work_out).clone()
    }

    /// What a task is told of its release. The same source and input give the same facts.
    pub(in crate::release) async fn settle_facts(&self) -> Result<Facts> {
        self.read_history().await?;
        let mut keeper = self.history.lock().await;
        let origin = self.options.origin.as_ref();
        let source = origin.map(|origin| self.source_digest(&mut keeper, origin));
        let empty = Index::default();
        let index = keeper.index.as_ref().unwrap_or(&empty);
        let has_succeeded = |record: &Record| record.last_success.is_some();
        let upgrade = self.before().is_some_and(has_succeeded) || self.helm().is_some();
        // Charts name Jobs for this number, so it goes on from Helm's.
        let told = index.revisions.iter().filter_map(|one| one.facts.as_ref());
        let highest = told
            .map(|facts| facts.revision)
            .chain(self.helm_revision())
            .max();
        let following = highest.unwrap_or(u64::from(upgrade)).saturating_add(1);

        // What a preview generates is never written, and is the same each time.
        let entropy: [u8; 32] = if self.options.proposal.is_preview {
            [0; 32]
        } else {
            rand::random()
        };
        let mut facts = Facts {
            revision: index.next_number().max(following),
            upgrade,
            seed: digest::hex(entropy),
            now: jiff::Timestamp::now().as_millisecond(),
        };
        // An uninstall step has no source of its own.
        let is_alike = |one: &&Revision| source.as_ref().is_none_or(|ours| *ours == one.source);
        let facts_of = |one: Option<&Revision>| one.filter(is_alike)?.facts.clone();
        if let Some(replay) = &self.options.history.rollback {
            facts = replay.revision.facts.clone().unwrap_or(facts);
        } else if let Some(same) = facts_of(index.last_success()).or(facts_of(index.latest())) {
            facts = Facts { upgrade, ..same };
        }
        Ok(self.draft.lock().facts.get_or_insert(facts).clone())
    }

    /// Whether this is a routine run of what the latest revision has run with success.
    pub(in crate::release) async fn is_repeat(&self) -> Result<bool> {
        let options = &self.options;
        let Some(origin) = &options.origin else {
            return Ok(false);
        };
        if !options.history.is_routine || self.is_rollback() {
            return Ok(false);
        }
        self.read_history().await?;
        let mut keeper = self.history.lock().await;
        let source = self.source_digest(&mut keeper, origin);
        let latest = keeper.index.as_ref().and_then(Index::latest);
        Ok(latest.is_some_and(|latest| latest.has_succeeded() && latest.source == source))
    }

    /// Whether the task writes nothing but what it proposes.
    pub(in crate::release) fn only_proposes(&self) -> bool {
        let asked = &self.host.context().grants.asked;
        asked.proposes() && !asked.writes_unproposed()
    }

    /// Comes before a run's first write. It stores the revision as interrupted if a crash would
    /// otherwise lose a seed, or hide that the release has left its last success.
    pub(in crate::release) async fn begin_revision(&self) -> Result<()> {
        let Some(origin) = self.keeps_history() else {
            return Ok(());
        };
        self.read_history().await?;
        let mut keeper = self.history.lock().await;
        if std::mem::replace(&mut keeper.has_begun, true) {
            return Ok(());
        }
        let source = self.source_digest(&mut keeper, origin);
        let Some(index) = &keeper.index else {
            return Ok(());
        };
        let is_repeat = index.latest().is_some_and(|latest| {
            let has_same_objects = || latest.objects == Some(self.draft.lock().objects_digest());
            latest.source == source || (self.only_proposes() && has_same_objects())
        });
        let has_much_to_lose = {
            let draft = self.draft.lock();
            draft.facts.is_some() || draft.object_bytes() > QUICKLY_STORED_BYTES
        };
        if is_repeat || !(has_much_to_lose || index.last_success().is_some()) {
            return Ok(());
        }
        let number = index.next_number();
        let interrupted = LastRun::now(RunResult::Interrupted, None);
        let revision = self.revision(number, source, origin, &interrupted).await;
        keeper.ahead = Some(number);
        let most = usize::from(MOST_REVISIONS) + 1;
        self.store_revision(&mut keeper, revision, most).await
    }

    /// Works out the revision that says how the run ended. [`Release::end_revision`] stores it.
    pub(in crate::release) async fn ending(
        &self,
        ending: &LastRun,
        output: Option<&Value>,
    ) -> Ending {
        let Some(origin) = self.keeps_history() else {
            return Ending::default();
        };
        let has_succeeded = ending.result == RunResult::Succeeded;
        let mut keeper = self.history.lock().await;
        if std::mem::replace(&mut keeper.has_ended, true) || !(keeper.has_begun || has_succeeded) {
            return Ending::default();
        }
        let source = self.source_digest(&mut keeper, origin);
        let Some(index) = &keeper.index else {
            return Ending::default();
        };

        // A run goes on with the revision that it, or a killed run of the same source, began.
        let is_begun = |latest: &&Revision| {
            latest.summary.result == RunResult::Interrupted && latest.source == source
        };
        let begun = index.latest().filter(is_begun).map(Revision::number);
        let number = begun.unwrap_or(index.next_number());
        let mut revision = self.revision(number, source, origin, ending).await;
        revision.output = output.and_then(kept_output);
        // A killed run may have made the changes that this one found made.
        let follows_crash = begun.is_some() && begun != keeper.ahead;
        let before = index.revisions.iter().rfind(|one| one.number() < number);
        if let Some(before) = before
            && !follows_crash
            && self.changes_nothing(before, &revision)
        {
            if !has_succeeded {
                return Ending::default();
            }
            let is_as_stored = before.source == revision.source
                && before.objects == revision.objects
                && before.output == revision.output
                && index.revisions.len() <= self.most_revisions();
            if is_as_stored && begun.is_none() {
                return Ending {
                    number: Some(before.number()),
                    ..Ending::default()
                };
            }
            // The revision stays, and is from now on run again from today's source.
            revision.summary = Summary {
                plugin: revision.summary.plugin,
                package: revision.summary.package,
                ..before.summary.clone()
            };
        }
        Ending {
            number: Some(revision.number()),
            unstored: Some(revision),
            is_dispensable: index.revisions.is_empty()
                && record::is_empty_input(&self.options.input)
                && !origin.uninstalls,
        }
    }

    /// Gives the ending's number, or `None` if it turns out that no history can be kept.
    pub(in crate::release) async fn end_revision(&self, ending: Ending) -> Result<Option<u64>> {
        let mut keeper = self.history.lock().await;
        if let Some(revision) = ending.unstored {
            self.store_revision(&mut keeper, revision, self.most_revisions())
                .await?;
        }
        Ok(keeper.index.as_ref().and(ending.number))
    }

    fn most_revisions(&self) -> usize {
        let chosen = self.options.history.most;
        chosen.map_or(DEFAULT_REVISIONS, usize::from)
    }

    fn changes_nothing(&self, before: &Revision, now: &Revision) -> bool {
        if self.has_changed() {
            return false;
        }
        let has_same_source = before.source == now.source;
        if !now.has_succeeded() {
            return has_same_source;
        }
        // A task's other writes cannot be seen here, so its input has to be the same too.
        before.has_succeeded()
            && (before.objects.is_none() || before.objects == now.objects)
            && (has_same_source || self.only_proposes())
    }

    async fn revision(
        &self,
        number: u64,
        source: String,
        plugin: &Origin,
        run: &LastRun,
    ) -> Revision {
        let rollback = self.options.history.rollback.as_ref();
        let summary = Summary {
            revision: number,
            result: run.result,
            time: text::timestamp(),
            caller: self.host.caller().await,
            plugin: plugin.clone(),
            package: self.proposals.lock().package.clone().flatten(),
            rollback_to: rollback.map(|replay| replay.revision.number()),
            message: run.message.as_ref().map(|message| clip(message, 1024)),
        };
        let draft = self.draft.lock();
        Revision {
            summary,
            source,
            objects: Some(draft.objects_digest()),
            facts: draft.facts.clone(),
            output: None,
            contents: None,
        }
    }

    async fn store_revision(
        &self,
        keeper: &mut Keeper,
        revision: Revision,
        most: usize,
    ) -> Result<()> {
        let Some(index) = &mut keeper.index else {
            return Ok(());
        };
        match self.write_revision(index, revision, most).await {
            Ok(()) => Ok(()),
            Err(fault) => self.go_on_without_history(keeper, fault),
        }
    }

    async fn write_revision(
        &self,
        index: &mut Index,
        mut revision: Revision,
        most: usize,
    ) -> CallResult<()> {
        let store = self.history_store();
        let used_before = index.parts_in_use();
        revision.contents = store.write_contents(index, &self.contents()).await?;
        if revision.contents.is_none() && revision.has_succeeded() {
            self.reporter().warn(format!(
                "revision {} is too large to be kept, so nothing can roll back to it",
                revision.number()
            ));
        }
        index.put(revision);
        index.trim(most);
        store.write_index(index).await?;
        let unused = &used_before - &index.parts_in_use();
        store.delete_parts(Vec::from_iter(unused)).await
    }

    /// Whether the run has got as far as its first write.
    pub async fn has_begun(&self) -> bool {
        self.history.lock().await.has_begun
    }

    /// Whether it has created, changed or pruned a member.
    pub fn has_changed(&self) -> bool {
        self.draft.lock().has_changed
    }

    /// Deletes every revision.
    pub async fn forget_history(&self) -> Result<()> {
        match self.history_store().delete_all().await {
            Err(fault) if fault.is_rbac() => {
                let success = self
                    .before()
                    .and_then(|record| record.last_success.as_ref());
                if success.is_some_and(|success| success.revision.is_some()) {
                    let text = "the release's revisions stay, as the account may not delete them";
                    self.reporter().warn_with(text, Remedy::GrantRoles);
                }
                Ok(())
            }
            deleted => Ok(deleted?),
        }
    }
}
