//! Follows `$ref` inside one schema file.

use std::collections::BTreeSet;

use go_template::{Map, Result, Value, fail};

pub(super) struct References {
    /// The file's schema, then each schema with an `$id` of its own that is being applied.
    documents: Vec<Map>,
    /// Addresses that lie outside the file.
    pub foreign: BTreeSet<String>,
}

fn text_at(schema: &Map, keyword: &str) -> Option<String> {
    Some(schema.get(keyword)?.as_str()?.to_string())
}

/// The address that a schema gives itself. An `$id` such as `#/properties/a` is only a label.
fn id_of(schema: &Map) -> Option<String> {
    let id = text_at(schema, "$id").filter(|id| !id.is_empty() && !id.starts_with('#'))?;
    Some(id.trim_end_matches('#').into())
}

/// The first schema in or under `value` that `is_wanted`.
fn search(value: &Value, is_wanted: &dyn Fn(&Map) -> bool) -> Option<Map> {
    match value {
        Value::Map(map) if is_wanted(map) => Some(map.clone()),
        Value::Map(map) => map.entries().values().find_map(|it| search(it, is_wanted)),
        Value::List(items) => items.iter().find_map(|it| search(it, is_wanted)),
        _ => None,
    }
}

/// A part of a JSON pointer, as it stands in a URL.
fn unescape(part: &str) -> String {
    let mut pieces = part.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        bytes.push(u8::from_str_radix(code, 16).unwrap_or(b'%'));
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes)
        .replace("~1", "/")
        .replace("~0", "~")
}

fn follow(document: &Map, fragment: &str) -> Option<Value> {
    let mut found = Value::Map(document.clone());
    if !fragment.is_empty() && !fragment.starts_with('/') {
        let has_anchor = |schema: &Map| {
            let is = |keyword, name: &str| text_at(schema, keyword).is_some_and(|it| it == name);
            is("$anchor", fragment)
                || is("$dynamicAnchor", fragment)
                || is("$id", &format!("#{fragment}"))
        };
        return search(&found, &has_anchor).map(Value::Map);
    }
    for part in fragment.split('/').skip(1).map(unescape) {
        found = match &found {
            Value::List(items) => items.get(part.parse::<usize>().ok()?)?.clone(),
            other => other.as_map()?.get(part)?,
        };
    }
    Some(found)
}

impl References {
    pub fn new(schema: &Value) -> Self {
        Self {
            documents: vec![schema.as_map().cloned().unwrap_or_default()],
            foreign: BTreeSet::new(),
        }
    }

    /// Gives what [`Self::leave`] needs.
    pub fn enter(&mut self, schema: &Map) -> usize {
        let before = self.documents.len();
        if id_of(schema).is_some() {
            self.documents.push(schema.clone());
        }
        before
    }

    pub fn leave(&mut self, entered: usize) {
        self.documents.truncate(entered);
    }

    /// Gives the document and the schema in it, or nothing if it lies outside the file.
    pub fn resolve(&mut self, reference: &str) -> Result<Option<(Map, Value)>> {
        let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let mut candidates = self.documents.clone();
        if !address.is_empty() {
            // Either may be relative to the other's folder.
            let ends_in = |long: &str, short: &str| {
                long.ends_with(&format!("/{}", short.trim_start_matches(['.', '/'])))
            };
            let is_named = |schema: &Map| {
                id_of(schema).is_some_and(|id| {
                    id == address || ends_in(&id, address) || ends_in(address, &id)
                })
            };
            let Some(named) = search(&self.documents[0].clone().into(), &is_named) else {
                self.foreign.insert(address.into());
                return Ok(None);
            };
            candidates = vec![named];
        }
        for document in candidates.into_iter().rev() {
            if let Some(target) = follow(&document, fragment) {
                return Ok(Some((document, target)));
            }
        }
        fail!("the reference {reference} leads nowhere")
    }
}
