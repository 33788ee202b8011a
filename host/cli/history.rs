//! `host history`, `host get` and `host rollback`.

use clap::Args;
use serde_json::Value;

use super::{
    Context,
    args::{Format, GuardArgs, HistoryArgs, SourceArgs},
    install, terminal,
};
use crate::{
    action::{
        RunOptions,
        history::{History, Part},
        rollback, status,
    },
    base::{
        error::{Error, Result},
        format::yaml,
        progress::printable_lines,
    },
    release::{ApplyOptions, history::Summary},
};

#[derive(Args)]
pub(super) struct GetArgs {
    pub release: String,
    pub part: Part,
    /// The revision to show [default: the latest]
    #[arg(long, value_name = "N")]
    pub revision: Option<u64>,
    /// Show how it differs from this revision
    #[arg(long, value_name = "M", conflicts_with = "output")]
    pub against: Option<u64>,
    /// Print a document instead of text
    #[arg(short, long)]
    pub output: Option<Format>,
    /// Set a limit, such as fileBytes=256Mi
    #[arg(long, value_name = "NAME=AMOUNT")]
    pub limit: Vec<String>,
}

#[derive(Args)]
pub(super) struct RollbackArgs {
    pub release: String,
    /// The revision to run again [default: the last success before the latest revision]
    pub revision: Option<u64>,
    /// Write nothing, and list what would be written
    #[arg(long)]
    pub dry_run: bool,
    /// Write nothing, and show what would change. Exits as `host diff` does
    #[arg(long, conflicts_with = "dry_run")]
    pub diff: bool,
    /// Run only the plan for which a preview gave this digest
    #[arg(long, value_name = "DIGEST")]
    pub expect: Option<String>,
    /// Where the revision's plugin lies now [default: where it lay then]
    #[arg(long)]
    pub plugin: Option<String>,
    /// Delete and create anew a member that cannot be changed in place, unless it holds data
    #[arg(long)]
    pub replace: bool,
    /// Take fields from other managers
    #[arg(long)]
    pub force_conflicts: bool,
    /// Print a document instead of text
    #[arg(short, long)]
    pub output: Option<Format>,
    #[command(flatten)]
    pub history: HistoryArgs,
    #[command(flatten)]
    pub guard: GuardArgs,
    #[command(flatten)]
    pub source: SourceArgs,
}

fn row(summary: &Summary) -> [String; 6] {
    let plugin = &summary.plugin;
    let what = match &summary.package {
        Some(package) => format!("{} {}", package.name, package.version),
        None => format!("{} {}", plugin.name, plugin.version),
    };
    let mut notes = Vec::new();
    if let Some(number) = summary.rollback_to {
        notes.push(format!("rollback to {number}"));
    }
    let message = summary.message.as_deref().unwrap_or_default();
    notes.extend(message.lines().next().map(String::from));
    [
        summary.revision.to_string(),
        summary.result.as_str().into(),
        summary.time.clone(),
        summary.caller.user.clone().unwrap_or("unknown".into()),
        what,
        notes.join(": "),
    ]
}

pub(super) async fn history(context: &Context, name: &str, format: Option<Format>) -> Result<()> {
    let found = status::find(&context.session, name).await?;
    let history = History::of(&context.session, &found).await?;
    let revisions = history.index.revisions.iter();
    let summaries: Vec<&Summary> = revisions.map(|revision| &revision.summary).collect();
    if let Some(format) = format {
        return terminal::document(&summaries, format);
    }
    let mut rows = vec![["REVISION", "RESULT", "AT", "USER", "WHAT", ""].map(String::from)];
    rows.extend(summaries.into_iter().map(row));
    terminal::print(&terminal::table(rows))
}

fn print_text(text: &str) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    terminal::print(&format!("{}\n", printable_lines(text)))
}

pub(super) async fn get(mut context: Context, args: GetArgs) -> Result<()> {
    context.set_limits(&args.limit)?;
    let found = status::find(&context.session, &args.release).await?;
    let history = History::of(&context.session, &found).await?;
    let revision = history.revision(args.revision)?;
    if args.against.is_some() {
        let other = history.revision(args.against)?;
        return print_text(&history.compare(other, revision, args.part).await?);
    }
    let shown = history.show(revision, args.part).await?;
    match (args.output, shown.lines, &shown.document) {
        (None, Some(lines), _) => print_text(&lines.join("\n")),
        (None | Some(Format::Yaml), _, Value::Array(objects)) if args.part == Part::Objects => {
            terminal::print(&yaml::stream(objects))
        }
        (format, _, document) => terminal::document(document, format.unwrap_or(Format::Yaml)),
    }
}

/// Gives the exit code.
pub(super) async fn rollback(mut context: Context, args: RollbackArgs) -> Result<u8> {
    context.guard_with(&args.guard)?;
    let session = &context.session;
    let found = status::find(session, &args.release).await?;
    let history = History::of(session, &found).await?;
    let revision = history.rollback_target(args.revision)?;
    let number = revision.number();
    if !revision.has_succeeded() {
        let text = format!("revision {number} did not succeed when it ran");
        session.reporter.warn(text);
    }
    session.reporter.info(match revision.summary.rollback_to {
        Some(earlier) if args.revision.is_none() && history.index.latest() == Some(revision) => {
            format!("the release has been rolled back to {earlier} already; name a revision to go elsewhere")
        }
        _ => format!("going back to revision {number}"),
    });

    let load = async |source: String| {
        let source = args.plugin.as_ref().unwrap_or(&source);
        context.plugin(source, &args.source).await
    };
    let plugin = rollback::plugin_of(&revision.summary.plugin, load).await;
    let plugin = plugin.map_err(|error: Error| error.hint("--plugin says where it lies now"))?;
    let options = RunOptions {
        dry_run: args.dry_run || args.diff,
        expect: args.expect.clone(),
        apply: ApplyOptions {
            adopt: false,
            correct_drift: false,
            replace: args.replace,
            show_conflicts: args.diff,
        },
        force_conflicts: args.force_conflicts,
        history: args.history.options(),
        asks_before_automation: true,
        ..RunOptions::default()
    };
    let run = history.rollback(revision, plugin, session.clone(), options);
    let run = run.await?;
    context.catch_signals();
    let outcome = run.start().await?;
    install::show(&context, &args.release, &outcome, args.diff, args.output)
}
