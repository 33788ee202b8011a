//! The Lease, by which the runs of one release take turns.

use std::time::{Duration, Instant};

use crate::{releases::RECORD, support::*};

#[test]
fn a_second_run_waits_until_a_killed_ones_lease_expires() {
    let bench = bench();
    let mut first = bench.spawn(
        json!([
            bench.applies(&["a"])[0],
            ["print", "holding"],
            ["sleep", FOREVER]
        ]),
        "",
    );
    first.until_it_says("holding");
    let mut second = bench.spawn(bench.applies(&["b"]), "");
    second.until_it_says(&format!("/{}/", first.id()));
    assert_eq!(bench.config_maps(), ["a", RECORD]);
    let killed = Instant::now();
    drop(first);
    second.finish().expect(0, &["waiting for"]);
    assert!(killed.elapsed() < Duration::from_secs(15));
}

#[test]
fn a_lease_that_keeps_slipping_away_is_not_asked_for_in_a_tight_loop() {
    let proxy = Proxy::start(&SHARED, |request| {
        if request.starts_with("PATCH") && request.contains("/leases/") {
            Fault::Refuse(409)
        } else {
            Fault::None
        }
    });
    let bench = bench().through(&proxy);
    bench
        .probe(bench.applies(&["a"]), "--timeout 3s")
        .expect(4, &["3s"]);
    let attempts = proxy
        .requests()
        .iter()
        .filter(|request| request.starts_with("PATCH"))
        .count();
    assert!((2..=31).contains(&attempts), "{attempts}");
}

#[test]
fn a_run_that_loses_its_lease_stops_writing() {
    let bench = bench();
    let go = bench.config_map("go", json!({}));
    let calls = json!([
        ["print", "begin"],
        ["wait.exists", at(&go)],
        bench.applies(&["late"])[0]
    ]);
    let mut first = bench.spawn(calls, "--lease-seconds 1");
    first.until_it_says("it does not exist");
    first.signaller(19)();
    bench.probe(json!([["kube.apply", go]]), "").ok();
    first.signaller(18)();
    first.finish().expect(1, &["lost Lease", "stopped writing"]);
    assert_eq!(bench.config_maps(), ["go", RECORD]);
}

/// The Lease is taken while the task starts, and so before that has read the source.
#[test]
fn bad_source_leaves_no_lease_behind() {
    let proxy = Proxy::start(&SHARED, |request| {
        if request.starts_with("PATCH") && request.contains("/leases/") {
            Fault::Delay(Duration::from_millis(100))
        } else {
            Fault::None
        }
    });
    let bench = bench().through(&proxy);
    bench.files.write("web.yaml", "a: [");
    bench.cmd("install web web.yaml").expect(2, &["web.yaml"]);
    let mut about_leases = proxy.requests();
    about_leases.retain(|request| request.contains("/leases/"));
    assert!(about_leases.last().unwrap().starts_with("DELETE"));
}

#[test]
fn bad_source_is_named_while_another_run_has_the_lease() {
    let bench = bench();
    let spec = json!({"holderIdentity": "another", "leaseDurationSeconds": 3600});
    let lease = json!({"spec": spec});
    let name = "kubehost.release.web";
    bench
        .api
        .apply(&bench.object("coordination.k8s.io/v1", "Lease", name, lease));
    bench.files.write("web.yaml", "a: [");
    bench.cmd("install web web.yaml").expect(2, &["web.yaml"]);
}
