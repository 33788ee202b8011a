//! Reads and writes objects. An object is a [`Value`], or any serde type of its shape, such as
//! those of k8s-openapi.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, from_str, json, to_string};

use crate::{
    Kind, Ref, Result,
    bindings::kube as host,
    object::{millis, options},
};

/// Reads an object, or gives `None`.
#[track_caller]
pub fn get<T: DeserializeOwned>(target: impl Into<Ref>) -> Result<Option<T>> {
    Ok(host::get(&Ref::raw(target), "")?
        .as_deref()
        .map(from_str)
        .transpose()?)
}

/// As [`get`], but never from a controller's cache.
#[track_caller]
pub fn get_live<T: DeserializeOwned>(target: impl Into<Ref>) -> Result<Option<T>> {
    Ok(host::get(&Ref::raw(target), r#"{"live":true}"#)?
        .as_deref()
        .map(from_str)
        .transpose()?)
}

/// Which objects to list or watch. At first: all of a kind in the run's namespace, or in the
/// cluster.
#[derive(Clone, Debug)]
pub struct Query(pub(crate) Value);

impl Kind {
    /// Every object of this kind.
    pub fn all(self) -> Query {
        Query(json!({"apiVersion": self.api_version, "kind": self.kind}))
    }
}

impl Query {
    pub(crate) fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0[key] = value.into();
        self
    }

    /// In this namespace.
    pub fn within(self, namespace: &str) -> Self {
        self.with("namespace", namespace)
    }

    /// In all namespaces.
    pub fn everywhere(self) -> Self {
        self.with("allNamespaces", true)
    }

    /// With these labels, as in `kubectl -l`.
    pub fn labels(self, selector: &str) -> Self {
        self.with("labelSelector", selector)
    }

    /// With these fields, as in `kubectl --field-selector`.
    pub fn fields(self, selector: &str) -> Self {
        self.with("fieldSelector", selector)
    }
}

/// Lists objects, through all pages.
#[track_caller]
pub fn list<T: DeserializeOwned>(query: Query) -> Result<Vec<T>> {
    let Query(query) = query;
    let mut items = Vec::new();
    let mut next: Option<String> = None;
    let text = |key: &str| query[key].as_str();
    loop {
        let options = options(json!({
            "allNamespaces": query["allNamespaces"],
            "labelSelector": query["labelSelector"],
            "fieldSelector": query["fieldSelector"],
            "continue": next,
        }));
        let page = host::list(
            text("apiVersion").unwrap_or_default(),
            text("kind").unwrap_or_default(),
            text("namespace"),
            &options,
        )?;
        for item in &page.items {
            items.push(from_str(item)?);
        }
        next = page.next;
        if next.is_none() {
            return Ok(items);
        }
    }
}

/// Creates an object that the release does not track. Fails with `OutcomeUnknown` if the reply is
/// lost.
#[track_caller]
pub fn create<T: Serialize + DeserializeOwned>(object: &T) -> Result<T> {
    Ok(from_str(&host::create(&to_string(object)?, "")?)?)
}

/// Applies an object, and gives it back as stored. Waits up to two minutes for its kind and its
/// webhooks.
#[track_caller]
pub fn apply<T: Serialize + DeserializeOwned>(object: &T) -> Result<T> {
    Ok(from_str(&host::apply(&to_string(object)?, "")?)?)
}

/// As [`apply`], with another bound on that wait.
#[track_caller]
pub fn apply_within<T: Serialize + DeserializeOwned>(
    object: &T,
    ready_timeout: Duration,
) -> Result<T> {
    Ok(from_str(&host::apply(
        &to_string(object)?,
        &options(json!({"readyTimeout": millis(ready_timeout)})),
    )?)?)
}

/// Applies objects concurrently, Namespaces and CRDs first, and names them in the order given.
#[track_caller]
pub fn apply_all<T: Serialize>(objects: &[T]) -> Result<Vec<Ref>> {
    let applied = host::apply_all(
        &objects
            .iter()
            .map(to_string)
            .collect::<Result<Vec<_>, _>>()?,
        "",
    )?;
    applied
        .iter()
        .map(|text| Ok(Ref::from(&from_str::<Value>(text)?)))
        .collect()
}

/// Merge-patches an object. With `metadata.resourceVersion` in the patch, it fails with `Conflict`
/// if that is stale.
#[track_caller]
pub fn patch(target: impl Into<Ref>, patch: &Value) -> Result<Value> {
    Ok(from_str(&host::patch(
        &Ref::raw(target),
        &patch.to_string(),
        "",
    )?)?)
}

/// As [`patch`], through the `status` subresource.
#[track_caller]
pub fn patch_status(target: impl Into<Ref>, patch: &Value) -> Result<Value> {
    Ok(from_str(&host::patch(
        &Ref::raw(target),
        &patch.to_string(),
        r#"{"subresource":"status"}"#,
    )?)?)
}

/// Changes an object by a JSON patch: a list of operations. In `metadata` it may change only
/// finalizers and single labels and annotations.
#[track_caller]
pub fn json_patch(target: impl Into<Ref>, operations: &Value) -> Result<Value> {
    let patched = host::patch(
        &Ref::raw(target),
        &operations.to_string(),
        r#"{"type":"json"}"#,
    )?;
    Ok(from_str(&patched)?)
}

/// Changes an object of a built-in kind by a strategic merge patch, which merges lists by key.
#[track_caller]
pub fn strategic_patch(target: impl Into<Ref>, patch: &Value) -> Result<Value> {
    let patched = host::patch(
        &Ref::raw(target),
        &patch.to_string(),
        r#"{"type":"strategic"}"#,
    )?;
    Ok(from_str(&patched)?)
}

/// Applies an object's `status`, and gives the object back as stored. With
/// `metadata.resourceVersion` in it, it fails with `Conflict` if that is stale.
#[track_caller]
pub fn apply_status<T: Serialize + DeserializeOwned>(object: &T) -> Result<T> {
    Ok(from_str(&host::apply(
        &to_string(object)?,
        r#"{"subresource":"status"}"#,
    )?)?)
}

/// The merge patch that turns `old` into `new`, or `None` if they are the same.
pub fn difference(old: &Value, new: &Value) -> Option<Value> {
    let (Value::Object(before), Value::Object(after)) = (old, new) else {
        return (old != new).then(|| new.clone());
    };
    let dropped = before
        .keys()
        .filter(|key| !after.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = after
        .iter()
        .filter_map(|(key, value)| Some((key.clone(), difference(&old[key], value)?)));
    Some(dropped.chain(changed).collect::<serde_json::Map<_, _>>())
        .filter(|patch| !patch.is_empty())
        .map(Value::Object)
}

/// Deletes an object, and gives whether it existed.
#[track_caller]
pub fn delete(target: impl Into<Ref>) -> Result<bool> {
    Ok(host::delete(&Ref::raw(target), "")?)
}

/// Deletes this very object, and not a later one of its name.
#[track_caller]
pub fn delete_exactly(object: &Value) -> Result<bool> {
    Ok(host::delete(
        &Ref::raw(object),
        &options(json!({"uid": object["metadata"]["uid"]})),
    )?)
}

/// Whether the object exists, and this release brought it into being.
#[track_caller]
pub fn owns(target: impl Into<Ref>) -> Result<bool> {
    Ok(host::owns(&Ref::raw(target), "")?)
}

/// Whether the server serves a kind.
#[track_caller]
pub fn serves(kind: Kind) -> Result<bool> {
    Ok(host::serves(kind.api_version, kind.kind, "")?)
}

/// The server's version: `major`, `minor`, `gitVersion` and more.
#[track_caller]
pub fn server_version() -> Result<Value> {
    Ok(from_str(&host::server_version("")?)?)
}

/// An entry for `metadata.ownerReferences`.
pub fn owner_reference(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
    })
}
