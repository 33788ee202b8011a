//! The repositories that `helm repo add` has stored.

use std::path::PathBuf;

use serde::Deserialize;

use crate::{
    base::{
        error::{Error, Result},
        format::yaml,
    },
    plugin::registry::helm_settings_file,
};

#[derive(Default, Deserialize)]
struct Settings {
    repositories: Option<Vec<Stored>>,
}

/// Helm writes an empty text for what is not set.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Stored {
    pub name: String,
    pub url: String,
    pub username: String,
    pub password: String,
    #[serde(rename = "caFile")]
    pub ca_file: PathBuf,
    /// Whether the login also goes to the other hosts that the index names.
    pub pass_credentials_all: bool,
}

pub(super) fn read() -> Result<Vec<Stored>> {
    let Some(file) = helm_settings_file("HELM_REPOSITORY_CONFIG", "repositories.yaml") else {
        return Ok(Vec::new());
    };
    let document = yaml::parse(&yaml::read_file(&file)?).map_err(|it| it.within(file.display()))?;
    // The reader's message may quote a password.
    let settings: Option<Settings> = serde_json::from_value(document)
        .map_err(|_| Error::usage(format!("{} is not as Helm writes it", file.display())))?;
    Ok(settings
        .unwrap_or_default()
        .repositories
        .unwrap_or_default())
}
