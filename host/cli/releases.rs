//! `host list`, `host status` and `host uninstall`.

use serde_json::json;

use super::{
    Context,
    args::{Format, SourceArgs, UninstallArgs},
    terminal::{self, Terminal},
};
use crate::{
    action::{
        health::MemberStatus,
        status::{self, Status, Summary},
        uninstall::{Uninstall, UninstallOptions, UninstallPlan},
    },
    base::{
        error::{Error, Result},
        progress::{printable, printable_lines},
        text::first_few,
    },
    plugin::Plugin,
    release::{
        RemovalOptions, Spared,
        record::{Origin, RunResult},
    },
};

fn summary_table(releases: &[Summary]) -> String {
    let mut rows =
        vec![["NAMESPACE", "NAME", "PLUGIN", "VERSION", "LAST RUN", "AT"].map(String::from)];
    for release in releases {
        let plugin = release.plugin.as_ref();
        let last_run = release.last_run.as_ref();
        let name = plugin.map_or("", |plugin| &plugin.name);
        let (name, version) = match &release.package {
            Some(package) => (
                format!("{name} ({})", package.name),
                package.version.as_str(),
            ),
            None => (name.into(), plugin.map_or("", |plugin| &plugin.version)),
        };
        let row: [&str; 6] = [
            &release.namespace,
            &release.name,
            &name,
            version,
            last_run.map_or("unreadable", |run| run.result.as_str()),
            last_run.map_or("", |run| &run.time),
        ];
        rows.push(row.map(String::from));
    }
    terminal::table(rows)
}

pub(super) async fn list(
    context: &Context,
    all_namespaces: bool,
    format: Option<Format>,
) -> Result<()> {
    let releases = status::list(&context.session, all_namespaces).await?;
    if let Some(format) = format {
        return terminal::document(&json!({"releases": releases}), format);
    }
    if releases.is_empty() {
        context.terminal.line(if all_namespaces {
            "no releases"
        } else {
            "no releases in this namespace; -A lists them all"
        });
        return Ok(());
    }
    terminal::print(&summary_table(&releases))
}

/// With `check`, it fails unless every member is there, unchanged and ready.
pub(super) async fn status(
    context: &Context,
    name: &str,
    format: Option<Format>,
    check: bool,
) -> Result<()> {
    let status = status::status(&context.session, name).await?;
    match format {
        Some(format) => terminal::document(&json!(status), format)?,
        None => terminal::print(&status_text(&status))?,
    }
    let mut faults = status.health.faults();
    // Such a run may not have got to all that the release is to have.
    if let Some(run) = &status.summary.last_run
        && run.result != RunResult::Succeeded
    {
        faults.push(format!("last run {}", run.result.as_str()));
    }
    if !check || faults.is_empty() {
        return Ok(());
    }
    Err(Error::failed(format!(
        "the release {name:?} is not as it should be: {}",
        faults.join(", ")
    )))
}

fn status_text(status: &Status) -> String {
    let mut text = summary_table(std::slice::from_ref(&status.summary));
    if let Some(run) = &status.summary.last_run
        && let Some(message) = &run.message
    {
        text += &format!("\n{}\n", printable_lines(message));
    }
    let mut rows = vec![["MEMBER", "STATE", ""].map(String::from)];
    for object in &status.health.missing {
        rows.push([object.to_string(), "missing".into(), String::new()]);
    }
    rows.extend(status.health.members.iter().map(member_row));
    format!("{text}\n{}", terminal::table(rows))
}

fn member_row(member: &MemberStatus) -> [String; 3] {
    let mut state = member.state.as_str().to_owned();
    let mut notes = Vec::from_iter(Some(member.message.clone()).filter(|text| !text.is_empty()));
    if !member.changes().is_empty() {
        state += ", changed";
        let changes = member.changes().iter().map(|change| match &change.manager {
            Some(manager) => format!("{} by {manager}", change.field),
            None => format!("{} removed", change.field),
        });
        notes.push(first_few(changes, 5));
    }
    [member.object.to_string(), state, notes.join("; ")]
}

/// The recorded plugin, if it is at hand and is what ran. A bundled one may be of a later version.
pub(super) async fn recorded_plugin(
    context: &Context,
    origin: &Origin,
    source: &SourceArgs,
) -> Option<Plugin> {
    if let Ok(plugin) = context.plugin(&origin.source, source).await
        && origin.is(&plugin)
    {
        return Some(plugin);
    }
    context.session.reporter.warn(format!(
        "{} is not at hand, so its uninstall step is skipped; --plugin gives it",
        origin.name
    ));
    None
}

pub(super) fn plan_text(plan: &UninstallPlan<'_>) -> String {
    let mut lines = Vec::new();
    if let Some(plugin) = plan.step_of {
        lines.push(format!("will run the uninstall step of {plugin}"));
    }
    for target in &plan.deleted_by_step {
        lines.push(format!("will delete {target}, in that step"));
    }
    for member in &plan.removal.delete {
        lines.push(format!("will delete {}", member.target));
    }
    lines.extend_from_slice(&plan.removal.collateral);
    for (member, why) in &plan.removal.spared {
        let target = &member.target;
        lines.push(match why {
            Spared::HoldsData => format!("will keep {target}, unless --delete-kept"),
            Spared::LetGo => format!("will keep {target}, and let go of it"),
            Spared::Disowned => format!(
                "will leave {target}{}; a run with --adopt takes it back",
                why.why()
            ),
            _ => format!("will keep {target}{}", why.why()),
        });
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

async fn confirm(context: &Context, args: &UninstallArgs, plan: String) -> Result<()> {
    terminal::print(&plan)?;
    if args.yes || args.dry_run {
        return Ok(());
    }
    let screen = context.terminal.clone();
    let question = format!("Uninstall {}?", args.release);
    if Terminal::can_ask()
        && tokio::task::spawn_blocking(move || screen.ask(&question))
            .await
            .unwrap_or(false)
    {
        return Ok(());
    }
    Err(Error::usage("nothing was deleted").hint("pass --yes to go ahead without being asked"))
}

pub(super) async fn uninstall(mut context: Context, args: UninstallArgs) -> Result<()> {
    context.guard_with(&args.guard)?;
    let found = status::find(&context.session, &args.release).await?;
    let plugin = match (&args.plugin, &found.record) {
        (Some(name), _) => Some(context.plugin(name, &args.source).await?),
        (None, Some(record))
            if record.plugin.uninstalls && !args.keep_objects && !args.no_hooks =>
        {
            recorded_plugin(&context, &record.plugin, &args.source).await
        }
        _ => None,
    };
    let options = UninstallOptions {
        dry_run: args.dry_run,
        shows_plan: true,
        removal: RemovalOptions {
            delete_kept: args.delete_kept,
            force: args.force,
            keep_objects: args.keep_objects,
        },
        ..UninstallOptions::default()
    };
    context.catch_signals();
    let uninstall = Uninstall::new(&context.session, found, plugin, options).await;
    uninstall
        .execute(|plan| confirm(&context, &args, plan_text(&plan)))
        .await
}
