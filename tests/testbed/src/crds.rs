//! Small CRDs of the project's own. With `KUBEHOST_TEST_CRDS`, the real ones in
//! `$KUBEHOST_TEST_CRDS/GROUP/*.yaml` take their place.

use serde_json::{Value, json};

use crate::{Api, eventually};

pub const OLM: &str = "operators.coreos.com";
pub const OLM_V1: &str = "olm.operatorframework.io";
pub const SAIL: &str = "sailoperator.io";
pub const HYPER_CONVERGED: &str = "hco.kubevirt.io";
/// Only an example uses it, so its CRD is always the project's own.
pub const KIALI: &str = "kiali.io";
/// The groups of the three plugins that install no operator.
pub const OTHERS: [&str; 4] = [
    "kvm.cloud.sap",
    "osac.openshift.io",
    "cluster.x-k8s.io",
    "infrastructure.cluster.x-k8s.io",
];

/// A CRD with a status subresource. `spec` holds the rules for the spec; any other field is
/// accepted.
pub fn define(api_version: &str, kind: &str, scope: &str, mut spec: Value) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = format!("{}s", kind.to_lowercase());
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    spec.as_object_mut()
        .unwrap()
        .extend(open.as_object().unwrap().clone());
    let schema = json!({
        "openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": open}},
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {
                    "name": version,
                    "served": true,
                    "storage": true,
                    "subresources": {"status": {}},
                    "schema": schema,
                },
            ],
        },
    })
}

fn built_in() -> Vec<Value> {
    let fixed = |kind: &str| {
        json!({
            "type": kind,
            "x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "it is immutable"}],
        })
    };
    let sail = json!({"properties": {"namespace": fixed("string")}});
    let on = json!({"type": "boolean", "default": true});
    let instance = json!({
        "required": ["bootDisk", "cores", "image", "memoryGiB", "runStrategy", "templateID"],
        "properties": {"cores": fixed("integer"), "memoryGiB": fixed("integer")},
    });
    [
        (
            "operators.coreos.com/v1",
            "OperatorGroup",
            "Namespaced",
            json!({"default": {}}),
        ),
        (
            "operators.coreos.com/v1alpha1",
            "Subscription",
            "Namespaced",
            json!({"required": ["name", "source", "sourceNamespace"]}),
        ),
        (
            "operators.coreos.com/v1alpha1",
            "ClusterServiceVersion",
            "Namespaced",
            json!({}),
        ),
        (
            "operators.coreos.com/v1alpha1",
            "InstallPlan",
            "Namespaced",
            json!({}),
        ),
        (
            "olm.operatorframework.io/v1",
            "ClusterExtension",
            "Cluster",
            json!({"required": ["namespace", "serviceAccount", "source"]}),
        ),
        ("sailoperator.io/v1", "IstioCNI", "Cluster", sail.clone()),
        ("sailoperator.io/v1", "Istio", "Cluster", sail),
        ("kiali.io/v1alpha1", "Kiali", "Namespaced", json!({})),
        (
            "hco.kubevirt.io/v1beta1",
            "HyperConverged",
            "Namespaced",
            json!({}),
        ),
        (
            "kvm.cloud.sap/v1",
            "Hypervisor",
            "Cluster",
            json!({"properties": {"lifecycleEnabled": on, "evacuateOnReboot": on}}),
        ),
        (
            "osac.openshift.io/v1alpha1",
            "ComputeInstance",
            "Namespaced",
            instance,
        ),
        (
            "cluster.x-k8s.io/v1beta1",
            "Machine",
            "Namespaced",
            json!({"required": ["bootstrap", "clusterName", "infrastructureRef"]}),
        ),
        (
            "infrastructure.cluster.x-k8s.io/v1beta2",
            "IBMPowerVSMachine",
            "Namespaced",
            json!({"required": ["network", "serviceInstanceID"]}),
        ),
    ]
    .map(|(api_version, kind, scope, spec)| define(api_version, kind, scope, spec))
    .into()
}

pub fn establish(api: &Api, crd: &Value) {
    let path = crate::path_of(&api.apply(crd));
    let is_established =
        |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
    eventually("a CRD is established", || {
        api.get(&path)["status"]["conditions"]
            .as_array()
            .is_some_and(|all| all.iter().any(is_established))
    });
}

pub fn install(api: &Api, group: &str) {
    let crds = match std::env::var_os("KUBEHOST_TEST_CRDS").filter(|_| group != KIALI) {
        None => built_in()
            .into_iter()
            .filter(|crd| crd["spec"]["group"] == group)
            .collect(),
        Some(folder) => {
            let files = std::fs::read_dir(std::path::Path::new(&folder).join(group))
                .expect("KUBEHOST_TEST_CRDS has a folder for each group");
            files
                .flat_map(|file| {
                    crate::yaml(&std::fs::read_to_string(file.unwrap().path()).unwrap())
                })
                .collect::<Vec<_>>()
        }
    };
    for mut crd in crds {
        crd.as_object_mut().unwrap().remove("status");
        establish(api, &crd);
    }
}
