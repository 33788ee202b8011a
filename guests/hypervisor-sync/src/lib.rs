//! Keeps one Hypervisor for each labelled Node.

mod node;
mod projection;
mod selector;

use kubehost_sdk::{
    controller::{Next, Watches},
    prelude::*,
};

use node::Node;

const NODE: Kind = Kind::new("v1", "Node", "nodes");
const HYPERVISOR: Kind = Kind::new("kvm.cloud.sap/v1", "Hypervisor", "hypervisors");
const HYPERVISOR_LABEL: &str = "nova.openstack.cloud.sap/virt-driver";

#[derive(Input)]
struct Settings {
    /// Limits the Nodes and Hypervisors. The labels that it mentions are copied too.
    #[input(default = "")]
    label_selector: String,
}

fn watches(Settings { label_selector }: Settings) -> Result<Watches> {
    let is_all = selector::keys(&label_selector)?.is_empty();
    let nodes = if is_all {
        HYPERVISOR_LABEL.into()
    } else {
        format!("{HYPERVISOR_LABEL},{label_selector}")
    };
    // By name, not by owner: a Hypervisor that was there first has no owner reference.
    Ok(Watches::of(NODE.all().labels(&nodes))
        .same_name(HYPERVISOR.all().labels(label_selector.trim())))
}

fn reconcile(settings: Settings, key: Ref) -> Result<Next> {
    let Some(node) = kube::get::<Node>(&key)? else {
        return Ok(Next::ON_CHANGE);
    };
    let target = HYPERVISOR.named(&key.name);
    let extra_labels = selector::keys(&settings.label_selector)?;
    let mut hypervisor = match kube::get(&target)? {
        Some(existing) => existing,
        None => match kube::create(&projection::create(&target, &node, &extra_labels)) {
            Err(error) if error.has(Reason::AlreadyExists) => {
                kube::get_live(&target)?.ok_or(error)?
            }
            created => created?,
        },
    };
    let now = || {
        jiff::Timestamp::from_second(context::now().as_secs() as i64)
            .unwrap_or_default()
            .to_string()
    };
    let wanted = projection::with_status(&hypervisor, &node, now);
    if let Some(patch) = guarded_patch(&hypervisor, &wanted) {
        hypervisor = kube::patch_status(&target, &patch)?;
    }
    let wanted = projection::project(&hypervisor, &node, &extra_labels);
    if let Some(patch) = guarded_patch(&hypervisor, &wanted) {
        kube::patch(&target, &patch)?;
    }
    Ok(Next::ON_CHANGE)
}

/// A concurrent write then gives a conflict and a retry, and is never overwritten.
fn guarded_patch(stored: &Value, wanted: &Value) -> Option<Value> {
    let mut patch = kube::difference(stored, wanted)?;
    patch["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
    Some(patch)
}

controller! {
    name: "hypervisor-sync",
    description: "Keeps one Hypervisor for each Node that has a virt-driver label",
    field_manager: "hypervisor",
    input: Settings,
    permissions: [
        NODE.permit(&[Verb::Get, Verb::Watch]),
        NODE.permit(&[Verb::Update]).subresource("finalizers"),
        HYPERVISOR.permit(&[Verb::Get, Verb::Watch, Verb::Create, Verb::Patch]),
        HYPERVISOR.permit(&[Verb::Patch]).subresource("status"),
    ],
    watches: watches,
    reconcile: reconcile,
}
