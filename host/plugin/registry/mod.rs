//! Plugins in OCI registries, in the CNCF Wasm artifact layout.

mod auth;
mod bundles;
mod chart;
mod credentials;
mod push;
mod repository;
mod signature;

use oci_client::Reference;
use oci_wasm::{WASM_LAYER_MEDIA_TYPE, WASM_MANIFEST_CONFIG_MEDIA_TYPE};
use rustls_pki_types::CertificateDer;
use serde::{Deserialize, de::DeserializeOwned};

pub(crate) use self::{
    chart::ChartReference, credentials::helm_settings_file, signature::PublicKey,
};
use self::{credentials::Accounts, repository::Repository};
use crate::{
    base::{
        disk_cache::DiskCache,
        error::{Error, Result},
        format::{digest, json},
        limits::{Limit, Limits},
        net,
    },
    plugin::{Plugin, Source},
};

pub(crate) const SCHEME: &str = "oci://";

/// How registries are reached.
pub(crate) struct Registry {
    plain_http: bool,
    /// Further certificate authorities, in PEM.
    authorities: Option<Vec<u8>>,
    /// Manifests, components and signatures, by digest. Only what has been verified goes in.
    cache: DiskCache,
    accounts: Accounts,
}

/// The fields that the host reads of an image manifest, or of an index.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    artifact_type: Option<String>,
    digest: String,
    size: usize,
}

impl Manifest {
    /// The digest of the component, if this is a Wasm artifact.
    fn component(&self) -> Option<&str> {
        let [layer] = self.layers.as_deref()? else {
            return None;
        };
        let is_wasm = layer.media_type == WASM_LAYER_MEDIA_TYPE
            && self.config.as_ref()?.media_type == WASM_MANIFEST_CONFIG_MEDIA_TYPE;
        is_wasm.then_some(layer.digest.as_str())
    }
}

fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let malformed =
        |why: String| Error::failed(format!("the registry's manifest is malformed: {why}"));
    let value = json::parse_strict(&String::from_utf8_lossy(bytes), 32, 100_000);
    let value = value.map_err(|refusal| malformed(refusal.to_string()))?;
    T::deserialize(value).map_err(|_| malformed("a field has the wrong type".into()))
}

pub(crate) fn parse_reference(text: &str) -> Result<Reference> {
    if let Some(rest) = text.strip_prefix(SCHEME)
        && let Ok(reference) = rest.parse::<Reference>()
        && reference
            .digest()
            .is_none_or(|pinned| digest::hex_part(pinned).is_some())
    {
        return Ok(reference);
    }
    Err(Error::usage(format!(
        "{text:?} is not a reference such as oci://registry.example/team/plugin:1.0"
    )))
}

/// The digest if the reference has one, or else its tag.
fn version_of(reference: &Reference) -> &str {
    reference.digest().or(reference.tag()).unwrap_or("latest")
}

impl Registry {
    pub fn new(plain_http: bool, authorities: Option<Vec<u8>>) -> Self {
        Self {
            plain_http,
            authorities,
            cache: DiskCache::of_user("oci"),
            accounts: Accounts::Docker,
        }
    }

    /// The same, where what `helm registry login` has stored comes before Docker's accounts.
    pub fn with_helm_logins(self) -> Self {
        Self {
            accounts: Accounts::HelmThenDocker,
            ..self
        }
    }

    /// Those that are trusted beside the system's.
    pub fn authorities(&self) -> Result<Vec<CertificateDer<'static>>> {
        let Some(pem) = &self.authorities else {
            return Ok(Vec::new());
        };
        net::certificates(pem).map_err(|error| error.within("the registry's certificate authority"))
    }

    /// The same settings with a tenant's credentials, and no cache.
    pub fn for_tenant(&self, docker_config: &[u8]) -> Result<Self> {
        Ok(Self {
            plain_http: self.plain_http,
            authorities: self.authorities.clone(),
            cache: DiskCache::none(),
            accounts: Accounts::of_tenant(docker_config)?,
        })
    }

    /// Fetches a plugin, and notes which of `keys` have signed it. A pinned reference that is
    /// cached needs no network.
    pub async fn pull(&self, text: &str, keys: &[PublicKey], limits: &Limits) -> Result<Plugin> {
        let reference = parse_reference(text)?;
        let repository = Repository::new(self, &reference, "pull");
        let version = version_of(&reference);
        let Some(bytes) = repository.manifest(version).await? else {
            return Err(repository.failure(format!("{version} is unknown to the registry")));
        };
        let pinned = digest::of(&bytes);
        let manifest: Manifest = parse_json(&bytes)?;
        let Some(component) = manifest.component() else {
            return Err(Error::usage(format!("{text} is not a Wasm artifact")));
        };
        let signers = bundles::signers(&repository, &pinned, keys).await?;
        let bytes = match repository
            .blob(component, limits.size(Limit::ComponentSize))
            .await?
        {
            repository::Blob::Found(bytes) => bytes,
            repository::Blob::TooLarge => return Err(limits.exceeded(Limit::ComponentSize)),
            repository::Blob::Missing => {
                return Err(repository.failure(format!("the component {component} is missing")));
            }
        };
        let source = Source::Registry {
            reference: repository.pinned(&pinned),
            repository: repository.name(),
        };
        let mut plugin = Plugin::new(bytes.into(), source).map_err(|error| error.within(text))?;
        for key in signers {
            plugin = plugin.signed_by(key.pem().to_owned());
        }
        Ok(plugin)
    }
}
