//! The `plan` interface, as WIT spells it.

use serde_json::Value;
use wasmtime::component::{HasSelf, Linker};

use self::kubehost::plugin::plan;
use super::{Named, Sent, recording};
use crate::{
    k8s::Target,
    runtime::{
        capability::bindings::{Reply, reply, taped, types::ObjectRef},
        recording::argument,
        sandbox::State,
    },
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/plan@1.0.0;",
    imports: { default: async | trappable },
    with: { "kubehost:plugin/types": crate::runtime::capability::bindings::types },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    plan::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

impl From<Named> for ObjectRef {
    fn from(named: Named) -> Self {
        Self {
            api_version: named.api_version,
            kind: named.kind,
            namespace: named.namespace,
            name: named.name,
        }
    }
}

impl From<plan::Item> for Sent {
    fn from(item: plan::Item) -> Self {
        Self {
            object: item.object,
            origin: item.origin,
            is_hook: item.hook,
        }
    }
}

impl plan::Host for State {
    async fn open(&mut self, options: String) -> Reply<String> {
        let facts = taped!(
            self,
            "plan.open",
            [argument(&options)],
            super::open(&self.call, &options).await
        );
        reply(facts.map(|facts| facts.0.to_string()))
    }

    async fn served(&mut self, options: String) -> Reply<Vec<String>> {
        reply(taped!(
            self,
            "plan.served",
            [argument(&options)],
            super::served(&self.call, &options).await
        ))
    }

    async fn lookup(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        name: Option<String>,
        options: String,
    ) -> Reply<Vec<String>> {
        let target = Target {
            all_namespaces: namespace.is_none() && name.is_none(),
            name,
            ..Target::kind(&api_version, &kind, namespace.as_deref())
        };
        let found = taped!(
            self,
            "plan.lookup",
            [target, argument(&options)],
            super::lookup(&self.call, target, &options).await
        );
        reply(found.map(|found| found.iter().map(|one| one.0.to_string()).collect()))
    }

    async fn propose(
        &mut self,
        items: Vec<plan::Item>,
        options: String,
    ) -> Reply<Vec<plan::Planned>> {
        let sent: Vec<Sent> = items.into_iter().map(Sent::from).collect();
        let masked = |sent: &[Sent]| -> Value {
            sent.iter()
                .map(|item| recording::item(&item.object, item.is_hook))
                .collect()
        };
        let planned = taped!(
            self,
            "plan.propose",
            [masked(&sent), argument(&options)],
            super::propose(&self.call, sent, &options).await
        );
        let spell = |planned: super::Planned| plan::Planned {
            item: planned.item,
            target: planned.target.into(),
        };
        reply(planned.map(|planned| planned.into_iter().map(spell).collect()))
    }

    async fn apply(&mut self, numbers: Vec<u32>, options: String) -> Reply<Vec<ObjectRef>> {
        let applied = taped!(
            self,
            "plan.apply",
            [numbers, argument(&options)],
            super::apply(&self.call, &numbers, &options).await
        );
        reply(applied.map(|applied| applied.into_iter().map(ObjectRef::from).collect()))
    }

    async fn settle(&mut self, numbers: Vec<u32>, options: String) -> Reply<()> {
        reply(taped!(
            self,
            "plan.settle",
            [numbers, argument(&options)],
            super::settle(&self.call, &numbers, &options).await
        ))
    }

    async fn remove(&mut self, number: u32, options: String) -> Reply<bool> {
        reply(taped!(
            self,
            "plan.remove",
            [number, argument(&options)],
            super::remove(&self.call, number, &options).await
        ))
    }

    async fn remove_members(&mut self, options: String) -> Reply<()> {
        reply(taped!(
            self,
            "plan.remove-members",
            [argument(&options)],
            super::remove_members(&self.call, &options).await
        ))
    }
}
