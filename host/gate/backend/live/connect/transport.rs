//! The HTTP client for an API server. It renews credentials that expire or are refused.

use std::{fmt, sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::BoxFuture;
use http::{HeaderValue, Request, Response, StatusCode, Uri, header::AUTHORIZATION};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{
        self,
        connect::{
            Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::{Body, ConfigExt};
use percent_encoding::percent_decode_str;
use rustls_pki_types::ServerName;
use tokio::sync::Mutex;
use tower::{BoxError, Service, ServiceBuilder, util::BoxCloneSyncService};

use super::{
    credentials::{Credentials, Identity, Source},
    profile::Profile,
    spares::WithSpares,
    tls,
};
use crate::base::{
    error::{Error, Result},
    net,
};

/// Sends a request whose URI is a path on the server.
pub(crate) type Sender = BoxCloneSyncService<Request<Body>, Response<Incoming>, BoxError>;

/// Connections that all show the same client certificate, or none. It is always ready for a call.
type Pool = BoxCloneSyncService<Request<Body>, Response<Incoming>, legacy::Error>;

/// A request was not sent, as its credentials could not be renewed.
#[derive(Debug)]
pub(crate) struct CredentialsError(Error);

impl CredentialsError {
    pub fn find<'a>(cause: &'a (dyn std::error::Error + 'static)) -> Option<&'a Self> {
        cause.downcast_ref()
    }
}

impl fmt::Display for CredentialsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot renew the credentials: {}", self.0.message())
    }
}

impl std::error::Error for CredentialsError {}

/// Gets the first credentials at once, so that a login does not count against a request's timeout.
/// It also begins to open `spares` connections.
pub(super) async fn sender(profile: Profile, spares: usize) -> Result<Sender> {
    let config = profile.config.clone();
    let impersonation = config
        .extra_headers_layer()
        .map_err(|error| Error::usage("cannot impersonate").because(error))?;
    let mut source = Source::default();
    let credentials = source.obtain(&profile, None).await;
    let credentials = credentials.map_err(|error| error.within("cannot get the credentials"))?;
    let pool = pool(&profile, credentials.identity.as_ref(), spares)?;
    let login = Arc::new(Login { credentials, pool });
    let transport = Arc::new(Transport {
        profile,
        state: Mutex::new(State { source, login }),
    });
    let send = move |request| -> BoxFuture<'static, Result<Response<Incoming>, BoxError>> {
        Box::pin(transport.clone().send(request))
    };
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(impersonation)
        .service_fn(send);
    Ok(Sender::new(service))
}

struct Transport {
    profile: Profile,
    /// It is held during a renewal, so that many requests in flight cause only one.
    state: Mutex<State>,
}

struct State {
    source: Source,
    login: Arc<Login>,
}

struct Login {
    credentials: Credentials,
    pool: Pool,
}

impl Login {
    async fn send(&self, mut request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        if let Some(authorization) = &self.credentials.authorization {
            request
                .headers_mut()
                .insert(AUTHORIZATION, authorization.clone());
        }
        Ok(self.pool.clone().call(request).await?)
    }
}

impl Transport {
    /// A request that gets 401 has had no effect, so it is safe to send once more.
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Incoming>, BoxError> {
        let mut login = self.state.lock().await.login.clone();
        if login.credentials.has_expired() {
            login = self.renew(&login).await?;
        }
        let (head, body) = request.into_parts();
        let spare_body = body.try_clone();
        let response = login.send(Request::from_parts(head.clone(), body)).await?;
        if response.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        let renewed = self.renew(&login).await?;
        match spare_body {
            Some(body) if !renewed.credentials.is_same_as(&login.credentials) => {
                renewed.send(Request::from_parts(head, body)).await
            }
            _ => Ok(response),
        }
    }

    async fn renew(&self, spent: &Arc<Login>) -> Result<Arc<Login>, CredentialsError> {
        let mut state = self.state.lock().await;
        if !Arc::ptr_eq(&state.login, spent) {
            return Ok(state.login.clone());
        }
        let credentials = state
            .source
            .obtain(&self.profile, Some(&spent.credentials))
            .await;
        let credentials = credentials.map_err(CredentialsError)?;
        // A connection keeps the certificate that it was opened with.
        let pool = if credentials.identity == spent.credentials.identity {
            spent.pool.clone()
        } else {
            pool(&self.profile, credentials.identity.as_ref(), 0).map_err(CredentialsError)?
        };
        state.login = Arc::new(Login { credentials, pool });
        Ok(state.login.clone())
    }
}

fn pool(profile: &Profile, identity: Option<&Identity>, spares: usize) -> Result<Pool> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    // Nagle's algorithm can hold a request back for 40 ms.
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(net::CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    let Some(proxy) = profile.proxy() else {
        return pool_over(tcp, profile, identity, spares);
    };
    let account = proxy_account(&proxy);
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(proxy, tcp);
            if let Some((user, password)) = account {
                socks = socks.with_auth(user, password);
            }
            pool_over(socks, profile, identity, spares)
        }
        Some("http" | "https") => {
            let to_proxy = HttpsConnectorBuilder::new()
                .with_tls_config(tls::client_config(&profile.config, identity)?)
                .https_or_http()
                .enable_http1()
                .wrap_connector(tcp);
            let mut tunnel = Tunnel::new(proxy, to_proxy);
            if let Some((user, password)) = account {
                let basic = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
                if let Ok(header) = HeaderValue::try_from(basic) {
                    tunnel = tunnel.with_auth(header);
                }
            }
            pool_over(tunnel, profile, identity, spares)
        }
        _ => Err(Error::usage(
            "the proxy's scheme must be http, https or socks5",
        )),
    }
}

/// The user and the password in a proxy's URL.
fn proxy_account(proxy: &Uri) -> Option<(String, String)> {
    let (account, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = account.split_once(':').unwrap_or((account, ""));
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decoded(user), decoded(password)))
}

fn pool_over<C>(
    connector: C,
    profile: &Profile,
    identity: Option<&Identity>,
    spares: usize,
) -> Result<Pool>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let tls = tls::client_config(&profile.config, identity)?;
    let mut https = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http();
    if let Some(name) = &profile.config.tls_server_name {
        let name = ServerName::try_from(name.clone())
            .map_err(|_| Error::usage(format!("tls-server-name {name:?} is not a host name")))?;
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let https = https.enable_http1().wrap_connector(connector);
    let client = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build(WithSpares::new(https, &profile.config.cluster_url, spares));
    Ok(Pool::new(client))
}
