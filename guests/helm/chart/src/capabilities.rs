//! `.Capabilities`: what the cluster is and serves.

use go_template::{List, Object, Result, Value, fail};

/// The Helm whose behaviour is matched, and the Kubernetes that it assumes without a cluster.
const HELM_VERSION: &str = "v4.2.0";
const DEFAULT_KUBE_VERSION: &str = "v1.36.0";

/// What `helm template` takes to be served, in its order.
const BUILT_IN: &[(&str, &str)] = &[
    ("", "v1"),
    ("admissionregistration.k8s.io/", "v1 v1alpha1 v1beta1"),
    ("internal.apiserver.k8s.io/", "v1alpha1"),
    ("apps/", "v1 v1beta1 v1beta2"),
    ("authentication.k8s.io/", "v1 v1alpha1 v1beta1"),
    ("authorization.k8s.io/", "v1 v1beta1"),
    ("autoscaling/", "v1 v2"),
    ("batch/", "v1 v1beta1"),
    ("certificates.k8s.io/", "v1 v1beta1 v1alpha1"),
    ("coordination.k8s.io/", "v1alpha2 v1beta1 v1"),
    ("discovery.k8s.io/", "v1 v1beta1"),
    ("events.k8s.io/", "v1 v1beta1"),
    ("extensions/", "v1beta1"),
    (
        "flowcontrol.apiserver.k8s.io/",
        "v1 v1beta1 v1beta2 v1beta3",
    ),
    ("networking.k8s.io/", "v1 v1beta1"),
    ("node.k8s.io/", "v1 v1alpha1 v1beta1"),
    ("policy/", "v1 v1beta1"),
    ("rbac.authorization.k8s.io/", "v1 v1beta1 v1alpha1"),
    ("resource.k8s.io/", "v1 v1beta2 v1beta1 v1alpha3"),
    ("scheduling.k8s.io/", "v1alpha2 v1beta1 v1"),
    ("storage.k8s.io/", "v1beta1 v1 v1alpha1"),
    ("storagemigration.k8s.io/", "v1beta1"),
    ("apiextensions.k8s.io/", "v1beta1 v1"),
];

#[derive(Clone)]
pub struct Capabilities {
    pub(crate) kube_version: KubeVersion,
    /// Each is an API version such as `apps/v1`, or a kind such as `apps/v1/Deployment`.
    pub api_versions: Vec<String>,
}

impl Capabilities {
    /// What Helm assumes when it has no cluster.
    pub fn offline(kube_version: Option<&str>) -> Result<Self> {
        let mut api_versions = Vec::new();
        for (group, versions) in BUILT_IN {
            api_versions.extend(versions.split(' ').map(|version| [group, version].concat()));
        }
        Self::new(kube_version.unwrap_or(DEFAULT_KUBE_VERSION), api_versions)
    }

    pub fn new(kube_version: &str, api_versions: Vec<String>) -> Result<Self> {
        let bare = kube_version.trim().trim_start_matches('v');
        let end = bare.find(|it: char| !it.is_ascii_digit() && it != '.');
        let numbers = bare[..end.unwrap_or(bare.len())].split('.');
        let numbers: Vec<u64> = numbers.map_while(|number| number.parse().ok()).collect();
        if numbers.len() < 2 {
            fail!("{kube_version:?} is no Kubernetes version, such as 1.34.0");
        }
        let written = format!("v{bare}");
        Ok(Self {
            kube_version: KubeVersion { written, numbers },
            api_versions,
        })
    }

    pub(crate) fn for_templates(&self) -> Value {
        let api_versions = List::of_strings(self.api_versions.iter().map(String::as_str));
        let helm_version = Struct {
            type_name: "version.BuildInfo",
            fields: vec![
                ("Version", HELM_VERSION.into()),
                ("GitCommit", "".into()),
                ("GitTreeState", "".into()),
                ("GoVersion", "".into()),
                (
                    "KubeClientVersion",
                    DEFAULT_KUBE_VERSION.trim_end_matches(".0").into(),
                ),
            ],
        };
        Value::object(Struct {
            type_name: "*common.Capabilities",
            fields: vec![
                ("KubeVersion", Value::object(self.kube_version.clone())),
                ("APIVersions", Value::object(ApiVersions(api_versions))),
                ("HelmVersion", Value::object(helm_version)),
            ],
        })
    }
}

struct Struct {
    type_name: &'static str,
    fields: Vec<(&'static str, Value)>,
}

impl Object for Struct {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        self.fields.clone()
    }
}

#[derive(Clone)]
pub(crate) struct KubeVersion {
    written: String,
    /// At least two.
    numbers: Vec<u64>,
}

impl KubeVersion {
    /// Without a vendor's suffix, which would make it a prerelease.
    pub fn plain(&self) -> String {
        let numbers: Vec<String> = self.numbers.iter().map(u64::to_string).collect();
        format!("v{}", numbers.join("."))
    }
}

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "common.KubeVersion"
    }

    fn call(&self, method: &str, _: &[Value]) -> Result<Option<Value>> {
        Ok((method == "GitVersion").then(|| self.written.as_str().into()))
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Version", self.written.as_str().into()),
            ("Major", self.numbers[0].to_string().into()),
            ("Minor", self.numbers[1].to_string().into()),
        ]
    }

    fn text(&self) -> Option<String> {
        Some(self.plain())
    }
}

struct ApiVersions(List);

impl Object for ApiVersions {
    fn type_name(&self) -> &'static str {
        "common.VersionSet"
    }

    fn call(&self, method: &str, arguments: &[Value]) -> Result<Option<Value>> {
        match (method, arguments) {
            ("Has", [Value::String(wanted)]) => Ok(Some(
                self.0.iter().any(|it| it.as_str() == Some(wanted)).into(),
            )),
            ("Has", _) => fail!("Has takes one string"),
            _ => Ok(None),
        }
    }

    fn underlying(&self) -> Option<Value> {
        Some(self.0.clone().into())
    }
}
