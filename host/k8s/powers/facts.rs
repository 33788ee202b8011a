//! What an object does not say about itself: the questions, and their answers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::k8s::{Identity, Target};

/// Something to look up before an object is judged.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Question {
    /// Did the release make this object?
    Made(Target),
    /// What is in this Role or ClusterRole?
    Role(Target),
    ClusterRoles,
    RoleBindings {
        /// `None` means all.
        namespace: Option<String>,
    },
    ClusterRoleBindings,
}

/// The answers. Where one is missing, the worst is assumed or the finding says "unknown".
#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    pub run_namespace: String,
    /// What the release made: accounts, Secrets, claims, admission policies and bindings.
    pub made: BTreeSet<Identity>,
    /// Whole Roles and ClusterRoles.
    pub roles: BTreeMap<Identity, Value>,
    /// Whether `roles` has every ClusterRole.
    pub all_cluster_roles: bool,
    /// Whole RoleBindings and ClusterRoleBindings.
    pub bindings: Vec<Value>,
    /// Whether `bindings` has all that were asked for.
    pub all_bindings: bool,
}
