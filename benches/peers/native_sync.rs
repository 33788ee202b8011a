//! Hypervisor sync as a native controller on kube-runtime, with the plugin's own mapping and 16
//! keys at once.

#[path = "../../guests/hypervisor-sync/src/node.rs"]
mod node;

#[path = "../../guests/hypervisor-sync/src/projection.rs"]
mod projection;

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
    runtime::{
        Config, WatchStreamExt, applier,
        controller::Action,
        reflector::{ObjectRef, Store, store::Writer},
        watcher,
    },
};
use kubehost_sdk::{Kind, Value, json, kube::difference};

const NODE: Kind = Kind::new("v1", "Node", "nodes");
const HYPERVISOR: Kind = Kind::new("kvm.cloud.sap/v1", "Hypervisor", "hypervisors");
const MANAGER: &str = "hypervisor";

struct Context {
    api: Api<DynamicObject>,
    kind: ApiResource,
    hypervisors: Store<DynamicObject>,
}

fn guarded_patch(stored: &Value, wanted: &Value) -> Option<Patch<Value>> {
    let mut patch = difference(stored, wanted)?;
    patch["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
    Some(Patch::Merge(patch))
}

async fn reconcile(node: Arc<DynamicObject>, context: Arc<Context>) -> kube::Result<Action> {
    let name = node.name_any();
    let node = json!(*node);
    let api = &context.api;
    let node: node::Node = serde_json::from_value(node).map_err(kube::Error::SerdeError)?;
    let mut hypervisor = match context
        .hypervisors
        .get(&ObjectRef::new_with(&name, context.kind.clone()))
    {
        Some(existing) => json!(*existing),
        None => {
            let new =
                serde_json::from_value(projection::create(&HYPERVISOR.named(&name), &node, &[]))
                    .unwrap();
            json!(
                api.create(
                    &PostParams {
                        field_manager: Some(MANAGER.into()),
                        dry_run: false
                    },
                    &new
                )
                .await?
            )
        }
    };
    let parameters = PatchParams {
        field_manager: Some(MANAGER.into()),
        ..PatchParams::default()
    };
    let now = || format!("{:.0}", jiff::Timestamp::now());
    if let Some(patch) = guarded_patch(
        &hypervisor,
        &projection::with_status(&hypervisor, &node, now),
    ) {
        hypervisor = json!(api.patch_status(&name, &parameters, &patch).await?);
    }
    if let Some(patch) = guarded_patch(&hypervisor, &projection::project(&hypervisor, &node, &[])) {
        api.patch(&name, &parameters, &patch).await?;
    }
    Ok(Action::await_change())
}

#[tokio::main]
async fn main() {
    let client = Client::try_default().await.unwrap();
    let [node, kind] = [("", "Node"), ("kvm.cloud.sap", "Hypervisor")]
        .map(|(group, kind)| ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind)));
    let follow = |kind: &ApiResource, labels: &str| {
        let writer = Writer::new(kind.clone());
        let key_kind = node.clone();
        let store = writer.as_reader();
        let keys = watcher(
            Api::<DynamicObject>::all_with(client.clone(), kind),
            watcher::Config::default().labels(labels),
        )
        .default_backoff()
        .modify(|object| object.metadata.managed_fields = None)
        .reflect(writer)
        .touched_objects()
        .map_ok(move |object| {
            ObjectRef::<DynamicObject>::new_with(&object.name_any(), key_kind.clone())
        });
        (store, keys)
    };
    let (nodes, node_keys) = follow(&node, "nova.openstack.cloud.sap/virt-driver");
    let (hypervisors, hypervisor_keys) = follow(&kind, "");
    let context = Arc::new(Context {
        api: Api::all_with(client.clone(), &kind),
        kind,
        hypervisors,
    });
    let when_listed = |node, context: Arc<Context>| {
        let work = async move {
            context.hypervisors.wait_until_ready().await.unwrap();
            reconcile(node, context).await
        };
        work.boxed()
    };
    let keys = stream::select(node_keys, hypervisor_keys);
    let config = Config::default().concurrency(16);
    let results = applier(
        when_listed,
        |_, _, _| Action::requeue(Duration::from_millis(20)),
        context,
        nodes,
        keys,
        config,
    );
    results.for_each(|_| async {}).await;
}
