//! Who is granted something, with one spelling for each.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

use super::{Name, field::strings};
use crate::base::format::json::Fields;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Account(Name),
    User(String),
    Group(String),
    /// Whoever is bound to this aggregated ClusterRole, now or later.
    HoldersOf(String),
    /// More subjects than are worth a finding for each rule.
    Many(usize),
}

impl Subject {
    fn user(name: &str) -> Self {
        let account = name.strip_prefix("system:serviceaccount:");
        match account.and_then(|account| account.split_once(':')) {
            Some((namespace, name)) => Self::account(namespace, name),
            None => Self::User(name.into()),
        }
    }

    fn account(namespace: &str, name: &str) -> Self {
        Self::Account(Name {
            namespace: namespace.into(),
            name: name.into(),
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Account(name) => write!(f, "ServiceAccount {name}"),
            Self::User(name) => write!(f, "User \"{name}\""),
            Self::Group(name) => write!(f, "Group \"{name}\""),
            Self::HoldersOf(role) => write!(f, "whoever holds ClusterRole \"{role}\""),
            Self::Many(number) => write!(f, "{number} subjects"),
        }
    }
}

/// Whom a binding names. OpenShift's own kinds have two more lists, and two more kinds of subject.
pub(super) fn subjects(binding: &Value) -> BTreeSet<Subject> {
    let mut subjects = BTreeSet::new();
    for subject in binding.items("subjects") {
        let name = subject.text("name");
        subjects.insert(match (subject.text("kind"), subject.text("namespace")) {
            ("ServiceAccount", "") => Subject::account(binding.meta("namespace"), name),
            ("ServiceAccount", namespace) => Subject::account(namespace, name),
            ("Group" | "SystemGroup", _) => Subject::Group(name.into()),
            _ => Subject::user(name),
        });
    }
    for name in strings(&binding["userNames"]) {
        subjects.insert(Subject::user(&name));
    }
    for name in strings(&binding["groupNames"]) {
        subjects.insert(Subject::Group(name));
    }
    subjects
}
