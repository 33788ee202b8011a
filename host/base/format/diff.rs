//! Differences between documents.

use serde_json::Value;

/// A unified diff of two documents as YAML, each with its label. Empty if they are the same.
pub(crate) fn unified(old: (&str, Option<&Value>), new: (&str, Option<&Value>)) -> String {
    let (old_label, old) = old;
    let (new_label, new) = new;
    let before = old.map(super::yaml::write).unwrap_or_default();
    let after = new.map(super::yaml::write).unwrap_or_default();
    let diff = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&before, &after);
    diff.unified_diff()
        .header(old_label, new_label)
        .to_string()
        .trim_end()
        .into()
}
