//! The service mesh plugin against a script of kubectl calls.

use serde_json::{Value, json};
use testbed::{Api, crds, stand_ins};

use crate::{
    rig::{REPEATS, Rig, built},
    table::Table,
};

pub const INSTALL: &str = "Service mesh install";
pub const AGAIN: &str = "Service mesh, again";

const SUBSCRIPTIONS: &str =
    "/apis/operators.coreos.com/v1alpha1/namespaces/openshift-operators/subscriptions";
const CSVS: &str =
    "/apis/operators.coreos.com/v1alpha1/namespaces/openshift-operators/clusterserviceversions";
const CNIS: &str = "/apis/sailoperator.io/v1/istiocnis";
const ISTIOS: &str = "/apis/sailoperator.io/v1/istios";
const CSV: &str = "servicemeshoperator3.v1.0.0";

/// A stand-in that gives each new object its final status, as soon as a watch shows it.
fn answer_at_once(api: &Api, collection: &str, status: fn(&Api, &Value) -> Value) {
    let api = api.clone();
    let events = api.watch(collection);
    std::thread::spawn(move || {
        for object in events
            .filter(|event| event["type"] == "ADDED")
            .map(|mut event| event["object"].take())
        {
            api.patch(
                &format!("{}/status", testbed::path_of(&object)),
                json!({"status": status(&api, &object)}),
            );
        }
    });
}

fn installed(api: &Api, subscription: &Value) -> Value {
    let metadata = json!({"name": CSV, "namespace": "openshift-operators"});
    let csv = json!({
        "apiVersion": subscription["apiVersion"],
        "kind": "ClusterServiceVersion",
        "metadata": metadata,
        "status": {"phase": "Succeeded"},
    });
    api.apply(&stand_ins::complete(csv));
    let status = json!({"state": "AtLatestKnown", "currentCSV": CSV, "installedCSV": CSV});
    stand_ins::complete(json!({"kind": "Subscription", "status": status}))["status"].take()
}

fn ready(_: &Api, resource: &Value) -> Value {
    let condition =
        json!({"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    json!({"observedGeneration": resource["metadata"]["generation"], "conditions": [condition]})
}

pub fn install(rig: &Rig, table: &mut Table) {
    let api = &rig.plane.api;
    stand_ins::prepare_openshift(api);
    crds::install(api, crds::SAIL);
    answer_at_once(api, SUBSCRIPTIONS, installed);
    for collection in [CNIS, ISTIOS] {
        answer_at_once(api, collection, ready);
    }
    let script = rig
        .shell
        .files
        .write("mesh.sh", include_str!("../peers/mesh.sh"));
    let contenders = [
        ("host", format!("{} run servicemesh", built("host"))),
        ("kubectl", format!("sh {script}")),
    ];
    let mut first_state = None;
    for (turn, (who, command)) in contenders
        .iter()
        .cycle()
        .take(2 + 2 * 3 * REPEATS)
        .enumerate()
    {
        for work in [INSTALL, AGAIN] {
            let sample = rig.time(&rig.shell, command);
            let objects =
                [SUBSCRIPTIONS, CNIS, ISTIOS].map(|collection| api.list(collection).remove(0));
            let state = objects.map(|object| {
                json!([object["metadata"]["name"], object["spec"], object["status"]])
            });
            assert_eq!(
                &state,
                first_state.get_or_insert_with(|| state.clone()),
                "{who}"
            );
            // Each one's first turn warms its caches.
            if turn >= contenders.len() {
                table.add((work, who), sample);
            }
        }
        let record =
            "/api/v1/namespaces/default/configmaps?labelSelector=release.kubehost.dev/record";
        for collection in [SUBSCRIPTIONS, CSVS, CNIS, ISTIOS, record] {
            api.delete(collection);
        }
        // No controller runs that would finish a Namespace's deletion.
        for name in ["istio-system", "istio-cni"] {
            let path = format!("/api/v1/namespaces/{name}");
            api.delete(&path);
            let finished = json!({
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": name},
                "spec": {"finalizers": []},
            });
            api.request(
                "PUT",
                &format!("{path}/finalize"),
                "application/json",
                &finished,
            );
            assert!(api.get(&path).is_null());
        }
    }
}
