//! The four ClusterRoles for people that every cluster has, as in Kubernetes 1.34, for when no
//! server can be asked. A test compares them with a real server's.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::k8s::kinds::RBAC;

const READ: &str = "get list watch";
const WRITE: &str = "create delete deletecollection patch update";

/// Verbs, an API group, and resources in it.
type Row = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const VIEW: &[Row] = &[
    (READ, "", "bindings configmaps endpoints events limitranges namespaces namespaces/status"),
    (READ, "", "persistentvolumeclaims persistentvolumeclaims/status pods pods/log pods/status"),
    (READ, "", "replicationcontrollers replicationcontrollers/scale replicationcontrollers/status"),
    (READ, "", "resourcequotas resourcequotas/status serviceaccounts services services/status"),
    (READ, "apps", "controllerrevisions daemonsets daemonsets/status"),
    (READ, "apps", "deployments deployments/scale deployments/status"),
    (READ, "apps", "replicasets replicasets/scale replicasets/status"),
    (READ, "apps", "statefulsets statefulsets/scale statefulsets/status"),
    (READ, "autoscaling", "horizontalpodautoscalers horizontalpodautoscalers/status"),
    (READ, "batch", "cronjobs cronjobs/status jobs jobs/status"),
    (READ, "discovery.k8s.io", "endpointslices"),
    (READ, "extensions", "daemonsets daemonsets/status ingresses ingresses/status networkpolicies"),
    (READ, "extensions", "deployments deployments/scale deployments/status"),
    (READ, "extensions", "replicasets replicasets/scale replicasets/status"),
    (READ, "extensions", "replicationcontrollers/scale"),
    (READ, "networking.k8s.io", "ingresses ingresses/status networkpolicies"),
    (READ, "policy", "poddisruptionbudgets poddisruptionbudgets/status"),
    (READ, "resource.k8s.io", "resourceclaims resourceclaims/status resourceclaimtemplates"),
];

/// Beyond `view`.
#[rustfmt::skip]
const EDIT: &[Row] = &[
    (READ, "", "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy"),
    (READ, "coordination.k8s.io", "leases"),
    ("impersonate", "", "serviceaccounts"),
    ("create", "", "pods/eviction serviceaccounts/token"),
    (WRITE, "", "pods pods/attach pods/exec pods/portforward pods/proxy"),
    (WRITE, "", "configmaps events persistentvolumeclaims secrets serviceaccounts"),
    (WRITE, "", "replicationcontrollers replicationcontrollers/scale services services/proxy"),
    (WRITE, "apps", "daemonsets deployments deployments/rollback deployments/scale"),
    (WRITE, "apps", "replicasets replicasets/scale statefulsets statefulsets/scale"),
    (WRITE, "autoscaling", "horizontalpodautoscalers"),
    (WRITE, "batch", "cronjobs jobs"),
    (WRITE, "coordination.k8s.io", "leases"),
    (WRITE, "extensions", "daemonsets deployments deployments/rollback deployments/scale"),
    (WRITE, "extensions", "ingresses networkpolicies replicasets replicasets/scale"),
    (WRITE, "extensions", "replicationcontrollers/scale"),
    (WRITE, "networking.k8s.io", "ingresses networkpolicies"),
    (WRITE, "policy", "poddisruptionbudgets"),
    (WRITE, "resource.k8s.io", "resourceclaims resourceclaimtemplates"),
];

/// Beyond `edit`.
#[rustfmt::skip]
const ADMIN: &[Row] = &[
    ("create", "authorization.k8s.io", "localsubjectaccessreviews"),
    (READ, RBAC, "rolebindings roles"),
    (WRITE, RBAC, "rolebindings roles"),
];

pub(super) static DEFAULT_ROLES: LazyLock<[Value; 4]> = LazyLock::new(|| {
    let cluster_admin = json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRole",
        "metadata": {"name": "cluster-admin"},
        "rules": [
            {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]},
            {"verbs": ["*"], "nonResourceURLs": ["*"]},
        ],
    });
    [
        cluster_admin,
        aggregated("admin", ADMIN, None),
        aggregated("edit", EDIT, Some("admin")),
        aggregated("view", VIEW, Some("edit")),
    ]
});

fn aggregated(name: &str, rows: &[Row], part_of: Option<&str>) -> Value {
    let label = |role: &str| json!({format!("{RBAC}/aggregate-to-{role}"): "true"});
    let mut rules = Vec::new();
    for (verbs, group, resources) in rows {
        let verbs: Vec<_> = verbs.split(' ').collect();
        let resources: Vec<_> = resources.split(' ').collect();
        rules.push(json!({"verbs": verbs, "apiGroups": [group], "resources": resources}));
    }
    json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRole",
        "metadata": {"name": name, "labels": part_of.map(label)},
        "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": label(name)}]},
        "rules": rules,
    })
}
