//! All that it takes to run a revision again, and to show what it was.
//!
//! As bytes it is one line of JSON, and then the files one after another.

use std::io::{Read, Write};

use bytes::Bytes;
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    base::{
        error::{Error, Result},
        format::json::{self, JsonText},
        limits::{Limit, Limits},
    },
    k8s::{Target, edits::Edits},
    plugin::files::Tree,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Contents {
    /// With markers for its secrets.
    pub input: Value,
    /// `--patch` and `--rewrite-image`.
    pub(super) edits: Vec<Value>,
    pub(super) repository: String,
    /// Only those that the task read.
    pub(super) files: Vec<File>,
    pub lookups: Vec<LookedUp>,
    /// What was proposed or applied, each as JSON text. Only a proposed Secret has its values.
    pub(super) members: Vec<String>,
    pub(super) hooks: Vec<String>,
    /// Absent if nothing was proposed.
    pub powers: Option<Powers>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    path: String,
    size: usize,
    #[serde(skip)]
    bytes: Bytes,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Powers {
    /// As `host inspect -o json` has them.
    pub findings: Value,
    pub summary: Vec<String>,
}

/// A lookup, and its answer.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct LookedUp {
    pub wanted: Target,
    pub found: Vec<JsonText>,
}

impl File {
    pub fn new(path: &str, bytes: &Bytes) -> Self {
        Self {
            path: path.into(),
            size: bytes.len(),
            bytes: bytes.clone(),
        }
    }
}

pub(super) fn damaged() -> Error {
    Error::failed("it is damaged")
}

pub(super) fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(2));
    let packed = encoder.write_all(bytes).and_then(|()| encoder.finish());
    packed.map_err(|error| Error::failed("cannot compress a revision").because(error))
}

/// Gives no more than `most` bytes.
pub(super) fn decompress(packed: &[u8], most: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut decoder = GzDecoder::new(packed).take(most as u64);
    match decoder.read_to_end(&mut bytes) {
        Ok(_) => Ok(bytes),
        Err(error) => Err(damaged().because(error)),
    }
}

impl Contents {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).unwrap_or_default();
        bytes.push(b'\n');
        for file in &self.files {
            bytes.extend_from_slice(&file.bytes);
        }
        bytes
    }

    pub(super) fn from_bytes(mut bytes: Bytes, limits: &Limits) -> Result<Self> {
        let end = memchr::memchr(b'\n', &bytes).ok_or_else(damaged)?;
        let line = bytes.split_to(end + 1);
        limits.check(Limit::Memory, json::footprint(&line))?;
        // The parser's message may quote a secret.
        let mut contents: Self = serde_json::from_slice(&line).map_err(|_| damaged())?;
        for file in &mut contents.files {
            if file.size > bytes.len() {
                return Err(damaged());
            }
            file.bytes = bytes.split_to(file.size);
        }
        Ok(contents)
    }

    pub fn files(&self, limits: &Limits) -> Result<Tree> {
        let mut tree = Tree::default();
        tree.repository.clone_from(&self.repository);
        for file in &self.files {
            tree.insert(&file.path, file.bytes.clone(), limits)?;
        }
        Ok(tree)
    }

    /// The members in the order of their kinds and names, and then the hooks.
    pub fn objects(&self) -> Result<Vec<Value>> {
        let texts = self.members.iter().chain(&self.hooks);
        texts
            .map(|text| serde_json::from_str(text).map_err(|_| damaged()))
            .collect()
    }

    pub fn edits(&self) -> Result<Edits> {
        let mut edits = Edits::default();
        for given in &self.edits {
            match given {
                Value::String(rewrite) => edits.add_rewrite(rewrite)?,
                patch => edits.add_patch("a stored patch", patch.clone())?,
            }
        }
        Ok(edits)
    }
}
