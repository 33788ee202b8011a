//! `podSecurity` against the server's PodSecurity admission, on the workloads of real charts.

use std::fs;

use serde_json::{Value, json};

use super::pod_security::Verdict;
use crate::base::format::json::Fields;

const VARIABLE: &str = "RENDERED_CHARTS";

/// The Pod that a workload's controller would make, less what the server would have to look up.
fn pod_of(workload: &Value) -> Option<Value> {
    let template = match workload.text("kind") {
        "Pod" => workload,
        "CronJob" => &workload["spec"]["jobTemplate"]["spec"]["template"],
        "Deployment"
        | "StatefulSet"
        | "DaemonSet"
        | "ReplicaSet"
        | "ReplicationController"
        | "Job" => &workload["spec"]["template"],
        _ => return None,
    };
    let mut spec = template["spec"].clone();
    for key in [
        "serviceAccount",
        "serviceAccountName",
        "priorityClassName",
        "runtimeClassName",
    ] {
        spec[key] = Value::Null;
    }
    let mut volumes = spec.items("volumes").to_vec();
    for claim in workload["spec"].items("volumeClaimTemplates") {
        let name = claim.meta("name");
        volumes.retain(|volume| volume["name"] != name);
        volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    }
    spec["volumes"] = volumes.into();
    let metadata = json!({"name": "it", "annotations": template["metadata"]["annotations"]});
    Some(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

/// Reads as Helm does: `0755` is octal, and of a repeated key the last one counts.
fn documents(text: &str) -> Vec<Value> {
    let mut options = serde_saphyr::Options::default();
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    options.legacy_octal_numbers = true;
    options.budget = None;
    serde_saphyr::from_str_multiple_with_options(text, options).unwrap()
}

#[test]
#[ignore = "needs a folder of rendered charts; use `make test-chart-powers`"]
fn every_workload_of_the_charts_agrees_with_the_server() {
    let folder = std::env::var(VARIABLE).expect(VARIABLE);
    let mut files = 0;
    let mut workloads = 0;
    let mut privileged = 0;
    let mut restricted = 0;
    let mut faults = Vec::new();
    for entry in fs::read_dir(&folder).expect(&folder) {
        let path = entry.unwrap().path();
        files += 1;
        let text = fs::read_to_string(&path).unwrap();
        for object in documents(&text) {
            let Some(pod) = pod_of(&object) else { continue };
            let ours = Verdict::ours(&object);
            workloads += 1;
            privileged += usize::from(!ours.baseline.is_empty());
            restricted += usize::from(ours.restricted.is_empty());
            let servers = Verdict::servers(&pod);
            if servers.as_ref() != Ok(&ours) {
                let name = object.meta("name");
                faults.push(format!(
                    "{}: {name}: {ours:?}, but {servers:?}",
                    path.display()
                ));
            }
        }
    }
    println!(
        "{workloads} workloads in {files} files: {privileged} privileged, {restricted} restricted"
    );
    assert!(workloads > 0, "{folder} holds no workload");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
