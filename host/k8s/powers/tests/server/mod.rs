//! Compares the powers with what a real API server decides. All share one control plane.

mod charts;
mod pod_security;
mod rbac;

use std::sync::LazyLock;

use serde_json::{Value, json};
use testbed::{Api, ControlPlane, Options};

/// It has a Namespace named for each level of the Pod Security Standards, which enforces that.
static PLANE: LazyLock<ControlPlane> = LazyLock::new(|| {
    let flags = &["--allow-privileged", "--feature-gates=ImageVolume=true"];
    let plane = ControlPlane::start(Options { flags });
    plane.run_workloads();
    for level in ["restricted", "baseline", "privileged"] {
        plane.api.apply(&json!({
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": level, "labels": {"pod-security.kubernetes.io/enforce": level}},
        }));
        plane.await_default_account(level);
    }
    plane
});

fn api() -> &'static Api {
    &PLANE.api
}

fn post(path: &str, body: &Value) -> (u16, Value) {
    api().request("POST", path, "application/json", body)
}
