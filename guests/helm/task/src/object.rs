//! The objects that a chart gives, as JSON that can be proposed.

use helm_chart::{Crd, Hook};
use kubehost_sdk::{files, prelude::*};
use serde::Deserialize;

use crate::chart_error;

/// An object, or a List of them.
pub struct Object {
    pub document: files::Document,
    pub key: Key,
    pub role: Role,
}

pub enum Role {
    /// It is from `crds/`.
    Definition,
    Member,
    Hook(Hook),
}

/// Two objects with the same key are one object in the cluster, if they have a name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
    metadata: HeadMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HeadMetadata {
    name: Option<String>,
    namespace: Option<String>,
}

impl Object {
    fn new(mut document: files::Document, source: &str, role: Role, namespace: &str) -> Self {
        // The host says what is wrong with an object whose head cannot be read.
        let head: Head = document.value().unwrap_or_default();
        let (group, _) = head.api_version.split_once('/').unwrap_or_default();
        let own_namespace = head.metadata.namespace.filter(|name| !name.is_empty());
        // The line would be one of the output, which the user has never seen.
        document.origin = source.into();
        let key = Key {
            group: group.into(),
            kind: head.kind,
            namespace: own_namespace.unwrap_or_else(|| namespace.into()),
            name: head.metadata.name.unwrap_or_default(),
        };
        Self {
            document,
            key,
            role,
        }
    }

    pub fn of_crds(crds: &[Crd], namespace: &str) -> Result<Vec<Self>> {
        let mut objects = Vec::new();
        for crd in crds {
            let text = crd.text().map_err(chart_error)?;
            for document in files::parse(&crd.source, &*text)? {
                objects.push(Self::new(
                    document,
                    &crd.source,
                    Role::Definition,
                    namespace,
                ));
            }
        }
        Ok(objects)
    }

    /// `None` if the document has nothing but comments.
    pub fn of_rendered(rendered: helm_chart::Document, namespace: &str) -> Result<Option<Self>> {
        let name = format!("the output of {}", rendered.source);
        let mut text = rendered.text.to_vec();
        // Helm installs members from one stream, in which each gets a further line break. That
        // counts where the object ends in a `|+` block.
        if rendered.hook.is_none() {
            text.push(b'\n');
        }
        let Some(document) = files::parse(&name, &*text)?.into_iter().next() else {
            return Ok(None);
        };
        let role = rendered.hook.map_or(Role::Member, Role::Hook);
        Ok(Some(Self::new(document, &rendered.source, role, namespace)))
    }

    pub fn hook(&self) -> Option<&Hook> {
        match &self.role {
            Role::Hook(hook) => Some(hook),
            Role::Definition | Role::Member => None,
        }
    }
}

impl Key {
    /// Whether it runs to an end, which a hook is waited for.
    pub fn finishes(&self) -> bool {
        matches!((&*self.group, &*self.kind), ("batch", "Job") | ("", "Pod"))
    }

    /// The host never lets a task delete these.
    pub fn holds_data(&self) -> bool {
        matches!(
            (&*self.group, &*self.kind),
            (
                "",
                "Namespace" | "PersistentVolume" | "PersistentVolumeClaim"
            ) | ("apiextensions.k8s.io", "CustomResourceDefinition")
                | ("project.openshift.io", "Project")
                | (
                    "snapshot.storage.k8s.io",
                    "VolumeSnapshot" | "VolumeSnapshotContent"
                )
        )
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.name.is_empty() {
            return f.write_str(&self.kind);
        }
        write!(f, "{} {:?}", self.kind, self.name)
    }
}
