//! Installs OpenShift Service Mesh 3.

use kubehost_sdk::{merge, olm, prelude::*};

const ISTIO_CNI: Kind = Kind::new("sailoperator.io/v1", "IstioCNI", "istiocnis");
const ISTIO: Kind = Kind::new("sailoperator.io/v1", "Istio", "istios");

#[derive(Input)]
struct Mesh {
    #[input(flatten)]
    operator: olm::Choices,
    /// The profile of both IstioCNI and Istio. Without it IstioCNI has openshift, and Istio has none.
    profile: Option<String>,
    /// The Istio version of both, such as v1.29.2. Default: the operator's.
    version: Option<String>,
    /// Merged over the Istio's spec.
    istio_spec: Option<Spec>,
    /// Merged over the IstioCNI's spec.
    #[input(rename = "istioCNISpec")]
    istio_cni_spec: Option<Spec>,
}

/// Any fields. The schema names `namespace` since a permission depends on it.
struct Spec(Value);

impl Input for Spec {
    const SCHEMA: kubehost_sdk::manifest::Schema = kubehost_sdk::manifest::Schema::Keywords(
        r#""type":"object","properties":{"namespace":{"type":"string"}},"additionalProperties":{}"#,
    );

    fn decode(value: Value) -> Result<Self> {
        Ok(Self(value))
    }
}

impl Mesh {
    fn operator(&self) -> olm::Operator<'_> {
        olm::Operator::new(
            "servicemeshoperator3",
            "openshift-operators",
            &self.operator,
        )
    }

    fn resource(&self, kind: Kind, mut spec: Value, overrides: &Option<Spec>) -> Value {
        for (key, choice) in [("profile", &self.profile), ("version", &self.version)] {
            choice
                .iter()
                .filter(|text| !text.is_empty())
                .for_each(|text| spec[key] = json!(text));
        }
        overrides
            .iter()
            .for_each(|overrides| merge(&mut spec, &overrides.0));
        kind.named("default").object(json!({"spec": spec}))
    }
}

fn run(mesh: Mesh) -> Result<Value> {
    let cni = mesh.resource(
        ISTIO_CNI,
        json!({"namespace": "istio-cni", "profile": "openshift"}),
        &mesh.istio_cni_spec,
    );
    let istio = mesh.resource(
        ISTIO,
        json!({"namespace": "istio-system"}),
        &mesh.istio_spec,
    );
    let timeout = mesh.operator.timeout();

    step("Ensure the namespaces", || {
        let mut namespaces = [&istio, &cni]
            .into_iter()
            .filter_map(|resource| resource["spec"]["namespace"].as_str());
        namespaces.try_for_each(|namespace| mesh.operator.ensure_namespace(namespace))
    })?;
    mesh.operator().install()?;
    for (kind, resource) in [(ISTIO_CNI.kind, &cni), (ISTIO.kind, &istio)] {
        step(format!("Install {kind}"), || {
            kube::apply_within(resource, timeout)?;
            wait::up_to(timeout)
                .condition(resource, "Ready")
                .map_err(|error| error.context(format!("waiting for {kind}")))
        })?;
    }
    Ok(json!({"istioReady": "ready"}))
}

fn uninstall(mesh: Mesh) -> Result<()> {
    mesh.operator()
        .uninstall(&[ISTIO.named("default"), ISTIO_CNI.named("default")])
}

task! {
    name: "servicemesh",
    description: "Installs OpenShift Service Mesh 3, and waits until it is ready",
    default_namespace: "default",
    input: Mesh,
    permissions: [
        NAMESPACE.allow(&["apply"]).named(&["${input.istioSpec.namespace:-istio-system}", "${input.istioCNISpec.namespace:-istio-cni}"]),
        ISTIO_CNI.allow(&["apply"]).named(&["default"]),
        ISTIO.allow(&["apply"]).named(&["default"]),
    ],
    include: [olm::rules(&["${input.operatorNamespace:-openshift-operators}"])],
    run: run,
    uninstall: uninstall,
}
