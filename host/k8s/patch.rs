//! JSON patches and strategic merge patches: what they touch, and what they give without a server.

use json_patch::PatchOperation;
use jsonptr::Pointer;
use serde_json::{Value, json};

use crate::base::format::json::Fields;

/// How the server is to read a patch.
#[derive(Clone)]
pub(crate) enum PatchType {
    Merge,
    Strategic,
    /// The request's body is then only the [`outline`] of these, with any preconditions.
    Json(Vec<PatchOperation>),
}

const REMOVE_FINALIZERS: &str = "$deleteFromPrimitiveList/finalizers";
const ORDER_FINALIZERS: &str = "$setElementOrder/finalizers";

/// The keys of each path that the operations change.
fn changed_paths(operations: &[PatchOperation]) -> Vec<Vec<String>> {
    let keys = |pointer: &Pointer| {
        let tokens = pointer.tokens();
        tokens.map(|token| token.decoded().into_owned()).collect()
    };
    let mut paths = Vec::new();
    for operation in operations {
        match operation {
            PatchOperation::Test(_) => {}
            PatchOperation::Move(moved) => paths.extend([keys(&moved.from), keys(&moved.path)]),
            other => paths.push(keys(other.path())),
        }
    }
    paths
}

/// A merge patch that names the same labels and annotations, so that one check serves both.
pub(crate) fn outline(operations: &[PatchOperation]) -> Value {
    let mut outline = json!({});
    for path in changed_paths(operations) {
        if let [metadata, map, key] = &path[..]
            && metadata == "metadata"
            && matches!(map.as_str(), "labels" | "annotations")
        {
            outline.child(metadata).child(map)[key] = Value::Null;
        }
    }
    outline
}

impl PatchType {
    pub fn content_type(&self) -> &'static str {
        match self {
            Self::Merge => "application/merge-patch+json",
            Self::Strategic => "application/strategic-merge-patch+json",
            Self::Json(_) => "application/json-patch+json",
        }
    }

    /// What is sent for a request with this body.
    pub fn document(&self, body: &Value) -> String {
        let Self::Json(operations) = self else {
            return body.to_string();
        };
        let mut all: Vec<Value> = operations.iter().map(|one| json!(one)).collect();
        // The server holds these two against the stored object, as it does in a merge patch.
        for key in ["uid", "resourceVersion"] {
            if !body.meta(key).is_empty() {
                let path = format!("/metadata/{key}");
                all.push(json!({"op": "add", "path": path, "value": body.meta(key)}));
            }
        }
        Value::from(all).to_string()
    }

    /// Fails if the patch could change metadata that its body does not name.
    pub fn check_metadata(&self, body: &Value) -> Result<(), &'static str> {
        match self {
            Self::Merge => Ok(()),
            Self::Strategic if has_directive_over_metadata(body) => Err(
                "a strategic patch may have no directive that covers metadata, but for finalizers",
            ),
            Self::Strategic => Ok(()),
            Self::Json(operations) if changed_paths(operations).iter().all(|p| is_plain(p)) => {
                Ok(())
            }
            Self::Json(_) => Err("in metadata, a JSON patch may change only finalizers and \
                                  single labels and annotations; use a merge patch"),
        }
    }

    /// Does what the server would. Fails with why a JSON patch does not fit.
    pub fn simulate(&self, object: &mut Value, body: &Value) -> Result<(), String> {
        match self {
            Self::Merge => json_patch::merge(object, body),
            Self::Strategic => merge_strategically(object, body),
            Self::Json(operations) => {
                json_patch::patch(object, operations).map_err(|error| error.to_string())?;
            }
        }
        Ok(())
    }
}

fn is_plain(path: &[String]) -> bool {
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    match path[..] {
        ["metadata", "finalizers", ..] | ["metadata", "labels" | "annotations", _] => true,
        [] | ["metadata", ..] => false,
        _ => true,
    }
}

fn has_directive_over_metadata(patch: &Value) -> bool {
    let metadata = &patch["metadata"];
    let mut maps = vec![
        patch,
        metadata,
        &metadata["labels"],
        &metadata["annotations"],
    ];
    maps.extend(metadata.items("ownerReferences"));
    maps.iter()
        .filter_map(|map| map.as_object())
        .flat_map(|map| map.keys())
        .any(|key| key.starts_with('$') && key != REMOVE_FINALIZERS && key != ORDER_FINALIZERS)
}

/// The field that tells the items of a built-in kind's list apart. Other lists are replaced.
fn merge_key(list: &str, item: &Value) -> Option<&'static str> {
    match list {
        "containers"
        | "initContainers"
        | "ephemeralContainers"
        | "env"
        | "volumes"
        | "imagePullSecrets"
        | "webhooks" => Some("name"),
        "ports" if item.get("containerPort").is_some() => Some("containerPort"),
        "ports" => Some("port"),
        "volumeMounts" => Some("mountPath"),
        "volumeDevices" => Some("devicePath"),
        "hostAliases" => Some("ip"),
        "conditions" => Some("type"),
        "ownerReferences" => Some("uid"),
        "topologySpreadConstraints" => Some("topologyKey"),
        _ => None,
    }
}

fn merge_strategically(object: &mut Value, patch: &Value) {
    let Value::Object(fields) = patch else {
        *object = patch.clone();
        return;
    };
    let mut merged = match object.take() {
        Value::Object(stored) if patch["$patch"] != "replace" => stored,
        _ => serde_json::Map::new(),
    };
    for (key, value) in fields {
        if let Some(list) = key.strip_prefix("$deleteFromPrimitiveList/") {
            if let Some(Value::Array(items)) = merged.get_mut(list) {
                items.retain(|item| !patch.items(key).contains(item));
            }
        } else if key == "$retainKeys" {
            merged.retain(|kept, _| patch.items(key).contains(&json!(kept)));
        } else if value.is_null() || value["$patch"] == "delete" {
            merged.remove(key);
        } else if !key.starts_with('$') {
            match (merged.entry(key).or_insert(Value::Null), value) {
                (Value::Array(stored), Value::Array(sent)) => merge_list(key, stored, sent),
                (stored, sent) => merge_strategically(stored, sent),
            }
        }
    }
    *object = merged.into();
}

fn merge_list(list: &str, stored: &mut Vec<Value>, sent: &[Value]) {
    if list == "finalizers" {
        for item in sent {
            if !stored.contains(item) {
                stored.push(item.clone());
            }
        }
        return;
    }
    let replaces = |item: &Value| item["$patch"] == "replace";
    let key = sent.first().and_then(|item| merge_key(list, item));
    let Some(key) = key.filter(|_| !sent.iter().any(replaces)) else {
        *stored = sent
            .iter()
            .filter(|item| !replaces(item))
            .cloned()
            .collect();
        return;
    };
    for item in sent {
        if item["$patch"] == "delete" {
            stored.retain(|old| old[key] != item[key]);
        } else if let Some(old) = stored.iter_mut().find(|old| old[key] == item[key]) {
            merge_strategically(old, item);
        } else {
            stored.push(item.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn json_patch(operation: Value) -> PatchType {
        PatchType::Json(vec![serde_json::from_value(operation).unwrap()])
    }

    #[test]
    fn json_patch_that_could_replace_metadata_is_refused() {
        for path in [
            "",
            "/metadata",
            "/metadata/labels",
            "/metadata/ownerReferences/0",
        ] {
            let replaced = json_patch(json!({"op": "add", "path": path, "value": {}}));
            assert!(replaced.check_metadata(&json!({})).is_err(), "{path}");
            let moved = json_patch(json!({"op": "move", "from": path, "path": "/spec"}));
            assert!(moved.check_metadata(&json!({})).is_err(), "{path}");
        }
    }

    #[test]
    fn outline_names_a_label_that_is_moved_away() {
        let moved = json!([{"op": "move", "from": "/metadata/labels/a~1b", "path": "/data/x"}]);
        let operations: Vec<PatchOperation> = serde_json::from_value(moved).unwrap();
        assert_eq!(
            outline(&operations),
            json!({"metadata": {"labels": {"a/b": null}}})
        );
    }

    #[test]
    fn strategic_directive_over_metadata_is_refused() {
        for patch in [
            json!({"$patch": "replace"}),
            json!({"metadata": {"$retainKeys": ["name"]}}),
            json!({"metadata": {"labels": {"$patch": "delete"}}}),
        ] {
            assert!(
                PatchType::Strategic.check_metadata(&patch).is_err(),
                "{patch}"
            );
        }
    }

    #[test]
    fn strategic_patch_merges_containers_by_name() {
        let mut spec = json!({"containers": [{"name": "a", "args": ["x"]}, {"name": "b"}]});
        let patch = json!({"containers": [
            {"name": "a", "image": "new"},
            {"name": "b", "$patch": "delete"},
        ]});
        PatchType::Strategic.simulate(&mut spec, &patch).unwrap();
        assert_eq!(
            spec,
            json!({"containers": [{"name": "a", "args": ["x"], "image": "new"}]})
        );
    }
}
