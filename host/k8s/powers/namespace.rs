//! Writes outside the run's namespace, and Namespaces that admit more than restricted Pods.

use serde_json::Value;

use super::{Claim, Facts, Finding, Level, Report, field::Field};
use crate::k8s::{Target, kinds};

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const ENFORCE_VERSION: &str = "pod-security.kubernetes.io/enforce-version";
/// Before 1.23, `restricted` lacked some of its own checks.
const FIRST_FULL_MINOR: u32 = 23;

fn is_namespace(target: &Target) -> bool {
    matches!(
        target.group_kind(),
        kinds::NAMESPACE | ("project.openshift.io", "Project")
    )
}

pub(super) fn judge_place(target: &Target, facts: &Facts, report: &mut Report) {
    let (field, place) = if is_namespace(target) {
        ("metadata.name", &target.name)
    } else {
        ("metadata.namespace", &target.namespace)
    };
    if let Some(place) = place
        && *place != facts.run_namespace
    {
        report.add(field, Claim::OtherNamespace(place.clone()));
    }
}

pub(super) fn judge_labels(target: &Target, root: &Field<'_>, report: &mut Report) {
    if !is_namespace(target) {
        return;
    }
    let enforce = label(root, ENFORCE);
    let version = label(root, ENFORCE_VERSION);
    let minor = version.text().strip_prefix("v1.");
    let is_old = minor
        .and_then(|minor| minor.parse::<u32>().ok())
        .is_some_and(|minor| minor < FIRST_FULL_MINOR);
    match enforce.text() {
        "privileged" => report.add(&enforce.path, Claim::NamespaceLevel(Level::Privileged)),
        "baseline" => report.add(&enforce.path, Claim::NamespaceLevel(Level::Baseline)),
        _ if is_old => report.add(&version.path, Claim::NamespaceLevel(Level::Baseline)),
        _ => {}
    }
}

/// The finding that a change takes the `enforce` label off a Namespace, which [`super::of`] cannot
/// tell from the result alone. The cluster's default then holds, and that may admit anything.
pub(crate) fn relaxation(before: &Value, after: &Value) -> Option<Finding> {
    let object = Target::of(after);
    let old = label(&Field::root(before), ENFORCE);
    let new = label(&Field::root(after), ENFORCE);
    let is_removed = !matches!(old.text(), "" | "privileged") && new.text().is_empty();
    (is_namespace(&object) && is_removed).then_some(Finding {
        object,
        field: new.path,
        claim: Claim::NamespaceLevel(Level::Privileged),
    })
}

fn label<'a>(root: &Field<'a>, key: &str) -> Field<'a> {
    root.at(&["metadata", "labels", key])
}
