//! Requests to one repository, by the OCI distribution API.
//!
//! `oci-client` is not used for them: it reads a manifest of any size, hides status codes, and
//! knows neither refresh tokens nor `OCI-Chunk-Min-Length`.

use std::time::Duration;

use http::{
    HeaderValue, Method, StatusCode,
    header::{ACCEPT, AUTHORIZATION},
};
use oci_client::{
    Reference,
    manifest::{OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE},
};
use reqwest::{Request, Response, Url};
use serde::Deserialize;
use tokio::sync::{Mutex, OnceCell};

use super::{Registry, SCHEME, auth};
use crate::base::{
    error::{Error, ErrorKind, Result, root_cause},
    format::digest,
    net::{self, Reach},
    remedy::Remedy,
    text::clip,
};

/// What the distribution specification asks registries to take.
const MOST_MANIFEST_BYTES: usize = 4 << 20;
const MOST_ERROR_BYTES: usize = 64 << 10;
/// Before each further attempt at a read that met a passing fault.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

pub(super) enum Blob {
    Found(Vec<u8>),
    Missing,
    TooLarge,
}

#[derive(Deserialize)]
struct ErrorReply {
    errors: Vec<ErrorEntry>,
}

#[derive(Deserialize)]
struct ErrorEntry {
    message: String,
}

pub(super) struct Repository<'a> {
    pub registry: &'a Registry,
    pub reference: &'a Reference,
    /// What a token is asked for: `pull` or `pull,push`.
    pub actions: &'static str,
    /// Bounds the hosts other than the registry itself.
    pub reach: Reach,
    /// Made on first use, as loading the system's authorities takes time.
    http: OnceCell<reqwest::Client>,
    authorization: Mutex<Option<HeaderValue>>,
}

impl<'a> Repository<'a> {
    pub fn new(registry: &'a Registry, reference: &'a Reference, actions: &'static str) -> Self {
        Self {
            registry,
            reference,
            actions,
            reach: Reach::default(),
            http: OnceCell::new(),
            authorization: Mutex::default(),
        }
    }

    pub fn name(&self) -> String {
        format!(
            "{}/{}",
            self.reference.registry(),
            self.reference.repository()
        )
    }

    pub fn pinned(&self, digest: &str) -> String {
        format!("{SCHEME}{}@{digest}", self.name())
    }

    pub fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::failed(format!("{SCHEME}{}: {cause}", self.name()))
    }

    pub fn unreachable(&self, error: reqwest::Error) -> Error {
        if let Some(refusal) = Reach::refusal_in(&error) {
            return refusal;
        }
        // The library's own message has the URL, which may be a signed one.
        let error = error.without_url();
        let mut failure = self.failure(root_cause(&error));
        if error.is_connect() && !error.is_timeout() {
            failure = failure.remedy(Remedy::TrustRegistry);
        }
        failure.caused_by(error)
    }

    pub fn credentials_refused(&self) -> Error {
        self.failure("the registry refuses these credentials, or wants some")
            .remedy(Remedy::LogInToRegistry {
                host: self.reference.registry().into(),
            })
    }

    /// The error for a reply that the protocol does not expect.
    pub async fn refusal(&self, response: Response) -> Error {
        let status = response.status();
        let body = net::body_up_to(response, MOST_ERROR_BYTES)
            .await
            .ok()
            .flatten();
        let reply = body.and_then(|body| serde_json::from_slice::<ErrorReply>(&body).ok());
        match reply.as_ref().and_then(|reply| reply.errors.first()) {
            Some(entry) => self.failure(format!(
                "the registry answers {status}: {}",
                clip(&entry.message, 200)
            )),
            None => self.failure(format!("the registry answers {status}")),
        }
    }

    /// An address below `/v2/REPOSITORY/`.
    pub fn url(&self, path: &str) -> Result<Url> {
        let scheme = if self.registry.plain_http {
            "http"
        } else {
            "https"
        };
        let host = self.reference.resolve_registry();
        let url = format!(
            "{scheme}://{host}/v2/{}/{path}",
            self.reference.repository()
        );
        url.parse()
            .map_err(|error| self.failure("its address is malformed").because(error))
    }

    pub async fn http(&self) -> Result<&reqwest::Client> {
        let make = || async {
            let authorities = self.registry.authorities()?;
            if !self.reach.is_bounded() {
                return net::http_client(&authorities);
            }
            let redirects = self.reach.redirects(Some(self.url("")?));
            net::http_client_with(&authorities, |builder| builder.redirect(redirects))
        };
        self.http.get_or_try_init(make).await
    }

    /// Sends a request, and logs in if the registry asks for that. It never gives a 401.
    pub async fn send(&self, request: Request) -> Result<Response> {
        let mut response = self.attempt(&request).await?;
        if response.status() == StatusCode::UNAUTHORIZED && self.is_own(response.url()) {
            let authorization = auth::answer(self, response.headers()).await?;
            *self.authorization.lock().await = Some(authorization);
            response = self.attempt(&request).await?;
        }
        for pause in PAUSES {
            let may_pass = matches!(response.status().as_u16(), 429 | 502..=504);
            if may_pass && request.method().is_safe() {
                tokio::time::sleep(pause).await;
                response = self.attempt(&request).await?;
            }
        }
        if response.status() == StatusCode::UNAUTHORIZED {
            return Err(self.credentials_refused());
        }
        Ok(response)
    }

    /// A registry may send uploads and downloads to other hosts, which get no credentials.
    fn is_own(&self, url: &Url) -> bool {
        self.url("").is_ok_and(|own| own.origin() == url.origin())
    }

    pub fn check_reach(&self, url: &Url) -> Result<()> {
        if self.is_own(url) {
            return Ok(());
        }
        self.reach.check(&net::shown(url))
    }

    async fn attempt(&self, request: &Request) -> Result<Response> {
        self.check_reach(request.url())?;
        let mut request = request
            .try_clone()
            .ok_or_else(|| self.failure("cannot send a stream"))?;
        if let Some(authorization) = self.authorization.lock().await.clone()
            && self.is_own(request.url())
        {
            request.headers_mut().insert(AUTHORIZATION, authorization);
        }
        self.http()
            .await?
            .execute(request)
            .await
            .map_err(|error| self.unreachable(error))
    }

    /// Asks for a manifest or an index.
    pub async fn get_manifest(&self, url: Url) -> Result<Response> {
        let mut request = Request::new(Method::GET, url);
        for media_type in [OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE] {
            request
                .headers_mut()
                .append(ACCEPT, HeaderValue::from_static(media_type));
        }
        self.send(request).await
    }

    pub async fn manifest_in(&self, response: Response) -> Result<Vec<u8>> {
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let body = self.body(response, MOST_MANIFEST_BYTES).await?;
        body.ok_or_else(|| {
            self.failure("the manifest is larger than 4 MiB")
                .with_kind(ErrorKind::Limit)
        })
    }

    /// The manifest with this tag or digest, if the registry has one.
    pub async fn manifest(&self, version: &str) -> Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.cached(version) {
            return Ok(Some(bytes));
        }
        let response = self
            .get_manifest(self.url(&format!("manifests/{version}"))?)
            .await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let announced = response.headers().get("docker-content-digest");
        let announced = announced
            .and_then(|value| value.to_str().ok())
            .map(String::from);
        let bytes = self.manifest_in(response).await?;
        let claims = [Some(version.to_owned()), announced];
        let claim = claims
            .into_iter()
            .flatten()
            .find(|claim| digest::hex_part(claim).is_some());
        self.accept(&bytes, &claim.unwrap_or_else(|| digest::of(&bytes)))?;
        Ok(Some(bytes))
    }

    pub async fn blob(&self, wanted: &str, most: usize) -> Result<Blob> {
        if digest::hex_part(wanted).is_none() {
            return Err(self.failure("the manifest has a malformed digest"));
        }
        if let Some(bytes) = self.cached(wanted) {
            return Ok(if bytes.len() > most {
                Blob::TooLarge
            } else {
                Blob::Found(bytes)
            });
        }
        let request = Request::new(Method::GET, self.url(&format!("blobs/{wanted}"))?);
        let response = self.send(request).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(Blob::Missing);
        }
        if !response.status().is_success() {
            return Err(self.refusal(response).await);
        }
        let Some(bytes) = self.body(response, most).await? else {
            return Ok(Blob::TooLarge);
        };
        self.accept(&bytes, wanted)?;
        Ok(Blob::Found(bytes))
    }

    async fn body(&self, response: Response, most: usize) -> Result<Option<Vec<u8>>> {
        net::body_up_to(response, most).await.map_err(|error| {
            let error = error.without_url();
            self.failure(format!("a download was cut short: {}", root_cause(&error)))
                .caused_by(error)
        })
    }

    fn cached(&self, wanted: &str) -> Option<Vec<u8>> {
        let bytes = self.registry.cache.read(digest::hex_part(wanted)?)?;
        (digest::of(&bytes) == wanted).then_some(bytes)
    }

    /// Checks downloaded bytes against their digest, and only then caches them.
    fn accept(&self, bytes: &[u8], wanted: &str) -> Result<()> {
        let hex = digest::hex(bytes);
        if digest::hex_part(wanted) != Some(&hex) {
            let message = format!("what the registry sent for {wanted} does not match its digest");
            return Err(Error::denied(message).hint("it is corrupt or altered, and was not kept"));
        }
        self.registry.cache.write(&hex, bytes);
        Ok(())
    }
}
