//! What the user is told while a wait drags and when it fails. The controllers are real, and the
//! kubelet is the stand-in.

use testbed::kubelet::LOG;

use crate::support::*;

const LAST_WORDS: &str = "cannot reach the database";

/// Calls that apply an object and wait for it.
fn roll_out(object: &Value, timeout: &str) -> Value {
    json!([["kube.apply", object], ["wait.ready", at(object), {"timeout": timeout}]])
}

/// A workload whose container prints `log` and crashes.
fn crashing(bench: &Bench, kind: &str, log: &str) -> Value {
    let mut workload = bench.workload(kind, "web", "web:crash");
    workload["spec"]["template"]["metadata"]["annotations"] = json!({LOG: log});
    workload
}

fn crashing_pod(bench: &Bench) -> Value {
    let template = crashing(bench, "Job", LAST_WORDS)["spec"]["template"].take();
    bench.object("v1", "Pod", "web", template)
}

/// The final error, without the progress before it.
fn error_of(finished: &Finished) -> &str {
    finished.stderr.split_once("error: ").unwrap().1
}

/// A Deployment whose Pod has already failed to pull its image.
fn unpullable(bench: &Bench) -> Value {
    let deployment = bench.workload("Deployment", "web", "web:unpullable");
    bench.api.apply(&deployment);
    eventually("the pull has failed", || {
        json!(bench.api.list(&bench.path("pods")))
            .to_string()
            .contains("ImagePullBackOff")
    });
    deployment
}

fn permit_only_jobs(bench: &Bench) {
    let rule = json!({
        "verbs": ["apply"],
        "group": "batch",
        "kind": "Job",
        "plural": "jobs",
        "namespaces": [bench.ns],
    });
    bench.permit(json!({"kube": [rule]}));
}

/// Runs a failing Job under a policy that denies this.
fn fail_denying(bench: &Bench, rule: Value) -> Finished {
    let job = crashing(bench, "Job", LAST_WORDS);
    permit_only_jobs(bench);
    let policy = json!({"formatVersion": 1, "allow": everything(), "deny": {"kube": [rule]}});
    bench.files.write("policy.json", policy.to_string());
    bench
        .probe(roll_out(&job, "2m"), "--policy policy.json")
        .expect(1, &["BackoffLimitExceeded"])
}

#[test]
fn a_timeout_names_the_image_that_cannot_be_pulled() {
    let bench = bench_with_workloads();
    let calls = json!([["wait.ready", at(&unpullable(&bench)), {"timeout": "1s"}]]);
    let failed = bench.probe(calls, "").expect(4, &[]);
    let cause = "container \"main\" is waiting (ImagePullBackOff)";
    assert!(error_of(&failed).contains(cause), "{}", failed.stderr);
}

#[test]
fn the_runs_timeout_names_the_cause_too() {
    let bench = bench_with_workloads();
    let calls = json!([["wait.ready", at(&unpullable(&bench))]]);
    let failed = bench.probe(calls, "--timeout 12s").expect(4, &[]);
    let error = error_of(&failed);
    assert!(error.contains("ImagePullBackOff"), "{}", failed.stderr);
}

#[test]
fn the_plugin_sees_no_cause() {
    let bench = bench_with_workloads();
    let calls = json!([["wait.ready", at(&unpullable(&bench)), {"timeout": "1s"}]]);
    let result = bench.results(calls, "").remove(0);
    assert_eq!(result["error"], "Timeout");
    assert!(!result.to_string().contains("Pull"), "{result}");
}

#[test]
fn a_wait_outlasts_a_crash_loop_that_it_has_told_of() {
    let bench = bench_with_workloads();
    let deployment = crashing(&bench, "Deployment", LAST_WORDS);
    let mut running = bench.spawn(roll_out(&deployment, "5m"), "");
    running.until_it_says("container \"main\" keeps crashing, with code 1");
    running.until_it_says(LAST_WORDS);
    bench
        .api
        .apply(&bench.workload("Deployment", "web", "web:1"));
    running.finish().ok();
}

#[test]
fn a_failing_probe_is_told_from_the_pods_events() {
    let bench = bench_with_workloads();
    let deployment = bench.workload("Deployment", "web", "web:unready");
    bench
        .spawn(roll_out(&deployment, "5m"), "")
        .until_it_says("Unhealthy: Readiness probe failed");
}

#[test]
fn a_pod_that_cannot_be_made_is_told_from_the_workloads_events() {
    let bench = bench_with_workloads();
    let mut job = bench.workload("Job", "web", "web:1");
    job["spec"]["template"]["spec"]["serviceAccountName"] = "absent".into();
    bench
        .spawn(roll_out(&job, "5m"), "")
        .until_it_says("serviceaccount \"absent\" not found");
}

#[test]
fn a_malformed_image_name_ends_the_wait() {
    let bench = bench_with_workloads();
    let deployment = bench.workload("Deployment", "web", "WEB:1");
    let failed = bench.probe(roll_out(&deployment, "5m"), "").expect(1, &[]);
    let error = error_of(&failed);
    assert!(error.contains("InvalidImageName"), "{}", failed.stderr);
}

#[test]
fn a_malformed_image_name_that_the_run_has_replaced_does_not() {
    let bench = bench_with_workloads();
    let broken = bench.workload("Deployment", "web", "WEB:1");
    bench.probe(roll_out(&broken, "5m"), "").expect(1, &[]);
    // The old Pod stays for as long as the new one is not ready.
    let slow = bench.workload("Deployment", "web", "web:unready");
    bench
        .probe(roll_out(&slow, "4s"), "")
        .expect(4, &["timed out"]);
}

#[test]
fn a_failed_job_shows_its_log() {
    let bench = bench_with_workloads();
    let job = crashing(&bench, "Job", LAST_WORDS);
    bench
        .probe(roll_out(&job, "2m"), "")
        .expect(1, &["exited with code 1", LAST_WORDS]);
}

#[test]
fn a_failed_job_ends_a_wait_for_its_completion() {
    let bench = bench_with_workloads();
    let job = bench.api.apply(&crashing(&bench, "Job", LAST_WORDS));
    bench
        .probe(
            json!([["wait.condition", at(&job), "Complete", "True", {"timeout": "2m"}]]),
            "",
        )
        .expect(1, &["BackoffLimitExceeded", LAST_WORDS]);
}

#[test]
fn a_failed_pod_ends_a_wait_for_its_success() {
    let bench = bench_with_workloads();
    let pod = bench.api.apply(&crashing_pod(&bench));
    let calls = json!([["wait.field", at(&pod), "/status/phase", "Succeeded", {"timeout": "2m"}]]);
    bench
        .probe(calls, "")
        .expect(1, &["the Pod has failed", LAST_WORDS]);
}

#[test]
fn a_failed_pod_that_counts_as_done_shows_its_log() {
    let bench = bench_with_workloads();
    bench
        .probe(roll_out(&crashing_pod(&bench), "2m"), "")
        .expect(0, &["not successfully", LAST_WORDS]);
}

#[test]
fn the_record_gets_the_cause_without_the_log() {
    let bench = bench_with_workloads();
    let job = crashing(&bench, "Job", LAST_WORDS);
    bench.probe(roll_out(&job, "2m"), "").expect(1, &[]);
    let message = bench.cmd("status probe -o json").json()["lastRun"]["message"].to_string();
    assert!(message.contains("exited with code 1"), "{message}");
    assert!(!message.contains(LAST_WORDS), "{message}");
}

#[test]
fn a_secret_that_the_pod_uses_is_masked_in_its_log() {
    let bench = bench_with_workloads();
    bench.api.apply(&bench.secret("login", CANARY));
    let mut job = crashing(&bench, "Job", &format!("wrong password {CANARY}"));
    job["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"secretRef": {"name": "login"}}]);
    let failed = bench
        .probe(roll_out(&job, "2m"), "-v")
        .expect(1, &["wrong password [redacted]"]);
    assert_no_canary(&failed.stderr);
}

#[test]
fn a_log_cannot_steer_the_terminal() {
    let bench = bench_with_workloads();
    let job = crashing(&bench, "Job", "\u{1b}[2Jerror: forged");
    bench
        .probe(roll_out(&job, "2m"), "")
        .expect(1, &["    > error: forged"]);
}

#[test]
fn a_policy_that_denies_logs_leaves_the_pods_state() {
    let rule = json!({"verbs": ["get"], "kind": "Pod", "subresource": "log"});
    let said = fail_denying(&bench_with_workloads(), rule).stderr;
    assert!(said.contains("exited with code 1"), "{said}");
    assert!(!said.contains(LAST_WORDS), "{said}");
}

#[test]
fn a_policy_that_denies_pods_keeps_the_host_from_reading_them() {
    let bench = bench_with_workloads();
    let proxy = Proxy::start(&WITH_WORKLOADS, |_| Fault::None);
    let rule = json!({"verbs": ["get"], "kind": "Pod"});
    fail_denying(&bench.through(&proxy), rule);
    let requests = proxy.requests();
    assert!(requests.iter().any(|line| line.contains("/events")));
    assert!(!requests.iter().any(|line| line.contains("/pods")));
}

#[test]
fn a_missing_right_only_shortens_the_message() {
    let bench = bench_with_workloads();
    permit_only_jobs(&bench);
    let job = crashing(&bench, "Job", LAST_WORDS);
    let said = bench
        .probe(roll_out(&job, "2m"), &bench.least_rights("probe.wasm"))
        .expect(1, &["BackoffLimitExceeded"])
        .stderr;
    assert!(!said.contains("forbidden"), "{said}");
    assert!(!said.contains("exited with"), "{said}");
}
