//! `host build`.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::base::{
    error::{Error, Result},
    format::json::Fields,
};

/// Gives the component, and the manifest file to attach if the folder has one.
pub(crate) fn build(folder: &Path) -> Result<(Vec<u8>, Option<PathBuf>)> {
    let scratch = tempfile::tempdir()
        .map_err(|error| Error::failed(format!("cannot make a temporary folder: {error}")))?;
    let (out, has) = (scratch.path().join("component.wasm"), |file: &str| {
        folder.join(file).is_file()
    });
    let built = if has("Cargo.toml") {
        rust(folder)?
    } else if has("app.py") {
        python(folder, &out).map(|()| out)?
    } else if has("app.js") {
        javascript(folder, &out).map(|()| out)?
    } else {
        return Err(Error::usage(format!(
            "{} has no Cargo.toml, app.py or app.js",
            folder.display()
        ))
        .hint("`host new` starts a plugin"));
    };
    let bytes = std::fs::read(&built)
        .map_err(|error| Error::failed(format!("cannot read {}: {error}", built.display())))?;
    Ok((
        bytes,
        has("plugin.yaml").then(|| folder.join("plugin.yaml")),
    ))
}

/// Gives the tool's standard output. Its messages go straight to the user.
fn run(command: &mut Command, install: &str) -> Result<String> {
    let tool = command.get_program().to_string_lossy().into_owned();
    let output = command
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::usage(format!("{tool} is not installed"))
                .hint(format!("install it with: {install}")),
            _ => Error::failed(format!("cannot run {tool}: {error}")),
        })?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into())
    } else {
        Err(Error::failed(format!("{tool} failed")))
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
    let component = messages
        .lines()
        .rev()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| {
            message
                .items("filenames")
                .iter()
                .filter_map(Value::as_str)
                .find(|file| file.ends_with(".wasm"))
                .map(PathBuf::from)
        });
    component.ok_or_else(|| {
        Error::usage("cargo built no component")
            .hint("set crate-type = [\"cdylib\"] under [lib] in Cargo.toml")
    })
}

/// The world follows from the functions that the plugin's main file defines at its top level.
fn world(file: &Path, definitions: &[&str]) -> &'static str {
    let source = std::fs::read_to_string(file).unwrap_or_default();
    let defines = |name: &str| {
        let rests = source.lines().flat_map(|line| {
            definitions
                .iter()
                .filter_map(move |start| line.strip_prefix(start)?.strip_prefix(name))
        });
        rests.into_iter().any(|rest| rest.starts_with(['(', ' ']))
    };
    match (defines("reconcile"), defines("uninstall")) {
        (true, _) => "controller",
        (false, true) => "task-with-uninstall",
        (false, false) => "task",
    }
}

fn python(folder: &Path, out: &Path) -> Result<()> {
    let local = std::path::absolute(folder.join(".venv/bin/componentize-py"))
        .ok()
        .filter(|tool| tool.is_file());
    let mut command = Command::new(local.unwrap_or("componentize-py".into()));
    command
        .current_dir(folder)
        .args(["-d", "wit", "-w", world(&folder.join("app.py"), &["def "])]);
    command
        .args(["componentize", "-p", ".", "kubehost._exports", "-o"])
        .arg(out);
    run(
        command.env("PYTHONDONTWRITEBYTECODE", "1"),
        "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
    )
    .map(drop)
}

fn javascript(folder: &Path, out: &Path) -> Result<()> {
    let world = world(
        &folder.join("app.js"),
        &["export function ", "export const "],
    );
    let local = std::path::absolute(folder.join("node_modules/.bin/jco"))
        .ok()
        .filter(|tool| tool.is_file());
    let mut command = Command::new(local.unwrap_or("jco".into()));
    command.current_dir(folder).args([
        "componentize",
        "exports.js",
        "--bundle",
        "--wit",
        "wit",
        "--world-name",
        world,
    ]);
    // Either would import wasi:http, which plugins do not get.
    command
        .args(["--disable", "http", "--disable", "fetch-event", "--out"])
        .arg(out);
    run(
        &mut command,
        "npm install --save-dev @bytecodealliance/jco @bytecodealliance/componentize-js",
    )
    .map(drop)
}
