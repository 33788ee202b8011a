//! The floor for applies: 16 at once on kube-rs, with no YAML, sandbox or tracking. Usage: `bare-apply COUNT -n NAMESPACE`.

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;

#[tokio::main]
async fn main() {
    let [_, count, _, namespace] = &std::env::args().collect::<Vec<_>>()[..] else { panic!("bad usage") };
    let api = Api::<ConfigMap>::namespaced(kube::Client::try_default().await.unwrap(), namespace);
    let (api, parameters) = (&api, &PatchParams::apply("bare"));
    let apply = |index: usize| async move {
        let name = format!("item-{index}");
        let object =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": "value"}});
        api.patch(&name, parameters, &Patch::Apply(&object)).await.unwrap();
    };
    futures::stream::iter(0..count.parse().unwrap()).for_each_concurrent(16, apply).await;
}
