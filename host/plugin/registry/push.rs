//! Publishes a plugin, so that the same file always gets the same digest.

use bytes::Bytes;
use http::{
    HeaderValue, Method, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, LOCATION},
};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_wasm::{ToConfig, WasmConfig};
use reqwest::{Request, Response, Url};

use super::{Manifest, Registry, parse_json, parse_reference, repository::Repository, version_of};
use crate::{
    base::{
        error::{Error, Result},
        format::{digest, json},
    },
    plugin::Plugin,
};

/// Unless the registry asks for more.
const CHUNK_BYTES: usize = 4 << 20;
const OCTETS: &str = "application/octet-stream";

struct Artifact {
    manifest: Bytes,
    config: Bytes,
    component: Bytes,
}

impl Artifact {
    fn of(plugin: &Plugin) -> Result<Self> {
        let unfit = |error| Error::usage("cannot describe the component").because(error);
        let (mut config, layer) =
            WasmConfig::from_raw_component(plugin.bytes().into(), None).map_err(unfit)?;
        // The time of the push, or the order of a set, would change the digest that was signed.
        config.created = Default::default();
        if let Some(component) = &mut config.component {
            component.imports.sort();
            component.exports.sort();
        }
        let config = config.to_config().map_err(unfit)?;
        let mut manifest = OciImageManifest::build(std::slice::from_ref(&layer), &config, None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        for layer in &mut manifest.layers {
            // With a title, tools such as oras save the layer as a file.
            let title = format!("{}.wasm", plugin.name());
            layer.annotations = Some([("org.opencontainers.image.title".into(), title)].into());
        }
        let manifest = json::value_of(manifest).to_string().into();
        Ok(Self {
            manifest,
            config: config.data,
            component: layer.data,
        })
    }
}

impl Registry {
    /// Gives the pinned reference.
    pub async fn push(&self, plugin: &Plugin, text: &str) -> Result<String> {
        let reference = parse_reference(text)?;
        let repository = Repository::new(self, &reference, "pull,push");
        let artifact = Artifact::of(plugin)?;
        let version = version_of(&reference);
        repository.upload(&artifact.component).await?;
        // Another tool, or an earlier host, may have pushed this very file, and it may be signed.
        if reference.digest().is_none()
            && let Ok(Some(present)) = repository.manifest(version).await
            && let Ok(manifest) = parse_json::<Manifest>(&present)
            && manifest.component() == Some(&digest::of(&artifact.component))
        {
            return Ok(repository.pinned(&digest::of(present)));
        }
        repository.upload(&artifact.config).await?;
        let url = repository.url(&format!("manifests/{version}"))?;
        let put = with_body(
            Method::PUT,
            url,
            OCI_IMAGE_MEDIA_TYPE,
            artifact.manifest.clone(),
        );
        repository.succeed(put).await?;
        Ok(repository.pinned(&digest::of(artifact.manifest)))
    }
}

fn with_body(method: Method, url: Url, media_type: &'static str, body: Bytes) -> Request {
    let mut request = Request::new(method, url);
    request
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    request
        .headers_mut()
        .insert(CONTENT_LENGTH, body.len().into());
    *request.body_mut() = Some(body.into());
    request
}

impl Repository<'_> {
    async fn succeed(&self, request: Request) -> Result<Response> {
        let response = self.send(request).await?;
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        Ok(response)
    }

    /// Sends a blob whole, as oras does. Chunks are for a registry that refuses that.
    async fn upload(&self, blob: &Bytes) -> Result<()> {
        let digest = digest::of(blob);
        let head = Request::new(Method::HEAD, self.url(&format!("blobs/{digest}"))?);
        if self.send(head).await?.status() == StatusCode::OK {
            return Ok(());
        }
        let begun = self.begin_upload().await?;
        let Err(whole) = self.finish_upload(&begun, &digest, blob.clone()).await else {
            return Ok(());
        };
        let chunked = self.upload_in_chunks(blob, &digest).await;
        chunked.map_err(|error| whole.hint(format!("and in chunks: {}", error.message())))
    }

    async fn upload_in_chunks(&self, blob: &Bytes, digest: &str) -> Result<()> {
        let mut latest = self.begin_upload().await?;
        let least = latest.headers().get("oci-chunk-min-length");
        let least = least.and_then(|value| value.to_str().ok()?.parse().ok());
        let mut start = 0;
        for chunk in blob.chunks(CHUNK_BYTES.max(least.unwrap_or(0))) {
            let url = self.location(&latest)?;
            let mut patch = with_body(Method::PATCH, url, OCTETS, blob.slice_ref(chunk));
            let end = start + chunk.len();
            if let Ok(range) = HeaderValue::try_from(format!("{start}-{}", end - 1)) {
                patch.headers_mut().insert(CONTENT_RANGE, range);
            }
            latest = self.succeed(patch).await?;
            start = end;
        }
        self.finish_upload(&latest, digest, Bytes::new()).await
    }

    async fn begin_upload(&self) -> Result<Response> {
        let url = self.url("blobs/uploads/")?;
        self.succeed(with_body(Method::POST, url, OCTETS, Bytes::new()))
            .await
    }

    async fn finish_upload(&self, latest: &Response, digest: &str, rest: Bytes) -> Result<()> {
        let mut url = self.location(latest)?;
        url.query_pairs_mut().append_pair("digest", digest);
        self.succeed(with_body(Method::PUT, url, OCTETS, rest))
            .await?;
        Ok(())
    }

    /// Where an upload goes on.
    fn location(&self, response: &Response) -> Result<Url> {
        let location = response
            .headers()
            .get(LOCATION)
            .and_then(|value| value.to_str().ok());
        let url = location.and_then(|location| response.url().join(location).ok());
        url.ok_or_else(|| self.failure("the registry does not say where to upload"))
    }
}
