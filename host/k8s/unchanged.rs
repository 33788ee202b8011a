//! Tells from a live object that an apply would leave it as it is.
//!
//! That holds if the manager has exactly the fields that would be sent, and each has the very value
//! that would be sent. Any doubt gives "no": the server stores `cpu: 0.5` as `500m`, and only it can
//! tell that the two are the same.

use serde_json::{Map, Value};

use super::managed_fields::{self, children};
use crate::base::format::json::Fields;

/// Whether `manager` applying `sent` would provably change nothing in `live`.
pub(crate) fn is_applied(mut sent: Value, live: &Value, manager: &str) -> bool {
    let Some(ours) = managed_fields::entries(live).find(|entry| entry.is_apply_of(manager)) else {
        return false;
    };
    if ours.api_version() != sent.text("apiVersion") || !live.meta("deletionTimestamp").is_empty() {
        return false;
    }
    // These say which object it is, and no manager has them.
    sent.take_meta("name");
    sent.take_meta("namespace");
    if let Some(object) = sent.as_object_mut() {
        object.retain(|key, _| key != "apiVersion" && key != "kind");
    }
    holds_exactly(ours.fields(), &sent, live)
}

fn holds_exactly(fields: &Value, sent: &Value, live: &Value) -> bool {
    let count = children(fields).count();
    if count == 0 {
        return sent == live;
    }
    match (sent, live) {
        (Value::Object(sent), Value::Object(_)) => {
            sent.len() == count
                && sent.iter().all(|(name, value)| {
                    let below = fields.get(format!("f:{name}"));
                    below.is_some_and(|below| holds_exactly(below, value, &live[name]))
                })
        }
        // An apply also puts the items in order, so they are compared by their places.
        (Value::Array(sent), Value::Array(live)) => {
            let names = key_names(fields);
            sent.len() == count
                && live.len() == count
                && sent.iter().zip(live).all(|(sent, live)| {
                    let below = fields.get(key_of(live, &names));
                    below.is_some_and(|below| holds_exactly(below, sent, live))
                })
        }
        _ => false,
    }
}

/// The fields by which the items of a list are known. A set has none.
fn key_names(fields: &Value) -> Vec<String> {
    let first = children(fields).find_map(|(key, _)| key.strip_prefix("k:"));
    let keys: Option<Map<String, Value>> = first.and_then(|text| serde_json::from_str(text).ok());
    keys.into_iter().flatten().map(|(name, _)| name).collect()
}

fn key_of(item: &Value, names: &[String]) -> String {
    if names.is_empty() {
        return format!("v:{item}");
    }
    let keys = names.iter().map(|name| (name.clone(), item[name].clone()));
    format!("k:{}", Value::from_iter(keys))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sent() -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Thing",
            "metadata": {"name": "a", "finalizers": ["x"]},
            "spec": {"ports": [{"port": 80}, {"port": 443}], "selector": {"a": "1"}},
        })
    }

    fn live() -> Value {
        let port = json!({".": {}, "f:port": {}});
        let fields = json!({
            "f:metadata": {"f:finalizers": {"v:\"x\"": {}}},
            "f:spec": {"f:selector": {}, "f:ports": {
                r#"k:{"port":80,"protocol":"TCP"}"#: port,
                r#"k:{"port":443,"protocol":"TCP"}"#: port,
            }},
        });
        let entry =
            json!({"manager": "m", "operation": "Apply", "apiVersion": "v1", "fieldsV1": fields});
        json!({
            "metadata": {"name": "a", "finalizers": ["x"], "managedFields": [entry]},
            "spec": {
                "ports": [{"port": 80, "protocol": "TCP"}, {"port": 443, "protocol": "TCP"}],
                "selector": {"a": "1"},
                "type": "a default",
            },
        })
    }

    fn patched(mut object: Value, patch: &Value) -> Value {
        json_patch::merge(&mut object, patch);
        object
    }

    #[test]
    fn defaults_of_the_server_are_no_difference() {
        assert!(is_applied(sent(), &live(), "m"));
    }

    #[test]
    fn fields_of_another_manager_prove_nothing() {
        assert!(!is_applied(sent(), &live(), "other"));
    }

    #[test]
    fn any_difference_in_what_is_sent_needs_the_apply() {
        for patch in [
            json!({"apiVersion": "v2"}),
            json!({"metadata": {"finalizers": null}}),
            json!({"spec": {"type": "a default"}}),
            json!({"spec": {"selector": null}}),
            json!({"spec": {"selector": {"a": null}}}),
            json!({"spec": {"selector": {"a": "2"}}}),
            json!({"spec": {"ports": [{"port": 80}]}}),
            json!({"spec": {"ports": [{"port": 443}, {"port": 80}]}}),
            json!({"spec": {"ports": [{"port": 80, "protocol": "TCP"}, {"port": 443}]}}),
        ] {
            assert!(
                !is_applied(patched(sent(), &patch), &live(), "m"),
                "{patch}"
            );
        }
    }

    #[test]
    fn object_that_is_being_deleted_needs_the_apply() {
        let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
        assert!(!is_applied(sent(), &patched(live(), &deleting), "m"));
    }
}
