//! The `report` and `context` interfaces.

use super::{
    Reply, State,
    kubehost::plugin::{context, report},
    plain, reply,
};
use crate::{error::Fault, progress::Level};

impl report::Host for State {
    async fn begin_step(&mut self, title: String) -> wasmtime::Result<()> {
        plain(taped!(
            self,
            "report.begin-step",
            [title],
            self.capabilities
                .report
                .begin_step(title)
                .map_err(Fault::from)
        ))
    }

    async fn progress(&mut self, text: String) -> wasmtime::Result<()> {
        plain(taped!(
            self,
            "report.progress",
            [text],
            self.capabilities.report.progress(text).map_err(Fault::from)
        ))
    }

    async fn end_step(&mut self, succeeded: bool) -> wasmtime::Result<()> {
        plain(taped!(self, "report.end-step", [succeeded], {
            self.capabilities.report.end_step(succeeded);
            Ok(())
        }))
    }

    async fn log(&mut self, level: report::Level, message: String) -> wasmtime::Result<()> {
        let (level, name) = match level {
            report::Level::Debug => (Level::Debug, "debug"),
            report::Level::Info => (Level::Info, "info"),
            report::Level::Warning => (Level::Warning, "warning"),
        };
        plain(taped!(
            self,
            "report.log",
            [name, message],
            self.capabilities
                .report
                .log(level, &message)
                .map_err(Fault::from)
        ))
    }

    async fn file(&mut self, path: String, contents: Vec<u8>) -> Reply<()> {
        reply(
            taped!(
                self,
                "report.file",
                [path, String::from_utf8_lossy(&contents)],
                self.capabilities.report.file(path, contents)
            ),
            drop,
        )
    }
}

impl context::Host for State {
    async fn namespace(&mut self) -> wasmtime::Result<String> {
        plain(taped!(
            self,
            "context.namespace",
            [],
            Ok(self.capabilities.namespace())
        ))
    }

    async fn dry_run(&mut self) -> wasmtime::Result<bool> {
        plain(taped!(
            self,
            "context.dry-run",
            [],
            Ok(self.capabilities.dry_run())
        ))
    }

    async fn now(&mut self) -> wasmtime::Result<u64> {
        plain(taped!(self, "context.now", [], Ok(self.capabilities.now())))
    }
}
