//! Which of the `kube` interface's recorded calls are writes.

use serde_json::{Value, json};

pub(super) fn writes(call: &str, arguments: &Value) -> Vec<Value> {
    match call {
        "kube.apply" if arguments[1]["subresource"] == "status" => {
            vec![json!({"call": call, "object": arguments[0], "subresource": "status"})]
        }
        "kube.create" | "kube.apply" => vec![json!({"call": call, "object": arguments[0]})],
        "kube.apply-all" => {
            let objects = arguments[0].as_array().into_iter().flatten();
            objects
                .map(|object| json!({"call": "kube.apply", "object": object}))
                .collect()
        }
        "kube.patch" => vec![json!({"call": call, "target": arguments[0], "patch": arguments[1]})],
        "kube.delete" => vec![json!({"call": call, "target": arguments[0]})],
        _ => Vec::new(),
    }
}
