use std::fmt;

use serde_json::{Value, json};

use crate::bindings::types;

/// The result of nearly everything.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure from the host, or one of the plugin's own.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Error {
    /// Such as `Conflict`, `Denied` or `Timeout`. It decides the exit code.
    pub reason: String,
    /// What happened, for a person.
    pub message: String,
    /// Whether the same call may succeed later.
    pub retryable: bool,
    /// An object that may hold `code`, `causes` and `lastSeen`.
    pub details: Value,
}

impl Error {
    /// A failure with any reason.
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            message: message.into(),
            retryable: false,
            details: json!({}),
        }
    }

    /// A plain failure: exit code 1.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new("Failed", message)
    }

    /// The input is unusable: exit code 2, if nothing has been written.
    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new("InvalidInput", message)
    }

    /// Whether it has this reason.
    pub fn is(&self, reason: &str) -> bool {
        self.reason == reason
    }

    /// Says what was being done, in front of the message.
    pub fn context(self, doing: impl fmt::Display) -> Self {
        Self {
            message: format!("{doing}: {}", self.message),
            ..self
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::failed(format!("unexpected JSON: {error}"))
    }
}

impl From<types::Error> for Error {
    fn from(
        types::Error {
            reason,
            message,
            retryable,
            details,
        }: types::Error,
    ) -> Self {
        Self {
            reason,
            message,
            retryable,
            details: serde_json::from_str(&details).unwrap_or_default(),
        }
    }
}

impl From<Error> for types::Error {
    fn from(
        Error {
            reason,
            message,
            retryable,
            details,
        }: Error,
    ) -> Self {
        Self {
            reason,
            message,
            retryable,
            details: details.to_string(),
        }
    }
}
