//! What a run tells the people who watch it. All text passes through here, and comes out safe to
//! show.

mod redact;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;

pub(crate) use redact::{Redactor, is_hidden, printable, printable_lines};

use crate::base::{
    error::Error,
    format::units::show_duration,
    remedy::{Remedy, Wording},
};

/// For how many objects the causes of a delay are kept.
const MOST_DIAGNOSED: usize = 16;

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
    /// Something that holds a wait up.
    Cause(String),
    /// The end of a failed container's log. Only a terminal shows it, so it has no [`Event::line`].
    ContainerLog {
        source: String,
        lines: Vec<String>,
    },
    /// A line of the plugin's own.
    PluginLog {
        level: Level,
        text: String,
    },
    /// Something that the host has to say.
    Notice {
        is_warning: bool,
        text: String,
        remedy: Option<Remedy>,
    },
    /// A controller's caches are filled.
    Watching,
    /// The object of a controller's key is gone, so that key is not reconciled again.
    KeyGone(String),
    /// A controller has stopped, and leaves one of its finalizers on some objects.
    Stranded(String),
    /// The gate refused a call.
    Denied,
    /// One reconcile ended.
    Reconciled {
        key: String,
        failure: Option<Error>,
    },
}

impl Event {
    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::PluginLog {
                level: Level::Warning,
                ..
            } | Self::Notice {
                is_warning: true,
                ..
            } | Self::Stranded(_)
                | Self::Reconciled {
                    failure: Some(_),
                    ..
                }
        )
    }

    /// The event as a plain line. A plugin's own words always follow a prefix that the host chose.
    pub fn line(&self, verbose: bool, wording: Wording) -> Option<String> {
        Some(match self {
            Self::StepBegan(title) => format!("start: {title}"),
            Self::Progress(text) | Self::Cause(text) => format!("  ... {text}"),
            Self::ContainerLog { .. } => return None,
            Self::StepEnded {
                title,
                succeeded,
                took,
            } => {
                let result = if *succeeded { "done" } else { "failed" };
                format!("{result}: {title} ({})", show_duration(*took))
            }
            Self::PluginLog {
                level: Level::Debug,
                ..
            } if !verbose => return None,
            Self::PluginLog {
                level: Level::Warning,
                text,
            } => format!("  | warning: {text}"),
            Self::PluginLog { text, .. } => format!("  | {text}"),
            Self::Notice {
                is_warning,
                text,
                remedy,
            } => {
                let prefix = if *is_warning { "warning: " } else { "" };
                match remedy.as_ref().and_then(wording) {
                    Some(advice) => format!("{prefix}{text}; {advice}"),
                    None => format!("{prefix}{text}"),
                }
            }
            Self::Watching => "watching".into(),
            Self::Stranded(text) => format!("warning: {text}"),
            Self::Reconciled {
                key,
                failure: Some(error),
            } => {
                format!(
                    "warning: {key}: {}",
                    error.worded(wording).replace('\n', "\n  ")
                )
            }
            Self::Reconciled { key, .. } if verbose => format!("debug: reconciled {key}"),
            Self::Reconciled { .. } | Self::KeyGone(_) | Self::Denied => return None,
        })
    }
}

/// Where one run's progress goes. It is not the log: that is `tracing`.
#[derive(Clone)]
pub(crate) struct Reporter {
    sink: Arc<dyn Fn(Event) + Send + Sync>,
    pub redactor: Arc<Redactor>,

    last_progress: Arc<Mutex<Option<String>>>,
    /// The latest last.
    diagnosed: Arc<Mutex<VecDeque<Diagnosed>>>,
}

/// An object that a wait has not seen reach its goal, and why.
struct Diagnosed {
    object: String,
    causes: Vec<String>,
}

impl Default for Reporter {
    fn default() -> Self {
        Self::new(|_| {})
    }
}

impl Reporter {
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            sink: Arc::new(sink),
            redactor: Arc::default(),
            last_progress: Arc::default(),
            diagnosed: Arc::default(),
        }
    }

    /// One that shows only warnings. It masks the same secrets.
    pub fn with_warnings_only(&self) -> Self {
        let all = self.clone();
        Self {
            redactor: self.redactor.clone(),
            ..Self::new(move |event| {
                if event.is_warning() {
                    all.emit(event);
                }
            })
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

    /// Text of several lines, fit to be shown, and without the secrets that `also` knows either.
    pub fn mask_lines(&self, text: &str, also: &Redactor) -> String {
        let mask = |text: &str| also.text(&self.redactor.text(text));
        mask(&printable_lines(&mask(text)))
    }

    /// Keeps what holds an object up, in place of what was known, for [`Reporter::explain`].
    pub fn keep_causes(&self, object: String, causes: Vec<String>) {
        let mut diagnosed = self.diagnosed.lock();
        diagnosed.retain(|known| known.object != object);
        if causes.is_empty() {
            return;
        }
        if diagnosed.len() == MOST_DIAGNOSED {
            diagnosed.pop_front();
        }
        diagnosed.push_back(Diagnosed { object, causes });
    }

    /// Adds to an error what holds up the objects that it names. A plugin may have got over a
    /// failed wait, and then its causes explain nothing.
    pub fn explain(&self, mut error: Error) -> Error {
        let message = error.message().to_owned();
        for known in self.diagnosed.lock().iter() {
            if !message.contains(&known.object) {
                continue;
            }
            for cause in &known.causes {
                if !message.contains(cause) {
                    error = error.hint(self.clean(cause));
                }
            }
        }
        error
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
            Event::Cause(text) => Event::Cause(self.clean(&text)),
            Event::Stranded(text) => Event::Stranded(self.clean(&text)),
            Event::ContainerLog { source, lines } => Event::ContainerLog {
                source: self.clean(&source),
                lines: lines.iter().map(|line| self.clean(line)).collect(),
            },
            Event::StepEnded {
                title,
                succeeded,
                took,
            } => Event::StepEnded {
                title: self.clean(&title),
                succeeded,
                took,
            },
            Event::PluginLog { level, text } => Event::PluginLog {
                level,
                text: self.clean(&text),
            },
            Event::Notice {
                is_warning,
                text,
                remedy,
            } => Event::Notice {
                is_warning,
                text: self.clean(&text),
                remedy,
            },
            Event::Reconciled { key, failure } => Event::Reconciled {
                key: self.clean(&key),
                failure: failure.map(|error| self.clean_error(error)),
            },
            Event::KeyGone(key) => Event::KeyGone(self.clean(&key)),
            Event::Watching | Event::Denied => event,
        });
    }

    /// Logs a line that may quote this run's secrets, with those masked.
    pub fn debug(&self, text: impl FnOnce() -> String) {
        tracing::debug!("{}", self.clean(&text()));
    }

    pub fn info(&self, text: impl Into<String>) {
        self.emit(Event::Notice {
            is_warning: false,
            text: text.into(),
            remedy: None,
        });
    }

    pub fn info_with(&self, text: impl Into<String>, remedy: Remedy) {
        self.emit(Event::Notice {
            is_warning: false,
            text: text.into(),
            remedy: Some(remedy),
        });
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.emit(Event::Notice {
            is_warning: true,
            text: text.into(),
            remedy: None,
        });
    }

    pub fn warn_with(&self, text: impl Into<String>, remedy: Remedy) {
        self.emit(Event::Notice {
            is_warning: true,
            text: text.into(),
            remedy: Some(remedy),
        });
    }
}
