//! Works out the bytes of a value, for one write or one reveal.

use std::time::SystemTime;

use secrecy::ExposeSecret;

use super::{
    CallState,
    certificate::{self, Signer},
    encoding::Encoding,
    source::{Authority, Certificate, Source},
};
use crate::{
    base::{
        error::{ApiError, CallResult, Fault, reason},
        format::json,
        limits::Limit,
    },
    k8s::Target,
};

/// The plugin cannot be interrupted while the host works, so one call's work is bounded.
const MOST_PIECES: usize = 10_000;
const MOST_HASHES_AND_SIGNATURES: usize = 32;

pub(super) struct Resolver<'a> {
    call: &'a CallState,
    /// The Secret that is being written. `None` for a reveal.
    destination: Option<&'a Target>,
    pieces: usize,
    hashes_and_signatures: usize,
}

pub(super) fn invalid(why: &str) -> Fault {
    ApiError::invalid_call(why).into()
}

impl<'a> Resolver<'a> {
    pub fn new(call: &'a CallState, destination: Option<&'a Target>) -> Self {
        Self {
            call,
            destination,
            pieces: 0,
            hashes_and_signatures: 0,
        }
    }

    /// `stored` is what the destination has under the value's key.
    pub fn bytes(&mut self, source: &Source, stored: &[u8]) -> CallResult<Vec<u8>> {
        match source {
            Source::Text(text) => Ok(text.clone().into()),
            Source::Joined { parts, encoding } => {
                let joined = self.join(parts, *encoding, stored)?;
                // What the redactor knows, a plugin can test a guess against.
                if !source.is_public()
                    && !source.is_confined()
                    && *encoding != Some(Encoding::Htpasswd)
                {
                    self.call.gate().context().reporter.redactor.learn(&joined);
                }
                Ok(joined)
            }
            Source::PublicKey(key) => {
                self.count_costly()?;
                Ok(certificate::public_key(&self.given(key)?)
                    .map_err(invalid)?
                    .into())
            }
            Source::Certificate(wanted) => Ok(self.certificate(wanted, stored)?.into()),
            _ => {
                self.check_may_leave(source)?;
                self.given(source)
            }
        }
    }

    fn join(
        &mut self,
        parts: &[impl AsRef<Source>],
        encoding: Option<Encoding>,
        stored: &[u8],
    ) -> CallResult<Vec<u8>> {
        self.pieces += parts.len();
        if self.pieces > MOST_PIECES {
            return Err(invalid("one write may join 10,000 pieces"));
        }
        let mut resolved = Vec::new();
        let mut size = 0;
        for part in parts {
            let bytes = self.bytes(part.as_ref(), stored)?;
            size += bytes.len();
            self.call.limits().check(Limit::ValueSize, size)?;
            resolved.push(bytes);
        }
        let Some(encoding) = encoding else {
            return Ok(resolved.concat());
        };
        if encoding == Encoding::Htpasswd {
            self.count_costly()?;
        }
        encoding.encode(&resolved, stored).map_err(invalid)
    }

    fn count_costly(&mut self) -> CallResult<()> {
        self.hashes_and_signatures += 1;
        if self.hashes_and_signatures > MOST_HASHES_AND_SIGNATURES {
            return Err(invalid(
                "one write may make 32 hashes, public keys and certificates",
            ));
        }
        Ok(())
    }

    fn check_may_leave(&self, source: &Source) -> CallResult<()> {
        let Source::Keepable { state, .. } = source else {
            return Ok(());
        };
        let state = state.lock();
        if !state.is_confined || state.home.as_ref() == self.destination {
            return Ok(());
        }
        let into = self
            .destination
            .map_or(String::new(), |secret| format!(" into {secret}"));
        Err(invalid(&format!(
            "copying a kept value{into} needs `use` on the Secret that holds it"
        )))
    }

    /// The bytes of a value that is not derived.
    fn given(&self, source: &Source) -> CallResult<Vec<u8>> {
        let (input, state) = match source {
            Source::Input { bytes, .. } | Source::Stored { bytes, .. } | Source::Plugin(bytes) => {
                return Ok(bytes.expose_secret().into());
            }
            Source::Keepable { input, state } => (input, state.lock()),
            _ => return Err(invalid("a key cannot be a derived value")),
        };
        match (&state.bytes, input) {
            (Some(bytes), _) if state.home.is_some() => Ok(bytes.expose_secret().into()),
            (_, Some(pointer)) => Err(self.unchanged(pointer).into()),
            _ => Err(invalid(
                "a generated value must be stored before what is made of it, or in the same write\n\
                 only then is it known whether an earlier one is kept",
            )),
        }
    }

    pub fn unchanged(&self, pointer: &str) -> ApiError {
        let lack = match self.destination {
            Some(secret) => format!("{secret} does not hold it"),
            None => "its value is needed".into(),
        };
        let message = format!(
            "input {} is marked as unchanged, but {lack}\ngive its value again",
            json::dotted(pointer)
        );
        ApiError::new(reason::INVALID_INPUT, message)
    }

    fn certificate(&mut self, wanted: &Certificate, stored: &[u8]) -> CallResult<String> {
        self.count_costly()?;
        let signer = wanted
            .issuer
            .as_ref()
            .map(|issuer| self.signer(issuer))
            .transpose()?;
        let key = self.given(&wanted.key)?;
        let mut issued = wanted.issued.lock();
        let earlier = [stored, issued.as_deref().unwrap_or_default().as_bytes()];
        let pem = wanted
            .profile
            .keep_or_issue(&key, signer.as_ref(), &earlier, SystemTime::now());
        Ok(issued.insert(pem.map_err(invalid)?).clone())
    }

    fn signer(&mut self, issuer: &Authority) -> CallResult<Signer> {
        let key = self.given(&issuer.key)?;
        let home = match &*issuer.key {
            Source::Stored { secret, .. } => Some(secret.clone()),
            Source::Keepable { state, .. } => state.lock().home.clone(),
            _ => None,
        };
        if let Some(secret) = home {
            self.call.gate().sign_with(&secret)?;
        }
        let certificate = self.bytes(&issuer.certificate, &[])?;
        Ok(Signer { certificate, key })
    }
}
