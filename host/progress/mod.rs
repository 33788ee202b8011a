//! What a run tells the people who watch it. All text passes through here, and comes out safe to show.

mod redact;

use std::{sync::Arc, time::Duration};

pub(crate) use redact::{Redactor, printable, printable_lines};

use crate::{error::Error, lock::Lock, text::units::show_duration};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Debug,
    Info,
    Warning,
}

/// Text in an event is one line, free of secrets and control characters.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    StepBegan(String),
    Progress(String),
    StepEnded {
        title: String,
        succeeded: bool,
        took: Duration,
    },
    Log {
        level: Level,
        from_plugin: bool,
        text: String,
    },
    /// A controller's caches are filled.
    Watching,
    /// The gate refused a call.
    Denied,
    /// One reconcile ended.
    Reconciled {
        key: String,
        failure: Option<Error>,
    },
}

impl Event {
    /// The event as a plain line. A plugin's own words always follow a prefix that the host chose.
    pub fn line(&self, verbose: bool) -> Option<String> {
        Some(match self {
            Self::StepBegan(title) => format!("start: {title}"),
            Self::Progress(text) => format!("  ... {text}"),
            Self::StepEnded {
                title,
                succeeded,
                took,
            } => {
                format!(
                    "{}: {title} ({})",
                    if *succeeded { "done" } else { "failed" },
                    show_duration(*took)
                )
            }
            Self::Log {
                level: Level::Debug,
                ..
            } if !verbose => return None,
            Self::Log {
                level: Level::Warning,
                from_plugin: true,
                text,
            } => format!("  | warning: {text}"),
            Self::Log {
                from_plugin: true,
                text,
                ..
            } => format!("  | {text}"),
            Self::Log {
                level: Level::Warning,
                text,
                ..
            } => format!("warning: {text}"),
            Self::Log {
                level: Level::Debug,
                text,
                ..
            } => format!("debug: {text}"),
            Self::Log { text, .. } => text.clone(),
            Self::Watching => "watching".into(),
            Self::Reconciled {
                key,
                failure: Some(error),
            } => format!("warning: {key}: {error}"),
            Self::Reconciled { key, .. } if verbose => format!("debug: reconciled {key}"),
            Self::Reconciled { .. } | Self::Denied => return None,
        })
    }
}

#[derive(Clone)]
pub(crate) struct Reporter {
    sink: Arc<dyn Fn(Event) + Send + Sync>,
    pub redactor: Arc<Redactor>,
    /// Whether anyone reads debug lines.
    pub verbose: bool,
    last_progress: Arc<Lock<Option<String>>>,
}

impl Default for Reporter {
    fn default() -> Self {
        Self::new(false, |_| {})
    }
}

impl Reporter {
    pub fn new(verbose: bool, sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            sink: Arc::new(sink),
            redactor: Arc::default(),
            verbose,
            last_progress: Arc::default(),
        }
    }

    fn clean(&self, text: &str) -> String {
        // Twice, since removing an escape can join two halves of a secret.
        self.redactor.text(&printable(&self.redactor.text(text)))
    }

    pub fn clean_error(&self, error: Error) -> Error {
        error.reworded(|message| {
            self.redactor
                .text(&printable_lines(&self.redactor.text(message)))
        })
    }

    /// What the latest wait last saw.
    pub fn last_progress(&self) -> Option<String> {
        self.last_progress.lock().clone()
    }

    pub fn emit(&self, event: Event) {
        match &event {
            Event::Progress(text) => *self.last_progress.lock() = Some(text.clone()),
            Event::StepBegan(_) => *self.last_progress.lock() = None,
            _ => {}
        }
        (self.sink)(match event {
            Event::StepBegan(title) => Event::StepBegan(self.clean(&title)),
            Event::Progress(text) => Event::Progress(self.clean(&text)),
            Event::StepEnded {
                title,
                succeeded,
                took,
            } => Event::StepEnded {
                title: self.clean(&title),
                succeeded,
                took,
            },
            Event::Log {
                level,
                from_plugin,
                text,
            } => Event::Log {
                level,
                from_plugin,
                text: self.clean(&text),
            },
            Event::Reconciled { key, failure } => Event::Reconciled {
                key: self.clean(&key),
                failure: failure.map(|error| self.clean_error(error)),
            },
            Event::Watching | Event::Denied => event,
        });
    }

    fn log(&self, level: Level, text: String) {
        self.emit(Event::Log {
            level,
            from_plugin: false,
            text,
        });
    }

    pub fn debug(&self, text: impl FnOnce() -> String) {
        if self.verbose {
            self.log(Level::Debug, text());
        }
    }

    pub fn info(&self, text: impl Into<String>) {
        self.log(Level::Info, text.into());
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.log(Level::Warning, text.into());
    }
}
