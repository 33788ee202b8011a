//! Reads and edits `metadata.managedFields`, where the server notes who set which field.
//!
//! A set of fields is in the server's `FieldsV1` form: a tree whose keys are `f:NAME` for a map's
//! key, `k:{...}` for the list item with these keys, `v:VALUE` for an item of a set, and `.` for
//! the parent itself.

use serde_json::{Map, Value, json};

use super::field_path::{self, Step};
use crate::base::format::json::{Fields, contains};

/// What one manager set by one kind of write.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a>(pub &'a Value);

pub(crate) fn entries(object: &Value) -> impl Iterator<Item = Entry<'_>> {
    object["metadata"].items("managedFields").iter().map(Entry)
}

impl<'a> Entry<'a> {
    pub fn manager(self) -> &'a str {
        self.0.text("manager")
    }

    pub fn api_version(self) -> &'a str {
        self.0.text("apiVersion")
    }

    /// Empty for a write to the object itself.
    pub fn subresource(self) -> &'a str {
        self.0.text("subresource")
    }

    pub fn is_apply(self) -> bool {
        self.0["operation"] == "Apply"
    }

    /// Whether it is what this manager last applied to the object itself.
    pub fn is_apply_of(self, manager: &str) -> bool {
        self.manager() == manager && self.is_apply() && self.subresource().is_empty()
    }

    /// When the manager last changed the object, by the server's clock.
    pub fn time(self) -> &'a str {
        self.0.text("time")
    }

    pub fn fields(self) -> &'a Value {
        &self.0["fieldsV1"]
    }

    /// Whether it holds more than which object this is, and its metadata.
    pub fn has_content(self) -> bool {
        children(self.fields())
            .any(|(key, _)| !matches!(key.as_str(), "f:apiVersion" | "f:kind" | "f:metadata"))
    }

    /// Whether it holds the field that these keys lead to.
    pub fn holds(self, path: &[&str]) -> bool {
        let mut fields = self.fields();
        for key in path {
            fields = &fields[format!("f:{key}")];
        }
        !fields.is_null()
    }
}

/// The keys of a set, without the one for the parent itself.
pub(super) fn children(fields: &Value) -> impl Iterator<Item = (&String, &Value)> {
    fields
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != ".")
}

/// The part of a value that one key of a set stands for.
pub(super) fn child<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    match key.strip_prefix("f:") {
        Some(name) => value.get(name),
        None => value.as_array()?.iter().find(|item| is_item(key, item)),
    }
}

/// Whether a value is sent only for someone else to fill in.
pub(crate) fn is_placeholder(value: &Value) -> bool {
    match value {
        Value::Null => true,
        // A line break in base64 is what generators write for a CA bundle that is yet to come.
        Value::String(text) => text.is_empty() || text == "Cg==",
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn is_leaf(fields: &Value) -> bool {
    children(fields).next().is_none()
}

/// The set of fields that applying `value` would claim. Without a schema, a list counts as one
/// field.
pub(crate) fn fields_of(value: &Value) -> Value {
    let mut fields = Map::new();
    for (key, child) in value.as_object().into_iter().flatten() {
        fields.insert(format!("f:{key}"), fields_of(child));
    }
    fields.into()
}

/// Whether two sets have a field in common.
pub(crate) fn overlap(one: &Value, other: &Value) -> bool {
    children(one).any(|(key, ours)| {
        other
            .get(key)
            .is_some_and(|theirs| (is_leaf(ours) && is_leaf(theirs)) || overlap(ours, theirs))
    })
}

/// Takes the fields of `taken` out of a set.
pub(crate) fn subtract(fields: &mut Value, taken: &Value) {
    let Some(map) = fields.as_object_mut() else {
        return;
    };
    map.retain(|key, child| {
        let Some(theirs) = taken.get(key) else {
            return true;
        };
        subtract(child, theirs);
        !is_leaf(child)
    });
}

/// Whether a list's item is the one that a `k:` or `v:` key stands for.
fn is_item(key: &str, item: &Value) -> bool {
    let wanted: Value = key
        .get(2..)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    match wanted.as_object() {
        // The server may have filled a key in, such as a port's protocol.
        Some(keys) => keys
            .iter()
            .all(|(name, value)| item.get(name).is_none_or(|own| contains(own, value))),
        None => *item == wanted,
    }
}

/// The set that holds just the field at `steps` and all below it, unless any manager has some of
/// that. An item on the way must be one that some manager knows by its keys.
pub(crate) fn unowned(object: &Value, steps: &[Step]) -> Option<Value> {
    let mut known: Vec<&Value> = entries(object).map(Entry::fields).collect();
    let mut keys = Vec::new();
    for (depth, step) in steps.iter().enumerate() {
        let key = match step {
            Step::Key(name) => format!("f:{name}"),
            Step::Index(_) => {
                let item = field_path::get(object, &steps[..=depth]);
                let mut candidates = known.iter().flat_map(|fields| children(fields));
                candidates.find(|(key, _)| is_item(key, item))?.0.clone()
            }
        };
        known = known.iter().filter_map(|fields| fields.get(&key)).collect();
        keys.push(key);
    }
    if !known.is_empty() {
        return None;
    }
    let mut fields = fields_of(field_path::get(object, steps));
    if !is_leaf(&fields) {
        fields["."] = json!({});
    }
    for key in keys.into_iter().rev() {
        fields = json!({key: fields});
    }
    Some(fields)
}

/// An object's entries, with those that are `absorbed` and `more` fields made part of what
/// `manager` has applied.
pub(crate) fn merged_into(
    object: &Value,
    manager: &str,
    api_version: &str,
    absorbed: impl Fn(Entry<'_>) -> bool,
    mut more: Value,
) -> Vec<Value> {
    let mut kept = Vec::new();
    for entry in entries(object) {
        if entry.is_apply_of(manager) || absorbed(entry) {
            // A set holds no null, so a merge patch only adds.
            json_patch::merge(&mut more, entry.fields());
        } else {
            kept.push(entry.0.clone());
        }
    }
    kept.push(json!({
        "manager": manager,
        "operation": "Apply",
        "apiVersion": api_version,
        "fieldsType": "FieldsV1",
        "fieldsV1": more,
    }));
    kept
}

/// Removes what an apply would: the fields that its manager had, and that neither `sent` nor any of
/// the `others` has.
pub(crate) fn drop_unsent(stored: &mut Value, had: &Value, sent: &Value, others: &[&Value]) {
    for (key, had_below) in children(had) {
        let others_below: Vec<&Value> =
            others.iter().filter_map(|fields| fields.get(key)).collect();
        let (step, sent_below) = match key.strip_prefix("f:") {
            Some(name) => (Step::Key(name.into()), sent.get(name)),
            None => {
                let Some(index) = stored
                    .as_array()
                    .and_then(|items| items.iter().position(|item| is_item(key, item)))
                else {
                    continue;
                };
                (
                    Step::Index(index),
                    sent.as_array()
                        .and_then(|items| items.iter().find(|item| is_item(key, item))),
                )
            }
        };
        let is_dropped = sent_below.is_none() && others_below.is_empty();
        let sent_below = sent_below.unwrap_or(&Value::Null);
        match (step, &mut *stored) {
            (Step::Key(name), Value::Object(map)) if is_dropped => drop(map.remove(&name)),
            (Step::Index(index), Value::Array(items)) if is_dropped => drop(items.remove(index)),
            (Step::Key(name), Value::Object(map)) => {
                if let Some(child) = map.get_mut(&name) {
                    drop_unsent(child, had_below, sent_below, &others_below);
                }
            }
            (Step::Index(index), Value::Array(items)) => {
                drop_unsent(&mut items[index], had_below, sent_below, &others_below)
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsent_field_goes_unless_another_manager_has_it() {
        let mut stored = json!({"data": {"kept": 1, "dropped": 2, "shared": 3, "foreign": 4}});
        let had = fields_of(&json!({"data": {"kept": 1, "dropped": 2, "shared": 3}}));
        let other = fields_of(&json!({"data": {"shared": 3, "foreign": 4}}));
        drop_unsent(&mut stored, &had, &json!({"data": {"kept": 1}}), &[&other]);
        assert_eq!(
            stored,
            json!({"data": {"kept": 1, "shared": 3, "foreign": 4}})
        );
    }

    #[test]
    fn unsent_field_of_a_list_item_goes() {
        let mut stored = json!({"list": [{"name": "a", "args": [1], "default": 1}, {"name": "b"}]});
        let had = json!({"f:list": {
            r#"k:{"name":"a"}"#: {".": {}, "f:name": {}, "f:args": {}},
            r#"k:{"name":"b"}"#: {".": {}, "f:name": {}},
        }});
        drop_unsent(&mut stored, &had, &json!({"list": [{"name": "a"}]}), &[]);
        assert_eq!(stored, json!({"list": [{"name": "a", "default": 1}]}));
    }

    #[test]
    fn field_that_a_manager_has_is_not_unowned() {
        let entry = json!({"manager": "m", "fieldsV1": {"f:spec": {"f:set": {}}}});
        let object =
            json!({"metadata": {"managedFields": [entry]}, "spec": {"set": 1, "default": 1}});
        let steps = |path| field_path::locate(&object, path).unwrap();
        assert_eq!(unowned(&object, &steps("spec.set")), None);
        assert_eq!(
            unowned(&object, &steps("spec.default")),
            Some(json!({"f:spec": {"f:default": {}}}))
        );
    }
}
