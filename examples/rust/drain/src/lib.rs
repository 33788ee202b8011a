//! Drains a Node, as far as its Pods' disruption budgets allow.

use std::time::Duration;

use kubehost_sdk::{
    pods::{self, Eviction, POD},
    prelude::*,
};

const NODE: Kind = Kind::new("v1", "Node", "nodes");

#[derive(Input)]
struct Drain {
    /// The Node to drain.
    node: String,
    /// How long a budget may hold back each Pod, and how long each may take to end.
    #[input(default = "5m")]
    patience: Duration,
    /// In place of each Pod's own.
    grace_period: Option<Duration>,
}

/// A DaemonSet would put its Pod straight back, and a kubelet's own Pods cannot be evicted.
fn belongs_to_the_node(pod: &Value) -> bool {
    let mut owners = pod["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten();
    owners.any(|owner| owner["kind"] == "DaemonSet" || owner["kind"] == "Node")
}

fn run(drain: Drain) -> Result<Value> {
    let cordon = json!({"spec": {"unschedulable": true}});
    step("Cordon", || kube::patch(NODE.named(&drain.node), &cordon))?;

    let on_node = POD
        .all()
        .everywhere()
        .fields(&format!("spec.nodeName={}", drain.node));
    let mut leaving: Vec<Value> = kube::list(on_node)?;
    leaving.retain(|pod| !belongs_to_the_node(pod));
    for pod in &leaving {
        let eviction = Eviction {
            timeout: Some(drain.patience),
            grace_period: drain.grace_period,
            uid: pod["metadata"]["uid"].as_str().map(Into::into),
        };
        step(format!("Evict {}", Ref::from(pod)), || {
            pods::evict(pod, &eviction)?;
            wait::up_to(drain.patience).gone_exactly(pod)
        })?;
    }
    Ok(json!({"evicted": leaving.len()}))
}

task! {
    name: "drain",
    description: "Drains a Node within its Pods' disruption budgets",
    input: Drain,
    permissions: [
        NODE.permit(&[Verb::Patch]).named(&["${input.node}"]),
        POD.permit(&[Verb::Get, Verb::List, Verb::Watch]),
        POD.permit(&[Verb::Create]).subresource("eviction"),
    ],
    run: run,
}
