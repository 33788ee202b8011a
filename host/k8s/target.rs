//! Which object, or which collection, a request is about.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    access::{Access, Action, Extent, Place},
    names,
};
use crate::base::format::json::Fields;

/// An object or, without a name, all the objects of a kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Target {
    pub api_version: String,
    pub kind: String,
    /// Before the gate, `None` means the run's. After it, a cluster-scoped object or all
    /// namespaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_namespaces: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
}

/// Tells objects apart. The API version is no part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Identity {
    pub group: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

impl Target {
    pub fn kind(api_version: &str, kind: &str, namespace: Option<&str>) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.map(Into::into),
            ..Self::default()
        }
    }

    pub fn named(self, name: &str) -> Self {
        Self {
            name: Some(name.into()),
            ..self
        }
    }

    /// What an object says that it is. The path comes from here alone, so it cannot differ from
    /// the body.
    pub fn of(object: &Value) -> Self {
        let given = |key| Some(object.meta(key)).filter(|text| !text.is_empty());
        let kind = Self::kind(
            object.text("apiVersion"),
            object.text("kind"),
            given("namespace"),
        );
        Self {
            name: given("name").map(Into::into),
            ..kind
        }
    }

    pub fn group(&self) -> &str {
        names::group_of(&self.api_version)
    }

    /// The API group and the kind, to match on.
    pub fn group_kind(&self) -> (&str, &str) {
        (self.group(), &self.kind)
    }

    pub fn is_secret(&self) -> bool {
        self.group_kind() == ("", "Secret")
    }

    /// The object itself, where this is one of its subresources.
    pub fn whole(&self) -> Self {
        Self {
            subresource: None,
            ..self.clone()
        }
    }

    pub fn is_scale(&self) -> bool {
        self.subresource.as_deref() == Some("scale")
    }

    /// An action on this object, once the gate has settled its namespace.
    pub fn access(&self, action: Action) -> Access<'_> {
        Access {
            action,
            group: self.group(),
            kind: &self.kind,
            plural: None,
            subresource: self.subresource.as_deref(),
            place: self
                .namespace
                .as_deref()
                .map_or(Place::Cluster, Place::Namespace),
            name: self.name.as_deref().map_or(Extent::Any, Extent::One),
        }
    }

    pub fn identity(&self) -> Identity {
        // A Scale is an object of its own, and a grant for it shows nothing else of its parent.
        let kind = if self.is_scale() {
            format!("{}/scale", self.kind)
        } else {
            self.kind.clone()
        };
        Identity {
            group: self.group().into(),
            kind,
            namespace: self.namespace.clone(),
            name: self.name.clone().unwrap_or_default(),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(part) = &self.subresource {
            write!(f, "the {part} of ")?;
        }
        f.write_str(&self.kind)?;
        match (&self.namespace, &self.name) {
            (Some(namespace), Some(name)) => write!(f, " \"{namespace}/{name}\""),
            (None, Some(name)) => write!(f, " \"{name}\""),
            (Some(namespace), None) => write!(f, " objects in \"{namespace}\""),
            (None, None) if self.all_namespaces => f.write_str(" objects in all namespaces"),
            (None, None) => f.write_str(" objects"),
        }
    }
}
