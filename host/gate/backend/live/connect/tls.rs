//! TLS for the API server. It takes two kinds of certificate that Go does and rustls's defaults do
//! not: a client's of version 1, and a server's that is its own authority.

use std::sync::Arc;

use kube::{Config, client::ConfigExt};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore,
    SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::CryptoProvider,
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
};
use rustls_pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject};

use super::credentials::Identity;
use crate::base::{
    error::{Error, Result},
    net,
};

fn unfit(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::usage("cannot set up TLS").because(error)
}

pub(super) fn client_config(config: &Config, identity: Option<&Identity>) -> Result<ClientConfig> {
    net::choose_cryptography();
    let mut tls = config.rustls_client_config().map_err(unfit)?;
    // In a Pod the library's own verifier stays, as it follows a rotation of the authority's file.
    if let Some(authorities) = &config.root_cert
        && !config.accept_invalid_certs
        && config.root_cert_file.is_none()
    {
        let verifier = Verifier::new(authorities, tls.crypto_provider().clone())?;
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    if let Some(identity) = identity {
        let certified = certified_key(identity, &tls)?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified));
    }
    Ok(tls)
}

fn certified_key(identity: &Identity, tls: &ClientConfig) -> Result<CertifiedKey> {
    let chain = net::certificates(&identity.certificate)
        .map_err(|error| error.within("the client certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(&identity.key)
        .map_err(|_| Error::usage("the client key is not an unencrypted private key in PEM"))?;
    let key = tls
        .crypto_provider()
        .key_provider
        .load_private_key(key)
        .map_err(|_| {
            Error::usage("the client key is of a type that this host cannot sign with")
                .hint("use RSA of 2048 to 4096 bits, ECDSA P-256 or P-384, or Ed25519")
        })?;
    let certified = CertifiedKey::new(chain, key);
    // Any other failure means that rustls cannot parse the certificate, as with version 1. It need
    // not: it only sends it, and the server is the judge.
    if certified.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(Error::usage(
            "the client key does not belong to the client certificate",
        ));
    }
    Ok(certified)
}

/// What to do, if a connection failed over the server's certificate.
pub(crate) fn certificate_advice(
    mut error: &(dyn std::error::Error + 'static),
) -> Option<&'static str> {
    let problem = loop {
        if let Some(rustls::Error::InvalidCertificate(problem)) = error.downcast_ref() {
            break problem;
        }
        // An I/O error's `source` passes over the error that it wraps.
        error = match error.downcast_ref::<std::io::Error>() {
            Some(wrapper) => wrapper.get_ref()?,
            None => error.source()?,
        };
    };
    match problem {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => Some(
            "the server's certificate is not trusted; give the cluster in the kubeconfig its \
             certificate-authority, or the certificate itself if it is self-signed",
        ),
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            Some(
                "set tls-server-name in the kubeconfig to one of the certificate's subject alternative \
             names, or issue one that has this name",
            )
        }
        CertificateError::Other(other)
            if matches!(
                other.0.downcast_ref(),
                Some(webpki::Error::UnsupportedCertVersion)
            ) =>
        {
            Some("give the server a certificate of version 3, with subject alternative names")
        }
        _ => None,
    }
}

/// The usual checks, but a certificate that the kubeconfig itself lists needs no issuer.
#[derive(Debug)]
struct Verifier {
    listed: Vec<Vec<u8>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl Verifier {
    fn new(authorities: &[Vec<u8>], provider: Arc<CryptoProvider>) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        for authority in authorities {
            roots.add(authority.as_slice().into()).map_err(unfit)?;
        }
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
            .build()
            .map_err(unfit)?;
        Ok(Self {
            listed: authorities.to_vec(),
            usual,
        })
    }
}

/// The library reports these only once the certificate's dates have passed its check.
fn lacks_only_an_issuer(error: &rustls::Error) -> bool {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        rustls::Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(
                other.0.downcast_ref(),
                Some(webpki::Error::CaUsedAsEndEntity)
            )
        }
        _ => false,
    }
}

/// Checks its dates, its name and, unless it is an authority, its purpose. Its signature would add
/// nothing to the user's own word, and with some curves takes a millisecond for each connection.
fn verify_listed(
    certificate: &CertificateDer<'_>,
    name: &ServerName<'_>,
    now: UnixTime,
) -> Result<ServerCertVerified, rustls::Error> {
    let parsed = ParsedCertificate::try_from(certificate)?;
    let no_issuers = RootCertStore::empty();
    match verify_server_cert_signed_by_trust_anchor(&parsed, &no_issuers, &[], now, &[]) {
        Err(error) if !lacks_only_an_issuer(&error) => return Err(error),
        _ => verify_server_name(&parsed, name)?,
    }
    Ok(ServerCertVerified::assertion())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let is_listed = self
            .listed
            .iter()
            .any(|listed| listed == certificate.as_ref());
        if is_listed {
            return verify_listed(certificate, name, now);
        }
        match self
            .usual
            .verify_server_cert(certificate, intermediates, name, ocsp, now)
        {
            Err(error) if lacks_only_an_issuer(&error) => {
                Err(CertificateError::UnknownIssuer.into())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{
        BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd,
    };

    use super::*;

    /// `openssl req -x509` makes an authority, and other tools do not.
    const ROLES: [IsCa; 2] = [IsCa::Ca(BasicConstraints::Unconstrained), IsCa::NoCa];

    /// Valid for `k.example` during 2020.
    fn params(role: IsCa) -> CertificateParams {
        let mut params = CertificateParams::new(["k.example".to_owned()]).unwrap();
        params.is_ca = role;
        params.not_before = date_time_ymd(2020, 1, 1);
        params.not_after = date_time_ymd(2021, 1, 1);
        params
    }

    fn self_signed(params: CertificateParams) -> CertificateDer<'static> {
        params
            .self_signed(&KeyPair::generate().unwrap())
            .unwrap()
            .into()
    }

    fn accepts(listed: &[u8], shown: &CertificateDer<'_>, name: &str, year: u64) -> bool {
        let midyear = Duration::from_secs((year - 1970) * 31_557_600 + 15_000_000);
        let name = ServerName::try_from(name).unwrap();
        let config = Config::new("https://k.example".parse().unwrap());
        let config = Config::rustls_client_config(&config).unwrap();
        let verifier = Verifier::new(&[listed.to_vec()], config.crypto_provider().clone()).unwrap();
        let now = UnixTime::since_unix_epoch(midyear);
        verifier
            .verify_server_cert(shown, &[], &name, &[], now)
            .is_ok()
    }

    #[test]
    fn listed_self_signed_certificate_is_accepted() {
        for role in ROLES {
            let certificate = self_signed(params(role));
            assert!(accepts(&certificate, &certificate, "k.example", 2020));
        }
    }

    #[test]
    fn unlisted_self_signed_certificate_is_refused() {
        for role in ROLES {
            let listed = self_signed(params(role));
            let shown = self_signed(params(role));
            assert!(!accepts(&listed, &shown, "k.example", 2020));
        }
    }

    #[test]
    fn listed_certificate_must_name_the_server() {
        for role in ROLES {
            let certificate = self_signed(params(role));
            assert!(!accepts(&certificate, &certificate, "other.example", 2020));
        }
    }

    #[test]
    fn listed_certificate_must_be_within_its_dates() {
        for role in ROLES {
            let certificate = self_signed(params(role));
            assert!(!accepts(&certificate, &certificate, "k.example", 2019));
            assert!(!accepts(&certificate, &certificate, "k.example", 2021));
        }
    }

    #[test]
    fn listed_certificate_of_a_client_is_refused() {
        let mut params = params(IsCa::NoCa);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        let certificate = self_signed(params);
        assert!(!accepts(&certificate, &certificate, "k.example", 2020));
    }
}
