//! The audit log: one JSON line a call. It is built from a request's target alone, so it cannot hold a body.

use std::{fs::File, io::Write, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

use serde::Serialize;

use super::Target;
use crate::{
    error::{Error, Result},
    lock::Lock,
};

pub(crate) struct AuditLog(Lock<Result<File>>);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry<'a> {
    pub plugin: &'a str,
    pub digest: &'a str,
    pub actor: &'a str,
    pub verb: &'a str,
    pub object: &'a Target,
    pub outcome: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'a str>,
    pub dry_run: bool,
}

impl AuditLog {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path);
        let file = file.map_err(|error| {
            Error::usage(format!(
                "cannot open the audit log {}: {error}",
                path.display()
            ))
        })?;
        Ok(Self(Lock::new(Ok(file))))
    }

    /// Fails from the first line on that could not be written.
    pub(super) fn check(&self) -> Result<()> {
        self.0.lock().as_ref().map(|_| ()).map_err(Clone::clone)
    }

    pub(super) fn write(&self, entry: Entry<'_>, took: Duration) -> Result<()> {
        let mut line = crate::text::json::value_of(entry);
        line["formatVersion"] = 1.into();
        line["time"] = format!("{:.3}", jiff::Timestamp::now()).into();
        line["durationMs"] = (took.as_micros() as f64 / 1000.0).into();
        // JSON leaves these two unescaped, and some readers end a line at them.
        let line = format!("{line}\n")
            .replace('\u{2028}', "\\u2028")
            .replace('\u{2029}', "\\u2029");
        let mut state = self.0.lock();
        if let Ok(file) = &mut *state
            && let Err(error) = file.write_all(line.as_bytes())
        {
            *state = Err(
                Error::failed(format!("cannot write the audit log: {error}"))
                    .hint("the run stopped before its next write"),
            );
        }
        drop(state);
        self.check()
    }
}
