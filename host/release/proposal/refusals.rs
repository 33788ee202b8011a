//! All that is wrong with a proposal, gathered into one error.

use crate::base::{
    error::{CallResult, Error, ErrorKind, Fault, Result, reason},
    remedy::Remedy,
    text::count,
};

/// Past this many, the rest are only counted.
const MOST_LISTED: usize = 500;

/// The later ones decide the exit code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ground {
    /// The source is at fault.
    Shape,
    /// What is in the cluster stands in the way.
    Ownership,
    /// A policy or RBAC forbids it.
    Denial,
}

#[derive(Default)]
pub(super) struct Refusals {
    lines: Vec<String>,
    worst: Option<Ground>,
    remedies: Vec<Remedy>,
}

impl Refusals {
    pub fn add(&mut self, ground: Ground, origin: &str, problem: impl AsRef<str>) {
        self.worst = self.worst.max(Some(ground));
        let problem = problem.as_ref().replace('\n', "\n  ");
        self.lines.push(if origin.is_empty() {
            problem
        } else {
            format!("{origin}: {problem}")
        });
    }

    pub fn advise(&mut self, remedy: Remedy) {
        if !self.remedies.contains(&remedy) {
            self.remedies.push(remedy);
        }
    }

    /// Takes in the gate's denial. Any other failure is passed on.
    pub fn note_denial(&mut self, origin: &str, checked: CallResult<()>) -> CallResult<()> {
        match checked {
            Err(Fault::Api(error)) if error.reason == reason::DENIED => {
                self.add(Ground::Denial, origin, error.message);
                Ok(())
            }
            other => other,
        }
    }

    pub fn finish(self) -> Result<()> {
        let kind = match self.worst {
            None => return Ok(()),
            Some(Ground::Shape) => ErrorKind::Usage,
            Some(Ground::Ownership) => ErrorKind::Failed,
            Some(Ground::Denial) => ErrorKind::Denied,
        };
        let problems = count(self.lines.len(), "problem");
        let mut error = Error::new(
            kind,
            format!("none of the objects was written, for {problems}:"),
        );
        for line in self.lines.iter().take(MOST_LISTED) {
            error = error.hint(line);
        }
        if self.lines.len() > MOST_LISTED {
            error = error.hint(format!("and {} more", self.lines.len() - MOST_LISTED));
        }
        Err(self.remedies.into_iter().fold(error, Error::remedy))
    }
}
