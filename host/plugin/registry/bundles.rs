//! Finds the signatures that are attached to a manifest.
//!
//! Anyone who may push can attach anything, so a bad referrer must not hide a good one. And when
//! the registry fails, "not signed" would be a guess, so that failure is reported.

use http::header::LINK;
use reqwest::{Response, Url};

use super::{
    Descriptor, Manifest, PublicKey, parse_json,
    repository::{Blob, Repository},
};
use crate::base::{
    error::{Error, ErrorKind, Result},
    format::digest,
};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
/// In a fallback tag, cosign lists a bundle under the type of its empty config.
const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
const MOST_PAGES: usize = 20;
const MOST_CANDIDATES: usize = 500;
const MOST_BUNDLE_BYTES: usize = 1 << 20;

/// The keys that have signed the manifest with the digest `pinned`.
pub(super) async fn signers<'k>(
    repository: &Repository<'_>,
    pinned: &str,
    keys: &'k [PublicKey],
) -> Result<Vec<&'k PublicKey>> {
    let mut search = Search {
        repository,
        pinned,
        signers: Vec::new(),
        sought: Vec::new(),
        failure: None,
    };
    for key in keys {
        let cached = repository.registry.cache.read(&cache_key(pinned, key));
        if cached.is_some_and(|bundle| key.has_signed(&bundle, pinned)) {
            search.signers.push(key);
        } else {
            search.sought.push(key);
        }
    }
    if !search.sought.is_empty() {
        search.examine(referrers(repository, pinned).await).await;
    }
    // A registry that has gained the referrers API may still hold signatures from before.
    if !search.sought.is_empty() {
        search.examine(fallback_tag(repository, pinned).await).await;
    }
    match search.failure {
        Some(failure) if search.signers.is_empty() => {
            Err(failure.within("cannot look for signatures"))
        }
        _ => Ok(search.signers),
    }
}

fn cache_key(pinned: &str, key: &PublicKey) -> String {
    format!(
        "{}-signature",
        digest::hex(format!("{pinned} {}", key.pem()))
    )
}

struct Search<'a, 'k> {
    repository: &'a Repository<'a>,
    pinned: &'a str,
    signers: Vec<&'k PublicKey>,
    sought: Vec<&'k PublicKey>,
    /// The first reason why a signature may have been missed.
    failure: Option<Error>,
}

impl Search<'_, '_> {
    async fn examine(&mut self, candidates: Result<Vec<Descriptor>>) {
        let mut candidates = candidates.unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            Vec::new()
        });
        // Those that say that they are bundles come first.
        candidates.sort_by_key(|entry| entry.artifact_type.as_deref() != Some(BUNDLE_TYPE));
        if candidates.len() > MOST_CANDIDATES {
            let too_many = format!("it has more than {MOST_CANDIDATES} possible signatures");
            self.failure
                .get_or_insert(self.repository.failure(too_many));
        }
        for candidate in candidates.iter().take(MOST_CANDIDATES) {
            match bundle_of(self.repository, &candidate.digest).await {
                Ok(Some(bundle)) => self.try_keys(&bundle),
                Ok(None) => {}
                // Altered or oversized, which is the referrer's fault and no outage.
                Err(error) if error.kind() != ErrorKind::Failed => {}
                Err(error) => {
                    self.failure.get_or_insert(error);
                }
            }
            if self.sought.is_empty() {
                return;
            }
        }
    }

    fn try_keys(&mut self, bundle: &[u8]) {
        for key in std::mem::take(&mut self.sought) {
            if key.has_signed(bundle, self.pinned) {
                self.repository
                    .registry
                    .cache
                    .write(&cache_key(self.pinned, key), bundle);
                self.signers.push(key);
            } else {
                self.sought.push(key);
            }
        }
    }
}

/// The entries of an index that may be bundles.
fn candidates_in(index: &[u8]) -> Result<Vec<Descriptor>> {
    let mut entries = parse_json::<Manifest>(index)?.manifests.unwrap_or_default();
    entries.retain(|entry| {
        matches!(
            entry.artifact_type.as_deref(),
            None | Some("" | BUNDLE_TYPE | EMPTY_TYPE)
        ) && digest::hex_part(&entry.digest).is_some()
    });
    Ok(entries)
}

async fn referrers(repository: &Repository<'_>, pinned: &str) -> Result<Vec<Descriptor>> {
    let mut candidates = Vec::new();
    let mut url = repository.url(&format!("referrers/{pinned}"))?;
    for _ in 0..MOST_PAGES {
        let response = repository.get_manifest(url).await?;
        // How registries say that they lack this API.
        if matches!(response.status().as_u16(), 400 | 404..=406 | 501) {
            return Ok(candidates);
        }
        let next = next_page(&response);
        candidates.extend(candidates_in(&repository.manifest_in(response).await?)?);
        match next {
            Some(next) if candidates.len() <= MOST_CANDIDATES => url = next,
            _ => return Ok(candidates),
        }
    }
    Err(repository.failure(format!("it has more than {MOST_PAGES} pages of referrers")))
}

/// From `Link: <URL>; rel="next"`, if that is on the same registry.
pub(super) fn next_page(response: &Response) -> Option<Url> {
    let link = response.headers().get(LINK)?.to_str().ok()?;
    let (target, _) = link.strip_prefix('<')?.split_once('>')?;
    let next = response.url().join(target).ok()?;
    (next.origin() == response.url().origin()).then_some(next)
}

async fn fallback_tag(repository: &Repository<'_>, pinned: &str) -> Result<Vec<Descriptor>> {
    match repository.manifest(&pinned.replace(':', "-")).await? {
        Some(index) => candidates_in(&index),
        None => Ok(Vec::new()),
    }
}

/// `None` if the referrer is gone, malformed or something else.
async fn bundle_of(repository: &Repository<'_>, referrer: &str) -> Result<Option<Vec<u8>>> {
    let Some(bytes) = repository.manifest(referrer).await? else {
        return Ok(None);
    };
    let layers = parse_json::<Manifest>(&bytes)
        .unwrap_or_default()
        .layers
        .unwrap_or_default();
    let is_bundle = |layer: &&Descriptor| {
        layer.media_type == BUNDLE_TYPE && digest::hex_part(&layer.digest).is_some()
    };
    let Some(layer) = layers.iter().find(is_bundle) else {
        return Ok(None);
    };
    match repository.blob(&layer.digest, MOST_BUNDLE_BYTES).await? {
        Blob::Found(bundle) => Ok(Some(bundle)),
        Blob::Missing | Blob::TooLarge => Ok(None),
    }
}
