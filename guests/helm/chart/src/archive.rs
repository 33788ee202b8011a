//! Unpacks the `.tgz` of a sub-chart, in memory and under limits.

use std::{collections::BTreeMap, io::Read};

use flate2::read::GzDecoder;
use go_template::{Error, Result, fail, limits::Limit};

use crate::tree::File;

const UNPACKED_SIZE: Limit = Limit {
    name: "unpackedSize",
    most: 100 << 20,
    unit: "bytes in the archives of sub-charts",
};

const UNPACKED_FILES: Limit = Limit {
    name: "unpackedFiles",
    most: 20_000,
    unit: "files in the archives of sub-charts",
};

/// Counts over all the archives of one chart, as they may hold each other.
#[derive(Default)]
pub(crate) struct Unpacker {
    bytes: usize,
    files: usize,
}

impl Unpacker {
    /// Gives the files by their paths inside the archive's top folder.
    pub fn unpack(&mut self, archive: &[u8]) -> Result<BTreeMap<String, File>> {
        let room = UNPACKED_SIZE.most.saturating_sub(self.bytes) as u64;
        // The bound is on the stream, so it also holds for what the tar reader keeps to itself.
        let mut archive = tar::Archive::new(GzDecoder::new(archive).take(room + 1));
        let files = self.read_entries(&mut archive, room);
        self.bytes += (room + 1 - archive.into_inner().limit()) as usize;
        UNPACKED_SIZE.check(self.bytes)?;
        files
    }

    fn read_entries(
        &mut self,
        archive: &mut tar::Archive<impl Read>,
        room: u64,
    ) -> Result<BTreeMap<String, File>> {
        let broken = |error: std::io::Error| Error::new(format!("not a .tgz archive: {error}"));
        let mut files = BTreeMap::new();
        let mut bytes = Vec::new();
        for entry in archive.entries().map_err(broken)? {
            let mut entry = entry.map_err(broken)?;
            self.files += 1;
            UNPACKED_FILES.check(self.files)?;
            if entry.size() > room {
                return Err(UNPACKED_SIZE.exceeded());
            }
            if !entry.header().entry_type().is_file() {
                continue;
            }
            let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            let is_part = |part: &&str| !matches!(*part, "" | ".");
            let parts: Vec<&str> = path.split('/').filter(is_part).skip(1).collect();
            if parts.contains(&"..") {
                fail!("the path {path:?} leaves the archive");
            }
            bytes.clear();
            entry.read_to_end(&mut bytes).map_err(broken)?;
            if !parts.is_empty() {
                files.insert(parts.join("/"), File::unpacked(&bytes));
            }
        }
        Ok(files)
    }
}
