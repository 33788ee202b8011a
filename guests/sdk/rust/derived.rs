//! Secret values that are made of others. They are worked out when they are written, so store each
//! generated part first, or in the same write.

use std::time::Duration;

use serde_json::json;

use crate::{
    Result,
    bindings::derive as host,
    object::{millis, options},
    secret::Secret,
};

/// One piece of a joined value. It is made from a `&str` or a `&Secret`, by `into()`.
#[derive(Clone, Copy, Debug)]
pub enum Part<'a> {
    /// Text that is no secret.
    Text(&'a str),
    /// A secret value.
    Secret(&'a Secret),
}

impl<'a> From<&'a str> for Part<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a Secret> for Part<'a> {
    fn from(secret: &'a Secret) -> Self {
        Self::Secret(secret)
    }
}

/// The kinds of private key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Algorithm {
    /// ECDSA on P-256.
    #[default]
    EcdsaP256,
    /// ECDSA on P-384.
    EcdsaP384,
    /// Ed25519.
    Ed25519,
}

/// What a certificate is to say, and who signs it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Certificate<'a> {
    /// The subject's name.
    pub common_name: &'a str,
    /// The subject's organization.
    pub organization: Option<&'a str>,
    /// DNS names and IP addresses.
    pub names: &'a [&'a str],
    /// By default a year.
    pub valid_for: Option<Duration>,
    /// Whether it may sign others.
    pub is_ca: bool,
    /// A CA's certificate and key. Without them the subject's own key signs.
    pub issuer: Option<(&'a Secret, &'a Secret)>,
}

#[track_caller]
fn joined(parts: &[Part<'_>], encoding: Option<&str>) -> Result<Secret> {
    let mut raw = Vec::new();
    for part in parts {
        raw.push(match part {
            Part::Text(text) => host::Part::Text(text.to_string()),
            Part::Secret(secret) => host::Part::Handle(&secret.0),
        });
    }
    Ok(Secret(host::join(
        &raw,
        &options(json!({"encoding": encoding})),
    )?))
}

impl Secret {
    /// Text that is no secret, such as a user's name, as the data of a Secret.
    #[track_caller]
    pub fn text(text: &str) -> Result<Self> {
        joined(&[text.into()], None)
    }

    /// The parts one after another.
    #[track_caller]
    pub fn join(parts: &[Part<'_>]) -> Result<Self> {
        joined(parts, None)
    }

    /// This value as it may stand in any part of a URL.
    #[track_caller]
    pub fn url_encoded(&self) -> Result<Self> {
        joined(&[self.into()], Some("url"))
    }

    /// This value in base64.
    #[track_caller]
    pub fn base64(&self) -> Result<Self> {
        joined(&[self.into()], Some("base64"))
    }

    /// `USER:BCRYPT`, with this value as the password.
    #[track_caller]
    pub fn htpasswd<'a>(&'a self, user: impl Into<Part<'a>>) -> Result<Self> {
        joined(&[user.into(), self.into()], Some("htpasswd"))
    }

    /// A private key in PEM. A Secret that already has one keeps it.
    #[track_caller]
    pub fn private_key(algorithm: Algorithm) -> Result<Self> {
        Ok(Self(host::private_key(&options(
            json!({"algorithm": algorithm}),
        ))?))
    }

    /// The public half of this private key.
    #[track_caller]
    pub fn public_key(&self) -> Result<Self> {
        Ok(Self(host::public_key(&self.0, "")?))
    }

    /// A certificate for this private key. [`Secret::reveal`] gives it, with no grant.
    #[track_caller]
    pub fn certificate(&self, wanted: &Certificate<'_>) -> Result<Self> {
        let given = options(json!({
            "commonName": wanted.common_name,
            "organization": wanted.organization,
            "names": wanted.names,
            "validFor": wanted.valid_for.map(millis),
            "isCa": wanted.is_ca,
        }));
        let issuer = wanted
            .issuer
            .map(|(certificate, key)| (&certificate.0, &key.0));
        Ok(Self(host::certificate(&self.0, issuer, &given)?))
    }
}
