//! The one place that reads documents as people save them, and writes YAML.

mod mistakes;
mod quoting;
mod scalar;
mod stream;
mod tree;

use std::{borrow::Cow, fs::File, io::Read, path::Path};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use self::stream::documents;
use self::tree::Dialect;
use super::json::{self, Refusal};
use crate::base::error::{Error, Result};

pub(crate) const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 250_000;

/// Reads a file, or standard input for `-`, of at most [`MAX_BYTES`].
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| Error::usage(format!("cannot read {}", path.display())).because(error);
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).map_err(unreadable)?)
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    check_size(&bytes).map_err(|error| error.within(path.display()))?;
    Ok(bytes)
}

fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::usage("larger than 16 MiB"));
    }
    Ok(())
}

/// Decodes UTF-8, or the UTF-16 that a byte-order mark announces. The mark is dropped.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = mistakes::first_line_with(&text, char::REPLACEMENT_CHARACTER);
        return Err(Error::usage(format!(
            "line {line} is not {}; save the file as UTF-8",
            encoding.name()
        )));
    }
    Ok(text)
}

/// Parses one YAML or JSON document as kubectl does.
///
/// Messages give the place, and never quote a value: it may be a secret.
pub(crate) fn parse(bytes: &[u8]) -> Result<Value> {
    parse_with(bytes, Dialect::Kubectl)
}

/// Parses a manifest, a policy or a test case. Unlike [`parse`], it takes keys as they are written,
/// so that a plugin can have an input named `n`, and any recorded text as a value.
pub(crate) fn parse_own_format(bytes: &[u8]) -> Result<Value> {
    parse_with(bytes, Dialect::OwnFormat)
}

fn parse_with(bytes: &[u8], dialect: Dialect) -> Result<Value> {
    check_size(bytes)?;
    let text = decode(bytes)?;
    if text.trim_start().starts_with(['{', '[']) {
        match json::parse_strict(&text, MAX_DEPTH, MAX_NODES) {
            Ok(value) => return Ok(value),
            Err(Refusal::Syntax(_)) => {} // YAML's flow style starts the same way.
            Err(Refusal::TooDeep) => return Err(too_deep()),
            Err(Refusal::TooManyNodes) => return Err(too_many_nodes(MAX_NODES)),
            Err(Refusal::Duplicate(message)) => return Err(Error::usage(message)),
        }
    }
    mistakes::check_for_nul(&text)?;
    tree::read(&text, dialect)
}

fn too_deep() -> Error {
    Error::usage(format!("nested more than {MAX_DEPTH} levels deep"))
}

fn too_many_nodes(most: usize) -> Error {
    Error::usage(format!("holds more than {most} values"))
}

/// Reads a document that carries `formatVersion`, and refuses one from a later release.
pub(crate) fn versioned<T: DeserializeOwned>(
    document: Value,
    what: &str,
    newest: u64,
) -> Result<T> {
    match document.get("formatVersion").and_then(Value::as_u64) {
        Some(version) if version > newest => Err(Error::usage(format!(
            "this {what} has format {version}, and this host reads up to {newest}"
        ))
        .hint("upgrade the host")),
        Some(1..) => serde_json::from_value(document)
            .map_err(|error| Error::usage(format!("bad {what}: {error}"))),
        _ => Err(Error::usage(format!(
            "bad {what}: it needs `formatVersion: {newest}`"
        ))),
    }
}

/// Writes block YAML that Kubernetes' YAML 1.1 reads back unchanged.
pub(crate) fn write(value: &impl Serialize) -> String {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.folded_wrap_chars = usize::MAX;
    options.min_fold_chars = usize::MAX;
    let plain = json::value_of(value);
    // JSON is YAML too, for what the writer cannot spell.
    let as_json = || format!("{plain:#}\n");
    if quoting::has_misread_key(&plain) {
        return as_json();
    }
    // The first way is for rare text only, as it does not keep the order of a struct's fields.
    let written = if quoting::has_misread_value(&plain) {
        serde_saphyr::to_string_with_options(&quoting::Quoting(&plain), options)
    } else {
        serde_saphyr::to_string_with_options(value, options)
    };
    written.unwrap_or_else(|_| as_json())
}

/// Joins documents into one YAML stream.
pub(crate) fn stream(documents: &[Value]) -> String {
    documents
        .iter()
        .map(|document| format!("---\n{}", write(document)))
        .collect()
}

#[cfg(test)]
mod tests;
