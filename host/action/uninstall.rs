//! Removes a release. After a crash, running it again finishes the job.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Session, invoker::Invoker, run::after_writes, session::Subject, status::Found};
use crate::{
    base::{
        disk_cache::DiskCache,
        error::{Error, Result},
        remedy::Remedy,
    },
    gate::{self, Gates, ReleaseScope},
    plugin::{
        Plugin, World,
        input::{Input, Prepared},
        permissions::template::Scope,
    },
    release::{
        Bookkeeping, Record, Release, ReleaseClient, ReleaseOptions, Removal, record::Origin,
    },
    runtime::{capability::RunState, sandbox::Export},
};

/// What can be chosen for an uninstall. Each is named for its flag.
#[derive(Clone, Copy, Default)]
pub(crate) struct UninstallOptions {
    pub dry_run: bool,
    pub delete_kept: bool,
    pub force: bool,
}

/// What an uninstall is about to do.
pub(crate) struct UninstallPlan<'a> {
    pub removal: &'a Removal,
    /// The plugin whose uninstall step runs first.
    pub step_of: Option<&'a str>,
}

/// An uninstall that has been set up.
pub(crate) struct Uninstall<'a> {
    session: &'a Session,
    found: Found,
    step: Option<Step>,
    options: UninstallOptions,
}

/// A plugin's uninstall step, with the release's recorded input.
struct Step {
    plugin: Plugin,
    input: Prepared,
}

/// `None` if it was too large to be recorded.
fn recorded_input(record: Option<&Record>) -> Option<Value> {
    match record.and_then(|record| record.last_success.as_ref()) {
        Some(success) => success.input.clone(),
        None => Some(json!({})),
    }
}

impl<'a> Uninstall<'a> {
    pub fn new(
        session: &'a Session,
        found: Found,
        plugin: Option<Plugin>,
        options: UninstallOptions,
    ) -> Self {
        let mut step = None;
        if let Some(plugin) =
            plugin.filter(|plugin| plugin.world() == World::Task { uninstalls: true })
        {
            let given = recorded_input(found.record.as_ref());
            match given.and_then(|given| {
                Input::new()
                    .value(given)
                    .prepare(plugin.manifest().schema())
                    .ok()
            }) {
                Some(input) => step = Some(Step { plugin, input }),
                None => session.reporter.warn(
                    "the release has no usable input, so the plugin's uninstall step is skipped",
                ),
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
        let gates = self.open_gates().await?;
        let bookkeeping = if self.options.dry_run {
            Bookkeeping::Read
        } else {
            session.full_bookkeeping()
        };
        let options = ReleaseOptions {
            consent: session.guard.consent.clone(),
            ..ReleaseOptions::new(self.found.name.clone(), bookkeeping)
        };
        let release = Arc::new(Release::new(&gates, options));
        let work = async {
            if !self.check_unchanged(&release).await? {
                return Ok(());
            }
            let removal = self.plan(&release).await?;
            refuse_shared(&removal)?;
            let step_of = self.step.as_ref().map(|step| step.plugin.name());
            confirm(UninstallPlan {
                removal: &removal,
                step_of,
            })
            .await?;
            if self.options.dry_run {
                return Ok(());
            }
            self.remove(&gates, &release).await
        };
        let result = session.guarded(&release, work).await;
        result.map_err(|error| session.reporter.clean_error(after_writes(error, &gates)))
    }

    /// The step is held to what it asks for, and to what the release was granted when it last ran.
    async fn open_gates(&self) -> Result<Gates> {
        let Self { session, found, .. } = self;
        let backend = gate::live(session.connection.endpoint().await);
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

    async fn plan(&self, release: &Release) -> Result<Removal> {
        release
            .plan(
                release.members().await?,
                self.options.delete_kept,
                self.options.force,
            )
            .await
    }

    async fn remove(&self, gates: &Gates, release: &Arc<Release>) -> Result<()> {
        if let Some(Step { plugin, input }) = &self.step {
            let client = ReleaseClient::new(gates, Some(release.clone()), DiskCache::none());
            let state = RunState {
                secrets: input.secrets.clone(),
                ..RunState::default()
            };
            let invoker = Invoker::load(self.session, plugin, client, state, &input.full).await?;
            invoker.call(Export::Uninstall).await?;
        }
        // The step may have added members, or deleted some.
        release.delete(&self.plan(release).await?.delete).await?;
        release.forget().await?;
        self.session
            .reporter
            .info(format!("uninstalled {}", release.name()));
        Ok(())
    }
}

fn refuse_shared(removal: &Removal) -> Result<()> {
    if removal.shared.is_empty() {
        return Ok(());
    }
    let mut error = Error::failed("nothing was deleted, as other releases depend on this one");
    for (member, other) in &removal.shared {
        error = error.hint(format!(
            "the release {other} also applies {}",
            member.target
        ));
    }
    Err(error.remedy(Remedy::Force))
}
