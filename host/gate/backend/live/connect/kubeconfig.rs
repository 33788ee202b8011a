//! Kubeconfig files, read and merged as kubectl does.
//!
//! The types are ours because kubectl takes an empty field for an absent one, and the library does
//! not.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::Value;

use crate::base::{
    error::{Error, Result},
    format::yaml,
};

/// A string field. Absent, null and empty are the same.
#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(from = "Option<String>")]
pub(super) struct Text(String);

impl From<Option<String>> for Text {
    fn from(text: Option<String>) -> Self {
        Self(text.unwrap_or_default())
    }
}

impl Text {
    pub fn get(&self) -> Option<&str> {
        Some(self.as_str()).filter(|text| !text.is_empty())
    }

    pub fn owned(&self) -> Option<String> {
        self.get().map(String::from)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Document {
    current_context: Text,
    clusters: Option<Vec<Named>>,
    users: Option<Vec<Named>>,
    contexts: Option<Vec<Named>>,
}

/// An entry of any of the three lists.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: Text,
    cluster: Option<Cluster>,
    user: Option<User>,
    context: Option<Context>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Context {
    pub cluster: Text,
    pub user: Text,
    pub namespace: Text,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Cluster {
    #[serde(skip)]
    pub origin: Origin,
    pub server: Text,
    pub tls_server_name: Text,
    pub insecure_skip_tls_verify: Option<bool>,
    pub certificate_authority: Text,
    pub certificate_authority_data: Text,
    pub proxy_url: Text,
    pub extensions: Option<Vec<Extension>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Extension {
    pub name: Text,
    pub extension: Value,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct User {
    #[serde(skip)]
    pub origin: Origin,
    pub token: Text,
    #[serde(rename = "tokenFile")]
    pub token_file: Text,
    pub username: Text,
    pub password: Text,
    pub client_certificate: Text,
    pub client_certificate_data: Text,
    pub client_key: Text,
    pub client_key_data: Text,
    #[serde(rename = "as")]
    pub as_user: Text,
    pub as_uid: Text,
    pub as_groups: Option<Vec<String>>,
    pub as_user_extra: Option<HashMap<String, Vec<String>>>,
    pub auth_provider: Option<AuthProvider>,
    pub exec: Option<Exec>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct AuthProvider {
    pub name: Text,
    pub config: Option<BTreeMap<String, Text>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Exec {
    pub api_version: Text,
    pub command: Text,
    pub args: Option<Vec<Text>>,
    pub env: Option<Vec<Variable>>,
    pub install_hint: Text,
    pub interactive_mode: Text,
    pub provide_cluster_info: Option<bool>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Variable {
    pub name: Text,
    pub value: Text,
}

/// Where an entry was written down. Its relative paths start in that file's folder.
#[derive(Clone, Default)]
pub(super) struct Origin {
    pub file: PathBuf,
    pub name: String,
}

impl Origin {
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.file.parent().unwrap_or(Path::new("")).join(path)
    }

    /// What the field `NAME-data` holds, or else the file that the field `NAME` points to.
    pub fn load(&self, name: &str, data: &Text, file: &Text) -> Result<Option<Vec<u8>>> {
        if let Some(data) = data.get() {
            let unwrapped: String = data.split_ascii_whitespace().collect();
            // The decoder's message quotes a byte of what may be a key.
            let decoded = STANDARD.decode(unwrapped);
            return decoded
                .map(Some)
                .map_err(|_| Error::usage(format!("{name}-data is not base64")));
        }
        let Some(file) = file.get() else {
            return Ok(None);
        };
        yaml::read_file(&self.resolve(file))
            .map(Some)
            .map_err(|error| error.within(name))
    }
}

/// Several files as one. The first to name an entry, or a current context, wins.
#[derive(Default)]
pub(super) struct Kubeconfig {
    pub current_context: Option<String>,
    pub clusters: HashMap<String, Cluster>,
    pub users: HashMap<String, User>,
    pub contexts: HashMap<String, Context>,
}

impl Kubeconfig {
    pub fn read_all(files: &[PathBuf]) -> Result<Self> {
        let mut merged = Self::default();
        for file in files {
            let place = format!("cannot use the kubeconfig {}", file.display());
            let added = yaml::read_file(file).and_then(|bytes| merged.add(file, &bytes));
            added.map_err(|error| error.within(place))?;
        }
        Ok(merged)
    }

    pub fn add(&mut self, file: &Path, bytes: &[u8]) -> Result<()> {
        let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
        let origin = |name: &Text| Origin {
            file: file.clone(),
            name: name.0.clone(),
        };
        for document in parse(bytes)? {
            if self.current_context.is_none() {
                self.current_context = document.current_context.owned();
            }
            for Named { name, cluster, .. } in document.clusters.unwrap_or_default() {
                let cluster = Cluster {
                    origin: origin(&name),
                    ..cluster.unwrap_or_default()
                };
                self.clusters.entry(name.0).or_insert(cluster);
            }
            for Named { name, user, .. } in document.users.unwrap_or_default() {
                let user = User {
                    origin: origin(&name),
                    ..user.unwrap_or_default()
                };
                self.users.entry(name.0).or_insert(user);
            }
            for Named { name, context, .. } in document.contexts.unwrap_or_default() {
                self.contexts
                    .entry(name.0)
                    .or_insert(context.unwrap_or_default());
            }
        }
        Ok(())
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Document>> {
    let mut options = serde_saphyr::Options::default();
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    serde_saphyr::from_str_multiple_with_options(&yaml::decode(bytes)?, options).map_err(|error| {
        // The library's message quotes the file, tokens and all. Our own reader's does not.
        if let Err(cause) = yaml::parse(bytes) {
            return cause.within("it is malformed");
        }
        let line = error.location().map_or(1, |place| place.line());
        Error::usage(format!(
            "it is malformed: the value near line {line} has the wrong type"
        ))
    })
}
