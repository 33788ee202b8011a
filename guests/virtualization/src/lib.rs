//! Installs OpenShift Virtualization.

use kubehost_sdk::{olm, prelude::*};

const HYPER_CONVERGED: Kind = Kind::new(
    "hco.kubevirt.io/v1beta1",
    "HyperConverged",
    "hyperconvergeds",
);
const NAME: &str = "kubevirt-hyperconverged";
const GROUP: &str = "kubevirt-hyperconverged-group";
const OPERATOR_NAMESPACE: &[&str] = &["${input.operatorNamespace:-openshift-cnv}"];

#[derive(Input)]
struct Virtualization {
    #[input(flatten)]
    operator: olm::Choices,
    /// The OperatorGroup's targets; [] means all namespaces. Default: the operator's own
    /// namespace.
    target_namespaces: Option<Vec<String>>,
    /// The HyperConverged's spec. Without it none is sent, so an administrator's stays.
    hyper_converged_spec: Option<Map<String, Value>>,
}

impl Virtualization {
    fn operator(&self) -> olm::Operator<'_> {
        let operator = olm::Operator::new(NAME, "openshift-cnv", &self.operator);
        let targets = self
            .target_namespaces
            .clone()
            .unwrap_or_else(|| vec![operator.namespace().into()]);
        operator
            .subscription("hco-operatorhub")
            .csv_prefix("kubevirt-hyperconverged-operator")
            .group(GROUP, targets)
    }

    fn hyper_converged(&self) -> Ref {
        HYPER_CONVERGED
            .named(NAME)
            .within(self.operator().namespace())
    }
}

fn run(input: Virtualization) -> Result<Value> {
    let target = input.hyper_converged();
    let timeout = input.operator.timeout();
    input.operator().install()?;
    step("Install HyperConverged", || {
        kube::apply_within(
            &target.object(json!({"spec": input.hyper_converged_spec})),
            timeout,
        )?;
        let available = wait::up_to(timeout)
            .mention(&["Degraded"])
            .condition(&target, "Available");
        available.map_err(|error| error.context("waiting for HyperConverged"))
    })?;
    Ok(json!({"hcoReady": "ready"}))
}

fn uninstall(input: Virtualization) -> Result<()> {
    input.operator().uninstall(&[input.hyper_converged()])
}

task! {
    name: "virtualization",
    description: "Installs OpenShift Virtualization, and waits until it is available",
    default_namespace: "default",
    input: Virtualization,
    permissions: [
        NAMESPACE.permit(&[Verb::Apply]).named(OPERATOR_NAMESPACE),
        olm::OPERATOR_GROUP.permit(&[Verb::Apply]).within(OPERATOR_NAMESPACE).named(&[GROUP]),
        HYPER_CONVERGED.permit(&[Verb::Apply]).within(OPERATOR_NAMESPACE).named(&[NAME]),
    ],
    include: [olm::rules(OPERATOR_NAMESPACE)],
    run: run,
    uninstall: uninstall,
}
