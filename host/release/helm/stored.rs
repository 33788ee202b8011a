//! A release as Helm 3 and 4 store it: one Secret for each revision.
//!
//! Whoever can edit the namespace can forge these, so they are input, and never authority.

use std::io::Read;

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    base::{
        error::{CallResult, Error, Result},
        format::{json::Fields, yaml},
    },
    gate::HostGate,
    k8s::{Request, Target, written},
};

/// A Secret holds 1 MiB, and a real release packs to no less than a fiftieth.
const MOST_BYTES: u64 = 64 << 20;
const MOST_VALUES: usize = 2_000_000;

pub(crate) struct HelmRelease {
    /// Oldest first.
    pub(super) revisions: Vec<HelmRevision>,
    /// Of the revision that is deployed or, if none is, of the newest.
    pub(super) chart: String,
    /// What the user gave that revision.
    pub values: Map<String, Value>,
    /// Those of that revision, and of any that failed after it.
    pub(super) members: Vec<Target>,
    pub(super) hooks: Vec<Target>,
}

pub(super) struct HelmRevision {
    pub secret: Target,
    pub uid: String,
    pub number: u32,
    pub status: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Contents {
    chart: Chart,
    config: Option<Map<String, Value>>,
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chart {
    metadata: ChartMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChartMetadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    manifest: String,
}

impl HelmRelease {
    /// `None` if Helm has no such release in the run's namespace, or has uninstalled it.
    pub async fn read(host: &HostGate, name: &str) -> CallResult<Option<Self>> {
        let revisions = revisions_of(host, name).await?;
        let Some(newest) = revisions.last().filter(|it| it.status != "uninstalled") else {
            return Ok(None);
        };
        let deployed = revisions.iter().rfind(|it| it.status == "deployed");
        let current = deployed.unwrap_or(newest).number;
        let mut release = Self {
            revisions: Vec::new(),
            chart: String::new(),
            values: Map::new(),
            members: Vec::new(),
            hooks: Vec::new(),
        };
        let namespace = &host.context().namespace;
        for revision in revisions.iter().filter(|it| it.number >= current) {
            let secret = host.send(Request::get(revision.secret.clone())).await?;
            let contents = decode(secret.object["data"].text("release"));
            let contents = contents.map_err(|error| error.within(&revision.secret))?;
            add_targets(&contents.manifest, namespace, &mut release.members);
            for hook in contents.hooks.iter().flatten() {
                add_targets(&hook.manifest, namespace, &mut release.hooks);
            }
            if revision.number == current {
                release.chart = contents.chart.metadata.name;
                release.values = contents.config.unwrap_or_default();
            }
        }
        release.revisions = revisions;
        Ok(Some(release))
    }
}

async fn revisions_of(host: &HostGate, name: &str) -> CallResult<Vec<HelmRevision>> {
    let secrets = Target::kind("v1", "Secret", Some(&host.context().namespace));
    let mut revisions = Vec::new();
    for listed in host.list_metadata(secrets.clone(), "owner=helm").await? {
        let secret = listed.meta("name");
        let number = secret.strip_prefix(&format!("sh.helm.release.v1.{name}.v"));
        if let Some(number) = number.and_then(|text| text.parse().ok()) {
            revisions.push(HelmRevision {
                secret: secrets.clone().named(secret),
                uid: listed.meta("uid").into(),
                number,
                status: listed["metadata"]["labels"].text("status").into(),
            });
        }
    }
    revisions.sort_by_key(|revision| revision.number);
    Ok(revisions)
}

/// Gzipped JSON, in Helm's base64, in that of the API. No cause is given, as it might quote a value.
fn decode(data: &str) -> Result<Contents> {
    let damaged = || Error::failed("it is not a release as Helm stores one");
    let inner = STANDARD.decode(data).map_err(|_| damaged())?;
    let packed = STANDARD.decode(inner).map_err(|_| damaged())?;
    let mut text = Vec::new();
    let mut unpacked = GzDecoder::new(&*packed).take(MOST_BYTES + 1);
    unpacked.read_to_end(&mut text).map_err(|_| damaged())?;
    if text.len() as u64 > MOST_BYTES {
        return Err(Error::failed("it unpacks to more than 64 MiB"));
    }
    serde_json::from_slice(&text).map_err(|_| damaged())
}

/// Each target gets a namespace, which a kind that has none ignores. Helm is more lenient with
/// YAML, so a document that cannot be read is passed over.
fn add_targets(manifest: &str, namespace: &str, targets: &mut Vec<Target>) {
    let mut objects = Vec::new();
    for text in manifest.split("\n---\n") {
        let read = yaml::documents(text.as_bytes(), MOST_VALUES);
        for document in read.into_iter().flat_map(|read| read.documents) {
            written::flatten(document.value, String::new(), &mut objects);
        }
        for (_, object) in objects.drain(..) {
            let mut target = Target::of(&object);
            target.namespace.get_or_insert_with(|| namespace.into());
            if target.name.is_some() {
                targets.push(target);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn refusal_of(text: &[u8]) -> String {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(text).unwrap();
        let data = STANDARD.encode(STANDARD.encode(encoder.finish().unwrap()));
        decode(&data).err().expect("a refusal").to_string()
    }

    #[test]
    fn damaged_release_is_not_quoted() {
        let error = refusal_of(br#"{"config": "hunter2"}"#);
        assert_eq!(error, "it is not a release as Helm stores one");
    }

    #[test]
    fn unreadable_document_hides_no_other() {
        let manifest = "a: [\n---\n{apiVersion: v1, kind: Service, metadata: {name: web}}";
        let mut targets = Vec::new();
        add_targets(manifest, "shop", &mut targets);
        let service = Target::kind("v1", "Service", Some("shop")).named("web");
        assert_eq!(targets, [service]);
    }
}
