//! The `report` interface, as WIT spells it.

use wasmtime::component::{HasSelf, Linker};

use self::kubehost::plugin::report;
use crate::{
    base::{error::Fault, progress::Level},
    runtime::{
        capability::bindings::{Reply, or_trap, reply, taped},
        sandbox::State,
    },
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/report@1.0.0;",
    imports: { default: async | trappable },
    with: { "kubehost:plugin/types": crate::runtime::capability::bindings::types },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    report::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl report::Host for State {
    async fn begin_step(&mut self, title: String) -> wasmtime::Result<()> {
        let report = &self.call.report;
        or_trap(taped!(
            self,
            "report.begin-step",
            [title],
            report.begin_step(title).map_err(Fault::from)
        ))
    }

    async fn progress(&mut self, text: String) -> wasmtime::Result<()> {
        let report = &self.call.report;
        or_trap(taped!(
            self,
            "report.progress",
            [text],
            report.progress(text).map_err(Fault::from)
        ))
    }

    async fn end_step(&mut self, succeeded: bool) -> wasmtime::Result<()> {
        or_trap(taped!(self, "report.end-step", [succeeded], {
            self.call.report.end_step(succeeded);
            Ok(())
        }))
    }

    async fn log(&mut self, level: report::Level, message: String) -> wasmtime::Result<()> {
        let (level, name) = match level {
            report::Level::Debug => (Level::Debug, "debug"),
            report::Level::Info => (Level::Info, "info"),
            report::Level::Warning => (Level::Warning, "warning"),
        };
        let report = &self.call.report;
        or_trap(taped!(
            self,
            "report.log",
            [name, message],
            report.log(level, &message).map_err(Fault::from)
        ))
    }

    async fn file(&mut self, path: String, contents: Vec<u8>) -> Reply<()> {
        reply(taped!(
            self,
            "report.file",
            [path, String::from_utf8_lossy(&contents)],
            self.call.report.file(path, contents)
        ))
    }
}
