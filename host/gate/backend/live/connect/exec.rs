//! Runs a kubeconfig's exec plugin, by the `client.authentication.k8s.io` protocol.

use std::{
    io::{self, IsTerminal},
    process::Stdio,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::process::Command;

use super::{
    credentials::{Credentials, Identity},
    kubeconfig::{Exec, Text},
    profile::{self, Profile},
};
use crate::base::{
    error::{Error, Result},
    format::yaml,
};

const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// What a plugin with `provideClusterInfo` is told.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct ClusterInfo<'a> {
    server: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tls_server_name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    insecure_skip_tls_verify: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    certificate_authority_data: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    proxy_url: Option<&'a str>,
    config: Option<&'a Value>,
}

#[derive(Deserialize)]
struct Answer {
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    token: Text,
    client_certificate_data: Text,
    client_key_data: Text,
    expiration_timestamp: Text,
}

/// Errors name the command, and neither its arguments nor its output: both may hold secrets.
pub(super) async fn run(plugin: &Exec, profile: &Profile) -> Result<Credentials> {
    let Some(name) = plugin.command.get() else {
        return Err(Error::usage("its exec plugin has no command"));
    };
    let outcome = async { credentials_in(&output_of(plugin, name, profile).await?) };
    outcome
        .await
        .map_err(|error| error.within(format!("the exec plugin {name:?}")))
}

async fn output_of(plugin: &Exec, name: &str, profile: &Profile) -> Result<Vec<u8>> {
    let interactive = is_interactive(plugin.interactive_mode.get(), io::stdin().is_terminal())?;
    // A bare name is looked for on the PATH.
    let program = if name.contains('/') {
        profile.user.origin.resolve(name)
    } else {
        name.into()
    };
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten().map(Text::as_str));
    for variable in plugin.env.iter().flatten() {
        command.env(variable.name.as_str(), variable.value.as_str());
    }
    command.env(
        "KUBERNETES_EXEC_INFO",
        question(plugin, profile, interactive)?.to_string(),
    );
    command.stdin(if interactive {
        Stdio::inherit()
    } else {
        Stdio::null()
    });
    // That is where a plugin shows the address at which to log in.
    let may_prompt = plugin.interactive_mode.get() != Some("Never");
    command.stderr(if may_prompt {
        Stdio::inherit()
    } else {
        Stdio::null()
    });
    command.stdout(Stdio::piped()).kill_on_drop(true);

    let finished = async { command.spawn()?.wait_with_output().await };
    let output = finished.await.map_err(|error: io::Error| {
        if error.kind() != io::ErrorKind::NotFound {
            return Error::usage("it cannot be run").because(error);
        }
        let missing = Error::usage("it is not installed, or not on the PATH");
        match plugin.install_hint.get() {
            Some(hint) => missing.hint(hint.trim()),
            None => missing,
        }
    })?;
    if !output.status.success() {
        let failed = Error::usage(format!("it failed with {}", output.status));
        return Err(failed.hint("run it by hand to see why"));
    }
    Ok(output.stdout)
}

fn is_interactive(mode: Option<&str>, has_terminal: bool) -> Result<bool> {
    match mode {
        Some("Never") => Ok(false),
        None | Some("IfAvailable") => Ok(has_terminal),
        Some("Always") if has_terminal => Ok(true),
        Some("Always") => Err(Error::usage(
            "its interactiveMode is Always, and standard input is no terminal",
        )),
        Some(_) => Err(Error::usage(
            "its interactiveMode must be Never, IfAvailable or Always",
        )),
    }
}

fn question(plugin: &Exec, profile: &Profile, interactive: bool) -> Result<Value> {
    let mut spec = json!({"interactive": interactive});
    if plugin.provide_cluster_info == Some(true) {
        let cluster = &profile.cluster;
        let mut extensions = cluster.extensions.iter().flatten();
        let extension = extensions.find(|extension| extension.name.as_str() == CLUSTER_EXTENSION);
        let authority = profile::authority_pem(cluster)?;
        spec["cluster"] = json!(ClusterInfo {
            server: cluster.server.as_str(),
            tls_server_name: cluster.tls_server_name.get(),
            insecure_skip_tls_verify: cluster.insecure_skip_tls_verify,
            certificate_authority_data: authority.map(|pem| STANDARD.encode(pem)),
            proxy_url: cluster.proxy_url.get(),
            config: extension.map(|found| &found.extension),
        });
    }
    Ok(json!({"apiVersion": plugin.api_version.get(), "kind": "ExecCredential", "spec": spec}))
}

fn credentials_in(output: &[u8]) -> Result<Credentials> {
    let answer = yaml::parse(output)
        .ok()
        .and_then(|value| Answer::deserialize(value).ok());
    let Some(Answer { status }) = answer else {
        return Err(Error::usage("it printed no ExecCredential with a status"));
    };
    let expires = status
        .expiration_timestamp
        .get()
        .map(str::parse::<Timestamp>)
        .transpose();
    let expires = expires.map_err(|_| Error::usage("its expirationTimestamp is not RFC 3339"))?;
    let identity = match (
        status.client_certificate_data.get(),
        status.client_key_data.get(),
    ) {
        (Some(certificate), Some(key)) => Some(Identity {
            certificate: certificate.into(),
            key: key.into(),
        }),
        _ => None,
    };
    match status.token.get() {
        Some(token) => Ok(Credentials {
            identity,
            ..Credentials::bearer(token, expires)?
        }),
        None if identity.is_some() => Ok(Credentials {
            authorization: None,
            identity,
            expires,
        }),
        None => Err(Error::usage(
            "it gave neither a token nor a certificate with its key",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plugin_is_interactive_only_at_a_terminal() {
        assert!(is_interactive(None, true).unwrap());
        assert!(!is_interactive(Some("IfAvailable"), false).unwrap());
        assert!(!is_interactive(Some("Never"), true).unwrap());
    }

    #[test]
    fn plugin_that_needs_a_terminal_is_not_run_without_one() {
        assert!(is_interactive(Some("Always"), false).is_err());
    }

    #[test]
    fn unusable_output_is_not_quoted() {
        for output in [
            "CANARY",
            r#"{"status": "CANARY"}"#,
            r#"{"status": {"clientKeyData": "CANARY"}}"#,
            r#"{"status": {"token": "CANARY\nx"}}"#,
            r#"{"status": {"token": "t", "expirationTimestamp": "CANARY"}}"#,
        ] {
            let error = credentials_in(output.as_bytes()).err().unwrap();
            assert!(!error.to_string().contains("CANARY"), "{error}");
        }
    }
}
