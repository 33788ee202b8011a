//! What the contract's functions do: one folder for each WIT interface.
//!
//! In each, `mod.rs` does the work and knows nothing of WebAssembly, `bindings.rs` is the edge to
//! WIT, `rules.rs` is what a manifest may ask for, and `recording.rs` says which calls are writes.
//! A folder registers itself, so naming it in the list below is all that is needed elsewhere.

// The capabilities.
mod context;
mod files;
mod kube;
mod plan;
mod pods;
mod report;
mod secret;
mod wait;

// What they share.
mod bindings;
mod state;

use serde_json::Value;
use wasmtime::component::Linker;

pub(super) use bindings::WitError;
pub(crate) use report::{Report, Stream};
pub(crate) use state::{CallState, RunState};
pub(crate) use wait::Source;

use super::sandbox::State;

/// What the rest of the host knows of a capability. Its `mod.rs` hands one to `inventory::submit!`.
pub(super) struct Capability {
    /// Offers its functions to plugins.
    link: fn(&mut Linker<State>) -> wasmtime::Result<()>,
    /// The writes in a recorded call with these arguments, as a test case spells them.
    writes: fn(call: &str, arguments: &Value) -> Vec<Value>,
    /// The calls that take a secret which the plugin made itself.
    calls_with_secrets: &'static [&'static str],
}

inventory::collect!(Capability);

impl Capability {
    /// One that neither writes nor takes secrets.
    const fn new(link: fn(&mut Linker<State>) -> wasmtime::Result<()>) -> Self {
        Self {
            link,
            writes: |_, _| Vec::new(),
            calls_with_secrets: &[],
        }
    }

    fn all() -> impl Iterator<Item = &'static Self> {
        inventory::iter::<Self>.into_iter()
    }
}

/// Offers every capability to plugins.
pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    bindings::link(linker)?;
    for capability in Capability::all() {
        (capability.link)(linker)?;
    }
    Ok(())
}

/// The writes in a recorded call, as a test case spells them.
pub(super) fn writes_in(call: &str, arguments: &Value) -> Vec<Value> {
    Capability::all()
        .flat_map(|capability| (capability.writes)(call, arguments))
        .collect()
}

/// The name of the object that a recorded call is about, if there is one.
pub(super) fn name_in<'a>(call: &str, arguments: &'a Value) -> Option<&'a str> {
    let first = &arguments[0];
    let named = first["name"]
        .as_str()
        .or(first["metadata"]["name"].as_str());
    // These take a namespace and a name.
    let takes_two = call.starts_with("pods.") || call.starts_with("secret.");
    named.or(arguments[1].as_str().filter(|_| takes_two))
}

/// Whether a call takes a secret that the plugin made itself.
pub(super) fn takes_secret(call: &str) -> bool {
    Capability::all().any(|capability| capability.calls_with_secrets.contains(&call))
}
