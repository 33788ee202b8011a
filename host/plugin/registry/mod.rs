//! Plugins in OCI registries, in the CNCF Wasm artifact layout.

mod bundles;
mod session;
mod signature;

use futures::StreamExt;
use oci_client::{
    Client, Reference,
    errors::OciDistributionError,
    manifest::{OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciImageManifest},
    secrets::RegistryAuth,
};
use oci_wasm::{ToConfig, WASM_LAYER_MEDIA_TYPE, WASM_MANIFEST_CONFIG_MEDIA_TYPE, WasmConfig};
use serde_json::Value;
use tokio::sync::OnceCell;

pub(crate) use signature::PublicKey;

use crate::{
    base::{
        disk_cache::DiskCache,
        error::{Error, Result, root_cause},
        format::{
            digest,
            json::{self, Fields},
        },
        limits::{Limit, Limits},
    },
    plugin::{Plugin, Source},
};

pub(crate) const SCHEME: &str = "oci://";

pub(crate) struct Registry {
    plain_http: bool,
    authorities: Option<Vec<u8>>,
    /// Manifests, components and signatures, by digest. Only what has been verified goes in.
    cache: DiskCache,
    /// A Docker configuration to use in place of the user's.
    docker_config: Option<Vec<u8>>,
    session: OnceCell<(Client, RegistryAuth)>,
}

pub(crate) fn parse_reference(text: &str) -> Result<Reference> {
    let parsed = text
        .strip_prefix(SCHEME)
        .and_then(|rest| rest.parse::<Reference>().ok());
    let parsed = parsed.filter(|reference| {
        reference
            .digest()
            .is_none_or(|pinned| digest::hex_part(pinned).is_some())
    });
    parsed.ok_or_else(|| {
        Error::usage(format!(
            "{text:?} is not a reference such as oci://registry.example/team/plugin:1.0"
        ))
    })
}

fn repository(reference: &Reference) -> String {
    format!("{}/{}", reference.registry(), reference.repository())
}

fn failure(reference: &Reference, error: &OciDistributionError) -> Error {
    let failed =
        |cause: String| Error::failed(format!("{SCHEME}{}: {cause}", repository(reference)));
    let text = error.to_string();
    match error {
        _ if matches!(
            error,
            OciDistributionError::UnauthorizedError { .. }
                | OciDistributionError::AuthenticationFailure(_)
        ) || text.contains("401") =>
        {
            failed("the registry refuses these credentials, or wants some".into())
                .hint(format!("run `docker login {}`", reference.registry()))
        }
        OciDistributionError::RequestError(error) => failed(root_cause(error))
            .hint("--plain-http and --registry-ca are for a registry without public TLS"),
        _ => failed(text),
    }
}

impl Registry {
    pub fn new(plain_http: bool, authorities: Option<Vec<u8>>) -> Self {
        Self {
            plain_http,
            authorities,
            cache: DiskCache::of_user("oci"),
            docker_config: None,
            session: OnceCell::new(),
        }
    }

    /// The same settings with a tenant's credentials, and no cache.
    pub fn for_tenant(&self, docker_config: &[u8]) -> Result<Self> {
        let Ok(config @ Value::Object(_)) = serde_json::from_slice(docker_config) else {
            return Err(Error::usage(
                "the pull Secret's .dockerconfigjson is not a JSON object",
            ));
        };
        // Only `auths`: a credential helper would be a program of the tenant's choice.
        let docker_config = Some(
            serde_json::json!({"auths": config["auths"]})
                .to_string()
                .into(),
        );
        Ok(Self {
            cache: DiskCache::none(),
            docker_config,
            ..Self::new(self.plain_http, self.authorities.clone())
        })
    }

    /// Gives the pinned reference.
    pub async fn push(&self, plugin: &Plugin, text: &str) -> Result<String> {
        let reference = parse_reference(text)?;
        let unfit = |error| Error::usage(format!("cannot describe the component: {error}"));
        let (config, layer) =
            WasmConfig::from_raw_component(plugin.bytes().into(), None).map_err(unfit)?;
        let (config, layers) = (config.to_config().map_err(unfit)?, [layer]);
        let mut manifest = OciImageManifest::build(&layers, &config, None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        // With a title, tools such as oras save the layer as a file.
        manifest.layers[0].annotations = Some(
            [(
                "org.opencontainers.image.title".into(),
                format!("{}.wasm", plugin.name()),
            )]
            .into(),
        );
        let (client, auth) = self.session(&reference).await?;
        client
            .push(&reference, &layers, config, auth, Some(manifest))
            .await
            .map_err(|error| failure(&reference, &error))?;
        Ok(format!(
            "{SCHEME}{}@{}",
            repository(&reference),
            self.manifest(&reference).await?.0
        ))
    }

    /// Fetches a plugin, and notes which of `keys` have signed it. A pinned reference that is cached needs no network.
    pub async fn pull(&self, text: &str, keys: &[PublicKey], limits: &Limits) -> Result<Plugin> {
        let reference = parse_reference(text)?;
        let (pinned, manifest) = self.manifest(&reference).await?;
        let layer = match manifest.items("layers") {
            [layer]
                if layer["mediaType"] == WASM_LAYER_MEDIA_TYPE
                    && manifest["config"]["mediaType"] == WASM_MANIFEST_CONFIG_MEDIA_TYPE =>
            {
                layer
            }
            _ => return Err(Error::usage(format!("{text} is not a Wasm artifact"))),
        };
        let signers = self.signers(&reference, &pinned, keys).await?;
        let too_large = limits.exceeded(Limit::ComponentSize);
        let bytes = self
            .blob(
                &reference,
                layer.text("digest"),
                limits.size(Limit::ComponentSize),
                too_large,
            )
            .await?;
        let source = Source::Registry {
            reference: format!("{SCHEME}{}@{pinned}", repository(&reference)),
            repository: repository(&reference),
        };
        let plugin = Plugin::new(bytes.into(), source).map_err(|error| error.within(text))?;
        Ok(signers.into_iter().fold(plugin, Plugin::signed_by))
    }

    fn cached(&self, wanted: &str) -> Option<Vec<u8>> {
        self.cache
            .read(digest::hex_part(wanted)?)
            .filter(|bytes| digest::of(bytes) == wanted)
    }

    /// Checks downloaded bytes against their digest, and only then caches them.
    fn accept(&self, bytes: &[u8], wanted: &str) -> Result<()> {
        let hex = digest::hex_part(wanted).filter(|_| digest::of(bytes) == wanted);
        self.cache.write(hex.ok_or_else(|| altered(wanted))?, bytes);
        Ok(())
    }

    async fn manifest(&self, reference: &Reference) -> Result<(String, Value)> {
        let bytes = match reference.digest().and_then(|pinned| self.cached(pinned)) {
            Some(bytes) => bytes,
            None => {
                let (client, auth) = self.session(reference).await?;
                let pulled = client
                    .pull_manifest_raw(
                        reference,
                        auth,
                        &[OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE],
                    )
                    .await;
                let (bytes, _) = pulled.map_err(|error| match error {
                    OciDistributionError::DigestError(_) => altered(&reference.whole()),
                    other => failure(reference, &other),
                })?;
                self.accept(&bytes, reference.digest().unwrap_or(&digest::of(&bytes)))?;
                bytes.into()
            }
        };
        let manifest = json::parse_strict(&String::from_utf8_lossy(&bytes), 32, 100_000);
        Ok((
            digest::of(&bytes),
            manifest.map_err(|why| {
                Error::failed(format!("the registry's manifest is malformed: {why}"))
            })?,
        ))
    }

    async fn blob(
        &self,
        reference: &Reference,
        wanted: &str,
        most: usize,
        too_large: Error,
    ) -> Result<Vec<u8>> {
        digest::hex_part(wanted)
            .ok_or_else(|| Error::failed("the registry's manifest has a malformed digest"))?;
        if let Some(bytes) = self.cached(wanted) {
            return if bytes.len() > most {
                Err(too_large)
            } else {
                Ok(bytes)
            };
        }
        let (client, _) = self.session(reference).await?;
        let mut stream = client
            .pull_blob_stream(reference, wanted)
            .await
            .map_err(|error| failure(reference, &error))?;
        let mut bytes = Vec::new();
        while let Some(chunk) = stream.next().await {
            bytes.extend(chunk.map_err(|error| match root_cause(&error) {
                cause if cause.to_lowercase().contains("digest") => altered(wanted),
                cause => Error::failed(format!("the download of {wanted} was cut short: {cause}")),
            })?);
            if bytes.len() > most {
                return Err(too_large);
            }
        }
        self.accept(&bytes, wanted).map(|()| bytes)
    }
}

fn altered(what: &str) -> Error {
    Error::denied(format!(
        "what the registry sent for {what} does not match its digest"
    ))
    .hint("it is corrupt or was altered, and was not kept")
}
