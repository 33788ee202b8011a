//! The `pods` interface, as WIT spells it.

use wasmtime::component::{HasSelf, Linker};

use self::kubehost::plugin::pods;
use crate::runtime::{
    capability::bindings::{Reply, reply, taped},
    recording::argument,
    sandbox::State,
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/pods@1.0.0;",
    imports: { default: async | trappable },
    with: { "kubehost:plugin/types": crate::runtime::capability::bindings::types },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    pods::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl pods::Host for State {
    async fn evict(
        &mut self,
        namespace: Option<String>,
        name: String,
        options: String,
    ) -> Reply<bool> {
        reply(taped!(
            self,
            "pods.evict",
            [namespace, name, argument(&options)],
            super::evict(&self.call, namespace.as_deref(), &name, &options).await
        ))
    }

    async fn log(
        &mut self,
        namespace: Option<String>,
        name: String,
        options: String,
    ) -> Reply<String> {
        reply(taped!(
            self,
            "pods.log",
            [namespace, name, argument(&options)],
            super::log(&self.call, namespace.as_deref(), &name, &options).await
        ))
    }
}
