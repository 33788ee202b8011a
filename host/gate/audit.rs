//! The audit log: one JSON line a call. It is built from a request's target alone, so it cannot
//! hold a body.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt, path::Path, time::Instant};

use parking_lot::Mutex;
use serde::Serialize;

use super::pipeline::{Actor, Pipeline};
use crate::{
    base::{
        error::{Error, Fault, Result, reason},
        format::{json, units::show_duration},
    },
    k8s::{
        Request, Target,
        access::{Action, SecretVerb},
    },
};

const FORMAT: u64 = 1;

/// Holds the error in place of the file, from the first line on that could not be written.
pub(crate) struct AuditLog(Mutex<Result<File>>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    format_version: u64,
    time: String,
    plugin: &'a str,
    digest: &'a str,
    #[serde(flatten)]
    caller: Option<&'a super::Caller>,
    actor: &'a str,
    verb: &'a str,
    object: &'a Target,
    outcome: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    /// For a write past the ceiling: each power, and its field.
    #[serde(skip_serializing_if = "Option::is_none")]
    powers: Option<&'a serde_json::Value>,
    dry_run: bool,
    duration_ms: f64,
}

/// How a call ended.
#[derive(Clone, Copy)]
pub(super) enum Outcome<'a> {
    Ok,
    /// A controller's cache answered it.
    Cached,
    /// The write would have changed nothing, and was not sent.
    Unchanged,
    Failed(&'a Fault),
}

impl<'a> Outcome<'a> {
    pub fn of<T>(result: &'a Result<T, Fault>) -> Self {
        result.as_ref().map_or_else(Self::Failed, |_| Self::Ok)
    }

    /// The word for it, and the reason for a failure.
    fn words(self) -> (&'static str, Option<&'a str>) {
        match self {
            Self::Ok => ("ok", None),
            Self::Cached => ("cached", None),
            Self::Unchanged => ("unchanged", None),
            Self::Failed(fault) if fault.is(reason::DENIED) => ("denied", None),
            Self::Failed(Fault::Api(error)) => ("failed", Some(&error.reason)),
            Self::Failed(Fault::Abort(_)) => ("failed", Some("Aborted")),
        }
    }
}

impl AuditLog {
    pub fn open(path: &Path) -> Result<Self> {
        match File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path)
        {
            Ok(file) => Ok(Self(Mutex::new(Ok(file)))),
            Err(error) => Err(Error::usage(format!(
                "cannot open the audit log {}",
                path.display()
            ))
            .because(error)),
        }
    }

    /// Fails if any line could not be written.
    pub fn check(&self) -> Result<()> {
        match &*self.0.lock() {
            Ok(_) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }

    fn write(&self, line: Line<'_>) -> Result<()> {
        // JSON leaves these two unescaped, and some readers end a line at them.
        let text = format!("{}\n", json::value_of(line))
            .replace('\u{2028}', "\\u2028")
            .replace('\u{2029}', "\\u2029");
        let mut state = self.0.lock();
        if let Ok(file) = &mut *state
            && let Err(error) = file.write_all(text.as_bytes())
        {
            *state = Err(Error::failed("cannot write the audit log")
                .because(error)
                .hint("the run stopped before its next write"));
        }
        drop(state);
        self.check()
    }
}

impl Pipeline {
    /// Writes a call to the audit log, and to the debug log.
    pub fn audit(&self, request: &Request, outcome: Outcome<'_>, began: Instant) -> Result<()> {
        let context = self.context();
        let powers = match outcome {
            Outcome::Failed(Fault::Api(error)) => error.details.get("powers"),
            _ => None,
        };
        let (outcome, reason) = outcome.words();
        let actor = if self.actor == Actor::Plugin {
            "plugin"
        } else {
            "host"
        };
        let took = began.elapsed();
        context.reporter.debug(|| {
            format!(
                "{actor}: {request}: {} ({})",
                reason.unwrap_or(outcome),
                show_duration(took)
            )
        });
        let Some(log) = &context.audit else {
            return Ok(());
        };
        log.write(Line {
            format_version: FORMAT,
            time: format!("{:.3}", jiff::Timestamp::now()),
            plugin: &context.plugin,
            digest: &context.digest,
            caller: self.shared.caller.answer.get(),
            actor,
            verb: if request.is_reveal() {
                "reveal"
            } else if request.action() == Action::Secret(SecretVerb::Sign) {
                "sign"
            } else {
                request.op.verb()
            },
            object: &request.target,
            outcome,
            reason,
            powers,
            dry_run: request.dry_run || self.backend().is_dry_run(),
            duration_ms: took.as_micros() as f64 / 1000.0,
        })
    }
}
