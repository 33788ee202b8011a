//! Objects as people write or export them, made into what can be applied.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::{RESERVED_KEYS, Target};
use crate::base::format::json::Fields;

/// The metadata that a server fills in.
const OF_THE_SERVER: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
/// Annotations that tools and controllers keep. The first holds a copy of the whole object.
const OF_CONTROLLERS: [&str; 3] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
];

/// The objects in a document, each with where it lies: nothing, or its place in a List.
pub(crate) fn flatten(mut document: Value, place: String, found: &mut Vec<(String, Value)>) {
    let item_kind = document
        .text("kind")
        .strip_suffix("List")
        .map(str::to_owned);
    let has_items = matches!(document.get("items"), Some(Value::Array(_) | Value::Null));
    let Some(item_kind) = item_kind.filter(|kind| has_items || kind.is_empty()) else {
        return found.push((place, document));
    };
    let api_version = document["apiVersion"].take();
    let Value::Array(items) = document["items"].take() else {
        return;
    };
    for (index, mut item) in items.into_iter().enumerate() {
        // As the server lists them, the items of a PodList do not say what they are.
        if item.is_object() && item.get("kind").is_none() && !item_kind.is_empty() {
            item["kind"] = item_kind.as_str().into();
            item["apiVersion"] = api_version.clone();
        }
        flatten(item, format!("{place}, item {}", index + 1), found);
    }
}

/// Drops what is not the writer's to set, and spells a Secret's values in one way. Fails with what
/// is wrong, and never quotes a value.
pub(crate) fn clean(object: &mut Value) -> Result<(), String> {
    let Value::Object(fields) = object else {
        return Err("it is no Kubernetes object, which is a mapping with a `kind`".into());
    };
    fields.remove("status");
    for key in OF_THE_SERVER {
        object.take_meta(key);
    }
    for key in ["labels", "annotations"] {
        match object.take_meta(key) {
            Some(Value::Object(mut entries)) => {
                entries.retain(|name, _| !is_not_the_writers(name));
                for (name, value) in &mut entries {
                    *value = text_of(value, &format!("metadata.{key}.{name}"))?.into();
                }
                if !entries.is_empty() {
                    object.set_meta(key, entries);
                }
            }
            None | Some(Value::Null) => {}
            Some(_) => return Err(format!("its metadata.{key} is not a mapping")),
        }
    }
    if Target::of(object).is_secret() {
        encode_string_data(object)?;
    }
    Ok(())
}

fn is_not_the_writers(key: &str) -> bool {
    OF_CONTROLLERS.contains(&key) || RESERVED_KEYS.iter().any(|start| key.starts_with(start))
}

/// The server reads a null as the empty text.
fn text_of<'a>(value: &'a Value, field: &str) -> Result<&'a str, String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Null => Ok(""),
        _ => Err(format!("its {field} is not text; put it in quotes")),
    }
}

/// By apply, `stringData` never removes a key that was dropped.
fn encode_string_data(secret: &mut Value) -> Result<(), String> {
    for field in ["data", "stringData"] {
        if !secret[field].is_object() && !secret[field].is_null() {
            return Err(format!("its {field} is not a mapping"));
        }
    }
    let plain = secret
        .as_object_mut()
        .and_then(|fields| fields.remove("stringData"));
    for (key, value) in plain.iter().filter_map(Value::as_object).flatten() {
        let text = text_of(value, &format!("stringData.{key}"))?;
        secret["data"][key] = STANDARD.encode(text).into();
    }
    for (key, value) in secret["data"].as_object().into_iter().flatten() {
        if decode(text_of(value, &format!("data.{key}"))?).is_none() {
            return Err(format!(
                "its data.{key} is not base64; plain text goes under stringData"
            ));
        }
    }
    Ok(())
}

/// The server skips line breaks, and does not mind stray bits at the end.
fn decode(text: &str) -> Option<Vec<u8>> {
    let lenient = base64::engine::general_purpose::PAD.with_decode_allow_trailing_bits(true);
    base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, lenient)
        .decode(text.replace(['\r', '\n'], ""))
        .ok()
}

/// The values of a Secret that has been cleaned, or that a server gave.
pub(crate) fn secret_values(secret: &Value) -> impl Iterator<Item = Vec<u8>> {
    let values = secret["data"].as_object().into_iter().flatten();
    values.filter_map(|(_, value)| decode(value.as_str()?))
}

/// Hides the values of every Secret in a document, with the annotation that may hold a copy.
pub(crate) fn mask_secrets(document: &mut Value) {
    let are_secrets = document["kind"] == "SecretList";
    if let Some(Value::Array(items)) = document.get_mut("items") {
        for item in items {
            if are_secrets {
                mask(item);
            }
            mask_secrets(item);
        }
    }
    if document["kind"] == "Secret" {
        mask(document);
    }
}

fn mask(secret: &mut Value) {
    for (field, word) in [("data", "Kioq"), ("stringData", "***")] {
        match secret.get_mut(field) {
            Some(Value::Object(values)) => {
                for value in values.values_mut() {
                    *value = word.into();
                }
            }
            Some(other) => *other = Value::Null,
            None => {}
        }
    }
    if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        annotations.remove(OF_CONTROLLERS[0]);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cleaned(mut object: Value) -> Result<Value, String> {
        clean(&mut object).map(|()| object)
    }

    fn secret(fields: Value) -> Value {
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret"});
        json_patch::merge(&mut secret, &fields);
        secret
    }

    #[test]
    fn export_loses_what_the_server_filled_in() {
        let metadata = json!({
            "name": "a", "uid": "1", "creationTimestamp": null,
            "annotations": {OF_CONTROLLERS[0]: "{}"},
            "labels": {"app": "a", "applyset.kubernetes.io/part-of": "x"},
        });
        assert_eq!(
            cleaned(json!({"metadata": metadata, "status": {}})),
            Ok(json!({"metadata": {"name": "a", "labels": {"app": "a"}}}))
        );
    }

    #[test]
    fn string_data_wins_over_data() {
        let given = secret(json!({"data": {"a": "eA==", "b": "eA=="}, "stringData": {"a": "y"}}));
        let wanted = secret(json!({"data": {"a": "eQ==", "b": "eA=="}}));
        assert_eq!(cleaned(given), Ok(wanted));
    }

    #[test]
    fn bad_secret_value_is_named_and_not_quoted() {
        for fields in [
            json!({"stringData": {"pin": 424242}}),
            json!({"data": {"pin": "424242!"}}),
        ] {
            let problem = cleaned(secret(fields)).unwrap_err();
            assert!(
                problem.contains(".pin") && !problem.contains("42"),
                "{problem}"
            );
        }
    }

    #[test]
    fn items_of_a_typed_list_take_its_kind() {
        let pods = json!({"apiVersion": "v1", "kind": "PodList", "items": [{}]});
        let mut found = Vec::new();
        flatten(
            json!({"kind": "List", "items": [pods]}),
            "a:1".into(),
            &mut found,
        );
        let pod = json!({"apiVersion": "v1", "kind": "Pod"});
        assert_eq!(found, [("a:1, item 1, item 1".into(), pod)]);
    }

    #[test]
    fn kind_that_only_ends_in_list_is_an_object() {
        let mut found = Vec::new();
        flatten(
            json!({"kind": "AllowList", "spec": {}}),
            String::new(),
            &mut found,
        );
        assert_eq!(found.len(), 1);
    }
}
