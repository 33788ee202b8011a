//! `host up`.

use std::sync::Arc;

use clap::Args;

use super::{Shared, StackArgs, summary::Verdict};
use crate::{
    action::{
        Outcome,
        stack::{
            Agreement, Loaded, StackOptions,
            schedule::{self, End},
        },
    },
    base::error::{Error, Result},
    cli::{Context, args::HistoryArgs, install, source::ContentArgs},
    plugin::{World, files::Fetch, permissions::consent::Consent},
};

#[derive(Args)]
pub(in crate::cli) struct UpArgs {
    /// Write nothing, and list what would be written
    #[arg(long)]
    dry_run: bool,
    /// Write nothing, and show what would change. Exits as `host diff` does
    #[arg(long, conflicts_with = "dry_run")]
    pub diff: bool,
    /// Create the namespaces of the releases if they are missing
    #[arg(long)]
    create_namespace: bool,
    /// Prune most of a release without asking
    #[arg(long)]
    prune_most: bool,
    #[command(flatten)]
    history: HistoryArgs,
    #[command(flatten)]
    stack: StackArgs,
}

pub(super) struct Up {
    pub shared: Arc<Shared>,
    pub flags: StackOptions,
    /// `None` for a release that is suspended.
    pub loaded: Vec<Option<Result<Loaded>>>,
}

/// Gives the exit code.
pub(in crate::cli) async fn up(context: Context, args: UpArgs) -> Result<u8> {
    let file = args.stack.file.clone();
    let mut shared = Shared::open(context, args.stack).await?;
    shared.stack.anchor(&file)?;
    let shared = Arc::new(shared);
    let up = Arc::new(Up {
        loaded: load_all(&shared).await?,
        flags: StackOptions {
            create_namespace: args.create_namespace,
            show_conflicts: args.diff,
            history_max: args.history.history_max,
            consent_to_prune_most: shared.one_at_a_time(shared.context.demand(args.prune_most)),
        },
        shared: shared.clone(),
    });
    if args.dry_run || args.diff {
        return up.show_previews(&up.preview_all(false).await, args.diff);
    }

    let guard = &shared.context.session.guard;
    let mut agreements = vec![Ok(Agreement::default()); up.loaded.len()];
    // Where there is no question to ask, a preview would only take time.
    if guard.policy.is_none() && !matches!(guard.consent, Consent::Given) {
        let previews = up.preview_all(true).await;
        up.ask(&previews).await?;
        for (agreement, end) in agreements.iter_mut().zip(previews) {
            match end {
                End::Done(previewed) => *agreement = Ok(previewed.preview.agreement()),
                End::Failed(error) => *agreement = Err(error),
                End::Suspended | End::Skipped { .. } => {}
            }
        }
    }
    shared.context.catch_signals();
    let ends = up.run_all(&agreements).await;
    shared.summarise(&ends, |_, outcome| {
        let totals = install::change_lines(outcome).pop();
        Verdict::new("succeeded", totals.unwrap_or_default())
    })?;
    shared.check(&ends)?;
    Ok(0)
}

/// Fetches every source at once. A source that fails stops only its own release.
async fn load_all(shared: &Arc<Shared>) -> Result<Vec<Option<Result<Loaded>>>> {
    let entries = &shared.stack.entries;
    let begin = |place: usize, _: Vec<(usize, &Loaded)>| {
        let shared = shared.clone();
        let job = async move { shared.reporting(place, load(&shared, place).await) };
        (!entries[place].spec.fields.suspend).then_some(job)
    };
    let unordered = vec![Vec::new(); entries.len()];
    let ends = schedule::run(&unordered, shared.parallel, begin).await;
    let mut all = Vec::new();
    for (label, end) in shared.labels.iter().zip(ends) {
        all.push(match end {
            End::Done(loaded) if loaded.plugin.world() == World::Controller => {
                let name = loaded.plugin.name();
                return Err(Error::usage(format!("{label}: {name} is a controller"))
                    .hint("`host up` runs tasks; `host serve` keeps a controller running"));
            }
            End::Done(loaded) => Some(Ok(loaded)),
            End::Failed(error) => Some(Err(error)),
            End::Suspended | End::Skipped { .. } => None,
        });
    }
    Ok(all)
}

async fn load(shared: &Shared, place: usize) -> Result<Loaded> {
    let context = shared.context_for(place);
    let spec = &shared.stack.entries[place].spec;
    let fetch = Fetch {
        // A chart is known by its Chart.yaml, and a stack has no -R.
        is_shallow: false,
        ..context.fetch(&ContentArgs::default(), &shared.source)?
    };
    let source = context.session.bounded(spec.plugin_source(&fetch)).await?;
    Ok(Loaded {
        plugin: context.plugin(&source, &shared.source).await?,
        files: context.session.bounded(spec.files(&fetch)).await?,
    })
}

impl Up {
    /// A release without an agreement has failed already, in its preview.
    async fn run_all(self: &Arc<Self>, agreements: &[Result<Agreement>]) -> Vec<End<Outcome>> {
        let begin = |place: usize, _: Vec<(usize, &Outcome)>| {
            let loaded = self.loaded[place].clone()?;
            let agreement = agreements[place].clone();
            let up = self.clone();
            Some(async move {
                let result = up.run(place, loaded?, agreement?).await;
                up.shared.reporting(place, result)
            })
        };
        let shared = &self.shared;
        schedule::run(&shared.stack.dependencies(), shared.parallel, begin).await
    }

    async fn run(&self, place: usize, loaded: Loaded, agreement: Agreement) -> Result<Outcome> {
        let context = self.shared.context_for(place);
        let entry = &self.shared.stack.entries[place];
        let run = entry.run(context.session.clone(), loaded, &self.flags, agreement);
        let outcome = context.start(run.await?, &self.shared.source).await?;
        let reporter = &context.session.reporter;
        if !outcome.files.is_empty() {
            reporter.warn("dropped its output files; `host run` can save them");
        }
        reporter.info("succeeded");
        Ok(outcome)
    }
}
