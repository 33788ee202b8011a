//! The `report` interface, and the plugin's standard output and error.

mod bindings;

use std::{collections::VecDeque, time::Instant};

use parking_lot::Mutex;

use crate::base::{
    error::{ApiError, CallResult, Result},
    limits::{Limit, Limits},
    progress::{Event, Level, Reporter},
    text::clip,
};

use super::Capability;
use crate::base::output::Files;

inventory::submit!(Capability::new(bindings::link));

/// What a line or a file counts for besides its text, so that empty ones are not free.
const OVERHEAD: usize = 64;
const LAST_WORDS: usize = 12;
const LONGEST_LINE: usize = 64 << 10;

/// One of the plugin's two output streams.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream {
    Stdout,
    Stderr,
}

/// What a call left behind when it ended.
pub(crate) struct Ending {
    /// The innermost step that was still open.
    pub open_step: Option<String>,
    /// The last lines of standard error.
    pub last_words: Vec<String>,
}

/// All that one call of an export has said and handed over.
pub(crate) struct Report {
    reporter: Reporter,
    limits: Limits,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    steps: Vec<(String, Instant)>,
    log_bytes: usize,
    /// The unfinished lines of standard output and standard error.
    partial: [Vec<u8>; 2],
    /// The last lines of standard error, where a panic leaves its message.
    last_words: VecDeque<String>,
    files: Files,
    file_bytes: usize,
}

impl Report {
    pub fn new(reporter: Reporter, limits: Limits) -> Self {
        Self {
            reporter,
            limits,
            state: Mutex::default(),
        }
    }

    fn charge(&self, bytes: usize) -> Result<()> {
        let mut state = self.state.lock();
        state.log_bytes += bytes;
        self.limits.check(Limit::LogBytes, state.log_bytes)
    }

    pub fn begin_step(&self, title: String) -> Result<()> {
        self.charge(title.len() + OVERHEAD)?;
        self.state
            .lock()
            .steps
            .push((title.clone(), Instant::now()));
        self.reporter.emit(Event::StepBegan(title));
        Ok(())
    }

    pub fn progress(&self, text: String) -> Result<()> {
        self.charge(text.len() + OVERHEAD)?;
        self.reporter.emit(Event::Progress(text));
        Ok(())
    }

    /// Gives the step's title.
    pub fn end_step(&self, succeeded: bool) -> Option<String> {
        let (title, began) = self.state.lock().steps.pop()?;
        self.reporter.emit(Event::StepEnded {
            title: title.clone(),
            succeeded,
            took: began.elapsed(),
        });
        Some(title)
    }

    pub fn log(&self, level: Level, message: &str) -> Result<()> {
        self.charge(message.len() + OVERHEAD * message.lines().count().max(1))?;
        for line in self.reporter.redactor.text(message).lines() {
            self.reporter.emit(Event::PluginLog {
                level,
                text: line.into(),
            });
        }
        Ok(())
    }

    /// Takes bytes from standard output or standard error.
    pub fn print(&self, stream: Stream, bytes: &[u8]) -> Result<()> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let mut state = self.state.lock();
            let partial = &mut state.partial[stream as usize];
            partial.extend(piece);
            if piece.ends_with(b"\n") || partial.len() >= LONGEST_LINE {
                let line = String::from_utf8_lossy(&std::mem::take(partial))
                    .trim_end()
                    .to_owned();
                // The hint about RUST_BACKTRACE cannot be followed here.
                if stream == Stream::Stderr && !line.is_empty() && !line.contains("RUST_BACKTRACE")
                {
                    let excess = state.last_words.len().saturating_sub(LAST_WORDS - 1);
                    state.last_words.drain(..excess);
                    state
                        .last_words
                        .push_back(clip(&self.reporter.redactor.text(&line), 1000));
                }
                drop(state);
                self.log(
                    Level::Info,
                    if line.contains("RUST_BACKTRACE") {
                        ""
                    } else {
                        &line
                    },
                )?;
            }
        }
        Ok(())
    }

    pub fn file(&self, path: String, contents: Vec<u8>) -> CallResult<()> {
        let mut state = self.state.lock();
        state.file_bytes += path.len() + contents.len() + OVERHEAD;
        self.limits.check(Limit::OutputBytes, state.file_bytes)?;
        self.limits.check(Limit::Objects, state.files.len() + 1)?;
        let is_plain = |part: &str| {
            !matches!(part, "" | "." | "..")
                && part.len() <= 255
                && !part.contains(|c: char| c == '\\' || c.is_control())
        };
        if path.len() > 1024 || !path.split('/').all(is_plain) {
            return Err(ApiError::invalid_call(format!(
                "{:?} is not a relative path inside the output folder",
                clip(&path, 200)
            ))
            .into());
        }
        let folder = format!("{path}/");
        let is_folder = state
            .files
            .range(folder.clone()..)
            .next()
            .is_some_and(|(other, _)| other.starts_with(&folder));
        if is_folder
            || path
                .match_indices('/')
                .any(|(end, _)| state.files.contains_key(&path[..end]))
        {
            return Err(ApiError::invalid_call(format!(
                "{path:?} would make one name both a file and a folder"
            ))
            .into());
        }
        state.files.insert(path, contents);
        Ok(())
    }

    /// Ends what the plugin left open.
    pub fn finish(&self, succeeded: bool) -> Ending {
        for stream in [Stream::Stdout, Stream::Stderr] {
            if !self.state.lock().partial[stream as usize].is_empty() {
                // Past the limit there is nothing more to show.
                let _ = self.print(stream, b"\n");
            }
        }
        let steps: Vec<_> = std::iter::from_fn(|| self.end_step(succeeded)).collect();
        Ending {
            open_step: steps.into_iter().next(),
            last_words: self.state.lock().last_words.drain(..).collect(),
        }
    }

    /// The files, if they and `output_bytes` more fit the limit.
    pub fn take_files(&self, output_bytes: usize) -> Result<Files> {
        let mut state = self.state.lock();
        self.limits
            .check(Limit::OutputBytes, state.file_bytes + output_bytes)?;
        Ok(std::mem::take(&mut state.files))
    }
}
