//! A cluster request as one value.

use std::{fmt, time::Duration};

use serde::Serialize;
use serde_json::Value;

use crate::{
    permissions::{Access, Action, Extent, KubeVerb, Place, SecretVerb},
    text::{json::Fields, names},
};

#[derive(Clone, Serialize)]
pub(crate) struct Request {
    pub op: Op,
    pub target: Target,
    /// The grant that it goes under, where that is not the plain `kube` verb of its operation.
    #[serde(skip)]
    pub action: Option<Action>,
    /// The ApplySet label to add, once the body has been checked.
    pub part_of: Option<String>,
    pub metadata_only: bool,
    /// How long to wait for the kind to be served, and for its webhooks.
    pub patience: Duration,
}

#[derive(Clone, Serialize)]
pub(crate) enum Op {
    Get,
    List {
        selectors: Selectors,
        limit: u32,
        from: Option<String>,
    },
    Watch {
        selectors: Selectors,
    },
    Create {
        object: Value,
    },
    Apply {
        object: Value,
        force: bool,
    },
    Patch {
        patch: Value,
    },
    Delete {
        uid: Option<String>,
        propagation: &'static str,
    },
    Version,
    /// The kinds of one API version.
    Discover,
    /// The versions of one API group.
    DiscoverGroup,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Selectors {
    pub labels: Option<String>,
    pub fields: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Target {
    pub api_version: String,
    pub kind: String,
    /// Before the gate, `None` means the run's. After it, a cluster-scoped object or all namespaces.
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

impl Selectors {
    pub fn labels(selector: &str) -> Self {
        Self {
            labels: Some(selector.into()),
            fields: None,
        }
    }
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

    /// What an object says that it is. The path comes from here alone, so it cannot differ from the body.
    pub fn of(object: &Value) -> Self {
        let text = |key| {
            object["metadata"][key]
                .as_str()
                .filter(|text| !text.is_empty())
        };
        let kind = Self::kind(
            object.text("apiVersion"),
            object.text("kind"),
            text("namespace"),
        );
        Self {
            name: text("name").map(Into::into),
            ..kind
        }
    }

    pub fn group(&self) -> &str {
        names::group_of(&self.api_version)
    }

    pub fn is_secret(&self) -> bool {
        self.group().is_empty() && self.kind == "Secret"
    }

    pub fn is_scale(&self) -> bool {
        self.subresource.as_deref() == Some("scale")
    }

    /// An action on this object, once the gate has settled its namespace.
    pub fn access(&self, action: Action) -> Access<'_> {
        let place = self
            .namespace
            .as_deref()
            .map_or(Place::Cluster, Place::Namespace);
        let (name, subresource) = (
            self.name.as_deref().map_or(Extent::Any, Extent::One),
            self.subresource.as_deref(),
        );
        Access {
            action,
            group: self.group(),
            kind: &self.kind,
            plural: None,
            subresource,
            place,
            name,
        }
    }

    pub fn identity(&self) -> Identity {
        let (namespace, name) = (
            self.namespace.clone(),
            self.name.clone().unwrap_or_default(),
        );
        // A Scale is an object of its own, and a grant for it shows nothing else of its parent.
        let kind = if self.is_scale() {
            format!("{}/scale", self.kind)
        } else {
            self.kind.clone()
        };
        Identity {
            group: self.group().into(),
            kind,
            namespace,
            name,
        }
    }
}

impl Op {
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List { .. } => "list",
            Self::Watch { .. } => "watch",
            Self::Create { .. } => "create",
            Self::Apply { .. } => "apply",
            Self::Patch { .. } => "patch",
            Self::Delete { .. } => "delete",
            Self::Version => "version",
            Self::Discover | Self::DiscoverGroup => "discover",
        }
    }

    pub fn body(&self) -> Option<&Value> {
        match self {
            Self::Create { object: body }
            | Self::Apply { object: body, .. }
            | Self::Patch { patch: body } => Some(body),
            _ => None,
        }
    }

    /// Whether it asks about the server, and not about objects.
    pub fn is_discovery(&self) -> bool {
        matches!(self, Self::Version | Self::Discover | Self::DiscoverGroup)
    }

    /// The same operation, for a message. A body may be large.
    pub fn without_body(&self) -> Self {
        match self {
            Self::Create { .. } => Self::Create {
                object: Value::Null,
            },
            Self::Apply { force, .. } => Self::Apply {
                object: Value::Null,
                force: *force,
            },
            Self::Patch { .. } => Self::Patch { patch: Value::Null },
            other => other.clone(),
        }
    }

    pub fn is_write(&self) -> bool {
        self.body().is_some() || matches!(self, Self::Delete { .. })
    }

    /// The first page of a list.
    pub fn list(selectors: Selectors, limit: u32) -> Self {
        Self::List {
            selectors,
            limit,
            from: None,
        }
    }

    /// Deletes only the object with this UID.
    pub fn delete(uid: &str) -> Self {
        Self::Delete {
            uid: Some(uid.into()),
            propagation: "Background",
        }
    }
}

impl Request {
    pub fn new(op: Op, target: Target) -> Self {
        Self {
            op,
            target,
            action: None,
            part_of: None,
            metadata_only: false,
            patience: Duration::ZERO,
        }
    }

    pub fn apply(object: Value, force: bool) -> Self {
        let target = Target::of(&object);
        Self::new(Op::Apply { object, force }, target)
    }

    pub fn create(object: Value) -> Self {
        let target = Target::of(&object);
        Self::new(Op::Create { object }, target)
    }

    pub fn metadata_only(self) -> Self {
        Self {
            metadata_only: true,
            ..self
        }
    }

    pub fn under(self, verb: SecretVerb) -> Self {
        Self {
            action: Some(Action::Secret(verb)),
            ..self
        }
    }

    /// A read of this request's object, under the same grant.
    pub fn read(&self) -> Self {
        Self {
            action: Some(self.action()),
            ..Self::new(Op::Get, self.target.clone())
        }
    }

    pub fn action(&self) -> Action {
        self.action.unwrap_or(Action::Kube(match self.op {
            Op::Get | Op::Version | Op::Discover | Op::DiscoverGroup => KubeVerb::Get,
            Op::List { .. } => KubeVerb::List,
            Op::Watch { .. } => KubeVerb::Watch,
            Op::Create { .. } => KubeVerb::Create,
            Op::Apply { .. } => KubeVerb::Apply,
            Op::Patch { .. } => KubeVerb::Patch,
            Op::Delete { .. } => KubeVerb::Delete,
        }))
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

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.op, self.action) {
            (Op::Version, _) => f.write_str("read the server's version"),
            (Op::Discover | Op::DiscoverGroup, _) => {
                write!(
                    f,
                    "look up the kind {} in {}",
                    self.target.kind, self.target.api_version
                )
            }
            (_, Some(Action::Secret(verb @ (SecretVerb::Use | SecretVerb::Reveal)))) => {
                write!(f, "{verb} {}", self.target)
            }
            (op, _) => write!(f, "{} {}", op.verb(), self.target),
        }
    }
}
