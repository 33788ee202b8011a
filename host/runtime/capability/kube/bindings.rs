//! The `kube` interface, as WIT spells it.

use serde_json::Value;
use wasmtime::component::{HasSelf, Linker};

use self::kubehost::plugin::kube;
use crate::{
    base::format::json::JsonText,
    k8s::Target,
    runtime::{
        capability::bindings::{Reply, reply, taped, types::ObjectRef},
        recording::argument,
        sandbox::State,
    },
};

wasmtime::component::bindgen!({
    path: "wit",
    interfaces: "import kubehost:plugin/kube@1.0.0;",
    imports: { default: async | trappable },
    with: { "kubehost:plugin/types": crate::runtime::capability::bindings::types },
});

pub(super) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    kube::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

fn texts(items: Vec<JsonText>) -> Vec<String> {
    items.into_iter().map(String::from).collect()
}

impl kube::Host for State {
    async fn get(&mut self, target: ObjectRef, options: String) -> Reply<Option<String>> {
        let target = Target::from(target);
        let found = taped!(
            self,
            "kube.get",
            [target, argument(&options)],
            super::get(&self.call, target, &options).await
        );
        reply(found.map(|found| found.map(String::from)))
    }

    async fn list(
        &mut self,
        api_version: String,
        kind: String,
        namespace: Option<String>,
        options: String,
    ) -> Reply<kube::Page> {
        let target = Target::kind(&api_version, &kind, namespace.as_deref());
        let page = taped!(
            self,
            "kube.list",
            [target, argument(&options)],
            super::list(&self.call, target, &options).await
        );
        reply(page.map(|page| kube::Page {
            items: texts(page.items),
            next: page.next,
        }))
    }

    async fn create(&mut self, object: String, options: String) -> Reply<String> {
        let created = taped!(
            self,
            "kube.create",
            [argument(&object), argument(&options)],
            super::create(&self.call, &object, &options).await
        );
        reply(created.map(String::from))
    }

    async fn apply(&mut self, object: String, options: String) -> Reply<String> {
        let applied = taped!(
            self,
            "kube.apply",
            [argument(&object), argument(&options)],
            super::apply(&self.call, &object, &options).await
        );
        reply(applied.map(String::from))
    }

    async fn apply_all(&mut self, objects: Vec<String>, options: String) -> Reply<Vec<String>> {
        let parsed = || {
            objects
                .iter()
                .map(|object| argument(object))
                .collect::<Value>()
        };
        let applied = taped!(
            self,
            "kube.apply-all",
            [parsed(), argument(&options)],
            super::apply_all(&self.call, &objects, &options).await
        );
        reply(applied.map(texts))
    }

    async fn patch(&mut self, target: ObjectRef, patch: String, options: String) -> Reply<String> {
        let target = Target::from(target);
        let patched = taped!(
            self,
            "kube.patch",
            [target, argument(&patch), argument(&options)],
            super::patch(&self.call, target, &patch, &options).await
        );
        reply(patched.map(String::from))
    }

    async fn delete(&mut self, target: ObjectRef, options: String) -> Reply<bool> {
        let target = Target::from(target);
        reply(taped!(
            self,
            "kube.delete",
            [target, argument(&options)],
            super::delete(&self.call, target, &options).await
        ))
    }

    async fn owns(&mut self, target: ObjectRef, options: String) -> Reply<bool> {
        let target = Target::from(target);
        reply(taped!(
            self,
            "kube.owns",
            [target, argument(&options)],
            super::owns(&self.call, target, &options).await
        ))
    }

    async fn server_version(&mut self, options: String) -> Reply<String> {
        let version = taped!(
            self,
            "kube.server-version",
            [argument(&options)],
            super::server_version(&self.call, &options).await
        );
        reply(version.map(String::from))
    }

    async fn serves(&mut self, api_version: String, kind: String, options: String) -> Reply<bool> {
        let target = Target::kind(&api_version, &kind, None);
        reply(taped!(
            self,
            "kube.serves",
            [target, argument(&options)],
            super::serves(&self.call, target, &options).await
        ))
    }
}
