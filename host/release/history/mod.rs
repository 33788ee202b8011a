//! A release's revisions. docs/history.md gives the format.
//!
//! One Secret holds the [`Index`], and each change takes effect by one write of it. What a revision
//! needs in order to be run again is its [`Contents`]: beside the index if that is small, and
//! otherwise in numbered Secrets, which are written first.
//!
//! Whoever can edit the namespace can forge all of it. It is input for a run, and never authority.

mod contents;
mod draft;
mod index;
mod keeping;
mod store;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use contents::{Contents, LookedUp};
pub(super) use draft::Draft;
pub(crate) use index::{Facts, Index, Revision, Summary};
pub(super) use keeping::Keeper;
pub(crate) use store::{Store, secret_names};

const FORMAT: u64 = 1;
const DEFAULT_REVISIONS: usize = 10;
/// As many as the index has room for.
pub(crate) const MOST_REVISIONS: u8 = 40;

#[derive(Clone, Default)]
pub(crate) struct HistoryOptions {
    /// How many revisions are kept.
    pub most: Option<u8>,
    pub rollback: Option<Arc<Replay>>,
    /// Whether runs come about with nobody asking for each, as an Automation's and a stack's do.
    pub is_routine: bool,
}

/// What makes a rollback repeat a revision.
pub(crate) struct Replay {
    pub revision: Revision,
    pub lookups: Vec<LookedUp>,
    /// The newest revision when this one was chosen.
    pub latest: Summary,
}
