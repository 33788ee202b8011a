//! What a recording makes of the `plan` interface's calls. It keeps no Secret's value, and not the
//! seed that such a value may have come from.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{k8s::written, runtime::recording::argument};

pub(super) const CALLS_WITH_SECRETS: &[&str] = &["plan.propose"];

/// In a test case, each proposed object counts as a write.
pub(super) fn writes(call: &str, arguments: &Value) -> Vec<Value> {
    let mut objects = Vec::new();
    if call == "plan.propose" {
        for item in arguments[0].as_array().into_iter().flatten() {
            written::flatten(item["object"].clone(), String::new(), &mut objects);
        }
    }
    let spell = |(_, object)| json!({"call": call, "object": object});
    objects.into_iter().map(spell).collect()
}

/// One item of a proposal.
pub(super) fn item(object: &str, is_hook: bool) -> Value {
    let mut object = argument(object);
    if !object.is_object() {
        object = Value::Null;
    }
    written::mask_secrets(&mut object);
    json!({"object": object, "hook": is_hook})
}

/// An object that a lookup found.
#[derive(Deserialize)]
pub(super) struct Found(pub Value);

impl Serialize for Found {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut masked = self.0.clone();
        written::mask_secrets(&mut masked);
        masked.serialize(serializer)
    }
}

/// The facts about a release.
#[derive(Deserialize)]
pub(super) struct Facts(pub Value);

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut masked = self.0.clone();
        masked["seed"] = "0".repeat(64).into();
        masked.serialize(serializer)
    }
}
