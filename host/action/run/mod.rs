//! One run of one plugin, from its input to its result.

mod builder;
mod control;
mod input;
mod result;
mod task;

use std::{path::PathBuf, sync::Arc};

use secrecy::ExposeSecret;
use serde_json::Value;

use super::{Session, invoker::Invoker, plan::Plan, session::Subject};
use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        output::Files,
        remedy::Remedy,
    },
    gate::{self, Endpoint, Gates, PluginGate},
    plugin::{
        Plugin, World,
        files::Tree,
        input::{Input, Prepared},
        permissions::{Rules, consent::Consent, describe, template::Scope},
    },
    release::{
        ApplyOptions, Name, ReleaseClient, RemovalOptions,
        history::HistoryOptions,
        proposal::{ProposalOptions, Review},
        record::{Installer, Origin},
    },
    runtime::{cache::ReadCache, capability::RunState, sandbox::Returned},
};

/// A run that is being set up. It starts with [`Run::execute`].
pub struct Run {
    pub(crate) plugin: Plugin,
    pub(crate) input: Input,
    pub(crate) session: Session,
    pub(crate) options: RunOptions,
}

/// What can be chosen for one run. Each is named for its flag.
#[derive(Clone, Default)]
pub(crate) struct RunOptions {
    /// The release's name.
    pub name: Option<String>,
    /// Where to save the run as a test case.
    pub record: Option<PathBuf>,
    pub reuse_input: bool,
    pub create_namespace: bool,
    pub dry_run: bool,
    pub prune: bool,
    pub removal: RemovalOptions,
    /// For pruning most of a release. Where it is withheld, the run only warns.
    pub consent_to_prune_most: Consent,
    pub apply: ApplyOptions,
    pub force_conflicts: bool,
    pub once: bool,
    pub files: Arc<Tree>,
    /// How a recording is to name those files.
    pub files_source: Option<String>,
    pub proposal: ProposalOptions,
    /// The digest of the only plan that may run.
    pub expect: Option<String>,
    /// It takes effect through [`Run::start_or_undo`].
    pub atomic: bool,
    pub history: HistoryOptions,
    /// It has no flag: the commands that came with Automations ask before they touch one's release.
    pub asks_before_automation: bool,
    /// It has no flag: what a failed run was granted, its undoing may have unasked.
    pub agreed_rules: Rules,
    /// It has no flag: `host inspect` makes a dry run without a cluster.
    pub offline: bool,
    /// It has no flag: `host serve` names the Automation that runs.
    pub installer: Installer,
}

/// What a run gave.
#[derive(Debug)]
pub struct Outcome {
    pub(crate) output: Value,
    pub(crate) files: Files,
    /// What a dry run would do.
    pub(crate) plan: Option<Plan>,
    /// What the host made of the task's proposals.
    pub(crate) review: Option<Review>,
}

/// A task's run that got as far as its first write.
pub(super) struct Attempt {
    pub release: String,
    pub namespace: String,
    pub asked: Rules,
    /// Whether it created, changed or pruned a member.
    pub has_changed: bool,
    /// Whether the history has a success to go back to.
    pub is_upgrade: bool,
}

impl Run {
    /// The run, on the clock that its session already has.
    pub(crate) async fn start(mut self) -> Result<Outcome> {
        self.attempt(&mut None).await
    }

    /// The same, and tells how far it got.
    pub(super) async fn attempt(&mut self, attempt: &mut Option<Attempt>) -> Result<Outcome> {
        if let Some(expected) = self.options.expect.take() {
            Box::pin(self.hold_to(&expected)).await?;
        }
        // Boxed, or each caller's future would hold a copy of this large one.
        Box::pin(self.perform(attempt))
            .await
            .map_err(|error| self.session.reporter.clean_error(error))
    }

    /// Whether the policy allows the whole run.
    pub(crate) async fn check_policy(&self, namespace: &str) -> Result<()> {
        let guard = &self.session.guard;
        guard.admit(&self.plugin)?;
        let input = self.input.prepare(self.plugin.manifest().schema())?;
        let grants = guard.grants(
            Some(&self.plugin),
            &Scope {
                namespace,
                input: &input.full,
            },
        )?;
        Consent::Withheld
            .admit(&self.plugin, &grants, &Rules::default())
            .await
    }

    async fn perform(&self, attempt: &mut Option<Attempt>) -> Result<Outcome> {
        let Self {
            plugin, session, ..
        } = self;
        self.check_options()?;
        session.guard.admit(plugin)?;
        session.warn_of_policy();
        let endpoint = session.connection.endpoint().await;
        let namespace = session.namespace_for(Some(plugin), &endpoint)?;
        let input = session
            .bounded(Box::pin(self.prepare_input(&endpoint, &namespace)))
            .await?;
        let redactor = &session.reporter.redactor;
        for secret in input.secrets.values().flatten() {
            redactor.learn(secret.expose_secret());
        }

        let scope = Scope {
            namespace: &namespace,
            input: &input.full,
        };
        let name = Name::of_run(plugin, self.options.name.as_deref(), &scope)?;
        let harmless = self.harmless(&endpoint, &namespace);
        let gates = self.open_gates(endpoint, &name, &scope, &harmless).await?;
        let result = match plugin.world() {
            World::Controller => Box::pin(self.run_controller(&gates, &name, input)).await,
            World::Task { .. } => {
                Box::pin(self.run_task(&gates, name, input, harmless, attempt)).await
            }
        };
        result.map_err(|error| self.with_way_on(error, &gates, attempt.as_ref()))
    }

    fn with_way_on(&self, error: Error, gates: &Gates, attempt: Option<&Attempt>) -> Error {
        let can_roll_back = gates.has_written() && self.options.history.rollback.is_none();
        match (error.kind(), attempt) {
            // The undoing says what became of the writes.
            (ErrorKind::Usage, Some(_)) if self.options.atomic => {
                error.with_kind(ErrorKind::Failed)
            }
            (ErrorKind::Failed | ErrorKind::Limit, Some(_)) if self.options.atomic => error,
            (ErrorKind::Failed | ErrorKind::Limit, Some(attempt))
                if attempt.is_upgrade && attempt.has_changed && can_roll_back =>
            {
                let release = attempt.release.clone();
                error.remedy(Remedy::RunAgainOrRollBack { release })
            }
            _ => after_writes(error, gates),
        }
    }

    /// `gate` is the one that the plugin's calls went through.
    async fn outcome(
        &self,
        returned: Returned,
        gates: &Gates,
        gate: &PluginGate,
        review: Option<Review>,
    ) -> Result<Outcome> {
        let mut plan = None;
        if let Some(preview) = gates.preview() {
            let mut findings = Vec::new();
            if gates.context().grants.asked.writes_unproposed() {
                findings = gate.powers_of(&preview).await?;
            }
            let redactor = &self.session.reporter.redactor;
            plan = Some(Plan::of(preview, findings, review.as_ref(), redactor));
        }
        Ok(Outcome {
            review,
            output: returned.output,
            files: returned.files,
            plan,
        })
    }

    fn check_options(&self) -> Result<()> {
        let name = self.plugin.name();
        let proposal = &self.options.proposal;
        let is_for_proposals = !proposal.edits.given.is_empty() || !proposal.lookups.is_empty();
        if is_for_proposals && !self.plugin.manifest().permissions.proposes() {
            return Err(Error::usage(format!(
                "{name} proposes nothing, so --patch, --rewrite-image and --allow-lookup do not apply"
            )));
        }
        match self.plugin.world() {
            World::Controller if self.options.prune || self.options.reuse_input => {
                Err(Error::usage(format!(
                    "{name} is a controller, so it has no release for --prune or --reuse-input"
                )))
            }
            World::Controller if self.options.apply.adopt || self.options.apply.replace => {
                Err(Error::usage(format!(
                    "{name} is a controller, so it has no release for --adopt or --replace"
                )))
            }
            World::Controller if self.options.atomic || self.options.history.most.is_some() => {
                Err(Error::usage(format!(
                    "{name} is a controller, so it has no release for --atomic or --history-max"
                )))
            }
            World::Task { .. } if self.options.once => Err(Error::usage(format!(
                "{name} is a task; --once is for controllers"
            ))),
            _ => Ok(()),
        }
    }

    /// What the plugin may do unasked.
    ///
    /// That is nothing in a namespace that the plugin chose, or in one from whose ConfigMaps and
    /// Secrets the control plane takes its settings.
    fn harmless(&self, endpoint: &Endpoint, namespace: &str) -> Rules {
        let is_users_choice =
            self.session.namespace.is_some() || namespace == endpoint.default_namespace();
        if !is_users_choice || describe::is_system_namespace(namespace) {
            return Rules::default();
        }
        Rules::harmless(namespace)
    }

    /// Gets consent to what the plugin asks for, and opens gates that hold it to that.
    async fn open_gates(
        &self,
        endpoint: Arc<Endpoint>,
        name: &Name,
        scope: &Scope<'_>,
        harmless: &Rules,
    ) -> Result<Gates> {
        let Self {
            plugin, session, ..
        } = self;
        let mut grants = session.guard.grants(Some(plugin), scope)?;
        let mut unasked = harmless.clone();
        unasked.extend(&self.options.agreed_rules);
        session
            .bounded(session.guard.consent.admit(plugin, &grants, &unasked))
            .await?;
        if plugin.world() == World::Controller && grants.asked.field_managers.is_empty() {
            grants
                .asked
                .field_managers
                .push(name.controller_field_manager(scope.namespace));
        }
        let backend = if self.options.offline {
            gate::offline(grants.asked.clone())
        } else if self.options.dry_run {
            gate::dry_run(endpoint)
        } else {
            gate::live(endpoint)
        };
        let subject = Subject {
            origin: &Origin::of(plugin),
            release: name,
            grants,
        };
        let gates = session.open_gates(backend, scope.namespace, Some(subject))?;
        session.introduce(&gates).await?;
        Ok(gates)
    }

    async fn invoker(
        &self,
        client: ReleaseClient,
        cache: Option<Arc<ReadCache>>,
        input: Prepared,
    ) -> Result<Invoker> {
        let state = RunState {
            cache,
            secrets: input.secrets,
            force_conflicts: self.options.force_conflicts,
            files: self.options.files.clone(),
            deadline: self.session.deadline.clone(),
        };
        let invoker =
            Invoker::load(&self.session, &self.plugin, client, state, &input.full).await?;
        let files = self.options.files_source.clone();
        invoker.recording_to(self.options.record.as_ref(), &input.full, files)
    }
}

/// Says what became of a failed run's writes. Exit code 2 promises that there were none.
pub(super) fn after_writes(error: Error, gates: &Gates) -> Error {
    match error.kind() {
        ErrorKind::Usage if gates.has_written() => error
            .with_kind(ErrorKind::Failed)
            .hint("nothing was rolled back"),
        ErrorKind::Failed | ErrorKind::Limit if gates.has_written() => {
            error.remedy(Remedy::RunAgain)
        }
        ErrorKind::Interrupted => error.remedy(Remedy::RunAgain),
        _ => error,
    }
}
