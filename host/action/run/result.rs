//! Keeps secrets out of a run's result.
//!
//! Masking would change a result that programs go on to use. So a result is whole, or the run
//! fails.

use crate::{
    base::{
        error::{Error, Result},
        progress::Redactor,
    },
    plugin::Plugin,
    runtime::sandbox::Returned,
};

/// `input` has markers in place of its secrets.
pub(super) fn check(
    returned: &Returned,
    plugin: &Plugin,
    input: &str,
    redactor: &Redactor,
) -> Result<()> {
    // A word that stands in the plugin's own code or in its plain input is in the result by chance.
    let is_public = |secret: &str| {
        input.contains(secret) || memchr::memmem::find(plugin.bytes(), secret.as_bytes()).is_some()
    };
    let refuse = |place: &str| {
        Error::failed(format!(
            "the value of a secret stands in {place}, so the result is withheld"
        ))
        .hint("if that is by chance, use a secret that is no ordinary word")
    };
    if redactor.finds(&returned.output.to_string(), is_public) {
        return Err(refuse("the plugin's output"));
    }
    for (path, contents) in &returned.files {
        if redactor.finds(path, is_public)
            || redactor.finds(&String::from_utf8_lossy(contents), is_public)
        {
            return Err(refuse(&format!("the output file {path:?}")));
        }
    }
    Ok(())
}

/// For a task that has proposed. The host masks every value of its Secrets, be it only a user's
/// name, and a chart's notes that mention one must not fail an install that has succeeded.
pub(super) fn mask(returned: &mut Returned, redactor: &Redactor) {
    if let Some(notes) = returned.output.get_mut("notes") {
        *notes = redactor.value(notes.take());
    }
}
