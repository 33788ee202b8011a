//! Finds a cluster as kubectl does, and connects to it on first use.

mod credentials;
mod exec;
mod kubeconfig;
mod oidc;
mod profile;
mod spares;
mod tls;
mod transport;

use std::{path::PathBuf, sync::Arc, time::Duration};

use tokio::sync::OnceCell;
use tower::ServiceExt;

use self::{kubeconfig::Kubeconfig, profile::Profile};
pub(super) use self::{
    tls::certificate_advice,
    transport::{CredentialsError, Sender},
};
use super::Cluster;
use crate::base::error::{Error, Result};

const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// A run begins with this many requests side by side.
const SPARE_CONNECTIONS: usize = 2;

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
    profile: Result<Profile>,
    request_timeout: Duration,
    /// A failure is kept too, so that a login is tried only once.
    cluster: OnceCell<Result<Cluster>>,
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
            profile: self.profile(),
            request_timeout,
            cluster: OnceCell::new(),
        })
    }

    fn files(&self) -> Vec<PathBuf> {
        if let Some(file) = &self.kubeconfig
            && !file.as_os_str().is_empty()
        {
            return vec![file.clone()];
        }
        let mut files: Vec<PathBuf> = match std::env::var_os("KUBECONFIG") {
            Some(list) if !list.is_empty() => std::env::split_paths(&list).collect(),
            _ => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
        };
        files.retain(|file| file.exists());
        files
    }

    /// An empty flag counts as not given, as when a script passes `--context "$CONTEXT"`.
    fn profile(&self) -> Result<Profile> {
        let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
        let files = self.files();
        let mut profile = if files.is_empty() {
            Profile::in_cluster()?
        } else {
            let kubeconfig = Kubeconfig::read_all(&files)?;
            Profile::of_context(&kubeconfig, given(&self.context).as_deref())
                .map_err(|error| error.within("cannot use the kubeconfig"))?
        };
        let acting_as = &mut profile.config.auth_info;
        if let Some(user) = given(&self.as_user) {
            acting_as.impersonate = Some(user);
        }
        if !self.as_groups.is_empty() {
            acting_as.impersonate_groups = Some(self.as_groups.clone());
        }
        Ok(profile)
    }
}

impl Endpoint {
    /// The namespace of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.profile
            .as_ref()
            .map_or("default", |profile| &profile.config.default_namespace)
    }

    /// The same cluster as another user. It shares connections, and nothing that was read.
    pub async fn impersonating(&self, user: &str) -> Result<Arc<Self>> {
        let base = self.cluster().await?;
        if let Ok(profile) = &self.profile
            && profile.config.auth_info.impersonate.is_some()
        {
            return Err(Error::usage(
                "a connection that impersonates already cannot act as a tenant",
            ));
        }
        let user = http::HeaderValue::from_str(user)
            .map_err(|error| Error::usage("cannot impersonate").because(error))?;
        let as_user = move |mut request: http::Request<kube::client::Body>| {
            request
                .headers_mut()
                .insert("impersonate-user", user.clone());
            request
        };
        let mut cluster = Cluster::new(
            Sender::new(base.sender.clone().map_request(as_user)),
            base.server.clone(),
            self.request_timeout,
        );
        cluster.reached = true.into();
        Ok(Arc::new(Self {
            profile: Err(Error::failed("a tenant has no kubeconfig")),
            request_timeout: self.request_timeout,
            cluster: Ok(cluster).into(),
        }))
    }

    pub fn connected(&self) -> Option<&Cluster> {
        self.cluster.get()?.as_ref().ok()
    }

    /// Whether it can be used on the off chance. A login cannot, as it may ask the user.
    pub fn needs_no_login(&self) -> bool {
        self.profile.as_ref().is_ok_and(|profile| {
            profile.user.exec.is_none() && profile.user.auth_provider.is_none()
        })
    }

    /// Begins to connect, for a command that has other work to do first. It sends no request.
    pub fn connect_ahead(self: &Arc<Self>) {
        if !self.needs_no_login() {
            return;
        }
        let endpoint = self.clone();
        tokio::spawn(async move {
            // The first request reports a failure.
            let _ = endpoint.connect(SPARE_CONNECTIONS).await;
        });
    }

    pub async fn cluster(&self) -> Result<&Cluster> {
        self.connect(0).await
    }

    async fn connect(&self, spares: usize) -> Result<&Cluster> {
        let connect = || async {
            let profile = self.profile.clone()?;
            let server = profile.server();
            let sender = transport::sender(profile, spares).await?;
            Ok(Cluster::new(sender, server, self.request_timeout))
        };
        let connected = self.cluster.get_or_init(connect).await;
        connected.as_ref().map_err(Error::clone)
    }
}
