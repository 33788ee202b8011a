//! Compiles a tenant's component in a child process, where time and memory can be bounded.

use std::{
    io::{Read, Write},
    process::Stdio,
    time::Duration,
};

use rustix::process::{Resource, Rlimit, setpriority_process, setrlimit};
use tokio::{io::AsyncWriteExt, process::Command, sync::Semaphore};

use super::engine::{Tier, configure};
use crate::{
    base::{
        error::{Error, Result},
        limits::{Limit, Limits},
        text::clip,
    },
    plugin::Plugin,
};

/// Bounds the memory of all compilers together.
static COMPILERS: Semaphore = Semaphore::const_new(3);
/// The child's exit code for a component that is not valid.
const INVALID: i32 = 2;

/// Gives what `Component::serialize` would.
pub(super) async fn in_child(plugin: &Plugin, limits: &Limits) -> Result<Vec<u8>> {
    // The bundled plugins are small, and must not queue behind strangers.
    let _permit = if plugin.is_bundled() {
        None
    } else {
        COMPILERS.acquire().await.ok()
    };
    let failed = |error: std::io::Error| Error::failed("cannot run the compiler").because(error);
    let mut command = Command::new(std::env::current_exe().map_err(failed)?);
    command
        .arg("compile")
        .args([Limit::Stack, Limit::CompileMemory].map(|limit| limits.get(limit).to_string()));
    command
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.kill_on_drop(true).spawn().map_err(failed)?;
    let compiling = async {
        if let Some(mut stdin) = child.stdin.take() {
            // If the child died, its exit says why.
            let _ = stdin.write_all(plugin.bytes()).await;
        }
        child.wait_with_output().await
    };
    let allowed: Duration = limits.time(Limit::CompileTime);
    let output = tokio::time::timeout(allowed, compiling)
        .await
        .map_err(|_| limits.exceeded(Limit::CompileTime))?
        .map_err(failed)?;
    match output.status.code() {
        Some(0) => Ok(output.stdout),
        Some(INVALID) => Err(Error::usage(clip(
            String::from_utf8_lossy(&output.stderr)
                .trim_start_matches("error: ")
                .trim_end(),
            1000,
        ))),
        _ => Err(limits.exceeded(Limit::CompileMemory)),
    }
}

/// The child's side: from standard input to standard output.
pub(crate) fn compile(stack: usize, memory: u64) -> Result<()> {
    let failed = |error: std::io::Error| Error::failed(error.to_string());
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).map_err(failed)?;
    setrlimit(
        Resource::Data,
        Rlimit {
            current: Some(memory),
            maximum: Some(memory),
        },
    )
    .map_err(|error| failed(error.into()))?;
    // Running plugins come first. It is only a courtesy, so it may fail.
    let _ = setpriority_process(None, 10);
    let compiled =
        configure(Tier::Optimised, stack).and_then(|engine| engine.precompile_component(&bytes));
    let compiled =
        compiled.map_err(|error| Error::usage(format!("not a valid component: {error:#}")))?;
    std::io::stdout().write_all(&compiled).map_err(failed)
}
