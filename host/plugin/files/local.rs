//! Files and folders on this machine, and standard input.

use std::{fs::File, path::Path};

use walkdir::{DirEntry, WalkDir};

use super::{Fetch, Tree};
use crate::base::{
    error::{Error, Result},
    limits::Limit,
    remedy::Remedy,
    text::first_few,
};

fn unreadable(path: &Path, error: std::io::Error) -> Error {
    Error::usage(format!("cannot read {}", path.display())).because(error)
}

/// What version control and the kubelet keep beside the files.
fn is_bookkeeping(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() > 0 && (name == ".git" || name.starts_with(".."))
}

impl Fetch {
    pub(super) fn local_tree(&self, path: &Path) -> Result<Tree> {
        if path.is_dir() {
            return self.folder(path);
        }
        let empty = Tree::default();
        let (name, read) = if path == Path::new("-") {
            let read = empty.read_within_limit(std::io::stdin(), &self.limits);
            ("stdin".into(), read)
        } else {
            let read =
                File::open(path).and_then(|file| empty.read_within_limit(file, &self.limits));
            (path.file_name().unwrap_or_default().to_string_lossy(), read)
        };
        let contents = read.map_err(|error| unreadable(path, error))?;
        self.limits.check(Limit::FileBytes, contents.len())?;
        self.tree_of_file(&name, contents)
    }

    fn folder(&self, given: &Path) -> Result<Tree> {
        let root = given
            .canonicalize()
            .map_err(|error| unreadable(given, error))?;
        let mut walk = WalkDir::new(&root).follow_links(true).sort_by_file_name();
        if self.is_shallow {
            walk = walk.max_depth(1);
        }
        let mut tree = Tree::default();
        let mut left_out = Vec::new();
        let mut folders = 0;
        for entry in walk
            .into_iter()
            .filter_entry(|entry| !is_bookkeeping(entry))
        {
            let entry = entry.map_err(|error| {
                Error::usage(format!("cannot read {}", given.display())).because(error)
            })?;
            let inside = entry.path().strip_prefix(&root).unwrap_or(entry.path());
            let shown = given.join(inside);
            if entry.depth() == 0 {
                continue;
            }
            if entry.file_type().is_dir() && self.is_shallow {
                left_out.push(shown.display().to_string());
                continue;
            }
            self.check_link(&entry, &root, &shown)?;
            if entry.file_type().is_dir() {
                // Links can make a few folders into countless ones.
                folders += 1;
                self.limits.check(Limit::Files, folders)?;
                self.limits.check(Limit::FileDepth, entry.depth())?;
                continue;
            }
            let Some(path) = inside.to_str().filter(|_| entry.file_type().is_file()) else {
                return Err(Error::usage(format!(
                    "{} is no regular file with a name in UTF-8",
                    shown.display()
                )));
            };
            let contents = File::open(entry.path())
                .and_then(|file| tree.read_within_limit(file, &self.limits))
                .map_err(|error| unreadable(&shown, error))?;
            tree.insert(path, contents.into(), &self.limits)?;
        }
        if !left_out.is_empty() {
            let text = format!("left out the folders {}", first_few(left_out, 5));
            self.reporter.warn_with(text, Remedy::Recursive);
        }
        Ok(tree)
    }

    fn check_link(&self, entry: &DirEntry, root: &Path, shown: &Path) -> Result<()> {
        if !entry.path_is_symlink() || self.follows_links {
            return Ok(());
        }
        let target = entry
            .path()
            .canonicalize()
            .map_err(|error| unreadable(shown, error))?;
        if target.starts_with(root) {
            return Ok(());
        }
        let message = format!("the link {} leads out of its folder", shown.display());
        Err(Error::usage(message).remedy(Remedy::FollowLinks))
    }
}
