//! The two kinds of failure: one that a plugin may handle, and one that ends the run.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::remedy::{self, Remedy, Wording};

/// The class of an [`Error`]. It decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The plugin or the cluster failed.
    Failed,
    /// The usage, input or plugin file is bad. Nothing was written.
    Usage,
    /// Permissions, a policy or a signature forbid it.
    Denied,
    /// A timeout or a resource limit was reached.
    Limit,
    /// The run was told to stop.
    Interrupted,
}

/// A failure that ends a run. Its text says what happened, where, and what to do.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    remedies: Vec<Remedy>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    /// The limit that was reached, for metrics.
    pub(crate) limit: Option<&'static str>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            remedies: Vec::new(),
            source: None,
            limit: None,
        }
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn denied(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Denied, message)
    }

    /// Appends a library's error to the message, and keeps it as the source.
    ///
    /// Not for an error that may quote a secret: a source cannot be masked.
    pub(crate) fn because(
        self,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        let cause = cause.into();
        self.reworded(|message| format!("{message}: {cause}"))
            .caused_by(cause)
    }

    /// Keeps a library's error as the source, and leaves the message as it is.
    pub(crate) fn caused_by(
        mut self,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.source = Some(cause.into().into());
        self
    }

    /// Says what can be done, in a form that each front end words for itself.
    pub(crate) fn remedy(mut self, remedy: Remedy) -> Self {
        self.remedies.push(remedy);
        self
    }

    /// Adds lines below the message. They must be true under every front end.
    pub(crate) fn hint(mut self, hint: impl AsRef<str>) -> Self {
        self.message.push('\n');
        self.message.push_str(hint.as_ref());
        self
    }

    /// Says where the failure happened, in front of the message.
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        self.reworded(|message| format!("{place}: {message}"))
    }

    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.message = reword(&self.message);
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    /// The class of this failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What happened and where, without the remedies.
    pub(crate) fn message(&self) -> &str {
        &self.message
    }

    /// The message, followed by a line for each remedy.
    pub(crate) fn worded(&self, wording: Wording) -> String {
        let mut text = self.message.clone();
        for advice in self.remedies.iter().filter_map(wording) {
            text.push('\n');
            text.push_str(&advice);
        }
        text
    }
}

impl fmt::Display for Error {
    /// Indents every line after the first, so that no part of a message can pass for a message of
    /// its own.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(remedy::as_flags).replace('\n', "\n  "))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// The reasons that the host itself gives or acts on.
pub(crate) mod reason {
    pub const ALREADY_EXISTS: &str = "AlreadyExists";
    pub const CONFLICT: &str = "Conflict";
    pub const DENIED: &str = "Denied";
    /// Not an error's own reason, but that of one of its causes.
    pub const DISRUPTION_BUDGET: &str = "DisruptionBudget";
    pub const FAILED: &str = "Failed";
    pub const FORBIDDEN: &str = "Forbidden";
    pub const INVALID: &str = "Invalid";
    pub const INVALID_CALL: &str = "InvalidCall";
    pub const INVALID_INPUT: &str = "InvalidInput";
    pub const KIND_NOT_SERVED: &str = "KindNotServed";
    pub const LIMIT_EXCEEDED: &str = "LimitExceeded";
    pub const NOT_FOUND: &str = "NotFound";
    pub const OUTCOME_UNKNOWN: &str = "OutcomeUnknown";
    pub const TIMEOUT: &str = "Timeout";
    pub const UNAUTHORIZED: &str = "Unauthorized";
    pub const UNREACHABLE: &str = "Unreachable";
}

/// A failure that a plugin may handle: the contract's `error` record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApiError {
    pub reason: String,
    pub message: String,
    #[serde(default)]
    pub retryable: bool,
    #[serde(default)]
    pub details: Map<String, Value>,
}

impl ApiError {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            message: message.into(),
            retryable: false,
            details: Map::new(),
        }
    }

    pub fn invalid_call(message: impl Into<String>) -> Self {
        Self::new(reason::INVALID_CALL, message)
    }

    pub fn retryable(mut self) -> Self {
        self.retryable = true;
        self
    }

    pub fn detail(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.details.insert(key.into(), value.into());
        self
    }

    pub fn code(&self) -> u64 {
        self.details
            .get("code")
            .and_then(Value::as_u64)
            .unwrap_or(0)
    }

    /// The causes that the server gave, each with a `reason`, a `field` and perhaps a `message`.
    pub fn causes(&self) -> &[Value] {
        self.details
            .get("causes")
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    /// The fields that an apply could not take from other managers.
    pub fn conflicts(&self) -> impl Iterator<Item = &Value> {
        self.causes()
            .iter()
            .filter(|cause| cause["reason"] == "FieldManagerConflict")
    }

    /// It follows from the details, as only those survive the way through a plugin and back.
    fn remedy(&self) -> Option<Remedy> {
        if self.is_rbac() {
            Some(Remedy::GrantRoles)
        } else if self.code() == 401 {
            Some(Remedy::LogIn)
        } else if self.conflicts().next().is_some() {
            Some(Remedy::ForceConflicts)
        } else if self.details.contains_key("replaceable") {
            Some(Remedy::Replace)
        } else {
            None
        }
    }

    /// Whether RBAC refused, as opposed to a quota, an admission rule or a terminating namespace.
    pub fn is_rbac(&self) -> bool {
        self.reason == reason::FORBIDDEN && self.details.contains_key("rbac")
    }

    /// Whether all that is wrong is that a field cannot be changed in place.
    pub fn is_immutable(&self) -> bool {
        self.details.contains_key("immutable")
    }

    /// Whether a disruption budget refused an eviction.
    pub fn is_budget(&self) -> bool {
        let mut causes = self.causes().iter();
        causes.any(|cause| cause["reason"] == reason::DISRUPTION_BUDGET)
    }

    pub fn is_missing_namespace(&self) -> bool {
        self.details.contains_key("missingNamespace")
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        let kind = match error.reason.as_str() {
            reason::INVALID_INPUT => ErrorKind::Usage,
            reason::DENIED => ErrorKind::Denied,
            reason::TIMEOUT | reason::LIMIT_EXCEEDED => ErrorKind::Limit,
            _ if error.is_rbac() => ErrorKind::Denied,
            _ => ErrorKind::Failed,
        };
        Self {
            remedies: Vec::from_iter(error.remedy()),
            ..Self::new(kind, error.message)
        }
    }
}

/// How a call can fail.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// The plugin gets to see this.
    Api(ApiError),
    /// The run ends, whatever the plugin would like.
    Abort(Error),
}

pub(crate) type CallResult<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn is(&self, reason: &str) -> bool {
        self.api().is_some_and(|error| error.reason == reason)
    }

    pub fn is_rbac(&self) -> bool {
        self.api().is_some_and(ApiError::is_rbac)
    }

    /// Whether another object stood in the way, or the object had changed.
    pub fn is_clash(&self) -> bool {
        self.is(reason::CONFLICT) || self.is(reason::ALREADY_EXISTS)
    }

    /// Whether the object, or its whole kind, is not there.
    pub fn is_absence(&self) -> bool {
        self.is(reason::NOT_FOUND) || self.is(reason::KIND_NOT_SERVED)
    }

    pub fn api(&self) -> Option<&ApiError> {
        match self {
            Self::Api(error) => Some(error),
            Self::Abort(_) => None,
        }
    }
}

impl From<ApiError> for Fault {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Abort(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Api(error) => error.into(),
            Fault::Abort(error) => error,
        }
    }
}

/// Turns the failure of an absent object into `None`.
pub(crate) fn optional<T>(result: CallResult<T>) -> CallResult<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(fault) if fault.is_absence() => Ok(None),
        Err(fault) => Err(fault),
    }
}

/// The innermost cause of a library's error, which is the one that a person can act on.
pub(crate) fn root_cause(mut error: &(dyn std::error::Error + 'static)) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
