//! Evictions and logs, and the examples `drain` and `migration`.

use super::*;

fn on_pods(verb: &str, subresource: &str) -> Value {
    json!({"kube": [{"verbs": [verb], "kind": "Pod", "plural": "pods", "subresource": subresource}]})
}

/// A Node of the namespace's name with one ready Pod, which a budget protects. The eviction API is
/// the real one. The test writes the statuses that a kubelet and the disruption controller would.
struct Protected {
    bench: Bench,
    pod: Value,
    budget: Value,
}

impl Protected {
    fn new() -> Self {
        let bench = bench();
        let api = &bench.api;
        api.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": bench.ns}}));
        api.apply(&bench.object("v1", "ServiceAccount", "default", json!({})));
        let labels = json!({"app": "web"});
        let spec =
            json!({"nodeName": bench.ns, "containers": [{"name": "main", "image": "web:1"}]});
        let pod = bench.object(
            "v1",
            "Pod",
            "web",
            json!({"metadata": {"labels": labels}, "spec": spec}),
        );
        api.apply(&pod);
        let ready =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        bench.patch_as("kubelet", &pod, "/status", json!({"status": ready}));
        let spec = json!({"minAvailable": 1, "selector": {"matchLabels": labels}});
        let budget = bench.object(
            "policy/v1",
            "PodDisruptionBudget",
            "keep-one",
            json!({"spec": spec}),
        );
        api.apply(&budget);
        bench.permit_day_two(on_pods("create", "eviction"));
        let protected = Self { bench, pod, budget };
        protected.allow(0);
        protected
    }

    fn allow(&self, disruptions: u32) {
        let status = json!({
            "observedGeneration": 1,
            "disruptionsAllowed": disruptions,
            "currentHealthy": 1 + disruptions,
            "desiredHealthy": 1,
            "expectedPods": 2,
        });
        self.bench.patch_as(
            "controller",
            &self.budget,
            "/status",
            json!({"status": status}),
        );
    }

    fn evict(&self, options: Value, flags: &str) -> Finished {
        self.bench
            .day_two(json!([["evict", "web", options]]), flags)
    }

    fn is_untouched(&self) -> bool {
        let metadata = &self.bench.live(&self.pod)["metadata"];
        metadata.is_object() && metadata["deletionTimestamp"].is_null()
    }

    fn drain(&self, flags: &str) -> Running {
        let ns = &self.bench.ns;
        let drain = format!(
            "{} --set node={ns} --set gracePeriod=0s",
            test_guest("drain")
        );
        let least = self.bench.least_rights(&drain);
        self.bench
            .start(&format!("run {drain} --trust -n {ns} {least} {flags}"))
    }
}

#[test]
fn a_drain_is_held_back_until_the_budget_gives_way() {
    let protected = Protected::new();
    let mut running = protected.drain("");
    running.until_it_says("a budget refuses");
    assert!(protected.is_untouched());
    protected.allow(1);
    running.finish().expect(0, &["evicted: 1"]);
    assert!(protected.bench.live(&protected.pod).is_null());
}

#[test]
fn a_drain_that_times_out_names_the_budget() {
    Protected::new()
        .drain("--set patience=300ms")
        .finish()
        .expect(4, &["waiting for a disruption budget", "keep-one"]);
}

#[test]
fn a_dry_run_of_a_drain_assumes_the_budget_and_evicts_nothing() {
    let protected = Protected::new();
    protected
        .drain("--dry-run")
        .finish()
        .expect(0, &["the disruption budget of Pod"]);
    protected.allow(1);
    protected.drain("--dry-run").finish().ok();
    assert!(protected.is_untouched());
}

#[test]
fn without_a_timeout_a_budget_refuses_at_once() {
    let protected = Protected::new();
    protected
        .evict(json!({}), "--record case.yaml")
        .expect(1, &["keep-one needs 1 healthy"]);
    let error = &testbed::yaml(&protected.bench.files.read("case.yaml"))[0]["calls"][0]["error"];
    assert_eq!(
        [&error["reason"], &error["retryable"]],
        [&json!("TooManyRequests"), &json!(true)]
    );
}

#[test]
fn an_eviction_has_its_grace_period_and_is_audited() {
    let protected = Protected::new();
    protected.allow(1);
    protected
        .evict(json!({"gracePeriod": "77s"}), "--audit-log audit.jsonl")
        .ok();
    assert_eq!(
        protected.bench.live(&protected.pod)["metadata"]["deletionGracePeriodSeconds"],
        77
    );
    assert_eq!(audited(&protected.bench), ["evict ok"]);
}

#[test]
fn a_rule_that_denies_deleting_pods_stops_an_eviction() {
    let protected = Protected::new();
    let deny = json!({"kube": [{"verbs": ["delete"], "kind": "Pod"}]});
    let policy = write_policy(
        &protected.bench,
        json!({"allow": on_pods("create", "eviction"), "deny": deny}),
    );
    protected
        .evict(json!({}), policy)
        .expect(3, &["may not evict Pod", "the policy denies it"]);
}

#[test]
fn a_ceiling_stops_the_eviction_of_a_foreign_pod() {
    let protected = Protected::new();
    protected.allow(1);
    let policy = write_policy(
        &protected.bench,
        json!({"allow": on_pods("create", "eviction"), "powers": {}}),
    );
    protected.evict(json!({}), policy).expect(3, &["foreign"]);
}

#[test]
fn a_wildcard_grants_neither_evictions_nor_logs() {
    let bench = bench();
    bench.permit_day_two(everything());
    for call in ["evict", "log"] {
        bench
            .day_two(json!([[call, "web"]]), "")
            .expect(3, &["does not ask for this"]);
    }
}

#[test]
fn a_log_is_cut_to_its_bounds() {
    let bench = bench_with_workloads();
    bench.permit_day_two(on_pods("get", "log"));
    bench.running_pod("web", "one\ntwo\nthree");
    let calls = json!([["log", "web", {"tailLines": 2, "limitBytes": 6}]]);
    assert_eq!(bench.day_two(calls, "").json(), json!(["two\nth"]));
}

#[test]
fn a_bound_past_the_limit_is_refused() {
    let bench = bench();
    bench.permit_day_two(on_pods("get", "log"));
    bench
        .day_two(json!([["log", "web", {"limitBytes": 5_000_000}]]), "")
        .expect(1, &["limitBytes must be"]);
}

fn migrate(image: &str) -> Finished {
    let bench = bench_with_workloads();
    let migration = format!(
        "{} --set version=2 --set image={image}",
        test_guest("migration")
    );
    let least = bench.least_rights(&migration);
    bench.cmd(&format!("run {migration} --trust {least}"))
}

#[test]
fn a_migration_shows_its_log() {
    migrate("migrate:2").expect(0, &["| migrate has started"]);
}

#[test]
fn a_migration_that_fails_shows_its_log_too() {
    migrate("migrate:crash").expect(1, &["| migrate has started", "\"migrate-2\" failed"]);
}
