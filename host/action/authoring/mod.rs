//! Starts a plugin, keeps its copy of the SDK fresh, and builds it with its language's own tool.

mod build;
mod go;
mod interpreted;
mod listing;
mod scaffold;

use std::path::Path;

pub(crate) use build::build;
pub(crate) use scaffold::{Starter, scaffold, stale_files, update};

use crate::base::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Language {
    Rust,
    Go,
    Python,
    Js,
}

impl Language {
    /// The language of the plugin in a folder.
    fn of(folder: &Path) -> Result<Self> {
        let marks = [
            ("Cargo.toml", Self::Rust),
            ("app.py", Self::Python),
            ("app.js", Self::Js),
            ("go.mod", Self::Go),
        ];
        for (file, language) in marks {
            if folder.join(file).is_file() {
                return Ok(language);
            }
        }
        Err(Error::usage(format!(
            "{} has no Cargo.toml, app.py or app.js, and no go.mod",
            folder.display()
        ))
        .hint("`host new` starts a plugin"))
    }
}
