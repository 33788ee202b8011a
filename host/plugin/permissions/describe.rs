//! Rules in plain words, with a flag on what can lead to more than it says.

use serde::Serialize;

use super::{Rule, Rules};
use crate::k8s::access::{Reach, fits};

/// One rule, for people.
#[derive(Debug, Serialize)]
pub(crate) struct Statement {
    pub text: String,
    pub risks: Vec<&'static str>,
}

pub(crate) const WRITES_IN_SYSTEM: &str = "may write in the control plane's namespaces";

pub(crate) fn is_system_namespace(pattern: &str) -> bool {
    let has_prefix = |prefix| pattern.starts_with(prefix) || fits(pattern, prefix);
    has_prefix("kube-") || has_prefix("openshift-") || pattern == "openshift"
}

pub(crate) fn reaches_system(namespaces: Option<&[String]>) -> bool {
    namespaces.is_none_or(|namespaces| namespaces.iter().any(|name| is_system_namespace(name)))
}

/// As in "named web in the run's namespace".
pub(crate) fn extent(reach: Reach<'_>) -> String {
    let names = match reach.names {
        Some(names) => format!("named {}", names.join(" or ")),
        None => "of any name".into(),
    };
    match reach.namespaces {
        Some(namespaces) => format!(
            "{names} in {}",
            namespaces
                .join(" or ")
                .replace("${namespace}", "the run's namespace")
        ),
        None => format!("{names} anywhere in the cluster"),
    }
}

pub(crate) fn statements(rules: &Rules) -> Vec<Statement> {
    let mut statements: Vec<Statement> = rules.iter().map(Rule::describe).collect();
    for manager in &rules.field_managers {
        statements.push(Statement {
            text: format!("write as the field manager {manager:?}"),
            risks: vec!["can change or remove that manager's fields without a conflict"],
        });
    }
    statements
}

/// One line a rule, each followed by its risks.
pub(crate) fn text(rules: &Rules) -> String {
    let mut lines = Vec::new();
    for statement in statements(rules) {
        lines.push(format!("  - {}", statement.text));
        for risk in statement.risks {
            lines.push(format!("      ! {risk}"));
        }
    }
    lines.join("\n")
}
