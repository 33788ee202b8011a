//! Unpacks a gzipped tar archive into a tree.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use tar::{Archive, EntryType};

use super::Tree;
use crate::base::{
    error::{Error, Result},
    limits::{Limit, Limits},
    share::Meter,
};

/// Room for one entry's header, padding and long name, beside its contents.
const OVERHEAD: u64 = 4096;

pub(super) fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1f, 0x8b])
}

fn damaged(error: std::io::Error) -> Error {
    Error::usage("it is no whole tar archive").because(error)
}

/// If all files lie in one folder, as a chart's do, that folder is the tree.
pub(super) fn unpack(bytes: &[u8], limits: &Limits, meter: &Meter) -> Result<Tree> {
    // The library reads a long name whole, so the stream itself is bounded too.
    let headers = limits.get(Limit::Files).saturating_mul(OVERHEAD);
    let most = limits.get(Limit::FileBytes).saturating_add(headers);
    let mut archive = Archive::new(MultiGzDecoder::new(bytes).take(most));
    let unpacked = read_entries(&mut archive, limits, meter);
    let mut rest = archive.into_inner();
    // The checksum comes after the last entry.
    let tree = unpacked.and_then(|tree| {
        std::io::copy(&mut rest, &mut std::io::sink()).map_err(damaged)?;
        Ok(tree)
    });
    if rest.limit() == 0 {
        return Err(limits.exceeded(Limit::FileBytes));
    }
    Ok(without_top_folder(tree?))
}

fn read_entries(archive: &mut Archive<impl Read>, limits: &Limits, meter: &Meter) -> Result<Tree> {
    let mut tree = Tree::default();
    for entry in archive.entries().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        // Archives that were made on Windows have backslashes.
        let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
        match entry.header().entry_type() {
            EntryType::Directory | EntryType::XGlobalHeader => continue,
            EntryType::Regular => {}
            _ => {
                return Err(Error::usage(format!(
                    "{path:?} is a link or a device, and an archive may hold only files"
                )));
            }
        }
        let size = usize::try_from(entry.size()).unwrap_or(usize::MAX);
        limits.check(Limit::FileBytes, tree.bytes.saturating_add(size))?;
        meter.add(size)?;
        let contents = tree.read_within_limit(entry, limits).map_err(damaged)?;
        // macOS's tar adds a file `._NAME` for the attributes of each.
        let name = path.rsplit('/').next().unwrap_or_default();
        if !name.starts_with("._") {
            tree.insert(path.trim_start_matches("./"), contents.into(), limits)?;
        }
    }
    Ok(tree)
}

fn without_top_folder(mut tree: Tree) -> Tree {
    let first = tree.files.keys().next();
    let Some((top, _)) = first.and_then(|path| path.split_once('/')) else {
        return tree;
    };
    let top = format!("{top}/");
    if tree.files.keys().all(|path| path.starts_with(&top)) {
        for (path, contents) in std::mem::take(&mut tree.files) {
            tree.files.insert(path[top.len()..].into(), contents);
        }
    }
    tree
}
