//! Turns the task's input into the values that templates see.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use helm_chart::{Map, Value};
use kubehost_sdk::{Input, Value as Json};

/// What stands before the base64 of a file that is no text.
const BINARY_PREFIX: &str = "data:;base64,";

/// A type only counts while the value fits it, as a later run may have replaced the value.
#[derive(Input, Clone, Copy, PartialEq)]
pub enum Type {
    /// Helm reads every other number as a float, and templates can tell.
    #[input(rename = "int64")]
    Integer,
    #[input(rename = "binary")]
    Binary,
}

pub fn of(settings: &crate::Settings) -> Map {
    let none = BTreeMap::new();
    let types = settings.types.as_ref().unwrap_or(&none);
    let values = Map::new();
    for (key, value) in settings.values.iter().flatten() {
        values.insert(key.as_str(), convert(value, &child_of("", key), types));
    }
    values
}

fn child_of(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn convert(json: &Json, pointer: &str, types: &BTreeMap<String, Type>) -> Value {
    let marked = types.get(pointer).copied();
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => (*flag).into(),
        Json::Number(number) => match number.as_i64() {
            Some(whole) if marked == Some(Type::Integer) => whole.into(),
            _ => Value::Float(number.as_f64().unwrap_or_default()),
        },
        Json::String(text) => match bytes_in(text) {
            Some(bytes) if marked == Some(Type::Binary) => Value::String(bytes.into()),
            _ => text.as_str().into(),
        },
        Json::Array(items) => {
            let mut list = Vec::new();
            for (index, item) in items.iter().enumerate() {
                list.push(convert(item, &format!("{pointer}/{index}"), types));
            }
            list.into()
        }
        Json::Object(fields) => {
            let map = Map::new();
            for (key, value) in fields {
                map.insert(key.as_str(), convert(value, &child_of(pointer, key), types));
            }
            map.into()
        }
    }
}

fn bytes_in(text: &str) -> Option<Vec<u8>> {
    let encoded = text.strip_prefix(BINARY_PREFIX)?;
    BASE64.decode(encoded.as_bytes()).ok()
}
