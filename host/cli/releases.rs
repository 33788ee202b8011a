//! `host list`, `host status` and `host uninstall`.

use serde_json::{Value, json};

use super::{
    Context,
    args::{Format, UninstallArgs},
    terminal::{self, Terminal},
};
use crate::{
    error::{Error, Result},
    plugin::Plugin,
    progress::{printable, printable_lines},
    release::record::Origin,
    run::releases::{Proposal, Summary},
    text::json::{self, Fields},
};

fn row(
    Summary {
        name,
        namespace,
        run,
        ..
    }: &Summary,
) -> [String; 6] {
    let run = run.as_ref().unwrap_or(&Value::Null);
    let (plugin, last) = (&run["plugin"], &run["lastRun"]);
    [
        namespace,
        name,
        plugin.text("name"),
        plugin.text("version"),
        last["result"].as_str().unwrap_or("unreadable"),
        last.text("time"),
    ]
    .map(Into::into)
}

fn heading() -> [String; 6] {
    ["NAMESPACE", "NAME", "PLUGIN", "VERSION", "LAST RUN", "AT"].map(Into::into)
}

pub(super) async fn list(
    context: &Context,
    all_namespaces: bool,
    format: Option<Format>,
) -> Result<()> {
    let releases = context.settings.list_releases(all_namespaces).await?;
    match format {
        Some(format) => terminal::document(&json!({"releases": releases}), format),
        None if releases.is_empty() => {
            context.terminal.line(if all_namespaces {
                "no releases"
            } else {
                "no releases in this namespace; -A lists them all"
            });
            Ok(())
        }
        None => terminal::print(&terminal::table(
            std::iter::once(heading()).chain(releases.iter().map(row)),
        )),
    }
}

pub(super) async fn status(context: &Context, name: &str, format: Option<Format>) -> Result<()> {
    let (summary, output, members) = context.settings.release_status(name).await?;
    let mut document = json::value_of(&summary);
    if let Some(format) = format {
        (document["output"], document["members"]) = (output.into(), json::value_of(&members));
        return terminal::document(&document, format);
    }
    let why = document["lastRun"]["message"]
        .as_str()
        .map(|message| format!("\n{}\n", printable_lines(message)));
    let members = members.into_iter().map(|member| {
        [
            member.object.to_string(),
            member.state.into(),
            member.message,
        ]
    });
    let members =
        terminal::table(std::iter::once(["MEMBER", "STATE", ""].map(Into::into)).chain(members));
    terminal::print(&format!(
        "{}{}\n{members}",
        terminal::table([heading(), row(&summary)]),
        why.unwrap_or_default()
    ))
}

/// The recorded plugin, if it is at hand and is what ran. A bundled one may be of a later version.
async fn recorded_plugin(
    context: &Context,
    origin: &Origin,
    args: &UninstallArgs,
) -> Option<Plugin> {
    let found = context.plugin(&origin.source, &args.source).await.ok();
    let found = found.filter(|plugin| {
        plugin.digest() == origin.digest
            || (plugin.is_bundled() && plugin.identity() == origin.identity)
    });
    if found.is_none() {
        context.settings.reporter.warn(format!(
            "{} is not at hand, so its uninstall step is skipped; --plugin gives it",
            origin.name
        ));
    }
    found
}

pub(super) async fn uninstall(
    mut context: Context,
    args: UninstallArgs,
    catch_signals: impl FnOnce(),
) -> Result<()> {
    context.guard_with(&args.guard)?;
    (context.settings.dry_run, context.settings.delete_kept) = (args.dry_run, args.delete_kept);
    let (namespace, record) = context.settings.find_release(&args.release).await?;
    let plugin = match (&args.plugin, &record) {
        (Some(name), _) => Some(context.plugin(name, &args.source).await?),
        (None, Some(record)) if record.plugin.uninstalls => {
            recorded_plugin(&context, &record.plugin, &args).await
        }
        _ => None,
    };
    let confirm = |Proposal { removal, step_of }: Proposal<'_>| {
        let step = step_of.map(|plugin| format!("will run the uninstall step of {plugin}"));
        let deleted = removal
            .delete
            .iter()
            .map(|member| format!("will delete {}", member.target));
        let kept = removal
            .kept
            .iter()
            .map(|member| format!("will keep {}, unless --delete-kept", member.target));
        let plan: String = step
            .into_iter()
            .chain(deleted)
            .chain(kept)
            .map(|line| printable(&line) + "\n")
            .collect();
        let (screen, question) = (
            context.terminal.clone(),
            format!("Uninstall {}?", args.release),
        );
        async move {
            terminal::print(&plan)?;
            let ask = async || {
                tokio::task::spawn_blocking(move || screen.ask(&question))
                    .await
                    .unwrap_or(false)
            };
            if args.yes || args.dry_run || (Terminal::can_ask() && ask().await) {
                return Ok(());
            }
            Err(Error::usage("nothing was deleted")
                .hint("pass --yes to go ahead without being asked"))
        }
    };
    catch_signals();
    context
        .settings
        .uninstall(
            (&args.release, &namespace, record),
            plugin,
            args.force,
            confirm,
        )
        .await
}
