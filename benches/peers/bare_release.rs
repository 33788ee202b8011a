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
use serde_json::{Value, json};

const RECORD_BYTES: usize = 800;
const INDEX_BYTES: usize = 1000;

fn holding(kind: &str, name: &str, text: &str) -> Patch<Value> {
    let metadata = json!({"name": name, "labels": {"part-of": "bare"}});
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

    let lease = Patch::Apply(json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "lease"},
        "spec": {"holderIdentity": "bare"},
    }));
    let who = SelfSubjectReview::default();
    tokio::try_join!(
        leases.patch("lease", &apply, &lease),
        callers.create(&create, &who)
    )
    .unwrap();
    tokio::try_join!(config_maps.get_opt("record"), secrets.get_opt("index")).unwrap();
    let anything = json!({"verb": "*", "group": "*", "resource": "*"});
    let question = json!({"spec": {"resourceAttributes": anything}});
    let question = serde_json::from_value(question).unwrap();
    tokio::try_join!(
        config_maps.get_opt("item-0"),
        rights.create(&create, &question)
    )
    .unwrap();

    let store = async |name: &str, text: &str| {
        let object = holding("ConfigMap", name, text);
        config_maps.patch(name, &apply, &object).await
    };
    store("record", &"a".repeat(RECORD_BYTES)).await.unwrap();
    store("item-0", "value").await.unwrap();
    let index = holding("Secret", "index", &"A".repeat(INDEX_BYTES));
    let result = "b".repeat(RECORD_BYTES);
    tokio::try_join!(
        secrets.patch("index", &apply, &index),
        store("record", &result)
    )
    .unwrap();
    leases.delete("lease", &Default::default()).await.unwrap();
}
