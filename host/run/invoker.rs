//! Calls a plugin's exports, each in a fresh instance with fresh limits, and records a call if asked.

use std::{path::PathBuf, sync::Arc};

use serde_json::Value;

use super::output;
use crate::{
    capability::{Capabilities, Surroundings},
    error::{Error, Fault, Result},
    gate::Gate,
    lock::Lock,
    recording::{Case, Tape},
    sandbox::{Call, Compiled, Export, Returned},
};

#[derive(Clone)]
pub(crate) struct Invoker {
    compiled: Compiled,
    pub gate: Gate,
    around: Arc<Surroundings>,
    input: Arc<(Value, String)>,
    recording: Option<Arc<(PathBuf, Lock<Option<Case>>)>>,
}

impl Invoker {
    pub fn new(
        compiled: Compiled,
        gate: Gate,
        around: Surroundings,
        input: Value,
        record: Option<PathBuf>,
    ) -> Result<Self> {
        record
            .iter()
            .try_for_each(|file| output::check_writable(file))?;
        let text = input.to_string();
        let recording = record.map(|file| Arc::new((file, Lock::default())));
        Ok(Self {
            compiled,
            gate,
            around: around.into(),
            input: Arc::new((input, text)),
            recording,
        })
    }

    pub async fn call(&self, export: Export<'_>) -> std::result::Result<Returned, Fault> {
        // A controller's case is its first reconcile that writes or, failing that, its first.
        let slot = self
            .recording
            .as_ref()
            .map(|recording| &recording.1)
            .filter(|slot| {
                matches!(export, Export::Run | Export::Reconcile { .. })
                    && !slot.lock().as_ref().is_some_and(Case::has_writes)
            });
        let tape = slot.map(|_| Arc::new(Tape::default()));
        let capabilities = Capabilities::new(self.gate.fresh(), self.around.clone());
        let result = self
            .compiled
            .call(Call {
                export,
                input: &self.input.1,
                capabilities,
                tape: tape.clone(),
            })
            .await;
        if let Some((slot, tape)) = slot.zip(tape) {
            let key = if let Export::Reconcile { key } = export {
                Some(key)
            } else {
                None
            };
            let case = Case::recorded(
                &tape,
                self.gate.namespace(),
                &self.input.0,
                key,
                result.as_ref().map(|returned| &returned.output),
            );
            let mut kept = slot.lock();
            if kept
                .as_ref()
                .is_none_or(|kept| case.has_writes() && !kept.has_writes())
            {
                *kept = Some(case);
            }
        }
        result
    }

    pub fn save_recording(&self) -> Result<()> {
        let Some((file, case)) = self.recording.as_deref() else {
            return Ok(());
        };
        let text = case
            .lock()
            .as_ref()
            .map(|case| case.to_yaml(&self.gate.reporter().redactor));
        output::write_file(
            file,
            text.ok_or_else(|| {
                Error::failed("nothing was reconciled, so there is nothing to record")
            })?
            .as_bytes(),
        )
    }
}
