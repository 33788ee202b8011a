//! The `wait` interface, as WIT spells it.

use wasmtime::component::{HasSelf, Linker, Resource};

use self::kubehost::plugin::wait;
use super::watch::{self, Update};
use crate::{
    k8s::Target,
    runtime::{
        capability::bindings::{
            Handle, Reply, reply, taped,
            types::{ObjectRef, Outcome},
        },
        recording::argument,
        sandbox::State,
    },
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/wait@1.0.0;",
    imports: { default: async | trappable },
    with: {
        "kubehost:plugin/types": crate::runtime::capability::bindings::types,
        "kubehost:plugin/wait.watch": crate::runtime::capability::bindings::Handle,
    },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wait::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl From<Update> for wait::Update {
    fn from(update: Update) -> Self {
        let Update::Changes(changes) = update else {
            return Self::Assumed;
        };
        let changes = changes.into_iter().map(|change| wait::Change {
            source: change.source,
            namespace: change.namespace,
            name: change.name,
            object: change.object.map(String::from),
        });
        Self::Changes(changes.collect())
    }
}

impl wait::Host for State {
    async fn exists(&mut self, target: ObjectRef, options: String) -> Reply<Outcome> {
        let target = Target::from(target);
        let outcome = taped!(
            self,
            "wait.exists",
            [target, argument(&options)],
            super::exists(&self.call, target, &options).await
        );
        reply(outcome.map(Into::into))
    }

    async fn condition(
        &mut self,
        target: ObjectRef,
        kind: String,
        status: String,
        options: String,
    ) -> Reply<Outcome> {
        let target = Target::from(target);
        let outcome = taped!(
            self,
            "wait.condition",
            [target, kind, status, argument(&options)],
            super::condition(&self.call, target, kind, status, &options).await
        );
        reply(outcome.map(Into::into))
    }

    async fn field(
        &mut self,
        target: ObjectRef,
        pointer: String,
        value: String,
        options: String,
    ) -> Reply<Outcome> {
        let target = Target::from(target);
        let outcome = taped!(
            self,
            "wait.field",
            [target, pointer, argument(&value), argument(&options)],
            super::field(&self.call, target, pointer, &value, &options).await
        );
        reply(outcome.map(Into::into))
    }

    async fn ready(&mut self, target: ObjectRef, options: String) -> Reply<Outcome> {
        let target = Target::from(target);
        let outcome = taped!(
            self,
            "wait.ready",
            [target, argument(&options)],
            super::ready(&self.call, target, &options).await
        );
        reply(outcome.map(Into::into))
    }

    async fn gone(&mut self, target: ObjectRef, options: String) -> Reply<Outcome> {
        let target = Target::from(target);
        let outcome = taped!(
            self,
            "wait.gone",
            [target, argument(&options)],
            super::gone(&self.call, target, &options).await
        );
        reply(outcome.map(Into::into))
    }
}

impl wait::HostWatch for State {
    async fn open(&mut self, sources: String, options: String) -> Reply<Resource<Handle>> {
        let opened = taped!(
            self,
            "wait.watch.open",
            [argument(&sources), argument(&options)],
            watch::open(&mut self.call, &sources, &options).await
        );
        self.hand_out(opened)
    }

    async fn next(&mut self, resource: Resource<Handle>, options: String) -> Reply<wait::Update> {
        let handle = self.handle_of(&resource)?;
        let update = taped!(
            self,
            "wait.watch.next",
            [handle, argument(&options)],
            watch::next(&mut self.call, handle, &options).await
        );
        reply(update.map(Into::into))
    }

    async fn drop(&mut self, resource: Resource<Handle>) -> wasmtime::Result<()> {
        self.take_back(resource)
    }
}
