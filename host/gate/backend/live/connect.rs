//! Finds a cluster as kubectl does, and connects to it on first use.

use std::{path::PathBuf, sync::Arc, time::Duration};

use hyper_util::{
    client::legacy::connect::HttpConnector,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::ConfigExt,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use tokio::sync::OnceCell;
use tower::{BoxError, ServiceBuilder};

use super::{Cluster, setup_error};
use crate::base::error::{Error, Result};

/// The library's own message is not shown, since it quotes what the credential helper printed.
pub(super) const CREDENTIALS_FAILED: &str = "cannot get the credentials that the kubeconfig names\ncheck its token file, or run its exec command by hand";
const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// kubectl's connection flags.
#[derive(Clone, Default)]
pub(crate) struct Connection {
    /// Used in place of all the rest.
    pub preset: Option<Arc<Endpoint>>,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    /// Zero means none.
    pub request_timeout: Option<Duration>,
}

/// A cluster that may turn out not to be needed, so that a missing kubeconfig is no error yet.
pub(crate) struct Endpoint {
    config: Result<Config>,
    request_timeout: Duration,
    cluster: OnceCell<Cluster>,
}

impl Connection {
    pub async fn endpoint(&self) -> Arc<Endpoint> {
        if let Some(preset) = &self.preset {
            return preset.clone();
        }
        let request_timeout = match self.request_timeout {
            Some(Duration::ZERO) => Duration::from_secs(u32::MAX.into()),
            other => other.unwrap_or(DEFAULT_REQUEST_TIMEOUT),
        };
        Arc::new(Endpoint {
            config: self.config().await,
            request_timeout,
            cluster: OnceCell::new(),
        })
    }

    fn files(&self) -> Vec<PathBuf> {
        let mut files: Vec<PathBuf> = match (&self.kubeconfig, std::env::var_os("KUBECONFIG")) {
            (Some(file), _) => return vec![file.clone()],
            (None, Some(list)) if !list.is_empty() => std::env::split_paths(&list).collect(),
            _ => std::env::home_dir()
                .map(|home| home.join(".kube/config"))
                .into_iter()
                .collect(),
        };
        files.retain(|file| file.exists());
        files
    }

    async fn config(&self) -> Result<Config> {
        let files = self.files();
        let mut config = if files.is_empty() {
            Config::incluster().map_err(|_| {
                Error::usage("no kubeconfig was found, and this is not a Pod")
                    .hint("pass --kubeconfig FILE, or set KUBECONFIG")
            })?
        } else {
            let merged = files
                .iter()
                .try_fold(Kubeconfig::default(), |merged, file| {
                    let place = format!("cannot use the kubeconfig {}", file.display());
                    Kubeconfig::read_from(file)
                        .and_then(|next| merged.merge(next))
                        .map_err(|error| setup_error(&place, cause(error)))
                })?;
            let options = KubeConfigOptions {
                context: self.context.clone(),
                ..KubeConfigOptions::default()
            };
            let loaded = Config::from_custom_kubeconfig(merged, &options).await;
            loaded.map_err(|error| setup_error("cannot use the kubeconfig", cause(error)))?
        };
        if self.as_user.is_some() {
            config.auth_info.impersonate.clone_from(&self.as_user);
            config.auth_info.impersonate_groups = Some(self.as_groups.clone());
        }
        // The library would resend a POST after a 503 or 504.
        config.default_retry = false;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        Ok(config)
    }
}

fn cause(error: KubeconfigError) -> String {
    match error {
        // The parser's message quotes the file, tokens and all.
        KubeconfigError::Parse(error) => {
            format!(
                "it is malformed near line {}",
                error.location().map_or(1, |place| place.line())
            )
        }
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::LoadContext(name) => format!("it has no context {name:?}"),
        KubeconfigError::CurrentContextNotSet => "it has no current context; pass --context".into(),
        other => other.to_string(),
    }
}

impl Endpoint {
    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.config
            .as_ref()
            .map_or("default", |config| &config.default_namespace)
    }

    /// The same cluster as another user. It shares connections, and nothing that was read.
    pub async fn impersonating(&self, user: &str) -> Result<Arc<Self>> {
        let base = self.cluster().await?;
        if self
            .config
            .as_ref()
            .is_ok_and(|config| config.auth_info.impersonate.is_some())
        {
            return Err(Error::usage(
                "a connection that impersonates already cannot act as a tenant",
            ));
        }
        let user = http::HeaderValue::from_str(user)
            .map_err(|error| setup_error("cannot impersonate", error))?;
        let inner = base.client.clone();
        let service = tower::service_fn(move |mut request: http::Request<kube::client::Body>| {
            request
                .headers_mut()
                .insert("impersonate-user", user.clone());
            let inner = inner.clone();
            async move { inner.send(request).await }
        });
        let mut cluster = Cluster::new(
            Client::new(service, "default"),
            base.server.clone(),
            self.request_timeout,
        );
        cluster.reached = true.into();
        let config = Err(Error::failed("a tenant has no kubeconfig"));
        Ok(Arc::new(Self {
            config,
            request_timeout: self.request_timeout,
            cluster: cluster.into(),
        }))
    }

    pub fn connected(&self) -> Option<&Cluster> {
        self.cluster.get()
    }

    pub async fn cluster(&self) -> Result<&Cluster> {
        let connect = || async {
            let config = self.config.clone()?;
            let server = config
                .cluster_url
                .authority()
                .map_or("", |authority| authority.as_str());
            let server = server.rsplit('@').next().unwrap_or_default().to_owned();
            let client = client(config).map_err(|error| match error {
                kube::Error::Auth(_) => Error::usage(CREDENTIALS_FAILED),
                other => setup_error("cannot use the kubeconfig", other),
            })?;
            Ok(Cluster::new(client, server, self.request_timeout))
        };
        self.cluster.get_or_try_init(connect).await
    }
}

/// The library's own connector leaves Nagle's algorithm on, which can hold a request back for 40 ms.
fn client(config: Config) -> kube::Result<Client> {
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(config.connect_timeout);
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    let transport = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, kube::client::Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(transport);
    Ok(Client::new(service, config.default_namespace))
}
