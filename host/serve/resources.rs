//! The custom resources. Their CRDs are derived from these types, and a field's doc comment is its
//! description in the schema.

#![allow(
    clippy::duplicated_attributes,
    reason = "several printed columns have the same type"
)]

use crate::plugin::permissions::ceiling::Ceiling;
use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSON},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{CustomResource, CustomResourceExt, Resource};
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub(super) use crate::action::automation::resource::{
    Automation, AutomationSpec, AutomationStatus, Condition, DeletionPolicy,
};
use crate::{action::automation::resource::any_object, k8s::Target};

pub(super) const GROUP: &str = "kubehost.dev";
pub(super) const RUN_AT: &str = "kubehost.dev/run-at";
pub(super) const FINALIZER: &str = "kubehost.dev/uninstall";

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
    /// Where files may be fetched from: URLs and oci://REPOSITORY, each perhaps ending in *. This
    /// holds for indexes, dependencies and redirects too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub file_sources: Vec<String>,
    /// The other namespaces whose Automations may be depended on. Each may end in *.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependency_namespaces: Vec<String>,
    /// The Secrets whose values a task may get in plain, as a chart's values. Each may end in *.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_secrets: Vec<String>,
    /// Whether an Automation may adopt existing objects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adoption: bool,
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
        // These optional keys have come since.
        let added = [
            (
                0,
                "spec",
                "files repo version dependsOn inputFrom correctDrift atomic adopt",
            ),
            (0, "status", "version"),
            (
                1,
                "spec",
                "powers narrow fileSources dependencyNamespaces inputSecrets adoption",
            ),
        ];
        for (definition, part, keys) in added {
            let schema = &mut derived[definition]["spec"]["versions"][0]["schema"];
            let fields = &mut schema["openAPIV3Schema"]["properties"][part]["properties"];
            for key in keys.split(' ') {
                fields.as_object_mut().unwrap().remove(key).unwrap();
            }
        }
        assert_eq!(
            yaml::write(&essence(&derived)),
            yaml::write(&essence(&released))
        );
    }
}
