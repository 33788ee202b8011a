//! Stand-ins for OLM v0 and v1, and for the Sail and HyperConverged operators. They write the
//! statuses that the real ones write, in the same order, and run nothing.

pub mod catalog;
mod olm;
mod olm_v1;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::JoinHandle,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{Api, crds, path_of};

const OLM: &str = "operators.coreos.com/v1alpha1";
const TIME: &str = "2026-01-01T00:00:00Z";
/// The operators' custom resources, and the condition that says that one works.
const OPERATED: [(&str, &str); 3] = [
    ("/apis/sailoperator.io/v1/istiocnis", "Ready"),
    ("/apis/sailoperator.io/v1/istios", "Ready"),
    ("/apis/hco.kubevirt.io/v1beta1/hyperconvergeds", "Available"),
];

/// Stops when it is dropped.
pub struct StandIns {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for StandIns {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// What OpenShift ships: OLM's CRDs, and a namespace with an OperatorGroup for all namespaces.
pub fn prepare_openshift(api: &Api) {
    crds::install(api, crds::OLM);
    api.namespace("openshift-operators");
    api.apply(&json!({
        "apiVersion": "operators.coreos.com/v1",
        "kind": "OperatorGroup",
        "metadata": {"name": "global-operators", "namespace": "openshift-operators"},
        "spec": {},
    }));
}

/// Adds the fields that OLM's CRDs require and that say nothing.
pub fn complete(mut object: Value) -> Value {
    let has_status = object.get("status").is_some();
    match object["kind"].as_str().unwrap() {
        "ClusterServiceVersion" => {
            object["spec"]["displayName"] = "stand-in".into();
            object["spec"]["install"] = json!({"strategy": "deployment"});
        }
        "InstallPlan" if has_status => object["status"]["catalogSources"] = json!([]),
        _ if has_status => object["status"]["lastUpdated"] = TIME.into(),
        _ => {}
    }
    object
}

/// Each stand-in takes one step every `pace`. Without `olm`, a test plays that part itself.
pub fn start(api: &Api, pace: Duration, olm: bool) -> StandIns {
    spawn(
        Cluster {
            api: api.clone(),
            scope: None,
        },
        pace,
        olm,
    )
}

/// The stand-ins for one namespace and those named `NAMESPACE-*`, so that tests can share a server.
pub fn start_within(api: &Api, pace: Duration, namespace: &str) -> StandIns {
    spawn(
        Cluster {
            api: api.clone(),
            scope: Some(namespace.into()),
        },
        pace,
        true,
    )
}

fn spawn(cluster: Cluster, pace: Duration, olm: bool) -> StandIns {
    let stop = Arc::new(AtomicBool::new(false));
    let stopped = stop.clone();
    let mut olm = olm.then(|| olm::Olm::new(cluster.clone()));
    let thread = std::thread::spawn(move || {
        while !stopped.load(Ordering::Relaxed) {
            std::thread::sleep(pace);
            if let Some(olm) = &mut olm {
                olm.step();
                if cluster.scope.is_none() {
                    olm_v1::step(&cluster);
                }
            }
            for (collection, condition) in OPERATED {
                for resource in cluster.list(collection) {
                    operate(&cluster, &resource, condition);
                }
            }
        }
    });
    StandIns {
        stop,
        thread: Some(thread),
    }
}

/// A client that ignores failures, as a stand-in's next step will see what is missing.
#[derive(Clone)]
struct Cluster {
    api: Api,
    scope: Option<String>,
}

impl Cluster {
    fn read(&self, path: &str) -> Value {
        match self
            .api
            .request("GET", path, "application/json", &Value::Null)
        {
            (200, object) => object,
            _ => Value::Null,
        }
    }

    fn list(&self, collection: &str) -> Vec<Value> {
        let items = self.read(collection)["items"].take();
        let mut items: Vec<Value> = serde_json::from_value(items).unwrap_or_default();
        if let Some(scope) = &self.scope {
            items.retain(|item| {
                let namespace = item["metadata"]["namespace"].as_str().unwrap_or_default();
                namespace == scope || namespace.starts_with(&format!("{scope}-"))
            });
        }
        items
    }

    fn create(&self, object: &Value) {
        let path = path_of(object);
        let (collection, _) = path.rsplit_once('/').unwrap();
        self.api
            .request("POST", collection, "application/json", object);
    }

    fn delete(&self, object: &Value) {
        self.api
            .request("DELETE", &path_of(object), "application/json", &Value::Null);
    }

    /// Gives whether it worked, which it does not if the object has changed since it was read.
    fn set_status(&self, object: &Value, mut status: Value) -> bool {
        if object["apiVersion"] == OLM {
            status = complete(json!({"kind": object["kind"], "status": status}))["status"].take();
        }
        let version = &object["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version}, "status": status});
        let path = format!("{}/status", path_of(object));
        let (code, _) = self
            .api
            .request("PATCH", &path, "application/merge-patch+json", &patch);
        code == 200
    }
}

fn operate(cluster: &Cluster, resource: &Value, kind: &str) {
    let generation = &resource["metadata"]["generation"];
    let status = &resource["status"];
    let is_observed = status["observedGeneration"] == *generation;
    if is_observed && status["conditions"][0]["status"] == "True" {
        return;
    }
    let condition = json!({
        "type": kind,
        "status": if is_observed { "True" } else { "False" },
        "reason": if is_observed { "Healthy" } else { "Starting" },
        "message": "set by a stand-in",
        "lastTransitionTime": TIME,
    });
    cluster.set_status(
        resource,
        json!({"observedGeneration": generation, "conditions": [condition]}),
    );
}
