//! `host down`.

use std::sync::Arc;

use clap::Args;
use parking_lot::Mutex;

use super::{
    Shared, StackArgs,
    summary::{Verdict, first_line},
};
use crate::{
    action::{
        stack::schedule::{self, End},
        status,
        uninstall::{Uninstall, UninstallOptions},
    },
    base::{
        error::{Error, Result},
        progress::{Reporter, printable},
    },
    cli::{Context, releases, terminal},
    release::RemovalOptions,
};

#[derive(Args)]
pub(in crate::cli) struct DownArgs {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    /// Also delete Namespaces, CRDs, volumes and their claims
    #[arg(long)]
    delete_kept: bool,
    /// Also delete what others depend on, or have taken over
    #[arg(long)]
    force: bool,
    /// Delete only the records of the releases, and let go of their members
    #[arg(long, conflicts_with = "delete_kept")]
    keep_objects: bool,
    #[command(flatten)]
    stack: StackArgs,
}

/// The plan of an uninstall in words, or `None` if there is no such release.
type Removed = Option<String>;

pub(in crate::cli) async fn down(context: Context, args: DownArgs) -> Result<()> {
    let shared = Arc::new(Shared::open(context, args.stack).await?);
    let removal = RemovalOptions {
        delete_kept: args.delete_kept,
        force: args.force,
        keep_objects: args.keep_objects,
    };
    if args.dry_run || !args.yes {
        let has_work = show_plans(&shared, removal).await?;
        if args.dry_run {
            return Ok(());
        }
        let question = "Uninstall these releases?".to_owned();
        if has_work && !shared.context.consent(false).obtain(question).await {
            return Err(Error::usage("nothing was deleted")
                .hint("pass --yes to go ahead without being asked"));
        }
    }
    shared.context.catch_signals();
    let begin = |place: usize, _: Vec<(usize, &Removed)>| {
        let shared = shared.clone();
        let options = UninstallOptions {
            removal,
            ..UninstallOptions::default()
        };
        Some(async move { shared.reporting(place, uninstall(&shared, place, options).await) })
    };
    let ends = schedule::run(&shared.stack.dependents(), shared.parallel, begin).await;
    shared.summarise(&ends, |_, removed| match removed {
        Some(_) => Verdict::new("uninstalled", ""),
        None => Verdict::new("absent", ""),
    })?;
    shared.check(&ends)
}

/// Gives whether there may be anything to remove.
async fn show_plans(shared: &Arc<Shared>, removal: RemovalOptions) -> Result<bool> {
    let begin = |place: usize, _: Vec<(usize, &Removed)>| {
        let shared = shared.clone();
        let options = UninstallOptions {
            dry_run: true,
            shows_plan: true,
            removal,
            ..UninstallOptions::default()
        };
        Some(async move { uninstall(&shared, place, options).await })
    };
    let unordered = vec![Vec::new(); shared.labels.len()];
    let ends = schedule::run(&unordered, shared.parallel, begin).await;
    let mut text = String::new();
    for (label, end) in shared.labels.iter().zip(&ends).rev() {
        text += &format!("# release {label}\n");
        text += &match end {
            End::Done(Some(plan)) => plan.clone(),
            // What stands in its way may be a release that goes before it.
            End::Failed(error) => format!("no plan as yet: {}\n", printable(first_line(error))),
            _ => "is not installed\n".into(),
        };
    }
    match shared.output {
        Some(_) => shared.context.terminal.line(text.trim_end()),
        None => terminal::print(&text)?,
    }
    Ok(ends.iter().any(|end| !matches!(end, End::Done(None))))
}

async fn uninstall(shared: &Shared, place: usize, options: UninstallOptions) -> Result<Removed> {
    let mut context = shared.context_for(place);
    if options.dry_run {
        context.session.reporter = Reporter::default();
    }
    let name = &shared.stack.entries[place].address.name;
    let found = status::find(&context.session, name).await?;
    let plugin = match &found.record {
        Some(record) if record.plugin.uninstalls && !options.removal.keep_objects => {
            releases::recorded_plugin(&context, &record.plugin, &shared.source).await
        }
        _ => None,
    };
    let planned = Mutex::new(None);
    let uninstall = Uninstall::new(&context.session, found, plugin, options).await;
    let removing = uninstall.execute(|plan| {
        *planned.lock() = Some(releases::plan_text(&plan));
        std::future::ready(Ok(()))
    });
    removing.await?;
    Ok(planned.into_inner())
}
