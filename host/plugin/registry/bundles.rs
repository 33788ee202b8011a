//! Finds the signatures that are attached to a manifest.

use oci_client::Reference;

use super::{PublicKey, Registry, altered};
use crate::base::{
    error::Result,
    format::{
        digest,
        json::{self, Fields},
    },
};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const MOST_BUNDLES: usize = 50;
const MOST_BUNDLE_BYTES: usize = 1 << 20;

impl Registry {
    /// The keys, in PEM, that have signed the manifest with this digest.
    pub(super) async fn signers(
        &self,
        reference: &Reference,
        pinned: &str,
        keys: &[PublicKey],
    ) -> Result<Vec<String>> {
        let cache_key = |key: &PublicKey| {
            format!(
                "{}-signature",
                digest::hex(format!("{pinned} {}", key.pem()))
            )
        };
        let is_cached = |key: &&PublicKey| {
            self.cache
                .read(&cache_key(key))
                .is_some_and(|bundle| key.has_signed(&bundle, pinned))
        };
        let known: Vec<_> = keys
            .iter()
            .filter(is_cached)
            .map(|key| key.pem().to_owned())
            .collect();
        if known.len() == keys.len() {
            return Ok(known);
        }
        let bundles = match self.bundles(reference, pinned).await {
            Err(_) if !known.is_empty() => Vec::new(),
            fetched => fetched?,
        };
        let fresh = keys.iter().filter_map(|key| {
            self.cache.write(
                &cache_key(key),
                bundles
                    .iter()
                    .find(|bundle| key.has_signed(bundle, pinned))?,
            );
            Some(key.pem().to_owned())
        });
        Ok(fresh.chain(known).collect())
    }

    /// The Sigstore bundles that refer to a manifest, by the referrers API or else by its fallback tag.
    async fn bundles(&self, reference: &Reference, pinned: &str) -> Result<Vec<Vec<u8>>> {
        let (client, _) = self.session(reference).await?;
        let at = |digest: &str| reference.clone_with_digest(digest.into());
        let mut index = client
            .pull_referrers(&at(pinned), None)
            .await
            .map(json::value_of)
            .unwrap_or_default();
        if index.items("manifests").is_empty() {
            let tag = Reference::with_tag(
                reference.registry().into(),
                reference.repository().into(),
                pinned.replace(':', "-"),
            );
            index = self
                .manifest(&tag)
                .await
                .map(|(_, index)| index)
                .unwrap_or_default();
        }
        let mut bundles = Vec::new();
        let referrers = index
            .items("manifests")
            .iter()
            .map(|entry| entry.text("digest"))
            .filter(|entry| digest::hex_part(entry).is_some());
        for referrer in referrers.take(MOST_BUNDLES) {
            let (_, manifest) = self.manifest(&at(referrer)).await?;
            if let Some(layer) = manifest
                .items("layers")
                .iter()
                .find(|layer| layer["mediaType"] == BUNDLE_TYPE)
            {
                // Anyone who may push can attach a bundle, so a bad one must not hide a good one.
                bundles.extend(
                    self.blob(
                        reference,
                        layer.text("digest"),
                        MOST_BUNDLE_BYTES,
                        altered(referrer),
                    )
                    .await
                    .ok(),
                );
            }
        }
        Ok(bundles)
    }
}
