//! Turns an OpenShift install-config into the Cluster API manifests of its PowerVS control plane.

mod config;
mod machines;

use kubehost_sdk::prelude::*;

use config::InstallConfig;
use machines::{GUESTS, INFRA_MACHINE, MACHINE};

fn run(config: InstallConfig) -> Result<Value> {
    let pool = config.pool()?;
    if let Some(warning) = pool.warning() {
        report::warn(warning);
    }
    let files = machines::files(&config, &pool);
    for (name, object) in &files {
        let yaml = serde_saphyr::to_string(object);
        report::file(
            name,
            yaml.map_err(|error| Error::failed(error.to_string()))?,
        )?;
    }
    if config.apply {
        let namespace = NAMESPACE.named(GUESTS).object(json!({}));
        let objects: Vec<_> = std::iter::once(&namespace).chain(files.values()).collect();
        step("Apply the machines", || kube::apply_all(&objects))?;
    }
    Ok(json!({"files": Vec::from_iter(files.keys())}))
}

task! {
    name: "powervs-machines",
    description: "Writes, and optionally applies, the Cluster API machines of an OpenShift \
                  control plane on PowerVS",
    release_name: "${input.clusterID}",
    input: InstallConfig,
    permissions: [
        NAMESPACE.permit(&[Verb::Apply]).named(&[GUESTS]),
        INFRA_MACHINE.permit(&[Verb::Apply]).within(&[GUESTS]).named(&["${input.clusterID}-*"]),
        MACHINE.permit(&[Verb::Apply]).within(&[GUESTS]).named(&["${input.clusterID}-*"]),
    ],
    run: run,
}

#[cfg(test)]
mod tests;
