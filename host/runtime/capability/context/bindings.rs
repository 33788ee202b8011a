//! The `context` interface, as WIT spells it.

use wasmtime::component::{HasSelf, Linker};

use self::kubehost::plugin::context;
use crate::runtime::{
    capability::bindings::{or_trap, taped},
    sandbox::State,
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/context@1.0.0;",
    imports: { default: async | trappable },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    context::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl context::Host for State {
    async fn namespace(&mut self) -> wasmtime::Result<String> {
        or_trap(taped!(
            self,
            "context.namespace",
            [],
            Ok(super::namespace(&self.call))
        ))
    }

    async fn dry_run(&mut self) -> wasmtime::Result<bool> {
        or_trap(taped!(
            self,
            "context.dry-run",
            [],
            Ok(super::dry_run(&self.call))
        ))
    }

    async fn now(&mut self) -> wasmtime::Result<u64> {
        or_trap(taped!(self, "context.now", [], Ok(super::now())))
    }
}
