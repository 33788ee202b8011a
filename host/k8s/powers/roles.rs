//! The rules that a role comes to, once the aggregation controller has done its work.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Facts, Rule, default_roles::DEFAULT_ROLES, field::strings};
use crate::{
    base::format::json::Fields,
    k8s::{Target, kinds, names::group_of},
};

/// The group in which OpenShift serves the RBAC kinds a second time.
pub(super) const OPENSHIFT_RBAC: &str = "authorization.openshift.io";

pub(super) struct Resolved {
    pub rules: BTreeSet<Rule>,
    /// False if ClusterRoles that could not be listed may add to them.
    pub is_complete: bool,
}

/// The role that a binding refers to, always as a kind of Kubernetes' own.
pub(super) fn referred_to(binding: &Value) -> Target {
    let reference = &binding["roleRef"];
    // OpenShift's kinds go by the reference's namespace, and ignore its kind.
    let is_local = if is_openshift(binding) {
        !reference.text("namespace").is_empty()
    } else {
        reference.text("kind") == "Role"
    };
    let api_version = format!("{}/v1", kinds::RBAC);
    let kind = if is_local && binding.text("kind") == "RoleBinding" {
        Target::kind(&api_version, "Role", Some(binding.meta("namespace")))
    } else {
        Target::kind(&api_version, "ClusterRole", None)
    };
    kind.named(reference.text("name"))
}

pub(super) fn look_up<'a>(role: &Target, facts: &'a Facts) -> Option<&'a Value> {
    let mut identity = role.identity();
    for group in [kinds::RBAC, OPENSHIFT_RBAC] {
        identity.group = group.into();
        if let Some(found) = facts.roles.get(&identity) {
            return Some(found);
        }
    }
    default_role(&identity.name).filter(|_| role.kind == "ClusterRole")
}

fn default_role(name: &str) -> Option<&'static Value> {
    DEFAULT_ROLES.iter().find(|role| role.meta("name") == name)
}

/// Every ClusterRole that is known, but for this one, of which the facts may have an older state.
fn other_cluster_roles<'a>(role: &Value, facts: &'a Facts) -> Vec<&'a Value> {
    let mut seen = BTreeSet::from([role.meta("name")]);
    let mut others = Vec::new();
    for other in facts.roles.values().chain(DEFAULT_ROLES.iter()) {
        if other.text("kind") == "ClusterRole" && seen.insert(other.meta("name")) {
            others.push(other);
        }
    }
    others
}

/// An aggregated role's own rules count too: they hold until the controller replaces them.
pub(super) fn resolve(role: &Value, facts: &Facts) -> Resolved {
    let mut rules = own_rules(role);
    if !is_aggregated(role) {
        return Resolved {
            rules,
            is_complete: true,
        };
    }
    let mut unselected = other_cluster_roles(role, facts);
    let mut gathering = vec![role];
    while let Some(aggregate) = gathering.pop() {
        for selected in unselected.extract_if(.., |other| selects(aggregate, other)) {
            rules.extend(own_rules(selected));
            if is_aggregated(selected) {
                gathering.push(selected);
            }
        }
    }
    Resolved {
        rules,
        is_complete: facts.all_cluster_roles,
    }
}

pub(super) fn is_default(role: &Target) -> bool {
    role.kind == "ClusterRole" && role.name.as_deref().and_then(default_role).is_some()
}

/// The names of the ClusterRoles that gather the rules of this one.
pub(super) fn aggregated_into<'a>(role: &Value, facts: &'a Facts) -> Vec<&'a str> {
    let mut names = Vec::new();
    for other in other_cluster_roles(role, facts) {
        if selects(other, role) {
            names.push(other.meta("name"));
        }
    }
    names
}

pub(super) fn is_aggregated(role: &Value) -> bool {
    role.text("kind") == "ClusterRole" && !selectors(role).is_empty()
}

fn is_openshift(object: &Value) -> bool {
    group_of(object.text("apiVersion")) == OPENSHIFT_RBAC
}

pub(super) fn own_rules(role: &Value) -> BTreeSet<Rule> {
    let mut rules = BTreeSet::new();
    for written in role.items("rules") {
        let verbs = strings(&written["verbs"]);
        if verbs.is_empty() {
            continue;
        }
        let urls = strings(&written["nonResourceURLs"]);
        if !urls.is_empty() {
            rules.insert(Rule {
                verbs: verbs.clone(),
                urls,
                ..Rule::default()
            });
        }
        let mut groups = strings(&written["apiGroups"]);
        // OpenShift's kinds take a rule without groups to be about several, so assume all.
        if groups.is_empty() && is_openshift(role) {
            groups.push("*".into());
        }
        let resources = strings(&written["resources"]);
        if !groups.is_empty() && !resources.is_empty() {
            let names = strings(&written["resourceNames"]);
            rules.insert(Rule {
                verbs,
                groups,
                resources,
                names,
                urls: Vec::new(),
            });
        }
    }
    rules
}

fn selectors(role: &Value) -> &[Value] {
    role["aggregationRule"].items("clusterRoleSelectors")
}

fn selects(aggregate: &Value, role: &Value) -> bool {
    let labels = &role["metadata"]["labels"];
    selectors(aggregate)
        .iter()
        .any(|selector| matches(selector, labels))
}

/// An empty selector matches everything. The server reads a null value as `""`.
fn matches(selector: &Value, labels: &Value) -> bool {
    let label = |key: &str| {
        labels
            .get(key)
            .map(|value| value.as_str().unwrap_or_default())
    };
    for (key, wanted) in selector["matchLabels"].as_object().into_iter().flatten() {
        if label(key) != Some(wanted.as_str().unwrap_or_default()) {
            return false;
        }
    }
    for expression in selector.items("matchExpressions") {
        let actual = label(expression.text("key"));
        let is_listed = expression
            .items("values")
            .iter()
            .any(|value| Some(value.as_str().unwrap_or_default()) == actual);
        let holds = match expression.text("operator") {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => actual.is_some(),
            "DoesNotExist" => actual.is_none(),
            // An operator of a later Kubernetes could select anything.
            _ => true,
        };
        if !holds {
            return false;
        }
    }
    true
}
