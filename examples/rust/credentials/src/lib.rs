//! Generates a password once, and copies a pull secret to another namespace without being able to
//! read it.

use kubehost_sdk::{prelude::*, secret::Secret};

const DOCKER_KEY: &str = ".dockerconfigjson";

#[derive(Input)]
struct Credentials {
    /// The namespace that gets both Secrets.
    target: String,
    /// The pull secret to copy from the run's namespace.
    #[input(default = "pull-secret")]
    pull_secret: String,
}

fn run(
    Credentials {
        target,
        pull_secret,
    }: Credentials,
) -> Result<Value> {
    let source = secret::named(&pull_secret);
    let docker = Secret::from_key(&source, DOCKER_KEY)?
        .ok_or_else(|| Error::invalid_input(format!("{source} has no {DOCKER_KEY}")))?;
    secret::apply(
        &source
            .within(&target)
            .object(json!({"type": "kubernetes.io/dockerconfigjson"})),
        &[(DOCKER_KEY, &docker)],
    )?;

    let database = secret::named("database").within(&target).object(json!({}));
    let password = secret::apply(&database, &[("password", &Secret::generate(32)?)])?;
    Ok(json!({"passwordIsNew": password.created}))
}

task! {
    name: "credentials",
    description: "Gives a namespace a database password and a copy of a pull secret",
    input: Credentials,
    permissions: [
        Rule::permit_secrets(&[SecretVerb::Use]).here().named(&["${input.pullSecret}"]),
        Rule::permit_secrets(&[SecretVerb::Apply])
            .within(&["${input.target}"])
            .named(&["database", "${input.pullSecret}"]),
    ],
    run: run,
}
