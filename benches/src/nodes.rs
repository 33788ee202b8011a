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

/// A controller that keeps a Hypervisor for each Node.
struct Controller {
    who: &'static str,
    program: String,
    arguments: String,
}

/// A control plane with a fixed number of Nodes.
struct Cluster<'a> {
    rig: &'a Rig,
    work: &'static str,
    count: usize,
    /// The Hypervisors that the first controller made, which every other has to match.
    expected: Option<Vec<Value>>,
}

impl<'a> Cluster<'a> {
    fn new(rig: &'a Rig, work: &'static str, count: usize) -> Self {
        grow_to(&rig.plane.api, count);
        Self {
            rig,
            work,
            count,
            expected: None,
        }
    }

    /// Times the controller, and then checks and deletes its Hypervisors.
    fn sync(&mut self, controller: &Controller) -> Sample {
        let shell = self.rig.shell.program(&controller.program);
        let (sample, running) =
            converge(self.rig, self.count, || shell.start(&controller.arguments));
        // A host that is killed leaves its Lease, and the next would wait for that.
        if controller.who == "host" {
            running.signaller(15)();
            running.finish().ok();
        } else {
            drop(running);
        }
        let api = &self.rig.plane.api;
        let made: Vec<_> = api.list(HYPERVISORS).iter().map(essence).collect();
        let expected = self.expected.get_or_insert_with(|| made.clone());
        assert!(
            made.len() == self.count && made == *expected,
            "{}: {}",
            controller.who,
            made[0]
        );
        api.delete(HYPERVISORS);
        sample
    }
}

fn essence(hypervisor: &Value) -> Value {
    json!([
        hypervisor["metadata"]["labels"],
        hypervisor["metadata"]["ownerReferences"],
        hypervisor["spec"],
        hypervisor["status"]
    ])
}

pub fn sync(rig: &Rig, table: &mut Table) {
    let script = include_str!("../peers/kopf_sync.py");
    let script = rig.shell.files.write("sync.py", script);
    let host = Controller {
        who: "host",
        program: built("host"),
        arguments: "run hypervisor-sync".into(),
    };
    let native = Controller {
        who: "native",
        program: built("native-sync"),
        arguments: String::new(),
    };
    let kopf = Controller {
        who: "kopf",
        program: "kopf".into(),
        arguments: format!("run --standalone --all-namespaces --quiet {script}"),
    };

    // With a control plane for each size, the two take turns and meet the same spells of slowness.
    let second_rig = Rig::start();
    let mut few = Cluster::new(&second_rig, FEW, 500);
    let mut many = Cluster::new(rig, MANY, 5000);
    few.sync(&host);
    many.sync(&host);
    for _ in 0..REPEATS {
        for controller in [&host, &native, &native, &host] {
            for cluster in [&mut few, &mut many] {
                table.add((cluster.work, controller.who), cluster.sync(controller));
            }
        }
        table.add((MANY, kopf.who), many.sync(&kopf));
    }
}
