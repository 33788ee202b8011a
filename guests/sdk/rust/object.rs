//! Names for kinds and objects, and JSON merge patches.

use std::fmt;

use serde_json::{Value, json};

use crate::bindings::types::ObjectRef;

/// A kind of object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kind {
    /// Such as `apps/v1`.
    pub api_version: &'static str,
    /// Such as `Deployment`.
    pub kind: &'static str,
    /// Such as `deployments`.
    pub plural: &'static str,
}

/// `v1` `ConfigMap`.
pub const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps");
/// `v1` `Namespace`.
pub const NAMESPACE: Kind = Kind::new("v1", "Namespace", "namespaces");

impl Kind {
    /// Any kind.
    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self {
            api_version,
            kind,
            plural,
        }
    }

    pub(crate) const fn group(&self) -> &'static str {
        let mut end = 0;
        while end < self.api_version.len() && self.api_version.as_bytes()[end] != b'/' {
            end += 1;
        }
        self.api_version
            .split_at(if end == self.api_version.len() {
                0
            } else {
                end
            })
            .0
    }

    /// An object of this kind: cluster-scoped, or in the run's namespace.
    pub fn named(self, name: impl Into<String>) -> Ref {
        Ref {
            api_version: self.api_version.into(),
            kind: self.kind.into(),
            namespace: None,
            name: name.into(),
        }
    }
}

/// Names one object. Wherever one is wanted, a `&Value` that holds the object will do too.
#[derive(Clone, Debug, PartialEq)]
pub struct Ref {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// `None` means the run's, or none.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
}

impl Ref {
    /// The same name in this namespace.
    pub fn within(self, namespace: impl Into<String>) -> Self {
        Self {
            namespace: Some(namespace.into()),
            ..self
        }
    }

    /// The object itself: its `apiVersion`, `kind` and `metadata`, with `fields` merged over them.
    pub fn object(&self, fields: Value) -> Value {
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        let mut object = json!({"apiVersion": self.api_version, "kind": self.kind});
        merge(&mut object, &json!({"metadata": metadata}));
        merge(&mut object, &fields);
        object
    }

    pub(crate) fn from_parts(object: &Value, metadata: &Value) -> Self {
        let text = |value: &Value| value.as_str().map(String::from);
        Self {
            api_version: text(&object["apiVersion"]).unwrap_or_default(),
            kind: text(&object["kind"]).unwrap_or_default(),
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]).unwrap_or_default(),
        }
    }

    pub(crate) fn raw(target: impl Into<Self>) -> ObjectRef {
        let Self {
            api_version,
            kind,
            namespace,
            name,
        } = target.into();
        ObjectRef {
            api_version,
            kind,
            namespace,
            name,
        }
    }
}

impl From<&Value> for Ref {
    fn from(object: &Value) -> Self {
        Self::from_parts(object, &object["metadata"])
    }
}

impl From<&Ref> for Ref {
    fn from(target: &Ref) -> Self {
        target.clone()
    }
}

impl fmt::Display for Ref {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} \"{namespace}/{}\"", self.kind, self.name),
            None => write!(f, "{} \"{}\"", self.kind, self.name),
        }
    }
}

/// Applies a JSON merge patch: objects merge key by key, `null` removes a key, all else replaces.
pub fn merge(base: &mut Value, patch: &Value) {
    let Value::Object(patch) = patch else {
        *base = patch.clone();
        return;
    };
    let mut map = if let Value::Object(map) = base.take() {
        map
    } else {
        Default::default()
    };
    for (key, value) in patch {
        match value {
            Value::Null => drop(map.remove(key)),
            _ => merge(map.entry(key).or_insert(Value::Null), value),
        }
    }
    *base = map.into();
}

/// An `options` argument, without the keys that are `null`.
pub(crate) fn options(given: Value) -> String {
    let mut options = json!({});
    merge(&mut options, &given);
    options.to_string()
}

/// A duration as the host reads it.
pub(crate) fn millis(duration: std::time::Duration) -> String {
    format!("{}ms", duration.as_millis())
}
