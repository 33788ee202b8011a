//! Facts about the run.

use std::time::Duration;

use crate::bindings::context as host;

/// The run's namespace.
pub fn namespace() -> String {
    host::namespace()
}

/// Whether writes are only pretended.
pub fn dry_run() -> bool {
    host::dry_run()
}

/// The time since 1970-01-01T00:00:00Z.
pub fn now() -> Duration {
    Duration::from_millis(host::now())
}
