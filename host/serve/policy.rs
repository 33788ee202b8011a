//! An AutomationPolicy, parsed: whom it is for, and what it allows.

use std::collections::BTreeMap;

use kube::core::{Selector, SelectorExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    automation::metadata_of,
    resources::{AutomationPolicySpec, PolicyFile, ShareSpec},
};
use crate::{
    base::{
        error::{Error, Result},
        format::{json, units::parse_size},
        share::Allowance,
    },
    k8s::access::fits,
    plugin::permissions::Policy,
};

pub(super) const DEFAULT_ALLOWANCE: Allowance = Allowance {
    runs: 4,
    memory: 256 << 20,
    requests_per_second: 50,
    cpu_percent: 25,
};

pub(super) struct TenantPolicy {
    pub name: String,
    /// Changes whenever the policy does.
    pub revision: String,
    pub policy: Policy,
    pub allowance: Allowance,
    selector: Selector,
    sources: Vec<String>,
    accounts: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Versioned {
    #[serde(flatten)]
    file: PolicyFile,
    format_version: u64,
}

fn bad_spec(problem: impl std::fmt::Display) -> Error {
    Error::usage(format!("bad spec: {problem}"))
}

impl TenantPolicy {
    pub fn parse(object: &Value) -> Result<Self> {
        let metadata = metadata_of(object);
        let spec = AutomationPolicySpec::deserialize(&object["spec"]).map_err(bad_spec)?;
        let file = json::value_of(Versioned {
            file: spec.file,
            format_version: 1,
        });
        let uid = metadata.uid.unwrap_or_default();
        Ok(Self {
            name: metadata.name.unwrap_or_default(),
            revision: format!("{uid}/{}", metadata.generation.unwrap_or_default()),
            policy: Policy::parse(file.to_string().as_bytes())?,
            allowance: allowance_of(spec.share.unwrap_or_default())?,
            selector: spec.namespace_selector.try_into().map_err(bad_spec)?,
            sources: spec.sources,
            accounts: spec.service_account_names,
        })
    }

    pub fn selects(&self, namespace_labels: &BTreeMap<String, String>) -> bool {
        self.selector.matches(namespace_labels)
    }

    /// `source` is a bundled name, or `oci://` and a repository.
    pub fn check_source(&self, source: &str) -> Result<()> {
        if self.sources.iter().any(|pattern| fits(pattern, source)) {
            return Ok(());
        }
        Err(Error::denied(format!(
            "it does not list the source {source}"
        )))
    }

    pub fn check_account(&self, account: &str) -> Result<()> {
        if self.accounts.iter().any(|pattern| fits(pattern, account)) {
            return Ok(());
        }
        Err(Error::denied(format!(
            "it does not list the service account {account}"
        )))
    }
}

fn allowance_of(share: ShareSpec) -> Result<Allowance> {
    let positive = |number: i32| number.max(1).unsigned_abs();
    let mut allowance = DEFAULT_ALLOWANCE;
    if let Some(runs) = share.concurrent_runs {
        allowance.runs = positive(runs) as usize;
    }
    if let Some(memory) = share.memory {
        allowance.memory = parse_size(&memory).map_err(bad_spec)? as usize;
    }
    if let Some(rate) = share.requests_per_second {
        allowance.requests_per_second = positive(rate);
    }
    if let Some(percent) = share.cpu_percent {
        allowance.cpu_percent = positive(percent);
    }
    Ok(allowance)
}

#[cfg(test)]
pub(super) mod tests {
    use serde_json::json;

    use super::*;

    pub fn policy(generation: i64, more: Value) -> Result<TenantPolicy> {
        let mut spec = json!({
            "namespaceSelector": {},
            "sources": ["oci://r/*"],
            "serviceAccountNames": ["a"],
        });
        json_patch::merge(&mut spec, &more);
        TenantPolicy::parse(
            &json!({"metadata": {"uid": "u", "generation": generation}, "spec": spec}),
        )
    }

    #[test]
    fn misspelt_key_makes_it_invalid() {
        assert!(
            policy(1, json!({"denny": {}}))
                .err()
                .unwrap()
                .message()
                .contains("denny")
        );
    }

    #[test]
    fn only_listed_sources_pass() {
        let policy = policy(1, json!({})).unwrap();
        assert!(policy.check_source("oci://r/team/p").is_ok());
        assert!(policy.check_source("oci://r.evil/p").is_err());
    }

    #[test]
    fn selector_decides_by_labels() {
        let selector = json!({"namespaceSelector": {"matchLabels": {"team": "a"}}});
        let policy = policy(1, selector).unwrap();
        assert!(policy.selects(&[("team".into(), "a".into())].into()));
        assert!(!policy.selects(&BTreeMap::new()));
    }

    #[test]
    fn share_keeps_the_defaults_that_it_does_not_set() {
        let allowance = policy(1, json!({"share": {"memory": "16Mi"}}))
            .unwrap()
            .allowance;
        assert_eq!(allowance.memory, 16 << 20);
        assert_eq!(allowance.runs, 4);
    }
}
