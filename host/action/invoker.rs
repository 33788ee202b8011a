//! Calls a plugin's exports, each in a fresh instance with fresh limits, and records a call if
//! asked.

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;

use super::Session;
use crate::{
    base::{
        error::{Error, Fault, Result},
        output,
        text::clip,
    },
    gate::PluginGate,
    plugin::{Plugin, World},
    release::ReleaseClient,
    runtime::{
        capability::{CallState, RunState},
        recording::{Case, CaseFiles, Tape},
        sandbox::{Call, Compiled, Export, Purpose, Returned},
    },
};

const LONGEST_PLACE: usize = 300;

#[derive(Clone)]
pub(super) struct Invoker {
    compiled: Compiled,
    client: ReleaseClient,
    run: Arc<RunState>,
    /// With markers for its secrets.
    input: Arc<str>,
    recording: Option<Arc<Recording>>,
    /// Whether an error is to say where in the plugin's code it arose.
    shows_trace: bool,
}

struct Recording {
    file: PathBuf,
    input: Value,
    /// Where the task's files came from.
    files: Option<String>,
    /// A controller's is its first reconcile that writes or, failing that, its first.
    case: Mutex<Option<Case>>,
}

impl Recording {
    fn wants(&self, export: Export<'_>) -> bool {
        matches!(export, Export::Run | Export::Reconcile { .. })
            && !self.case.lock().as_ref().is_some_and(Case::has_writes)
    }

    fn offer(&self, case: Case) {
        let mut kept = self.case.lock();
        if kept
            .as_ref()
            .is_none_or(|kept| case.has_writes() && !kept.has_writes())
        {
            *kept = Some(case);
        }
    }
}

impl Invoker {
    /// Compiles the plugin, unless that has been done.
    pub async fn load(
        session: &Session,
        plugin: &Plugin,
        client: ReleaseClient,
        run: RunState,
        input: &Value,
    ) -> Result<Self> {
        let is_trusted = plugin.is_bundled() || session.runs_own_code;
        let purpose = match (&session.tenancy, plugin.world()) {
            (Some(tenancy), _) => Purpose::Tenant(&tenancy.share),
            (None, World::Task { .. }) if is_trusted => Purpose::Brief,
            (None, _) => Purpose::Lasting,
        };
        let compiled = session
            .host
            .load(plugin, purpose, &session.limits())
            .await?;
        tracing::debug!(
            "running {} code",
            if compiled.is_optimised() {
                "optimised"
            } else {
                "baseline"
            }
        );
        Ok(Self {
            compiled,
            client,
            run: run.into(),
            input: input.to_string().into(),
            recording: None,
            shows_trace: !plugin.is_bundled(),
        })
    }

    /// Makes [`Invoker::save_recording`] write a test case to this file.
    pub fn recording_to(
        mut self,
        file: Option<&PathBuf>,
        input: &Value,
        files: Option<String>,
    ) -> Result<Self> {
        if let Some(file) = file {
            output::check_writable(file)?;
            self.recording = Some(Arc::new(Recording {
                file: file.clone(),
                input: input.clone(),
                files,
                case: Mutex::default(),
            }));
        }
        Ok(self)
    }

    /// With markers for its secrets.
    pub fn input(&self) -> &str {
        &self.input
    }

    pub fn gate(&self) -> &PluginGate {
        self.client.gate()
    }

    pub async fn call(&self, export: Export<'_>) -> Result<Returned, Fault> {
        let Some(recording) = self
            .recording
            .as_ref()
            .filter(|recording| recording.wants(export))
        else {
            return self.call_with(export, None).await;
        };
        let tape = Arc::new(Tape::default());
        let result = self.call_with(export, Some(tape.clone())).await;
        let key = if let Export::Reconcile { key } = export {
            Some(key)
        } else {
            None
        };
        let output = result.as_ref().map(|returned| &returned.output);
        recording.offer(Case::recorded(
            &tape,
            &self.gate().context().namespace,
            &recording.input,
            key,
            output,
        ));
        result
    }

    pub async fn call_with(
        &self,
        export: Export<'_>,
        tape: Option<Arc<Tape>>,
    ) -> Result<Returned, Fault> {
        let state = CallState::new(self.client.fresh(), self.run.clone());
        let call = Call {
            export,
            input: &self.input,
            state,
            tape,
        };
        match self.compiled.call(call).await {
            Err(Fault::Api(mut error)) if self.shows_trace => {
                if let Some(Value::String(place)) = error.details.remove("at") {
                    error.message += &format!("\nat {}", clip(&place, LONGEST_PLACE));
                }
                Err(error.into())
            }
            result => result,
        }
    }

    pub fn save_recording(&self) -> Result<()> {
        let Some(recording) = &self.recording else {
            return Ok(());
        };
        let Some(case) = &mut *recording.case.lock() else {
            return Err(Error::failed(
                "nothing was reconciled, so there is nothing to record",
            ));
        };
        case.files = recording.files.clone().map(CaseFiles::Path);
        let text = case.to_yaml(&self.gate().context().reporter.redactor);
        output::write_file(&recording.file, text.as_bytes())
    }
}
