//! The library's way to set a run up, and to read its result.

use std::{fmt, path::PathBuf, time::Duration};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Outcome, Run, RunOptions};
use crate::{
    action::Session,
    base::{deadline::Deadline, error::Result, progress::Reporter, remedy},
    plugin::{
        Plugin,
        input::Input,
        permissions::{Policy, consent::Consent},
    },
    runtime::sandbox::Host,
};

impl Host {
    /// Sets up a run. Without more, it finds the cluster as kubectl does, and refuses a plugin that
    /// needs consent.
    pub fn run(&self, plugin: &Plugin, input: Input) -> Run {
        let session = Session {
            host: self.clone(),
            ..Session::default()
        };
        Run {
            plugin: plugin.clone(),
            input,
            session,
            options: RunOptions::default(),
        }
    }
}

impl Run {
    /// As `--kubeconfig`.
    pub fn kubeconfig(mut self, file: impl Into<PathBuf>) -> Self {
        self.session.connection.kubeconfig = Some(file.into());
        self
    }

    /// As `--context`.
    pub fn context(mut self, context: impl Into<String>) -> Self {
        self.session.connection.context = Some(context.into());
        self
    }

    /// As `-n`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.session.namespace = Some(namespace.into());
        self
    }

    /// As `--name`.
    pub fn name(mut self, release: impl Into<String>) -> Self {
        self.options.name = Some(release.into());
        self
    }

    /// As `--policy`.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.session.guard.policy = Some(policy);
        self
    }

    /// As `--trust`: consents to all that the plugin asks for, within the policy if there is one.
    pub fn trust(mut self) -> Self {
        self.session.guard.consent = Consent::Given;
        self
    }

    /// As `--timeout`.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.session.deadline = Deadline::starting_now(Some(timeout), CancellationToken::new());
        self
    }

    /// As `--once`: a controller ends when nothing is left to do.
    pub fn once(mut self) -> Self {
        self.options.once = true;
        self
    }

    /// Gets the progress that the command line would print into a pipe. Its wording is not
    /// promised.
    pub fn on_progress(mut self, show: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.session.reporter = Reporter::new(move |event| {
            if let Some(line) = event.line(false, remedy::as_flags) {
                show(&line);
            }
        });
        self
    }

    /// Runs the plugin on the current Tokio runtime. Dropping the future stops it, and its Lease
    /// then expires.
    ///
    /// # Errors
    /// Whatever `host run` would report. [`Error::kind`](crate::Error::kind) tells the classes
    /// apart.
    pub async fn execute(mut self) -> Result<Outcome> {
        self.session.deadline = self.session.deadline.restarted();
        self.start().await
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Run({:?})", self.plugin)
    }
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
