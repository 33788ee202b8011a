//! Failures that a test case puts in place of some of a plugin's calls.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    base::error::{ApiError, reason},
    runtime::capability,
};

const RETRYABLE: [&str; 7] = [
    reason::CONFLICT,
    reason::KIND_NOT_SERVED,
    reason::OUTCOME_UNKNOWN,
    reason::TIMEOUT,
    reason::UNREACHABLE,
    "ServerError",
    "TooManyRequests",
];

/// Makes a call fail without being made.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct InjectedFault {
    /// The function's name in the WIT, such as `kube.patch`.
    pub call: String,
    /// Only for the object of this name.
    pub name: Option<String>,
    /// Such as `Conflict`, `Forbidden` or `Timeout`.
    reason: String,
    message: Option<String>,
    /// How many such calls go through first.
    #[serde(default)]
    after: u32,
    /// How many fail. The default is one.
    times: Option<u32>,
    #[serde(skip)]
    seen: u32,
}

impl InjectedFault {
    /// Counts a call, and gives the error if it is to fail.
    pub(super) fn strike(&mut self, call: &str, arguments: &Value) -> Option<ApiError> {
        let name = self.name.as_deref();
        if call != self.call || (name.is_some() && name != capability::name_in(call, arguments)) {
            return None;
        }
        self.seen = self.seen.saturating_add(1);
        if !self.has_struck() || self.seen - self.after > self.times.unwrap_or(1) {
            return None;
        }
        let message = match &self.message {
            Some(message) => message.clone(),
            None => format!("{call} fails with {}, as the case demands", self.reason),
        };
        Some(ApiError {
            retryable: RETRYABLE.contains(&self.reason.as_str()),
            ..ApiError::new(&self.reason, message)
        })
    }

    pub fn has_struck(&self) -> bool {
        self.seen > self.after
    }
}
