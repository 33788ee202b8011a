//! Turns the server's refusals into errors that say what to do.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Retry, Setback};
use crate::{
    error::{ApiError, reason},
    gate::Request,
    text::{clip, json::Fields},
};

pub(super) fn explain(
    request: &Request,
    code: u16,
    body: &[u8],
    retry_after: Option<Duration>,
) -> Setback {
    let status: Value = serde_json::from_slice(body).unwrap_or_default();
    let (details, is_secret) = (&status["details"], request.target.is_secret());
    let said = status["message"].as_str().map_or_else(
        || clip(String::from_utf8_lossy(body).trim(), 200),
        |text| clip(text, 4096),
    );
    let is_webhook = said.contains("failed calling webhook");
    // An unknown field or a wrong type in an apply gives 500.
    let is_malformed = said.contains("failed to create typed patch object");
    let is_rbac =
        code == 403 && said.contains(" is forbidden: User \"") && said.contains("\" cannot ");
    let is_missing_namespace =
        code == 404 && details["kind"] == "namespaces" && request.target.kind != "Namespace";
    let is_unserved = code == 404 && details.text("name").is_empty();
    let causes = details.items("causes");

    let reason = match (status.text("reason"), code) {
        _ if is_unserved => reason::KIND_NOT_SERVED,
        _ if is_malformed => reason::INVALID,
        (_, 401) => "Unauthorized",
        ("", 403) => reason::FORBIDDEN,
        ("", 429) => "TooManyRequests",
        ("", 500..) | (reason::TIMEOUT, _) => "ServerError",
        ("", _) => reason::FAILED,
        (given, _) => given,
    };
    // The server and its webhooks may quote what was sent, or the whole stored Secret.
    let quotes_nothing =
        is_rbac || code == 401 || (matches!(code, 404 | 409) && !said.contains("webhook"));
    let said = if is_secret && !quotes_nothing {
        let fields: Vec<&str> = causes
            .iter()
            .map(|cause| cause.text("field"))
            .filter(|field| !field.is_empty())
            .collect();
        let fields = if fields.is_empty() {
            String::new()
        } else {
            format!(" in {}", fields.join(", "))
        };
        format!(
            "{reason} ({code}){fields}; the server's words are withheld, as they may quote the Secret"
        )
    } else if is_unserved {
        format!(
            "the server does not serve {} in {}",
            request.target.kind, request.target.api_version
        )
    } else {
        said
    };
    let advice = match code {
        401 => "\nthe server does not accept these credentials; log in again",
        403 if is_rbac => "\n`host inspect PLUGIN -o rbac` prints the roles that a plugin needs",
        409 if causes
            .iter()
            .any(|cause| cause["reason"] == "FieldManagerConflict") =>
        {
            "\nto take these fields from that manager, run again with --force-conflicts"
        }
        _ => "",
    };
    let retry = match code {
        _ if is_webhook => Retry::Webhook,
        429 => Retry::Safe(retry_after),
        500 | 502..=504 if !is_malformed => Retry::Unsure(retry_after),
        _ => Retry::Never,
    };

    let mut error =
        ApiError::new(reason, format!("cannot {request}: {said}{advice}")).detail("code", code);
    error.retryable = retry != Retry::Never || is_unserved || reason == reason::CONFLICT;
    if !causes.is_empty() {
        let shown = |cause: &Value| {
            if is_secret {
                json!({"field": cause["field"], "reason": cause["reason"]})
            } else {
                cause.clone()
            }
        };
        error = error.detail("causes", causes.iter().map(shown).collect::<Value>());
    }
    for (flag, key) in [
        (is_rbac, "rbac"),
        (is_missing_namespace, "missingNamespace"),
    ] {
        if flag {
            error = error.detail(key, true);
        }
    }
    Setback { error, retry }
}
