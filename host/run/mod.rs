//! One run of one plugin, from its input to its result.

mod invoker;
pub(crate) mod output;
pub(crate) mod plan;
pub(crate) mod releases;
mod settings;

use std::{path::PathBuf, sync::Arc, time::Duration};

use serde_json::{Value, json};

pub(crate) use invoker::Invoker;
pub(crate) use settings::Settings;

use crate::{
    capability::Files,
    cluster::Endpoint,
    controller::{self, Cache},
    error::{Error, ErrorKind, Result},
    gate::{Gate, Gates},
    input::{Input, Prepared},
    permissions::{Grants, Policy, consent::Consent, template::Scope},
    plugin::{Plugin, World},
    progress::Reporter,
    release::{self, Record, Release, Terms, record::Origin},
    sandbox::{Export, Host, Returned},
};
use plan::Plan;

/// A run that is being set up. It starts with [`Run::execute`].
pub struct Run {
    pub(crate) plugin: Plugin,
    pub(crate) input: Input,
    pub(crate) settings: Settings,
}

/// What a run gave.
#[derive(Debug)]
pub struct Outcome {
    pub(crate) output: Value,
    pub(crate) files: Files,
    /// What a dry run would do.
    pub(crate) plan: Option<Plan>,
}

impl Outcome {
    /// The plugin's output.
    pub fn output(&self) -> &Value {
        &self.output
    }

    /// The plugin's output files: relative paths and contents.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files
            .iter()
            .map(|(path, contents)| (path.as_str(), contents.as_slice()))
    }
}

impl Host {
    /// Sets up a run. Without more, it finds the cluster as kubectl does, and refuses a plugin that needs consent.
    pub fn run(&self, plugin: &Plugin, input: Input) -> Run {
        Run {
            plugin: plugin.clone(),
            input,
            settings: Settings {
                host: self.clone(),
                ..Settings::default()
            },
        }
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Run({:?})", self.plugin)
    }
}

impl Run {
    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// As `--kubeconfig`.
    pub fn kubeconfig(self, file: impl Into<PathBuf>) -> Self {
        self.with(|settings| settings.connection.kubeconfig = Some(file.into()))
    }

    /// As `--context`.
    pub fn context(self, context: impl Into<String>) -> Self {
        self.with(|settings| settings.connection.context = Some(context.into()))
    }

    /// As `-n`.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        self.with(|settings| settings.namespace = Some(namespace.into()))
    }

    /// As `--name`.
    pub fn name(self, release: impl Into<String>) -> Self {
        self.with(|settings| settings.name = Some(release.into()))
    }

    /// As `--policy`.
    pub fn policy(self, policy: Policy) -> Self {
        self.with(|settings| settings.policy = Some(policy))
    }

    /// As `--trust`: consents to all that the plugin asks for, within the policy if there is one.
    pub fn trust(self) -> Self {
        self.with(|settings| settings.consent = Consent::Given)
    }

    /// As `--timeout`.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|settings| settings.timeout = Some(timeout))
    }

    /// As `--once`: a controller ends when nothing is left to do.
    pub fn once(self) -> Self {
        self.with(|settings| settings.once = true)
    }

    /// Gets the progress that the command line would print into a pipe. Its wording is not promised.
    pub fn on_progress(self, show: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.with(|settings| {
            settings.reporter = Reporter::new(false, move |event| {
                event.line(false).iter().for_each(|line| show(line))
            })
        })
    }

    /// Runs the plugin on the current Tokio runtime. Dropping the future stops it, and its Lease then expires.
    ///
    /// # Errors
    /// Whatever `host run` would report. [`Error::kind`] tells the classes apart.
    pub async fn execute(self) -> Result<Outcome> {
        let reporter = self.settings.reporter.clone();
        self.start()
            .await
            .map_err(|error| reporter.clean_error(error))
    }

    async fn start(&self) -> Result<Outcome> {
        let (plugin, settings) = (&self.plugin, &self.settings);
        self.check_flags()?;
        settings
            .policy
            .iter()
            .try_for_each(|policy| policy.admit(plugin))?;
        let endpoint = settings.connection.endpoint().await;
        let namespace = settings.namespace_for(Some(plugin), &endpoint)?;
        let input = settings
            .bounded(self.prepare_input(&endpoint, &namespace))
            .await?;
        input.secrets.values().flatten().for_each(|secret| {
            settings
                .reporter
                .redactor
                .learn(secrecy::ExposeSecret::expose_secret(secret))
        });
        let scope = Scope {
            namespace: &namespace,
            input: &input.full,
        };
        let name = settings.release_name(plugin, &scope)?;
        let mut grants =
            settings.grants(scope.substitute(&plugin.manifest().permissions)?, &scope)?;
        settings
            .bounded(settings.consent.admit(plugin, &grants, &namespace))
            .await?;

        if plugin.world() == World::Controller && grants.asked.field_managers.is_empty() {
            // Under a release's manager, its applies would take the label off that release's members.
            grants
                .asked
                .field_managers
                .push(name.field_manager(&namespace).replacen('/', ":", 1));
        }
        let takes_lease = grants.asked.writes();
        let gates = settings.open_gates(
            &endpoint,
            &namespace,
            Some((&Origin::of(plugin), &name)),
            grants,
        )?;
        let result = if plugin.world() == World::Controller {
            self.control(&gates, input).await
        } else {
            let terms = Terms {
                origin: Some(Origin::of(plugin)),
                input: input.given.clone(),
                takes_lease,
                ..settings.terms(name)
            };
            self.perform(&gates, Arc::new(Release::new(&gates, terms)), input)
                .await
        };
        let Returned { output, files } =
            result.map_err(|error| after_writes(error, &gates.plugin))?;
        let redactor = &settings.reporter.redactor;
        let files = files
            .into_iter()
            .map(|(path, contents)| (path, redactor.bytes(contents)))
            .collect();
        Ok(Outcome {
            output: redactor.value(output),
            files,
            plan: gates
                .plugin
                .pretence()
                .map(|pretence| Plan::of(pretence, redactor)),
        })
    }

    /// Whether the policy allows the whole run.
    pub(crate) async fn check_policy(&self, namespace: &str) -> Result<()> {
        self.settings
            .policy
            .iter()
            .try_for_each(|policy| policy.admit(&self.plugin))?;
        let (manifest, settings) = (self.plugin.manifest(), &self.settings);
        let scope = Scope {
            namespace,
            input: &self.input.prepare(manifest.schema())?.full,
        };
        let grants = settings.grants(scope.substitute(&manifest.permissions)?, &scope)?;
        Consent::Withheld
            .admit(&self.plugin, &grants, namespace)
            .await
    }

    fn check_flags(&self) -> Result<()> {
        let (settings, name) = (&self.settings, self.plugin.name());
        match self.plugin.world() {
            World::Controller if settings.prune || settings.reuse_input => {
                Err(Error::usage(format!(
                    "{name} is a controller, so it has no release for --prune or --reuse-input"
                )))
            }
            World::Task { .. } if settings.once => Err(Error::usage(format!(
                "{name} is a task; --once is for controllers"
            ))),
            _ => Ok(()),
        }
    }

    async fn prepare_input(&self, endpoint: &Arc<Endpoint>, namespace: &str) -> Result<Prepared> {
        let (settings, schema) = (&self.settings, self.plugin.manifest().schema());
        if !settings.reuse_input {
            return self.input.prepare(schema);
        }
        let name = settings.release_name(
            &self.plugin,
            &Scope {
                namespace,
                input: &self.input.merge(schema)?.full,
            },
        )?;
        let gates = settings.open_gates(endpoint, namespace, None, Grants::default())?;
        let Some(success) = Record::read(&gates.host, &name.name)
            .await?
            .and_then(|record| record.last_success)
        else {
            settings.reporter.warn(format!(
                "the release {:?} has no successful run whose input could be reused",
                name.name
            ));
            return self.input.prepare(schema);
        };
        let too_large = || {
            Error::usage("the last input was too large to be recorded")
                .hint("give it again, without --reuse-input")
        };
        self.input
            .clone()
            .over(success.input.ok_or_else(too_large)?)
            .prepare(schema)
    }

    async fn perform(
        &self,
        gates: &Gates,
        release: Arc<Release>,
        input: Prepared,
    ) -> Result<Returned> {
        let settings = &self.settings;
        let work = async {
            let invoker = settings
                .invoker(
                    &self.plugin,
                    &gates.plugin,
                    Some(release.clone()),
                    None,
                    input,
                )
                .await?;
            let returned = invoker.call(Export::Run).await;
            invoker.save_recording()?;
            let returned = returned?;
            if settings.prune {
                release.prune(settings.delete_kept).await?;
            }
            release
                .conclude(Ok(&settings
                    .reporter
                    .redactor
                    .value(returned.output.clone())))
                .await?;
            Ok(returned)
        };
        settings.guarded(&release, work).await
    }

    async fn control(&self, gates: &Gates, input: Prepared) -> Result<Returned> {
        let (settings, cache) = (&self.settings, Arc::new(Cache::default()));
        let once = settings.once || settings.dry_run;
        let mut started = None;
        let work = async {
            let start = async {
                let invoker = settings
                    .invoker(
                        &self.plugin,
                        &gates.plugin,
                        None,
                        Some(cache.clone()),
                        input,
                    )
                    .await?;
                release::ensure_namespace(&gates.host, settings.create_namespace)
                    .await
                    .map(|()| invoker)
            };
            match settings.stop.run_until_cancelled(start).await {
                Some(invoker) => {
                    controller::run(started.insert(invoker?), &cache, once, &settings.stop).await
                }
                None => controller::stopped(once),
            }
        };
        let result = settings.timed(work).await;
        started.iter().try_for_each(Invoker::save_recording)?;
        let reconciled = result?;
        Ok(Returned {
            output: if once {
                json!({"reconciled": reconciled})
            } else {
                Value::Null
            },
            files: Files::new(),
        })
    }
}

/// Exit code 2 promises that nothing was written.
fn after_writes(error: Error, gate: &Gate) -> Error {
    match error.kind() {
        ErrorKind::Usage if gate.has_written() => error
            .with_kind(ErrorKind::Failed)
            .hint("nothing was rolled back"),
        ErrorKind::Failed | ErrorKind::Limit if gate.has_written() => {
            error.hint("nothing was rolled back; run the same command again to continue")
        }
        ErrorKind::Interrupted => {
            error.hint("nothing was rolled back; run the same command again to continue")
        }
        _ => error,
    }
}
