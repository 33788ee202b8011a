//! Local notes of what each apply sent and got, which prove that repeating it would change nothing.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    base::format::{
        digest,
        json::{self, Fields},
    },
    k8s::managed_fields,
};

/// By a hash of what was sent.
pub(super) type Receipts = HashMap<String, Receipt>;

/// What the server answered to one apply.
#[derive(Serialize, Deserialize, PartialEq)]
pub(super) struct Receipt {
    uid: String,
    version: String,
    generation: Option<u64>,
    /// A hash of the set of fields that we own. A later apply, of which there is no receipt, may
    /// have added a label.
    owned: String,
}

impl Receipt {
    pub fn of(object: &Value, manager: &str) -> Self {
        let ours = managed_fields::entries(object).filter(|entry| entry.manager() == manager);
        Self {
            uid: object.meta("uid").into(),
            version: object.meta("resourceVersion").into(),
            generation: object["metadata"]["generation"].as_u64(),
            owned: digest::hex(
                ours.map(|entry| entry.fields().to_string())
                    .collect::<String>(),
            ),
        }
    }

    /// Whether sending the same again would change nothing.
    pub fn still_holds(&self, sent: &Value, live: &Value, manager: &str) -> bool {
        if live.meta("uid") != self.uid || !live.meta("deletionTimestamp").is_empty() {
            return false;
        }
        if live.meta("resourceVersion") == self.version {
            return true;
        }
        let now = Self::of(live, manager);
        // A status write moves the version but not the generation, which does not follow metadata.
        let has_same_spec = now.generation.is_some()
            && now.generation == self.generation
            && now.owned == self.owned;
        has_same_spec && json::contains(&live["metadata"], &sent["metadata"])
    }
}
