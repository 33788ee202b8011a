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
    action::automation::bad_spec,
    base::{
        error::{Error, Result},
        format::{json, units::parse_size},
        net::Reach,
        share::Allowance,
    },
    k8s::access::fits,
    plugin::{permissions::Policy, registry},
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
    file_sources: Vec<String>,
    dependency_namespaces: Vec<String>,
    input_secrets: Vec<String>,
    allows_adoption: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Versioned {
    #[serde(flatten)]
    file: PolicyFile,
    format_version: u64,
}

/// `https://example.com*` would also let `https://example.com.evil.test` pass.
fn check_file_source(pattern: &str) -> Result<()> {
    let rest = ["https://", "http://", registry::SCHEME]
        .iter()
        .find_map(|scheme| pattern.strip_prefix(scheme));
    if pattern == "*" || rest.is_some_and(|rest| rest == "*" || rest.contains('/')) {
        return Ok(());
    }
    Err(bad_spec(format!(
        "{pattern:?} in fileSources needs a scheme, a whole host and a path, as in \
         https://charts.example.com/*"
    )))
}

fn check_listed(patterns: &[String], text: &str, what: &str) -> Result<()> {
    if patterns.iter().any(|pattern| fits(pattern, text)) {
        return Ok(());
    }
    Err(Error::denied(format!("it does not list {what}")))
}

impl TenantPolicy {
    pub fn parse(object: &Value) -> Result<Self> {
        let metadata = metadata_of(object);
        let spec = AutomationPolicySpec::deserialize(&object["spec"]).map_err(bad_spec)?;
        let file = json::value_of(Versioned {
            file: spec.file,
            format_version: 1,
        });
        for pattern in &spec.file_sources {
            check_file_source(pattern)?;
        }
        let uid = metadata.uid.unwrap_or_default();
        Ok(Self {
            name: metadata.name.unwrap_or_default(),
            revision: format!("{uid}/{}", metadata.generation.unwrap_or_default()),
            policy: Policy::parse(file.to_string().as_bytes())?,
            allowance: allowance_of(spec.share.unwrap_or_default())?,
            selector: spec.namespace_selector.try_into().map_err(bad_spec)?,
            sources: spec.sources,
            accounts: spec.service_account_names,
            file_sources: spec.file_sources,
            dependency_namespaces: spec.dependency_namespaces,
            input_secrets: spec.input_secrets,
            allows_adoption: spec.adoption,
        })
    }

    pub fn selects(&self, namespace_labels: &BTreeMap<String, String>) -> bool {
        self.selector.matches(namespace_labels)
    }

    /// `source` is a bundled name, or `oci://` and a repository.
    pub fn check_source(&self, source: &str) -> Result<()> {
        check_listed(&self.sources, source, &format!("the source {source}"))
    }

    pub fn check_account(&self, account: &str) -> Result<()> {
        let what = format!("the service account {account}");
        check_listed(&self.accounts, account, &what)
    }

    /// For a dependency in this other namespace.
    pub fn check_dependency(&self, namespace: &str) -> Result<()> {
        let what = format!("{namespace:?} in dependencyNamespaces");
        check_listed(&self.dependency_namespaces, namespace, &what)
    }

    pub fn check_input_secret(&self, name: &str) -> Result<()> {
        let what = format!("{name:?} in inputSecrets, and the task would see its value");
        check_listed(&self.input_secrets, name, &what)
    }

    pub fn check_adoption(&self) -> Result<()> {
        if self.allows_adoption {
            return Ok(());
        }
        Err(Error::denied("it does not allow adoption"))
    }

    /// Where files may come from.
    pub fn reach(&self) -> Reach {
        let patterns = self.file_sources.clone();
        Reach::only(move |address| {
            // A server may decode these, and then `..` would lead out of the pattern's folder.
            let lower = address.to_ascii_lowercase();
            let may_escape = ["%2f", "%5c", "..;"].iter().any(|it| lower.contains(it))
                && (lower.contains("..") || lower.contains("%2e"));
            !may_escape && patterns.iter().any(|pattern| fits(pattern, address))
        })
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
    fn file_source_that_could_match_another_host_is_invalid() {
        for pattern in ["https://example.com*", "example.com/*", "oci://r*"] {
            assert!(policy(1, json!({"fileSources": [pattern]})).is_err());
        }
    }

    #[test]
    fn encoded_slash_does_not_lead_out_of_a_file_source() {
        let policy = policy(1, json!({"fileSources": ["https://h/charts/*"]})).unwrap();
        assert!(policy.reach().check("https://h/charts/a%2Fb.tgz").is_ok());
        assert!(policy.reach().check("https://h/charts/..%2Fb").is_err());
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
