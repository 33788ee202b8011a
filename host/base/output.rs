//! Writes files: each atomically, and a plugin's only inside the folder that the user named.

use std::{
    fs::File,
    io::{self, Write},
    os::fd::OwnedFd,
    path::Path,
};

use rustix::fs::{self, AtFlags, Mode, OFlags};

use super::error::{Error, Result};

/// Contents by relative path.
pub(crate) type Files = std::collections::BTreeMap<String, Vec<u8>>;

const FOLDER: OFlags = OFlags::RDONLY
    .union(OFlags::DIRECTORY)
    .union(OFlags::CLOEXEC);

fn folder_of(file: &Path) -> &Path {
    file.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Fails before a run for a file that could not be written after it. Its folder need not exist yet.
pub(crate) fn check_writable(file: &Path) -> Result<()> {
    let nearest = folder_of(file)
        .ancestors()
        .find(|folder| folder.exists())
        .unwrap_or(Path::new("."));
    let access = if nearest.is_dir() {
        fs::access(nearest, fs::Access::WRITE_OK)
    } else {
        Err(rustix::io::Errno::NOTDIR)
    };
    access.map_err(|error| {
        Error::usage(format!(
            "cannot write in {}: {}",
            nearest.display(),
            io::Error::from(error)
        ))
    })
}

pub(crate) fn write_file(file: &Path, contents: &[u8]) -> Result<()> {
    let name = file
        .file_name()
        .ok_or_else(|| Error::usage(format!("{} is not a file name", file.display())))?;
    write_all(
        folder_of(file),
        &Files::from([(name.to_string_lossy().into(), contents.into())]),
    )
}

/// Each step down is taken from an open folder and refuses a symbolic link, so not even a race
/// leads outside.
pub(crate) fn write_all(folder: &Path, files: &Files) -> Result<()> {
    let failed = |path: &str, error: io::Error| {
        Error::failed(format!(
            "cannot write {}: {error}",
            folder.join(path).display()
        ))
    };
    std::fs::create_dir_all(folder).map_err(|error| failed("", error))?;
    for (path, contents) in files {
        let write = || {
            let (parents, name) = path.rsplit_once('/').unwrap_or(("", path));
            let root = fs::open(folder, FOLDER, Mode::empty())?;
            replace(
                &parents
                    .split('/')
                    .filter(|part| !part.is_empty())
                    .try_fold(root, descend)?,
                name,
                contents,
            )
        };
        write().map_err(|error| failed(path, error))?;
    }
    Ok(())
}

fn descend(parent: OwnedFd, name: &str) -> io::Result<OwnedFd> {
    // Opening it tells whether it is there now.
    let _ = fs::mkdirat(&parent, name, Mode::from(0o777));
    fs::openat(&parent, name, FOLDER | OFlags::NOFOLLOW, Mode::empty()).map_err(|error| match error
    {
        rustix::io::Errno::LOOP | rustix::io::Errno::NOTDIR => {
            io::Error::other(format!("{name} is a symbolic link or a file"))
        }
        other => other.into(),
    })
}

/// A rename replaces a symbolic link, and does not follow it.
fn replace(folder: &OwnedFd, name: &str, contents: &[u8]) -> io::Result<()> {
    let temporary = format!(".kubehost-{:016x}", rand::random::<u64>());
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    // A file that its owner has closed to others stays so, from the first byte on.
    let old = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
        .ok()
        .filter(|old| fs::FileType::from_raw_mode(old.st_mode) == fs::FileType::RegularFile);
    let mode = Mode::from_raw_mode(old.map_or(0o666, |old| old.st_mode & 0o777));
    let mut file = File::from(fs::openat(folder, &temporary, flags, mode)?);
    if old.is_some() {
        // The umask must not narrow it either. Some file systems have no modes to set.
        let _ = fs::fchmod(&file, mode);
    }
    let written = file.write_all(contents).and_then(|()| file.sync_data());
    written
        .and_then(|()| Ok(fs::renameat(folder, &temporary, folder, name)?))
        .inspect_err(|_| {
            let _ = fs::unlinkat(folder, &temporary, AtFlags::empty());
        })
}
