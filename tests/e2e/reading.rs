//! Lists, watches and waits, where the cluster makes them hard.

use std::time::Duration;

use crate::support::*;

#[test]
fn a_wait_ends_at_once_where_nothing_will_happen_by_itself() {
    let bench = bench();
    let class = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": bench.ns},
        "provisioner": "test.dev/disk",
        "volumeBindingMode": "WaitForFirstConsumer",
    });
    let spec = json!({
        "storageClassName": bench.ns,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    });
    let claim = bench.object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}));
    let paused = with(
        &bench.workload("Deployment", "web", "web:1"),
        json!({"spec": {"paused": true}}),
    );
    let suspended = with(
        &bench.workload("Job", "job", "job:1"),
        json!({"spec": {"suspend": true}}),
    );
    let mut calls = vec![json!(["kube.apply-all", [class, claim, paused, suspended]])];
    for object in [&claim, &paused, &suspended] {
        calls.push(json!(["wait.ready", at(object)]));
    }
    let reasons = [
        "when a Pod first uses it",
        "it is paused",
        "it is suspended",
    ];
    bench
        .probe(calls.into(), "--timeout 2m")
        .expect(0, &reasons);
    assert!(
        !bench
            .cmd("status probe")
            .expect(0, &reasons)
            .stdout
            .contains("pending")
    );
}

#[test]
fn a_wait_shows_why_pods_are_refused() {
    let bench = bench_with_workloads();
    let web = with(
        &bench.workload("Deployment", "web", "web:1"),
        json!({"spec": {"template": {"spec": {"serviceAccountName": "missing"}}}}),
    );
    let mut running = bench.spawn(json!([["kube.apply", web], ["wait.ready", at(&web)]]), "");
    running.until_it_says("serviceaccount \"missing\" not found");
    drop(running);
    bench
        .probe(json!([["wait.ready", at(&web), {"timeout": "1s"}]]), "")
        .expect(4, &["ReplicaFailure=True", "missing"]);
}

#[test]
fn a_wait_gives_up_on_a_pod_that_crashes() {
    let bench = bench_with_workloads();
    let pod = bench.object(
        "v1",
        "Pod",
        "p",
        json!({"spec": {"containers": [{"name": "main", "image": "web:crash"}]}}),
    );
    bench
        .probe(
            json!([["kube.apply", pod], ["wait.ready", at(&pod)]]),
            "--timeout 2m",
        )
        .expect(1, &["gave up", "CrashLoopBackOff"]);
}

#[test]
fn the_ready_timeout_covers_a_group_that_answers_503() {
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |line| {
        if line.contains("/apis/test.dev/") {
            Fault::Refuse(503)
        } else {
            Fault::None
        }
    });
    let calls = json!([["kube.apply", bench.widget("w", json!({})), {"readyTimeout": "1s"}]]);
    bench
        .through(&proxy)
        .probe(calls, "--timeout 50s")
        .expect(4, &["waiting for the API test.dev/v1"]);
}

#[test]
fn a_list_whose_token_has_expired_starts_again() {
    let bench = bench();
    // One page holds 25 records.
    for index in 0..26 {
        let labels = json!({"metadata": {"labels": {"release.kubehost.dev/record": "true"}}});
        bench.api.apply(&with(
            &bench.config_map(&format!("kubehost.release.r{index}"), json!({})),
            labels,
        ));
    }
    let mut has_expired = false;
    let proxy = Proxy::start(&SHARED, move |line| {
        if line.contains("continue=") && !std::mem::replace(&mut has_expired, true) {
            Fault::Refuse(410)
        } else {
            Fault::None
        }
    });
    let listed = bench.through(&proxy).cmd("list -o json").json();
    assert_eq!(listed["releases"].as_array().unwrap().len(), 26);
    assert_eq!(
        proxy
            .requests()
            .iter()
            .filter(|line| line.contains("continue="))
            .count(),
        2
    );
}

#[test]
fn a_page_that_is_too_large_is_taken_in_smaller_ones() {
    let bench = bench();
    for index in 0..10 {
        bench
            .api
            .apply(&bench.config_map(&format!("c{index}"), json!({"k": "x".repeat(10_000)})));
    }
    let page = bench
        .results(
            json!([["kube.list", ["v1", "ConfigMap"]]]),
            "--limit valueSize=90Ki",
        )
        .remove(0);
    assert_eq!(page["ok"]["items"].as_array().unwrap().len(), 7);
    assert!(page["ok"]["next"].is_string());
}

#[test]
fn a_watch_that_is_cut_resumes_without_a_list() {
    let bench = bench();
    let mut faults = vec![
        Fault::Reset,
        Fault::Refuse(503),
        Fault::Cut(Duration::from_millis(100)),
    ];
    let proxy = Proxy::start(&SHARED, move |line| match line.contains("watch=true") {
        true => faults.pop().unwrap_or(Fault::None),
        false => Fault::None,
    });
    let count = |watches| {
        let requests = proxy.requests();
        let of_object = requests
            .iter()
            .filter(|line| line.contains("fieldSelector"));
        of_object
            .filter(|line| line.contains("watch=true") == watches)
            .count()
    };
    let awaited = bench.config_map("late", json!({}));
    let running = bench
        .through(&proxy)
        .spawn(json!([["wait.exists", at(&awaited)]]), "");
    eventually("the fourth watch", || count(true) == 4);
    bench.api.apply(&awaited);
    running.finish().ok();
    assert_eq!(count(false), 1);
}
