//! What a release is called, and the names that follow from that.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::{history, record};
use crate::{
    base::{
        error::{Error, Result},
        format::digest,
    },
    k8s::names,
    plugin::{
        Plugin,
        permissions::{rbac::Roles, template::Scope},
    },
};

/// Which release a run belongs to.
#[derive(Clone)]
pub(crate) struct Name {
    pub name: String,
    /// The name that the manifest derives from the input. Its Lease is taken whatever the release
    /// is called.
    pub derived: Option<String>,
}

impl Name {
    pub fn new(name: String, derived: Option<String>) -> Result<Self> {
        match std::iter::once(&name)
            .chain(&derived)
            .find(|name| name.len() > 200 || !names::is_dns_subdomain(name))
        {
            Some(bad) => Err(Error::usage(format!("{bad:?} cannot name a release"))
                .hint("use lower-case letters, digits, `-` and `.`")),
            None => Ok(Self { name, derived }),
        }
    }

    /// The user's choice, else what the manifest derives from the input, else the plugin's name.
    pub fn of_run(plugin: &Plugin, chosen: Option<&str>, scope: &Scope<'_>) -> Result<Self> {
        let mut derived = None;
        if let Some(template) = &plugin.manifest().release_name {
            derived = scope
                .expand(template, names::is_dns_subdomain)?
                .into_iter()
                .next();
        }
        let name = chosen.or(derived.as_deref()).unwrap_or(plugin.name());
        Self::new(name.into(), derived)
    }

    /// Sorted, so that two runs never wait for each other.
    pub(super) fn leases(&self) -> Vec<String> {
        BTreeSet::from_iter(
            std::iter::once(&self.name)
                .chain(&self.derived)
                .map(|name| record::object_name(name)),
        )
        .into_iter()
        .collect()
    }

    pub fn field_manager(&self, namespace: &str) -> String {
        let manager = format!("kubehost/{namespace}/{}", self.name);
        if manager.len() <= 128 {
            manager
        } else {
            format!("{}~{}", &manager[..111], &digest::hex(&manager)[..16])
        }
    }

    /// Under a release's manager, a controller's applies would take the label off that release's
    /// members.
    pub fn controller_field_manager(&self, namespace: &str) -> String {
        self.field_manager(namespace).replacen('/', ":", 1)
    }

    /// The Lease of a controller's leader. Runs with other inputs are other controllers.
    pub fn controller_lease(&self, given: &Value) -> String {
        let name = record::object_name(&format!("controller.{}", self.name));
        if given.as_object().is_none_or(Map::is_empty) {
            return name;
        }
        format!("{name}.{}", &digest::hex(given.to_string())[..10])
    }

    /// Adds what the election of a controller's leader needs.
    pub fn add_controller_roles(&self, roles: &mut Roles, namespace: &str, given: &Value) {
        roles.add(
            Some(vec![namespace.to_owned()]),
            "coordination.k8s.io",
            "leases",
            Some(vec![self.controller_lease(given)]),
            &["get", "create", "patch", "delete"],
        );
    }

    /// Adds what the host's own bookkeeping needs.
    pub fn add_roles(&self, roles: &mut Roles, namespace: &str, writes: bool) {
        let here = Some(vec![namespace.to_owned()]);
        let record = Some(vec![record::object_name(&self.name)]);
        let all = ["get", "create", "patch", "delete"];
        if writes {
            roles.add(here.clone(), "", "configmaps", record, &all);
            let revisions = Some(history::secret_names(&self.name));
            roles.add(here.clone(), "", "secrets", revisions, &all);
            roles.add(
                here,
                "coordination.k8s.io",
                "leases",
                Some(self.leases()),
                &all,
            );
        } else {
            roles.add(here, "", "configmaps", record, &["get"]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_give_distinct_field_managers_of_128_bytes() {
        let manager = |end| {
            Name::new(format!("{}{end}", "a".repeat(150)), None)
                .unwrap()
                .field_manager("ns")
        };
        assert_eq!(manager("x").len(), 128);
        assert_ne!(manager("x"), manager("y"));
    }
}
