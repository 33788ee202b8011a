//! The read-only tree of files that a task is handed, and the sources that it comes from.
//!
//! The whole tree is read into memory, under limits, before the task starts. A task can name only
//! what is in that map, so no path of its own ever reaches the file system.

mod archive;
pub(crate) mod chart;
mod download;
mod local;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, io::Read, path::Path, sync::Arc};

use bytes::Bytes;
use rustls_pki_types::CertificateDer;

pub(crate) use self::chart::Location;
use super::registry::{PublicKey, Registry};
use crate::base::{
    error::{Error, Result},
    format::digest,
    limits::{Limit, Limits},
    net::Reach,
    progress::Reporter,
    share::Meter,
};

/// Files by their paths, which are relative and have `/` between their parts.
#[derive(Clone, Default)]
pub(crate) struct Tree {
    files: BTreeMap<String, Bytes>,
    bytes: usize,
    /// Where it came from, without a version or credentials. Empty for local files. The task never
    /// learns it.
    pub repository: String,
}

/// How a source is read.
#[derive(Clone, Default)]
pub(crate) struct Fetch {
    pub limits: Limits,
    pub reporter: Reporter,
    /// Whether the folders inside a local folder are left out, as kubectl leaves them without `-R`.
    pub is_shallow: bool,
    /// Whether a link in a local folder may lead out of it.
    pub follows_links: bool,
    /// Authorities to trust beside the system's.
    pub authorities: Vec<CertificateDer<'static>>,
    /// For `oci://`. Without it such an address is refused.
    pub registry: Option<Arc<Registry>>,
    /// The key whose signature a source must have.
    pub key: Option<PublicKey>,
    /// Whether the user's Helm repositories are known, with their names and logins.
    pub reads_helm_settings: bool,
    /// Counts all that is downloaded and unpacked.
    pub meter: Meter,
    /// Bounds every address: those of indexes, dependencies, redirects and token services too.
    pub reach: Reach,
}

pub(crate) fn is_url(source: &str) -> bool {
    let scheme = source.split_once("://").map_or("", |(scheme, _)| scheme);
    scheme.eq_ignore_ascii_case("https") || scheme.eq_ignore_ascii_case("http")
}

impl Fetch {
    /// Reads a file, a folder, a URL, or standard input for `-`. A gzipped archive is unpacked.
    async fn tree(&self, source: &str) -> Result<Tree> {
        if is_url(source) {
            return self.download_tree(source).await;
        }
        if self.reach.is_bounded() {
            return Err(Error::denied(
                "files must come from oci:// or a URL here, not from a local path",
            ));
        }
        let fetch = self.clone();
        let path = Path::new(source).to_owned();
        // Standard input may never end, and the run's timeout must still end the wait for it.
        tokio::task::spawn_blocking(move || fetch.local_tree(&path))
            .await
            .map_err(|error| Error::failed(format!("cannot read {source}")).because(error))?
    }

    /// The tree of one file or, if that is an archive, of what it holds.
    pub fn tree_of_file(&self, name: &str, contents: Vec<u8>) -> Result<Tree> {
        if archive::is_gzip(&contents) {
            let unpacked = archive::unpack(&contents, &self.limits, &self.meter);
            let mut tree = unpacked.map_err(|error| error.within(name))?;
            tree.mark_if_packaged_chart(&self.limits)?;
            return Ok(tree);
        }
        let mut tree = Tree::default();
        tree.insert(name, contents.into(), &self.limits)?;
        Ok(tree)
    }
}

impl Tree {
    /// Fails if the path could lead out of the tree or is taken, or if a limit is passed.
    pub fn insert(&mut self, path: &str, contents: Bytes, limits: &Limits) -> Result<()> {
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(Error::usage(format!(
                "the path {path:?} does not stay inside its folder"
            )));
        }
        limits.check(Limit::FileDepth, path.split('/').count())?;
        limits.check(Limit::Files, self.files.len() + 1)?;
        self.bytes += contents.len();
        limits.check(Limit::FileBytes, self.bytes)?;
        if self.files.insert(path.into(), contents).is_some() {
            return Err(Error::usage(format!("there are two files {path:?}")));
        }
        Ok(())
    }

    /// The bytes of all its files.
    pub fn size(&self) -> usize {
        self.bytes
    }

    pub fn get(&self, path: &str) -> Option<&Bytes> {
        self.files.get(path)
    }

    /// In the order of their paths.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Bytes)> {
        self.files.iter().map(|(path, bytes)| (&**path, bytes))
    }

    /// Of the paths and contents, wherever they came from.
    pub fn digest(&self) -> String {
        let mut listing = String::new();
        for (path, contents) in self.iter() {
            listing += &format!("{} {path:?}\n", digest::hex(contents));
        }
        digest::of(listing)
    }

    /// Reads no more than could still be taken in, and one byte to tell that there is more.
    fn read_within_limit(&self, source: impl Read, limits: &Limits) -> std::io::Result<Vec<u8>> {
        let room = limits
            .get(Limit::FileBytes)
            .saturating_sub(self.bytes as u64);
        let mut contents = Vec::new();
        source.take(room + 1).read_to_end(&mut contents)?;
        Ok(contents)
    }
}
