//! `host install`, which is `host run` of the bundled task for a source.

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;
use serde_json::Value;

use super::{
    Context,
    args::{ApplyArgs, Format, GuardArgs, InputArgs, SourceArgs},
    run,
    source::{self, ContentArgs, InstallerArgs, Source},
    terminal,
};
use crate::{
    action::{Outcome, Run},
    base::{
        error::Result,
        progress::{printable, printable_lines},
    },
    k8s::Target,
    release::{RemovalOptions, proposal::Change},
};

#[derive(Args)]
pub(super) struct InstallArgs {
    /// The release's name
    pub name: String,
    /// A chart: a folder, a .tgz, oci://REF, or a name with --repo. Or manifests: a file, a folder,
    /// a URL, or - for standard input
    #[arg(value_name = "SOURCE")]
    pub what: String,
    /// Write nothing, and show what would change. Exits as `host diff` does
    #[arg(long, conflicts_with = "dry_run")]
    pub diff: bool,
    /// Do not wait until the objects are ready
    #[arg(long, conflicts_with = "atomic")]
    pub no_wait: bool,
    /// Keep the members that the source no longer has
    #[arg(long, conflicts_with_all = ["delete_kept", "force", "prune_most", "keep_objects"])]
    pub no_prune: bool,
    /// Also prune Namespaces, CRDs, volumes and their claims
    #[arg(long)]
    pub delete_kept: bool,
    /// Also prune what others depend on, or have taken over
    #[arg(long)]
    pub force: bool,
    /// Prune most of the release without asking
    #[arg(long)]
    pub prune_most: bool,
    /// Let go of members instead of pruning them
    #[arg(long, conflicts_with = "delete_kept")]
    pub keep_objects: bool,
    /// Save the task's calls as a case for `host test`
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Print a document instead of text
    #[arg(short, long)]
    pub output: Option<Format>,
    #[command(flatten)]
    pub apply: ApplyArgs,
    #[command(flatten)]
    pub installer: InstallerArgs,
    #[command(flatten)]
    pub content: ContentArgs,
    #[command(flatten)]
    pub input: InputArgs,
    #[command(flatten)]
    pub guard: GuardArgs,
    #[command(flatten)]
    pub source: SourceArgs,
}

/// What `-o` prints after an install.
#[derive(Serialize)]
struct Installed<'a> {
    name: &'a str,
    changes: Vec<Changed<'a>>,
    output: &'a Value,
}

#[derive(Serialize)]
struct Changed<'a> {
    action: Change,
    object: &'a Target,
}

/// Gives the exit code.
pub(super) async fn install(mut context: Context, args: InstallArgs) -> Result<u8> {
    context.guard_with(&args.guard)?;
    context.connect_ahead().await;
    let source = Source {
        name: &args.what,
        installer: &args.installer,
        content: &args.content,
        input: &args.input,
        registry: &args.source,
    };
    let mut installer = context.installer(&source).await?;
    if args.no_wait {
        installer.input = installer.input.set("wait=false");
    }
    let mut options = args.apply.onto(installer.options, args.diff);
    options.name = Some(args.name.clone());
    options.files_source = source::as_recorded(&args.what, args.record.as_ref());
    options.record.clone_from(&args.record);
    options.prune = !args.no_prune;
    options.asks_before_automation = true;
    options.removal = RemovalOptions {
        delete_kept: args.delete_kept,
        force: args.force,
        keep_objects: args.keep_objects,
    };
    if !options.dry_run {
        // Only `host run` goes ahead with a warning where nobody can be asked.
        options.consent_to_prune_most = context.demand(args.prune_most);
    }
    context.catch_signals();
    let run = Run {
        plugin: installer.plugin,
        input: installer.input,
        session: context.session.clone(),
        options,
    };
    let outcome = context.start(run, &args.source).await?;
    show(&context, &args.name, &outcome, args.diff, args.output)
}

/// Prints what a run did or would do, and gives the exit code.
pub(super) fn show(
    context: &Context,
    name: &str,
    outcome: &Outcome,
    is_diff: bool,
    format: Option<Format>,
) -> Result<u8> {
    match (&outcome.plan, format) {
        (Some(plan), _) if is_diff => {
            run::show_diff(context, plan, format)?;
            return Ok(plan.has_differences().into());
        }
        (Some(plan), Some(format)) => terminal::document(plan, format)?,
        (Some(plan), None) => run::show_plan(context, plan, outcome, None)?,
        (None, Some(format)) => terminal::document(&installed(name, outcome), format)?,
        (None, None) => {
            for line in change_lines(outcome) {
                terminal::print(&format!("{}\n", printable(&line)))?;
            }
            if let Some(notes) = outcome.output["notes"].as_str() {
                terminal::print(&format!(
                    "\n{}\n",
                    printable_lines(notes.trim_matches('\n'))
                ))?;
            } else if !outcome.output.is_null() {
                terminal::document(&outcome.output, Format::Yaml)?;
            }
        }
    }
    Ok(0)
}

fn changes(outcome: &Outcome) -> impl Iterator<Item = &(Change, Target)> {
    outcome.review.iter().flat_map(|review| &review.changes)
}

fn installed<'a>(name: &'a str, outcome: &'a Outcome) -> Installed<'a> {
    let changes = changes(outcome).map(|(action, object)| Changed {
        action: *action,
        object,
    });
    Installed {
        name,
        changes: changes.collect(),
        output: &outcome.output,
    }
}

/// A line for each object that was created or changed, and then the totals. The run has already
/// named what it adopted and pruned.
pub(super) fn change_lines(outcome: &Outcome) -> Vec<String> {
    let mut lines = Vec::new();
    let mut totals = Vec::new();
    for (wanted, word) in [
        (Change::Created, "created"),
        (Change::Changed, "changed"),
        (Change::Adopted, "adopted"),
        (Change::Pruned, "pruned"),
        (Change::Unchanged, "unchanged"),
        (Change::Shared, "shared"),
    ] {
        let mut number = 0;
        for (_, target) in changes(outcome).filter(|(change, _)| *change == wanted) {
            number += 1;
            if matches!(wanted, Change::Created | Change::Changed) {
                lines.push(format!("{word} {target}"));
            }
        }
        if number > 0 {
            totals.push(format!("{number} {word}"));
        }
    }
    if !totals.is_empty() {
        lines.push(totals.join(", "));
    }
    lines
}
