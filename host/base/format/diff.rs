//! Differences between documents.

use serde_json::Value;

/// A unified diff of two documents as YAML, each with its label. Empty if they are the same.
pub(crate) fn unified(old: (&str, Option<&Value>), new: (&str, Option<&Value>)) -> String {
    let (before, after) = (
        old.1.map(super::yaml::write).unwrap_or_default(),
        new.1.map(super::yaml::write).unwrap_or_default(),
    );
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&before, &after);
    diff.unified_diff()
        .header(old.0, new.0)
        .to_string()
        .trim_end()
        .into()
}
