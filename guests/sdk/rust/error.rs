//! Failures, and the reasons that tell them apart.

use std::fmt;

use serde_json::{Value, json};

use crate::bindings::types;

/// The result of nearly everything.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The well-known values of [`Error::reason`]. A server may give others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// A create met an object of that name.
    AlreadyExists,
    /// Another manager owns a field, or a precondition does not hold.
    Conflict,
    /// The manifest or the policy does not allow the call.
    Denied,
    /// A plain failure.
    Failed,
    /// RBAC or admission does not allow the call.
    Forbidden,
    /// The server refuses the object's content.
    Invalid,
    /// The host refuses the call's arguments.
    InvalidCall,
    /// The plugin's input is unusable.
    InvalidInput,
    /// The server does not serve the kind.
    KindNotServed,
    /// The plugin stopped at a limit of its own: exit code 4.
    LimitExceeded,
    /// Something that a write needs is absent.
    NotFound,
    /// A write may or may not have happened.
    OutcomeUnknown,
    /// A wait ran out of time.
    Timeout,
    /// The server is busy, or a disruption budget refuses an eviction.
    TooManyRequests,
    /// The server did not answer.
    Unreachable,
}

impl Reason {
    /// The text that crosses to the host.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::AlreadyExists => "AlreadyExists",
            Self::Conflict => "Conflict",
            Self::Denied => "Denied",
            Self::Failed => "Failed",
            Self::Forbidden => "Forbidden",
            Self::Invalid => "Invalid",
            Self::InvalidCall => "InvalidCall",
            Self::InvalidInput => "InvalidInput",
            Self::KindNotServed => "KindNotServed",
            Self::LimitExceeded => "LimitExceeded",
            Self::NotFound => "NotFound",
            Self::OutcomeUnknown => "OutcomeUnknown",
            Self::Timeout => "Timeout",
            Self::TooManyRequests => "TooManyRequests",
            Self::Unreachable => "Unreachable",
        }
    }

    /// A failure with this reason.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::new(self.as_str(), message)
    }
}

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
        Reason::Failed.error(message)
    }

    /// The input is unusable: exit code 2, if nothing has been written.
    pub fn invalid_input(message: impl Into<String>) -> Self {
        Reason::InvalidInput.error(message)
    }

    /// Whether it has this well-known reason.
    pub fn has(&self, reason: Reason) -> bool {
        self.is(reason.as_str())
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
    /// Each function of the SDK passes its caller on, so `at` is a line of the plugin's own.
    #[track_caller]
    fn from(error: types::Error) -> Self {
        let caller = std::panic::Location::caller();
        let mut details: serde_json::Map<String, Value> =
            serde_json::from_str(&error.details).unwrap_or_default();
        details.insert(
            "at".into(),
            format!("{}:{}", caller.file(), caller.line()).into(),
        );
        Self {
            reason: error.reason,
            message: error.message,
            retryable: error.retryable,
            details: details.into(),
        }
    }
}

impl From<Error> for types::Error {
    fn from(error: Error) -> Self {
        Self {
            reason: error.reason,
            message: error.message,
            retryable: error.retryable,
            details: error.details.to_string(),
        }
    }
}
