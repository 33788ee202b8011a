//! The real controllers with the stand-in kubelet, on which other tests rely.

use crate::support::*;

/// Waits until the namespace's only Pod has this value at a JSON pointer, and gives that Pod.
#[track_caller]
fn pod_with(bench: &Bench, pointer: &str, value: &str) -> Value {
    let mut pod = Value::Null;
    eventually(&format!("a Pod has {value} at {pointer}"), || {
        pod = bench
            .api
            .list(&bench.path("pods"))
            .pop()
            .unwrap_or_default();
        pod.pointer(pointer).is_some_and(|found| found == value)
    });
    pod
}

fn has_event(bench: &Bench, text: &str) -> bool {
    let events = bench.api.list(&bench.path("events"));
    events
        .iter()
        .any(|event| event["message"].as_str().unwrap().contains(text))
}

#[test]
fn every_kind_of_workload_becomes_ready() {
    let bench = bench_with_workloads();
    let mut calls = Vec::new();
    for kind in ["Deployment", "StatefulSet", "DaemonSet", "Job"] {
        let workload = bench.workload(kind, &kind.to_lowercase(), "web:1");
        calls.push(json!(["kube.apply", workload]));
        calls.push(json!(["wait.ready", at(&workload), {"timeout": "2m"}]));
    }
    bench.probe(calls.into(), "").ok();
    let pods = bench.api.list(&bench.path("pods"));
    let phases: Vec<_> = pods.iter().map(|pod| &pod["status"]["phase"]).collect();
    assert_eq!(phases, ["Running", "Running", "Succeeded", "Running"]);
}

#[test]
fn a_deleted_workload_takes_its_pods_along() {
    let bench = bench_with_workloads();
    let deployment = bench
        .api
        .apply(&bench.workload("Deployment", "web", "web:1"));
    pod_with(&bench, "/status/phase", "Running");
    bench.api.delete(&path_of(&deployment));
    eventually("the Pod is gone", || {
        bench.api.list(&bench.path("pods")).is_empty()
    });
}

#[test]
fn an_unpullable_image_backs_off() {
    let bench = bench_with_workloads();
    bench
        .api
        .apply(&bench.workload("Deployment", "web", "web:unpullable"));
    let reason = "/status/containerStatuses/0/state/waiting/reason";
    let pod = pod_with(&bench, reason, "ImagePullBackOff");
    assert_eq!(pod["status"]["phase"], "Pending");
    assert!(has_event(&bench, "Failed to pull image \"web:unpullable\""));
}

#[test]
fn the_annotation_makes_a_container_crash() {
    let bench = bench_with_workloads();
    let mut deployment = bench.workload("Deployment", "web", "web:1");
    deployment["spec"]["template"]["metadata"]["annotations"] =
        json!({testbed::kubelet::BEHAVIOUR: "crash"});
    bench.api.apply(&deployment);
    pod_with(
        &bench,
        "/status/containerStatuses/0/state/waiting/reason",
        "CrashLoopBackOff",
    );
    assert!(has_event(
        &bench,
        "Back-off restarting failed container main"
    ));
}

#[test]
fn a_crashing_init_container_keeps_the_pod_pending() {
    let bench = bench_with_workloads();
    let mut deployment = bench.workload("Deployment", "web", "web:1");
    deployment["spec"]["template"]["spec"]["initContainers"] =
        json!([{"name": "migrate", "image": "web:crash"}]);
    bench.api.apply(&deployment);
    let reason = "/status/initContainerStatuses/0/state/waiting/reason";
    let pod = pod_with(&bench, reason, "CrashLoopBackOff");
    assert_eq!(pod["status"]["phase"], "Pending");
}

#[test]
fn a_job_whose_container_crashes_fails() {
    let bench = bench_with_workloads();
    let job = bench.workload("Job", "migrate", "web:crash");
    let calls = json!([["kube.apply", job], ["wait.ready", at(&job), {"timeout": "2m"}]]);
    bench.probe(calls, "").expect(1, &["BackoffLimitExceeded"]);
}

#[test]
fn roles_are_aggregated() {
    let admin = "/apis/rbac.authorization.k8s.io/v1/clusterroles/admin";
    eventually("the role admin has rules", || {
        WITH_WORKLOADS.api.get(admin)["rules"][0].is_object()
    });
}
