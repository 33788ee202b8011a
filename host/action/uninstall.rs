//! Removes a release. After a crash, running it again finishes the job.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    Session, history::History, invoker::Invoker, run::after_writes, session::Subject, status::Found,
};
use crate::{
    base::{
        disk_cache::DiskCache,
        error::{Error, Result},
        progress::Reporter,
        remedy::Remedy,
        text::first_few,
    },
    gate::{self, Backend, Gates, ReleaseScope},
    k8s::{Target, edits::Edits},
    plugin::{
        Plugin, World,
        files::Tree,
        input::{Input, Prepared},
        permissions::template::Scope,
    },
    release::{
        Bookkeeping, Opening, Record, Release, ReleaseClient, ReleaseOptions, Removal,
        RemovalOptions, Spared,
        proposal::{Atomic, ProposalOptions},
        record::{Installer, Origin},
    },
    runtime::{capability::RunState, sandbox::Export},
};

/// What can be chosen for an uninstall. Each is named for its flag.
#[derive(Clone, Default)]
pub(crate) struct UninstallOptions {
    pub dry_run: bool,
    pub removal: RemovalOptions,
    /// Whether someone reads the plan, so that a dry run of the uninstall step is worth its time.
    pub shows_plan: bool,
    pub installer: Installer,
    /// Present when it undoes a first install that failed.
    pub atomic: Option<Atomic>,
}

/// What an uninstall is about to do.
pub(crate) struct UninstallPlan<'a> {
    pub removal: &'a Removal,
    /// The plugin whose uninstall step runs first.
    pub step_of: Option<&'a str>,
    /// What that step would delete besides members, as far as a dry run of it shows.
    pub deleted_by_step: Vec<Target>,
}

/// An uninstall that has been set up.
pub(crate) struct Uninstall<'a> {
    session: &'a Session,
    found: Found,
    step: Option<Step>,
    options: UninstallOptions,
}

/// A plugin's uninstall step, with what the release's last success was given.
struct Step {
    plugin: Plugin,
    input: Prepared,
    files: Arc<Tree>,
    edits: Edits,
}

impl Step {
    async fn prepare(session: &Session, found: &Found, plugin: Plugin) -> Result<Self> {
        let mut files = Tree::default();
        let mut edits = Edits::default();
        let mut given = recorded_input(found.record.as_ref());
        let proposes = plugin.manifest().permissions.proposes();
        if found.record.is_some() && (given.is_none() || proposes) {
            let history = History::of(session, found).await?;
            let success = history.index.last_success();
            let revision = history.revision(success.map(|last| last.number()))?;
            let contents = history.contents(revision).await?;
            files = contents.files(&session.limits())?;
            edits = contents.edits()?;
            given = Some(contents.input);
        }
        let input = Input::new().value(given.unwrap_or_default());
        Ok(Self {
            input: input.prepare(plugin.manifest().schema())?,
            files: files.into(),
            edits,
            plugin,
        })
    }
    async fn call(&self, session: &Session, gates: &Gates, release: Arc<Release>) -> Result<()> {
        let client = ReleaseClient::new(gates, Some(release), DiskCache::none());
        let state = RunState {
            secrets: self.input.secrets.clone(),
            files: self.files.clone(),
            deadline: session.deadline.clone(),
            ..RunState::default()
        };
        let invoker = Invoker::load(session, &self.plugin, client, state, &self.input.full).await?;
        invoker.call(Export::Uninstall).await?;
        Ok(())
    }
}

/// `None` if it was too large to be recorded.
fn recorded_input(record: Option<&Record>) -> Option<Value> {
    match record.and_then(|record| record.last_success.as_ref()) {
        Some(success) => success.input.clone(),
        None => Some(json!({})),
    }
}

impl<'a> Uninstall<'a> {
    pub async fn new(
        session: &'a Session,
        found: Found,
        plugin: Option<Plugin>,
        options: UninstallOptions,
    ) -> Self {
        let mut step = None;
        if let Some(plugin) =
            plugin.filter(|plugin| plugin.world() == World::Task { uninstalls: true })
            && !options.removal.keep_objects
        {
            match Step::prepare(session, &found, plugin).await {
                Ok(prepared) => step = Some(prepared),
                Err(error) => session.reporter.warn(format!(
                    "the release has no usable input, so the plugin's uninstall step is skipped: {}",
                    error.message()
                )),
            }
        }
        Self {
            session,
            found,
            step,
            options,
        }
    }

    /// Goes ahead if `confirm` agrees to the plan.
    pub async fn execute<F>(&self, confirm: impl Fn(UninstallPlan<'_>) -> F) -> Result<()>
    where
        F: Future<Output = Result<()>>,
    {
        let session = self.session;
        session.warn_of_policy();
        let gates = self.open_gates(session, gate::live(session.connection.endpoint().await))?;
        let bookkeeping = if self.options.dry_run {
            Bookkeeping::Read
        } else {
            session.full_bookkeeping()
        };
        session.introduce(&gates).await?;
        let release = Arc::new(Release::new(&gates, self.release_options(bookkeeping)));
        let work = async {
            if !self.check_unchanged(&release).await? {
                return Ok(());
            }
            let removal = self.plan(&release).await?;
            refuse_shared(&removal)?;
            removal.check_collateral(self.options.removal)?;
            let step_of = self.step.as_ref().map(|step| step.plugin.name());
            let mut deleted_by_step = self.preview_step().await?;
            deleted_by_step.retain(|target| {
                !removal
                    .delete
                    .iter()
                    .any(|member| member.target.identity() == target.identity())
            });
            confirm(UninstallPlan {
                removal: &removal,
                step_of,
                deleted_by_step,
            })
            .await?;
            if self.options.dry_run {
                return Ok(());
            }
            self.remove(&gates, &release, removal).await
        };
        let result = session
            .guarded(&release, Opening::default(), Box::pin(work))
            .await;
        result.map_err(|error| session.reporter.clean_error(after_writes(error, &gates)))
    }

    fn release_options(&self, bookkeeping: Bookkeeping) -> ReleaseOptions {
        let edits = self.step.as_ref().map(|step| step.edits.clone());
        ReleaseOptions {
            consent: self.session.guard.consent.clone(),
            installer: self.options.installer.clone(),
            uninstall: Some(self.options.removal),
            proposal: ProposalOptions {
                edits: edits.unwrap_or_default(),
                // The release is there already.
                is_namespace_ordinary: true,
                is_preview: bookkeeping == Bookkeeping::Read,
                atomic: self.options.atomic.clone(),
                ..ProposalOptions::default()
            },
            ..ReleaseOptions::new(self.found.name.clone(), bookkeeping)
        }
    }

    /// The step is held to what it asks for, and to what the release was granted when it last ran.
    fn open_gates(&self, session: &Session, backend: Arc<dyn Backend>) -> Result<Gates> {
        let found = &self.found;
        let Some(record) = &found.record else {
            return session.open_gates(backend, &found.namespace, None);
        };
        let mut origin = record.plugin.clone();
        let mut input = recorded_input(Some(record)).unwrap_or_default();
        if let Some(step) = &self.step {
            session.guard.admit(&step.plugin)?;
            origin = Origin::of(&step.plugin);
            input = step.input.full.clone();
        }
        let plugin = self.step.as_ref().map(|step| &step.plugin);
        let mut grants = session.guard.grants(
            plugin,
            &Scope {
                namespace: &found.namespace,
                input: &input,
            },
        )?;
        grants
            .asked
            .field_managers
            .retain(|manager| record.grants.has_manager(manager));
        grants.recorded = Some(record.grants.clone());
        let subject = Subject {
            origin: &origin,
            release: &found.name,
            grants,
        };
        session.open_gates(backend, &found.namespace, Some(subject))
    }

    /// Opens the release, and gives whether there is anything to remove.
    async fn check_unchanged(&self, release: &Release) -> Result<bool> {
        let found = &self.found;
        release.open().await?;
        let Some(record) = release.before() else {
            // A first install may have ended before it began its record.
            if !self.options.dry_run {
                release.forget_history().await?;
            }
            self.session.reporter.info(format!(
                "there is no release {:?} in the namespace {:?}; nothing to do",
                found.name.name, found.namespace
            ));
            return Ok(false);
        };
        if Some(record) != found.record.as_ref() {
            return Err(
                Error::failed("the release changed while this run waited for it")
                    .remedy(Remedy::RunAgain),
            );
        }
        if let Some(step) = &self.step {
            release
                .check_takeover(&record.plugin, &Origin::of(&step.plugin))
                .await?;
        }
        Ok(true)
    }

    /// What the uninstall step would delete.
    async fn preview_step(&self) -> Result<Vec<Target>> {
        let Some(step) = self.step.as_ref().filter(|_| self.options.shows_plan) else {
            return Ok(Vec::new());
        };
        let quiet = Session {
            reporter: Reporter::default(),
            ..self.session.clone()
        };
        let gates = self.open_gates(&quiet, gate::dry_run(quiet.connection.endpoint().await))?;
        quiet.introduce(&gates).await?;
        let release = Release::new(&gates, self.release_options(Bookkeeping::Read));
        if step.call(&quiet, &gates, release.into()).await.is_err() {
            let text = "the uninstall step fails in a dry run, so the plan may be incomplete";
            self.session.reporter.warn(text);
        }
        let writes = gates
            .preview()
            .into_iter()
            .flat_map(|preview| preview.writes);
        Ok(writes
            .filter(|write| write.before.is_some() && write.after.is_none())
            .map(|write| write.target)
            .collect())
    }

    async fn plan(&self, release: &Release) -> Result<Removal> {
        release
            .plan(release.members_and_replaced().await?, self.options.removal)
            .await
    }

    async fn remove(
        &self,
        gates: &Gates,
        release: &Arc<Release>,
        mut removal: Removal,
    ) -> Result<()> {
        if let Some(step) = &self.step {
            step.call(self.session, gates, release.clone()).await?;
            // The step may have added members, or deleted some.
            removal = self.plan(release).await?;
            removal.check_collateral(self.options.removal)?;
        }
        release.remove(&removal).await?;
        release.forget().await?;
        let reporter = &self.session.reporter;
        let left = removal
            .spared
            .iter()
            .filter(|(_, why)| *why == Spared::Disowned);
        let left: Vec<_> = left.map(|(member, _)| &member.target).collect();
        if left.is_empty() {
            reporter.info(format!("uninstalled {}", release.name()));
        } else {
            let text = format!(
                "removed the release {}, but left what someone else has created or replaced: {}",
                release.name(),
                first_few(left, 10)
            );
            reporter.warn_with(text, Remedy::Adopt);
        }
        Ok(())
    }
}

fn refuse_shared(removal: &Removal) -> Result<()> {
    let mut lines = Vec::new();
    for (member, why) in &removal.spared {
        if let Spared::AppliedBy(other) = why {
            lines.push(format!(
                "the release {other} also applies {}",
                member.target
            ));
        }
    }
    if lines.is_empty() {
        return Ok(());
    }
    let error = Error::failed("nothing was deleted, as other releases depend on this one");
    Err(lines.iter().fold(error, Error::hint).remedy(Remedy::Force))
}
