//! Installs the Helm chart that it is handed, or only renders it.

mod cluster;
mod hooks;
mod install;
mod object;
mod schedule;
mod source;
mod template;
mod values;

use std::collections::BTreeMap;

use kubehost_sdk::prelude::*;

#[derive(Input)]
struct Settings {
    /// What a file of values would hold. It is laid over the chart's own.
    values: Option<Map<String, Value>>,
    /// The values that JSON cannot spell, by JSON pointer. `--set` and `--set-file` fill this in.
    #[input(rename = "$types")]
    types: Option<BTreeMap<String, values::Type>>,
    /// Whether to wait until every object is ready.
    #[input(default = true)]
    wait: bool,
    /// Whether to run the chart's hooks.
    #[input(default = true)]
    hooks: bool,
    /// Whether to apply what is in crds/.
    #[input(default = true)]
    crds: bool,
    /// Whether to run the chart's tests at the end.
    #[input(default = false)]
    test: bool,
    /// Install nothing, and give what `helm template` prints as an output file.
    template: Option<template::Options>,
}

fn run(settings: Settings) -> Result<Value> {
    if let Some(options) = &settings.template {
        template::print(&settings, options)?;
        return Ok(Value::Null);
    }
    Ok(match install::install(&settings)? {
        Some(notes) => json!({"notes": notes}),
        None => Value::Null,
    })
}

/// A chart's failure, as the host takes it.
fn chart_error(error: helm_chart::Error) -> Error {
    if error.is_limit() {
        return Reason::LimitExceeded.error(error.to_string());
    }
    Error::invalid_input(error.to_string())
}

task! {
    name: "helm",
    description: "Installs the Helm chart that it is handed",
    input: Settings,
    permissions: [Rule::plan()],
    run: run,
    uninstall: install::uninstall,
}
