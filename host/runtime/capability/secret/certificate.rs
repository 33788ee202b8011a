//! Keys and X.509 certificates, as pure functions. No error quotes what it was given.

use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls_pki_types::{CertificateDer, pem::PemObject};
use serde::Deserialize;
use x509_parser::{certificate::X509Certificate, parse_x509_certificate};

use crate::base::format::units::Span;

const DEFAULT_LIFE: Duration = Duration::from_secs(365 * 24 * 3600);
/// A certificate is valid from a little before now, for clocks that are behind.
const BACKDATING: Duration = Duration::from_secs(300);
const MOST_NAMES: usize = 100;
const LONGEST_NAME: usize = 253;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Algorithm {
    #[default]
    EcdsaP256,
    EcdsaP384,
    Ed25519,
}

/// What a certificate is to say.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Profile {
    common_name: String,
    organization: Option<String>,
    #[serde(default)]
    names: Vec<String>,
    valid_for: Option<Span>,
    #[serde(default)]
    is_ca: bool,
}

/// A CA, in PEM.
pub(super) struct Signer {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub(super) fn private_key(algorithm: Algorithm) -> Result<String, &'static str> {
    let key = KeyPair::generate_for(match algorithm {
        Algorithm::EcdsaP256 => &rcgen::PKCS_ECDSA_P256_SHA256,
        Algorithm::EcdsaP384 => &rcgen::PKCS_ECDSA_P384_SHA384,
        Algorithm::Ed25519 => &rcgen::PKCS_ED25519,
    });
    Ok(key
        .map_err(|_| "a key cannot be generated")?
        .serialize_pem())
}

pub(super) fn public_key(key: &[u8]) -> Result<String, &'static str> {
    Ok(read_key(key)?.public_key_pem())
}

fn read_key(pem: &[u8]) -> Result<KeyPair, &'static str> {
    KeyPair::from_pem(&String::from_utf8_lossy(pem))
        .map_err(|_| "a key is not an ECDSA, Ed25519 or RSA private key in PKCS #8 PEM")
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, &'static str> {
    let (_, certificate) = parse_x509_certificate(der).map_err(|_| "a certificate is malformed")?;
    Ok(certificate)
}

impl Profile {
    pub fn check(&self) -> Result<(), &'static str> {
        let mut texts = self
            .names
            .iter()
            .chain(&self.organization)
            .chain([&self.common_name]);
        if self.names.len() > MOST_NAMES
            || texts.any(|text| !(1..=LONGEST_NAME).contains(&text.len()))
        {
            return Err("a certificate may have 100 names, and each name 1 to 253 bytes");
        }
        self.parameters(SystemTime::now()).map(drop)
    }

    fn life(&self) -> Duration {
        self.valid_for
            .map_or(DEFAULT_LIFE, |span| Duration::from_secs(span.0.as_secs()))
    }

    fn parameters(&self, now: SystemTime) -> Result<CertificateParams, &'static str> {
        let mut parameters = CertificateParams::new(self.names.clone())
            .map_err(|_| "a certificate's names must be DNS names in ASCII, or IP addresses")?;
        let mut subject = DistinguishedName::new();
        if let Some(organization) = &self.organization {
            subject.push(DnType::OrganizationName, organization);
        }
        subject.push(DnType::CommonName, &self.common_name);
        parameters.distinguished_name = subject;
        parameters.not_before = (now - BACKDATING).into();
        parameters.not_after = (now + self.life()).into();
        parameters.serial_number = Some(rand::random::<[u8; 16]>().to_vec().into());
        parameters.use_authority_key_identifier_extension = true;
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        if self.is_ca {
            parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            parameters
                .key_usages
                .extend([KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign]);
        } else {
            parameters.is_ca = IsCa::ExplicitNoCa;
            parameters.extended_key_usages = vec![
                ExtendedKeyUsagePurpose::ServerAuth,
                ExtendedKeyUsagePurpose::ClientAuth,
            ];
        }
        Ok(parameters)
    }

    /// The first of the `earlier` texts that is still such a certificate, or else a new one.
    pub fn keep_or_issue(
        &self,
        key: &[u8],
        signer: Option<&Signer>,
        earlier: &[&[u8]],
        now: SystemTime,
    ) -> Result<String, &'static str> {
        let key = read_key(key)?;
        let parameters = self.parameters(now)?;
        let mut authority = None;
        let issued = match signer {
            None => parameters.self_signed(&key),
            Some(signer) => {
                let der = CertificateDer::from_pem_slice(&signer.certificate)
                    .map_err(|_| "the CA's certificate is not in PEM")?;
                if !parse(&der)?.is_ca() {
                    return Err("the issuer's certificate is not that of a CA");
                }
                let issuer =
                    Issuer::from_ca_cert_der(authority.insert(der), read_key(&signer.key)?)
                        .map_err(|_| "the CA's certificate cannot be used")?;
                parameters.signed_by(&key, &issuer)
            }
        };
        let issued = issued.map_err(|_| "the certificate cannot be signed")?;
        let fresh = parse(issued.der())?;
        let authority = parse(authority.as_ref().unwrap_or(issued.der()))?;
        if fresh
            .verify_signature(Some(authority.public_key()))
            .is_err()
        {
            return Err("the CA's key does not belong to its certificate");
        }
        for text in earlier {
            if let Some(pem) = first_block(text)
                && let Ok(der) = CertificateDer::from_pem_slice(pem.as_bytes())
                && let Ok(old) = parse(&der)
                && old.verify_signature(Some(authority.public_key())).is_ok()
                && self.is_as_good(&old, &fresh)
            {
                return Ok(pem);
            }
        }
        Ok(issued.pem())
    }

    fn is_as_good(&self, old: &X509Certificate<'_>, fresh: &X509Certificate<'_>) -> bool {
        let end = |one: &X509Certificate<'_>| one.validity().not_after.timestamp();
        let age = end(fresh) - end(old);
        old.subject() == fresh.subject()
            && old.issuer() == fresh.issuer()
            && old.public_key() == fresh.public_key()
            && old.extensions() == fresh.extensions()
            && age.unsigned_abs() < self.life().as_secs() / 3 * 2
    }
}

/// The first certificate of a text, without whatever else that holds.
fn first_block(text: &[u8]) -> Option<String> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let (_, rest) = str::from_utf8(text).ok()?.split_once(BEGIN)?;
    let (body, _) = rest.split_once(END)?;
    (!body.contains('-')).then(|| format!("{BEGIN}{body}{END}\n"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const DAY: Duration = Duration::from_secs(24 * 3600);

    fn key() -> Vec<u8> {
        private_key(Algorithm::default()).unwrap().into()
    }

    fn profile(options: Value) -> Profile {
        serde_json::from_value(options).unwrap()
    }

    fn new_authority() -> Signer {
        let key = key();
        let ca = profile(json!({"commonName": "ca", "isCa": true}));
        let certificate = ca
            .keep_or_issue(&key, None, &[], SystemTime::now())
            .unwrap()
            .into();
        Signer { certificate, key }
    }

    struct Leaf {
        profile: Profile,
        key: Vec<u8>,
        signer: Signer,
        pem: String,
    }

    impl Leaf {
        fn new() -> Self {
            let mut leaf = Self {
                profile: profile(json!({"commonName": "a", "names": ["a.test", "10.0.0.1"]})),
                key: key(),
                signer: new_authority(),
                pem: String::new(),
            };
            leaf.pem = leaf.after(Duration::ZERO).unwrap();
            leaf
        }

        fn after(&self, time: Duration) -> Result<String, &'static str> {
            let earlier = [self.pem.as_bytes()];
            self.profile.keep_or_issue(
                &self.key,
                Some(&self.signer),
                &earlier,
                SystemTime::now() + time,
            )
        }
    }

    #[test]
    fn certificate_is_kept_for_two_thirds_of_its_life() {
        let leaf = Leaf::new();
        assert_eq!(leaf.after(240 * DAY).unwrap(), leaf.pem);
        assert_ne!(leaf.after(245 * DAY).unwrap(), leaf.pem);
    }

    #[test]
    fn certificate_is_issued_anew_for_another_name_key_or_authority() {
        let changes: [fn(&mut Leaf); 3] = [
            |leaf| leaf.profile.names.push("b.test".into()),
            |leaf| leaf.key = key(),
            |leaf| leaf.signer = new_authority(),
        ];
        for change in changes {
            let mut leaf = Leaf::new();
            change(&mut leaf);
            assert_ne!(leaf.after(DAY).unwrap(), leaf.pem);
        }
    }

    #[test]
    fn key_that_is_stored_beside_a_certificate_is_not_kept_with_it() {
        let mut leaf = Leaf::new();
        let alone = leaf.pem.clone();
        leaf.pem.push_str(str::from_utf8(&leaf.key).unwrap());
        assert_eq!(leaf.after(DAY).unwrap(), alone);
    }

    #[test]
    fn authority_with_the_wrong_key_is_refused() {
        let mut leaf = Leaf::new();
        leaf.signer.key = key();
        assert!(leaf.after(DAY).unwrap_err().contains("does not belong"));
    }
}
