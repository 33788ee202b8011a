//! Turns the server's refusals into errors, and says which are worth another attempt.

use std::time::Duration;

use serde_json::{Value, json};

use super::retry::{AttemptError, Retry};
use crate::{
    base::{
        error::{ApiError, reason},
        format::json::Fields,
        text::clip,
    },
    k8s::Request,
};

/// A response that is no success.
struct Refusal<'a> {
    request: &'a Request,
    code: u16,
    /// Null if the body is no JSON.
    status: Value,
    /// The server's own words.
    said: String,
}

pub(super) fn explain(
    request: &Request,
    code: u16,
    body: &[u8],
    retry_after: Option<Duration>,
) -> AttemptError {
    let status: Value = serde_json::from_slice(body).unwrap_or_default();
    let said = match status["message"].as_str() {
        Some(message) => clip(message, 4096),
        None => clip(String::from_utf8_lossy(body).trim(), 200),
    };
    let refusal = Refusal {
        request,
        code,
        status,
        said,
    };
    let retry = match code {
        _ if refusal.is_webhook_down() => Retry::Webhook,
        429 => Retry::Safe(retry_after),
        500 | 502..=504 if !refusal.is_malformed() => Retry::Unsure(retry_after),
        _ => Retry::Never,
    };
    let mut error = refusal.to_error();
    error.retryable =
        retry != Retry::Never || refusal.is_unserved() || error.reason == reason::CONFLICT;
    AttemptError { error, retry }
}

// The API gives no reason or cause for the first three of these, only its words.
impl Refusal<'_> {
    fn is_webhook_down(&self) -> bool {
        self.said.contains("failed calling webhook")
    }

    /// An unknown field or a wrong type in an apply gives 500.
    fn is_malformed(&self) -> bool {
        self.said.contains("failed to create typed patch object")
    }

    fn is_rbac(&self) -> bool {
        self.code == 403
            && self.said.contains(" is forbidden: User \"")
            && self.said.contains("\" cannot ")
    }

    fn is_missing_namespace(&self) -> bool {
        self.code == 404
            && self.status["details"]["kind"] == "namespaces"
            && self.request.target.kind != "Namespace"
    }

    fn is_unserved(&self) -> bool {
        self.code == 404 && self.status["details"].text("name").is_empty()
    }

    fn causes(&self) -> &[Value] {
        self.status["details"].items("causes")
    }

    fn reason(&self) -> &str {
        match (self.status.text("reason"), self.code) {
            _ if self.is_unserved() => reason::KIND_NOT_SERVED,
            _ if self.is_malformed() => reason::INVALID,
            (_, 401) => reason::UNAUTHORIZED,
            ("", 403) => reason::FORBIDDEN,
            ("", 429) => "TooManyRequests",
            ("", 500..) | (reason::TIMEOUT, _) => "ServerError",
            ("", _) => reason::FAILED,
            (given, _) => given,
        }
    }

    /// The server and its webhooks may quote what was sent, or the whole stored Secret.
    fn may_quote_a_secret(&self) -> bool {
        let quotes_nothing = self.is_rbac()
            || self.code == 401
            || (matches!(self.code, 404 | 409) && !self.said.contains("webhook"));
        self.request.target.is_secret() && !quotes_nothing
    }

    fn words(&self) -> String {
        let target = &self.request.target;
        if self.may_quote_a_secret() {
            let fields: Vec<&str> = self
                .causes()
                .iter()
                .map(|cause| cause.text("field"))
                .filter(|field| !field.is_empty())
                .collect();
            let place = if fields.is_empty() {
                String::new()
            } else {
                format!(" in {}", fields.join(", "))
            };
            return format!(
                "{} ({}){place}; the server's words are withheld, as they may quote the Secret",
                self.reason(),
                self.code
            );
        }
        if self.is_unserved() {
            return format!(
                "the server does not serve {} in {}",
                target.kind, target.api_version
            );
        }
        self.said.clone()
    }

    fn to_error(&self) -> ApiError {
        let message = format!("cannot {}: {}", self.request, self.words());
        let mut error = ApiError::new(self.reason(), message).detail("code", self.code);
        let mut causes = self.causes().to_vec();
        if self.request.target.is_secret() {
            for cause in &mut causes {
                *cause = json!({"field": cause["field"], "reason": cause["reason"]});
            }
        }
        if !causes.is_empty() {
            error = error.detail("causes", causes);
        }
        if self.is_rbac() {
            error = error.detail("rbac", true);
        }
        if self.is_missing_namespace() {
            error = error.detail("missingNamespace", true);
        }
        error
    }
}
