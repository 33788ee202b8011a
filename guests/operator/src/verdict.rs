//! Reads a ClusterExtension's status. Nothing here calls the host.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Observed {
    metadata: Metadata,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    generation: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
    install: Install,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Install {
    bundle: Bundle,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Bundle {
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: u64,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Installed {
        warnings: Vec<String>,
    },
    Pending(String),
    /// OLM has given up, until someone acts.
    Blocked(String),
}

impl Condition {
    fn describe(&self) -> String {
        format!("{} ({}): {}", self.kind, self.reason, self.message)
    }
}

fn without_build(version: &str) -> &str {
    version.split('+').next().unwrap_or(version)
}

impl Observed {
    fn current(&self, kind: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| {
            condition.kind == kind && condition.observed_generation == self.metadata.generation
        })
    }

    /// `Installed` stays true through a failed upgrade, and each step of a long one succeeds.
    pub fn verdict(&self, wanted_version: Option<&str>) -> Verdict {
        let Some(progress) = self.current("Progressing") else {
            return Verdict::Pending("OLM has not looked at it yet".into());
        };
        if progress.status == "False" {
            return Verdict::Blocked(progress.describe());
        }
        let is_installed = self
            .current("Installed")
            .is_some_and(|condition| condition.status == "True");
        if !is_installed || progress.reason != "Succeeded" {
            return Verdict::Pending(progress.describe());
        }
        let version = &self.status.install.bundle.version;
        if wanted_version.is_some_and(|wanted| without_build(wanted) != without_build(version)) {
            return Verdict::Pending(format!("version {version} is installed so far"));
        }
        let mut warnings = Vec::new();
        for kind in ["PackageDeprecated", "ChannelDeprecated", "BundleDeprecated"] {
            let condition = self.current(kind).filter(|one| one.status == "True");
            warnings.extend(condition.map(Condition::describe));
        }
        Verdict::Installed { warnings }
    }
}

#[cfg(test)]
mod tests {
    use kubehost_sdk::{Value, json};

    use super::*;

    /// Generation 2, with version 1.0.0 installed, and `Progressing` as given.
    fn verdict(progress: Value, wanted: Option<&str>) -> Verdict {
        let mut conditions = json!([
            {"type": "Progressing", "status": "True", "reason": "Succeeded", "observedGeneration": 2},
            {"type": "Installed", "status": "True", "observedGeneration": 2},
        ]);
        kubehost_sdk::merge(&mut conditions[0], &progress);
        let extension = json!({
            "metadata": {"generation": 2},
            "status": {"conditions": conditions, "install": {"bundle": {"version": "1.0.0+4"}}},
        });
        Observed::deserialize(extension).unwrap().verdict(wanted)
    }

    #[test]
    fn wanted_version_is_success_whatever_its_build() {
        let warnings = Vec::new();
        assert_eq!(
            verdict(json!({}), Some("1.0.0")),
            Verdict::Installed { warnings }
        );
    }

    #[test]
    fn success_of_an_older_generation_does_not_count() {
        let stale = verdict(json!({"observedGeneration": 1}), None);
        assert!(matches!(stale, Verdict::Pending(_)));
    }

    #[test]
    fn failing_upgrade_is_pending_though_a_bundle_is_installed() {
        let retrying = verdict(json!({"reason": "Retrying", "message": "no bundle"}), None);
        let expected = "Progressing (Retrying): no bundle";
        assert_eq!(retrying, Verdict::Pending(expected.into()));
    }

    #[test]
    fn step_on_the_way_to_the_version_is_pending() {
        assert!(matches!(
            verdict(json!({}), Some("3.0.0")),
            Verdict::Pending(_)
        ));
    }

    #[test]
    fn progress_that_has_stopped_is_final() {
        let blocked = verdict(json!({"status": "False", "reason": "Blocked"}), None);
        assert!(matches!(blocked, Verdict::Blocked(_)));
    }
}
