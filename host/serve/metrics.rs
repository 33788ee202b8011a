//! The server's metrics. No label holds anything that a tenant chose.

use std::{fmt, time::Duration};

use prometheus_client::{
    encoding::{EncodeMetric, MetricEncoder, text},
    metrics::{MetricType, TypedMetric, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};

use crate::base::{
    error::{Error, ErrorKind},
    limits::Limit,
    share::{Charge, Pool},
};

const SECONDS_BUCKETS: [f64; 8] = [0.05, 0.25, 1.0, 5.0, 30.0, 120.0, 600.0, 3600.0];

/// A counter whose `# TYPE` line has its whole name, as Prometheus' own text format wants. The
/// library's follows OpenMetrics, where `_total` is on the samples alone.
#[derive(Debug, Default)]
struct Counter(Gauge);

impl TypedMetric for Counter {
    const TYPE: MetricType = MetricType::Counter;
}

impl EncodeMetric for Counter {
    fn encode(&self, encoder: MetricEncoder<'_>) -> fmt::Result {
        self.0.encode(encoder)
    }

    fn metric_type(&self) -> MetricType {
        Self::TYPE
    }
}

/// Counters that one label tells apart.
struct Counters {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Counters {
    /// Each value is there from the start, so that a rate can be taken of its first increase.
    fn new(label: &'static str, values: impl IntoIterator<Item = &'static str>) -> Self {
        let counters = Self {
            label,
            family: Family::default(),
        };
        for value in values {
            counters.add(value, 0);
        }
        counters
    }

    fn add(&self, value: &'static str, amount: i64) {
        self.family
            .get_or_create(&[(self.label, value)])
            .0
            .inc_by(amount);
    }
}

fn result(succeeded: bool) -> &'static str {
    if succeeded { "succeeded" } else { "failed" }
}

pub(super) struct Metrics {
    registry: Registry,
    pool: Pool,
    runs: Counters,
    reconciles: Counters,
    denials: Counters,
    limits_hit: Counters,
    run_duration: Histogram,
    queue_depth: Gauge,
    plugin_memory: Gauge,
    automation_memory: Gauge,
    leader: Gauge,
}

/// Memory that an Automation takes while it exists. The metrics show it apart from plugins'.
pub(super) struct AutomationCharge {
    _charge: Charge,
    bytes: i64,
    gauge: Gauge,
}

impl Drop for AutomationCharge {
    fn drop(&mut self) {
        self.gauge.dec_by(self.bytes);
    }
}

impl Metrics {
    pub fn new(pool: Pool) -> Self {
        let mut registry = Registry::with_prefix("kubehost");
        let mut counters = |name: &str, help: &str, counters: Counters| {
            registry.register(name, help, counters.family.clone());
            counters
        };
        let by_result = || Counters::new("result", [result(false), result(true)]);
        let runs = counters("runs_total", "Runs that ended", by_result());
        let reconciles = counters("reconciles_total", "Reconciles that ended", by_result());
        let denials = counters(
            "denials_total",
            "Refused calls, and runs that ended refused",
            Counters::new("of", ["call", "run"]),
        );
        let limits_hit = counters(
            "limits_hit_total",
            "Runs and reconciles that went past a limit",
            Counters::new("limit", Limit::names()),
        );
        let run_duration = Histogram::new(SECONDS_BUCKETS);
        registry.register(
            "run_duration_seconds",
            "How long runs took",
            run_duration.clone(),
        );
        let mut gauge = |name: &str, help: &str| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        };
        Self {
            queue_depth: gauge(
                "queue_depth",
                "Runs and reconciles that wait for their turn",
            ),
            plugin_memory: gauge(
                "plugin_memory_bytes",
                "Memory charged to plugins and their code",
            ),
            automation_memory: gauge("automation_memory_bytes", "Memory charged to Automations"),
            leader: gauge("leader", "Whether this replica leads"),
            registry,
            pool,
            runs,
            reconciles,
            denials,
            limits_hit,
            run_duration,
        }
    }

    pub fn set_leader(&self) {
        self.leader.set(1);
    }

    pub fn count_run(&self, succeeded: bool, took: Duration) {
        self.runs.add(result(succeeded), 1);
        self.run_duration.observe(took.as_secs_f64());
    }

    pub fn count_reconcile(&self, failure: Option<&Error>) {
        self.reconciles.add(result(failure.is_none()), 1);
        if let Some(error) = failure {
            self.count_error(error);
        }
    }

    pub fn count_denied_call(&self) {
        self.denials.add("call", 1);
    }

    pub fn count_error(&self, error: &Error) {
        if error.kind() == ErrorKind::Denied {
            self.denials.add("run", 1);
        }
        if let Some(limit) = error.limit {
            self.limits_hit.add(limit, 1);
        }
    }

    pub fn of_automation(&self, charge: Charge, bytes: usize) -> AutomationCharge {
        let bytes = bytes as i64;
        self.automation_memory.inc_by(bytes);
        AutomationCharge {
            _charge: charge,
            bytes,
            gauge: self.automation_memory.clone(),
        }
    }

    pub fn render(&self) -> String {
        let charged = self.pool.memory_in_use() as i64;
        self.plugin_memory
            .set((charged - self.automation_memory.get()).max(0));
        self.queue_depth.set(self.pool.waiting() as i64);
        let mut rendered = String::new();
        // Writing to a string cannot fail.
        let _ = text::encode_registry(&mut rendered, &self.registry);
        rendered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counter_is_typed_under_the_name_of_its_samples() {
        let metrics = Metrics::new(Pool::new(1, 1));
        metrics.count_run(true, Duration::ZERO);
        let rendered = metrics.render();
        assert!(
            rendered.contains("# TYPE kubehost_runs_total counter\n"),
            "{rendered}"
        );
        assert!(
            rendered.contains("kubehost_runs_total{result=\"succeeded\"} 1\n"),
            "{rendered}"
        );
    }

    #[test]
    fn counters_start_at_zero() {
        let rendered = Metrics::new(Pool::new(1, 1)).render();
        assert!(
            rendered.contains("kubehost_limits_hit_total{limit=\"memory\"} 0\n"),
            "{rendered}"
        );
    }
}
