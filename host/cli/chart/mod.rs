//! The flags for Helm charts, and `host template`.

pub(super) mod set;
mod values;

use std::{io::IsTerminal, time::Duration};

use clap::Args;
use serde_json::json;

use super::{
    Context,
    args::{InputArgs, SourceArgs},
    source::{ContentArgs, Installer, InstallerArgs, Source},
    terminal,
};
use crate::{
    action::Run,
    base::{
        deadline::Deadline,
        error::{Error, Result},
        format::units::parse_duration,
        progress::is_hidden,
    },
    plugin::{Plugin, files::Tree, input::Input, registry},
};

#[derive(Args)]
#[command(next_help_heading = "Charts")]
pub(super) struct ChartArgs {
    /// The repository in which to look the chart up
    #[arg(long, value_name = "URL")]
    pub repo: Option<String>,
    /// As --set, but every value is text
    #[arg(long, value_name = "PATH=TEXT")]
    set_string: Vec<String>,
    /// As --set, but every value is JSON
    #[arg(long, value_name = "PATH=JSON")]
    set_json: Vec<String>,
    /// Set one value to text in which commas and backslashes mean nothing
    #[arg(long, value_name = "PATH=TEXT")]
    set_literal: Vec<String>,
    /// Leave out what is in crds/
    #[arg(long)]
    skip_crds: bool,
    /// Leave out the hooks
    #[arg(long)]
    no_hooks: bool,
    /// Run the chart's tests at the end
    #[arg(long)]
    test: bool,
}

#[derive(Args)]
pub(super) struct TemplateArgs {
    /// The release's name
    name: String,
    /// A folder, a .tgz, a URL, oci://REF, or a name with --repo
    chart: String,
    /// The version of Kubernetes to render for
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// An API version, or VERSION/KIND, to count as served; may be repeated
    #[arg(short, long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Also print what is in crds/
    #[arg(long)]
    include_crds: bool,
    /// Print only this template, such as templates/service.yaml; may be repeated
    #[arg(short, long, value_name = "FILE")]
    show_only: Vec<String>,
    /// Leave out the chart's tests
    #[arg(long, conflicts_with = "test")]
    skip_tests: bool,
    /// Render as for an upgrade
    #[arg(long)]
    is_upgrade: bool,
    /// Let a link in a local folder lead out of it
    #[arg(long)]
    follow_links: bool,
    /// Set a limit, such as memory=512Mi or compute=1m; may be repeated
    #[arg(long, value_name = "NAME=AMOUNT")]
    limit: Vec<String>,
    /// Bound the whole run
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    installer: InstallerArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    source: SourceArgs,
}

impl ChartArgs {
    /// Fails if any is given, for a source that is no chart.
    pub fn refuse(&self) -> Result<()> {
        for (flag, is_given) in [
            ("--set-string", !self.set_string.is_empty()),
            ("--set-json", !self.set_json.is_empty()),
            ("--set-literal", !self.set_literal.is_empty()),
            ("--skip-crds", self.skip_crds),
            ("--no-hooks", self.no_hooks),
            ("--test", self.test),
        ] {
            if is_given {
                return Err(Error::usage(format!(
                    "{flag} is for charts, and the source has no Chart.yaml"
                )));
            }
        }
        Ok(())
    }
}

impl Context {
    /// Whether something that is no plugin is a chart in a registry, or could be `REPOSITORY/CHART`.
    pub async fn names_chart(&self, name: &str, source: &SourceArgs) -> Result<bool> {
        if !name.starts_with(registry::SCHEME) {
            let fetch = self.fetch(&ContentArgs::default(), source)?;
            return fetch.knows_repository_of(name);
        }
        let registry = source.registry.open()?.with_helm_logins();
        Ok(registry.holds_chart(name).await)
    }
}

pub(super) fn installer(source: &Source<'_>, files: Tree) -> Result<Installer> {
    let flags = &source.installer.chart;
    let values = values::read(source.input, flags)?;
    // Each switch is given, so that `--reuse-input` carries over the values alone.
    let input = json!({
        "values": values.values,
        "$types": values.types,
        "wait": true,
        "hooks": !flags.no_hooks,
        "crds": !flags.skip_crds,
        "test": flags.test,
    });
    Ok(Installer {
        plugin: Plugin::bundled("helm")?,
        input: Input::new().value(input),
        options: source.content.options(files)?,
    })
}

pub(super) async fn template(mut context: Context, args: TemplateArgs) -> Result<()> {
    context.set_limits(&args.limit)?;
    let stop = context.session.deadline.stop.clone();
    context.session.deadline = Deadline::starting_now(args.timeout, stop);
    let source = Source {
        name: &args.chart,
        installer: &args.installer,
        content: &ContentArgs {
            follow_links: args.follow_links,
            ..ContentArgs::default()
        },
        input: &args.input,
        registry: &args.source,
    };
    let installer = context.installer(&source).await?;
    let mut options = installer.options;
    if !options.files.is_chart() {
        return Err(Error::usage(
            "the source is no chart, as it has no Chart.yaml",
        ));
    }
    options.name = Some(args.name);
    options.offline = true;
    let run = Run {
        plugin: installer.plugin,
        input: installer.input.value(json!({
            "crds": args.include_crds && !args.installer.chart.skip_crds,
            "test": !args.skip_tests,
            "template": {
                "kubeVersion": args.kube_version,
                "apiVersions": args.api_versions,
                "showOnly": args.show_only,
                "upgrade": args.is_upgrade,
            },
        })),
        session: context.session.clone(),
        options,
    };
    for contents in run.start().await?.files.values() {
        let mut text = String::from_utf8_lossy(contents);
        if std::io::stdout().is_terminal() {
            let is_shown = |character| matches!(character, '\n' | '\t') || !is_hidden(character);
            text.to_mut().retain(is_shown);
        }
        terminal::print(&text)?;
    }
    Ok(())
}
