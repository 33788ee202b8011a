//! `host new`, and the copy of the SDK that it leaves in a plugin's folder.

use std::path::Path;

use super::{Language, listing};
use crate::{
    base::{
        error::{Error, Result},
        output::{self, Files},
    },
    k8s::names,
};

/// What a new plugin starts as.
#[derive(Clone, Copy)]
pub(crate) enum Starter {
    Task,
    Controller,
}

fn sdk_files(language: Language) -> impl Iterator<Item = (&'static str, String)> {
    let files = listing::sdk(language).into_iter();
    files.map(|(path, text)| (path, text.replace("../../../../wit", "../wit")))
}

/// The files of a folder's SDK that are missing or not this host's. `None` if it has no copy.
pub(crate) fn stale_files(folder: &Path) -> Result<Option<Files>> {
    let mut stale = Files::new();
    for (index, (path, text)) in sdk_files(Language::of(folder)?).enumerate() {
        let present = std::fs::read_to_string(folder.join(path));
        if index == 0 && present.is_err() {
            return Ok(None);
        }
        // Git may have changed the line ends.
        if !present.is_ok_and(|present| present.lines().eq(text.lines())) {
            stale.insert(path.into(), text.into());
        }
    }
    Ok(Some(stale))
}

/// Gives the paths that it wrote.
pub(crate) fn update(folder: &Path) -> Result<Vec<String>> {
    let Some(stale) = stale_files(folder)? else {
        return Err(Error::usage(format!(
            "{} has no copy of the SDK to update",
            folder.display()
        )));
    };
    output::write_all(folder, &stale)?;
    Ok(stale.into_keys().collect())
}

pub(crate) fn scaffold(folder: &Path, language: Language, starter: Starter) -> Result<()> {
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
        || folder.is_file()
    {
        return Err(Error::usage(format!(
            "{} exists and is not an empty folder",
            folder.display()
        )));
    }
    let absolute = std::path::absolute(folder).unwrap_or_default();
    let name = absolute
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
        .replace(['_', ' ', '.'], "-");
    if !names::is_dns_label(&name) {
        return Err(Error::usage(
            "the folder's name becomes the plugin's, so use letters, digits and inner hyphens",
        ));
    }
    let mut files = Files::new();
    for (path, text) in sdk_files(language) {
        files.insert(path.into(), text.into());
    }
    for (path, text) in listing::starter(language, starter) {
        files.insert(path.into(), text.replace("PLUGIN_NAME", &name).into());
    }
    output::write_all(folder, &files)
}
