//! Files that only save time. Any of them may be missing, damaged or unwritable.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, Take, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use crc32fast::Hasher;

const SEAL_BYTES: u64 = 4;
/// What one folder may hold. Past this, the files that were unused for longest go.
const MOST_BYTES: u64 = 1 << 30;
/// How exactly a file's last use is noted.
const USE_NOTED_WITHIN: Duration = Duration::from_secs(3600);

/// One folder under the user's cache. Each file ends in a checksum of its key and contents. That
/// detects damage; it is the file's owner and mode that keep other users out.
#[derive(Clone)]
pub(crate) struct DiskCache(Option<PathBuf>);

impl DiskCache {
    /// `$KUBEHOST_CACHE_DIR`, else `$XDG_CACHE_HOME/kubehost`, else `~/.cache/kubehost`.
    pub fn of_user(folder: &str) -> Self {
        let from = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let root = from("KUBEHOST_CACHE_DIR")
            .or_else(|| Some(from("XDG_CACHE_HOME")?.join("kubehost")))
            .or_else(|| Some(from("HOME")?.join(".cache/kubehost")));
        Self(root.map(|root| root.join(folder)))
    }

    pub fn none() -> Self {
        Self(None)
    }

    /// Opens only what this user wrote under this key, intact.
    pub fn open(&self, key: &str) -> Option<Take<File>> {
        let mut file = File::open(self.0.as_ref()?.join(key)).ok()?;
        let facts = file.metadata().ok()?;
        // Compiled code is run as it is, so a file that another user could have written is never
        // trusted.
        if facts.uid() != rustix::process::geteuid().as_raw() || facts.mode() & 0o022 != 0 {
            return None;
        }
        let length = facts.len().checked_sub(SEAL_BYTES)?;
        let mut contents = BufReader::with_capacity(64 << 10, (&file).take(length));
        let mut seal = begin_seal(key);
        while let chunk @ [_, ..] = contents.fill_buf().ok()? {
            let taken = chunk.len();
            seal.update(chunk);
            contents.consume(taken);
        }
        let mut stored = [0; SEAL_BYTES as usize];
        file.read_exact(&mut stored)
            .and_then(|()| file.rewind())
            .ok()?;
        if facts
            .modified()
            .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > USE_NOTED_WITHIN))
        {
            let _ = file.set_modified(SystemTime::now());
        }
        (stored == seal.finalize().to_le_bytes()).then(|| file.take(length))
    }

    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(key)?.read_to_end(&mut bytes).ok().map(|_| bytes)
    }

    /// Writes atomically, or not at all.
    pub fn write(&self, key: &str, bytes: &[u8]) {
        let Some(folder) = &self.0 else { return };
        let attempt = || -> io::Result<()> {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            shrink(folder, MOST_BYTES.saturating_sub(bytes.len() as u64))?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            let mut seal = begin_seal(key);
            seal.update(bytes);
            file.write_all(bytes)?;
            file.write_all(&seal.finalize().to_le_bytes())?;
            file.persist(folder.join(key))?;
            Ok(())
        };
        // A cache that cannot be written costs only time.
        let _ = attempt();
    }
}

fn begin_seal(key: &str) -> Hasher {
    let mut seal = Hasher::new();
    seal.update(key.as_bytes());
    seal
}

/// Only a file that is named like a key, after a hash, is ever deleted: the user may have pointed
/// the cache anywhere.
fn shrink(folder: &Path, most: u64) -> io::Result<()> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let is_ours = entry
            .file_name()
            .as_encoded_bytes()
            .get(..64)?
            .iter()
            .all(u8::is_ascii_hexdigit);
        let facts = entry.metadata().ok().filter(|_| is_ours)?;
        Some((facts.modified().ok()?, facts.len(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.filter_map(describe).collect();
    files.sort();
    let mut kept = 0;
    for (_, length, path) in files.iter().rev() {
        kept += length;
        if kept > most {
            // Another process may have been quicker.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_drops_what_was_unused_for_longest_and_nothing_foreign() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache(Some(folder.path().into()));
        let keys = ["a", "b", "c"].map(|digit| digit.repeat(64));
        fs::write(folder.path().join("notes"), [0; 100]).unwrap();
        for (key, days) in keys.iter().zip([3, 2, 1]) {
            cache.write(key, b"123456");
            let then = SystemTime::now() - Duration::from_secs(days * 24 * 3600);
            File::open(folder.path().join(key))
                .unwrap()
                .set_modified(then)
                .unwrap();
        }
        assert_eq!(cache.read(&keys[0]).unwrap(), b"123456");
        shrink(folder.path(), 20).unwrap();
        assert_eq!(
            keys.map(|key| cache.read(&key).is_some()),
            [true, false, true]
        );
        assert!(folder.path().join("notes").exists());
    }

    #[test]
    fn a_file_under_another_key_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache(Some(folder.path().into()));
        cache.write("one", b"contents");
        fs::rename(folder.path().join("one"), folder.path().join("other")).unwrap();
        assert_eq!(cache.read("other"), None);
    }
}
