//! Private keys: making them, their PEM forms, and signing.

use chacha20::ChaCha20Rng;

use super::{
    der::{bits, der, elements, explicit, from_pem, octets, oid, sequence, to_pem},
    random,
};
use crate::{Error, Result, fail};
use p256::{ecdsa::signature::Signer, elliptic_curve::Generate};
use rsa::{
    BoxedUint,
    traits::{PrivateKeyParts, PublicKeyParts},
};
use sha2::{Digest, Sha256};

const RSA: &[u64] = &[1, 2, 840, 113549, 1, 1, 1];
const RSA_WITH_SHA256: &[u64] = &[1, 2, 840, 113549, 1, 1, 11];
const ELLIPTIC: &[u64] = &[1, 2, 840, 10045, 2, 1];
const P256: &[u64] = &[1, 2, 840, 10045, 3, 1, 7];
const ECDSA_WITH_SHA256: &[u64] = &[1, 2, 840, 10045, 4, 3, 2];
const ED25519: &[u64] = &[1, 3, 101, 112];

pub(super) enum Key {
    Rsa(Box<rsa::PrivateKey>),
    Ecdsa(p256::ecdsa::SigningKey),
    Ed25519(Box<ed25519_dalek::SigningKey>),
}

/// What `genPrivateKey` gives.
pub(super) fn generate_pem(kind: &str, random: &mut ChaCha20Rng) -> Result<String> {
    let key = match kind {
        "" | "rsa" => Key::generate_rsa(random, 4096)?,
        "ecdsa" => Key::Ecdsa(Generate::generate_from_rng(random)),
        "ed25519" => Key::ed25519(&random::bytes(random)),
        "dsa" => return Ok(generate_dsa_pem(random)),
        _ => return Ok(format!("Unknown type {kind}")),
    };
    Ok(key.to_pem())
}

/// Nothing signs with DSA any more, so it is no [`Key`].
fn generate_dsa_pem(random: &mut ChaCha20Rng) -> String {
    let size = dsa::KeySize::DSA_2048_256;
    let Ok(group) = dsa::Components::try_generate_from_rng_with_key_size(random, size);
    let Ok(key) = dsa::SigningKey::try_generate_from_rng_with_components(random, group.clone());
    let public = key.verifying_key().y();
    let numbers: [&BoxedUint; 5] = [group.p(), group.q(), group.g(), public, key.x()];
    to_pem("DSA PRIVATE KEY", &versioned_numbers(&numbers))
}

impl Key {
    pub fn generate_rsa(random: &mut ChaCha20Rng, bits: usize) -> Result<Self> {
        match rsa::PrivateKey::new(random, bits) {
            Ok(key) => Ok(Self::Rsa(Box::new(key))),
            Err(error) => fail!("cannot make an RSA key: {error}"),
        }
    }

    fn ed25519(secret: &[u8; 32]) -> Self {
        Self::Ed25519(Box::new(secret.into()))
    }

    pub fn from_pem(text: &[u8]) -> Result<Self> {
        let key = from_pem(text).and_then(|(label, der)| match label.as_str() {
            "RSA PRIVATE KEY" => Self::from_pkcs1(&der),
            "EC PRIVATE KEY" => Self::from_sec1(&der),
            "PRIVATE KEY" => Self::from_pkcs8(&der),
            _ => None,
        });
        key.ok_or_else(|| Error::new("the private key is no RSA, P-256 or Ed25519 key in PEM"))
    }

    fn from_pkcs1(der: &[u8]) -> Option<Self> {
        let number = |der: &Vec<u8>| {
            let (bytes, _) = yasna::parse_der(der, |it| it.read_bigint_bytes()).ok()?;
            let start = bytes.iter().take_while(|byte| **byte == 0).count();
            Some(BoxedUint::from_be_slice_vartime(&bytes[start..]))
        };
        let numbers: Option<Vec<BoxedUint>> = elements(der)?.iter().skip(1).map(number).collect();
        let [n, e, d, p, q, ..] = <[BoxedUint; 8]>::try_from(numbers?).ok()?;
        let key = rsa::PrivateKey::from_components(n, e, d, vec![p, q]).ok()?;
        Some(Self::Rsa(Box::new(key)))
    }

    fn from_sec1(der: &[u8]) -> Option<Self> {
        let secret: [u8; 32] = octets(elements(der)?.get(1)?)?.try_into().ok()?;
        Some(Self::Ecdsa(
            p256::ecdsa::SigningKey::from_slice(&secret).ok()?,
        ))
    }

    fn from_pkcs8(der: &[u8]) -> Option<Self> {
        let parts = elements(der)?;
        let algorithm = elements(parts.get(1)?)?;
        let algorithm = yasna::parse_der(algorithm.first()?, |it| it.read_oid()).ok()?;
        let inner = octets(parts.get(2)?)?;
        match algorithm.components().as_slice() {
            RSA => Self::from_pkcs1(&inner),
            ELLIPTIC => Self::from_sec1(&inner),
            ED25519 => Some(Self::ed25519(&octets(&inner)?.try_into().ok()?)),
            _ => None,
        }
    }

    pub fn to_pem(&self) -> String {
        match self {
            Self::Rsa(key) => {
                let coefficient = key.crt_coefficient();
                let mut numbers: Vec<&BoxedUint> = vec![key.n(), key.e(), key.d()];
                numbers.extend(key.primes().iter().map(|prime| &**prime));
                numbers.extend(
                    [key.dp(), key.dq(), coefficient.as_ref()]
                        .into_iter()
                        .flatten(),
                );
                to_pem("RSA PRIVATE KEY", &versioned_numbers(&numbers))
            }
            Self::Ecdsa(key) => {
                let parts = [
                    der(|it| it.write_u8(1)),
                    der(|it| it.write_bytes(&key.to_bytes())),
                    explicit(0, &oid(P256)),
                    explicit(1, &bits(&self.public_bytes())),
                ];
                to_pem("EC PRIVATE KEY", &sequence(&parts))
            }
            Self::Ed25519(key) => {
                let secret = der(|it| it.write_bytes(key.as_bytes()));
                let parts = [
                    der(|it| it.write_u8(0)),
                    sequence(&[oid(ED25519)]),
                    der(|it| it.write_bytes(&secret)),
                ];
                to_pem("PRIVATE KEY", &sequence(&parts))
            }
        }
    }

    pub fn public_bytes(&self) -> Vec<u8> {
        match self {
            Self::Rsa(key) => sequence(&[integer(key.n()), integer(key.e())]),
            Self::Ecdsa(key) => key.verifying_key().to_sec1_point(false).as_bytes().to_vec(),
            Self::Ed25519(key) => key.verifying_key().as_bytes().to_vec(),
        }
    }

    /// The public key with its algorithm, as a certificate holds it.
    pub fn public_info(&self) -> Vec<u8> {
        let algorithm = match self {
            Self::Rsa(_) => sequence(&[oid(RSA), der(|it| it.write_null())]),
            Self::Ecdsa(_) => sequence(&[oid(ELLIPTIC), oid(P256)]),
            Self::Ed25519(_) => sequence(&[oid(ED25519)]),
        };
        sequence(&[algorithm, bits(&self.public_bytes())])
    }

    pub fn signature_algorithm(&self) -> Vec<u8> {
        match self {
            Self::Rsa(_) => sequence(&[oid(RSA_WITH_SHA256), der(|it| it.write_null())]),
            Self::Ecdsa(_) => sequence(&[oid(ECDSA_WITH_SHA256)]),
            Self::Ed25519(_) => sequence(&[oid(ED25519)]),
        }
    }

    pub fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Rsa(key) => key
                .pkcs1v15_sign_prehash::<Sha256>(&Sha256::digest(message))
                .map_err(|error| Error::new(format!("cannot sign: {error}"))),
            Self::Ecdsa(key) => {
                let signature: p256::ecdsa::Signature = key.sign(message);
                let (r, s) = signature.split_bytes();
                Ok(sequence(
                    &[r, s].map(|it| der(|out| out.write_bigint_bytes(&it, true))),
                ))
            }
            Self::Ed25519(key) => Ok(key.sign(message).to_bytes().to_vec()),
        }
    }
}

fn integer(number: &BoxedUint) -> Vec<u8> {
    der(|it| it.write_bigint_bytes(&number.to_be_bytes(), true))
}

fn versioned_numbers(numbers: &[&BoxedUint]) -> Vec<u8> {
    let mut parts = vec![der(|it| it.write_u8(0))];
    parts.extend(numbers.iter().map(|number| integer(number)));
    sequence(&parts)
}
