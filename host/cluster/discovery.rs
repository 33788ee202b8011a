//! Which kinds the server serves. Only the API versions in use are ever asked for, so a broken aggregated API
//! troubles no run that does not use it.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use crate::{
    lock::Lock,
    text::{json::Fields, names},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resource {
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    /// The kinds that the host itself needs, which every cluster serves.
    pub fn built_in(api_version: &str, kind: &str) -> Option<Self> {
        let (plural, namespaced) = match (api_version, kind) {
            ("v1", "ConfigMap") => ("configmaps", true),
            ("v1", "Secret") => ("secrets", true),
            ("v1", "Namespace") => ("namespaces", false),
            ("coordination.k8s.io/v1", "Lease") => ("leases", true),
            _ => return None,
        };
        Some(Self {
            plural: plural.into(),
            namespaced,
        })
    }

    /// The resource that `object` defines for this kind, if it is a CustomResourceDefinition.
    pub fn defined_by(object: &Value, group: &str, kind: &str) -> Option<Self> {
        let spec = &object["spec"];
        let defines = object["kind"] == "CustomResourceDefinition"
            && spec["group"] == group
            && spec["names"]["kind"] == kind;
        defines.then(|| Self {
            plural: spec["names"].text("plural").into(),
            namespaced: spec["scope"] == "Namespaced",
        })
    }
}

/// Resources by kind, by API version. A miss is never remembered: the kind may be served a moment later.
#[derive(Default)]
pub(crate) struct Catalog {
    known: Lock<HashMap<String, HashMap<String, Resource>>>,
    turns: Lock<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Catalog {
    pub fn get(&self, api_version: &str, kind: &str) -> Option<Resource> {
        Resource::built_in(api_version, kind)
            .or_else(|| self.known.lock().get(api_version)?.get(kind).cloned())
    }

    /// Lets one of many concurrent callers ask for an API version, so that the others find its answer.
    pub async fn turn(&self, api_version: &str) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock();
            turns.retain(|_, turn| Arc::strong_count(turn) > 1);
            turns.entry(api_version.into()).or_default().clone()
        };
        turn.lock_owned().await
    }

    /// Takes in an `APIResourceList`. Subresources fail the name check, and so are left out.
    pub fn learn(&self, api_version: &str, list: &Value) {
        let resources = list
            .items("resources")
            .iter()
            .filter(|entry| names::is_dns_label(entry.text("name")));
        let by_kind = resources.map(|entry| {
            (
                entry.text("kind").into(),
                Resource {
                    plural: entry.text("name").into(),
                    namespaced: entry["namespaced"] == true,
                },
            )
        });
        self.known
            .lock()
            .insert(api_version.into(), by_kind.collect());
    }

    pub fn forget(&self, api_version: &str) {
        self.known.lock().remove(api_version);
    }
}
