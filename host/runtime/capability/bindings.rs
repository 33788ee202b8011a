//! What the bindings of all capabilities share: the `types` interface, resources, and [`taped!`],
//! where every call is recorded or replayed.

use serde_json::Value;
use wasmtime::component::{HasSelf, Linker, Resource};

pub use self::kubehost::plugin::types;
use crate::{
    base::error::{CallResult, Error, Fault},
    gate::WaitOutcome,
    k8s::Target,
    runtime::sandbox::State,
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/types@1.0.0;",
});

pub(crate) type WitError = types::Error;

/// The outer error traps, and the inner goes to the plugin.
pub(super) type Reply<T> = wasmtime::Result<Result<T, WitError>>;

/// The number by which the capabilities and a recording know a resource.
pub struct Handle(u32);

impl types::Host for State {}

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

/// Runs `$live`, unless a recording is being replayed. The arguments are worked out only for a
/// tape.
macro_rules! taped {
    ($state:ident, $name:literal, $arguments:tt, $live:expr) => {
        match $state.tape.clone() {
            None => $live,
            Some(tape) => {
                let arguments = serde_json::json!($arguments);
                match tape.replay($name, &arguments) {
                    Some(replayed) => replayed,
                    None => tape.record($name, arguments, $live),
                }
            }
        }
    };
}
pub(super) use taped;

pub(super) fn reply<T>(result: CallResult<T>) -> Reply<T> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Fault::Abort(error)) => Err(error.into()),
        Err(Fault::Api(error)) => Ok(Err(WitError {
            reason: error.reason,
            message: error.message,
            retryable: error.retryable,
            details: Value::from(error.details).to_string(),
        })),
    }
}

/// For a function that has no error in the contract.
pub(super) fn or_trap<T>(result: CallResult<T>) -> wasmtime::Result<T> {
    Ok(result.map_err(Error::from)?)
}

impl From<types::ObjectRef> for Target {
    fn from(reference: types::ObjectRef) -> Self {
        Self::kind(
            &reference.api_version,
            &reference.kind,
            reference.namespace.as_deref(),
        )
        .named(&reference.name)
    }
}

impl From<WaitOutcome> for types::Outcome {
    fn from(outcome: WaitOutcome) -> Self {
        match outcome {
            WaitOutcome::Met(object) => Self::Met(object.map(String::from)),
            WaitOutcome::Assumed => Self::Assumed,
        }
    }
}

impl State {
    /// Gives the plugin a resource for a handle.
    pub(super) fn hand_out(&mut self, handle: CallResult<u32>) -> Reply<Resource<Handle>> {
        Ok(match reply(handle)? {
            Ok(handle) => Ok(self.table.push(Handle(handle))?),
            Err(error) => Err(error),
        })
    }

    pub(super) fn handle_of(&self, resource: &Resource<Handle>) -> wasmtime::Result<u32> {
        Ok(self.table.get(resource)?.0)
    }

    pub(super) fn take_back(&mut self, resource: Resource<Handle>) -> wasmtime::Result<()> {
        self.call.handles.remove(self.table.delete(resource)?.0);
        Ok(())
    }
}
