//! Connects to a registry, with Docker's credentials and any private authorities.

use std::time::Duration;

use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::{
    Client, Reference,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol},
    secrets::RegistryAuth,
};

use super::{Registry, failure};
use crate::base::error::{Error, Result};

/// Docker's configuration and its credential helpers. A helper's own output is never shown.
fn credentials(reference: &Reference, config: Option<&[u8]>) -> Result<RegistryAuth> {
    let server = if reference.registry() == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        reference.registry()
    };
    let found = match config {
        Some(config) => docker_credential::get_credential_from_reader(config, server),
        None => docker_credential::get_credential(server),
    };
    match found {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        // The form in which registries that issue such tokens accept them as a password.
        Ok(DockerCredential::IdentityToken(token)) => Ok(RegistryAuth::Basic(
            "00000000-0000-0000-0000-000000000000".into(),
            token,
        )),
        Err(
            CredentialRetrievalError::HelperCommunicationError
            | CredentialRetrievalError::MalformedHelperResponse,
        ) => Err(Error::usage(format!(
            "the Docker credential helper for {server} is missing or broken"
        ))),
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

impl Registry {
    pub(super) async fn session(&self, reference: &Reference) -> Result<&(Client, RegistryAuth)> {
        let connect = || async {
            // It fails only if a provider is installed already.
            #[allow(
                deprecated,
                reason = "the Kubernetes client uses ring too, and one crypto library is enough"
            )]
            let _ = rustls::crypto::ring::default_provider().install_default();
            let authorities = self.authorities.iter().flat_map(|pem| {
                String::from_utf8_lossy(pem)
                    .split_inclusive("-----END CERTIFICATE-----")
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            });
            let authorities =
                authorities
                    .filter(|pem| pem.contains("BEGIN"))
                    .map(|pem| Certificate {
                        encoding: CertificateEncoding::Pem,
                        data: pem.into(),
                    });
            let config = ClientConfig {
                protocol: if self.plain_http {
                    ClientProtocol::Http
                } else {
                    ClientProtocol::Https
                },
                extra_root_certificates: authorities.collect(),
                connect_timeout: Some(Duration::from_secs(10)),
                read_timeout: Some(Duration::from_secs(60)),
                ..ClientConfig::default()
            };
            let (client, auth) = (
                Client::try_from(config).map_err(|error| failure(reference, &error))?,
                credentials(reference, self.docker_config.as_deref())?,
            );
            client
                .store_auth_if_needed(reference.resolve_registry(), &auth)
                .await;
            Ok((client, auth))
        };
        self.session.get_or_try_init(connect).await
    }
}
