//! The Automation resource. Its CRD is derived from these types, and a field's doc comment is its
//! description in the schema.

#![allow(
    clippy::duplicated_attributes,
    reason = "several printed columns have the same type"
)]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
pub(crate) struct AutomationSpec {
    /// A bundled plugin's name, or oci://REF.
    pub plugin: String,
    /// The account that every call is made as.
    pub service_account_name: String,
    /// The files that the task is handed: a URL, oci://REF, or a chart's name in `repo`. In a stack
    /// it may be a path.
    pub files: Option<String>,
    /// The chart repository in which `files` is looked up.
    pub repo: Option<String>,
    /// A version or a range, such as ^1.2: of the chart in `files`, or else of the plugin.
    pub version: Option<String>,
    /// The Automations that must be ready before this one runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub depends_on: Vec<Dependency>,
    /// Input from ConfigMaps and Secrets of this namespace. Later ones win, and `input` wins over
    /// all. A change to one starts a run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub input_from: Vec<InputSource>,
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
    /// Take back the fields of the release's own members that others have changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub correct_drift: bool,
    /// If a run fails, roll back to the last success, or uninstall a first install.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub atomic: bool,
    /// Make the existing objects that a run applies members of its release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// Stop, and do not run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// Whether deleting this uninstalls the release that it installed.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Dependency {
    /// The other Automation's name.
    pub name: String,
    /// Its namespace, if that is another one.
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct InputSource {
    pub kind: InputKind,
    /// The object's name.
    pub name: String,
    /// The key in its data. Without `path`, the value is read as YAML.
    pub key: String,
    /// The input field that gets the value as text, such as values.auth.password.
    pub path: Option<String>,
    /// The input field below which the YAML goes, such as values.
    pub under: Option<String>,
    /// Whether a run goes ahead without the object or its key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum InputKind {
    ConfigMap,
    Secret,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SecretInput {
    /// The input field, such as spec.token.
    pub path: String,
    /// The Secret's name.
    pub name: String,
    /// The key in the Secret's data.
    pub key: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum DeletionPolicy {
    #[default]
    Orphan,
    Delete,
}

/// How the latest run went.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AutomationStatus {
    /// The generation that the conditions are about.
    pub observed_generation: Option<i64>,
    /// Ready, and Reconciling or Stalled, as kstatus reads them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The SHA-256 of the component that runs.
    pub digest: Option<String>,
    /// The version of the chart that runs, or else of the plugin.
    pub version: Option<String>,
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
pub(crate) struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub observed_generation: Option<i64>,
    pub last_transition_time: Option<Time>,
}

pub(crate) fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn any_value(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}
