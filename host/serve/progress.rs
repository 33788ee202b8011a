//! What the events of one run add up to: its step, its last lines, and a controller's health.

use std::{
    collections::{BTreeMap, VecDeque},
    time::{Duration, Instant},
};

use serde::Serialize;

use super::{conditions::Reason, wording};
use crate::base::{
    error::Error,
    progress::Event,
    text::{clip, count},
};

const LOG_LINES: usize = 20;
const MOST_LINE_BYTES: usize = 500;
/// A key keeps failing once it has failed this often in a row, and for this long.
const PERSISTENT_FAILURES: u32 = 3;
const PERSISTENT_FOR: Duration = Duration::from_secs(3);
/// Further keys are not followed until some of these recover.
const MOST_FAILING_KEYS: usize = 100;

#[derive(Default)]
pub(super) struct Progress {
    steps: Vec<String>,
    /// What the present wait last saw.
    seen: Option<String>,
    lines: VecDeque<String>,
    is_watching: bool,
    failing: BTreeMap<String, FailingKey>,
    /// What a controller said of its finalizers when it stopped.
    pub stranded: Vec<String>,
}

struct FailingKey {
    since: Instant,
    failures: u32,
    /// Set once, when it counts as persistent, so that changing words do not flood the Events.
    message: Option<String>,
}

/// The fields of the status that show progress. An absent step clears the old one.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Shown {
    current_step: Option<String>,
    log: VecDeque<String>,
}

/// The state of a controller that is watching.
#[derive(Debug, PartialEq)]
pub(super) struct Health {
    pub reason: Reason,
    pub message: String,
}

impl Progress {
    /// Gives whether there is anything new to show.
    pub fn note(&mut self, event: &Event, now: Instant) -> bool {
        let mut has_recovered = false;
        match event {
            Event::StepBegan(title) => self.steps.push(clip(title, 200)),
            Event::StepEnded { .. } => {
                self.steps.pop();
                self.seen = None;
            }
            Event::Progress(text) => self.seen = Some(clip(text, MOST_LINE_BYTES)),
            Event::Watching => self.is_watching = true,
            Event::Stranded(text) => self.stranded.push(text.clone()),
            Event::Reconciled {
                key,
                failure: Some(error),
            } => self.note_failure(key, error, now),
            Event::Reconciled { key, failure: None } | Event::KeyGone(key) => {
                has_recovered = self.failing.remove(key).is_some();
            }
            _ => {}
        }
        let Some(line) = event.line(false, wording::as_fields) else {
            return has_recovered;
        };
        if self.lines.len() == LOG_LINES {
            self.lines.pop_front();
        }
        self.lines.push_back(clip(&line, MOST_LINE_BYTES));
        true
    }

    fn note_failure(&mut self, key: &str, error: &Error, now: Instant) {
        if self.failing.len() >= MOST_FAILING_KEYS && !self.failing.contains_key(key) {
            return;
        }
        let first = FailingKey {
            since: now,
            failures: 0,
            message: None,
        };
        let failing = self.failing.entry(key.into()).or_insert(first);
        failing.failures = failing.failures.saturating_add(1);
        if failing.failures >= PERSISTENT_FAILURES && now - failing.since >= PERSISTENT_FOR {
            let words = || clip(&error.worded(wording::as_fields), MOST_LINE_BYTES);
            failing.message.get_or_insert_with(words);
        }
    }

    /// The work has ended, so it waits for nothing.
    pub fn end(&mut self) {
        self.seen = None;
    }

    pub fn shown(&self) -> Shown {
        let current_step = match (self.steps.last(), &self.seen) {
            (Some(step), Some(seen)) => Some(format!("{step}: {seen}")),
            (step, seen) => step.or(seen.as_ref()).cloned(),
        };
        Shown {
            current_step,
            log: self.lines.clone(),
        }
    }

    /// `None` for a task, and for a controller that is still starting.
    pub fn health(&self) -> Option<Health> {
        if !self.is_watching {
            return None;
        }
        let mut persistent = self
            .failing
            .iter()
            .filter_map(|(key, failing)| Some((key, failing.message.as_ref()?)));
        let Some((key, why)) = persistent.next() else {
            return Some(Health {
                reason: Reason::Watching,
                message: String::new(),
            });
        };
        let message = match persistent.count() {
            0 => format!("{key} keeps failing: {why}"),
            more => format!(
                "{key} keeps failing, with {}: {why}",
                count(more, "more key")
            ),
        };
        Some(Health {
            reason: Reason::ReconcileFailed,
            message,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A controller whose key `k` has failed at each of these seconds.
    fn failed_at(seconds: &[u64]) -> Progress {
        let began = Instant::now();
        let mut progress = Progress::default();
        progress.note(&Event::Watching, began);
        for second in seconds {
            let failure = Some(Error::failed(format!("failure at {second}")));
            let event = Event::Reconciled {
                key: "k".into(),
                failure,
            };
            progress.note(&event, began + Duration::from_secs(*second));
        }
        progress
    }

    #[test]
    fn brief_failures_leave_a_controller_ready() {
        assert_eq!(
            failed_at(&[0, 0, 1, 2]).health().unwrap().reason,
            Reason::Watching
        );
        assert_eq!(
            failed_at(&[0, 60]).health().unwrap().reason,
            Reason::Watching
        );
    }

    #[test]
    fn key_that_keeps_failing_is_named_in_steady_words() {
        let health = failed_at(&[0, 1, 3, 7]).health().unwrap();
        assert_eq!(health.message, "k keeps failing: failure at 3");
    }

    #[test]
    fn success_or_deletion_of_the_key_restores_health() {
        for event in [
            Event::Reconciled {
                key: "k".into(),
                failure: None,
            },
            Event::KeyGone("k".into()),
        ] {
            let mut progress = failed_at(&[0, 1, 3]);
            assert!(progress.note(&event, Instant::now()));
            assert_eq!(progress.health().unwrap().reason, Reason::Watching);
        }
    }

    #[test]
    fn success_of_another_key_does_not() {
        let mut progress = failed_at(&[0, 1, 3]);
        progress.note(
            &Event::Reconciled {
                key: "other".into(),
                failure: None,
            },
            Instant::now(),
        );
        assert_eq!(progress.health().unwrap().reason, Reason::ReconcileFailed);
    }

    #[test]
    fn log_keeps_the_last_lines() {
        let log = failed_at(&Vec::from_iter(0..30)).shown().log;
        assert_eq!(log.len(), LOG_LINES);
        assert!(log[LOG_LINES - 1].ends_with("failure at 29"));
    }
}
