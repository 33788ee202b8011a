//! The custom resources. Their CRDs are derived from these types, and a field's doc comment is its
//! description in the schema.

#![allow(
    clippy::duplicated_attributes,
    reason = "several printed columns have the same type"
)]

use crate::plugin::permissions::ceiling::Ceiling;
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSON},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, Time},
};
use kube::{CustomResource, CustomResourceExt, Resource};
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::k8s::Target;

pub(super) const GROUP: &str = "kubehost.dev";
pub(super) const RUN_AT: &str = "kubehost.dev/run-at";
pub(super) const FINALIZER: &str = "kubehost.dev/uninstall";

/// What to run, and as whom.
#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubehost.dev",
    version = "v1alpha1",
    kind = "Automation",
    namespaced
)]
#[kube(status = "AutomationStatus")]
#[kube(doc = "Runs a kubehost plugin as a service account of this namespace.")]
#[kube(
    printcolumn(name = "Plugin", type_ = "string", json_path = ".spec.plugin"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(name = "Step", type_ = "string", json_path = ".status.currentStep"),
    printcolumn(
        name = "Message",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub(super) struct AutomationSpec {
    /// A bundled plugin's name, or oci://REF.
    pub plugin: String,
    /// The account that every call is made as.
    pub service_account_name: String,
    /// The plugin's input, without its secret fields.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub input: Map<String, Value>,
    /// Secret input fields, filled from Secrets of this namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub secrets: Vec<SecretInput>,
    /// A Secret of type kubernetes.io/dockerconfigjson.
    pub pull_secret_name: Option<String>,
    /// How long after a success a task runs again, such as 1h.
    pub interval: Option<String>,
    /// Bounds one run, from the pull of its plugin to its end.
    pub timeout: Option<String>,
    /// Delete the members that a successful run did not apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub prune: bool,
    /// Take fields from other managers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub force_conflicts: bool,
    /// Stop, and do not run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// Whether deleting this uninstalls the release that it installed.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct SecretInput {
    /// The input field, such as spec.token.
    pub path: String,
    /// The Secret's name.
    pub name: String,
    /// The key in the Secret's data.
    pub key: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(super) enum DeletionPolicy {
    #[default]
    Orphan,
    Delete,
}

/// How the latest run went.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AutomationStatus {
    /// The generation that the conditions are about.
    pub observed_generation: Option<i64>,
    /// Ready, and Reconciling or Stalled, as kstatus reads them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The SHA-256 of the component that runs.
    pub digest: Option<String>,
    /// task or controller.
    pub world: Option<String>,
    /// The AutomationPolicy that it runs under.
    pub policy: Option<String>,
    /// What the plugin is doing now.
    pub current_step: Option<String>,
    /// The last lines.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
    /// The output of the last run.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "any_value")]
    pub outputs: Value,
    /// When the last success ended.
    pub last_run_time: Option<Time>,
    /// The last value of kubehost.dev/run-at that was acted on.
    pub last_handled_run_at: Option<String>,
}

// Not the library's type, which requires every field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub observed_generation: Option<i64>,
    pub last_transition_time: Option<Time>,
}

/// The keys of a policy file, and whom they are for.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "kubehost.dev",
    version = "v1alpha1",
    kind = "AutomationPolicy"
)]
#[kube(status = "PolicyStatus")]
#[kube(doc = "What the Automations of some namespaces may run and do.")]
#[kube(
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].reason"#
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        priority = 1,
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(rename_all = "camelCase")]
pub(super) struct AutomationPolicySpec {
    /// The namespaces that it applies to; {} means all.
    pub namespace_selector: LabelSelector,
    /// Bundled names and oci://REPOSITORY, each perhaps ending in *.
    pub sources: Vec<String>,
    /// The accounts that Automations may name. Each may end in *.
    pub service_account_names: Vec<String>,
    /// What each namespace may use at once.
    pub share: Option<ShareSpec>,
    #[serde(flatten)]
    pub file: PolicyFile,
}

// It goes to the parser of policy files as it is.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(super) struct PolicyFile {
    /// Public keys in PEM, one of which must sign.
    #[serde(skip_serializing_if = "Option::is_none")]
    keys: Option<Vec<String>>,
    /// Only these components may run.
    #[serde(skip_serializing_if = "Option::is_none")]
    digests: Option<Vec<String>>,
    /// The most that a plugin may ask for, as in a policy file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    allow: Option<Value>,
    /// What no plugin may do, as in a policy file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    deny: Option<Value>,
    /// The most that the objects which plugins write may be able to do, as in a policy file.
    /// Without it there is no ceiling.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "even_if_null"
    )]
    #[schemars(schema_with = "ceiling_schema")]
    powers: Option<Value>,
    /// Whether a plugin that asks for more than this allows may start all the same, with each of
    /// its calls held to this.
    #[serde(skip_serializing_if = "Option::is_none")]
    narrow: Option<bool>,
    /// The limits of each run, as in a policy file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    limits: Option<Value>,
    // The server would drop a misspelt `deny` silently. Kept, it makes the policy invalid.
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ShareSpec {
    /// Runs and reconciles under way. The default is 4.
    #[schemars(range(min = 1, max = 1000))]
    pub concurrent_runs: Option<i32>,
    /// The default is 256Mi.
    pub memory: Option<String>,
    /// To the API server. The default is 50.
    #[schemars(range(min = 1, max = 100_000))]
    pub requests_per_second: Option<i32>,
    /// Of one processor. The default is 25.
    #[schemars(range(min = 1, max = 100_000))]
    pub cpu_percent: Option<i32>,
}

/// Whether the policy is valid.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct PolicyStatus {
    /// The generation that the conditions are about.
    pub observed_generation: Option<i64>,
    /// Ready, and Stalled if it is malformed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// `powers:` with nothing under it is the lowest ceiling, and must not be read as none.
fn even_if_null<'de, D: serde::Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}

/// The server would drop a misspelt key silently, and a null too. Kept, the first makes the policy
/// invalid.
fn ceiling_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = Ceiling::json_schema(generator);
    let mut keep_unknown = RecursiveTransform(|schema: &mut Schema| {
        if schema.remove("additionalProperties").is_some() {
            schema.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
        }
    });
    keep_unknown.transform(&mut schema);
    schema.insert("nullable".into(), true.into());
    schema
}

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

/// All objects of a kind, in one namespace or without any.
pub(super) fn target<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Target {
    Target::kind(&K::api_version(&()), &K::kind(&()), namespace)
}

pub(super) fn definitions() -> [CustomResourceDefinition; 2] {
    let mut automations = Automation::crd();
    for version in &mut automations.spec.versions {
        if let Some(validation) = &mut version.schema
            && let Some(schema) = &mut validation.open_api_v3_schema
            && let Some(properties) = &mut schema.properties
            && let Some(status) = properties.get_mut("status")
        {
            // Without it, kstatus takes an Automation that no server has seen for a finished one.
            status.default = Some(JSON(json!({"observedGeneration": -1})));
            status.nullable = None;
        }
    }
    [automations, AutomationPolicy::crd()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::format::{json::value_of, yaml};

    /// Leaves what decides which objects are accepted, and how they are stored and listed.
    fn essence(value: &Value) -> Value {
        const INERT: [&str; 5] = ["description", "title", "nullable", "format", "singular"];
        match value {
            Value::Object(map) => {
                let matters = |(key, value): &(&String, &Value)| {
                    !INERT.contains(&key.as_str()) && **value != json!([])
                };
                map.iter()
                    .filter(matters)
                    .map(|(key, value)| (key.clone(), essence(value)))
                    .collect()
            }
            Value::Array(items) => {
                let mut items: Vec<Value> = items.iter().map(essence).collect();
                items.sort_by_key(|item| item.as_str().map(String::from));
                items.into()
            }
            Value::Number(number) => number.as_f64().into(),
            other => other.clone(),
        }
    }

    #[test]
    fn definitions_accept_what_those_of_release_1_0_0_did() {
        let released = yaml::parse(include_bytes!("../../tests/fixtures/crds-1.0.0.yaml")).unwrap();
        let mut derived = value_of(definitions());
        // These optional keys have come since. A policy that had them was invalid.
        let spec = "/1/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties";
        let keys = derived.pointer_mut(spec).unwrap().as_object_mut().unwrap();
        for key in ["powers", "narrow"] {
            keys.remove(key).unwrap();
        }
        assert_eq!(
            yaml::write(&essence(&derived)),
            yaml::write(&essence(&released))
        );
    }
}
