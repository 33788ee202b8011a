//! Installs OpenShift Service Mesh 3.

use kubehost_sdk::{merge, olm, prelude::*};

const ISTIO_CNI: Kind = Kind::new("sailoperator.io/v1", "IstioCNI", "istiocnis");
const ISTIO: Kind = Kind::new("sailoperator.io/v1", "Istio", "istios");

#[derive(Input)]
struct Mesh {
    #[input(flatten)]
    operator: olm::Choices,
    /// The profile of both IstioCNI and Istio. Without it IstioCNI has openshift, and Istio has
    /// none.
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
            if let Some(text) = choice.as_deref().filter(|text| !text.is_empty()) {
                spec[key] = text.into();
            }
        }
        if let Some(Spec(overrides)) = overrides {
            merge(&mut spec, overrides);
        }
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
        for resource in [&istio, &cni] {
            if let Some(namespace) = resource["spec"]["namespace"].as_str() {
                mesh.operator.ensure_namespace(namespace)?;
            }
        }
        Ok(())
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
        NAMESPACE.permit(&[Verb::Apply]).named(&[
            "${input.istioSpec.namespace:-istio-system}",
            "${input.istioCNISpec.namespace:-istio-cni}",
        ]),
        ISTIO_CNI.permit(&[Verb::Apply]).named(&["default"]),
        ISTIO.permit(&[Verb::Apply]).named(&["default"]),
    ],
    include: [olm::rules(&["${input.operatorNamespace:-openshift-operators}"])],
    run: run,
    uninstall: uninstall,
}
