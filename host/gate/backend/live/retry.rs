//! Whether to send a request again, and when. These are pure functions.

use std::time::Duration;

use crate::{
    base::{
        error::{ApiError, reason},
        format::units::show_duration,
    },
    gate::backend::backoff,
    k8s::Request,
};

/// How long one request is tried again, once the server has been reached.
const RETRY_FOR: Duration = Duration::from_secs(60);
/// A server that never answered is more likely a wrong address than an outage.
pub(super) const FIRST_CONTACT_ATTEMPTS: u32 = 3;
/// A 500 is as likely to be permanent as not.
const INTERNAL_ERROR_ATTEMPTS: u32 = 7;
/// A server that has just restarted refuses requests until it has loaded its RBAC rules.
const RESTART_GRACE: Duration = Duration::from_secs(10);

/// How long the caches of admission may be behind.
const ADMISSION_LAG: Duration = Duration::from_secs(5);

/// Why one attempt failed, and what may be done about it.
pub(super) struct AttemptError {
    pub error: ApiError,
    pub retry: Retry,
}

/// The durations are pauses that the server asked for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Retry {
    Never,
    /// The request had no effect.
    Safe(Option<Duration>),
    /// The request may have had its effect.
    Unsure(Option<Duration>),
    /// An admission webhook is not up yet.
    Webhook,
    /// A disruption budget refuses an eviction.
    Budget,
    /// Admission has not yet seen an object that may just have been written.
    Lagging,
}

/// What is known of the server's health.
#[derive(Clone, Copy)]
pub(super) struct Health {
    pub ever_reached: bool,
    /// How long ago it last refused a connection.
    pub since_outage: Option<Duration>,
}

impl Health {
    /// Whether a refusal may only mean that the server is starting.
    pub fn excuses(self, error: &ApiError) -> bool {
        (error.is_rbac() || error.code() == 401)
            && self.since_outage.is_some_and(|time| time < RESTART_GRACE)
    }
}

/// How far one request has come.
#[derive(Clone, Copy)]
pub(super) struct Attempts {
    pub made: u32,
    /// How many of them ended in a 500.
    pub internal_errors: u32,
    pub elapsed: Duration,
}

/// Gives the pause before the next attempt, or the error to end with.
pub(super) fn pause_after(
    failure: AttemptError,
    request: &Request,
    attempts: Attempts,
    health: Health,
) -> Result<Duration, ApiError> {
    let AttemptError { error, retry } = failure;

    // An aggregated API answers so until its server is up, which is what patience is for.
    let awaits_api = error.code() == 503 && !request.patience.is_zero();
    let (budget, asked) = match retry {
        Retry::Never if health.excuses(&error) => (RESTART_GRACE, None),
        Retry::Never => return Err(error),
        Retry::Unsure(_) if request.is_unsafe_to_repeat() => {
            let message = format!("{request} may or may not have happened: {}", error.message);
            return Err(ApiError::new(reason::OUTCOME_UNKNOWN, message).retryable());
        }
        Retry::Budget if request.patience.is_zero() => return Err(error),
        Retry::Webhook | Retry::Budget => (request.patience, None),
        Retry::Lagging => (ADMISSION_LAG, None),
        Retry::Unsure(asked) if awaits_api => (request.patience, asked),
        _ if !health.ever_reached && attempts.made >= FIRST_CONTACT_ATTEMPTS => return Err(error),
        _ if error.code() == 500 && attempts.internal_errors >= INTERNAL_ERROR_ATTEMPTS => {
            return Err(error);
        }
        Retry::Safe(asked) | Retry::Unsure(asked) => (RETRY_FOR, asked),
    };
    let pause = asked.unwrap_or_else(|| backoff(attempts.made - 1));
    if attempts.elapsed + pause <= budget {
        return Ok(pause);
    }
    let awaited = match retry {
        Retry::Webhook => "a webhook".into(),
        Retry::Budget => "a disruption budget".into(),
        _ if awaits_api => format!("the API {} to be available", request.target.api_version),
        _ => return Err(error),
    };

    let message = format!(
        "timed out after {} waiting for {awaited}\nlast seen: {}",
        show_duration(budget),
        error.message
    );
    Err(ApiError::new(reason::TIMEOUT, message).retryable())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{gate::backend::live::status, k8s::Target};

    const HEALTHY: Health = Health {
        ever_reached: true,
        since_outage: None,
    };
    const FIRST: Attempts = Attempts {
        made: 1,
        internal_errors: 0,
        elapsed: Duration::ZERO,
    };

    fn read() -> Request {
        Request::get(Target::kind("v1", "ConfigMap", Some("a")).named("b"))
    }

    fn create() -> Request {
        Request::create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}))
    }

    fn after(
        code: u16,
        request: &Request,
        attempts: Attempts,
        health: Health,
    ) -> Result<Duration, ApiError> {
        pause_after(
            status::explain(request, code, b"{}", None),
            request,
            attempts,
            health,
        )
    }

    #[test]
    fn read_is_repeated_after_a_503() {
        assert!(after(503, &read(), FIRST, HEALTHY).is_ok());
    }

    #[test]
    fn create_that_may_have_landed_is_not_repeated() {
        let error = after(503, &create(), FIRST, HEALTHY).unwrap_err();
        assert_eq!(error.reason, reason::OUTCOME_UNKNOWN);
    }

    #[test]
    fn throttled_create_waits_as_long_as_the_server_asks() {
        let asked = Duration::from_secs(7);
        let failure = status::explain(&create(), 429, b"{}", Some(asked));
        assert_eq!(pause_after(failure, &create(), FIRST, HEALTHY), Ok(asked));
    }

    #[test]
    fn unavailable_api_is_awaited_for_as_long_as_the_caller_asks() {
        let patient = Request {
            patience: 10 * RETRY_FOR,
            ..read()
        };
        let late = Attempts {
            made: 20,
            elapsed: 5 * RETRY_FOR,
            ..FIRST
        };
        assert!(after(503, &patient, late, HEALTHY).is_ok());
        let hasty = Request {
            patience: Duration::from_millis(1),
            ..read()
        };
        assert_eq!(
            after(503, &hasty, FIRST, HEALTHY).unwrap_err().reason,
            reason::TIMEOUT
        );
    }

    #[test]
    fn retries_end_after_a_minute() {
        let late = Attempts {
            made: 20,
            elapsed: RETRY_FOR,
            ..FIRST
        };
        assert_eq!(after(503, &read(), late, HEALTHY).unwrap_err().code(), 503);
    }

    #[test]
    fn only_internal_errors_count_towards_giving_up_on_them() {
        let with = |internal_errors| Attempts {
            made: 7,
            internal_errors,
            ..FIRST
        };
        assert!(after(500, &read(), with(1), HEALTHY).is_ok());
        assert!(after(500, &read(), with(7), HEALTHY).is_err());
    }

    #[test]
    fn server_that_never_answered_gets_three_attempts() {
        let unknown = Health {
            ever_reached: false,
            ..HEALTHY
        };
        assert!(after(503, &read(), Attempts { made: 2, ..FIRST }, unknown).is_ok());
        assert!(after(503, &read(), Attempts { made: 3, ..FIRST }, unknown).is_err());
    }

    #[test]
    fn refusal_is_repeated_only_just_after_an_outage() {
        let restarted = Health {
            since_outage: Some(Duration::from_secs(1)),
            ..HEALTHY
        };
        assert!(after(401, &read(), FIRST, restarted).is_ok());
        assert!(after(401, &read(), FIRST, HEALTHY).is_err());
    }

    #[test]
    fn webhook_that_stays_down_ends_in_a_timeout() {
        let failure = status::explain(
            &create(),
            500,
            br#"{"message": "failed calling webhook"}"#,
            None,
        );
        let error = pause_after(failure, &create(), FIRST, HEALTHY).unwrap_err();
        assert_eq!(error.reason, reason::TIMEOUT);
    }
}
