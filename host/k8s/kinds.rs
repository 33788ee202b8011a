//! What is known of the built-in kinds without a server: their groups, and the order in which they
//! depend on each other.

use serde_json::Value;

use super::Target;

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";
pub(crate) const ADMISSION: &str = "admissionregistration.k8s.io";
pub(crate) const NAMESPACE: (&str, &str) = ("", "Namespace");
pub(crate) const CRD: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");

/// The kinds of each group that every cluster has.
const BUILT_IN: &[(&str, &[&str])] = &[
    (
        "",
        &[
            "Binding",
            "ComponentStatus",
            "ConfigMap",
            "Endpoints",
            "Event",
            "LimitRange",
            "Namespace",
            "Node",
            "PersistentVolume",
            "PersistentVolumeClaim",
            "Pod",
            "PodTemplate",
            "ReplicationController",
            "ResourceQuota",
            "Secret",
            "Service",
            "ServiceAccount",
        ],
    ),
    (
        ADMISSION,
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    (CRD.0, &[CRD.1]),
    ("apiregistration.k8s.io", &["APIService"]),
    (
        "apps",
        &[
            "ControllerRevision",
            "DaemonSet",
            "Deployment",
            "ReplicaSet",
            "StatefulSet",
        ],
    ),
    ("autoscaling", &["HorizontalPodAutoscaler"]),
    ("batch", &["CronJob", "Job"]),
    (
        "certificates.k8s.io",
        &[
            "CertificateSigningRequest",
            "ClusterTrustBundle",
            "PodCertificateRequest",
        ],
    ),
    ("coordination.k8s.io", &["Lease", "LeaseCandidate"]),
    ("discovery.k8s.io", &["EndpointSlice"]),
    ("events.k8s.io", &["Event"]),
    (
        "flowcontrol.apiserver.k8s.io",
        &["FlowSchema", "PriorityLevelConfiguration"],
    ),
    (
        "networking.k8s.io",
        &[
            "IPAddress",
            "Ingress",
            "IngressClass",
            "NetworkPolicy",
            "ServiceCIDR",
        ],
    ),
    ("node.k8s.io", &["RuntimeClass"]),
    ("policy", &["PodDisruptionBudget"]),
    (
        RBAC,
        &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"],
    ),
    (
        "resource.k8s.io",
        &[
            "DeviceClass",
            "ResourceClaim",
            "ResourceClaimTemplate",
            "ResourceSlice",
        ],
    ),
    ("scheduling.k8s.io", &["PriorityClass"]),
    (
        "storage.k8s.io",
        &[
            "CSIDriver",
            "CSINode",
            "CSIStorageCapacity",
            "StorageClass",
            "VolumeAttachment",
            "VolumeAttributesClass",
        ],
    ),
];

/// Pairs of kinds under which the same stored objects are served.
const TWINS: &[[(&str, &str); 2]] = &[
    [("", "Event"), ("events.k8s.io", "Event")],
    [NAMESPACE, ("project.openshift.io", "Project")],
    [(RBAC, "Role"), ("authorization.openshift.io", "Role")],
    [
        (RBAC, "RoleBinding"),
        ("authorization.openshift.io", "RoleBinding"),
    ],
    [
        (RBAC, "ClusterRole"),
        ("authorization.openshift.io", "ClusterRole"),
    ],
    [
        (RBAC, "ClusterRoleBinding"),
        ("authorization.openshift.io", "ClusterRoleBinding"),
    ],
];

/// Each built-in group and kind.
pub(crate) fn built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
    BUILT_IN
        .iter()
        .flat_map(|(group, kinds)| kinds.iter().map(move |kind| (*group, *kind)))
}

pub(crate) fn is_built_in_group(group: &str) -> bool {
    BUILT_IN.iter().any(|(known, _)| *known == group)
}

/// Whether the objects of a built-in kind lie in no namespace.
pub(crate) fn is_cluster_scoped(group: &str, kind: &str) -> bool {
    match group {
        "" => matches!(
            kind,
            "ComponentStatus" | "Namespace" | "Node" | "PersistentVolume"
        ),
        RBAC => kind.starts_with("Cluster"),
        "certificates.k8s.io" => kind != "PodCertificateRequest",
        "networking.k8s.io" => !matches!(kind, "Ingress" | "NetworkPolicy"),
        "resource.k8s.io" => !kind.starts_with("ResourceClaim"),
        "storage.k8s.io" => kind != "CSIStorageCapacity",
        ADMISSION
        | "apiextensions.k8s.io"
        | "apiregistration.k8s.io"
        | "flowcontrol.apiserver.k8s.io"
        | "node.k8s.io"
        | "scheduling.k8s.io" => true,
        _ => false,
    }
}

/// The other group and kind that the same objects are served under.
pub(crate) fn twin(group: &str, kind: &str) -> Option<(&'static str, &'static str)> {
    for [one, other] in TWINS {
        if *one == (group, kind) {
            return Some(*other);
        }
        if *other == (group, kind) {
            return Some(*one);
        }
    }
    None
}

/// Whether a person who writes `word` means this kind: in any letter case, or in the plural.
pub(crate) fn is_called(kind: &str, word: &str) -> bool {
    let kind = kind.to_ascii_lowercase();
    let word = word.to_ascii_lowercase();
    let stem = kind.strip_suffix('y').unwrap_or(&kind);
    matches!(word.strip_prefix(&kind), Some("" | "s" | "es"))
        || word.strip_prefix(stem) == Some("ies")
}

/// When an object is written in a batch. Deletion goes the other way.
///
/// Whatever the server looks up when it admits an object comes before that object, and whatever an
/// operator needs comes before its resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// Namespaces and CRDs.
    Foundation,
    /// What others refer to: accounts, roles, classes, quotas and settings.
    Referenced,
    /// Bindings and claims, which refer to those and which Pods need.
    Referring,
    /// Workloads, Services and the other built-in kinds.
    Running,
    /// What sends requests to those workloads.
    Intercepting,
    Custom,
}

impl Stage {
    pub fn of(target: &Target) -> Self {
        match target.group_kind() {
            NAMESPACE | CRD => Self::Foundation,
            (
                "",
                "ServiceAccount" | "ConfigMap" | "Secret" | "LimitRange" | "ResourceQuota"
                | "PersistentVolume",
            )
            | (RBAC | "authorization.openshift.io", "Role" | "ClusterRole")
            | ("scheduling.k8s.io" | "node.k8s.io" | "storage.k8s.io", _)
            | ("networking.k8s.io", "IngressClass" | "ServiceCIDR")
            | ("security.openshift.io", "SecurityContextConstraints") => Self::Referenced,
            ("", "PersistentVolumeClaim") | (RBAC | "authorization.openshift.io", _) => {
                Self::Referring
            }
            (ADMISSION | "apiregistration.k8s.io", _) => Self::Intercepting,
            // These run operators, as a Deployment would.
            ("operators.coreos.com" | "olm.operatorframework.io" | "apps.openshift.io", _) => {
                Self::Running
            }
            (group, _) if is_built_in_group(group) => Self::Running,
            _ => Self::Custom,
        }
    }
}

/// Whether deleting an object of this kind takes data with it, perhaps other people's.
pub(crate) fn holds_data(target: &Target) -> bool {
    matches!(
        target.group_kind(),
        NAMESPACE
            | CRD
            | ("", "PersistentVolumeClaim" | "PersistentVolume")
            | ("project.openshift.io", "Project")
            | (
                "snapshot.storage.k8s.io",
                "VolumeSnapshot" | "VolumeSnapshotContent"
            )
    )
}

/// Whether objects of this kind could be deleted and made anew without a loss. Of a custom resource
/// that cannot be known: its operator may keep a database for it.
pub(crate) fn is_replaceable(target: &Target) -> bool {
    is_built_in_group(target.group()) && !holds_data(target)
}

/// Whether this is a StatefulSet whose claims are deleted with it.
pub(crate) fn takes_claims_along(object: &Value) -> bool {
    object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_server_looks_up_comes_first() {
        let rbac = "rbac.authorization.k8s.io/v1";
        for (first, then) in [
            ((rbac, "Role"), (rbac, "RoleBinding")),
            ((rbac, "ClusterRole"), (rbac, "RoleBinding")),
            (("v1", "ServiceAccount"), ("v1", "Pod")),
            (("v1", "LimitRange"), ("v1", "PersistentVolumeClaim")),
            (("scheduling.k8s.io/v1", "PriorityClass"), ("v1", "Pod")),
            (("node.k8s.io/v1", "RuntimeClass"), ("v1", "Pod")),
            (
                ("storage.k8s.io/v1", "StorageClass"),
                ("v1", "PersistentVolumeClaim"),
            ),
            (
                ("networking.k8s.io/v1", "IngressClass"),
                ("networking.k8s.io/v1", "Ingress"),
            ),
            (("apps/v1", "Deployment"), ("example.com/v1", "Backup")),
            (
                ("operators.coreos.com/v1alpha1", "Subscription"),
                ("example.com/v1", "Backup"),
            ),
        ] {
            let stage = |(api_version, kind)| Stage::of(&Target::kind(api_version, kind, None));
            assert!(stage(first) < stage(then), "{first:?} {then:?}");
        }
    }

    #[test]
    fn kind_is_known_by_its_plural() {
        assert!(is_called("NetworkPolicy", "NetworkPolicies"));
        assert!(is_called("Ingress", "Ingresses"));
        assert!(!is_called("Role", "RoleBinding"));
    }
}
