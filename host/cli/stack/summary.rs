//! Says what became of each release of a stack.

use serde::Serialize;

use super::Shared;
use crate::{
    action::{automation::Address, plan::Plan, stack::schedule::End},
    base::{
        error::{Error, ErrorKind, Result},
        text::first_few,
    },
    cli::terminal,
};

/// One release, in the table and in the document.
#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    address: &'a Address,
    #[serde(flatten)]
    verdict: Verdict<'a>,
}

#[derive(Default, Serialize)]
pub(super) struct Verdict<'a> {
    pub result: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<&'a Plan>,
}

impl Verdict<'_> {
    pub fn new(result: &'static str, message: impl Into<String>) -> Self {
        Self {
            result,
            message: message.into(),
            plan: None,
        }
    }
}

pub(super) fn first_line(error: &Error) -> &str {
    error.message().lines().next().unwrap_or_default()
}

impl Shared {
    /// `judge` words the result of a job that was done.
    pub(super) fn summarise<'a, T>(
        &self,
        ends: &'a [End<T>],
        judge: impl Fn(usize, &'a T) -> Verdict<'a>,
    ) -> Result<()> {
        let mut rows = Vec::new();
        for (place, end) in ends.iter().enumerate() {
            let verdict = match end {
                End::Done(result) => judge(place, result),
                End::Failed(error) if error.kind() == ErrorKind::Interrupted => {
                    Verdict::new("interrupted", "")
                }
                End::Failed(error) => Verdict::new("failed", first_line(error)),
                End::Suspended => Verdict::new("suspended", "spec.suspend is set"),
                End::Skipped { cause } => {
                    let fate = match ends[*cause] {
                        End::Suspended => "is suspended",
                        _ => "failed",
                    };
                    Verdict::new("skipped", format!("{} {fate}", self.labels[*cause]))
                }
            };
            let address = &self.stack.entries[place].address;
            rows.push(Row { address, verdict });
        }
        if let Some(format) = self.output {
            return terminal::document(&rows, format);
        }
        let mut table = vec![["RELEASE", "RESULT", ""].map(String::from)];
        for (label, Row { verdict, .. }) in self.labels.iter().zip(rows) {
            table.push([label.clone(), verdict.result.into(), verdict.message]);
        }
        terminal::print(&terminal::table(table))
    }

    /// Fails, as the first failure did, unless every job that was to be done has been.
    pub(super) fn check<T>(&self, ends: &[End<T>]) -> Result<()> {
        let mut kinds = Vec::new();
        let mut failed = Vec::new();
        let mut skipped = Vec::new();
        for (label, end) in self.labels.iter().zip(ends) {
            match end {
                End::Failed(error) => {
                    kinds.push(error.kind());
                    failed.push(label);
                }
                End::Skipped { .. } => skipped.push(label),
                End::Done(_) | End::Suspended => {}
            }
        }
        if kinds.contains(&ErrorKind::Interrupted) {
            return Err(Error::interrupted());
        }
        let mut facts = Vec::new();
        for (word, labels) in [("failed", failed), ("skipped", skipped)] {
            if !labels.is_empty() {
                facts.push(format!("{word}: {}", first_few(labels, 10)));
            }
        }
        if facts.is_empty() {
            return Ok(());
        }
        let kind = match kinds.first() {
            // That exit code promises that nothing was written, and other releases have run.
            None | Some(ErrorKind::Usage) => ErrorKind::Failed,
            Some(kind) => *kind,
        };
        let error = Error::new(kind, "not every release of the stack succeeded");
        Err(facts.iter().fold(error, Error::hint))
    }
}
