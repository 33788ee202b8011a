//! Counts what a plugin asks of the cluster, against its limits.

use std::sync::atomic::{AtomicUsize, Ordering};

/// The counts of one call of an export.
#[derive(Default)]
pub(super) struct Meter {
    pub requests: Counter,
    pub objects: Counter,
    pub watches: Counter,
}

#[derive(Default)]
pub(super) struct Counter(AtomicUsize);

impl Counter {
    /// Gives the new total.
    pub fn add(&self, more: usize) -> usize {
        self.0.fetch_add(more, Ordering::Relaxed) + more
    }

    pub fn release_one(&self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
