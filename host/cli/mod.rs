//! The command line. Progress goes to standard error, and results to standard output.

mod args;
mod inspect;
mod plugins;
mod releases;
mod resolve;
mod run;
mod serve;
mod terminal;

use std::{
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
};

use clap::{CommandFactory, FromArgMatches};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::Connection,
    error::{Error, ErrorKind, Result},
    permissions::Policy,
    plugin::Manifest,
    progress::Reporter,
    run::Settings,
    text::json,
};
use args::{Cli, Command, Document, Format};
use terminal::Terminal;

/// What every command has at hand.
struct Context {
    settings: Settings,
    terminal: Arc<Terminal>,
}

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
    let is_diff = matches!(cli.command, Command::Diff(_));
    let (terminal, signal_code) = (
        Arc::new(Terminal::new(cli.verbose > 0)),
        Arc::new(AtomicU8::new(130)),
    );
    let result = match tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()
    {
        Ok(runtime) => {
            let result = runtime.block_on(dispatch(cli, terminal.clone(), signal_code.clone()));
            // A prompt or a compilation may still be under way.
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Error::failed(format!("cannot start: {error}"))),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        terminal.error(&error);
        match error.kind() {
            ErrorKind::Failed if !is_diff => 1,
            ErrorKind::Failed | ErrorKind::Usage => 2,
            ErrorKind::Denied => 3,
            ErrorKind::Limit => 4,
            ErrorKind::Interrupted => signal_code.load(Ordering::Relaxed),
        }
    }))
}

/// Gives the exit code.
async fn dispatch(
    Cli {
        command: chosen,
        cluster,
        verbose,
    }: Cli,
    terminal: Arc<Terminal>,
    signal_code: Arc<AtomicU8>,
) -> Result<u8> {
    let connection = Connection {
        preset: None,
        kubeconfig: cluster.kubeconfig,
        context: cluster.context,
        as_user: cluster.as_user,
        as_groups: cluster.as_group,
        request_timeout: cluster.request_timeout,
    };
    let (screen, stop) = (terminal.clone(), CancellationToken::new());
    let reporter = Reporter::new(verbose > 0, move |event| screen.show(&event));
    let settings = Settings {
        connection,
        namespace: cluster.namespace,
        reporter,
        stop: stop.clone(),
        ..Settings::default()
    };
    let context = Context { settings, terminal };
    // Until this is called, a signal ends the process by itself, which is right while nothing has been written.
    let catch_signals = || stop_on_signal(stop, signal_code);
    match chosen {
        Command::Run(args) => return run::run(context, args, false, catch_signals).await,
        Command::Diff(args) => return run::run(context, args, true, catch_signals).await,
        Command::List {
            all_namespaces,
            output,
        } => releases::list(&context, all_namespaces, output).await,
        Command::Status { release, output } => releases::status(&context, &release, output).await,
        Command::Uninstall(args) => releases::uninstall(context, args, catch_signals).await,
        Command::Inspect(args) => inspect::inspect(context, args).await,
        Command::New { dir, lang } => plugins::new(&context, &dir, lang),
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
        Command::Schema {
            format: Document::Policy,
        } => terminal::document(&Policy::schema(), Format::Json),
        Command::Schema {
            format: Document::Manifest,
        } => terminal::document(
            &json::value_of(schemars::schema_for!(Manifest)),
            Format::Json,
        ),
        Command::Serve(args) => return serve::serve(context, args, catch_signals).await,
        Command::Manifests { image, selector } => {
            serve::manifests(&context, &image, selector.as_deref())
        }
        Command::Compile { stack, memory } => crate::sandbox::compile(stack, memory),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "host", &mut script);
            terminal::print(&String::from_utf8_lossy(&script))
        }
    }?;
    Ok(0)
}

/// The first signal stops the run in good order. A second ends the process.
fn stop_on_signal(stop: CancellationToken, code: Arc<AtomicU8>) {
    let (Ok(mut interrupt), Ok(mut terminate)) = (
        signal(SignalKind::interrupt()),
        signal(SignalKind::terminate()),
    ) else {
        return;
    };
    tokio::spawn(async move {
        loop {
            let received =
                tokio::select! { _ = interrupt.recv() => 130, _ = terminate.recv() => 143 };
            if stop.is_cancelled() {
                std::process::exit(received.into());
            }
            code.store(received, Ordering::Relaxed);
            stop.cancel();
        }
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        let mut command = super::command();
        command.clone().debug_assert();
        assert!(command.render_help().to_string().contains("uninstall"));
    }
}
