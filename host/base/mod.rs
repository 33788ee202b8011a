//! What every other folder stands on: errors, limits, shares, progress and formats.

pub(crate) mod concurrent;
pub(crate) mod deadline;
pub(crate) mod disk_cache;
pub(crate) mod error;
pub(crate) mod format;
pub(crate) mod limits;
pub(crate) mod net;
pub(crate) mod output;
pub(crate) mod progress;
pub(crate) mod remedy;
pub(crate) mod share;
pub(crate) mod text;
