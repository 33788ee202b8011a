//! The floor for a release of one object: the requests that the host sends, in its order and about
//! their size, from a client that does nothing else.
//!
//! Usage: `bare-release -n NAMESPACE`

mod client;

use k8s_openapi::api::{
    authentication::v1::SelfSubjectReview,
    authorization::v1::SelfSubjectAccessReview,
    coordination::v1::Lease,
    core::v1::{ConfigMap, Secret},
};
use kube::api::{Api, Patch, PatchParams, PostParams};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const RECORD_BYTES: usize = 800;
const INDEX_BYTES: usize = 1000;

fn typed<T: DeserializeOwned>(object: Value) -> T {
    serde_json::from_value(object).unwrap()
}

fn holding(kind: &str, name: &str, text: &str) -> Patch<Value> {
    let metadata = json!({"name": name});
    Patch::Apply(
        json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": {"key": text}}),
    )
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let namespace = std::env::args().nth(2).unwrap();
    let client = client::connect().await;
    let leases = Api::<Lease>::namespaced(client.clone(), &namespace);
    let config_maps = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
    let secrets = Api::<Secret>::namespaced(client.clone(), &namespace);
    let callers = Api::<SelfSubjectReview>::all(client.clone());
    let rights = Api::<SelfSubjectAccessReview>::all(client);
    let create = PostParams::default();
    let apply = PatchParams::apply("bare").validation_ignore();

    let lease = typed(json!({"metadata": {"name": "lease"}, "spec": {"holderIdentity": "bare"}}));
    let who = SelfSubjectReview::default();
    tokio::try_join!(
        leases.create(&create, &lease),
        callers.create(&create, &who)
    )
    .unwrap();
    tokio::try_join!(config_maps.get_opt("record"), secrets.get_opt("index")).unwrap();
    let anything = json!({"verb": "*", "group": "*", "resource": "*"});
    let question = typed(json!({"spec": {"resourceAttributes": anything}}));
    tokio::try_join!(
        config_maps.get_opt("item-0"),
        rights.create(&create, &question)
    )
    .unwrap();

    let store = async |name: &str, text: &str| {
        let object = holding("ConfigMap", name, text);
        config_maps.patch(name, &apply, &object).await.unwrap();
    };
    store("record", &"a".repeat(RECORD_BYTES)).await;
    store("item-0", "value").await;
    let index = holding("Secret", "index", &"A".repeat(INDEX_BYTES));
    secrets.patch("index", &apply, &index).await.unwrap();
    store("record", &"b".repeat(RECORD_BYTES)).await;
    leases.delete("lease", &Default::default()).await.unwrap();
}
