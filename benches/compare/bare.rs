//! The floor: concurrent applies on kube-rs, with no parsing, sandbox or tracking.

use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, Patch, PatchParams};
use serde_json::Value;

#[tokio::main]
pub async fn apply(namespace: &str, objects: Vec<Value>) {
    let api = Api::<ConfigMap>::namespaced(kube::Client::try_default().await.unwrap(), namespace);
    let (api, parameters) = (&api, &PatchParams::apply("bare"));
    let apply = |object: Value| async move {
        api.patch(object["metadata"]["name"].as_str().unwrap(), parameters, &Patch::Apply(&object)).await.unwrap();
    };
    futures::stream::iter(objects).for_each_concurrent(16, apply).await;
}
