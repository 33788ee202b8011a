//! The least Roles and ClusterRole under which a plugin's rules work.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{KubeVerb, Rules, SecretVerb};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Resource {
    group: String,
    resource: String,
    names: Option<Vec<String>>,
}

/// Verbs by resource, by namespace; `None` stands for the cluster.
#[derive(Default)]
pub(crate) struct Roles(BTreeMap<Option<String>, BTreeMap<Resource, BTreeSet<&'static str>>>);

/// What the host sends for `apply`: it also reads, waits for and prunes the object.
const APPLY: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

/// RBAC has no patterns, so a list that holds one becomes "all".
fn exact(entries: &Option<Vec<String>>) -> Option<Vec<String>> {
    entries
        .clone()
        .filter(|entries| !entries.iter().any(|entry| entry.ends_with('*')))
}

impl Roles {
    pub fn of(rules: &Rules) -> Self {
        let mut roles = Self::default();
        for rule in &rules.kube {
            let plural = rule.plural.as_deref().unwrap_or("*");
            let resources = match rule.subresource.as_deref() {
                None => vec![plural.into()],
                Some("*") => ["", "/status", "/scale", "/finalizers"]
                    .map(|part| format!("{plural}{part}"))
                    .to_vec(),
                Some(part) => vec![format!("{plural}/{part}")],
            };
            for verb in rule.each_verb() {
                let verbs: &[&str] = match verb {
                    KubeVerb::Get => &["get"],
                    KubeVerb::List => &["list"],
                    KubeVerb::Watch => &["list", "watch"],
                    KubeVerb::Create => &["create"],
                    KubeVerb::Patch => &["patch"],
                    KubeVerb::Delete => &["delete"],
                    KubeVerb::Update => &["update"],
                    KubeVerb::Apply | KubeVerb::All => APPLY,
                };
                for resource in &resources {
                    // RBAC does not know the name in a POST, so `resourceNames` would refuse every one.
                    let names = exact(&rule.names).filter(|_| verb != KubeVerb::Create);
                    roles.add(exact(&rule.namespaces), &rule.group, resource, names, verbs);
                }
            }
        }
        for rule in rules.secret.iter().filter(|rule| rule.inputs.is_none()) {
            for verb in rule.each_verb() {
                let verbs: &[&str] = match verb {
                    SecretVerb::Metadata => &["get", "list", "watch"],
                    SecretVerb::Use | SecretVerb::Create => &["get"],
                    SecretVerb::Apply | SecretVerb::All => APPLY,
                    SecretVerb::Delete => &["delete"],
                    SecretVerb::Reveal => continue,
                };
                roles.add(
                    exact(&rule.namespaces),
                    "",
                    "secrets",
                    exact(&rule.names),
                    verbs,
                );
                if verb == SecretVerb::Create {
                    roles.add(exact(&rule.namespaces), "", "secrets", None, &["create"]);
                }
            }
        }
        roles
    }

    pub fn add(
        &mut self,
        namespaces: Option<Vec<String>>,
        group: &str,
        resource: &str,
        names: Option<Vec<String>>,
        verbs: &[&'static str],
    ) {
        for namespace in namespaces.map_or(vec![None], |namespaces| {
            namespaces.into_iter().map(Some).collect()
        }) {
            let resource = Resource {
                group: group.into(),
                resource: resource.into(),
                names: names.clone(),
            };
            self.0
                .entry(namespace)
                .or_default()
                .entry(resource)
                .or_default()
                .extend(verbs);
        }
    }

    pub fn objects(&self, name: &str) -> Vec<Value> {
        let rule = |(
            Resource {
                group,
                resource,
                names,
            },
            verbs,
        ): (&Resource, &BTreeSet<&str>)| {
            let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
            if let Some(names) = names {
                rule["resourceNames"] = json!(names);
            }
            rule
        };
        let role = |(namespace, rules): (&Option<String>, &BTreeMap<_, _>)| {
            let (kind, metadata) = match namespace {
                Some(namespace) => ("Role", json!({"name": name, "namespace": namespace})),
                None => ("ClusterRole", json!({"name": name})),
            };
            let rules: Vec<Value> = rules.iter().map(rule).collect();
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata, "rules": rules})
        };
        self.0.iter().map(role).collect()
    }
}
