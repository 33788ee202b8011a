//! Builds a plugin in Python or JavaScript, for the world that its functions call for.
//!
//! The tools must be told the world, and only the loaded module knows which functions it has. They
//! load it while they build. So the first attempt, for a plain task, goes through a small entry
//! module that looks, and that stops the build with a report if it finds anything but `run`.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::build::{not_started, run};
use crate::base::error::{Error, Result};

/// How the entry modules begin their report. The names of the functions follow, up to a `]`.
const REPORT: &str = "kubehost-functions[";

const BUNDLE_CONFIG: &str = "kubehost-bundle.mjs";

#[derive(Clone, Copy)]
pub(super) enum Interpreter {
    Python,
    JavaScript,
}

impl Interpreter {
    /// Gives the component's file, which lies in `scratch`.
    pub fn build(self, folder: &Path, scratch: &Path) -> Result<PathBuf> {
        let unusable = |error| Error::failed("cannot prepare the build").because(error);
        let folder = folder.canonicalize().map_err(unusable)?;
        let out = scratch.join("component.wasm");
        let entry = self.write_entry(&folder, scratch).map_err(unusable)?;

        let mut first = self.command(&folder, "task", Some(&entry), &out);
        let output = first.stdin(Stdio::null()).output();
        let output = output.map_err(|error| not_started(&first, &error, self.install()))?;
        let messages = String::from_utf8_lossy(&output.stderr);
        if let Some(functions) = reported(&messages) {
            let world = world_for(&functions)?;
            run(
                &mut self.command(&folder, world, None, &out),
                self.install(),
            )?;
            return Ok(out);
        }
        // With standard error closed there is nobody to tell.
        let _ = std::io::stderr().write_all(&output.stderr);
        if !output.status.success() {
            return Err(Error::failed(format!(
                "{} failed",
                first.get_program().display()
            )));
        }
        Ok(out)
    }

    fn write_entry(self, folder: &Path, scratch: &Path) -> std::io::Result<PathBuf> {
        let (name, text) = match self {
            Self::Python => (
                "kubehost_entry.py",
                include_str!("templates/python/entry.py").into(),
            ),
            Self::JavaScript => {
                let config = include_str!("templates/js/bundle.mjs");
                std::fs::write(scratch.join(BUNDLE_CONFIG), config)?;
                let quoted = |file| serde_json::json!(folder.join(file).to_string_lossy());
                let text = include_str!("templates/js/entry.js")
                    .replace("\"./app.js\"", &quoted("app.js").to_string())
                    .replace("\"./exports.js\"", &quoted("exports.js").to_string());
                ("kubehost-entry.js", text)
            }
        };
        let entry = scratch.join(name);
        std::fs::write(&entry, text)?;
        Ok(entry)
    }

    /// Without an `entry`, the SDK's own module is the one.
    fn command(self, folder: &Path, world: &str, entry: Option<&Path>, out: &Path) -> Command {
        let (local_folder, tool) = match self {
            Self::Python => (".venv/bin", "componentize-py"),
            Self::JavaScript => ("node_modules/.bin", "jco"),
        };
        let local = folder.join(local_folder).join(tool);
        let mut command = Command::new(if local.is_file() { local } else { tool.into() });
        command.current_dir(folder);
        match self {
            Self::Python => {
                command.env("PYTHONDONTWRITEBYTECODE", "1");
                // The tool finds the author's libraries by this variable alone.
                if folder.join(".venv").is_dir() {
                    command.env("VIRTUAL_ENV", folder.join(".venv"));
                }
                command.args(["-d", "wit", "-w", world, "componentize", "-p", "."]);
                match entry.and_then(Path::parent) {
                    Some(scratch) => command.arg("-p").arg(scratch).arg("kubehost_entry"),
                    None => command.arg("kubehost._exports"),
                };
                command.arg("-o").arg(out);
            }
            Self::JavaScript => {
                command
                    .arg("componentize")
                    .arg(entry.unwrap_or(Path::new("exports.js")));
                command.args(["--bundle", "--wit", "wit", "--world-name", world]);
                command
                    .arg("--bundle-config")
                    .arg(out.with_file_name(BUNDLE_CONFIG));
                // Either would import wasi:http, which plugins do not get.
                command.args(["--disable", "http", "--disable", "fetch-event"]);
                command.arg("--out").arg(out);
            }
        }
        command
    }

    fn install(self) -> &'static str {
        match self {
            Self::Python => "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
            Self::JavaScript => {
                "npm install --save-dev @bytecodealliance/jco @bytecodealliance/componentize-js"
            }
        }
    }
}

fn reported(messages: &str) -> Option<Vec<&str>> {
    let (_, rest) = messages.split_once(REPORT)?;
    let (names, _) = rest.split_once(']')?;
    Some(names.split(',').collect())
}

fn world_for(functions: &[&str]) -> Result<&'static str> {
    let has = |name| functions.contains(&name);
    // A task may have a function `reconcile` of its own.
    if has("reconcile") && has("watches") {
        Ok("controller")
    } else if has("run") && has("uninstall") {
        Ok("task-with-uninstall")
    } else if has("run") {
        Ok("task")
    } else {
        Err(
            Error::usage("the plugin's main file exports neither a task nor a controller")
                .hint("a task has the function `run`; a controller has `watches` and `reconcile`"),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_decide_the_world() {
        assert_eq!(
            world_for(&["run", "uninstall"]).unwrap(),
            "task-with-uninstall"
        );
        assert_eq!(world_for(&["watches", "reconcile"]).unwrap(), "controller");
        assert_eq!(world_for(&["run", "reconcile"]).unwrap(), "task");
    }

    #[test]
    fn module_that_fits_no_world_is_refused() {
        assert!(world_for(&["reconcile"]).is_err());
        assert!(world_for(&["uninstall"]).is_err());
    }
}
