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

/// How admission says that it has not seen an object yet.
const LAGGING: [&str; 2] = ["status unknown for quota", "no PriorityClass with name"];
/// `managedFields` names a version that the CRD no longer has.
const UNCONVERTIBLE: &str = "request to convert CR to an invalid group/version";
/// The ways in which validation says that a field cannot be changed.
const IMMUTABLE: [&str; 8] = [
    "immutable",
    "cannot change",
    "cannot be changed",
    "may not change",
    "may not be changed",
    "may not be updated",
    "updates to",
    "cannot be modified",
];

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
        403 if LAGGING.iter().any(|words| refusal.said.contains(words)) => Retry::Lagging,
        429 if refusal.budget().is_some() => Retry::Budget,
        429 => Retry::Safe(retry_after),
        500 | 502..=504 if !refusal.is_malformed() && !refusal.said.contains(UNCONVERTIBLE) => {
            Retry::Unsure(retry_after)
        }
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

    /// What a disruption budget says against an eviction.
    fn budget(&self) -> Option<&str> {
        let mut causes = self.causes().iter();
        let cause = causes.find(|cause| cause["reason"] == reason::DISRUPTION_BUDGET)?;
        Some(cause.text("message"))
    }

    /// The causes, if all of them say that a field cannot be changed.
    fn immutable(&self) -> Option<&[Value]> {
        let says_so = |cause: &Value| {
            let message = without_value(cause.text("message")).to_lowercase();
            IMMUTABLE.iter().any(|words| message.contains(words))
        };
        let causes = self.causes();
        (self.code == 422 && !causes.is_empty() && causes.iter().all(says_so)).then_some(causes)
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
        if let Some(budget) = self.budget() {
            return clip(budget, 4096);
        }
        if let Some(causes) = self.immutable() {
            let lines: Vec<String> = causes
                .iter()
                .map(|cause| {
                    format!(
                        "{}: {}",
                        cause.text("field"),
                        without_value(cause.text("message"))
                    )
                })
                .collect();
            return format!("it cannot be changed in place\n{}", lines.join("\n"));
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
        // A UID that does not match is refused in the same words.
        if self
            .immutable()
            .is_some_and(|causes| causes.iter().all(|cause| cause["field"] != "metadata.uid"))
        {
            error = error.detail("immutable", true);
        }
        // An expired list can go on from here, if its pages need not be of one moment.
        if self.code == 410 && !self.status.meta("continue").is_empty() {
            error = error.detail("continue", self.status.meta("continue"));
        }
        if self.is_missing_namespace() {
            error = error.detail("missingNamespace", true);
        }
        error
    }
}

/// What a cause says, without the value that it quotes first. That may be a whole Pod template.
fn without_value(message: &str) -> String {
    let first_line = message.lines().next().unwrap_or_default();
    let Some(quoted) = first_line.strip_prefix("Invalid value: ") else {
        return clip(first_line, 300);
    };
    let after_value = ["}: ", "]: ", "\": ", ": "]
        .into_iter()
        .find_map(|end| quoted.rsplit_once(end));
    clip(after_value.map_or(quoted, |(_, words)| words), 300)
}
