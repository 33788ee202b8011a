//! An unreliable network and server.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{fulfillment, support::*};

#[test]
fn all_five_plugins_end_in_the_right_state_through_seeded_faults() {
    for seed in [1, 2] {
        let (_stand_ins, plane) = openshift(true);
        for group in crds::OTHERS {
            crds::install(&plane.api, group);
        }
        let mut random = StdRng::seed_from_u64(seed);
        let proxy = Proxy::start(&plane, move |line| match random.random_range(0..24) {
            0 => Fault::Refuse(429),
            1 => Fault::Refuse(500),
            2 => Fault::Refuse(503),
            3 => Fault::Reset,
            4 | 5 => Fault::LoseReply,
            6 if !line.contains("watch=true") => Fault::Stall,
            6..12 if line.contains("watch=true") => Fault::Cut(Duration::from_millis(100)),
            _ => Fault::None,
        });
        let bench = bench_on(&plane).through(&proxy);
        let api = &plane.api;
        fulfillment::write_record(&bench, json!({}));
        let status = json!({"addresses": [{"type": "InternalIP", "address": "10.0.0.1"}]});
        for index in 0..4 {
            api.apply(&node(&format!("n{index}"), json!({"status": status})));
        }
        let powervs = format!(
            "powervs-machines -f {} --set clusterID=demo --set apply=true",
            example("inputs/install-config.yaml")
        );
        let runs = [
            "servicemesh",
            "virtualization",
            "fulfillment -f record.json",
            "hypervisor-sync --once",
            &powervs,
        ];
        let runs =
            runs.map(|run| bench.start(&format!("run {run} -n {} --request-timeout 2s", bench.ns)));
        for running in runs {
            running.finish().ok();
        }

        let healthy = Bench {
            host: bench.env("KUBECONFIG", &plane.kubeconfig),
            ..bench.clone()
        };
        for (release, members) in [("servicemesh", 5), ("virtualization", 4), ("demo", 9)] {
            let status = healthy.cmd(&format!("status {release} -o json")).json();
            assert_eq!(
                status["members"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(|member| member["state"] == "ready")
                    .count(),
                members,
                "{status}"
            );
        }
        let mut secrets = api.list(&bench.path("secrets"));
        secrets.retain(|secret| secret["type"] != "kubehost.dev/revision");
        assert_eq!(
            (fulfillment::instances(&bench).len(), secrets.len()),
            (1, 1)
        );
        assert_eq!(
            api.list("/apis/kvm.cloud.sap/v1/hypervisors")
                .iter()
                .filter(|it| it["status"]["internalIp"] == "10.0.0.1")
                .count(),
            4
        );
    }
}

#[test]
fn a_create_is_repeated_only_when_it_cannot_have_happened() {
    let bench = bench();
    let times = Arc::new(Mutex::new(Vec::new()));
    let mut faults = vec![
        Fault::Stall,
        Fault::Refuse(503),
        Fault::LoseReply,
        Fault::Refuse(429),
    ];
    let noted = times.clone();
    let proxy = Proxy::start(&SHARED, move |line| {
        if !line.starts_with("POST") || !line.contains("/configmaps") {
            return Fault::None;
        }
        noted.lock().unwrap().push(Instant::now());
        faults.pop().unwrap_or(Fault::None)
    });
    let create = json!([
        "kube.create",
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a-"}},
    ]);
    let results = bench
        .through(&proxy)
        .results(json!([create, create, create]), "--request-timeout 3s");
    assert!(
        results
            .iter()
            .all(|result| result["error"] == "OutcomeUnknown"),
        "{results:?}"
    );
    let times = times.lock().unwrap();
    assert_eq!((times.len(), bench.config_maps().len()), (4, 2));
    assert!(
        times[1] - times[0] >= Duration::from_secs(1),
        "Retry-After is honoured"
    );
}
