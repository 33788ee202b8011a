//! The claims that a new StatefulSet would take for its own, only because of their names.

use serde_json::Value;

use super::{Claim, Finding, Name};
use crate::{base::format::json::Fields, k8s::Target};

pub(crate) fn has_claim_templates(object: &Value) -> bool {
    object["kind"] == "StatefulSet" && !object["spec"].items("volumeClaimTemplates").is_empty()
}

/// `others` names the namespace's claims that the release did not make. Without it, any might be
/// there.
pub(crate) fn inherited_claims(set: &Value, others: Option<&[&str]>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, template) in set["spec"].items("volumeClaimTemplates").iter().enumerate() {
        // The server appends to a generated name, so only its start is known.
        let prefix = match set.meta("name") {
            "" => format!("{}-{}", template.meta("name"), set.meta("generateName")),
            name => format!("{}-{name}-", template.meta("name")),
        };
        let is_derived = |name: &&&str| {
            name.strip_prefix(&prefix)
                .is_some_and(|rest| rest.parse::<u64>().is_ok())
        };
        let names = match others.filter(|_| !set.meta("name").is_empty()) {
            Some(others) => others
                .iter()
                .filter(is_derived)
                .map(ToString::to_string)
                .collect(),
            None => vec![format!("{prefix}*")],
        };
        for name in names {
            findings.push(Finding {
                object: Target::of(set),
                field: format!("spec.volumeClaimTemplates[{index}].metadata.name"),
                claim: Claim::Volume(Name {
                    namespace: set.meta("namespace").into(),
                    name,
                }),
            });
        }
    }
    findings
}
