//! The floor for applies: 16 at once on kube-rs, with no YAML, sandbox or record.
//!
//! Usage: `bare-apply COUNT plain|tracked -n NAMESPACE`. With `tracked` it sends the very requests
//! that the host does.

mod client;

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    api::{Api, Patch, PatchParams},
    core::PartialObjectMeta,
};
use serde_json::json;

#[tokio::main]
async fn main() {
    let [_, count, mode, _, namespace] = &std::env::args().collect::<Vec<_>>()[..] else {
        panic!("bad usage")
    };
    let client = client::connect().await;
    let plain = &Api::<ConfigMap>::namespaced(client.clone(), namespace);
    let metadata_only = &Api::<PartialObjectMeta<ConfigMap>>::namespaced(client, namespace);
    let apply = |index: usize| async move {
        let name = format!("item-{index}");
        let mut object = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": name},
            "data": {"key": "value"},
        });
        if mode == "tracked" {
            let labels = json!({
                "applyset.kubernetes.io/part-of": format!("applyset-{}-v1", "x".repeat(43)),
            });
            object["metadata"] = json!({
                "name": name,
                "namespace": namespace,
                "labels": labels,
                "resourceVersion": "1",
            });
            let parameters =
                PatchParams::apply(&format!("kubehost/{namespace}/all")).validation_ignore();
            metadata_only
                .patch(&name, &parameters, &Patch::Apply(&object))
                .await
                .unwrap();
        } else {
            plain
                .patch(&name, &PatchParams::apply("bare"), &Patch::Apply(&object))
                .await
                .unwrap();
        }
    };
    futures::stream::iter(0..count.parse().unwrap())
        .for_each_concurrent(16, apply)
        .await;
}
