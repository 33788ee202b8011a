//! One context of a kubeconfig, or the Pod's own account: where to connect, how, and as whom.

use http::{Uri, uri::Scheme};
use kube::{Config, config::AuthInfo};

use super::kubeconfig::{Cluster, Kubeconfig, User};
use crate::base::{
    error::{Error, Result},
    net::{self, proxy},
};

#[derive(Clone)]
pub(super) struct Profile {
    /// The address, the authorities, the proxy and impersonation. It holds no credentials.
    pub config: Config,
    pub user: User,
    /// As it was written, for an exec plugin that asks for it.
    pub cluster: Cluster,
}

impl Profile {
    pub fn in_cluster() -> Result<Self> {
        let mut config = Config::incluster().map_err(|_| {
            Error::usage("no kubeconfig was found, and this is not a Pod")
                .hint("pass --kubeconfig FILE, or set KUBECONFIG")
        })?;
        let user = User {
            token_file: config.auth_info.token_file.take().into(),
            ..User::default()
        };
        Ok(Self {
            config,
            user,
            cluster: Cluster::default(),
        })
    }

    pub fn of_context(kubeconfig: &Kubeconfig, context: Option<&str>) -> Result<Self> {
        let Some(name) = context.or(kubeconfig.current_context.as_deref()) else {
            return Err(Error::usage("it has no current context; pass --context"));
        };
        let Some(context) = kubeconfig.contexts.get(name) else {
            return Err(Error::usage(format!("it has no context {name:?}")));
        };
        let cluster_name = context.cluster.as_str();
        let Some(cluster) = kubeconfig.clusters.get(cluster_name) else {
            return Err(Error::usage(format!("it has no cluster {cluster_name:?}")));
        };
        let user = kubeconfig
            .users
            .get(context.user.as_str())
            .cloned()
            .unwrap_or_default();
        let mut config = config_of(cluster, &user)
            .map_err(|error| error.within(format!("cluster {cluster_name:?}")))?;
        if let Some(namespace) = context.namespace.owned() {
            config.default_namespace = namespace;
        }
        // Credentials never travel in the clear.
        let is_plain = config.cluster_url.scheme() == Some(&Scheme::HTTP);
        let user = if is_plain { User::default() } else { user };
        Ok(Self {
            config,
            user,
            cluster: cluster.clone(),
        })
    }

    /// The host and port, for messages.
    pub fn server(&self) -> String {
        let authority = self
            .config
            .cluster_url
            .authority()
            .map_or("", |found| found.as_str());
        authority.rsplit('@').next().unwrap_or_default().into()
    }

    /// The kubeconfig's own proxy is always used. `NO_PROXY` bears only on the environment's.
    pub fn proxy(&self) -> Option<Uri> {
        if self.config.proxy_url.is_some() {
            return self.config.proxy_url.clone();
        }
        proxy::Proxies::from_environment()
            .for_server(&self.config.cluster_url)
            .cloned()
    }
}

fn config_of(cluster: &Cluster, user: &User) -> Result<Config> {
    let mut config = Config::new(server_url(cluster, user)?);
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = cluster.tls_server_name.owned();
    if let Some(pem) = authority_pem(cluster)? {
        let authorities =
            net::certificates(&pem).map_err(|error| error.within("certificate-authority"))?;
        config.root_cert = Some(authorities.iter().map(|der| der.to_vec()).collect());
    } else if config.accept_invalid_certs {
        // Or the system's would be loaded for nothing, which fails where there are none.
        config.root_cert = Some(Vec::new());
    }
    if let Some(url) = cluster.proxy_url.get() {
        config.proxy_url = Some(proxy::parse(url).map_err(|error| error.within("proxy-url"))?);
    }
    config.auth_info = AuthInfo {
        impersonate: user.as_user.owned(),
        impersonate_uid: user.as_uid.owned(),
        impersonate_groups: user.as_groups.clone(),
        impersonate_user_extra: user.as_user_extra.clone(),
        ..AuthInfo::default()
    };
    Ok(config)
}

pub(super) fn authority_pem(cluster: &Cluster) -> Result<Option<Vec<u8>>> {
    let data = &cluster.certificate_authority_data;
    cluster.origin.load(
        "certificate-authority",
        data,
        &cluster.certificate_authority,
    )
}

/// As in kubectl, an address without a scheme means HTTPS if anything about TLS is configured.
fn server_url(cluster: &Cluster, user: &User) -> Result<Uri> {
    let Some(server) = cluster.server.get().map(str::trim) else {
        return Err(Error::usage("it has no server"));
    };
    let tls_fields = [
        &cluster.certificate_authority,
        &cluster.certificate_authority_data,
        &user.client_certificate,
        &user.client_certificate_data,
    ];
    let has_tls = cluster.insecure_skip_tls_verify == Some(true)
        || tls_fields.iter().any(|field| field.get().is_some());
    let whole = if server.contains("://") {
        server.to_owned()
    } else if has_tls {
        format!("https://{server}")
    } else {
        format!("http://{server}")
    };
    let is_usable = |url: &Uri| {
        matches!(url.scheme_str(), Some("http" | "https"))
            && url.host().is_some_and(|host| !host.is_empty())
    };
    // It is not quoted, as it may hold a password.
    let url = whole.parse().ok().filter(is_usable);
    url.ok_or_else(|| Error::usage("its server is not a URL such as https://k8s.example:6443"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn profile_of(files: &[&str]) -> Result<Profile> {
        let mut kubeconfig = Kubeconfig::default();
        for text in files {
            kubeconfig.add(Path::new("/kube/config"), text.as_bytes())?;
        }
        Profile::of_context(&kubeconfig, None)
    }

    fn file(cluster: &str, user: &str) -> String {
        format!(
            "current-context: c\n\
             contexts: [{{name: c, context: {{cluster: k, user: u, namespace: ''}}}}]\n\
             clusters: [{{name: k, cluster: {{{cluster}}}}}]\n\
             users: [{{name: u, user: {{{user}}}}}]\n"
        )
    }

    fn refusal(text: &str) -> String {
        profile_of(&[text]).err().unwrap().to_string()
    }

    #[test]
    fn empty_current_context_yields_to_a_later_file() {
        let first = "current-context: ''\nclusters: null\npreferences: {}\n";
        let profile = profile_of(&["", first, &file("server: 'https://a'", "")]).unwrap();
        assert_eq!(profile.server(), "a");
    }

    #[test]
    fn first_file_to_name_a_cluster_wins() {
        let files = [
            file("server: 'https://a'", ""),
            file("server: 'https://b'", ""),
        ];
        assert_eq!(profile_of(&[&files[0], &files[1]]).unwrap().server(), "a");
    }

    #[test]
    fn empty_fields_are_absent() {
        let cluster = "server: 'https://a', certificate-authority: '', proxy-url: '', \
            certificate-authority-data: null, tls-server-name: '', insecure-skip-tls-verify: ";
        let config = profile_of(&[&file(cluster, "as: '', as-uid: '', exec: null")])
            .unwrap()
            .config;
        assert_eq!(config.default_namespace, "default");
        assert_eq!(config.root_cert, None);
        assert_eq!(config.proxy_url, None);
        assert_eq!(config.tls_server_name, None);
        assert_eq!(config.auth_info.impersonate, None);
    }

    #[test]
    fn repeated_key_takes_its_last_value() {
        let text = file("server: 'https://a', server: 'https://b'", "");
        assert_eq!(profile_of(&[&text]).unwrap().server(), "b");
    }

    #[test]
    fn missing_scheme_follows_from_the_tls_settings() {
        let url = |cluster| {
            profile_of(&[&file(cluster, "")])
                .unwrap()
                .config
                .cluster_url
        };
        assert_eq!(
            url("server: 'a:6443', insecure-skip-tls-verify: true"),
            "https://a:6443/"
        );
        assert_eq!(url("server: 'a:8080'"), "http://a:8080/");
    }

    #[test]
    fn server_that_is_no_url_is_refused() {
        for server in ["/api", "ftp://a", "https://", "a b", "https://:1"] {
            assert!(refusal(&file(&format!("server: '{server}'"), "")).contains("not a URL"));
        }
    }

    #[test]
    fn plain_http_gets_no_credentials() {
        let profile = profile_of(&[&file("server: 'http://a'", "token: t")]).unwrap();
        assert_eq!(profile.user.token.get(), None);
    }

    #[test]
    fn mistyped_value_is_not_quoted() {
        let message = refusal(&file("insecure-skip-tls-verify: CANARY", ""));
        assert!(
            message.contains("line 3") && !message.contains("CANARY"),
            "{message}"
        );
    }
}
