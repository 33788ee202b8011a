//! `host list`, `host status` and `host uninstall`.

use serde_json::json;

use super::{
    Context,
    args::{Format, UninstallArgs},
    terminal::{self, Terminal},
};
use crate::{
    action::{
        status::{self, Summary},
        uninstall::{Uninstall, UninstallOptions, UninstallPlan},
    },
    base::{
        error::{Error, Result},
        progress::{printable, printable_lines},
    },
    plugin::Plugin,
    release::{RemovalOptions, Spared, record::Origin},
};

fn summary_table(releases: &[Summary]) -> String {
    let mut rows =
        vec![["NAMESPACE", "NAME", "PLUGIN", "VERSION", "LAST RUN", "AT"].map(String::from)];
    for release in releases {
        let plugin = release.plugin.as_ref();
        let last_run = release.last_run.as_ref();
        let row: [&str; 6] = [
            &release.namespace,
            &release.name,
            plugin.map_or("", |plugin| &plugin.name),
            plugin.map_or("", |plugin| &plugin.version),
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

pub(super) async fn status(context: &Context, name: &str, format: Option<Format>) -> Result<()> {
    let status = status::status(&context.session, name).await?;
    if let Some(format) = format {
        return terminal::document(&json!(status), format);
    }
    let mut text = summary_table(std::slice::from_ref(&status.summary));
    if let Some(message) = status.summary.last_run.and_then(|run| run.message) {
        text += &format!("\n{}\n", printable_lines(&message));
    }
    let mut rows = vec![["MEMBER", "STATE", ""].map(String::from)];
    for member in status.members {
        rows.push([
            member.object.to_string(),
            member.state.into(),
            member.message,
        ]);
    }
    terminal::print(&format!("{text}\n{}", terminal::table(rows)))
}

/// The recorded plugin, if it is at hand and is what ran. A bundled one may be of a later version.
async fn recorded_plugin(
    context: &Context,
    origin: &Origin,
    args: &UninstallArgs,
) -> Option<Plugin> {
    if let Ok(plugin) = context.plugin(&origin.source, &args.source).await
        && (plugin.digest() == origin.digest
            || (plugin.is_bundled() && plugin.identity() == origin.identity))
    {
        return Some(plugin);
    }
    context.session.reporter.warn(format!(
        "{} is not at hand, so its uninstall step is skipped; --plugin gives it",
        origin.name
    ));
    None
}

fn plan_text(plan: &UninstallPlan<'_>) -> String {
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
        (None, Some(record)) if record.plugin.uninstalls && !args.keep_objects => {
            recorded_plugin(&context, &record.plugin, &args).await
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
    };
    context.catch_signals();
    let uninstall = Uninstall::new(&context.session, found, plugin, options);
    uninstall
        .execute(|plan| confirm(&context, &args, plan_text(&plan)))
        .await
}
