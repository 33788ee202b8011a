//! Verifies cosign's key-signed bundles (Sigstore bundle 0.3), offline.
//!
//! With a key there is no certificate chain or log entry to check, only one ECDSA signature over a
//! DSSE envelope. So this uses `ring`, which TLS needs anyway, and spares the binary the second
//! crypto library of the Sigstore crates.

use base64::{Engine, engine::general_purpose::STANDARD};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use rustls_pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde::Deserialize;

use crate::base::{
    error::{Error, Result},
    format::digest,
};

/// In DER, what comes before the point in every P-256 SubjectPublicKeyInfo.
const P256_PREFIX: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\
    \x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
/// Any other predicate is an attestation, such as a scan report, and no approval.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: Envelope,
}

#[derive(Deserialize)]
struct Envelope {
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Deserialize)]
struct Signature {
    sig: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    predicate_type: String,
    subject: Vec<Subject>,
}

#[derive(Deserialize)]
struct Subject {
    digest: Digests,
}

#[derive(Deserialize)]
struct Digests {
    sha256: Option<String>,
}

#[derive(Clone)]
pub(crate) struct PublicKey {
    pem: String,
    point: Vec<u8>,
}

impl PublicKey {
    pub fn parse(pem: &str) -> Result<Self> {
        let der = SubjectPublicKeyInfoDer::from_pem_slice(one_part_a_line(pem).as_bytes()).ok();
        let Some(point) = der.as_ref().and_then(|der| der.strip_prefix(P256_PREFIX)) else {
            return Err(Error::usage(
                "not an ECDSA P-256 public key in PEM, as `cosign generate-key-pair` makes",
            ));
        };
        Ok(Self {
            pem: pem.into(),
            point: point.into(),
        })
    }

    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// Whether the bundle holds this key's signature of the manifest with this digest.
    pub(super) fn has_signed(&self, bundle: &[u8], manifest_digest: &str) -> bool {
        let Some(statement) = self.signed_statement(bundle) else {
            return false;
        };
        let Some(wanted) = digest::hex_part(manifest_digest) else {
            return false;
        };
        let is_about_it = |subject: &Subject| subject.digest.sha256.as_deref() == Some(wanted);
        statement.predicate_type == SIGNATURE_PREDICATE && statement.subject.iter().any(is_about_it)
    }

    fn signed_statement(&self, bundle: &[u8]) -> Option<Statement> {
        let envelope = serde_json::from_slice::<Bundle>(bundle).ok()?.dsse_envelope;
        let payload = STANDARD.decode(envelope.payload).ok()?;
        let header = format!(
            "DSSEv1 {} {PAYLOAD_TYPE} {} ",
            PAYLOAD_TYPE.len(),
            payload.len()
        );
        let message = [header.as_bytes(), &payload].concat();
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.point);
        for signature in envelope.signatures {
            if let Ok(signature) = STANDARD.decode(signature.sig)
                && key.verify(&message, &signature).is_ok()
            {
                return serde_json::from_slice(&payload).ok();
            }
        }
        None
    }
}

/// A key in a policy may be indented, or folded into one line by YAML. PEM allows neither.
fn one_part_a_line(pem: &str) -> String {
    pem.replace("-----BEGIN", "\n-----BEGIN")
        .replace("-----END", "\n-----END")
        .replace("KEY-----", "KEY-----\n")
}

#[cfg(test)]
mod tests {
    use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384};

    use super::*;

    #[test]
    fn key_may_be_indented_or_folded() {
        let pair = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
        for line_break in ["\n", "\r\n", "\n    ", " "] {
            let pem = format!(
                "\u{feff}{}",
                pair.public_key_pem().replace('\n', line_break)
            );
            assert_eq!(PublicKey::parse(&pem).unwrap().point, pair.public_key_raw());
        }
    }

    #[test]
    fn key_on_another_curve_is_refused() {
        let pair = KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384).unwrap();
        assert!(PublicKey::parse(&pair.public_key_pem()).is_err());
    }
}
