//! The least Roles and ClusterRole under which a plugin's rules work.

use std::{
    collections::{BTreeMap, BTreeSet},
    str::FromStr,
};

use k8s_openapi::api::rbac::v1::{self, ClusterRole, PolicyRule, Role, RoleBinding, RoleRef};
use kube::api::ObjectMeta;
use serde_json::Value;

use super::Rules;
use crate::{
    base::format::json::{self, Fields},
    k8s::{
        kinds::RBAC,
        powers::{self, Scope},
    },
};

/// What the host sends for `apply`: it also reads, waits for and prunes the object.
pub(crate) const APPLY_VERBS: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Resource {
    group: String,
    resource: String,
    names: Option<Vec<String>>,
}

/// What one role grants.
#[derive(Default)]
struct Granted {
    verbs: BTreeMap<Resource, BTreeSet<&'static str>>,
    /// Rules that the account must hold in order to grant them to others.
    held: BTreeSet<powers::Rule>,
}

/// Whom roles are bound to.
#[derive(Clone)]
pub(crate) struct Subject(v1::Subject);

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORMS: &str = "it takes serviceaccount:NAMESPACE/NAME, user:NAME or group:NAME";
        let (kind, name) = text.split_once(':').ok_or(FORMS)?;
        let (kind, namespace, name) = match kind.to_lowercase().as_str() {
            "user" => ("User", None, name),
            "group" => ("Group", None, name),
            "serviceaccount" => {
                let (namespace, name) = name.split_once(['/', ':']).ok_or(FORMS)?;
                ("ServiceAccount", Some(namespace.to_owned()), name)
            }
            _ => return Err(FORMS),
        };
        if name.is_empty() {
            return Err(FORMS);
        }
        Ok(Self(v1::Subject {
            api_group: namespace.is_none().then(|| RBAC.into()),
            kind: kind.into(),
            name: name.into(),
            namespace,
        }))
    }
}

/// The roles, each followed by its binding if there are subjects.
pub(crate) fn with_bindings(roles: Vec<Value>, subjects: &[Subject]) -> Vec<Value> {
    let mut objects = Vec::new();
    for role in roles {
        let mut binding = json::value_of(RoleBinding {
            metadata: ObjectMeta::default(),
            role_ref: RoleRef {
                api_group: RBAC.into(),
                kind: role.text("kind").into(),
                name: role.meta("name").into(),
            },
            subjects: Some(subjects.iter().map(|subject| subject.0.clone()).collect()),
        });
        // A ClusterRoleBinding has the same fields.
        binding["kind"] = format!("{}Binding", role.text("kind")).into();
        binding["metadata"] = role["metadata"].clone();
        objects.push(role);
        if !subjects.is_empty() {
            objects.push(binding);
        }
    }
    objects
}

/// By namespace; `None` stands for the cluster.
#[derive(Default)]
pub(crate) struct Roles(BTreeMap<Option<String>, Granted>);

impl Roles {
    pub fn of(rules: &Rules) -> Self {
        let mut roles = Self::default();
        for rule in rules.iter() {
            rule.add_roles(&mut roles);
        }
        roles
    }

    /// Without `namespaces` the verbs are granted cluster-wide, and without `names` on every name.
    pub fn add(
        &mut self,
        namespaces: Option<Vec<String>>,
        group: &str,
        resource: &str,
        names: Option<Vec<String>>,
        verbs: &[&'static str],
    ) {
        let places = match namespaces {
            Some(namespaces) => namespaces.into_iter().map(Some).collect(),
            None => vec![None],
        };
        for place in places {
            let resource = Resource {
                group: group.into(),
                resource: resource.into(),
                names: names.clone(),
            };
            self.0
                .entry(place)
                .or_default()
                .verbs
                .entry(resource)
                .or_default()
                .extend(verbs);
        }
    }

    /// Adds a rule as it is.
    pub fn hold(&mut self, scope: &Scope, rule: powers::Rule) {
        let place = match scope {
            Scope::Cluster => None,
            Scope::Namespace(name) => Some(name.clone()),
        };
        self.0.entry(place).or_default().held.insert(rule);
    }

    /// The ClusterRole, if there is one, and a Role for each namespace.
    pub fn objects(&self, name: &str) -> Vec<Value> {
        let mut objects = Vec::new();
        for (namespace, granted) in &self.0 {
            let metadata = ObjectMeta {
                name: Some(name.into()),
                namespace: namespace.clone(),
                ..ObjectMeta::default()
            };
            let rules = Some(policy_rules(granted));
            objects.push(match namespace {
                Some(_) => json::value_of(Role { metadata, rules }),
                None => json::value_of(ClusterRole {
                    metadata,
                    rules,
                    aggregation_rule: None,
                }),
            });
        }
        objects
    }
}

fn policy_rules(granted: &Granted) -> Vec<PolicyRule> {
    let mut rules = Vec::new();
    for (resource, verbs) in &granted.verbs {
        rules.push(PolicyRule {
            api_groups: Some(vec![resource.group.clone()]),
            resources: Some(vec![resource.resource.clone()]),
            resource_names: resource.names.clone(),
            verbs: verbs.iter().map(ToString::to_string).collect(),
            non_resource_urls: None,
        });
    }
    let unless_empty = |list: &Vec<String>| (!list.is_empty()).then(|| list.clone());
    for rule in &granted.held {
        rules.push(PolicyRule {
            api_groups: unless_empty(&rule.groups),
            resources: unless_empty(&rule.resources),
            resource_names: unless_empty(&rule.names),
            verbs: rule.verbs.clone(),
            non_resource_urls: unless_empty(&rule.urls),
        });
    }
    rules
}
