//! What a recording makes of the `secret` interface's calls.

use serde_json::{Value, json};

pub(super) const CALLS_WITH_SECRETS: &[&str] = &["secret.from-bytes", "derive.join"];

pub(super) fn writes(call: &str, arguments: &Value) -> Vec<Value> {
    match call {
        "secret.create" | "secret.apply" => vec![json!({"call": call, "object": arguments[0]})],
        "secret.delete" => {
            let target = json!({"namespace": arguments[0], "name": arguments[1]});
            vec![json!({"call": call, "target": target})]
        }
        _ => Vec::new(),
    }
}
