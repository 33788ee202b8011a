//! The read-only tree that the user handed to the run with `--files`.

use serde::de::DeserializeOwned;

use crate::{Result, bindings::files as host};

/// One file of the tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative to the tree, with `/` between its parts.
    pub path: String,
    /// In bytes.
    pub size: u64,
}

/// One document of a YAML or JSON stream. It is parsed only on request.
#[derive(Clone, Debug)]
pub struct Document {
    /// The file and line where it starts, as in `web.yaml:12`.
    pub origin: String,
    /// What it holds, as JSON text.
    pub json: String,
}

impl Document {
    /// What it holds.
    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.json)?)
    }
}

/// Every file, sorted by path.
pub fn entries() -> Vec<Entry> {
    let mut entries = Vec::new();
    for host::Entry { path, size } in host::entries() {
        entries.push(Entry { path, size });
    }
    entries
}

/// The bytes of one file.
#[track_caller]
pub fn read(path: &str) -> Result<Vec<u8>> {
    Ok(host::read(path)?)
}

/// The documents of one file that are not empty, read as kubectl reads them.
#[track_caller]
pub fn documents(path: &str) -> Result<Vec<Document>> {
    Ok(placed(path, host::documents(path, "")?))
}

/// The same for text that the plugin made. `name` stands for it in messages.
#[track_caller]
pub fn parse(name: &str, text: impl AsRef<[u8]>) -> Result<Vec<Document>> {
    Ok(placed(name, host::parse(name, text.as_ref(), "")?))
}

fn placed(name: &str, found: Vec<host::Document>) -> Vec<Document> {
    let mut documents = Vec::new();
    for document in found {
        documents.push(Document {
            origin: format!("{name}:{}", document.line),
            json: document.value,
        });
    }
    documents
}
