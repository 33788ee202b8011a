//! The Secrets that hold a release's history.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    Contents, FORMAT, Index, Revision,
    contents::{self, damaged},
    draft,
    index::{Location, MOST_PARTS, PART_BYTES},
};
use crate::{
    base::{
        concurrent,
        error::{CallResult, Error, ErrorKind, Result, optional},
        format::{digest, json, yaml},
        limits::Limit,
        share::Charge,
    },
    gate::{HostGate, REVISION_NAMES},
    k8s::{Op, Request, Target},
    release::Record,
};

const SECRET_TYPE: &str = "kubehost.dev/revision";
const INDEX_KEY: &str = "index.json";
const PART_KEY: &str = "part";
const INLINE_SUFFIX: &str = ".gz";

fn index_name(release: &str) -> String {
    format!("{REVISION_NAMES}{release}.index")
}

fn part_name(release: &str, number: usize) -> String {
    format!("{REVISION_NAMES}{release}.{number}")
}

/// Every Secret that a release's history may use.
pub(crate) fn secret_names(release: &str) -> Vec<String> {
    let parts = (0..MOST_PARTS).map(|number| part_name(release, number));
    std::iter::once(index_name(release)).chain(parts).collect()
}

fn decoded(encoded: &Value) -> Result<Vec<u8>> {
    let bytes = encoded.as_str().and_then(|text| STANDARD.decode(text).ok());
    bytes.ok_or_else(damaged)
}

fn parse_index(secret: &Value) -> Result<Index> {
    let text = decoded(&secret["data"][INDEX_KEY])?;
    let document: Value = serde_json::from_slice(&text).map_err(|_| damaged())?;
    let is_ours = document["formatVersion"] == FORMAT;
    // The parser's message may quote a secret.
    let mut index: Index = yaml::versioned(document, "history", FORMAT)
        .map_err(|error| if is_ours { damaged() } else { error })?;
    for (key, encoded) in secret["data"].as_object().into_iter().flatten() {
        if let Some(hash) = key.strip_suffix(INLINE_SUFFIX) {
            index.inline.insert(hash.into(), decoded(encoded)?);
        }
    }
    let has_stray_part = index.parts_in_use().last() >= Some(&index.parts_made);
    if index.parts_made > MOST_PARTS || has_stray_part {
        return Err(damaged());
    }
    Ok(index)
}

#[derive(Clone, Copy)]
pub(crate) struct Store<'a> {
    pub host: &'a HostGate,
    pub release: &'a str,
}

impl Store<'_> {
    fn target(&self, name: &str) -> Target {
        Target::kind("v1", "Secret", Some(&self.host.context().namespace)).named(name)
    }

    /// The outer error is the server's, and the inner one says that the index cannot be used.
    pub(super) async fn read_stored(&self) -> CallResult<Result<Option<Index>>> {
        let target = self.target(&index_name(self.release));
        let secret = self.host.find(Request::get(target.clone())).await?;
        Ok(secret
            .as_ref()
            .map(parse_index)
            .transpose()
            .map_err(|error| {
                error
                    .within(format!("cannot use the history in {target}"))
                    .hint("it was left untouched; delete that Secret to begin a new history")
                    .with_kind(ErrorKind::Failed)
            }))
    }

    /// With the record's last success, if the run that had it kept no history. That is all there is
    /// for an account that may not read the Secrets.
    pub async fn index(&self, record: &Record) -> Result<Index> {
        let success = record.last_success.as_ref();
        let is_all_in_record = success.is_some_and(|success| success.revision.is_none());
        let mut index = match self.read_stored().await {
            Err(fault) if fault.is_rbac() && is_all_in_record => Index::default(),
            read => read??.unwrap_or_default(),
        };
        draft::add_unrecorded(&mut index, record)?;
        Ok(index)
    }

    pub async fn contents(&self, index: &Index, revision: &Revision) -> Result<Contents> {
        let place = format!("cannot use revision {}", revision.number());
        let Some(location) = &revision.contents else {
            return Err(Error::failed("its input was not kept").within(place));
        };
        let read = self.read_contents(index, location).await;
        read.map_err(|error| error.within(place))
    }

    async fn read_contents(&self, index: &Index, location: &Location) -> Result<Contents> {
        let context = self.host.context();
        let limits = &context.limits;
        let beyond_files = location.bytes.saturating_sub(limits.size(Limit::FileBytes));
        limits.check(Limit::Memory, beyond_files)?;
        if location.parts.len() > MOST_PARTS {
            return Err(damaged());
        }
        let room = location.bytes + location.parts.len() * PART_BYTES;
        let _charge = Charge::of(context.share.as_ref(), room)?;
        let mut packed = index
            .inline
            .get(&location.hash)
            .cloned()
            .unwrap_or_default();
        for number in &location.parts {
            let target = self.target(&part_name(self.release, *number));
            let Some(secret) = self.host.find(Request::get(target.clone())).await? else {
                return Err(Error::failed(format!("{target} is gone")));
            };
            packed.extend(decoded(&secret["data"][PART_KEY])?);
        }
        let bytes = contents::decompress(&packed, location.bytes)?;
        if digest::hex(&bytes) != location.hash {
            return Err(damaged());
        }
        Contents::from_bytes(bytes.into(), limits)
    }

    async fn write(&self, name: &str, data: BTreeMap<String, String>) -> CallResult<()> {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": self.host.context().namespace},
            "type": SECRET_TYPE,
            "data": data,
        });
        let request = Request::apply(secret, true).metadata_only();
        self.host.send(request).await.map(drop)
    }

    pub(super) async fn write_index(&self, index: &Index) -> CallResult<()> {
        let text = json::value_of(index).to_string();
        let mut data = BTreeMap::from([(INDEX_KEY.into(), STANDARD.encode(text))]);
        for (hash, packed) in &index.inline {
            data.insert(format!("{hash}{INLINE_SUFFIX}"), STANDARD.encode(packed));
        }
        self.write(&index_name(self.release), data).await
    }

    /// Stores contents, unless a revision has the same. `None` if there is no room for them.
    pub(super) async fn write_contents(
        &self,
        index: &mut Index,
        contents: &Contents,
    ) -> CallResult<Option<Location>> {
        let bytes = contents.to_bytes();
        let _charge = Charge::of(self.host.context().share.as_ref(), bytes.len())?;
        let mut location = Location {
            hash: digest::hex(&bytes),
            bytes: bytes.len(),
            parts: Vec::new(),
        };
        if let Some(shared) = index.location_of(&location.hash) {
            return Ok(Some(shared));
        }
        let packed = contents::compress(&bytes)?;
        drop(bytes);
        if index.has_room_inline(packed.len()) {
            index.inline.insert(location.hash.clone(), packed);
            return Ok(Some(location));
        }
        let before = (index.parts_made, index.revisions.len());
        let Some(parts) = index.reserve(packed.len().div_ceil(PART_BYTES)) else {
            return Ok(None);
        };
        // An uninstall must know of each Secret, and no revision may still refer to one.
        if before != (index.parts_made, index.revisions.len()) {
            self.write_index(index).await?;
        }
        let write_part = async |(number, bytes): (&usize, &[u8])| {
            let data = BTreeMap::from([(PART_KEY.into(), STANDARD.encode(bytes))]);
            self.write(&part_name(self.release, *number), data).await
        };
        let writes = parts.iter().zip(packed.chunks(PART_BYTES)).map(write_part);
        concurrent::all(writes.collect()).await?;
        location.parts = parts;
        Ok(Some(location))
    }

    async fn delete(&self, name: String) -> CallResult<()> {
        let request = Request::new(Op::delete(None), self.target(&name));
        optional(self.host.send(request).await).map(drop)
    }

    pub(super) async fn delete_parts(&self, numbers: Vec<usize>) -> CallResult<()> {
        let names = numbers.iter().map(|one| part_name(self.release, *one));
        let deletions: Vec<_> = names.map(|name| self.delete(name)).collect();
        concurrent::all(deletions).await.map(drop)
    }

    /// The index goes last, as it says which other Secrets there are.
    pub(in crate::release) async fn delete_all(&self) -> CallResult<()> {
        let parts_made = match self.read_stored().await? {
            Ok(None) => return Ok(()),
            Ok(Some(index)) => index.parts_made,
            Err(_) => MOST_PARTS,
        };
        self.delete_parts((0..parts_made).collect()).await?;
        self.delete(index_name(self.release)).await
    }
}
