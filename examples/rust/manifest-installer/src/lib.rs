//! Installs an operator from its YAML, waits until it is ready, and creates its custom resources.

use std::time::Duration;

use kubehost_sdk::prelude::*;

#[derive(Input)]
struct Installation {
    /// Multi-document YAML: CRDs, RBAC, Deployments, webhooks. Give it with --set-file.
    manifests: String,
    /// YAML to apply once all of that is ready.
    #[input(default = "")]
    resources: String,
    /// How long each wait may take.
    #[input(default = "5m")]
    timeout: Duration,
}

fn documents(name: &str, yaml: &str) -> Result<Vec<Value>> {
    // The parser's own budget ends at 1,024 documents. The host's limits bound the plugin anyway.
    let options = serde_saphyr::options! { budget: None, legacy_octal_numbers: true };
    let documents = serde_saphyr::from_str_multiple_with_options::<Value, Vec<_>>(yaml, options);
    let documents = documents
        .map_err(|error| Error::invalid_input(format!("{name}: {}", error.without_snippet())))?;
    Ok(documents
        .into_iter()
        .filter(|document| !document.is_null())
        .collect())
}

fn run(input: Installation) -> Result<Value> {
    let manifests = documents("manifests", &input.manifests)?;
    let resources = documents("resources", &input.resources)?;
    let applied = step("Apply the manifests", || kube::apply_all(&manifests))?;
    step("Wait for the workloads", || {
        for object in applied
            .iter()
            .filter(|object| object.api_version == "apps/v1")
        {
            wait::up_to(input.timeout).ready(object)?;
        }
        Ok(())
    })?;
    // The host tries again for as long as a kind is not served or its webhook does not answer.
    step("Create the resources", || {
        for resource in &resources {
            kube::apply_within(resource, input.timeout)?;
        }
        Ok(())
    })?;
    Ok(json!({"applied": manifests.len() + resources.len()}))
}

task! {
    name: "manifest-installer",
    description: "Applies any manifests; narrow it with a policy",
    input: Installation,
    permissions: [Rule::permit_any_kind(&[Verb::Apply])],
    run: run,
}
