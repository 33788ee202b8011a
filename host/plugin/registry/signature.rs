//! Verifies cosign's key-signed bundles (Sigstore bundle 0.3), offline.
//!
//! With a key there is no certificate chain or log entry to check, only one ECDSA signature over a DSSE envelope. So
//! this uses `ring`, which TLS needs anyway, and spares the binary the second crypto library of the Sigstore crates.

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde_json::Value;

use crate::base::{
    error::{Error, Result},
    format::{digest, json::Fields},
};

/// In DER, what comes before the point in every P-256 SubjectPublicKeyInfo.
const P256_PREFIX: &[u8] =
    b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// Any other predicate is an attestation, such as a scan report, and no approval.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

#[derive(Clone)]
pub(crate) struct PublicKey {
    pem: String,
    point: Vec<u8>,
}

impl PublicKey {
    pub fn parse(pem: &str) -> Result<Self> {
        let body = pem
            .split_once("-----BEGIN PUBLIC KEY-----")
            .and_then(|(_, rest)| rest.split_once("-----END"));
        let der = body.and_then(|(body, _)| {
            STANDARD
                .decode(body.split_whitespace().collect::<String>())
                .ok()
        });
        let point = der.and_then(|der| Some(der.strip_prefix(P256_PREFIX)?.to_vec()));
        let point = point.ok_or_else(|| {
            Error::usage(
                "not an ECDSA P-256 public key in PEM, as `cosign generate-key-pair` makes",
            )
        })?;
        Ok(Self {
            pem: pem.into(),
            point,
        })
    }

    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// Whether the bundle holds this key's signature of the manifest with this digest.
    pub(super) fn has_signed(&self, bundle: &[u8], manifest_digest: &str) -> bool {
        let bundle: Value = serde_json::from_slice(bundle).unwrap_or_default();
        let envelope = &bundle["dsseEnvelope"];
        let Ok(payload) = STANDARD.decode(envelope.text("payload")) else {
            return false;
        };
        let message = [
            format!(
                "DSSEv1 {} {PAYLOAD_TYPE} {} ",
                PAYLOAD_TYPE.len(),
                payload.len()
            )
            .as_bytes(),
            &payload,
        ]
        .concat();
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.point);
        let mut signatures = envelope
            .items("signatures")
            .iter()
            .filter_map(|entry| STANDARD.decode(entry.text("sig")).ok());
        if !signatures.any(|signature| key.verify(&message, &signature).is_ok()) {
            return false;
        }
        let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let is_about = |hex| {
            statement
                .items("subject")
                .iter()
                .any(|subject| subject["digest"]["sha256"] == hex)
        };
        statement["predicateType"] == SIGNATURE_PREDICATE
            && digest::hex_part(manifest_digest).is_some_and(is_about)
    }
}
