//! What RBAC's check against escalation asks of whoever writes a role or a binding.

use serde_json::Value;

use super::{Facts, Rule, Scope, roles};
use crate::k8s::{Target, kinds::RBAC};

/// The writer must hold all the rules, or else have the bypass.
#[derive(Clone, Debug)]
pub(crate) struct Handout {
    pub scope: Scope,
    /// `None` if they are not known.
    pub rules: Option<Vec<Rule>>,
    /// `escalate` on the role, or `bind` on the role that a binding refers to.
    pub bypass: Rule,
    /// Whether the rules are the cluster's to decide, so that they may differ in another.
    pub varies: bool,
}

/// The role that a binding refers to. `None` for any other object.
pub(crate) fn bound_role(object: &Value) -> Option<Target> {
    let target = Target::of(object);
    let is_binding = matches!(
        target.group_kind(),
        (RBAC, "RoleBinding" | "ClusterRoleBinding")
    );
    is_binding.then(|| roles::referred_to(object))
}

/// `None` for an object that grants nothing.
pub(crate) fn handout(object: &Value, facts: &Facts) -> Option<Handout> {
    let target = Target::of(object);
    let scope = target
        .namespace
        .clone()
        .map_or(Scope::Cluster, Scope::Namespace);
    let on = |verb, role: &Target| {
        let plural = format!("{}s", role.kind.to_lowercase());
        Rule::one(verb, RBAC, &plural, role.name.as_deref())
    };
    if let Some(role) = bound_role(object) {
        let found = roles::look_up(&role, facts);
        let resolved = found.map(|found| roles::resolve(found, facts));
        return Some(Handout {
            scope,
            rules: resolved.map(|resolved| resolved.rules.into_iter().collect()),
            bypass: on("bind", &role),
            varies: roles::is_default(&role) || found.is_none_or(roles::is_aggregated),
        });
    }
    if !matches!(target.group_kind(), (RBAC, "Role" | "ClusterRole")) {
        return None;
    }
    // An aggregated role could gather anything, so it takes full authority.
    let varies = roles::is_aggregated(object);
    let rules = if varies {
        Rule::everything(&Scope::Cluster)
    } else {
        own_rules(object)
    };
    Some(Handout {
        scope,
        rules: Some(rules),
        bypass: on("escalate", &target),
        varies,
    })
}

/// The rules that are listed under `rules`.
pub(crate) fn own_rules(role: &Value) -> Vec<Rule> {
    roles::own_rules(role).into_iter().collect()
}

impl Rule {
    /// One verb on one object or, without a name, on all of a resource.
    pub fn one(verb: &str, group: &str, resource: &str, name: Option<&str>) -> Self {
        Self {
            verbs: vec![verb.into()],
            groups: vec![group.into()],
            resources: vec![resource.into()],
            names: name.into_iter().map(Into::into).collect(),
            urls: Vec::new(),
        }
    }
}
