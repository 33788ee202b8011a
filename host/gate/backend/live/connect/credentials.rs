//! Gets a user's credentials, afresh each time, from wherever the kubeconfig says.

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{HeaderValue, header::AUTHORIZATION};
use jiff::{SignedDuration, Timestamp};
use kube::client::ConfigExt;
use tower::{Layer, ServiceExt};

use super::{exec, kubeconfig::AuthProvider, oidc::Oidc, profile::Profile};
use crate::base::{
    error::{Error, Result},
    format::yaml,
};

/// The kubelet replaces a Pod's token long before it expires, but gives no notice.
const REREAD_FILE_AFTER: SignedDuration = SignedDuration::from_secs(60);

/// A client certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub(super) struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

impl Credentials {
    pub fn bearer(token: &str, expires: Option<Timestamp>) -> Result<Self> {
        let authorization = Some(secret_header(&format!("Bearer {}", token.trim()))?);
        Ok(Self {
            authorization,
            identity: None,
            expires,
        })
    }

    pub fn has_expired(&self) -> bool {
        self.expires
            .is_some_and(|expires| expires <= Timestamp::now())
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.authorization == other.authorization && self.identity == other.identity
    }
}

fn secret_header(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Error::usage("the token holds a line break or a control character"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// Where credentials come from.
#[derive(Default)]
pub(super) struct Source {
    oidc: Oidc,
}

impl Source {
    /// `previous` are the credentials that have expired or were refused.
    pub async fn obtain(
        &mut self,
        profile: &Profile,
        previous: Option<&Credentials>,
    ) -> Result<Credentials> {
        let user = &profile.user;
        let identity = identity_of(profile)?;
        let mut credentials = if let Some(provider) = &user.auth_provider {
            match provider.name.as_str() {
                "oidc" => self.oidc.obtain(user, previous).await?,
                _ => from_legacy_provider(profile, provider).await?,
            }
        } else if let Some(file) = user.token_file.get() {
            from_token_file(profile, file, previous)?
        } else if let Some(token) = user.token.get() {
            Credentials::bearer(token, None)?
        } else if let Some(name) = user.username.get() {
            let pair = STANDARD.encode(format!("{name}:{}", user.password.as_str()));
            let authorization = Some(secret_header(&format!("Basic {pair}"))?);
            Credentials {
                authorization,
                ..Credentials::default()
            }
        } else if let Some(plugin) = &user.exec {
            exec::run(plugin, profile).await?
        } else {
            Credentials::default()
        };
        if credentials.identity.is_none() {
            credentials.identity = identity;
        }
        Ok(credentials)
    }
}

fn identity_of(profile: &Profile) -> Result<Option<Identity>> {
    let user = &profile.user;
    let certificate = user.origin.load(
        "client-certificate",
        &user.client_certificate_data,
        &user.client_certificate,
    )?;
    let Some(certificate) = certificate else {
        return Ok(None);
    };
    match user
        .origin
        .load("client-key", &user.client_key_data, &user.client_key)?
    {
        Some(key) => Ok(Some(Identity { certificate, key })),
        None => Err(Error::usage(
            "there is a client-certificate, but no client-key",
        )),
    }
}

/// The file wins. While it cannot be read, the token that it last held serves, or else `token`.
fn from_token_file(
    profile: &Profile,
    file: &str,
    previous: Option<&Credentials>,
) -> Result<Credentials> {
    let expires = Timestamp::now().checked_add(REREAD_FILE_AFTER).ok();
    let path = profile.user.origin.resolve(file);
    let from_file = yaml::read_file(&path).and_then(|bytes| match yaml::decode(&bytes)?.trim() {
        "" => Err(Error::usage(format!("{} is empty", path.display()))),
        token => Credentials::bearer(token, expires),
    });
    match (from_file, previous, profile.user.token.get()) {
        (Ok(credentials), ..) => Ok(credentials),
        (Err(_), Some(previous), _) => Ok(Credentials {
            expires,
            ..previous.clone()
        }),
        (Err(_), None, Some(token)) => Credentials::bearer(token, expires),
        (Err(error), None, None) => Err(error.within("tokenFile")),
    }
}

/// kubectl has dropped every provider but `oidc`. The library still knows `gcp`.
async fn from_legacy_provider(profile: &Profile, provider: &AuthProvider) -> Result<Credentials> {
    let name = provider.name.as_str();
    // The library's message quotes what a command printed.
    let failed = || {
        Error::usage(format!("the auth-provider {name:?} gives no token"))
            .hint("kubectl has dropped it too; use that provider's exec plugin")
    };
    let mut described = kube::config::AuthProviderConfig {
        name: name.into(),
        ..Default::default()
    };
    for (key, value) in provider.config.iter().flatten() {
        described.config.insert(key.clone(), value.as_str().into());
    }
    let mut config = profile.config.clone();
    config.auth_info.auth_provider = Some(described);
    let header = tokio::task::spawn_blocking(move || header_of(&config)).await;
    let authorization = Some(header.ok().flatten().ok_or_else(failed)?);
    Ok(Credentials {
        authorization,
        ..Credentials::default()
    })
}

/// The library gives its token only as a header that it adds to a request. This blocks.
fn header_of(config: &kube::Config) -> Option<HeaderValue> {
    let echo = tower::service_fn(|request: http::Request<kube::client::Body>| {
        let header = request.headers().get(AUTHORIZATION).cloned();
        std::future::ready(Ok::<_, tower::BoxError>(http::Response::new(header)))
    });
    let service = config.auth_layer().ok()??.layer(echo);
    let echoed = service.oneshot(http::Request::new(Vec::new().into()));
    tokio::runtime::Handle::current()
        .block_on(echoed)
        .ok()?
        .into_body()
}

#[cfg(test)]
mod tests {
    use super::{super::kubeconfig::Kubeconfig, *};

    /// The header for a user whose folder holds the file `token`.
    async fn authorization(user: &str, token_file: &str) -> Result<HeaderValue> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("token"), token_file).unwrap();
        let text = format!(
            "contexts: [{{name: c, context: {{cluster: k, user: u}}}}]\n\
             clusters: [{{name: k, cluster: {{server: 'https://a'}}}}]\n\
             users: [{{name: u, user: {{{user}}}}}]"
        );
        let mut kubeconfig = Kubeconfig::default();
        kubeconfig.add(&folder.path().join("config"), text.as_bytes())?;
        let profile = Profile::of_context(&kubeconfig, Some("c"))?;
        Ok(Source::default()
            .obtain(&profile, None)
            .await?
            .authorization
            .unwrap())
    }

    #[tokio::test]
    async fn token_file_may_end_in_a_newline() {
        assert_eq!(
            authorization("tokenFile: token", "filed\r\n")
                .await
                .unwrap(),
            "Bearer filed"
        );
    }

    #[tokio::test]
    async fn token_file_wins_over_token() {
        let header = authorization("tokenFile: token, token: inline", "filed").await;
        assert_eq!(header.unwrap(), "Bearer filed");
    }

    #[tokio::test]
    async fn token_stands_in_for_a_missing_file() {
        let header = authorization("tokenFile: gone, token: inline", "").await;
        assert_eq!(header.unwrap(), "Bearer inline");
    }

    #[tokio::test]
    async fn empty_token_file_is_named() {
        let error = authorization("tokenFile: token", "\n").await.unwrap_err();
        assert!(error.message().ends_with("token is empty"), "{error}");
    }

    #[tokio::test]
    async fn empty_fields_do_not_hide_the_token() {
        let user = "username: '', password: '', tokenFile: '', client-certificate: '', \
            client-key-data: '', token: t";
        assert_eq!(authorization(user, "").await.unwrap(), "Bearer t");
    }

    #[tokio::test]
    async fn legacy_provider_still_gives_its_stored_token() {
        let user = "auth-provider: {name: gcp, config: {id-token: stored}}";
        assert_eq!(authorization(user, "").await.unwrap(), "Bearer stored");
    }
}
