//! The backend that talks to an API server.

mod connect;
mod http_request;
mod list;
mod retry;
mod status;
mod watch;

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::mpsc;
use tower::ServiceExt;

use connect::Sender;
pub(crate) use connect::{Connection, Endpoint};
use retry::{AttemptError, Attempts, Health, Retry};

use super::{Backend, Catalog, Cleared, Reply, WatchEvent};
use crate::{
    base::{
        error::{ApiError, CallResult, Result, reason, root_cause},
        format::{json, units::show_duration},
        limits::Limit,
        progress::Event,
        share::Charge,
    },
    k8s::{Op, Resource, Target},
};

/// How many different warnings of the server are shown.
const MOST_WARNINGS: usize = 100;

pub(super) struct Live(Arc<Endpoint>);

impl Live {
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        Self(endpoint)
    }

    /// Waits for the request's turn, unless its kind is not served.
    async fn cluster_for(&self, cleared: &Cleared<'_>) -> CallResult<&Cluster> {
        let request = cleared.request();
        if cleared.resource().is_none() && !request.op.is_discovery() {
            let message = format!(
                "cannot {request}: the server does not serve that kind in {}",
                request.target.api_version
            );
            return Err(ApiError::new(reason::KIND_NOT_SERVED, message)
                .retryable()
                .into());
        }
        cleared.pace().await;
        Ok(self.0.cluster().await?)
    }
}

#[async_trait]
impl Backend for Live {
    async fn send(&self, cleared: &Cleared<'_>) -> CallResult<Reply> {
        let result = match cleared.request().op {
            Op::List { .. } => self.cluster_for(cleared).await?.list(cleared).await,
            _ => self.cluster_for(cleared).await?.send(cleared).await,
        };
        if result
            .as_ref()
            .err()
            .is_none_or(|fault| fault.is(reason::OUTCOME_UNKNOWN))
        {
            cleared.note_arrival();
        }
        result
    }

    async fn watch(&self, cleared: &Cleared<'_>, out: &mpsc::Sender<WatchEvent>) -> CallResult<()> {
        self.cluster_for(cleared).await?.watch(cleared, out).await
    }

    fn known_resource(&self, target: &Target) -> Option<Resource> {
        Resource::built_in(&target.api_version, &target.kind).or_else(|| {
            self.0
                .connected()?
                .catalog
                .get(&target.api_version, &target.kind)
        })
    }

    async fn catalog(&self) -> Result<&Catalog> {
        Ok(&self.0.cluster().await?.catalog)
    }

    async fn address(&self) -> Result<&str> {
        Ok(&self.0.cluster().await?.server)
    }
}

/// A connection to one server, as one user.
pub(crate) struct Cluster {
    sender: Sender,
    /// The same, for kube's watcher. Other requests do without it, as it passes each through a
    /// task of its own, which means waking another thread.
    client: kube::Client,
    server: String,
    catalog: Catalog,
    request_timeout: Duration,
    reached: AtomicBool,
    last_outage: Mutex<Option<Instant>>,
    warned: Mutex<HashSet<String>>,
}

/// A response that has been read. Its body is `None` if that was past the limit.
type Response = http::Response<Option<Bytes>>;

impl Cluster {
    fn new(sender: Sender, server: String, request_timeout: Duration) -> Self {
        Self {
            client: kube::Client::new(sender.clone(), "default"),
            sender,
            server,
            request_timeout,
            catalog: Catalog::default(),
            reached: AtomicBool::new(false),
            last_outage: Mutex::default(),
            warned: Mutex::default(),
        }
    }

    fn health(&self) -> Health {
        Health {
            ever_reached: self.reached.load(Ordering::Relaxed),
            since_outage: self.last_outage.lock().map(|outage| outage.elapsed()),
        }
    }

    /// Sends a request, and repeats it for as long as that is safe and may help.
    async fn send(&self, cleared: &Cleared<'_>) -> CallResult<Reply> {
        let began = Instant::now();
        let mut made = 0;
        let mut internal_errors = 0;
        loop {
            cleared.before_attempt().await?;
            let failure = match self.attempt(cleared).await? {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            // A Node that does not answer would hold up the very error that its log is to explain.
            if matches!(cleared.request().op, Op::Log { .. }) {
                return Err(failure.error.into());
            }
            if made == 0 && failure.retry == Retry::Budget {
                let progress = format!("waiting to {}: a budget refuses", cleared.request());
                cleared.reporter().emit(Event::Progress(progress));
            }
            made += 1;
            internal_errors += u32::from(failure.error.code() == 500);
            let message = failure.error.message.clone();
            let attempts = Attempts {
                made,
                internal_errors,
                elapsed: began.elapsed(),
            };
            let pause = retry::pause_after(failure, cleared.request(), attempts, self.health())?;
            cleared
                .reporter()
                .debug(|| format!("trying again in {}: {message}", show_duration(pause)));
            tokio::time::sleep(pause).await;
        }
    }

    /// The outer error is one that no further attempt can mend.
    async fn attempt(&self, cleared: &Cleared<'_>) -> CallResult<Result<Reply, AttemptError>> {
        let limits = cleared.limits();
        let exchange = self.exchange(http_request::build(cleared)?, limits.size(Limit::ValueSize));
        let (head, body) = match tokio::time::timeout(self.request_timeout, exchange).await {
            Ok(Ok(response)) => response.into_parts(),
            Ok(Err(failure)) => return Ok(Err(failure)),
            Err(_) => {
                let cause = format!("no reply within {}", show_duration(self.request_timeout));
                return Ok(Err(self.unreachable(cause, Retry::Unsure(None))));
            }
        };
        let body = body.ok_or_else(|| limits.exceeded(Limit::ValueSize))?;
        let footprint = json::footprint(&body);
        limits.check(Limit::Memory, footprint)?;
        let _charge = Charge::of(cleared.share(), footprint)?;
        self.reached.store(true, Ordering::Relaxed);
        self.show_warnings(&head.headers, cleared);
        if !head.status.is_success() {
            let asked = retry_after(&head.headers);
            return Ok(Err(status::explain(
                cleared.request(),
                head.status.as_u16(),
                &body,
                asked,
            )));
        }
        if matches!(cleared.request().op, Op::Log { .. }) {
            return Ok(Ok(Reply {
                created: false,
                object: String::from_utf8_lossy(&body).into(),
            }));
        }
        Ok(match serde_json::from_slice(&body) {
            Ok(json::FromServer(object @ Value::Object(_))) => Ok(Reply {
                created: head.status == http::StatusCode::CREATED,
                object,
            }),
            _ => Err(self.unreachable("its reply is not a Kubernetes object".into(), Retry::Never)),
        })
    }

    async fn exchange(
        &self,
        request: http::Request<kube::client::Body>,
        most_bytes: usize,
    ) -> Result<Response, AttemptError> {
        let response = self.sender.clone().oneshot(request).await;
        let response = response.map_err(|error| self.failure(&*error))?;
        let (head, body) = response.into_parts();
        let body = match Limited::new(body, most_bytes).collect().await {
            Ok(body) => Some(body.to_bytes()),
            Err(error) if error.is::<LengthLimitError>() => None,
            Err(error) => return Err(self.unreachable(root_cause(&*error), Retry::Unsure(None))),
        };
        Ok(Response::from_parts(head, body))
    }

    fn show_warnings(&self, headers: &http::HeaderMap, cleared: &Cleared<'_>) {
        let target = &cleared.request().target;
        for header in headers.get_all(http::header::WARNING) {
            let header = String::from_utf8_lossy(header.as_bytes());
            let text = if target.is_secret() {
                format!("(withheld, as it is about {target})")
            } else if let Some((_, quoted)) = header.split_once('"') {
                quoted
                    .strip_suffix('"')
                    .unwrap_or(quoted)
                    .replace("\\\"", "\"")
            } else {
                header.to_string()
            };
            let mut warned = self.warned.lock();
            if warned.len() < MOST_WARNINGS && warned.insert(text.clone()) {
                cleared
                    .reporter()
                    .warn(format!("the API server says: {text}"));
            }
        }
    }

    /// Classifies a request that got no reply.
    fn failure(&self, error: &(dyn std::error::Error + 'static)) -> AttemptError {
        let mut causes = std::iter::successors(Some(error), |error| error.source());
        if let Some(failed) = causes.clone().find_map(connect::CredentialsError::find) {
            return AttemptError {
                error: ApiError::new(reason::UNAUTHORIZED, failed.to_string()),
                retry: Retry::Never,
            };
        }
        if let Some(advice) = connect::certificate_advice(error) {
            let cause = format!("{}\n{advice}", root_cause(error));
            return self.unreachable(cause, Retry::Safe(None));
        }
        let connecting = |cause: &(dyn std::error::Error + 'static)| {
            cause
                .downcast_ref::<hyper_util::client::legacy::Error>()
                .is_some_and(|error| error.is_connect())
        };
        if !causes.any(connecting) {
            // Something is listening, so this is no wrong address.
            self.reached.store(true, Ordering::Relaxed);
            return self.unreachable(root_cause(error), Retry::Unsure(None));
        }
        *self.last_outage.lock() = Some(Instant::now());
        self.unreachable(root_cause(error), Retry::Safe(None))
    }

    fn unreachable(&self, cause: String, retry: Retry) -> AttemptError {
        let message = format!("cannot reach the API server at {}: {cause}", self.server);
        AttemptError {
            error: ApiError::new(reason::UNREACHABLE, message).retryable(),
            retry,
        }
    }
}

fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    let seconds: u16 = headers
        .get(http::header::RETRY_AFTER)?
        .to_str()
        .ok()?
        .parse()
        .ok()?;
    Some(Duration::from_secs(seconds.into()))
}
