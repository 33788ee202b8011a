//! The specs of Automation and AutomationPolicy.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    base::{
        error::{Error, Result},
        format::{
            json::{self, Fields},
            units::{Span, parse_size},
        },
        share::Allowance,
    },
    k8s::{Object, access::fits, names},
    plugin::permissions::Policy,
};

pub(super) const API_VERSION: &str = "kubehost.dev/v1alpha1";
pub(super) const RUN_AT: &str = "kubehost.dev/run-at";
pub(super) const FINALIZER: &str = "kubehost.dev/uninstall";

/// What one Automation's input may take in memory, where it stays for as long as the object exists.
const MOST_INPUT_BYTES: usize = 2 << 20;

/// A watched object without what is large and not needed.
pub(super) fn slim(object: &Object) -> Value {
    let mut object = object.json.parse();
    if let Some(Value::Object(status)) = object.get_mut("status") {
        status.retain(|key, _| key != "outputs" && key != "log");
    }
    let is_large =
        |input: &&mut Value| json::footprint(input.to_string().as_bytes()) > MOST_INPUT_BYTES;
    if let Some(input) = object.pointer_mut("/spec/input").filter(is_large) {
        *input = json::TOO_DEEP.into();
    }
    object
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Automation {
    pub plugin: String,
    pub service_account_name: String,
    #[serde(default)]
    pub input: serde_json::Map<String, Value>,
    #[serde(default)]
    pub secrets: Vec<SecretInput>,
    pub pull_secret_name: Option<String>,
    pub interval: Option<Span>,
    pub timeout: Option<Span>,
    #[serde(default)]
    pub prune: bool,
    #[serde(default)]
    pub force_conflicts: bool,
}

#[derive(Deserialize)]
pub(super) struct SecretInput {
    pub path: String,
    pub name: String,
    pub key: String,
}

impl Automation {
    pub fn parse(object: &Value) -> Result<Self> {
        if object["spec"]["input"].to_string().contains(json::TOO_DEEP) {
            return Err(Error::usage(
                "bad spec: the input is nested too deeply, or too large",
            ));
        }
        let spec = Self::deserialize(&object["spec"])
            .map_err(|error| Error::usage(format!("bad spec: {error}")))?;
        // It becomes part of a user name, in which a colon would name another namespace.
        if names::is_dns_subdomain(&spec.service_account_name) {
            Ok(spec)
        } else {
            Err(Error::usage(
                "bad spec: serviceAccountName is not a valid name",
            ))
        }
    }
}

/// What an AutomationPolicy has beyond a policy file.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tenancy {
    namespace_selector: LabelSelector,
    sources: Vec<String>,
    service_account_names: Vec<String>,
    #[serde(default)]
    share: Share,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Share {
    concurrent_runs: Option<usize>,
    memory: Option<String>,
    requests_per_second: Option<u32>,
    cpu_percent: Option<u32>,
}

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

impl TenantPolicy {
    pub fn parse(object: &Value) -> Result<Self> {
        let bad = |error: &dyn std::fmt::Display| Error::usage(format!("bad spec: {error}"));
        let tenancy = Tenancy::deserialize(&object["spec"]).map_err(|error| bad(&error))?;
        let mut file = object["spec"].as_object().cloned().unwrap_or_default();
        file.retain(|key, _| {
            ![
                "namespaceSelector",
                "sources",
                "serviceAccountNames",
                "share",
            ]
            .contains(&key.as_str())
        });
        file.insert("formatVersion".into(), 1.into());
        let Share {
            concurrent_runs,
            memory,
            requests_per_second,
            cpu_percent,
        } = tenancy.share;
        Ok(Self {
            name: object.meta("name").into(),
            revision: format!(
                "{}/{}",
                object.meta("uid"),
                object["metadata"]["generation"]
            ),
            policy: Policy::parse(Value::from(file).to_string().as_bytes())?,
            allowance: Allowance {
                runs: concurrent_runs.unwrap_or(4).max(1),
                memory: parse_size(memory.as_deref().unwrap_or("256Mi"))
                    .map_err(|error| bad(&error))? as usize,
                requests_per_second: requests_per_second.unwrap_or(50).max(1),
                cpu_percent: cpu_percent.unwrap_or(25).max(1),
            },
            selector: tenancy
                .namespace_selector
                .try_into()
                .map_err(|error| bad(&error))?,
            sources: tenancy.sources,
            accounts: tenancy.service_account_names,
        })
    }

    pub fn selects(&self, namespace: &Value) -> bool {
        self.selector.matches(
            &Deserialize::deserialize(&namespace["metadata"]["labels"]).unwrap_or_default(),
        )
    }

    /// `source` is a bundled name, or `oci://` and a repository.
    pub fn check_origin(&self, source: Option<&str>, account: &str) -> Result<()> {
        let lists = |patterns: &[String], text| patterns.iter().any(|pattern| fits(pattern, text));
        match source {
            Some(source) if !lists(&self.sources, source) => Err(Error::denied(format!(
                "it does not list the source {source}"
            ))),
            _ if !lists(&self.accounts, account) => Err(Error::denied(format!(
                "it does not list the service account {account}"
            ))),
            _ => Ok(()),
        }
    }
}
