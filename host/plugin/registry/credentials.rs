//! Finds the account for a registry in Docker's configuration, or asks its credential helper.

use std::{collections::BTreeMap, io, path::PathBuf, process::Stdio};

use base64::{Engine, engine::general_purpose::STANDARD};
use oci_client::Reference;
use serde::Deserialize;
use tokio::{io::AsyncWriteExt, process::Command};

use crate::base::{
    error::{Error, Result},
    format::yaml,
};

/// The names of Docker Hub, and the key under which `docker login` files it.
const HUB_HOSTS: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];
const HUB_KEY: &str = "https://index.docker.io/v1/";
/// By the helpers' protocol: the whole answer of one that has no account for a server.
const NO_ACCOUNT: &str = "credentials not found in native keychain";
/// By the same: the user name which says that the secret is an identity token.
const IS_TOKEN: &str = "<token>";

/// All empty for an anonymous user.
#[derive(Default, PartialEq)]
pub(super) struct Account {
    pub user: String,
    pub password: Option<String>,
    /// Is exchanged for a registry token.
    pub identity_token: Option<String>,
    /// Is sent as it is.
    pub registry_token: Option<String>,
}

pub(super) enum Accounts {
    /// Docker's file, which is read only if a registry asks for credentials.
    Docker,
    /// Helm's file, and then Docker's.
    HelmThenDocker,
    Tenant(DockerConfig),
}

/// One of Helm's files, if it exists. `variable` may give another path for it.
pub(crate) fn helm_settings_file(variable: &str, name: &str) -> Option<PathBuf> {
    let from = |name| {
        std::env::var_os(name)
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    };
    let usual = if cfg!(target_os = "macos") {
        "Library/Preferences/helm"
    } else {
        ".config/helm"
    };
    let folder = from("HELM_CONFIG_HOME")
        .or_else(|| Some(from("XDG_CONFIG_HOME")?.join("helm")))
        .or_else(|| Some(std::env::home_dir()?.join(usual)));
    let file = from(variable).or_else(|| Some(folder?.join(name)))?;
    file.exists().then_some(file)
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DockerConfig {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    #[serde(default)]
    username: String,
    secret: String,
}

impl Accounts {
    pub fn of_tenant(bytes: &[u8]) -> Result<Self> {
        let config = DockerConfig::parse(bytes)
            .map_err(|error| error.within("the pull Secret's .dockerconfigjson"))?;
        // Only `auths`: a credential helper would be a program of the tenant's choice.
        Ok(Self::Tenant(DockerConfig {
            auths: config.auths,
            ..DockerConfig::default()
        }))
    }

    pub async fn find(&self, reference: &Reference) -> Result<Account> {
        match self {
            Self::Docker => DockerConfig::of_user()?.account(reference).await,
            Self::HelmThenDocker => {
                let file = helm_settings_file("HELM_REGISTRY_CONFIG", "registry/config.json");
                let account = DockerConfig::read(file)?.account(reference).await?;
                if account != Account::default() {
                    return Ok(account);
                }
                DockerConfig::of_user()?.account(reference).await
            }
            Self::Tenant(config) => config.account(reference).await,
        }
    }
}

impl DockerConfig {
    fn of_user() -> Result<Self> {
        let folder = match std::env::var_os("DOCKER_CONFIG") {
            Some(folder) if !folder.is_empty() => Some(PathBuf::from(folder)),
            _ => std::env::home_dir().map(|home| home.join(".docker")),
        };
        Self::read(folder.map(|folder| folder.join("config.json")))
    }

    fn read(file: Option<PathBuf>) -> Result<Self> {
        match file {
            Some(file) if file.exists() => {
                Self::parse(&yaml::read_file(&file)?).map_err(|error| error.within(file.display()))
            }
            _ => Ok(Self::default()),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        let text = yaml::decode(bytes)?;
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        if !text.trim_start().starts_with('{') {
            return Err(Error::usage("it is not a JSON object"));
        }
        // The parser's message may quote a password.
        serde_json::from_str(&text).map_err(|error| {
            Error::usage(format!(
                "line {} is not JSON as Docker writes it",
                error.line()
            ))
        })
    }

    /// A helper for this registry comes first, then the general one, then the file's own entry.
    async fn account(&self, reference: &Reference) -> Result<Account> {
        let filed = match best_match(&self.auths, reference) {
            Some(entry) => entry.account(),
            None => Ok(Account::default()),
        };
        let own_helper = given(best_match(&self.cred_helpers, reference));
        let Some(helper) = own_helper.or(given(self.creds_store.as_ref())) else {
            return filed;
        };
        let host = reference.registry();
        let server = if HUB_HOSTS.contains(&host) {
            HUB_KEY
        } else {
            host
        };
        match (ask_helper(&helper, server).await, filed) {
            (Ok(Some(account)), _) => Ok(account),
            (Ok(None), filed) => filed,
            // As when a desktop's configuration is mounted where its helper is not installed.
            (Err(_), Ok(account)) if account != Account::default() => Ok(account),
            (Err(error), _) => Err(error),
        }
    }
}

fn given(text: Option<&String>) -> Option<String> {
    text.filter(|text| !text.is_empty()).cloned()
}

/// A key is a host, perhaps with a scheme and a path. Of those for this host, the longest path that
/// leads to the repository wins. As in oras, any other will do if there is none.
fn best_match<'a, T>(
    entries: &'a Option<BTreeMap<String, T>>,
    reference: &Reference,
) -> Option<&'a T> {
    let wanted = reference.registry();
    let repository = format!("{}/", reference.repository());
    let mut ranked = Vec::new();
    for (key, entry) in entries.iter().flatten() {
        let address = key
            .split_once("://")
            .map_or(key.as_str(), |(_, address)| address);
        let (host, path) = address.split_once('/').unwrap_or((address, ""));
        let is_hub = HUB_HOSTS.contains(&host) && HUB_HOSTS.contains(&wanted);
        if is_hub || host.eq_ignore_ascii_case(wanted) {
            let path = path.trim_end_matches('/');
            let leads_there = path.is_empty() || repository.starts_with(&format!("{path}/"));
            ranked.push(((leads_there, path.len(), key == wanted), entry));
        }
    }
    ranked
        .into_iter()
        .max_by_key(|(rank, _)| *rank)
        .map(|(_, entry)| entry)
}

impl Entry {
    fn account(&self) -> Result<Account> {
        let mut account = Account {
            user: self.username.clone().unwrap_or_default(),
            password: given(self.password.as_ref()),
            identity_token: given(self.identitytoken.as_ref()),
            registry_token: given(self.registrytoken.as_ref()),
        };
        if let Some(auth) = given(self.auth.as_ref()) {
            let unwrapped: String = auth.split_ascii_whitespace().collect();
            let pair = STANDARD
                .decode(unwrapped)
                .ok()
                .and_then(|pair| String::from_utf8(pair).ok());
            let Some((user, password)) = pair.as_ref().and_then(|pair| pair.split_once(':')) else {
                return Err(Error::usage(
                    "`auth` in the Docker configuration is not USER:PASSWORD in base64",
                ));
            };
            account.user = user.into();
            account.password = given(Some(&password.into()));
        }
        Ok(account)
    }
}

/// `None` if the helper has no account for the server. Its output is never shown.
async fn ask_helper(helper: &str, server: &str) -> Result<Option<Account>> {
    let program = format!("docker-credential-{helper}");
    let failed =
        |problem: String| Error::usage(format!("the Docker credential helper {program} {problem}"));
    let output = run_helper(&program, server)
        .await
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => failed("is not installed, or not on the PATH".into()),
            _ => failed("cannot be run".into()).because(error),
        })?;
    if !output.status.success() {
        if output.stdout.trim_ascii() == NO_ACCOUNT.as_bytes() {
            return Ok(None);
        }
        return Err(failed(format!("failed with {}", output.status))
            .hint(format!("to see why, run: echo {server} | {program} get")));
    }
    let answer: HelperAnswer = serde_json::from_slice(&output.stdout)
        .map_err(|_| failed("printed no credentials".into()))?;
    if answer.secret.is_empty() {
        return Ok(None);
    }
    let secret = Some(answer.secret);
    Ok(Some(if answer.username == IS_TOKEN {
        Account {
            identity_token: secret,
            ..Account::default()
        }
    } else {
        Account {
            user: answer.username,
            password: secret,
            ..Account::default()
        }
    }))
}

async fn run_helper(program: &str, server: &str) -> io::Result<std::process::Output> {
    let mut command = Command::new(program);
    command
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = command.kill_on_drop(true).spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // A helper may answer without reading the question.
        let _ = stdin.write_all(server.as_bytes()).await;
    }
    child.wait_with_output().await
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    async fn account(config: Value, reference: &str) -> Result<Account> {
        let config = DockerConfig::parse(config.to_string().as_bytes())?;
        config.account(&reference.parse().unwrap()).await
    }

    /// The key whose entry is chosen, or nothing.
    async fn chosen(keys: &[&str], reference: &str) -> String {
        let auths: Value = keys
            .iter()
            .map(|key| (*key, json!({"username": key})))
            .collect();
        account(json!({"auths": auths}), reference)
            .await
            .unwrap()
            .user
    }

    #[tokio::test]
    async fn key_may_have_a_scheme_and_a_path() {
        for key in [
            "r.example",
            "r.example/",
            "r.example/team",
            "https://r.example/v2/",
        ] {
            assert_eq!(chosen(&[key], "r.example/team/p").await, key);
        }
    }

    #[tokio::test]
    async fn key_of_another_host_is_not_used() {
        let keys = [
            "r.example.org",
            "r.example:5000",
            "other/r.example",
            "docker.io",
        ];
        assert_eq!(chosen(&keys, "r.example/team/p").await, "");
    }

    #[tokio::test]
    async fn nearest_path_wins() {
        let keys = ["r.example", "r.example/team", "r.example/team-two"];
        assert_eq!(chosen(&keys, "r.example/team/p").await, "r.example/team");
        assert_eq!(chosen(&keys, "r.example/teammate/p").await, "r.example");
    }

    #[tokio::test]
    async fn docker_hub_is_found_under_each_of_its_names() {
        for key in ["docker.io", "registry-1.docker.io", HUB_KEY] {
            assert_eq!(chosen(&[key], "docker.io/team/p").await, key);
        }
    }

    #[tokio::test]
    async fn missing_helper_is_named() {
        let config = json!({"auths": {"r.example": {"auth": ""}}, "credsStore": "kubehost-absent"});
        let error = account(config, "r.example/p").await.err().unwrap();
        assert!(
            error
                .message()
                .contains("docker-credential-kubehost-absent is not installed")
        );
    }

    #[tokio::test]
    async fn tenant_cannot_name_a_helper() {
        let accounts = Accounts::of_tenant(br#"{"credsStore": "kubehost-absent"}"#).unwrap();
        assert!(
            accounts
                .find(&"r.example/p".parse().unwrap())
                .await
                .unwrap()
                == Account::default()
        );
    }

    #[tokio::test]
    async fn malformed_configuration_is_not_quoted() {
        for entry in [json!("CANARY"), json!({"auth": "CANARY"})] {
            let found = account(json!({"auths": {"r.example": entry}}), "r.example/p").await;
            assert!(!found.err().unwrap().to_string().contains("CANARY"));
        }
    }
}
