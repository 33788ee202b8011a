//! What a release is called, and the names that follow from that.

use std::collections::BTreeSet;

use super::record;
use crate::{
    error::{Error, Result},
    permissions::rbac::Roles,
    text::{digest, names},
};

/// Which release a run belongs to.
#[derive(Clone)]
pub(crate) struct Name {
    pub name: String,
    /// The name that the manifest derives from the input. Its Lease is taken whatever the release is called.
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

    /// Adds what the host's own bookkeeping needs.
    pub fn add_roles(&self, roles: &mut Roles, namespace: &str, writes: bool) {
        let (here, all) = (
            || Some(vec![namespace.into()]),
            ["get", "create", "patch", "delete"],
        );
        roles.add(
            here(),
            "",
            "configmaps",
            Some(vec![record::object_name(&self.name)]),
            if writes { &all } else { &all[..1] },
        );
        if writes {
            roles.add(
                here(),
                "coordination.k8s.io",
                "leases",
                Some(self.leases()),
                &all,
            );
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
