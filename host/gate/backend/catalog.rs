//! Which kinds the server serves. Only the API versions in use are ever asked for, so a broken
//! aggregated API troubles no run that does not use it.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    base::format::json::Fields,
    k8s::{Resource, names},
};

/// Resources by kind, by API version. A miss is never remembered: the kind may be served a moment
/// later.
#[derive(Default)]
pub(crate) struct Catalog {
    known: Mutex<HashMap<String, HashMap<String, Resource>>>,
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Catalog {
    pub fn get(&self, api_version: &str, kind: &str) -> Option<Resource> {
        self.known.lock().get(api_version)?.get(kind).cloned()
    }

    /// Lets one of many concurrent callers ask for an API version, so that the others find its
    /// answer.
    pub async fn turn(&self, api_version: &str) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock();
            turns.retain(|_, turn| Arc::strong_count(turn) > 1);
            turns.entry(api_version.into()).or_default().clone()
        };
        turn.lock_owned().await
    }

    /// Takes in an `APIResourceList`.
    pub fn learn(&self, api_version: &str, list: &Value) {
        let mut by_kind = HashMap::new();
        for entry in list.items("resources") {
            // Subresources fail this check, and so are left out.
            if names::is_dns_label(entry.text("name")) {
                let resource = Resource {
                    plural: entry.text("name").into(),
                    namespaced: entry["namespaced"] == true,
                };
                by_kind.insert(entry.text("kind").into(), resource);
            }
        }
        self.known.lock().insert(api_version.into(), by_kind);
    }

    pub fn forget(&self, api_version: &str) {
        self.known.lock().remove(api_version);
    }
}
