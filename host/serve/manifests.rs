//! What `host manifests` prints.

use serde_json::{Value, json};

use crate::{
    base::{error::Result, format::yaml},
    plugin::permissions::rbac::Roles,
};

const HOME: &str = "kubehost-system";
const RBAC: &str = "rbac.authorization.k8s.io";

/// With `only`, the server runs in that namespace and has rights in no other.
pub(crate) fn objects(
    image: &str,
    only: Option<&str>,
    selector: Option<&str>,
) -> Result<Vec<Value>> {
    let home = only.unwrap_or(HOME);
    let shard = super::lease_name(selector)
        .replace("kubehost.serve", "kubehost")
        .replace('.', "-");
    let role_name = only.map_or(shard.clone(), |namespace| format!("{shard}:{namespace}"));
    let (served, mut roles) = (
        || only.map(|namespace| vec![namespace.to_owned()]),
        Roles::default(),
    );
    roles.add(
        served(),
        "kubehost.dev",
        "automations",
        None,
        &["get", "list", "watch", "patch"],
    );
    roles.add(
        served(),
        "kubehost.dev",
        "automations/status",
        None,
        &["patch"],
    );
    roles.add(served(), "", "events", None, &["create"]);
    roles.add(served(), "", "serviceaccounts", None, &["impersonate"]);
    roles.add(None, "", "namespaces", served(), &["list", "watch"]);
    roles.add(
        None,
        "kubehost.dev",
        "automationpolicies",
        None,
        &["list", "watch"],
    );
    roles.add(
        None,
        "kubehost.dev",
        "automationpolicies/status",
        None,
        &["patch"],
    );
    let lease = Some(vec![super::lease_name(selector)]);
    roles.add(
        Some(vec![home.into()]),
        "coordination.k8s.io",
        "leases",
        lease,
        &["get", "create", "patch", "delete"],
    );

    let Value::Array(mut objects) = yaml::parse(include_bytes!("definitions.yaml"))? else {
        return Ok(Vec::new());
    };
    let metadata = json!({"name": shard, "namespace": home});
    objects.extend(
        only.is_none()
            .then(|| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": HOME}})),
    );
    objects.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    for role in roles.objects(&role_name) {
        let binding = json!({
            "apiVersion": role["apiVersion"],
            "kind": format!("{}Binding", role["kind"].as_str().unwrap_or_default()),
            "metadata": role["metadata"],
            "roleRef": {"apiGroup": RBAC, "kind": role["kind"], "name": role_name},
            "subjects": [{"kind": "ServiceAccount", "name": shard, "namespace": home}],
        });
        objects.extend([role, binding]);
    }

    let flags = [
        only.map(|namespace| format!("--namespace={namespace}")),
        selector.map(|selector| format!("--selector={selector}")),
    ];
    let arguments: Vec<_> = ["serve".into(), "--listen=0.0.0.0:8080".into()]
        .into_iter()
        .chain(flags.into_iter().flatten())
        .collect();
    let (labels, probe) = (
        json!({"app.kubernetes.io/name": shard}),
        |path| json!({"httpGet": {"path": path, "port": "http"}}),
    );
    let container = json!({
        "name": "host",
        "image": image,
        "args": arguments,
        "env": [{"name": "KUBEHOST_CACHE_DIR", "value": "/cache"}],
        "ports": [{"name": "http", "containerPort": 8080}],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "4Gi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "cache", "mountPath": "/cache"}],
    });
    // No runAsUser: OpenShift assigns one, and refuses a Pod that names its own.
    let pod = json!({
        "serviceAccountName": shard,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
        "volumes": [{"name": "cache", "emptyDir": {}}],
    });
    let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    objects.push(
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}),
    );
    Ok(objects)
}
