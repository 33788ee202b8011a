//! Quotes the text that the YAML writer would leave bare and our reader would then not take.

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::mistakes;

fn is_misread(text: &str) -> bool {
    mistakes::check_plain_scalar(text, 0, false).is_err()
}

pub(super) fn has_misread_value(value: &Value) -> bool {
    match value {
        Value::String(text) => is_misread(text),
        Value::Array(items) => items.iter().any(has_misread_value),
        Value::Object(map) => map.values().any(has_misread_value),
        _ => false,
    }
}

pub(super) fn has_misread_key(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_misread_key),
        Value::Object(map) => map
            .iter()
            .any(|(key, value)| is_misread(key) || has_misread_key(value)),
        _ => false,
    }
}

/// A value whose misread strings are quoted. The writer cannot be made to quote a key.
pub(super) struct Quoting<'a>(pub &'a Value);

impl Serialize for Quoting<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if is_misread(text) => {
                serde_saphyr::DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Quoting)),
            Value::Object(map) => {
                serializer.collect_map(map.iter().map(|(key, value)| (key, Quoting(value))))
            }
            other => other.serialize(serializer),
        }
    }
}
