//! What `host up` and `host down` have in common: several releases on one screen.

mod down;
mod preview;
mod summary;
mod up;

use std::{path::PathBuf, sync::Arc};

use clap::Args;
use parking_lot::Mutex;

pub(super) use self::{
    down::{DownArgs, down},
    up::{UpArgs, up},
};
use super::{
    Context,
    args::{Format, GuardArgs, RegistryArgs, SourceArgs},
};
use crate::{
    action::stack::Stack,
    base::{
        error::{ErrorKind, Result},
        progress::{Event, Reporter},
        remedy,
    },
    plugin::permissions::consent::Consent,
};

#[derive(Args)]
struct StackArgs {
    /// A file of Automations, or - for standard input
    #[arg(value_name = "STACK")]
    file: PathBuf,
    /// How many releases may be under way at once
    #[arg(long, value_name = "NUMBER", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    parallel: u16,
    /// Print a document instead of a table
    #[arg(short, long)]
    output: Option<Format>,
    #[command(flatten)]
    guard: GuardArgs,
    #[command(flatten)]
    registry: RegistryArgs,
}

/// What the jobs of all releases share.
struct Shared {
    context: Context,
    stack: Stack,
    labels: Vec<String>,
    source: SourceArgs,
    parallel: usize,
    output: Option<Format>,
    /// Its holder is asking a question.
    keyboard: Arc<Mutex<()>>,
}

impl Shared {
    async fn open(mut context: Context, args: StackArgs) -> Result<Self> {
        context.guard_with(&args.guard)?;
        let endpoint = context.session.connection.endpoint().await;
        let namespace = context.session.namespace_for(None, &endpoint)?;
        // All releases share one connection, and what it has discovered.
        context.session.connection.preset = Some(endpoint);
        let stack = Stack::read(&args.file, &namespace)?;
        Ok(Self {
            context,
            labels: stack.labels(),
            stack,
            source: SourceArgs {
                registry: args.registry,
                key: None,
            },
            parallel: args.parallel.into(),
            output: args.output,
            keyboard: Arc::default(),
        })
    }

    /// For the job of one release, which begins now. Each of its lines starts with its label.
    fn context_for(&self, place: usize) -> Context {
        let mut context = self.context.clone();
        let mut session = self.stack.entries[place].session(context.session);
        let terminal = context.terminal.clone();
        let label = self.labels[place].clone();
        session.reporter = Reporter::new(move |event| {
            if let Event::ContainerLog { source, lines } = event {
                let source = format!("{source} in {label}");
                terminal.show(&Event::ContainerLog { source, lines });
            } else if let Some(line) = event.line(terminal.verbose, remedy::as_flags) {
                terminal.line(format!("[{label}] {line}"));
            }
        });
        session.guard.consent = self.one_at_a_time(session.guard.consent);
        context.session = session;
        context
    }

    fn one_at_a_time(&self, consent: Consent) -> Consent {
        let Consent::Ask(prompt) = consent else {
            return consent;
        };
        let keyboard = self.keyboard.clone();
        Consent::Ask(Arc::new(move |question| {
            let _asking = keyboard.lock();
            prompt(question)
        }))
    }

    /// Shows a failure at once, while other releases go on.
    fn reporting<T>(&self, place: usize, result: Result<T>) -> Result<T> {
        if let Err(error) = &result
            && error.kind() != ErrorKind::Interrupted
        {
            let labelled = error.clone().within(&self.labels[place]);
            self.context.terminal.error(&labelled);
        }
        result
    }
}
