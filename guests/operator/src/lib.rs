//! Installs any OLM package, through OLM v0 or v1, and then its custom resources.

mod extension;
mod resources;
mod settings;
mod verdict;

use kubehost_sdk::{olm, plan, prelude::*};

use extension::{CLUSTER_EXTENSION, Extension};
use settings::{Olm, Settings};

const OPERATOR_NAMESPACE: &[&str] = &["${input.operatorNamespace:-${namespace}}"];

/// The OLM that was asked for, or else the one that has the package, or else v0, which can install
/// more.
fn choose_olm(settings: &Settings) -> Result<Olm> {
    let has_v0 = kube::serves(olm::SUBSCRIPTION)?;
    let has_v1 = kube::serves(CLUSTER_EXTENSION)?;
    match (settings.olm, has_v0, has_v1) {
        (Some(Olm::V0), false, _) | (Some(Olm::V1), _, false) | (None, false, false) => {
            let kinds = match settings.olm {
                Some(Olm::V0) => "v0: it serves no Subscriptions",
                Some(Olm::V1) => "v1: it serves no ClusterExtensions",
                None => "v0 or v1: it serves neither Subscriptions nor ClusterExtensions",
            };
            Err(Error::failed(format!(
                "this cluster does not have the Operator Lifecycle Manager {kinds}"
            )))
        }
        (Some(olm), ..) => Ok(olm),
        (None, false, true) => Ok(Olm::V1),
        (None, true, false) => Ok(Olm::V0),
        (None, true, true) => match extension::find(&settings.package) {
            Ok(Some(_)) => Ok(Olm::V1),
            Err(error) if !error.has(Reason::Forbidden) => Err(error),
            _ => Ok(Olm::V0),
        },
    }
}

/// Proposes everything, applies OLM's part, and gives the resources, which are still to be applied.
fn start(settings: &Settings, for_olm: &[Value]) -> Result<Vec<plan::Planned>> {
    let mut proposal = plan::Proposal::new();
    proposal.await_kinds();
    let mut count = 0;
    for object in settings.wanted_namespace().iter().chain(for_olm) {
        proposal.add_object(&format!("olm://{}", settings.package), object)?;
        count += 1;
    }
    for (index, resource) in settings.resources().iter().enumerate() {
        proposal.add_object(&format!("resources[{index}]"), &resource.object)?;
    }
    let mut planned = proposal.propose()?;
    let resources = planned.split_off(count);
    step(format!("Ask OLM for {}", settings.package), || {
        plan::apply(&planned)
    })?;
    Ok(resources)
}

fn run(settings: Settings) -> Result<()> {
    settings.check()?;
    plan::open_for(&settings.package, &settings.version_word())?;
    let olm = choose_olm(&settings)?;
    settings.check_fits(olm)?;
    let resources = match olm {
        Olm::V0 => {
            let choices = settings.choices();
            let namespace = settings.namespace();
            let operator = olm::Operator::new(&settings.package, &namespace, &choices)
                .group(&settings.package, settings.targets());
            let survey = operator.survey(settings.version.as_deref())?;
            let resources = start(&settings, &survey.objects)?;
            survey.finish()?;
            resources
        }
        Olm::V1 => {
            let extension = Extension::survey(&settings)?;
            let resources = start(&settings, &extension.objects)?;
            step("Wait for the operator", || extension.finish(&settings))?;
            resources
        }
    };
    resources::create(&settings, &resources)
}

/// The custom resources go first, while the operator still runs. The host removes the rest.
fn uninstall(settings: Settings) -> Result<()> {
    let mut doomed = resources::own_in_reverse(&settings)?;
    doomed.extend(extension::own(&settings.package)?);
    if !doomed.is_empty() {
        let mut proposal = plan::Proposal::new();
        for object in &doomed {
            proposal.add_object("the release", object)?;
        }
        for object in proposal.propose()? {
            step(format!("Remove {}", object.target), || {
                plan::remove(&object)
            })?;
        }
    }
    if kube::serves(olm::SUBSCRIPTION)? {
        let choices = settings.choices();
        olm::Operator::new(&settings.package, &settings.namespace(), &choices).uninstall(&[])?;
    }
    Ok(())
}

task! {
    name: "operator",
    description: "Installs an operator through OLM v0 or v1, and then its custom resources",
    input: Settings,
    permissions: [
        Rule::plan(),
        olm::OPERATOR_GROUP.permit(&[Verb::Apply]).within(OPERATOR_NAMESPACE),
    ],
    include: [olm::rules(OPERATOR_NAMESPACE), extension::RULES],
    run: run,
    uninstall: uninstall,
}
