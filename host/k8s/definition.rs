//! Compares two states of a CustomResourceDefinition.

use std::fmt;

use serde_json::Value;

use crate::base::format::json::Fields;

/// Whether applying `proposed` would add nothing to `live`, and change nothing in it.
pub(crate) fn is_same(live: &Value, proposed: &Value) -> bool {
    has_all(&live["spec"], &proposed["spec"])
}

/// The server leaves out what is empty.
fn has_all(live: &Value, proposed: &Value) -> bool {
    match (live, proposed) {
        (_, Value::Null) | (Value::Null, Value::Bool(false)) => true,
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| has_all(&live[key], value)),
        (Value::Array(all), Value::Array(some)) => {
            all.len() == some.len() && all.iter().zip(some).all(|(one, other)| has_all(one, other))
        }
        (Value::Null, Value::Array(items)) => items.is_empty(),
        (Value::Null, Value::String(text)) => text.is_empty(),
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        _ => live == proposed,
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Key(String),
    /// Each item of a list, or each value of a map.
    Each,
}

/// A field of a custom resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FieldPath(Vec<Step>);

impl FieldPath {
    fn then(&self, step: Step) -> Self {
        Self([self.0.as_slice(), &[step]].concat())
    }

    pub fn is_set_in(&self, object: &Value) -> bool {
        is_set(object, &self.0)
    }
}

fn is_set(value: &Value, steps: &[Step]) -> bool {
    match (steps.split_first(), value) {
        (None, _) => !value.is_null(),
        (Some((Step::Key(key), rest)), _) => is_set(&value[key], rest),
        (Some((Step::Each, rest)), Value::Array(items)) => {
            items.iter().any(|item| is_set(item, rest))
        }
        (Some((Step::Each, rest)), Value::Object(map)) => {
            map.values().any(|item| is_set(item, rest))
        }
        _ => false,
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in &self.0 {
            match step {
                Step::Key(key) => write!(f, ".{key}")?,
                Step::Each => f.write_str("[*]")?,
            }
        }
        Ok(())
    }
}

/// What stored objects may use and a new definition no longer has.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Dropped {
    pub versions: Vec<String>,
    /// Of the version that [`readable_version`] gives.
    pub fields: Vec<FieldPath>,
}

/// The version in which to read the stored objects: that of storage, if it is served.
pub(crate) fn readable_version(live: &Value) -> Option<&Value> {
    let versions = live["spec"].items("versions").iter();
    let served = versions.filter(|version| version["served"] == true);
    served.max_by_key(|version| version["storage"] == true)
}

pub(crate) fn dropped(live: &Value, proposed: &Value) -> Dropped {
    let versions = proposed["spec"].items("versions");
    let named = |name: &Value| versions.iter().find(|version| version["name"] == *name);
    let mut dropped = Dropped::default();
    for stored in live["status"].items("storedVersions") {
        if named(stored).is_none() {
            dropped.versions.extend(stored.as_str().map(str::to_owned));
        }
    }
    let Some(before) = readable_version(live) else {
        return dropped;
    };
    // Without a webhook, objects move to a new storage version with their fields as they are.
    let is_converted = proposed["spec"]["conversion"]["strategy"] == "Webhook";
    let storage = versions.iter().find(|version| version["storage"] == true);
    for after in named(&before["name"])
        .into_iter()
        .chain(storage.filter(|_| !is_converted))
    {
        let before = &before["schema"]["openAPIV3Schema"];
        let after = &after["schema"]["openAPIV3Schema"];
        find_dropped(before, after, &FieldPath::default(), &mut dropped.fields);
    }
    dropped
}

fn find_dropped(before: &Value, after: &Value, path: &FieldPath, found: &mut Vec<FieldPath>) {
    let keeps_all = after["x-kubernetes-preserve-unknown-fields"] == true
        || after["additionalProperties"].is_object()
        || after["additionalProperties"] == true;
    for (key, schema) in before["properties"].as_object().into_iter().flatten() {
        let is_implicit = path.0.is_empty() && matches!(&**key, "apiVersion" | "kind" | "metadata");
        let field = path.then(Step::Key(key.clone()));
        match after["properties"].get(key) {
            Some(kept) => find_dropped(schema, kept, &field, found),
            None if keeps_all || is_implicit || found.contains(&field) => {}
            None => found.push(field),
        }
    }
    for key in ["items", "additionalProperties"] {
        if before[key].is_object() && after[key].is_object() {
            find_dropped(&before[key], &after[key], &path.then(Step::Each), found);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn definition(version: &str, port: Value) -> Value {
        let ports = json!({"items": {"properties": port}});
        let schema = json!({"openAPIV3Schema": {"properties": {"ports": ports}}});
        json!({
            "spec": {"versions": [{"name": version, "served": true, "storage": true, "schema": schema}]},
            "status": {"storedVersions": [version]},
        })
    }

    #[test]
    fn dropped_field_is_found_in_the_objects_that_set_it() {
        let live = definition("v1", json!({"name": {}, "number": {}}));
        let fields = dropped(&live, &definition("v1", json!({"name": {}}))).fields;
        assert_eq!(fields.len(), 1);
        assert_eq!(fields[0].to_string(), ".ports[*].number");
        assert!(fields[0].is_set_in(&json!({"ports": [{}, {"number": 1}]})));
        assert!(!fields[0].is_set_in(&json!({"ports": [{"name": "a"}]})));
    }

    #[test]
    fn dropped_version_is_found() {
        let found = dropped(&definition("v1", json!({})), &definition("v2", json!({})));
        assert_eq!(found.versions, ["v1"]);
    }

    #[test]
    fn what_the_server_leaves_out_makes_no_difference() {
        let live = json!({"spec": {"scope": "Cluster", "conversion": {"strategy": "None"}}});
        let proposed = json!({"spec": {"scope": "Cluster", "preserveUnknownFields": false}});
        assert!(is_same(&live, &proposed));
        assert!(!is_same(&live, &json!({"spec": {"scope": "Namespaced"}})));
    }
}
