//! Merges what the user gives into the one document that a plugin gets.

mod schema;
mod set;
mod validate;

use std::{collections::BTreeMap, fmt};

use secrecy::SecretSlice;
use serde_json::{Value, json};

pub(crate) use schema::Schema;

use crate::base::{
    error::{Error, Result},
    format::{json, yaml},
};

const MARKER: &str = "$secret";
const MOST_DEFAULT_BYTES: usize = 8 << 20;

/// The input of a run. Later parts override earlier ones, and objects are merged key by key.
#[derive(Clone, Default)]
pub struct Input {
    parts: Vec<Part>,
}

#[derive(Clone)]
enum Part {
    Document(Value),
    Assignment(String),
    File {
        path: String,
        bytes: Vec<u8>,
    },
    Secret {
        path: String,
        bytes: SecretSlice<u8>,
    },
}

/// Secret inputs by JSON pointer. `None` means "set, and unchanged".
pub(crate) type Secrets = BTreeMap<String, Option<SecretSlice<u8>>>;

/// A valid input, with markers in place of its secrets.
#[derive(Clone, Default)]
pub(crate) struct Prepared {
    /// What the plugin gets: defaults filled in.
    pub full: Value,
    /// What a release records: the fields that the user gave and the schema declares.
    pub given: Value,
    pub secrets: Secrets,
}

impl Input {
    /// An empty input.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a JSON object.
    pub fn value(self, value: Value) -> Self {
        self.with(Part::Document(value))
    }

    /// Adds `PATH=VALUE`, as `--set` does. The value is read as the type that the plugin's schema
    /// gives that path.
    pub fn set(self, assignment: impl Into<String>) -> Self {
        self.with(Part::Assignment(assignment.into()))
    }

    /// Adds the value of a field that the plugin's schema marks as secret.
    pub fn secret(self, path: impl Into<String>, bytes: Vec<u8>) -> Self {
        self.with(Part::Secret {
            path: path.into(),
            bytes: bytes.into(),
        })
    }

    pub(crate) fn document(self, bytes: &[u8]) -> Result<Self> {
        self.document_under(None, yaml::parse(bytes)?)
    }

    /// Adds a document, below the field at `path` if one is given.
    pub(crate) fn document_under(self, path: Option<&str>, document: Value) -> Result<Self> {
        match (path, document) {
            (_, Value::Null) => Ok(self),
            (Some(path), document) => {
                let mut whole = json!({});
                set::Path::parse(path)?.put(&mut whole, document)?;
                Ok(self.value(whole))
            }
            (None, document @ Value::Object(_)) => Ok(self.value(document)),
            (None, _) => Err(Error::usage(
                "the input must be a mapping of keys to values",
            )),
        }
    }

    /// Adds all the parts of another input.
    pub(crate) fn and(mut self, later: Self) -> Self {
        self.parts.extend(later.parts);
        self
    }

    /// Each value that is given and is no secret field.
    pub(crate) fn plain_values(&self, schema: Schema<'_>) -> Result<Vec<Value>> {
        let merged = self.merge(schema)?;
        let mut plain = Vec::new();
        let mut pending = vec![(String::new(), merged.given)];
        while let Some((pointer, value)) = pending.pop() {
            match value {
                _ if merged.secrets.contains_key(&pointer) => {}
                Value::Object(fields) => {
                    for (key, field) in fields {
                        pending.push((json::pointer_to(&pointer, &key), field));
                    }
                }
                Value::Array(items) => {
                    for (index, item) in items.into_iter().enumerate() {
                        pending.push((format!("{pointer}/{index}"), item));
                    }
                }
                Value::Null => {}
                leaf => plain.push(leaf),
            }
        }
        Ok(plain)
    }

    pub(crate) fn file(self, path: &str, bytes: Vec<u8>) -> Self {
        self.with(Part::File {
            path: path.into(),
            bytes,
        })
    }

    /// Puts an earlier input below all the parts.
    pub(crate) fn over(mut self, base: Value) -> Self {
        self.parts.insert(0, Part::Document(base));
        self
    }

    fn with(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    pub(super) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub(crate) fn prepare(&self, schema: Schema<'_>) -> Result<Prepared> {
        let mut prepared = self.merge(schema)?;
        validate::check(schema, &prepared.full)?;
        prepared.given = schema.declared_part(&prepared.given);
        Ok(prepared)
    }

    /// The input as far as it is given, valid or not.
    pub(crate) fn merge(&self, schema: Schema<'_>) -> Result<Prepared> {
        let mut given = json!({});
        let mut supplied = BTreeMap::new();
        for part in &self.parts {
            match part {
                Part::Document(value) => merge(&mut given, value.clone()),
                Part::Assignment(text) => set::assign(&mut given, schema, text)?,
                Part::File { path, bytes } => {
                    let path = set::Path::parse(path)?;
                    if path.schema(schema).is_secret() {
                        supplied.insert(path.pointer(), SecretSlice::from(bytes.clone()));
                        path.put(&mut given, marker(&path.pointer()))?;
                    } else {
                        let text = yaml::decode(bytes)
                            .map_err(|error| error.within(json::dotted(&path.pointer())))?;
                        path.put(&mut given, text.into())?;
                    }
                }
                Part::Secret { path: text, bytes } => {
                    let path = set::Path::parse(text)?;
                    if !path.schema(schema).is_secret() {
                        return Err(Error::usage(format!(
                            "input {text} is not a secret field, so the plugin would see it"
                        ))
                        .hint("`host inspect` lists the plugin's inputs"));
                    }
                    supplied.insert(path.pointer(), bytes.clone());
                    path.put(&mut given, marker(&path.pointer()))?;
                }
            }
        }
        schema.drop_nulls(&mut given);
        let mut secrets = Secrets::new();
        schema.each_secret(&mut given, "", &mut |pointer, value| {
            let secret = match std::mem::replace(value, marker(pointer)) {
                Value::String(text) => Some(text.into_bytes().into()),
                Value::Object(map) if map.len() == 1 && map.contains_key(MARKER) => {
                    supplied.remove(pointer)
                }
                _ => {
                    return Err(Error::usage(format!(
                        "input {} must be a string",
                        json::dotted(pointer)
                    )));
                }
            };
            secrets.insert(pointer.into(), secret);
            Ok(())
        })?;
        let mut full = given.clone();
        let mut room = MOST_DEFAULT_BYTES;
        schema.fill_defaults(&mut full, &mut room)?;
        Ok(Prepared {
            full,
            given,
            secrets,
        })
    }
}

impl fmt::Debug for Input {
    /// Shows no value, since any may be a secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Input({} parts)", self.parts.len())
    }
}

fn marker(pointer: &str) -> Value {
    json!({MARKER: pointer})
}

/// Objects are merged key by key. Anything else replaces what was there.
pub(crate) fn merge(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (key, value) in over {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

/// The paths that `before` sets and `now` does not.
pub(crate) fn dropped_paths(before: &Value, now: &Value) -> Vec<String> {
    let mut dropped = Vec::new();
    for (key, value) in before.as_object().into_iter().flatten() {
        // A secret's marker, or another note on the values.
        if key.starts_with('$') {
            continue;
        }
        let Some(kept) = now.get(key) else {
            dropped.push(key.clone());
            continue;
        };
        for path in dropped_paths(value, kept) {
            dropped.push(format!("{key}.{path}"));
        }
    }
    dropped
}

#[cfg(test)]
mod tests;
