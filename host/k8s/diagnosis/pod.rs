//! What is wrong with one Pod, and whose log would say more.

use std::collections::BTreeSet;

use serde_json::Value;

use super::worded;
use crate::{base::format::json::Fields, k8s::readiness};

/// The reasons for which every container waits for a while.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

/// A container that has failed.
#[derive(Debug, PartialEq)]
pub(crate) struct Crash {
    pub container: String,
    /// Whether the failed run is not the container's present one.
    pub is_previous: bool,
}

/// The containers of a Pod's spec, in the order of starting.
pub(super) fn containers(spec: &Value) -> impl Iterator<Item = &Value> {
    let init = spec.items("initContainers").iter();
    init.chain(spec.items("containers"))
}

fn statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    let init = pod["status"].items("initContainerStatuses").iter();
    init.chain(pod["status"].items("containerStatuses"))
}

/// Whether it is neither ready, nor done, nor on its way out.
pub(crate) fn is_lagging(pod: &Value) -> bool {
    let is_ready = readiness::condition(pod, "Ready").is_some_and(|ready| ready.status() == "True");
    !is_ready && pod["status"]["phase"] != "Succeeded" && pod.meta("deletionTimestamp").is_empty()
}

/// `code 137 (OOMKilled)`, if a container's state is an end in failure. The state's message is left
/// out, since it may be the end of the log.
fn failure(state: &Value) -> Option<String> {
    let ended = &state["terminated"];
    let code = ended["exitCode"].as_i64().filter(|code| *code != 0)?;
    Some(match ended.text("reason") {
        "" | "Error" => format!("code {code}"),
        reason => format!("code {code} ({reason})"),
    })
}

/// What the Pod's status says is wrong. Nothing for one that is merely starting.
pub(crate) fn troubles(pod: &Value) -> Vec<String> {
    let mut found = Vec::new();
    let status = &pod["status"];
    // Such as an eviction.
    if !status.text("reason").is_empty() {
        found.push(worded(status.text("reason"), status.text("message")));
    }
    if let Some(scheduled) = readiness::condition(pod, "PodScheduled")
        && scheduled.status() == "False"
    {
        found.push(worded("it has no Node", scheduled.message()));
    }
    found.extend(statuses(pod).filter_map(container_trouble));
    found
}

fn container_trouble(status: &Value) -> Option<String> {
    let container = format!("container {:?}", status.text("name"));
    if let Some(failure) = failure(&status["state"]) {
        return Some(format!("{container} exited with {failure}"));
    }
    if is_well(status) {
        return None;
    }
    let waiting = &status["state"]["waiting"];
    let reason = waiting.text("reason");
    // The same words while it runs again, so that a crash loop is told once.
    if let Some(failure) = failure(&status["lastState"])
        && matches!(reason, "" | "CrashLoopBackOff")
    {
        return Some(format!("{container} keeps crashing, with {failure}"));
    }
    if reason.is_empty() || STARTING.contains(&reason) {
        return None;
    }
    let head = format!("{container} is waiting ({reason})");
    Some(worded(&head, waiting.text("message")))
}

fn is_well(status: &Value) -> bool {
    status["ready"] == true || status["state"]["terminated"]["exitCode"] == 0
}

/// The first container that has failed, and has not recovered.
pub(crate) fn crash(pod: &Value) -> Option<Crash> {
    statuses(pod).find_map(|status| {
        let has_just_failed = failure(&status["state"]).is_some();
        let has_failed_before = !is_well(status) && failure(&status["lastState"]).is_some();
        (has_just_failed || has_failed_before).then(|| Crash {
            container: status.text("name").into(),
            is_previous: !has_just_failed,
        })
    })
}

/// The images whose names the kubelet cannot parse.
pub(super) fn malformed_images(pod: &Value) -> Vec<&str> {
    let refused =
        statuses(pod).filter(|status| status["state"]["waiting"]["reason"] == "InvalidImageName");
    // A status names the image that it is about, which a Pod's spec may have given up since.
    refused.map(|status| status.text("image")).collect()
}

/// The claims that may keep a Pod from getting a Node.
pub(crate) fn awaited_claims(pod: &Value) -> Vec<&str> {
    if !pod["spec"].text("nodeName").is_empty() {
        return Vec::new();
    }
    let volumes = pod["spec"].items("volumes").iter();
    volumes
        .filter_map(|volume| volume["persistentVolumeClaim"]["claimName"].as_str())
        .collect()
}

/// The Secrets whose values a Pod's containers get, and so may print.
pub(crate) fn secrets(pod: &Value) -> BTreeSet<&str> {
    let mut names = Vec::new();
    for container in containers(&pod["spec"]) {
        for variable in container.items("env") {
            names.push(&variable["valueFrom"]["secretKeyRef"]["name"]);
        }
        for source in container.items("envFrom") {
            names.push(&source["secretRef"]["name"]);
        }
    }
    for volume in pod["spec"].items("volumes") {
        names.push(&volume["secret"]["secretName"]);
        for source in volume["projected"].items("sources") {
            names.push(&source["secret"]["name"]);
        }
    }
    names.into_iter().filter_map(Value::as_str).collect()
}
