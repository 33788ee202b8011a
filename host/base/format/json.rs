//! JSON from untrusted hands, and short ways into Kubernetes objects.

use std::{cell::Cell, fmt, sync::Arc};

use jsonptr::{Pointer, Token};
use serde::{
    Deserialize, Serialize,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

/// With serde_json's feature `raw_value`, which an embedder may turn on, the string under this key
/// is parsed as JSON with no regard to depth.
const RAW_VALUE: &str = "$serde_json::private::RawValue";

/// Why text was refused.
#[derive(Debug)]
pub(crate) enum Refusal {
    TooDeep,
    TooManyNodes,
    Duplicate(String),
    Syntax(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooDeep => f.write_str("nested too deeply"),
            Self::TooManyNodes => f.write_str("too many values"),
            Self::Duplicate(message) | Self::Syntax(message) => f.write_str(message),
        }
    }
}

/// Parses JSON, and refuses duplicate keys: two readers could disagree on which one counts.
///
/// `nodes` bounds the memory of the result, which can be many times that of the text.
pub(crate) fn parse_strict(text: &str, depth: usize, nodes: usize) -> Result<Value, Refusal> {
    let refusal = Cell::new(None);
    let nodes = Cell::new(nodes);
    let mut reader = serde_json::Deserializer::from_str(text);
    let parsed = Bounded {
        depth,
        nodes: &nodes,
        refusal: Some(&refusal),
    }
    .deserialize(&mut reader);
    parsed
        .and_then(|value| reader.end().map(|()| value))
        .map_err(|error| match refusal.take() {
            Some(Refusal::Duplicate(_)) => Refusal::Duplicate(error.to_string()),
            Some(other) => other,
            None => Refusal::Syntax(error.to_string()),
        })
}

#[derive(Clone, Copy)]
struct Bounded<'a> {
    depth: usize,
    nodes: &'a Cell<usize>,
    /// Without it, nothing is refused.
    refusal: Option<&'a Cell<Option<Refusal>>>,
}

impl Bounded<'_> {
    fn refuse<E: de::Error>(self, refusal: Refusal) -> E {
        let error = E::custom(&refusal);
        if let Some(noted) = self.refusal {
            noted.set(Some(refusal));
        }
        error
    }

    /// `None` if what lies deeper is to be skipped.
    fn deeper<E: de::Error>(self) -> Result<Option<Self>, E> {
        match self.depth.checked_sub(1) {
            None if self.refusal.is_some() => Err(self.refuse(Refusal::TooDeep)),
            depth => Ok(depth.map(|depth| Self { depth, ..self })),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        let Some(left) = self.nodes.get().checked_sub(1) else {
            return Err(self.refuse(Refusal::TooManyNodes));
        };
        self.nodes.set(left);
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let Some(inner) = self.deeper()? else {
            return IgnoredAny.visit_seq(access).map(|_| TOO_DEEP.into());
        };
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let Some(inner) = self.deeper()? else {
            return IgnoredAny.visit_map(access).map(|_| TOO_DEEP.into());
        };
        let mut map = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if self.refusal.is_some() && map.contains_key(&key) {
                return Err(self.refuse(Refusal::Duplicate(format!("duplicate key {key:?}"))));
            } else if self.refusal.is_some() && key == RAW_VALUE {
                return Err(self.refuse(Refusal::TooDeep));
            }
            map.insert(key, access.next_value_seed(inner)?);
        }
        Ok(Value::Object(map))
    }
}

/// About how many bytes this text takes once parsed, which can be a hundred times its length.
pub(crate) fn footprint(text: &[u8]) -> usize {
    let mut in_string = false;
    let mut escaped = false;
    let mut bytes = text.len();
    for byte in text {
        in_string ^= *byte == b'"' && !escaped;
        escaped = *byte == b'\\' && !escaped;
        match byte {
            b'{' if !in_string => bytes += 640,
            b'[' | b',' if !in_string => bytes += 64,
            _ => {}
        }
    }
    bytes
}

pub(crate) const TOO_DEEP: &str = "(nested too deeply for kubehost)";

/// What the server sent. A part that is nested past the parser's limit becomes a note, so that one
/// such object cannot make a whole list or watch unreadable.
pub(crate) struct FromServer(pub Value);

impl<'de> Deserialize<'de> for FromServer {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The parser's limit is 128, of which a list or an event takes a few.
        Bounded {
            depth: 120,
            nodes: &Cell::new(usize::MAX),
            refusal: None,
        }
        .deserialize(deserializer)
        .map(Self)
    }
}

/// JSON text that is passed on unparsed. In a recording it appears as the value that it spells.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JsonText(pub Arc<str>);

impl JsonText {
    pub fn parse(&self) -> Value {
        serde_json::from_str(&self.0)
            .map(|FromServer(value)| value)
            .unwrap_or_default()
    }
}

impl From<&Value> for JsonText {
    fn from(value: &Value) -> Self {
        Self(value.to_string().into())
    }
}

impl From<JsonText> for String {
    fn from(text: JsonText) -> Self {
        text.0.as_ref().into()
    }
}

impl Serialize for JsonText {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from(&Value::deserialize(deserializer)?))
    }
}

/// Reads that treat a missing or mistyped field as empty.
pub(crate) trait Fields {
    fn text(&self, key: &str) -> &str;
    fn items(&self, key: &str) -> &[Value];
    /// A string in `metadata`.
    fn meta(&self, key: &str) -> &str;
    /// Sets a field of `metadata`.
    fn set_meta(&mut self, key: &str, value: impl Into<Value>);
    /// Removes a field of `metadata`.
    fn take_meta(&mut self, key: &str) -> Option<Value>;
    /// The object under `key`, made if need be.
    fn child(&mut self, key: &str) -> &mut Value;
}

impl Fields for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn items(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn meta(&self, key: &str) -> &str {
        self["metadata"].text(key)
    }

    fn set_meta(&mut self, key: &str, value: impl Into<Value>) {
        self.child("metadata")[key] = value.into();
    }

    fn take_meta(&mut self, key: &str) -> Option<Value> {
        self.get_mut("metadata")?.as_object_mut()?.remove(key)
    }

    fn child(&mut self, key: &str) -> &mut Value {
        if !self.is_object() {
            *self = Map::new().into();
        }
        if !self[key].is_object() {
            self[key] = Map::new().into();
        }
        &mut self[key]
    }
}

/// Serialises one of the host's own types, which have string keys only and so cannot fail.
pub(crate) fn value_of(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// An object's `apiVersion` and `kind`, with only the named fields of its `metadata`.
pub(crate) fn outline(api_version: &str, kind: &str, object: &Value, fields: &[&str]) -> Value {
    let mut metadata = Map::new();
    for key in fields {
        if let Some(value) = object["metadata"].get(key) {
            metadata.insert(key.to_string(), value.clone());
        }
    }
    serde_json::json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// Whether every field of `part` has the same value in `whole`. Lists must agree item by item.
pub(crate) fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(_), Value::Object(fields)) => fields
            .iter()
            .all(|(key, value)| contains(&whole[key], value)),
        (Value::Array(all), Value::Array(some)) => {
            all.len() == some.len()
                && all
                    .iter()
                    .zip(some)
                    .all(|(whole, part)| contains(whole, part))
        }
        _ => whole == part,
    }
}

/// Appends one key to a JSON pointer.
pub(crate) fn pointer_to(parent: &str, key: &str) -> String {
    format!("{parent}/{}", Token::new(key).encoded())
}

/// The keys of a JSON pointer, unescaped. What is no pointer has none.
pub(crate) fn keys_of(pointer: &str) -> Vec<String> {
    let tokens = Pointer::parse(pointer).unwrap_or(Pointer::root()).tokens();
    tokens.map(|token| token.decoded().into_owned()).collect()
}

/// A JSON pointer as people write it: `spec.cores`.
pub(crate) fn dotted(pointer: &str) -> String {
    keys_of(pointer).join(".")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_part_of_a_reply_that_is_too_deep_is_lost() {
        let text = format!(
            r#"{{"a": {}{}, "b": 1}}"#,
            "[".repeat(100_000),
            "]".repeat(100_000)
        );
        let FromServer(value) = serde_json::from_str(&text).unwrap();
        assert_eq!(
            (
                value.pointer(&format!("/a{}", "/0".repeat(119))).unwrap(),
                &value["b"]
            ),
            (&json!(TOO_DEEP), &json!(1))
        );
    }

    /// It also fails if a dependency turns `raw_value` on.
    #[test]
    fn no_string_is_parsed_as_further_json() {
        let nested = json!({RAW_VALUE: "[[1]]"});
        assert_eq!(
            serde_json::from_str::<Value>(&nested.to_string()).unwrap(),
            nested
        );
        assert!(matches!(
            parse_strict(&nested.to_string(), 10, 10),
            Err(Refusal::TooDeep)
        ));
    }
}
