//! Bounds the addresses that files are fetched from.

use std::sync::Arc;

use reqwest::{Url, redirect};

use crate::base::error::{Error, Result};

const MOST_REDIRECTS: usize = 10;

type Judge = dyn Fn(&str) -> bool + Send + Sync;

/// The addresses that may be asked. By default that is all of them, and local paths too.
#[derive(Clone, Default)]
pub(crate) struct Reach(Option<Arc<Judge>>);

/// A URL without the parts that may hold credentials.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

impl Reach {
    /// No local path, and only what `allows` agrees to. That is given a URL as [`shown`] writes it,
    /// or `oci://REGISTRY/REPOSITORY`.
    pub fn only(allows: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(allows)))
    }

    pub fn is_bounded(&self) -> bool {
        self.0.is_some()
    }

    pub fn check(&self, address: &str) -> Result<()> {
        if self.0.as_ref().is_none_or(|allows| allows(address)) {
            return Ok(());
        }
        Err(Error::denied(format!(
            "{address} is not among the policy's fileSources"
        )))
    }

    /// Follows redirects that keep TLS, and that stay in reach or at the origin of `trusted`. The
    /// library itself keeps credentials from another host or port.
    pub fn redirects(&self, trusted: Option<Url>) -> redirect::Policy {
        let reach = self.clone();
        redirect::Policy::custom(move |attempt| {
            let next = attempt.url();
            let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
            let is_trusted = trusted
                .as_ref()
                .is_some_and(|url| url.origin() == next.origin());
            if attempt.previous().len() > MOST_REDIRECTS {
                return attempt.error("it redirects too often");
            }
            if was_secure && next.scheme() != "https" {
                return attempt.error("it redirects to an address without TLS");
            }
            match reach.check(&shown(next)) {
                Err(refusal) if !is_trusted => attempt.error(refusal),
                _ => attempt.follow(),
            }
        })
    }

    /// The refusal that ended a request at a redirect, if that is why it failed.
    pub fn refusal_in(error: &reqwest::Error) -> Option<Error> {
        std::error::Error::source(error)?.downcast_ref().cloned()
    }
}
