//! The `oidc` auth-provider: an ID token that is refreshed, and saved back as kubectl does.

use std::{collections::BTreeMap, io::Write};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use http::header::CONTENT_TYPE;
use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    credentials::Credentials,
    kubeconfig::{Kubeconfig, Origin, Text, User},
};
use crate::base::{
    error::{Error, Result, root_cause},
    format::{json::Fields, yaml},
    net,
};

const MOST_REPLY_BYTES: usize = 1 << 20;

/// The provider's `config`.
struct Settings(BTreeMap<String, Text>);

impl Settings {
    /// What the file says now, since kubectl may have refreshed the tokens meanwhile.
    fn latest(user: &User) -> Self {
        let reread = Kubeconfig::read_all(std::slice::from_ref(&user.origin.file)).ok();
        let reread = reread.and_then(|mut file| file.users.remove(&user.origin.name));
        let provider = reread
            .and_then(|user| user.auth_provider)
            .or(user.auth_provider.clone());
        Self(
            provider
                .and_then(|provider| provider.config)
                .unwrap_or_default(),
        )
    }

    fn text(&self, key: &str) -> Text {
        self.0.get(key).cloned().unwrap_or_default()
    }

    fn needed(&self, key: &str) -> Result<String> {
        let value = self.text(key).owned();
        value.ok_or_else(|| Error::usage(format!("the auth-provider has no {key}")))
    }
}

#[derive(Deserialize)]
struct Claims {
    exp: Option<i64>,
}

#[derive(Deserialize)]
struct Discovery {
    token_endpoint: String,
}

#[derive(Deserialize)]
struct Tokens {
    id_token: String,
    #[serde(default)]
    refresh_token: Text,
}

#[derive(Default)]
pub(super) struct Oidc {
    /// The latest refresh token, if the kubeconfig could not take it.
    unsaved: Option<String>,
}

impl Oidc {
    pub async fn obtain(
        &mut self,
        user: &User,
        previous: Option<&Credentials>,
    ) -> Result<Credentials> {
        let settings = Settings::latest(user);
        let refresh_token = self
            .unsaved
            .clone()
            .or(settings.text("refresh-token").owned());
        if let Some(id_token) = settings.text("id-token").get() {
            let stored = credentials_of(id_token)?;
            let is_spent = stored.has_expired()
                || self.unsaved.is_some()
                || previous.is_some_and(|previous| previous.is_same_as(&stored));
            if !is_spent || refresh_token.is_none() {
                return Ok(stored);
            }
        }
        let Some(refresh_token) = refresh_token else {
            return Err(Error::usage(
                "the auth-provider has no id-token and no refresh-token",
            ));
        };
        let tokens = refresh(&settings, &user.origin, &refresh_token).await;
        let tokens = tokens.map_err(|error| error.within("cannot refresh the OIDC token"))?;
        // Many providers take each refresh token once, so losing the new one would log kubectl out.
        let refresh_token = tokens.refresh_token.owned().unwrap_or(refresh_token);
        self.unsaved = None;
        if let Err(error) = save(&user.origin, &tokens.id_token, &refresh_token) {
            tracing::warn!("the refreshed OIDC token is not saved: {error}");
            self.unsaved = Some(refresh_token);
        }
        credentials_of(&tokens.id_token)
    }
}

fn credentials_of(id_token: &str) -> Result<Credentials> {
    Credentials::bearer(id_token, expiry_of(id_token))
}

/// The token is not verified here. That is the API server's job.
fn expiry_of(id_token: &str) -> Option<Timestamp> {
    let payload = URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?).ok()?;
    let claims: Claims = serde_json::from_slice(&payload).ok()?;
    Timestamp::from_second(claims.exp?).ok()
}

async fn refresh(settings: &Settings, origin: &Origin, refresh_token: &str) -> Result<Tokens> {
    let authority = origin.load(
        "idp-certificate-authority",
        &settings.text("idp-certificate-authority-data"),
        &settings.text("idp-certificate-authority"),
    )?;
    let authorities = match authority {
        Some(pem) => net::certificates(&pem)?,
        None => Vec::new(),
    };
    let http = net::http_client(&authorities)?;
    let issuer = settings.needed("idp-issuer-url")?;
    let well_known = format!(
        "{}/.well-known/openid-configuration",
        issuer.trim_end_matches('/')
    );
    let discovery: Discovery = answer_to(http.get(well_known)).await?;

    let client_id = settings.needed("client-id")?;
    let client_secret = settings.text("client-secret");
    let grant = [
        ("grant_type", "refresh_token"),
        ("refresh_token", refresh_token),
    ];
    let post = |client: &[(&str, &str)]| {
        let mut form = form_urlencoded::Serializer::new(String::new());
        http.post(&discovery.token_endpoint)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.extend_pairs(grant).extend_pairs(client).finish())
    };
    let Some(secret) = client_secret.get() else {
        return answer_to(post(&[("client_id", &client_id)])).await;
    };
    // OAuth has two places for a client's secret, and providers differ in which one they read.
    let escaped = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
    match answer_to(post(&[]).basic_auth(escaped(&client_id), Some(escaped(secret)))).await {
        Ok(tokens) => Ok(tokens),
        Err(_) => {
            answer_to(post(&[
                ("client_id", &client_id),
                ("client_secret", secret),
            ]))
            .await
        }
    }
}

async fn answer_to<T: DeserializeOwned>(request: reqwest::RequestBuilder) -> Result<T> {
    let unreachable =
        |error| Error::failed(format!("cannot reach the provider: {}", root_cause(&error)));
    let response = request.send().await.map_err(unreachable)?;
    if !response.status().is_success() {
        let refused = Error::failed(format!("the provider answers {}", response.status()));
        return Err(refused.hint("log in again"));
    }
    let body = net::body_up_to(response, MOST_REPLY_BYTES)
        .await
        .map_err(unreachable)?;
    let answer = body.and_then(|body| serde_json::from_slice(&body).ok());
    answer.ok_or_else(|| Error::failed("the provider's answer is not that of OpenID Connect"))
}

/// Replaces the kubeconfig in one step, and keeps its mode.
fn save(origin: &Origin, id_token: &str, refresh_token: &str) -> Result<()> {
    let mut document = yaml::parse_own_format(&yaml::read_file(&origin.file)?)?;
    let users = document
        .get_mut("users")
        .and_then(|users| users.as_array_mut());
    let user = users
        .into_iter()
        .flatten()
        .find(|user| user["name"] == origin.name.as_str());
    let user = user.ok_or_else(|| Error::failed("the kubeconfig no longer has this user"))?;
    let config = user.child("user").child("auth-provider").child("config");
    config["id-token"] = id_token.into();
    config["refresh-token"] = refresh_token.into();

    let replace = || -> std::io::Result<()> {
        let path = origin.file.canonicalize()?;
        let permissions = path.metadata()?.permissions();
        if permissions.readonly() {
            return Err(std::io::ErrorKind::PermissionDenied.into());
        }
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(yaml::write(&document).as_bytes())?;
        file.as_file().set_permissions(permissions)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    replace().map_err(|error| {
        Error::failed(format!("cannot write {}", origin.file.display())).because(error)
    })
}
