//! The `kube` interface.

use serde_json::Value;

use super::{ObjectRef, Reply, State, kubehost::plugin::kube, maybe, reply, target_of};
use crate::{capability::Page, gate::Target, recording::argument, text::json::JsonText};

fn texts(items: Vec<JsonText>) -> Vec<String> {
    items.into_iter().map(String::from).collect()
}

impl kube::Host for State {
    async fn get(&mut self, target: ObjectRef, options: String) -> Reply<Option<String>> {
        let target = target_of(target);
        reply(
            taped!(
                self,
                "kube.get",
                [target, argument(&options)],
                self.capabilities.get(target, &options).await
            ),
            maybe,
        )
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
            self.capabilities.list(target, &options).await
        );
        reply(page, |Page { items, next }| kube::Page {
            items: texts(items),
            next,
        })
    }

    async fn create(&mut self, object: String, options: String) -> Reply<String> {
        let created = taped!(
            self,
            "kube.create",
            [argument(&object), argument(&options)],
            self.capabilities.create(&object, &options).await
        );
        reply(created, String::from)
    }

    async fn apply(&mut self, object: String, options: String) -> Reply<String> {
        let applied = taped!(
            self,
            "kube.apply",
            [argument(&object), argument(&options)],
            self.capabilities.apply(&object, &options).await
        );
        reply(applied, String::from)
    }

    async fn apply_all(&mut self, objects: Vec<String>, options: String) -> Reply<Vec<String>> {
        let parsed = || {
            objects
                .iter()
                .map(|object| argument(object))
                .collect::<Value>()
        };
        reply(
            taped!(
                self,
                "kube.apply-all",
                [parsed(), argument(&options)],
                self.capabilities.apply_all(&objects, &options).await
            ),
            texts,
        )
    }

    async fn patch(&mut self, target: ObjectRef, patch: String, options: String) -> Reply<String> {
        let target = target_of(target);
        let patched = taped!(
            self,
            "kube.patch",
            [target, argument(&patch), argument(&options)],
            self.capabilities.patch(target, &patch, &options).await
        );
        reply(patched, String::from)
    }

    async fn delete(&mut self, target: ObjectRef, options: String) -> Reply<bool> {
        let target = target_of(target);
        reply(
            taped!(
                self,
                "kube.delete",
                [target, argument(&options)],
                self.capabilities.delete(target, &options).await
            ),
            |existed| existed,
        )
    }

    async fn owns(&mut self, target: ObjectRef, options: String) -> Reply<bool> {
        let target = target_of(target);
        reply(
            taped!(
                self,
                "kube.owns",
                [target, argument(&options)],
                self.capabilities.owns(target, &options).await
            ),
            |owns| owns,
        )
    }

    async fn server_version(&mut self, options: String) -> Reply<String> {
        reply(
            taped!(
                self,
                "kube.server-version",
                [argument(&options)],
                self.capabilities.server_version(&options).await
            ),
            String::from,
        )
    }

    async fn serves(&mut self, api_version: String, kind: String, options: String) -> Reply<bool> {
        let target = Target::kind(&api_version, &kind, None);
        reply(
            taped!(
                self,
                "kube.serves",
                [target, argument(&options)],
                self.capabilities.serves(target, &options).await
            ),
            |serves| serves,
        )
    }
}
