//! Charts in OCI registries, as `helm push` stores them.

use std::fmt;

use oci_client::Reference;
use serde::Deserialize;

use super::{
    Descriptor, Manifest, PublicKey, Registry, SCHEME, bundles, parse_json, parse_reference,
    repository::{Blob, Repository},
    version_of,
};
use crate::base::{
    error::{Error, Result},
    format::digest,
    limits::{Limit, Limits},
    net::Reach,
    share::Meter,
};

/// Helm's layer, that of its early versions, and Flux's for manifests.
const ARCHIVE_TYPES: [&str; 3] = [
    "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
    "application/tar+gzip",
    "application/vnd.cncf.flux.content.v1.tar+gzip",
];
const MOST_PAGES: usize = 200;

/// `oci://REF`, which need not name a version.
pub(crate) struct ChartReference {
    reference: Reference,
    is_versioned: bool,
    /// Bounds the other hosts that the registry sends a client to.
    reach: Reach,
}

#[derive(Deserialize)]
struct TagList {
    tags: Option<Vec<String>>,
}

impl ChartReference {
    /// Fails if it is out of reach.
    pub fn parse(text: &str, reach: &Reach) -> Result<Self> {
        let last = text.rsplit('/').next().unwrap_or_default();
        let chart = Self {
            reference: parse_reference(&text.replace('+', "_"))?,
            is_versioned: last.contains([':', '@']),
            reach: reach.clone(),
        };
        reach.check(&chart.repository())?;
        Ok(chart)
    }

    fn open<'a>(&'a self, registry: &'a Registry) -> Repository<'a> {
        let mut repository = Repository::new(registry, &self.reference, "pull");
        repository.reach = self.reach.clone();
        repository
    }

    pub fn is_versioned(&self) -> bool {
        self.is_versioned
    }

    /// A tag cannot hold `+`, so Helm writes `_` for it.
    pub fn set_version(&mut self, version: &str) {
        let registry = self.reference.registry().into();
        let repository = self.reference.repository().into();
        self.reference = Reference::with_tag(registry, repository, version.replace('+', "_"));
        self.is_versioned = true;
    }

    /// Without a version.
    pub fn repository(&self) -> String {
        format!(
            "{SCHEME}{}/{}",
            self.reference.registry(),
            self.reference.repository()
        )
    }
}

impl fmt::Display for ChartReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_versioned {
            return write!(f, "{SCHEME}{}", self.reference);
        }
        f.write_str(&self.repository())
    }
}

impl Manifest {
    fn archive(&self) -> Option<&Descriptor> {
        let mut layers = self.layers.iter().flatten();
        layers.find(|layer| ARCHIVE_TYPES.contains(&&*layer.media_type))
    }
}

impl Registry {
    /// Whether the registry has a chart there, as far as it tells.
    pub async fn holds_chart(&self, text: &str) -> bool {
        let Ok(chart) = ChartReference::parse(text, &Reach::default()) else {
            return false;
        };
        let repository = chart.open(self);
        match repository.manifest(version_of(&chart.reference)).await {
            Ok(Some(bytes)) => {
                parse_json::<Manifest>(&bytes).is_ok_and(|it| it.archive().is_some())
            }
            // A chart has no tag `latest`.
            Ok(None) if !chart.is_versioned => self.chart_versions(&chart).await.is_ok(),
            _ => false,
        }
    }

    /// The repository's tags, as versions.
    pub async fn chart_versions(&self, chart: &ChartReference) -> Result<Vec<String>> {
        let repository = chart.open(self);
        let mut versions = Vec::new();
        let mut url = repository.url("tags/list")?;
        for _ in 0..MOST_PAGES {
            let response = repository
                .send(reqwest::Request::new(http::Method::GET, url))
                .await?;
            let next = bundles::next_page(&response);
            let page: TagList = parse_json(&repository.manifest_in(response).await?)?;
            versions.extend(page.tags.iter().flatten().map(|tag| tag.replace('_', "+")));
            match next {
                Some(next) => url = next,
                None => return Ok(versions),
            }
        }
        Err(repository.failure(format!("its tags run to more than {MOST_PAGES} pages")))
    }

    /// The chart's archive. With a key, it must be signed by that.
    pub async fn pull_chart(
        &self,
        chart: &ChartReference,
        key: Option<&PublicKey>,
        limits: &Limits,
        meter: &Meter,
    ) -> Result<Vec<u8>> {
        let repository = chart.open(self);
        let version = version_of(&chart.reference);
        let Some(bytes) = repository.manifest(version).await? else {
            return Err(repository.failure(format!("{version} is unknown to the registry")));
        };
        let manifest: Manifest = parse_json(&bytes)?;
        let Some(archive) = manifest.archive() else {
            let error = Error::usage(format!("{chart} is no chart"));
            return Err(match manifest.component() {
                Some(_) => error.hint("it is a plugin, which `host run` runs"),
                None => error,
            });
        };
        if let Some(key) = key {
            let pinned = digest::of(&bytes);
            let signers = bundles::signers(&repository, &pinned, std::slice::from_ref(key));
            if signers.await?.is_empty() {
                return Err(
                    Error::denied(format!("{chart} has no valid signature by this key"))
                        .hint("sign it with `cosign sign --key KEY REPOSITORY@DIGEST`"),
                );
            }
        }
        let Descriptor { digest, size, .. } = archive;
        limits.check(Limit::FileBytes, *size)?;
        meter.add(*size)?;
        match repository.blob(digest, *size).await? {
            Blob::Found(bytes) => Ok(bytes),
            Blob::TooLarge => {
                Err(repository.failure("the archive is larger than its manifest says"))
            }
            Blob::Missing => Err(repository.failure(format!("the archive {digest} is missing"))),
        }
    }
}
