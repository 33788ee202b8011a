//! How a kind is served: under which name, and whether in namespaces.

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use super::{Target, kinds};

use crate::base::format::json::Fields;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resource {
    /// Empty where there is no server to ask.
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    /// The kinds that the host itself needs, which every cluster serves.
    pub fn built_in(api_version: &str, kind: &str) -> Option<Self> {
        let (plural, namespaced) = match (api_version, kind) {
            ("v1", "ConfigMap") => ("configmaps", true),
            ("v1", "Secret") => ("secrets", true),
            ("v1", "Namespace") => ("namespaces", false),
            ("coordination.k8s.io/v1", "Lease") => ("leases", true),
            _ => return None,
        };
        Some(Self {
            plural: plural.into(),
            namespaced,
        })
    }

    /// What a kind most likely is, where there is no server to ask. For the built-in kinds that is
    /// certain.
    pub fn likely(target: &Target) -> Self {
        let (group, kind) = target.group_kind();
        let namespaced = if kinds::is_built_in_group(group) {
            !kinds::is_cluster_scoped(group, kind)
        } else {
            let is_known_wide = matches!(kind, "SecurityContextConstraints" | "GatewayClass");
            target.namespace.is_some() || !(kind.starts_with("Cluster") || is_known_wide)
        };
        Self {
            plural: ApiResource::from_gvk(&GroupVersionKind::gvk(group, "", kind)).plural,
            namespaced,
        }
    }

    /// The resource that `object` defines for this kind, if it is a CustomResourceDefinition.
    pub fn defined_by(object: &Value, group: &str, kind: &str) -> Option<Self> {
        let spec = &object["spec"];
        if object["kind"] != "CustomResourceDefinition"
            || spec["group"] != group
            || spec["names"]["kind"] != kind
        {
            return None;
        }
        Some(Self {
            plural: spec["names"].text("plural").into(),
            namespaced: spec["scope"] == "Namespaced",
        })
    }
}
