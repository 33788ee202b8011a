//! Files that only save time. Any of them may be missing, damaged or unwritable.

use std::{
    fs,
    io::{Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
};

use sha2::{Digest, Sha256};

const SEAL_BYTES: usize = 32;

/// One folder under the user's cache. Each file ends in a hash of its key and contents.
#[derive(Clone)]
pub(crate) struct DiskCache(Option<PathBuf>);

impl DiskCache {
    /// `$KUBEHOST_CACHE_DIR`, else `$XDG_CACHE_HOME/kubehost`, else `~/.cache/kubehost`.
    pub fn of_user(folder: &str) -> Self {
        let from = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let root = from("KUBEHOST_CACHE_DIR")
            .or_else(|| Some(from("XDG_CACHE_HOME")?.join("kubehost")))
            .or_else(|| Some(from("HOME")?.join(".cache/kubehost")));
        Self(root.map(|root| root.join(folder)))
    }

    pub fn none() -> Self {
        Self(None)
    }

    /// Gives only what this user wrote under this key, intact.
    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        let mut file = fs::File::open(self.0.as_ref()?.join(key)).ok()?;
        let facts = file.metadata().ok()?;
        // Compiled code is run as it is, so a file that another user could have written is never trusted.
        if facts.uid() != rustix::process::geteuid().as_raw() || facts.mode() & 0o022 != 0 {
            return None;
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let stored = bytes.split_off(bytes.len().checked_sub(SEAL_BYTES)?);
        (stored == seal(key, &bytes)).then_some(bytes)
    }

    /// Writes atomically, or not at all.
    pub fn write(&self, key: &str, bytes: &[u8]) {
        let Some(folder) = &self.0 else { return };
        let attempt = || -> std::io::Result<()> {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(bytes)?;
            file.write_all(&seal(key, bytes))?;
            file.persist(folder.join(key))?;
            Ok(())
        };
        // A cache that cannot be written costs only time.
        let _ = attempt();
    }
}

fn seal(key: &str, bytes: &[u8]) -> [u8; SEAL_BYTES] {
    Sha256::new().chain_update(key).chain_update(bytes).finalize().into()
}
