//! Tells the user what is happening.

use crate::{
    Result,
    bindings::report::{self as host, Level},
};

/// Shows `work` as a step.
pub fn step<T>(title: impl AsRef<str>, work: impl FnOnce() -> Result<T>) -> Result<T> {
    host::begin_step(title.as_ref());
    let result = work();
    host::end_step(result.is_ok());
    result
}

/// Says how far the current step has come.
pub fn progress(text: impl AsRef<str>) {
    host::progress(text.as_ref());
}

/// A line that only `-v` shows.
pub fn debug(message: impl AsRef<str>) {
    host::log(Level::Debug, message.as_ref());
}

/// A log line.
pub fn info(message: impl AsRef<str>) {
    host::log(Level::Info, message.as_ref());
}

/// A warning.
pub fn warn(message: impl AsRef<str>) {
    host::log(Level::Warning, message.as_ref());
}

/// Hands over an output file, which is written only if the run succeeds.
pub fn file(path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    Ok(host::file(path, contents.as_ref())?)
}
