//! Hypervisor sync against the same logic on kube-rs and in kopf.

use std::collections::HashSet;

use serde_json::{Value, json};
use testbed::{Api, Running, crds};

use crate::{
    rig::{REPEATS, Rig, built, in_parallel},
    table::{Sample, Table},
};

pub const FEW: &str = "Sync of 500 Nodes";
pub const MANY: &str = "Sync of 5,000 Nodes";

const HYPERVISORS: &str = "/apis/kvm.cloud.sap/v1/hypervisors";

/// Adds Nodes until there are that many.
pub fn grow_to(api: &Api, count: usize) {
    crds::install(api, "kvm.cloud.sap");
    let present = api.names("/api/v1/nodes").len();
    in_parallel(count - present, |index| {
        let index = present + index;
        let name = format!("node-{}", present + index);
        let labels = json!({
            "nova.openstack.cloud.sap/virt-driver": "",
            "kubernetes.io/hostname": name,
            "topology.kubernetes.io/zone": "a",
        });
        let metadata = json!({
            "name": name,
            "labels": labels,
            "annotations": {"nova.openstack.cloud.sap/aggregates": "a, b"},
        });
        let address = json!({
            "type": "InternalIP",
            "address": format!("10.0.{}.{}", index / 256, index % 256),
        });
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": metadata,
            "status": {"addresses": [address]},
        });
        assert_eq!(
            api.request("POST", "/api/v1/nodes", "application/json", &node)
                .0,
            201
        );
    });
}

/// Measures a controller from its start until that many new Hypervisors have their address.
pub fn converge(rig: &Rig, count: usize, start: impl FnOnce() -> Running) -> (Sample, Running) {
    let events = rig.plane.api.watch(HYPERVISORS);
    let mut names = HashSet::new();
    let mut converged = events.filter(|event| event["object"]["status"]["internalIp"].is_string());
    rig.time_until(start, |running| {
        let is_last = |event: Value| {
            names.insert(event["object"]["metadata"]["name"].to_string()) && names.len() == count
        };
        assert!(converged.any(is_last), "{}", running.stderr());
    })
}

pub fn sync(rig: &Rig, table: &mut Table) {
    let api = &rig.plane.api;
    let kopf = rig
        .shell
        .files
        .write("sync.py", include_str!("../peers/kopf_sync.py"));
    let contenders = [
        ("host", built("host"), "run hypervisor-sync".into()),
        ("native", built("native-sync"), String::new()),
        (
            "kopf",
            "kopf".into(),
            format!("run --standalone --all-namespaces --quiet {kopf}"),
        ),
    ];
    for (work, count, contenders) in [(FEW, 500, &contenders[..1]), (MANY, 5000, &contenders[..])] {
        grow_to(api, count);
        let warm_up = usize::from(work == FEW);
        let mut first_state = None;
        for (turn, (who, program, arguments)) in contenders
            .iter()
            .cycle()
            .take(warm_up + contenders.len() * REPEATS)
            .enumerate()
        {
            let (sample, running) =
                converge(rig, count, || rig.shell.program(program).start(arguments));
            // A host that is killed leaves its Lease, and the next would wait for that.
            if *who == "host" {
                running.signaller(15)();
                running.finish().ok();
            } else {
                drop(running);
            }
            let essence = |object: &Value| {
                json!([
                    object["metadata"]["labels"],
                    object["metadata"]["ownerReferences"],
                    object["spec"],
                    object["status"]
                ])
            };
            let state: Vec<_> = api.list(HYPERVISORS).iter().map(essence).collect();
            assert!(
                state.len() == count && state == *first_state.get_or_insert_with(|| state.clone()),
                "{who}: {}",
                state[0]
            );
            api.delete(HYPERVISORS);
            if turn >= warm_up {
                table.add((work, who), sample);
            }
        }
    }
}
