//! Walks an input along its JSON Schema, by `properties`, `additionalProperties` and `items`.

use serde_json::Value;

use crate::base::{
    error::{Error, Result},
    format::json::{self, Fields},
};

const SECRET: &str = "x-kubehost-secret";

/// A part of an input schema. Where the schema says nothing it is `null`.
#[derive(Clone, Copy)]
pub(crate) struct Schema<'a>(pub &'a Value);

impl<'a> Schema<'a> {
    pub fn field(self, key: &str) -> Self {
        let others = Some(&self.0["additionalProperties"]).filter(|schema| schema.is_object());
        Self(
            self.0["properties"]
                .get(key)
                .or(others)
                .unwrap_or(&Value::Null),
        )
    }

    pub fn item(self) -> Self {
        Self(&self.0["items"])
    }

    pub fn properties(self) -> impl Iterator<Item = (&'a str, Schema<'a>)> {
        self.0["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, schema)| (key.as_str(), Self(schema)))
    }

    pub fn is_declared(self) -> bool {
        !self.0.is_null()
    }

    pub fn is_secret(self) -> bool {
        self.0[SECRET] == true
    }

    pub fn requires(self, key: &str) -> bool {
        self.0
            .items("required")
            .iter()
            .any(|required| required == key)
    }

    pub fn requires_any(self) -> bool {
        !self.0.items("required").is_empty()
    }

    pub fn types(self) -> Vec<&'a str> {
        match &self.0["type"] {
            Value::Array(types) => types.iter().filter_map(Value::as_str).collect(),
            single => single.as_str().into_iter().collect(),
        }
    }

    /// Refuses a schema whose secrets these walks would miss, or whose validation might not end.
    pub fn check_usable(self) -> Result<()> {
        fn occurrences(value: &Value, keys: &[&str]) -> usize {
            match value {
                Value::Object(map) => map
                    .iter()
                    .map(|(key, inner)| {
                        usize::from(keys.contains(&key.as_str())) + occurrences(inner, keys)
                    })
                    .sum(),
                Value::Array(items) => items.iter().map(|item| occurrences(item, keys)).sum(),
                _ => 0,
            }
        }
        if !self.0.is_object() || self.is_secret() {
            return Err(Error::usage("input must be a JSON Schema for an object"));
        }
        if occurrences(self.0, &["$ref", "$dynamicRef", "$recursiveRef"]) > 0 {
            return Err(Error::usage(
                "the input schema may not use $ref; write the schema out in place",
            ));
        }
        if occurrences(&self.without_secrets(), &[SECRET]) > 0 {
            return Err(Error::usage(format!(
                "{SECRET} must be true, have no default, and lie under properties, \
                 additionalProperties or items only"
            )));
        }
        Ok(())
    }

    /// Fails where any run would. It is too slow to be part of reading a manifest.
    pub fn check_compiles(self) -> Result<()> {
        super::validate::compile(self).map(drop)
    }

    /// The schema with each secret field accepting anything, for an input that holds markers.
    pub fn without_secrets(self) -> Value {
        if self.is_secret() && self.0.get("default").is_none() {
            return true.into();
        }
        let mut copy = self.0.clone();
        for (key, schema) in self.properties() {
            copy["properties"][key] = schema.without_secrets();
        }
        for keyword in ["items", "additionalProperties"]
            .into_iter()
            .filter(|keyword| self.0[keyword].is_object())
        {
            copy[keyword] = Self(&self.0[keyword]).without_secrets();
        }
        copy
    }

    fn children(self, value: &mut Value) -> Vec<(String, Self, &mut Value)> {
        let children: Vec<_> = match value {
            Value::Object(map) => map
                .iter_mut()
                .map(|(key, child)| (key.clone(), self.field(key), child))
                .collect(),
            Value::Array(items) => items
                .iter_mut()
                .enumerate()
                .map(|(index, item)| (index.to_string(), self.item(), item))
                .collect(),
            _ => Vec::new(),
        };
        children
            .into_iter()
            .filter(|(_, schema, _)| schema.is_declared())
            .collect()
    }

    pub fn each_secret(
        self,
        value: &mut Value,
        pointer: &str,
        visit: &mut dyn FnMut(&str, &mut Value) -> Result<()>,
    ) -> Result<()> {
        if self.is_secret() {
            return visit(pointer, value);
        }
        for (key, schema, child) in self.children(value) {
            schema.each_secret(child, &json::pointer_to(pointer, &key), visit)?;
        }
        Ok(())
    }

    /// `key:` with nothing after it means unset, unless the field may be null.
    pub fn drop_nulls(self, value: &mut Value) {
        if let Value::Object(map) = value {
            map.retain(|key, child| {
                let field = self.field(key);
                let types = field.types();
                !child.is_null()
                    || (!field.is_secret() && (types.is_empty() || types.contains(&"null")))
            });
        }
        for (_, schema, child) in self.children(value) {
            schema.drop_nulls(child);
        }
    }

    /// Defaults inside defaults multiply, so `room` bounds the bytes that they may take.
    pub fn fill_defaults(self, value: &mut Value, room: &mut usize) -> Result<()> {
        if let Value::Object(map) = value {
            for (key, default) in self
                .properties()
                .filter_map(|(key, schema)| Some((key, schema.0.get("default")?)))
            {
                if !map.contains_key(key) {
                    let left =
                        room.checked_sub(json::footprint(format!(",{key}{default}").as_bytes()));
                    *room = left.ok_or_else(|| {
                        Error::usage("the plugin's defaults make the input too large")
                    })?;
                    map.insert(key.into(), default.clone());
                }
            }
        }
        for (_, schema, child) in self.children(value) {
            schema.fill_defaults(child, room)?;
        }
        Ok(())
    }

    /// Leaves out the keys that an object with `properties` merely tolerates: nobody has said that
    /// they are not secret.
    pub fn declared_part(self, value: &Value) -> Value {
        match value {
            Value::Object(map) if !self.is_secret() => {
                let free_form = self.0.get("properties").is_none();
                let kept = map
                    .iter()
                    .filter(|(key, _)| free_form || self.field(key).is_declared());
                kept.map(|(key, child)| (key.clone(), self.field(key).declared_part(child)))
                    .collect()
            }
            Value::Array(items) => items
                .iter()
                .map(|item| self.item().declared_part(item))
                .collect(),
            other => other.clone(),
        }
    }
}
