//! Runs a revision again: when the user asks, or after an atomic run has failed.

use std::sync::Arc;

use super::{
    Outcome, Run, RunOptions, Session,
    history::History,
    run::Attempt,
    status::{self, Found},
    uninstall::{Uninstall, UninstallOptions},
};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        remedy::Remedy,
    },
    plugin::{Plugin, input::Input, permissions::consent::Consent},
    release::{
        ApplyOptions, RemovalOptions,
        history::{Replay, Revision},
        proposal::{Atomic, ProposalOptions},
        record::Origin,
    },
};

impl History<'_> {
    /// The revision with this number or else the one that a rollback goes to by itself.
    pub fn rollback_target(&self, number: Option<u64>) -> Result<&Revision> {
        if number.is_some() {
            return self.revision(number);
        }
        self.index.rollback_target().ok_or_else(|| {
            Error::usage(format!(
                "the release {:?} has no earlier success to roll back to",
                self.name
            ))
        })
    }

    /// The run that repeats a revision, and prunes.
    pub async fn rollback(
        &self,
        revision: &Revision,
        plugin: Plugin,
        mut session: Session,
        mut options: RunOptions,
    ) -> Result<Run> {
        let contents = self.contents(revision).await?;
        session.namespace = Some(self.namespace().into());
        options.name = Some(self.name.clone());
        options.files = contents.files(&session.limits())?.into();
        options.proposal.edits = contents.edits()?;
        options.prune = true;
        // No source can have been cut short here.
        options.consent_to_prune_most = Consent::Given;
        options.history.rollback = Some(Arc::new(Replay {
            revision: revision.clone(),
            lookups: contents.lookups,
            latest: self.revision(None)?.summary.clone(),
        }));
        Ok(Run {
            plugin,
            input: Input::new().value(contents.input),
            session,
            options,
        })
    }
}

/// The plugin that a revision ran. `load` is given where that came from.
pub(crate) async fn plugin_of<F>(origin: &Origin, load: impl Fn(String) -> F) -> Result<Plugin>
where
    F: Future<Output = Result<Plugin>>,
{
    if origin.is_bundled() {
        return Plugin::bundled(&origin.name);
    }
    let missing = format!("{} {} is not at hand", origin.name, origin.version);
    let plugin = load(origin.source.clone()).await;
    let plugin = plugin.map_err(|error| error.within(&missing))?;
    if !origin.is(&plugin) {
        let why = format!("{missing}: {} is another build by now", origin.source);
        return Err(Error::usage(why).hint(format!("the one that ran is {}", origin.digest)));
    }
    Ok(plugin)
}

/// How a run failed that may have been atomic.
pub(crate) struct Failure {
    pub error: Error,
    /// Whether it changed members, and that has been undone.
    pub is_undone: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            error,
            is_undone: false,
        }
    }
}

impl Run {
    /// As [`Run::start`]. With the option `atomic`, a failure is then undone: an upgrade by a
    /// rollback, and a first install by an uninstall. `load` is as for [`plugin_of`].
    pub(crate) async fn start_or_undo<F>(
        mut self,
        load: impl Fn(String) -> F,
    ) -> Result<Outcome, Failure>
    where
        F: Future<Output = Result<Plugin>>,
    {
        if !self.options.atomic {
            return Ok(self.start().await?);
        }
        let atomic = Atomic::default();
        self.options.proposal.atomic = Some(atomic.clone());
        let mut attempt = None;
        let error = match self.attempt(&mut attempt).await {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        let Some(attempt) = attempt.filter(|_| error.kind() != ErrorKind::Interrupted) else {
            return Err(error.into());
        };
        let undoing = Undoing {
            session: self.undoing_session(&attempt),
            failed: &self,
            attempt,
            atomic: atomic.undoing(),
        };
        match Box::pin(undoing.undo(load)).await {
            Ok(done) => Err(Failure {
                error: error.hint(done),
                is_undone: undoing.attempt.has_changed,
            }),
            Err(second) if second.kind() == ErrorKind::Interrupted => Err(second.into()),
            Err(second) => Err(error
                .hint(format!("undoing it failed too: {}", second.message()))
                .remedy(Remedy::FinishUndoing {
                    release: undoing.attempt.release.clone(),
                })
                .into()),
        }
    }

    /// It has a fresh timeout, and nobody to ask.
    fn undoing_session(&self, attempt: &Attempt) -> Session {
        let mut session = self.session.clone();
        session.deadline = session.deadline.restarted();
        session.namespace = Some(attempt.namespace.clone());
        session.guard.consent = Consent::Withheld;
        session
    }
}

/// What follows the failure of an atomic run.
struct Undoing<'a> {
    failed: &'a Run,
    attempt: Attempt,
    session: Session,
    atomic: Atomic,
}

impl Undoing<'_> {
    /// Gives what was done, in words.
    async fn undo<F>(&self, load: impl Fn(String) -> F) -> Result<String>
    where
        F: Future<Output = Result<Plugin>>,
    {
        let found = status::find(&self.session, &self.attempt.release).await?;
        let record = found.record.as_ref();
        if record.is_none_or(|record| record.last_success.is_none()) {
            return self.uninstall(found).await;
        }
        let history = History::of(&self.session, &found).await?;
        let Some(revision) = history.index.last_success() else {
            return Err(Error::failed("no success of the release has been kept"));
        };
        let number = revision.number();
        if history.index.latest() == Some(revision) && !self.attempt.has_changed {
            return Ok(format!("it changed nothing, so revision {number} stands"));
        }
        let origin = &revision.summary.plugin;
        let running = &self.failed.plugin;
        // The user has agreed to no other plugin, and a revision may be forged.
        if origin.identity != running.identity() {
            return Err(Error::denied(format!(
                "revision {number} is of another plugin, {}",
                origin.identity
            )));
        }
        let plugin = if origin.is(running) {
            running.clone()
        } else {
            plugin_of(origin, load).await?
        };
        self.session
            .reporter
            .warn(format!("the run failed; rolling back to revision {number}"));
        let rollback = history.rollback(revision, plugin, self.session.clone(), self.options());
        rollback.await?.start().await?;
        Ok(format!("the release was rolled back to revision {number}"))
    }

    fn options(&self) -> RunOptions {
        let failed = &self.failed.options;
        RunOptions {
            apply: ApplyOptions {
                adopt: false,
                ..failed.apply
            },
            force_conflicts: failed.force_conflicts,
            installer: failed.installer.clone(),
            history: failed.history.clone(),
            agreed_rules: self.attempt.asked.clone(),
            proposal: ProposalOptions {
                atomic: Some(self.atomic.clone()),
                ..ProposalOptions::default()
            },
            ..RunOptions::default()
        }
    }

    async fn uninstall(&self, found: Found) -> Result<String> {
        // What it adopted was there before, and cannot be told from what it created.
        let keep_objects = self.failed.options.apply.adopt;
        let options = UninstallOptions {
            removal: RemovalOptions {
                keep_objects,
                ..RemovalOptions::default()
            },
            installer: self.failed.options.installer.clone(),
            atomic: Some(self.atomic.clone()),
            ..UninstallOptions::default()
        };
        self.session
            .reporter
            .warn("the first install failed; uninstalling it");
        let plugin = Some(self.failed.plugin.clone());
        let uninstall = Uninstall::new(&self.session, found, plugin, options).await;
        uninstall.execute(|_| std::future::ready(Ok(()))).await?;
        Ok(if keep_objects {
            "the release was removed, and has left its objects as they are, as it was adopting"
        } else {
            "the release was uninstalled, as this was its first install"
        }
        .into())
    }
}
