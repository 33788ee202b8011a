//! What the platform team sees: JSON lines on standard error.

use std::io::Write;

use serde_json::{Value, json};

use crate::base::{format::json::Fields, progress::Level, text::timestamp};

/// Writes one line of the server's log.
pub(crate) fn log(level: Level, message: &str, subject: Option<&Value>) {
    let mut line = json!({"time": timestamp(), "level": format!("{level:?}").to_lowercase(), "message": message});
    if let Some(object) = subject {
        (line["namespace"], line["name"]) =
            (object.meta("namespace").into(), object.meta("name").into());
    }
    // With standard error closed there is nobody to tell.
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
