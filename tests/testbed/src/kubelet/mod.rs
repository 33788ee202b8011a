//! A stand-in for the kubelet. It registers one Node, and writes for each Pod there the statuses
//! and Events that a real kubelet would. It runs nothing.
//!
//! A container becomes ready, or succeeds if its Pod's `restartPolicy` is not `Always`. To ask for
//! something else, use one of these words as the image's tag, or as the value of the Pod's
//! annotation [`BEHAVIOUR`], which counts for all its containers but the init containers.
//!
//! | Word | The container |
//! |---|---|
//! | `crash` | Exits with code 1: `CrashLoopBackOff`, or a failed Pod if it is never restarted |
//! | `unpullable` | `ErrImagePull`, and then `ImagePullBackOff` |
//! | `unready` | Runs, and fails its readiness probe |
//! | `forever` | Runs and is ready, also in a Job |
//! | `slow` | Needs a second to start. This one works only as a tag. |
//!
//! An image with a capital letter in it gives `InvalidImageName`. A container's log is the Pod's
//! annotation [`LOG`], or else one line.
//!
//! The Node's address is the stand-in's own server on loopback. Pods get none, so that the API
//! server never dials one.

mod logs;
mod status;

use std::{collections::HashMap, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::{
    ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;
use tokio::task::JoinHandle;

use self::status::{Behaviour, Notice, Stage};
use crate::{Api, RUNTIME, proxy::Server};

/// The name of the stand-in's Node.
pub const NODE: &str = "stand-in";
/// The annotation that chooses what a Pod's containers do.
pub const BEHAVIOUR: &str = "testbed.kubehost.dev/behaviour";

/// The tag of an image that needs a second to start.
pub const SLOW: &str = "slow";

/// The annotation that holds what a Pod's containers have printed.
pub const LOG: &str = "testbed.kubehost.dev/log";

/// Stops when it is dropped.
pub(crate) struct Kubelet {
    following: JoinHandle<()>,
    _logs: Server,
}

impl Kubelet {
    pub(crate) fn start(api: &Api) -> Self {
        let (logs, port) = logs::serve(api.0.clone());
        register_node(api, port);
        Self {
            following: RUNTIME.spawn(follow_pods(api.0.clone())),
            _logs: logs,
        }
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        self.following.abort();
    }
}

fn register_node(api: &Api, port: u16) {
    let resources =
        json!({"cpu": "64", "memory": "256Gi", "ephemeral-storage": "1Ti", "pods": "500"});
    let node = api.apply(&json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": NODE,
            "labels": {
                "kubernetes.io/hostname": NODE,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
            },
        },
        "status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            "capacity": resources,
            "allocatable": resources,
            "conditions": [{
                "type": "Ready",
                "status": "True",
                "reason": "KubeletReady",
                "message": "a stand-in for the kubelet is posting ready status",
                "lastHeartbeatTime": status::now(),
                "lastTransitionTime": status::now(),
            }],
        },
    }));
    // Admission taints a new Node as not ready, and the controller that would lift that is off.
    api.patch(&crate::path_of(&node), json!({"spec": {"taints": null}}));
}

async fn follow_pods(client: kube::Client) {
    let on_this_node = watcher::Config::default().fields(&format!("spec.nodeName={NODE}"));
    let mut pods = watcher(kube::Api::<Pod>::all(client.clone()), on_this_node)
        .default_backoff()
        .applied_objects()
        .boxed();
    // By UID. A Pod is started again when its images or its annotation ask for something new.
    let mut started: HashMap<Option<String>, Vec<Behaviour>> = HashMap::new();
    while let Some(pod) = pods.next().await {
        let Ok(pod) = pod else { continue };
        let behaviours = status::behaviours(&pod);
        // Failures are ignored: they mean that the Pod is gone, or that the server is.
        if pod.metadata.deletion_timestamp.is_some() {
            started.remove(&pod.uid());
            let _ = finish_deletion(&client, &pod).await;
        } else if !status::has_ended(&pod) && started.get(&pod.uid()) != Some(&behaviours) {
            started.insert(pod.uid(), behaviours);
            let _ = enter(&client, &pod, Stage::Creating).await;
            if is_slow(&pod) {
                let client = client.clone();
                tokio::spawn(async move {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    start(&client, &pod).await;
                });
            } else {
                start(&client, &pod).await;
            }
        }
    }
}

fn is_slow(pod: &Pod) -> bool {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    let mut images = containers.filter_map(|container| container.image.as_deref());
    images.any(|image| image.rsplit(':').next() == Some(SLOW))
}

async fn start(client: &kube::Client, pod: &Pod) {
    for stage in [Stage::Started, Stage::Settled] {
        let _ = enter(client, pod, stage).await;
    }
}

fn pods_beside(client: &kube::Client, pod: &Pod) -> kube::Api<Pod> {
    kube::Api::namespaced(client.clone(), &pod.namespace().unwrap_or_default())
}

async fn enter(client: &kube::Client, pod: &Pod, stage: Stage) -> kube::Result<()> {
    let report = status::report(pod, stage);
    // Events go first, so that whoever reacts to the status finds them. A namespace that is being
    // deleted refuses them.
    for notice in &report.notices {
        let _ = record_event(client, pod, notice).await;
    }
    let patch = json!({"metadata": {"uid": pod.uid()}, "status": report.status});
    let parameters = PatchParams {
        field_manager: Some("kubelet".into()),
        ..PatchParams::default()
    };
    pods_beside(client, pod)
        .patch_status(&pod.name_any(), &parameters, &Patch::Strategic(patch))
        .await?;
    Ok(())
}

async fn finish_deletion(client: &kube::Client, pod: &Pod) -> kube::Result<()> {
    if !status::has_ended(pod) {
        // The change of status brings the Pod back here.
        return enter(client, pod, Stage::Killed).await;
    }
    let at_once = DeleteParams::default()
        .grace_period(0)
        .preconditions(Preconditions {
            uid: pod.uid(),
            resource_version: None,
        });
    pods_beside(client, pod)
        .delete(&pod.name_any(), &at_once)
        .await?;
    Ok(())
}

async fn record_event(client: &kube::Client, pod: &Pod, notice: &Notice) -> kube::Result<()> {
    let namespace = pod.namespace().unwrap_or_default();
    let event = json!({
        "metadata": {"generateName": format!("{}.", pod.name_any())},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": namespace,
            "name": pod.name_any(),
            "uid": pod.uid(),
            "fieldPath": notice.field_path,
        },
        "type": notice.severity,
        "reason": notice.reason,
        "message": notice.message,
        "count": 1,
        "firstTimestamp": status::now(),
        "lastTimestamp": status::now(),
        "source": {"component": "kubelet", "host": NODE},
        "reportingComponent": "kubelet",
        "reportingInstance": NODE,
    });
    let event: Event = serde_json::from_value(event).expect("it is an Event");
    kube::Api::namespaced(client.clone(), &namespace)
        .create(&PostParams::default(), &event)
        .await?;
    Ok(())
}
