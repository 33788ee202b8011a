//! What connections to clusters, registries and identity providers have in common.

pub(crate) mod proxy;
mod reach;

use std::time::Duration;

use rustls_pki_types::{CertificateDer, pem::PemObject};

use self::proxy::Proxies;
pub(crate) use self::reach::{Reach, shown};
use crate::base::error::{Error, Result, root_cause};

pub(crate) const USER_AGENT: &str = concat!("kubehost/", env!("CARGO_PKG_VERSION"));
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// The certificates in PEM text. There must be one at least.
pub(crate) fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>> {
    // The parser's message may quote a line, and a key may lie in the same file.
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(Error::usage("it is not a certificate in PEM")),
    }
}

/// A client that trusts these authorities beside the system's, and finds proxies as Go's tools do.
pub(crate) fn http_client(authorities: &[CertificateDer<'_>]) -> Result<reqwest::Client> {
    http_client_with(authorities, |builder| builder)
}

/// Settles what all TLS of the process uses, unless the embedding program has done so.
pub(crate) fn choose_cryptography() {
    #[allow(
        deprecated,
        reason = "the Kubernetes client uses ring too, and one library is enough"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    // As Go's clients do. With P-384 first, each connection costs a millisecond more at either end.
    provider
        .kx_groups
        .sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    // It fails only if a provider is installed already.
    let _ = provider.install_default();
}

/// The same as [`http_client`], with further settings.
pub(crate) fn http_client_with(
    authorities: &[CertificateDer<'_>],
    adjust: impl FnOnce(reqwest::ClientBuilder) -> reqwest::ClientBuilder,
) -> Result<reqwest::Client> {
    choose_cryptography();
    let unfit = |error| Error::usage(format!("cannot set up TLS: {}", root_cause(&error)));
    let mut trusted = Vec::new();
    for authority in authorities {
        trusted.push(reqwest::Certificate::from_der(authority).map_err(unfit)?);
    }
    let proxies = Proxies::from_environment();
    let proxy = reqwest::Proxy::custom(move |url| {
        let proxy = proxies.for_server(&url.as_str().parse().ok()?)?;
        Some(proxy.to_string())
    });
    adjust(reqwest::Client::builder())
        .tls_certs_merge(trusted)
        .proxy(proxy)
        .user_agent(USER_AGENT)
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT)
        .build()
        .map_err(unfit)
}

/// The body of a reply, or `None` as soon as it is known to have more than `most` bytes.
pub(crate) async fn body_up_to(
    mut response: reqwest::Response,
    most: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    if response
        .content_length()
        .is_some_and(|length| length > most as u64)
    {
        return Ok(None);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > most {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}
