//! `host serve`, as the service account that `host manifests` prints.

use serde_json::{Value, json};

use crate::{Api, ControlPlane, Shell, crds, eventually, path_of};

/// Applies the manifests, and gives the host as their service account.
pub fn install(plane: &ControlPlane, host: &Shell, flags: &str) -> Shell {
    let objects = crate::yaml(&host.run(&format!("manifests {flags}")).ok().stdout);
    let api = &plane.api;
    for object in &objects {
        if object["kind"] == "CustomResourceDefinition" {
            crds::establish(api, object);
        } else {
            api.apply(object);
        }
    }
    let account = objects
        .iter()
        .find(|object| object["kind"] == "ServiceAccount")
        .unwrap();
    let request =
        json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
    let (_, reply) = api.request(
        "POST",
        &format!("{}/token", path_of(account)),
        "application/json",
        &request,
    );
    let file = plane.kubeconfig_with(reply["status"]["token"].as_str().unwrap());
    let mut config: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    config["contexts"][0]["context"]["namespace"] = account["metadata"]["namespace"].clone();
    std::fs::write(&file, config.to_string()).unwrap();
    host.env("KUBECONFIG", &file)
}

/// `spec` is laid over a policy that allows everything, everywhere.
pub fn policy(name: &str, spec: Value) -> Value {
    let allow = json!({
        "kube": [{"verbs": ["*"], "group": "*", "kind": "*", "subresource": "*"}],
        "secret": [{"verbs": ["*"]}],
        "fieldManagers": ["*"],
    });
    let mut all = json!({
        "namespaceSelector": {},
        "sources": ["*"],
        "serviceAccountNames": ["*"],
        "allow": allow,
    });
    all.as_object_mut()
        .unwrap()
        .extend(spec.as_object().unwrap().clone());
    json!({
        "apiVersion": "kubehost.dev/v1alpha1",
        "kind": "AutomationPolicy",
        "metadata": {"name": name},
        "spec": all,
    })
}

/// Runs as the service account `least`.
pub fn automation(namespace: &str, name: &str, mut spec: Value) -> Value {
    spec["serviceAccountName"] = spec
        .get("serviceAccountName")
        .cloned()
        .unwrap_or("least".into());
    json!({
        "apiVersion": "kubehost.dev/v1alpha1",
        "kind": "Automation",
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    })
}

/// Makes a namespace, in which the service account `least` may do anything.
pub fn tenant(api: &Api, namespace: &str) {
    let rules = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "all", "namespace": namespace},
        "rules": rules,
    });
    api.grant(namespace, "least", &[role]);
}

/// Waits until the status of the object's present generation has this reason, and gives it.
#[track_caller]
pub fn reaches(api: &Api, object: &Value, reason: &str) -> Value {
    reaches_saying(api, object, reason, "")
}

/// The same, with this text in its message. The server may hear of an Automation before it hears of
/// an earlier policy, and so give the same reason for another cause at first.
#[track_caller]
pub fn reaches_saying(api: &Api, object: &Value, reason: &str, text: &str) -> Value {
    let mut status = Value::Null;
    let began = std::time::Instant::now();
    eventually(reason, || {
        let mut now = api.get(&path_of(object));
        status = now["status"].take();
        assert!(
            began.elapsed() < crate::PATIENCE * 3 / 4,
            "{} never reached {reason} {text}: {status}",
            object["metadata"]["name"]
        );
        let ready = &status["conditions"][0];
        status["observedGeneration"] == now["metadata"]["generation"]
            && ready["reason"] == reason
            && ready["message"].as_str().unwrap_or_default().contains(text)
    });
    status
}
