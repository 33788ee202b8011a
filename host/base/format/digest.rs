//! SHA-256 digests as OCI writes them.

use sha2::{Digest, Sha256};

pub(crate) fn hex(bytes: impl AsRef<[u8]>) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(bytes))
}

/// `sha256:<hex>`.
pub(crate) fn of(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", hex(bytes))
}

/// The hex part of a well-formed digest, which is safe to use as a file name.
pub(crate) fn hex_part(digest: &str) -> Option<&str> {
    let is_hex = |hex: &&str| {
        hex.len() == 64
            && hex
                .bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    digest.strip_prefix("sha256:").filter(is_hex)
}
