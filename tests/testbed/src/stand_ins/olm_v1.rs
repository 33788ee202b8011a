//! A stand-in for OLM v1. It follows the documents of operator-controller, and no trace of it.
//!
//! - It installs as the extension's service account, and retries while that is missing.
//! - An upgrade takes one version at a time, and reports success after each.
//! - `Installed` stays true while an upgrade fails.

use serde_json::{Value, json};

use super::{Cluster, TIME, catalog};
use crate::crds;

const NEWEST: u32 = 4;

pub(super) fn step(cluster: &Cluster) {
    for extension in cluster.list("/apis/olm.operatorframework.io/v1/clusterextensions") {
        let installed = major(&extension["status"]["install"]["bundle"]["version"]);
        let outcome = advance(cluster, &extension["spec"], installed);
        cluster.set_status(&extension, status(&extension, installed, outcome));
    }
}

fn major(version: &Value) -> Option<u32> {
    version.as_str()?.strip_suffix(".0.0")?.parse().ok()
}

enum Outcome {
    Applied(u32),
    Retrying(String),
    Blocked(&'static str),
}

fn advance(cluster: &Cluster, spec: &Value, installed: Option<u32>) -> Outcome {
    let wanted = &spec["source"]["catalog"];
    let name = wanted["packageName"].as_str().unwrap_or_default();
    if let Some(account) = spec["serviceAccount"]["name"].as_str() {
        let namespace = spec["namespace"].as_str().unwrap_or_default();
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}");
        if cluster.read(&path).is_null() {
            return Outcome::Retrying(format!("service account {account:?} not found"));
        }
    }
    if wanted["channels"][0] == catalog::BLOCKED {
        return Outcome::Blocked("the bundle declares a dependency");
    }
    let goal = match wanted.get("version") {
        Some(version) => major(version).filter(|major| *major <= NEWEST),
        None => Some(NEWEST),
    };
    let (Some(package), Some(goal)) = (catalog::find(name), goal) else {
        return Outcome::Retrying(format!("no bundles found for package {name:?}"));
    };
    match installed {
        Some(version) if version < goal => Outcome::Applied(version + 1),
        Some(version) if version > goal && wanted["upgradeConstraintPolicy"] != "SelfCertified" => {
            Outcome::Retrying("no upgrade edge leads to that version".into())
        }
        Some(_) => Outcome::Applied(goal),
        None => {
            crds::install(&cluster.api, package.group);
            Outcome::Applied(goal)
        }
    }
}

fn status(extension: &Value, mut installed: Option<u32>, outcome: Outcome) -> Value {
    let condition = |kind: &str, is_true: bool, reason: &str, message: &str| {
        json!({
            "type": kind,
            "status": if is_true { "True" } else { "False" },
            "reason": reason,
            "message": message,
            "observedGeneration": extension["metadata"]["generation"],
            "lastTransitionTime": TIME,
        })
    };
    let progress = match outcome {
        Outcome::Applied(version) => {
            installed = Some(version);
            condition("Progressing", true, "Succeeded", "set by a stand-in")
        }
        Outcome::Retrying(why) => condition("Progressing", true, "Retrying", &why),
        Outcome::Blocked(why) => condition("Progressing", false, "Blocked", why),
    };
    let Some(version) = installed else {
        return json!({"conditions": [progress, condition("Installed", false, "Absent", "")]});
    };
    let bundle =
        json!({"name": format!("bundle.v{version}.0.0"), "version": format!("{version}.0.0")});
    json!({
        "conditions": [progress, condition("Installed", true, "Succeeded", "")],
        "install": {"bundle": bundle},
    })
}
