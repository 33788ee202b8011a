//! The hypervisor-sync plugin.

use crate::support::*;

const HYPERVISORS: &str = "/apis/kvm.cloud.sap/v1/hypervisors";

fn plane() -> ControlPlane {
    let plane = ControlPlane::start(Options::default());
    crds::install(&plane.api, "kvm.cloud.sap");
    plane
}

fn terminating(reason: &str) -> Value {
    json!({
        "status": {
            "conditions": [
                {
                    "type": "Terminating",
                    "status": "True",
                    "reason": reason,
                    "message": "Node is terminating",
                },
            ],
        },
    })
}

#[test]
fn once_converges_in_one_run() {
    let plane = plane();
    let bench = bench_on(&plane);
    let api = &plane.api;
    let addresses = json!([
        {"type": "InternalIP", "address": "10.0.0.1"},
        {"type": "InternalIP", "address": "fd00::1"},
    ]);
    let metadata = json!({
        "labels": {"topology.kubernetes.io/zone": "a"},
        "annotations": {"nova.openstack.cloud.sap/custom-traits": "x, y"},
    });
    let dual = api.apply(&node(
        "dual",
        json!({"metadata": metadata, "status": {"addresses": addresses}}),
    ));
    api.apply(&node("unlabelled", json!({"metadata": {"labels": null}})));
    let reasons = ["", "has spaces", "Drained", "ends:", "9", &"A".repeat(1025)];
    for (index, reason) in reasons.iter().enumerate() {
        api.apply(&node(&format!("ending-{index}"), terminating(reason)));
    }

    assert_eq!(
        bench
            .cmd("run hypervisor-sync --dry-run")
            .ok()
            .stdout
            .matches("would create")
            .count(),
        7
    );
    assert!(api.list(HYPERVISORS).is_empty());
    let run = format!(
        "run hypervisor-sync --once -o json {}",
        bench.least_rights("hypervisor-sync")
    );
    assert_eq!(
        bench.cmd(&format!("{run} --record tests/one.yaml")).json(),
        json!({"reconciled": 7})
    );
    bench
        .run("test --plugin hypervisor-sync")
        .expect(0, &["1 passed"]);
    let hypervisor = api.get(&format!("{HYPERVISORS}/dual"));
    assert_eq!(
        hypervisor["spec"],
        json!({
            "highAvailability": true,
            "installCertificate": true,
            "lifecycleEnabled": false,
            "evacuateOnReboot": false,
            "skipTests": false,
            "reboot": false,
            "createCertManagerCertificate": false,
            "aggregates": [],
            "customTraits": ["x", "y"],
            "allowedProjects": [],
        })
    );
    let owner = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "name": "dual",
        "uid": dual["metadata"]["uid"],
        "blockOwnerDeletion": true,
    });
    assert_eq!(
        (
            &hypervisor["metadata"]["ownerReferences"],
            &hypervisor["status"]["internalIp"]
        ),
        (&json!([owner]), &json!("10.0.0.1"))
    );
    assert_eq!(
        hypervisor["metadata"]["managedFields"][0]["manager"],
        "hypervisor"
    );
    let reason = |index| {
        api.get(&format!("{HYPERVISORS}/ending-{index}"))["status"]["conditions"][1]["reason"]
            .clone()
    };
    assert_eq!(
        [0, 1, 2, 5].map(reason),
        ["Terminating", "Terminating", "Drained", "Terminating"]
    );

    let proxy = Proxy::start(&plane, |_| Fault::None);
    bench.through(&proxy).cmd(&run).ok();
    assert!(
        proxy
            .requests()
            .iter()
            .all(|line| line.starts_with("GET") && !line.contains("/dual")),
        "{:?}",
        proxy.requests()
    );
}

#[test]
fn a_hypervisor_that_the_selector_hid_is_updated() {
    let plane = plane();
    let bench = bench_on(&plane);
    let api = &plane.api;
    api.apply(&node("dual", json!({})));
    api.apply(&node("other", json!({})));
    let run = "run hypervisor-sync --once -o json";
    bench.cmd(run).ok();
    api.patch(
        "/api/v1/nodes/dual",
        json!({"metadata": {"labels": {"team": "a"}}}),
    );
    assert_eq!(
        bench
            .cmd(&format!("{run} --set labelSelector=team=a"))
            .json(),
        json!({"reconciled": 1})
    );
    assert_eq!(
        api.names(&format!("{HYPERVISORS}?labelSelector=team%3Da")),
        ["dual"]
    );
}

#[test]
fn a_bad_selector_is_bad_input() {
    bench()
        .cmd("run hypervisor-sync --once --set labelSelector==x")
        .expect(2, &["not a label selector"]);
}

#[test]
fn it_follows_a_node_through_its_life_whoever_interferes() {
    let plane = plane();
    plane.collect_garbage();
    let bench = bench_on(&plane);
    let api = &plane.api;
    let path = format!("{HYPERVISORS}/n");
    let rival = api.clone();
    let status_path = format!("{path}/status");
    let mut raced = false;
    let other = json!({
        "type": "Other",
        "status": "True",
        "reason": "Theirs",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let theirs = json!({"status": {"conditions": [other]}});
    let proxy = Proxy::start(&plane, move |line| {
        if line.contains("/n/status") && !std::mem::replace(&mut raced, true) {
            rival.patch(&status_path, theirs.clone());
        }
        Fault::None
    });
    let running = bench
        .through(&proxy)
        .start("run hypervisor-sync --audit-log audit");
    api.apply(&node(
        "n",
        json!({"metadata": {"labels": {"topology.kubernetes.io/zone": "a"}}}),
    ));
    let zone = || api.get(&path)["metadata"]["labels"]["topology.kubernetes.io/zone"].clone();
    eventually("created", || zone() == "a");
    api.delete(&path);
    eventually("recreated", || zone() == "a");
    api.patch(
        &path,
        json!({"metadata": {"labels": {"topology.kubernetes.io/zone": "edited"}}}),
    );
    eventually("repaired", || zone() == "a");
    api.patch("/api/v1/nodes/n/status", terminating("Drained"));
    eventually("conditions", || {
        api.get(&path)["status"]["conditions"][2]["type"] == "Terminating"
    });
    assert_eq!(api.get(&path)["status"]["conditions"][0], other);
    assert!(bench.files.read("audit").contains(r#""reason":"Conflict""#));
    api.delete("/api/v1/nodes/n");
    eventually("collected", || api.get(&path).is_null());
    running.signaller(15)();
    running.finish().ok();
}

#[test]
fn it_catches_up_after_the_server_was_down() {
    let plane = plane();
    let bench = bench_on(&plane);
    let api = &plane.api;

    let mut running = bench.start("run hypervisor-sync");
    running.until_it_says("watching");
    plane.kill_server();
    running.until_it_says("cannot reach");
    // Held still, so that the change falls into the gap of its watches.
    running.signaller(19)();
    plane.start_server();
    api.apply(&node("late", json!({})));
    running.signaller(18)();
    eventually("caught up", || api.names(HYPERVISORS) == ["late"]);
}
