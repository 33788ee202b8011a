//! What an Automation asks for, as `host serve` and `host up` both read it.

pub(crate) mod cycle;
pub(crate) mod input;
pub(crate) mod resource;

use std::{fmt, time::Duration};

use serde::Serialize;

use self::resource::AutomationSpec;
use super::RunOptions;
use crate::{
    base::{
        error::{Error, Result},
        format::{json, units::parse_duration},
    },
    k8s::names,
    plugin::{
        Plugin, World,
        files::{Fetch, Location, Tree},
        registry,
    },
    release::{ApplyOptions, history::HistoryOptions},
};

/// What one Automation's input may take in memory.
const MOST_INPUT_BYTES: usize = 2 << 20;

pub(crate) fn bad_spec(problem: impl fmt::Display) -> Error {
    Error::usage(format!("bad spec: {problem}"))
}

/// Which Automation, or which release.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub(crate) struct Address {
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl AutomationSpec {
    /// `namespace` is the Automation's own.
    pub fn dependencies(&self, namespace: &str) -> Vec<Address> {
        let mut addresses = Vec::new();
        for dependency in &self.depends_on {
            addresses.push(Address {
                namespace: dependency.namespace.as_deref().unwrap_or(namespace).into(),
                name: dependency.name.clone(),
            });
        }
        addresses
    }
}

/// A spec that is fit to run.
#[derive(Clone)]
pub(crate) struct Spec {
    pub fields: AutomationSpec,
    pub timeout: Option<Duration>,
}

impl Spec {
    pub fn check(fields: AutomationSpec) -> Result<Self> {
        let input = serde_json::to_string(&fields.input).unwrap_or_default();
        if input.contains(json::TOO_DEEP) {
            return Err(bad_spec("the input is nested too deeply"));
        }
        if json::footprint(input.as_bytes()) > MOST_INPUT_BYTES {
            return Err(bad_spec(
                "the input is too large; it may take 2 MiB once parsed",
            ));
        }
        check_sources(&fields)?;
        check_references(&fields)?;
        let duration = |name: &str, text: &Option<String>| {
            let parsed = text.as_deref().map(parse_duration).transpose();
            parsed.map_err(|problem| bad_spec(format!("{name}: {problem}")))
        };
        duration("interval", &fields.interval)?;
        let timeout = duration("timeout", &fields.timeout)?;
        Ok(Self { fields, timeout })
    }

    /// The plugin's name or reference. A range of versions has become the newest one in it.
    pub async fn plugin_source(&self, fetch: &Fetch) -> Result<String> {
        let fields = &self.fields;
        match &fields.version {
            Some(range) if fields.files.is_none() => fetch.resolve(&fields.plugin, range).await,
            _ => Ok(fields.plugin.clone()),
        }
    }

    /// The task's files, which are none without `files`.
    pub async fn files(&self, fetch: &Fetch) -> Result<Tree> {
        let Some(source) = &self.fields.files else {
            return Ok(Tree::default());
        };
        let location = Location {
            source,
            repo: self.fields.repo.as_deref(),
            version: self.fields.version.as_deref(),
        };
        fetch.source(location).await
    }

    /// `name` is the Automation's, which its release has too.
    pub fn run_options(&self, name: &str, plugin: &Plugin, files: Tree) -> Result<RunOptions> {
        let fields = &self.fields;
        let is_controller = plugin.world() == World::Controller;
        if is_controller && (fields.atomic || fields.adopt || fields.correct_drift) {
            return Err(bad_spec(format!(
                "{} is a controller, so it has no release for atomic, adopt or correctDrift",
                plugin.name()
            )));
        }
        Ok(RunOptions {
            name: Some(name.into()),
            files: files.into(),
            prune: fields.prune && !is_controller,
            force_conflicts: fields.force_conflicts,
            atomic: fields.atomic,
            apply: ApplyOptions {
                adopt: fields.adopt,
                correct_drift: fields.correct_drift,
                ..ApplyOptions::default()
            },
            history: HistoryOptions {
                is_routine: true,
                ..HistoryOptions::default()
            },
            ..RunOptions::default()
        })
    }
}

fn check_sources(fields: &AutomationSpec) -> Result<()> {
    let Some(files) = &fields.files else {
        if fields.repo.is_some() {
            return Err(bad_spec("repo needs a chart's name in files"));
        }
        if fields.version.is_some() && !fields.plugin.starts_with(registry::SCHEME) {
            return Err(bad_spec(
                "version needs a chart in files, or an oci:// plugin",
            ));
        }
        return Ok(());
    };
    if files.starts_with("olm://") {
        return Err(bad_spec("an OLM package has no files")
            .hint("write `plugin: operator`, and give the package in its input"));
    }
    if files.is_empty() || files == "-" {
        return Err(bad_spec("files names no source"));
    }
    Ok(())
}

fn check_references(fields: &AutomationSpec) -> Result<()> {
    for (index, dependency) in fields.depends_on.iter().enumerate() {
        let namespace = dependency.namespace.as_deref();
        if !names::is_dns_subdomain(&dependency.name) || !namespace.is_none_or(names::is_dns_label)
        {
            return Err(bad_spec(format!("dependsOn[{index}] is not a valid name")));
        }
    }
    for (index, source) in fields.input_from.iter().enumerate() {
        if !names::is_dns_subdomain(&source.name) {
            return Err(bad_spec(format!("inputFrom[{index}] is not a valid name")));
        }
        if source.path.is_some() && source.under.is_some() {
            return Err(bad_spec(format!(
                "inputFrom[{index}] has both path and under"
            )));
        }
    }
    Ok(())
}
