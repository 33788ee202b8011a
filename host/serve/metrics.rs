//! Counters in Prometheus' text format. No label holds anything that a tenant chose.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;

use crate::base::{
    error::{Error, ErrorKind},
    limits::Limit,
    share::Pool,
};

const BUCKETS: [f64; 8] = [0.05, 0.25, 1.0, 5.0, 30.0, 120.0, 600.0, 3600.0];

#[derive(Clone, Default)]
pub(super) struct Metrics {
    pub ready: Arc<AtomicBool>,
    pub leader: Arc<AtomicBool>,
    counts: Arc<Mutex<Counts>>,
}

#[derive(Default)]
struct Counts {
    /// Failed, then succeeded.
    runs: [u64; 2],
    reconciles: [u64; 2],
    within: [u64; BUCKETS.len()],
    seconds: f64,
    denied_calls: u64,
    denied_runs: u64,
    limits: BTreeMap<&'static str, u64>,
}

impl Metrics {
    pub fn count_run(&self, succeeded: bool, took: Duration) {
        let (mut counts, seconds) = (self.counts.lock(), took.as_secs_f64());
        counts.runs[usize::from(succeeded)] += 1;
        counts.seconds += seconds;
        counts
            .within
            .iter_mut()
            .zip(BUCKETS)
            .for_each(|(count, bound)| *count += u64::from(seconds <= bound));
    }

    pub fn count_reconcile(&self, failure: Option<&Error>) {
        self.counts.lock().reconciles[usize::from(failure.is_none())] += 1;
        failure
            .into_iter()
            .for_each(|error| self.count_error(error));
    }

    pub fn count_denial(&self) {
        self.counts.lock().denied_calls += 1;
    }

    pub fn count_error(&self, error: &Error) {
        let mut counts = self.counts.lock();
        counts.denied_runs += u64::from(error.kind() == ErrorKind::Denied);
        error
            .limit
            .into_iter()
            .for_each(|limit| *counts.limits.entry(limit).or_default() += 1);
    }

    pub fn render(&self, pool: &Pool) -> String {
        let (counts, mut text) = (self.counts.lock(), String::new());
        let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, f64)>| {
            text += &format!("# HELP kubehost_{name} {help}\n# TYPE kubehost_{name} {kind}\n");
            samples
                .into_iter()
                .for_each(|(rest, value)| text += &format!("kubehost_{name}{rest} {value}\n"));
        };
        let by = |label: &str, values: &[(&str, u64)]| {
            values
                .iter()
                .map(|(value, count)| (format!("{{{label}=\"{value}\"}}"), *count as f64))
                .collect()
        };
        let results = |[failed, succeeded]: [u64; 2]| {
            by("result", &[("failed", failed), ("succeeded", succeeded)])
        };
        let plain = |value: usize| vec![(String::new(), value as f64)];
        let total = counts.runs.iter().sum::<u64>() as f64;
        let buckets = BUCKETS
            .iter()
            .zip(counts.within)
            .map(|(bound, count)| (format!("_bucket{{le=\"{bound}\"}}"), count as f64));
        let totals = [
            ("_bucket{le=\"+Inf\"}", total),
            ("_sum", counts.seconds),
            ("_count", total),
        ]
        .map(|(rest, value)| (rest.into(), value));
        let limits: Vec<_> = Limit::names()
            .map(|name| (name, counts.limits.get(name).copied().unwrap_or(0)))
            .collect();

        family(
            "runs_total",
            "counter",
            "Runs that ended.",
            results(counts.runs),
        );
        family(
            "reconciles_total",
            "counter",
            "Reconciles that ended.",
            results(counts.reconciles),
        );
        family(
            "run_duration_seconds",
            "histogram",
            "How long runs took.",
            buckets.chain(totals).collect(),
        );
        family(
            "denials_total",
            "counter",
            "Refused calls, and runs that ended refused.",
            by(
                "of",
                &[("call", counts.denied_calls), ("run", counts.denied_runs)],
            ),
        );
        family(
            "limits_hit_total",
            "counter",
            "Runs and reconciles that went past a limit.",
            by("limit", &limits),
        );
        family(
            "queue_depth",
            "gauge",
            "Runs and reconciles that wait for their turn.",
            plain(pool.waiting()),
        );
        family(
            "plugin_memory_bytes",
            "gauge",
            "Memory charged to plugins.",
            plain(pool.memory_in_use()),
        );
        family(
            "leader",
            "gauge",
            "Whether this replica leads.",
            plain(self.leader.load(Ordering::Relaxed).into()),
        );
        text
    }
}
