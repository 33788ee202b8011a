//! The edge between WIT and the capabilities. Every call passes [`taped!`], where it is recorded or replayed.

use serde_json::Value;
use wasmtime::component::Resource;

use self::kubehost::plugin::types::{self, ObjectRef};
use super::instance::State;
use crate::{
    error::{ApiError, CallResult, Fault},
    gate::Target,
    text::json::JsonText,
    waiting::Outcome,
};
pub(super) use types::Error as WitError;

wasmtime::component::bindgen!({
    path: "wit",
    world: "imports",
    imports: { default: async | trappable },
    with: {
        "kubehost:plugin/secret.value": Handle,
        "kubehost:plugin/wait.watch": Handle,
    },
});

/// The number by which the capabilities and a recording know a resource.
pub struct Handle(u32);

type Reply<T> = wasmtime::Result<Result<T, WitError>>;

/// Runs `$live`, unless a recording is being replayed. The arguments are worked out only for a tape.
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

// After the macro, so that they can use it.
mod kube;
mod report;
mod secret;
mod wait;

fn reply<T, U>(result: CallResult<T>, convert: impl FnOnce(T) -> U) -> Reply<U> {
    match result {
        Ok(value) => Ok(Ok(convert(value))),
        Err(Fault::Abort(error)) => Err(error.into()),
        Err(Fault::Api(ApiError {
            reason,
            message,
            retryable,
            details,
        })) => Ok(Err(WitError {
            reason,
            message,
            retryable,
            details: Value::from(details).to_string(),
        })),
    }
}

/// For a function that has no error in the contract.
fn plain<T>(result: CallResult<T>) -> wasmtime::Result<T> {
    Ok(result.map_err(crate::Error::from)?)
}

fn target_of(reference: ObjectRef) -> Target {
    Target::kind(
        &reference.api_version,
        &reference.kind,
        reference.namespace.as_deref(),
    )
    .named(&reference.name)
}

fn maybe(found: Option<JsonText>) -> Option<String> {
    found.map(String::from)
}

fn outcome(outcome: Outcome) -> types::Outcome {
    match outcome {
        Outcome::Met(object) => types::Outcome::Met(maybe(object)),
        Outcome::Assumed => types::Outcome::Assumed,
    }
}

impl State {
    fn hand_out(&mut self, result: CallResult<u32>) -> Reply<Resource<Handle>> {
        Ok(match reply(result, Handle)? {
            Ok(handle) => Ok(self.table.push(handle)?),
            Err(error) => Err(error),
        })
    }

    fn take_back(&mut self, resource: Resource<Handle>) -> wasmtime::Result<()> {
        self.capabilities
            .drop_handle(self.table.delete(resource)?.0);
        Ok(())
    }
}

impl types::Host for State {}
