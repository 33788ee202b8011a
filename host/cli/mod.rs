//! The command line. Progress goes to standard error, and results to standard output.
//!
//! A command is a variant of [`Command`], an arm in [`dispatch`], and a function that calls an
//! action and shows its result.

mod args;
mod chart;
mod context;
pub mod fuzzing;
mod history;
mod inspect;
mod inspect_source;
mod install;
mod log;
mod package;
mod plugins;
mod releases;
mod resolve;
mod run;
mod serve;
mod source;
mod stack;
mod terminal;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use tokio::runtime::Builder;

use crate::{
    base::{
        error::{Error, ErrorKind, Result},
        format::json,
    },
    plugin::{Manifest, permissions::Policy},
    runtime::sandbox,
};
use args::{Cli, Command, Document, Format};
use context::Context;

fn command() -> clap::Command {
    let program = std::env::args_os()
        .next()
        .map(std::path::PathBuf::from)
        .unwrap_or_default();
    Cli::command().bin_name(if program.ends_with("kubectl-host") {
        "kubectl host"
    } else {
        "host"
    })
}

/// The `host` binary. It is no part of the library's promised interface.
pub fn main() -> ExitCode {
    let cli = Cli::from_arg_matches(&command().get_matches()).unwrap_or_else(|error| error.exit());
    let is_diff = match &cli.command {
        Command::Install(args) => args.diff,
        Command::Rollback(args) => args.diff,
        Command::Up(args) => args.diff,
        command => matches!(command, Command::Diff(_)),
    };
    let context = Context::new(cli.cluster, cli.verbose > 0);
    // `host serve` keeps a log of its own.
    if cli.verbose > 0 && !matches!(cli.command, Command::Serve(_)) {
        log::show_on(context.terminal.clone());
    }
    // The process's end frees the compiled code sooner than dropping it would.
    std::mem::forget(context.session.host.clone());
    let runtime = runtime_for(&cli.command);
    let error = match block_on(runtime, dispatch(cli.command, context.clone())) {
        Ok(code) => return ExitCode::from(code),
        Err(error) => error,
    };
    context.terminal.error(&error);
    ExitCode::from(match error.kind() {
        // For `host diff`, 1 means that there are differences.
        ErrorKind::Failed if !is_diff => 1,
        ErrorKind::Failed | ErrorKind::Usage => 2,
        ErrorKind::Denied => 3,
        ErrorKind::Limit => 4,
        ErrorKind::Interrupted => context.signal_code(),
    })
}

fn runtime_for(command: &Command) -> Builder {
    let mut runtime = Builder::new_multi_thread();
    // As much as the main thread has, since a stack or a server starts its runs on the others.
    runtime.enable_all().thread_stack_size(8 << 20);
    // Its one task runs on the main thread. One more serves the connections and renews the Lease,
    // and starting one for each core would only delay it.
    if matches!(command, Command::Install(_)) {
        runtime.worker_threads(1);
    }
    runtime
}

fn block_on(mut runtime: Builder, work: impl Future<Output = Result<u8>>) -> Result<u8> {
    let runtime = runtime
        .build()
        .map_err(|error| Error::failed("cannot start").because(error))?;
    let result = runtime.block_on(work);
    // A prompt or a compilation may still be under way.
    runtime.shutdown_background();
    result
}

/// Gives the exit code.
async fn dispatch(chosen: Command, context: Context) -> Result<u8> {
    match chosen {
        Command::Install(args) => return install::install(context, *args).await,
        Command::Template(args) => chart::template(context, *args).await,
        Command::Run(args) => return run::run(context, args, false).await,
        Command::Diff(args) => return run::run(context, args, true).await,
        Command::List {
            all_namespaces,
            output,
        } => releases::list(&context, all_namespaces, output).await,
        Command::Status {
            release,
            output,
            check,
        } => releases::status(&context, &release, output, check).await,
        Command::History { release, output } => history::history(&context, &release, output).await,
        Command::Get(args) => history::get(context, args).await,
        Command::Rollback(args) => return history::rollback(context, args).await,
        Command::Up(args) => return stack::up(context, args).await,
        Command::Down(args) => stack::down(context, args).await,
        Command::Uninstall(args) => releases::uninstall(context, args).await,
        Command::Inspect(args) => inspect::inspect(context, args).await,
        Command::New {
            dir,
            lang: Some(lang),
            controller,
            update: false,
        } => plugins::new(&context, &dir, lang, controller),
        Command::New { dir, .. } => plugins::update(&context, &dir),
        Command::Build { dir, out } => plugins::build(&context, &dir, out).await,
        Command::Test { dir, plugin } => plugins::test(&context, &dir, plugin).await,
        Command::Pack {
            wasm,
            manifest,
            out,
        } => plugins::pack(&context, &wasm, &manifest, &out).await,
        Command::Push {
            file,
            reference,
            registry,
        } => plugins::push(&context, &file, &reference, &registry).await,
        Command::Pull {
            reference,
            out,
            source,
        } => plugins::pull(&context, &reference, out, &source).await,
        Command::Schema { format } => print_schema(format),
        Command::Serve(args) => serve::serve(context, args).await,
        Command::Manifests { image, selector } => {
            serve::manifests(&context, &image, selector.as_deref())
        }
        Command::Compile { stack, memory } => sandbox::compile(stack, memory),
        Command::Completions { shell } => print_completions(shell),
    }?;
    Ok(0)
}

fn print_schema(format: Document) -> Result<()> {
    let schema = match format {
        Document::Case => json::value_of(schemars::schema_for!(crate::runtime::recording::Case)),
        Document::Policy => Policy::schema(),
        Document::Manifest => json::value_of(schemars::schema_for!(Manifest)),
    };
    terminal::document(&schema, Format::Json)
}

fn print_completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "host", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))
}

#[cfg(test)]
mod tests {
    use super::command;

    #[test]
    fn flags_are_consistent() {
        command().debug_assert();
        assert!(command().render_help().to_string().contains("uninstall"));
    }
}
