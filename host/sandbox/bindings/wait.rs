//! The `wait` interface.

use wasmtime::component::Resource;

use super::{
    Handle, ObjectRef, Reply, State, kubehost::plugin::wait, maybe, outcome, reply, target_of,
    types,
};
use crate::{capability::Update, recording::argument};

impl wait::Host for State {
    async fn exists(&mut self, target: ObjectRef, options: String) -> Reply<types::Outcome> {
        let target = target_of(target);
        reply(
            taped!(
                self,
                "wait.exists",
                [target, argument(&options)],
                self.capabilities.exists(target, &options).await
            ),
            outcome,
        )
    }

    async fn condition(
        &mut self,
        target: ObjectRef,
        kind: String,
        status: String,
        options: String,
    ) -> Reply<types::Outcome> {
        let target = target_of(target);
        let met = taped!(
            self,
            "wait.condition",
            [target, kind, status, argument(&options)],
            self.capabilities
                .condition(target, kind, status, &options)
                .await
        );
        reply(met, outcome)
    }

    async fn field(
        &mut self,
        target: ObjectRef,
        pointer: String,
        value: String,
        options: String,
    ) -> Reply<types::Outcome> {
        let target = target_of(target);
        let met = taped!(
            self,
            "wait.field",
            [target, pointer, argument(&value), argument(&options)],
            self.capabilities
                .field(target, pointer, &value, &options)
                .await
        );
        reply(met, outcome)
    }

    async fn ready(&mut self, target: ObjectRef, options: String) -> Reply<types::Outcome> {
        let target = target_of(target);
        reply(
            taped!(
                self,
                "wait.ready",
                [target, argument(&options)],
                self.capabilities.ready(target, &options).await
            ),
            outcome,
        )
    }

    async fn gone(&mut self, target: ObjectRef, options: String) -> Reply<types::Outcome> {
        let target = target_of(target);
        reply(
            taped!(
                self,
                "wait.gone",
                [target, argument(&options)],
                self.capabilities.gone(target, &options).await
            ),
            outcome,
        )
    }
}

impl wait::HostWatch for State {
    async fn open(&mut self, sources: String, options: String) -> Reply<Resource<Handle>> {
        let opened = taped!(
            self,
            "wait.watch.open",
            [argument(&sources), argument(&options)],
            self.capabilities.open_watch(&sources, &options).await
        );
        self.hand_out(opened)
    }

    async fn next(&mut self, watch: Resource<Handle>, options: String) -> Reply<wait::Update> {
        let handle = self.table.get(&watch)?.0;
        reply(
            taped!(
                self,
                "wait.watch.next",
                [handle, argument(&options)],
                self.capabilities.next_update(handle, &options).await
            ),
            |update| {
                let Update::Changes(changes) = update else {
                    return wait::Update::Assumed;
                };
                let changes = changes.into_iter().map(|it| wait::Change {
                    source: it.source,
                    namespace: it.namespace,
                    name: it.name,
                    object: maybe(it.object),
                });
                wait::Update::Changes(changes.collect())
            },
        )
    }

    async fn drop(&mut self, watch: Resource<Handle>) -> wasmtime::Result<()> {
        self.take_back(watch)
    }
}
