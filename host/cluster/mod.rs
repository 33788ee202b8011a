//! Talks to the API server. Nothing here acts without a [`Cleared`] request, which only the gate can make.

mod connect;
mod discovery;
mod http_request;
mod object;
mod status;
mod watch;

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, AtomicI64, Ordering},
    time::{Duration, Instant},
};

use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::Value;

pub(crate) use connect::{Connection, Endpoint};
pub(crate) use discovery::{Catalog, Resource};
pub(crate) use object::{Key, Object};
pub(crate) use watch::Seen;

use crate::{
    error::{ApiError, CallResult, Error, Fault, reason, root_cause},
    gate::{Cleared, Op},
    limits::Limit,
    lock::Lock,
    progress::Reporter,
    share::Charge,
    text::{json, units::show_duration},
};

/// How long one request is tried again, once the server has been reached.
const RETRY_FOR: Duration = Duration::from_secs(60);
/// A server that never answered is more likely a wrong address than an outage.
const FIRST_CONTACT_ATTEMPTS: u32 = 3;
/// A 500 is as likely to be permanent as not.
const INTERNAL_ERROR_ATTEMPTS: u32 = 7;
/// A server that has just restarted refuses requests until it has loaded its RBAC rules.
const RESTART_GRACE: Duration = Duration::from_secs(10);
const MOST_WARNINGS: usize = 100;

pub(crate) struct Reply {
    pub created: bool,
    pub object: Value,
}

pub(crate) struct Cluster {
    client: kube::Client,
    pub server: String,
    pub catalog: Catalog,
    request_timeout: Duration,
    reached: AtomicBool,
    last_outage: Lock<Option<Instant>>,
    /// The server's clock at its latest reply, in seconds.
    clock: AtomicI64,
    warned: Lock<HashSet<String>>,
}

/// Why one attempt failed, and what may be done about it.
struct Setback {
    error: ApiError,
    retry: Retry,
}

#[derive(Clone, Copy, PartialEq)]
enum Retry {
    Never,
    /// The request had no effect.
    Safe(Option<Duration>),
    /// The request may have had its effect.
    Unsure(Option<Duration>),
    /// An admission webhook is not up yet.
    Webhook,
}

/// Doubles from 50 ms to 2 s, with jitter.
pub(crate) fn backoff(attempt: u32) -> Duration {
    Duration::from_millis((50 << attempt.min(6)).min(2000)).mul_f64(rand::random_range(0.75..1.25))
}

impl Cluster {
    fn new(client: kube::Client, server: String, request_timeout: Duration) -> Self {
        let (catalog, reached, last_outage, clock, warned) = Default::default();
        Self {
            client,
            server,
            catalog,
            request_timeout,
            reached,
            last_outage,
            clock,
            warned,
        }
    }

    /// A lower bound on the server's time, in seconds.
    pub fn clock(&self) -> i64 {
        self.clock.load(Ordering::Relaxed)
    }

    /// Sends a request, and repeats it for as long as that is safe and may help.
    pub async fn send(&self, cleared: &Cleared<'_>, reporter: &Reporter) -> CallResult<Reply> {
        let (request, began) = (cleared.request(), Instant::now());
        let mut attempts = 0;
        loop {
            cleared.before_attempt().await?;
            let Setback { error, retry } = match self.attempt(cleared, reporter).await? {
                Ok(reply) => return Ok(reply),
                Err(setback) => setback,
            };
            attempts += 1;
            let (budget, pause) = match retry {
                Retry::Never if self.may_be_starting(&error) => (RESTART_GRACE, None),
                Retry::Never => return Err(error.into()),
                Retry::Unsure(_)
                    if matches!(request.op, Op::Create { .. }) && !cleared.is_dry_run() =>
                {
                    let message =
                        format!("{request} may or may not have happened: {}", error.message);
                    return Err(ApiError::new(reason::OUTCOME_UNKNOWN, message)
                        .retryable()
                        .into());
                }
                Retry::Webhook => (request.patience, None),
                _ if !self.reached.load(Ordering::Relaxed)
                    && attempts >= FIRST_CONTACT_ATTEMPTS =>
                {
                    (Duration::ZERO, None)
                }
                _ if error.code() == 500 && attempts >= INTERNAL_ERROR_ATTEMPTS => {
                    (Duration::ZERO, None)
                }
                Retry::Safe(after) | Retry::Unsure(after) => (RETRY_FOR, after),
            };
            let pause = pause.unwrap_or_else(|| backoff(attempts - 1));
            if began.elapsed() + pause > budget {
                if retry == Retry::Webhook {
                    let (waited, seen) = (show_duration(budget), error.message);
                    let message = format!(
                        "timed out after {waited} waiting for a webhook\nlast seen: {seen}"
                    );
                    return Err(ApiError::new(reason::TIMEOUT, message).retryable().into());
                }
                return Err(error.into());
            }
            reporter.debug(|| {
                format!(
                    "trying again in {}: {}",
                    show_duration(pause),
                    error.message
                )
            });
            tokio::time::sleep(pause).await;
        }
    }

    fn may_be_starting(&self, error: &ApiError) -> bool {
        let refused = error.is_rbac() || error.code() == 401;
        refused
            && self
                .last_outage
                .lock()
                .is_some_and(|outage| outage.elapsed() < RESTART_GRACE)
    }

    async fn attempt(
        &self,
        cleared: &Cleared<'_>,
        reporter: &Reporter,
    ) -> Result<Result<Reply, Setback>, Fault> {
        let most = cleared.limits().size(Limit::ValueSize);
        let http_request = http_request::build(cleared)?;
        let exchange = async {
            let (head, body) = self
                .client
                .send(http_request)
                .await
                .map_err(|error| self.failure(&error))?
                .into_parts();
            match Limited::new(body, most).collect().await {
                Ok(body) => Ok((head, Some(body.to_bytes()))),
                Err(error) if error.is::<LengthLimitError>() => Ok((head, None)),
                Err(error) => Err(self.unreachable(root_cause(&*error), Retry::Unsure(None))),
            }
        };
        let stalled = || format!("no reply within {}", show_duration(self.request_timeout));
        let exchanged = tokio::time::timeout(self.request_timeout, exchange).await;
        let (head, body) = match exchanged
            .unwrap_or_else(|_| Err(self.unreachable(stalled(), Retry::Unsure(None))))
        {
            Ok(exchanged) => exchanged,
            Err(setback) => return Ok(Err(setback)),
        };
        let body = body.ok_or_else(|| cleared.limits().exceeded(Limit::ValueSize))?;
        let room = json::footprint(&body);
        cleared.limits().check(Limit::Memory, room)?;
        let _charge = Charge::of(cleared.share(), room)?;
        self.note_headers(&head.headers, cleared, reporter);
        if !head.status.is_success() {
            let after = head
                .headers
                .get(http::header::RETRY_AFTER)
                .and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
            let after = after.map(|seconds| Duration::from_secs(seconds.into()));
            return Ok(Err(status::explain(
                cleared.request(),
                head.status.as_u16(),
                &body,
                after,
            )));
        }
        Ok(
            match serde_json::from_slice(&body).map(|json::FromServer(object)| object) {
                Ok(object @ Value::Object(_)) => Ok(Reply {
                    created: head.status == http::StatusCode::CREATED,
                    object,
                }),
                _ => {
                    Err(self
                        .unreachable("its reply is not a Kubernetes object".into(), Retry::Never))
                }
            },
        )
    }

    fn note_headers(&self, headers: &http::HeaderMap, cleared: &Cleared<'_>, reporter: &Reporter) {
        self.reached.store(true, Ordering::Relaxed);
        let date = headers
            .get(http::header::DATE)
            .and_then(|date| date.to_str().ok());
        if let Some(time) = date.and_then(|date| {
            jiff::fmt::rfc2822::DateTimeParser::new()
                .parse_timestamp(date)
                .ok()
        }) {
            self.clock.store(time.as_second(), Ordering::Relaxed);
        }
        for header in headers.get_all(http::header::WARNING) {
            let header = String::from_utf8_lossy(header.as_bytes());
            let text = match header.split_once('"') {
                _ if cleared.request().target.is_secret() => {
                    format!("(withheld, as it is about {})", cleared.request().target)
                }
                Some((_, quoted)) => quoted
                    .strip_suffix('"')
                    .unwrap_or(quoted)
                    .replace("\\\"", "\""),
                None => header.to_string(),
            };
            let mut warned = self.warned.lock();
            if warned.len() < MOST_WARNINGS && warned.insert(text.clone()) {
                reporter.warn(format!("the API server says: {text}"));
            }
        }
    }

    /// Classifies a request that got no reply.
    fn failure(&self, error: &kube::Error) -> Setback {
        let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
            error.source()
        });
        if causes
            .clone()
            .any(|cause| cause.is::<kube::client::AuthError>())
        {
            return Setback {
                error: ApiError::new("Unauthorized", connect::CREDENTIALS_FAILED),
                retry: Retry::Never,
            };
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

    fn unreachable(&self, cause: String, retry: Retry) -> Setback {
        let message = format!("cannot reach the API server at {}: {cause}", self.server);
        Setback {
            error: ApiError::new(reason::UNREACHABLE, message).retryable(),
            retry,
        }
    }
}

fn setup_error(what: &str, cause: impl std::fmt::Display) -> Error {
    Error::usage(format!("{what}: {cause}"))
}
