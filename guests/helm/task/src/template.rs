//! `host template`: renders the chart without a cluster, and prints it as Helm does.

use std::rc::Rc;

use helm_chart::{Capabilities, NoCluster, Release, Selection};
use kubehost_sdk::{plan, prelude::*};

use crate::{Settings, chart_error, cluster, source};

#[derive(Input)]
pub struct Options {
    /// For `.Capabilities.KubeVersion`.
    kube_version: Option<String>,
    /// What `.Capabilities.APIVersions` has beside the built-in ones.
    api_versions: Option<Vec<String>>,
    /// Patterns for the only templates to print.
    show_only: Option<Vec<String>>,
    /// For `.Release.IsUpgrade`.
    #[input(default = false)]
    upgrade: bool,
}

pub fn print(settings: &Settings, options: &Options) -> Result<()> {
    let configured = source::load(settings)?;
    let metadata = &configured.chart.metadata;
    let facts = plan::open_for(&metadata.name, &metadata.version)?;
    let mut capabilities =
        Capabilities::offline(options.kube_version.as_deref()).map_err(chart_error)?;
    capabilities
        .api_versions
        .extend(options.api_versions.iter().flatten().cloned());
    let mut selection = Selection {
        crds: Vec::new(),
        skips_hooks: !settings.hooks,
        skips_tests: !settings.test,
        only: options.show_only.clone().unwrap_or_default(),
    };
    if settings.crds {
        selection.crds = configured.crds();
    }
    let release = Release {
        is_upgrade: options.upgrade,
        ..cluster::release(&facts)
    };
    let environment = cluster::environment(&facts, Rc::new(NoCluster))?;
    let rendered = configured
        .render(&release, &capabilities, environment)
        .map_err(chart_error)?;
    let mut text = Vec::new();
    rendered
        .print(&selection, &mut |piece| text.extend_from_slice(piece))
        .map_err(chart_error)?;
    report::file("manifest.yaml", text)
}
