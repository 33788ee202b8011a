//! OLM's objects, as far as an installer reads them.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub uid: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub deletion_timestamp: Option<String>,
    pub finalizers: Vec<String>,
}

/// The fields that are read of a Subscription, a CSV or an InstallPlan.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(rename = "name")]
    pub package: String,
    pub channel: String,
    pub source: String,
    pub source_namespace: String,
    pub install_plan_approval: String,
    pub replaces: String,
    pub approved: bool,
    pub cluster_service_version_names: Vec<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(rename = "installedCSV")]
    pub installed_csv: String,
    #[serde(rename = "currentCSV")]
    pub current_csv: String,
    pub install_plan_ref: Metadata,
    pub phase: String,
    pub reason: String,
    pub message: String,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

pub fn explain(headline: &str, reason: &str, message: &str) -> String {
    match (reason, message) {
        ("", "") => headline.into(),
        ("", _) => format!("{headline}: {message}"),
        (_, "") => format!("{headline} ({reason})"),
        _ => format!("{headline} ({reason}): {message}"),
    }
}

impl Condition {
    pub fn describe(&self) -> String {
        explain(&self.kind, &self.reason, &self.message)
    }
}

impl Status {
    pub fn true_conditions(&self) -> impl Iterator<Item = &Condition> {
        self.conditions.iter().filter(|one| one.status == "True")
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.true_conditions().find(|one| one.kind == kind)
    }
}

impl Object {
    pub fn is_manual(&self) -> bool {
        self.spec.install_plan_approval == "Manual"
    }

    pub fn is_copy(&self) -> bool {
        self.metadata.labels.contains_key("olm.copiedFrom") || self.status.reason == "Copied"
    }

    /// A copy does not name its package, so a CSV is known by the start of its name.
    pub fn is_of(&self, prefixes: [&str; 2]) -> bool {
        let parts = self.metadata.name.split_once('.');
        parts.is_some_and(|(start, _)| prefixes.contains(&start))
    }

    pub fn has_succeeded(&self) -> bool {
        self.status.phase == "Succeeded"
    }

    pub fn describe_csv(&self) -> String {
        let status = &self.status;
        let phase = match status.phase.as_str() {
            "" => "new",
            phase => phase,
        };
        let headline = format!("CSV {} is {phase}", self.metadata.name);
        explain(&headline, &status.reason, &status.message)
    }
}
