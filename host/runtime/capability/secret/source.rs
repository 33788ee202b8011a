//! What a handle stands for: bytes, or how to work them out when they are written.

use std::sync::Arc;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretSlice};

use super::{certificate::Profile, encoding::Encoding};
use crate::k8s::Target;

/// A derived value shares its parts with their handles, and so sees what those turn out to keep.
pub(super) type SecretValue = Arc<Source>;

pub(super) enum Source {
    Input {
        pointer: String,
        bytes: SecretSlice<u8>,
    },
    Stored {
        secret: Target,
        bytes: SecretSlice<u8>,
    },
    Plugin(SecretSlice<u8>),
    /// It is no secret.
    Text(String),
    /// It yields to what a Secret already has under its key.
    Keepable {
        /// The pointer of an input that is marked as unchanged. `None` for a generated value.
        input: Option<String>,
        state: Mutex<Keeping>,
    },
    Joined {
        parts: Vec<SecretValue>,
        encoding: Option<Encoding>,
    },
    PublicKey(SecretValue),
    Certificate(Certificate),
}

/// What is known of a value that yields.
#[derive(Default)]
pub(super) struct Keeping {
    pub bytes: Option<SecretSlice<u8>>,
    /// The Secret that holds it.
    pub home: Option<Target>,
    /// Whether the plugin may not copy it out of that Secret.
    pub is_confined: bool,
}

pub(super) struct Certificate {
    pub profile: Profile,
    pub key: SecretValue,
    pub issuer: Option<Authority>,
    /// In PEM, as it was last written or read.
    pub issued: Mutex<Option<String>>,
}

pub(super) struct Authority {
    pub certificate: SecretValue,
    pub key: SecretValue,
}

impl Source {
    pub fn generated(bytes: Vec<u8>) -> Self {
        let state = Keeping {
            bytes: Some(bytes.into()),
            ..Keeping::default()
        };
        Self::Keepable {
            input: None,
            state: Mutex::new(state),
        }
    }

    /// The values that it is made of directly.
    pub fn parts(&self) -> Vec<&SecretValue> {
        match self {
            Self::Joined { parts, .. } => parts.iter().collect(),
            Self::PublicKey(key) => vec![key],
            Self::Certificate(Certificate { key, issuer, .. }) => match issuer {
                Some(issuer) => vec![key, &issuer.certificate, &issuer.key],
                None => vec![key],
            },
            _ => Vec::new(),
        }
    }

    /// How many values it is made of, itself included.
    pub fn pieces(&self) -> usize {
        1 + self.parts().iter().map(|part| part.pieces()).sum::<usize>()
    }

    /// The bytes that it keeps in memory.
    pub fn size(&self) -> usize {
        match self {
            Self::Input { bytes, .. } | Self::Stored { bytes, .. } | Self::Plugin(bytes) => {
                bytes.expose_secret().len()
            }
            Self::Text(text) => text.len(),
            Self::Keepable { state, .. } => {
                let state = state.lock();
                state
                    .bytes
                    .as_ref()
                    .map_or(0, |bytes| bytes.expose_secret().len())
            }
            _ => self.parts().iter().map(|part| part.size()).sum(),
        }
    }

    /// Whether nothing about it is secret.
    pub fn is_public(&self) -> bool {
        match self {
            Self::Text(_) | Self::Certificate(_) => true,
            Self::Joined { parts, .. } => parts.iter().all(|part| part.is_public()),
            _ => false,
        }
    }

    /// Whether writing it depends on what the Secret holds now.
    pub fn depends_on_stored(&self) -> bool {
        match self {
            Self::Keepable { .. } | Self::Certificate(_) => true,
            Self::Joined {
                encoding: Some(Encoding::Htpasswd),
                ..
            } => true,
            _ => self.parts().iter().any(|part| part.depends_on_stored()),
        }
    }

    /// Whether it holds a value that the plugin has no right to use.
    pub fn is_confined(&self) -> bool {
        match self {
            Self::Keepable { state, .. } => state.lock().is_confined,
            _ => self.parts().iter().any(|part| part.is_confined()),
        }
    }
}
