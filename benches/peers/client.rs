//! The connection of the bare clients.

use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::{Client, Config, client::ConfigExt};
use tower::ServiceBuilder;

/// As the host makes it: with the cheapest key exchange, and without Nagle's algorithm, which stalls
/// each new connection for 40 ms.
pub async fn connect() -> Client {
    #[allow(deprecated, reason = "the host uses ring")]
    let mut provider = rustls::crypto::ring::default_provider();
    provider
        .kx_groups
        .retain(|group| group.name() == rustls::NamedGroup::X25519);
    provider.install_default().unwrap();
    let config = Config::infer().await.unwrap();
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let tls = config.rustls_https_connector_with_connector(tcp).unwrap();
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().unwrap())
        .map_err(tower::BoxError::from)
        .service(legacy::Client::builder(TokioExecutor::new()).build(tls));
    Client::new(service, config.default_namespace)
}
