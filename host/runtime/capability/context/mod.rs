//! The `context` interface: facts about the run. It needs no grant.

mod bindings;

use super::{CallState, Capability};

inventory::submit!(Capability::new(bindings::link));

fn namespace(call: &CallState) -> String {
    call.namespace().into()
}

fn dry_run(call: &CallState) -> bool {
    call.gate().is_dry_run()
}

/// In milliseconds since 1970.
fn now() -> u64 {
    jiff::Timestamp::now()
        .as_millisecond()
        .try_into()
        .unwrap_or(0)
}
