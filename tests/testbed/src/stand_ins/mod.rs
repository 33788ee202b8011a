//! Stand-ins for OLM and for the Sail and HyperConverged operators. They write the statuses that the real ones write,
//! in the same order, and run nothing.

use std::{
    collections::HashSet,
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
    let metadata = json!({"name": "global-operators", "namespace": "openshift-operators"});
    api.apply(
        &json!({"apiVersion": "operators.coreos.com/v1", "kind": "OperatorGroup", "metadata": metadata, "spec": {}}),
    );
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
    let stop = Arc::new(AtomicBool::new(false));
    let mut world = World {
        api: api.clone(),
        installed: HashSet::new(),
    };
    let stopped = stop.clone();
    let thread = std::thread::spawn(move || {
        while !stopped.load(Ordering::Relaxed) {
            std::thread::sleep(pace);
            for subscription in world.all(OLM, "subscriptions").iter().filter(|_| olm) {
                world.olm(subscription);
            }
            for (api_version, plural, condition) in [
                ("sailoperator.io/v1", "istiocnis", "Ready"),
                ("sailoperator.io/v1", "istios", "Ready"),
                ("hco.kubevirt.io/v1beta1", "hyperconvergeds", "Available"),
            ] {
                world
                    .all(api_version, plural)
                    .iter()
                    .for_each(|resource| world.operate(resource, condition));
            }
        }
    });
    StandIns {
        stop,
        thread: Some(thread),
    }
}

struct World {
    api: Api,
    installed: HashSet<&'static str>,
}

/// A stand-in ignores failures, as its next step will see what is missing.
impl World {
    fn read(&self, path: &str) -> Value {
        Some(
            self.api
                .request("GET", path, "application/json", &Value::Null),
        )
        .filter(|(code, _)| *code == 200)
        .unwrap_or_default()
        .1
    }

    fn all(&self, api_version: &str, plural: &str) -> Vec<Value> {
        self.read(&format!("/apis/{api_version}/{plural}"))["items"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    fn set_status(&self, object: &Value, status: Value) {
        let status = if object["apiVersion"] == OLM {
            complete(json!({"kind": object["kind"], "status": status}))["status"].take()
        } else {
            status
        };
        let patch = json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "status": status});
        self.api.request(
            "PATCH",
            &format!("{}/status", path_of(object)),
            "application/merge-patch+json",
            &patch,
        );
    }

    fn operate(&self, resource: &Value, kind: &str) {
        let generation = &resource["metadata"]["generation"];
        let status = &resource["status"];
        let (value, reason) = match (
            status["observedGeneration"] == *generation,
            status["conditions"][0]["status"] == "True",
        ) {
            (true, true) => return,
            (true, false) => ("True", "Healthy"),
            (false, _) => ("False", "Starting"),
        };
        let condition = json!({"type": kind, "status": value, "reason": reason, "message": "set by a stand-in", "lastTransitionTime": TIME});
        self.set_status(
            resource,
            json!({"observedGeneration": generation, "conditions": [condition]}),
        );
    }

    fn olm(&mut self, subscription: &Value) {
        let namespace = &subscription["metadata"]["namespace"];
        let spec = &subscription["spec"];
        let status = &subscription["status"];
        if self
            .all(
                "operators.coreos.com/v1",
                &format!("namespaces/{}/operatorgroups", namespace.as_str().unwrap()),
            )
            .len()
            != 1
        {
            return;
        }
        let (prefix, group) = match spec["name"].as_str().unwrap() {
            "servicemeshoperator3" => ("servicemeshoperator3", crds::SAIL),
            "kubevirt-hyperconverged" => {
                ("kubevirt-hyperconverged-operator", crds::HYPER_CONVERGED)
            }
            package => {
                let message =
                    format!("constraints not satisfiable: no operators found in package {package}");
                let condition = json!({"type": "ResolutionFailed", "status": "True", "reason": "ConstraintsNotSatisfiable", "message": message});
                return self.set_status(subscription, json!({"conditions": [condition]}));
            }
        };
        let name = spec["startingCSV"].as_str().map_or(
            format!(
                "{prefix}.v{}.0.0",
                if spec["channel"] == "stable" { 1 } else { 2 }
            ),
            String::from,
        );
        let object = |kind: &str, name: &str, spec: Value| {
            complete(
                json!({"apiVersion": OLM, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}),
            )
        };
        let create = |object: &Value| {
            self.api.request(
                "POST",
                path_of(object).rsplit_once('/').unwrap().0,
                "application/json",
                object,
            )
        };
        let approval = spec["installPlanApproval"].as_str().unwrap_or("Automatic");
        let plan_spec = json!({"approval": approval, "approved": approval == "Automatic", "clusterServiceVersionNames": [name]});
        let new_plan = object("InstallPlan", &format!("install-{name}"), plan_spec);
        let new_csv = object("ClusterServiceVersion", &name, json!({}));
        let plan = self.read(&path_of(&new_plan));
        let csv = self.read(&path_of(&new_csv));
        let phase = |phase: &str, reason: &str| {
            self.set_status(
                &csv,
                json!({"phase": phase, "reason": reason, "message": "set by a stand-in"}),
            )
        };
        match csv["status"]["phase"].as_str() {
            _ if plan.is_null() => drop(create(&new_plan)),
            _ if status["currentCSV"] != name => self.set_status(
                subscription,
                json!({"state": "UpgradePending", "currentCSV": name, "installPlanRef": new_plan["metadata"]}),
            ),
            _ if plan["spec"]["approved"] != true => self.set_status(&plan, json!({"phase": "RequiresApproval"})),
            // OLM does not bring a deleted CSV back.
            _ if csv.is_null() && status["installedCSV"] == name => {}
            _ if csv.is_null() => drop(create(&new_csv)),
            None => phase("Pending", "RequirementsUnknown"),
            _ if status["installedCSV"] != name => {
                self.set_status(subscription, json!({"state": "AtLatestKnown", "installedCSV": name}))
            }
            Some("Pending") => phase("Installing", "InstallSucceeded"),
            Some("Installing") => {
                if !self.installed.contains(group) {
                    crds::install(&self.api, group);
                }
                self.set_status(&plan, json!({"phase": "Complete"}));
                phase("Succeeded", "InstallSucceeded");
                self.installed.insert(group);
            }
            Some(_) => {}
        }
    }
}
