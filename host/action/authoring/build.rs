//! `host build`.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde::Deserialize;

use super::{Language, go, interpreted::Interpreter};
use crate::base::error::{Error, Result};

/// One line of cargo's JSON output.
#[derive(Deserialize)]
struct CargoMessage {
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

/// Gives the component.
pub(crate) fn build(folder: &Path) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()
        .map_err(|error| Error::failed("cannot make a temporary folder").because(error))?;
    let scratch = scratch.path();
    match Language::of(folder)? {
        Language::Rust => read_built(&rust(folder)?),
        Language::Go => go::build(folder, scratch),
        Language::Python => read_built(&Interpreter::Python.build(folder, scratch)?),
        Language::Js => read_built(&Interpreter::JavaScript.build(folder, scratch)?),
    }
}

pub(super) fn read_built(file: &Path) -> Result<Vec<u8>> {
    std::fs::read(file)
        .map_err(|error| Error::failed(format!("cannot read {}", file.display())).because(error))
}

/// Why a tool did not start. `install` is the command that installs it.
pub(super) fn not_started(command: &Command, error: &io::Error, install: &str) -> Error {
    let tool = command.get_program().display();
    if error.kind() == ErrorKind::NotFound {
        Error::usage(format!("{tool} is not installed")).hint(format!("install it with: {install}"))
    } else {
        Error::failed(format!("cannot run {tool}: {error}"))
    }
}

/// Gives the tool's standard output. Its messages go straight to the user.
pub(super) fn run(command: &mut Command, install: &str) -> Result<String> {
    let output = command
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output();
    let output = output.map_err(|error| not_started(command, &error, install))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into())
    } else {
        Err(Error::failed(format!(
            "{} failed",
            command.get_program().display()
        )))
    }
}

fn rust(folder: &Path) -> Result<PathBuf> {
    const INSTALL: &str =
        "curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- --target wasm32-wasip2";
    let libraries = run(
        Command::new("rustc")
            .current_dir(folder)
            .args(["--target=wasm32-wasip2", "--print=target-libdir"]),
        INSTALL,
    )?;
    if !Path::new(libraries.trim()).is_dir() {
        return Err(Error::usage("Rust's target wasm32-wasip2 is not installed")
            .hint("install it with: rustup target add wasm32-wasip2"));
    }
    let arguments = [
        "build",
        "--release",
        "--target=wasm32-wasip2",
        "--message-format=json-render-diagnostics",
    ];
    let messages = run(
        Command::new("cargo").current_dir(folder).args(arguments),
        INSTALL,
    )?;
    for line in messages.lines().rev() {
        let Ok(message) = serde_json::from_str::<CargoMessage>(line) else {
            continue;
        };
        for file in message.filenames {
            if file
                .extension()
                .is_some_and(|extension| extension == "wasm")
            {
                return Ok(file);
            }
        }
    }
    Err(Error::usage("cargo built no component")
        .hint("set crate-type = [\"cdylib\"] under [lib] in Cargo.toml"))
}
