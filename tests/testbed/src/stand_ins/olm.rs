//! A stand-in for OLM 0.46, with the habits of the real one that trip up an installer:
//!
//! - It resolves only when a Subscription changes, so a failure outlasts its cause.
//! - One Subscription that cannot be resolved stops all in its namespace.
//! - It unpacks each bundle first, and leaves `BundleUnpacking` true until it next resolves.
//! - A plan that needs approval goes on needing it when its Subscription turns `Automatic`.
//! - A replaced CSV stays until its successor succeeds, and a deleted one does not come back.
//! - The CSV of an operator for all namespaces is copied, here only to those with an OperatorGroup.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{Cluster, OLM, catalog, complete};
use crate::{crds, path_of};

const UNPACKING: &str = "BundleUnpacking";
const STEPS_TO_UNPACK: u32 = 3;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn namespace_of(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

fn object(kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace});
    complete(json!({"apiVersion": OLM, "kind": kind, "metadata": metadata, "spec": spec}))
}

fn only_condition(kind: &str, reason: &str, message: &str) -> Value {
    json!({"conditions": [{"type": kind, "status": "True", "reason": reason, "message": message}]})
}

/// The resolver's words for a Subscription that asks for what the catalog lacks.
fn unresolvable(subscription: &Value) -> Option<String> {
    let package = text(&subscription["spec"]["name"]);
    let name = text(&subscription["metadata"]["name"]);
    let place = if catalog::find(package).is_none() {
        format!("package {package}")
    } else if subscription["spec"]["channel"] == catalog::MISSING {
        format!("channel {} of package {package}", catalog::MISSING)
    } else {
        return None;
    };
    Some(format!(
        "constraints not satisfiable: no operators found in {place} in the catalog referenced by \
         subscription {name}, subscription {name} exists"
    ))
}

/// What is remembered of one Subscription.
#[derive(Default)]
struct Memory {
    /// Its labels and spec when it was last resolved.
    resolved: Value,
    /// Its installed CSV at that time.
    installed: String,
    unpacking_steps: u32,
}

pub(super) struct Olm {
    cluster: Cluster,
    /// By UID.
    memories: HashMap<String, Memory>,
    served_groups: HashSet<&'static str>,
}

impl Olm {
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            memories: HashMap::new(),
            served_groups: HashSet::new(),
        }
    }

    pub fn step(&mut self) {
        let subscriptions = self.cluster.list(&format!("/apis/{OLM}/subscriptions"));
        let groups = self
            .cluster
            .list("/apis/operators.coreos.com/v1/operatorgroups");
        for subscription in &subscriptions {
            let is_beside = |other: &&Value| namespace_of(other) == namespace_of(subscription);
            let [group] = groups.iter().filter(is_beside).collect::<Vec<_>>()[..] else {
                continue;
            };
            let neighbours: Vec<_> = subscriptions.iter().filter(is_beside).collect();
            if !self.install(subscription, group) {
                self.resolve(subscription, &neighbours);
            }
        }
        if groups.len() > 1 {
            self.copy_csvs(&groups);
        }
    }

    /// Looks for the next CSV, unpacks its bundle, and makes a plan for it.
    fn resolve(&mut self, subscription: &Value, neighbours: &[&Value]) {
        let cluster = &self.cluster;
        let spec = &subscription["spec"];
        let installed = text(&subscription["status"]["installedCSV"]);
        let uid = text(&subscription["metadata"]["uid"]);
        let memory = self.memories.entry(uid.into()).or_default();
        let request = json!([subscription["metadata"]["labels"], spec]);
        let has_changed = memory.resolved != request;
        if !has_changed && memory.installed == installed {
            return;
        }
        let channel = text(&spec["channel"]);
        let next = match spec["startingCSV"].as_str() {
            Some(name) if installed.is_empty() => Some(name.into()),
            _ => catalog::find(text(&spec["name"])).and_then(|it| it.next_csv(channel, installed)),
        };
        let failure = neighbours.iter().copied().find_map(unresolvable);
        let status = match (failure, next) {
            (Some(why), _) => only_condition("ResolutionFailed", "ConstraintsNotSatisfiable", &why),
            (None, None) if has_changed => json!({"conditions": []}),
            (None, None) => json!({}),
            _ if memory.unpacking_steps < STEPS_TO_UNPACK || channel == catalog::SLOW_BUNDLE => {
                cluster.set_status(
                    subscription,
                    only_condition(UNPACKING, "UnpackingInProgress", ""),
                );
                memory.unpacking_steps += 1;
                return;
            }
            _ if channel == catalog::BROKEN_BUNDLE => {
                let why = "Bundle unpacking failed - DeadlineExceeded: Job was active too long";
                only_condition("BundleUnpackFailed", "BundleUnpackFailed", why)
            }
            (None, Some(csv)) => {
                let plan = new_plan(namespace_of(subscription), &csv, neighbours);
                cluster.create(&plan);
                let reference = &plan["metadata"];
                json!({"state": "UpgradePending", "currentCSV": csv, "installPlanRef": reference})
            }
        };
        if cluster.set_status(subscription, status) {
            *memory = Memory {
                resolved: request,
                installed: installed.into(),
                unpacking_steps: 0,
            };
        }
    }

    /// Takes the current plan one step further. Gives whether that keeps OLM from resolving.
    fn install(&mut self, subscription: &Value, group: &Value) -> bool {
        let cluster = &self.cluster;
        let namespace = namespace_of(subscription);
        let status = &subscription["status"];
        let current = text(&status["currentCSV"]);
        let installed = text(&status["installedCSV"]);
        let package = catalog::find(text(&subscription["spec"]["name"]));
        let Some(package) = package.filter(|_| !current.is_empty()) else {
            return false;
        };
        let read = |kind, name| cluster.read(&path_of(&object(kind, namespace, name, json!({}))));
        let plan = read("InstallPlan", text(&status["installPlanRef"]["name"]));
        if plan["spec"]["approved"] == false {
            cluster.set_status(&plan, json!({"phase": "RequiresApproval"}));
            return !installed.is_empty();
        }
        let csv = read("ClusterServiceVersion", current);
        if csv.is_null() {
            if installed != current {
                let spec = json!({"replaces": installed});
                cluster.create(&object("ClusterServiceVersion", namespace, current, spec));
            }
            return true;
        }
        let replaced = match text(&csv["spec"]["replaces"]) {
            "" => Value::Null,
            name => read("ClusterServiceVersion", name),
        };
        let enter = |csv: &Value, phase: &str, reason: &str| {
            let status = json!({"phase": phase, "reason": reason, "message": "set by a stand-in"});
            cluster.set_status(csv, status);
        };
        match text(&csv["status"]["phase"]) {
            "" => enter(&csv, "Pending", "RequirementsUnknown"),
            "Pending" if replaced["status"]["phase"] == "Succeeded" => {
                enter(&replaced, "Replacing", "BeingReplaced");
            }
            _ if installed != current => {
                let status = json!({"state": "AtLatestKnown", "installedCSV": current});
                cluster.set_status(subscription, status);
            }
            "Pending" if package.needs_all_namespaces && !is_for_all_namespaces(group) => {
                enter(&csv, "Failed", "UnsupportedOperatorGroup");
            }
            "Pending" => enter(&csv, "Installing", "InstallSucceeded"),
            "Installing" if subscription["spec"]["channel"] != catalog::NEVER_READY => {
                if self.served_groups.insert(package.group) {
                    crds::install(&cluster.api, package.group);
                }
                if !plan.is_null() {
                    cluster.set_status(&plan, json!({"phase": "Complete"}));
                }
                enter(&csv, "Succeeded", "InstallSucceeded");
            }
            "Succeeded" if replaced.is_null() => return false,
            "Succeeded" => cluster.delete(&replaced),
            _ => {}
        }
        true
    }

    fn copy_csvs(&self, groups: &[Value]) {
        let csvs = self
            .cluster
            .list(&format!("/apis/{OLM}/clusterserviceversions"));
        let exists = |namespace: &str, name: &str| {
            csvs.iter()
                .any(|csv| namespace_of(csv) == namespace && csv["metadata"]["name"] == name)
        };
        for csv in &csvs {
            let name = text(&csv["metadata"]["name"]);
            if let Some(origin) = csv["metadata"]["labels"]["olm.copiedFrom"].as_str() {
                if !exists(origin, name) {
                    self.cluster.delete(csv);
                } else if csv["status"].is_null() {
                    self.cluster
                        .set_status(csv, json!({"phase": "Succeeded", "reason": "Copied"}));
                }
                continue;
            }
            let origin = namespace_of(csv);
            let serves_all = |group| namespace_of(group) == origin && is_for_all_namespaces(group);
            if csv["status"]["phase"] != "Succeeded" || !groups.iter().any(serves_all) {
                continue;
            }
            for namespace in groups.iter().map(namespace_of) {
                if !exists(namespace, name) {
                    let mut copy = object("ClusterServiceVersion", namespace, name, json!({}));
                    copy["metadata"]["labels"] = json!({"olm.copiedFrom": origin});
                    self.cluster.create(&copy);
                }
            }
        }
    }
}

fn is_for_all_namespaces(group: &Value) -> bool {
    group["spec"]["targetNamespaces"][0].is_null()
}

/// One `Manual` Subscription makes every plan in its namespace manual.
fn new_plan(namespace: &str, csv: &str, subscriptions: &[&Value]) -> Value {
    let is_manual = subscriptions
        .iter()
        .any(|one| one["spec"]["installPlanApproval"] == "Manual");
    let spec = json!({
        "approval": if is_manual { "Manual" } else { "Automatic" },
        "approved": !is_manual,
        "clusterServiceVersionNames": [csv],
    });
    object("InstallPlan", namespace, &format!("install-{csv}"), spec)
}
