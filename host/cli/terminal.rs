//! Output for people: live steps on a terminal, plain lines in a pipe.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use console::{Style, style};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use serde::Serialize;

use super::args::Format;
use crate::base::{
    error::{Error, Result},
    format::{json, units::show_duration, yaml},
    progress::{Event, is_hidden, printable, printable_lines},
};

pub(super) struct Terminal {
    pub verbose: bool,
    is_live: bool,
    /// The open steps. Only the innermost is drawn.
    steps: Mutex<Vec<String>>,
    spinner: Mutex<Option<ProgressBar>>,
}

impl Terminal {
    pub fn new(verbose: bool) -> Self {
        let is_live = io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            console::set_colors_enabled(false);
            console::set_colors_enabled_stderr(false);
        }
        Self {
            verbose,
            is_live,
            steps: Mutex::default(),
            spinner: Mutex::default(),
        }
    }

    pub fn can_ask() -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    fn above_spinner<T>(&self, action: impl FnOnce() -> T) -> T {
        let spinner = self.spinner.lock().clone();
        match spinner {
            Some(spinner) => spinner.suspend(action),
            None => action(),
        }
    }

    pub fn line(&self, text: impl std::fmt::Display) {
        // With standard error closed there is nobody to tell.
        let _ = self.above_spinner(|| io::stderr().write_all(format!("{text}\n").as_bytes()));
    }

    pub fn ask(&self, question: &str) -> bool {
        self.above_spinner(|| {
            let mut answer = String::new();
            let asked = write!(io::stderr(), "{} [y/N] ", printable_lines(question))
                .and_then(|()| io::stdin().read_line(&mut answer));
            asked.is_ok() && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
        })
    }

    pub fn error(&self, error: &Error) {
        self.spin(None);
        self.line(format!(
            "{} {}",
            style("error:").for_stderr().red().bold(),
            printable_lines(&error.to_string())
        ));
    }

    fn spin(&self, title: Option<&String>) {
        let mut spinner = self.spinner.lock();
        spinner.take().inspect(ProgressBar::finish_and_clear);
        *spinner = title.map(|title| {
            let look = ProgressStyle::with_template(
                "{spinner:.cyan} {prefix} {elapsed:.dim} {wide_msg:.dim}",
            );
            let bar = ProgressBar::new_spinner()
                .with_prefix(title.clone())
                .with_style(look.unwrap_or(ProgressStyle::default_spinner()));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
    }

    pub fn show(&self, event: &Event) {
        match event {
            Event::StepBegan(title) if self.is_live => {
                self.steps.lock().push(title.clone());
                self.spin(Some(title));
            }
            Event::Progress(text) if self.is_live && !self.steps.lock().is_empty() => {
                if let Some(spinner) = &*self.spinner.lock() {
                    spinner.set_message(text.clone());
                }
            }
            Event::StepEnded {
                title,
                succeeded,
                took,
            } if self.is_live => {
                let mut steps = self.steps.lock();
                steps.pop();
                self.spin(steps.last());
                let mark = if *succeeded {
                    style("✓").green()
                } else {
                    style("✗").red()
                };
                self.line(format!(
                    "{} {title} {}",
                    mark.for_stderr(),
                    style(show_duration(*took)).for_stderr().dim()
                ));
            }
            Event::ContainerLog { source, lines } => {
                let mut text = format!("  the log of {source} ends:");
                for line in lines {
                    text += &format!("\n    > {line}");
                }
                self.line(text);
            }
            _ => {
                let look = if event.is_warning() {
                    Style::new().yellow()
                } else {
                    Style::new()
                };
                if let Some(line) = event.line(self.verbose, crate::base::remedy::as_flags) {
                    self.line(look.for_stderr().apply_to(line));
                }
            }
        }
    }
}

/// Writes a result. A reader that has had enough, as `head` does, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::failed("cannot write the result").because(error))
        }
        _ => Ok(()),
    }
}

pub(super) fn document(value: &impl Serialize, format: Format) -> Result<()> {
    let needs_escape = |character: char| character != '\n' && is_hidden(character);
    if format == Format::Yaml {
        let text = yaml::write(value);
        // Only a quoted string can hold an escape. In JSON every string is one, and JSON is YAML
        // too.
        if !text.contains(|character| character != '\t' && needs_escape(character)) {
            return print(&text);
        }
    }
    // JSON escapes only the first 32 control characters by itself.
    let mut text = String::new();
    for character in format!("{:#}\n", json::value_of(value)).chars() {
        if needs_escape(character) {
            text += &format!("\\u{:04x}", u32::from(character));
        } else {
            text.push(character);
        }
    }
    print(&text)
}

pub(super) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| row.map(|cell| printable(&cell)))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count().min(60))
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
    };
    rows.iter()
        .map(|row| format!("{}\n", line(row).trim_end()))
        .collect()
}
