//! The least Roles and ClusterRole under which a plugin's rules work.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::{ClusterRole, PolicyRule, Role};
use kube::api::ObjectMeta;
use serde_json::Value;

use super::Rules;
use crate::base::format::json;

/// What the host sends for `apply`: it also reads, waits for and prunes the object.
pub(crate) const APPLY_VERBS: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Resource {
    group: String,
    resource: String,
    names: Option<Vec<String>>,
}

type VerbsByResource = BTreeMap<Resource, BTreeSet<&'static str>>;

/// By namespace; `None` stands for the cluster.
#[derive(Default)]
pub(crate) struct Roles(BTreeMap<Option<String>, VerbsByResource>);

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
                .entry(resource)
                .or_default()
                .extend(verbs);
        }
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

fn policy_rules(granted: &VerbsByResource) -> Vec<PolicyRule> {
    let mut rules = Vec::new();
    for (resource, verbs) in granted {
        rules.push(PolicyRule {
            api_groups: Some(vec![resource.group.clone()]),
            resources: Some(vec![resource.resource.clone()]),
            resource_names: resource.names.clone(),
            verbs: verbs.iter().map(ToString::to_string).collect(),
            non_resource_urls: None,
        });
    }
    rules
}
