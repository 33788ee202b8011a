//! The `files` interface: the tree that the user handed to the run. It needs no grant.
//!
//! Its calls are not recorded. Files may hold Secrets, so a test case names them instead.

mod bindings;

use bytes::Bytes;

use super::{CallState, Capability};
use crate::base::{
    error::{ApiError, CallResult, reason},
    format::yaml,
    limits::Limit,
    progress::Level,
    share::Charge,
    text::clip,
};

inventory::submit!(Capability::new(bindings::link));

/// Roughly what one value of a document takes in memory while it is being read.
const BYTES_A_VALUE: usize = 128;
/// How many slips of one file are told.
const MOST_WARNINGS: usize = 5;

struct Document {
    line: u32,
    json: String,
}

fn read(call: &CallState, path: &str) -> CallResult<Bytes> {
    let Some(contents) = call.run.files.get(path) else {
        let message = format!("there is no file {:?}", clip(path, 300));
        return Err(ApiError::new(reason::NOT_FOUND, message).into());
    };
    call.client.note_file_read(path);
    Ok(contents.clone())
}

fn parse(call: &CallState, name: &str, text: &[u8], options: &str) -> CallResult<Vec<Document>> {
    call.no_options(options)?;
    let name = clip(name, 300);
    let limits = call.limits();
    limits
        .check(Limit::ValueSize, text.len())
        .map_err(|error| error.within(&name))?;
    let _charge = Charge::of(call.gate().context().share.as_ref(), text.len() * 8)?;
    let read = yaml::documents(text, limits.size(Limit::Memory) / BYTES_A_VALUE)
        .map_err(|error| ApiError::new(reason::INVALID_INPUT, error.within(&name).message()))?;
    for warning in read.warnings.iter().take(MOST_WARNINGS) {
        call.report
            .log(Level::Warning, &format!("{name}: {}", clip(warning, 300)))?;
    }
    let mut documents = Vec::new();
    for document in read.documents {
        documents.push(Document {
            line: u32::try_from(document.line).unwrap_or(u32::MAX),
            json: document.value.to_string(),
        });
    }
    Ok(documents)
}
