//! The `pods` interface: evictions and logs. It goes under the `kube` rules.

mod bindings;

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{CallState, Capability};
use crate::{
    base::{
        error::{ApiError, CallResult, optional},
        format::units::Span,
    },
    k8s::{Op, Request, Target},
};

inventory::submit!(Capability {
    writes,
    ..Capability::new(bindings::link)
});

const DEFAULT_LINES: u32 = 1000;
const DEFAULT_BYTES: usize = 256 << 10;
const MOST_BYTES: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct EvictOptions {
    timeout: Option<Span>,
    grace_period: Option<Span>,
    uid: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct LogOptions {
    container: Option<String>,
    previous: bool,
    tail_lines: Option<u32>,
    limit_bytes: Option<usize>,
}

fn writes(call: &str, arguments: &Value) -> Vec<Value> {
    if call != "pods.evict" {
        return Vec::new();
    }
    vec![json!({"call": call, "target": {"namespace": arguments[0], "name": arguments[1]}})]
}

fn target(call: &CallState, namespace: Option<&str>, name: &str, subresource: &str) -> Target {
    Target {
        subresource: Some(subresource.into()),
        ..Target::kind("v1", "Pod", Some(namespace.unwrap_or(call.namespace()))).named(name)
    }
}

/// Gives whether the Pod existed.
async fn evict(
    call: &CallState,
    namespace: Option<&str>,
    name: &str,
    options: &str,
) -> CallResult<bool> {
    let options: EvictOptions = call.options(options)?;
    let target = target(call, namespace, name, "eviction");
    let op = Op::Evict {
        uid: options.uid,
        grace_period: options.grace_period.map(|span| span.0),
    };
    let request = Request {
        patience: options.timeout.map_or(Duration::ZERO, |span| span.0),
        ..Request::new(op, target.clone())
    };
    let reply = optional(call.gate().send(request).await)?;
    if let Some(cache) = &call.run.cache {
        cache.note_write(&target, None);
    }
    Ok(reply.is_some())
}

async fn log(
    call: &CallState,
    namespace: Option<&str>,
    name: &str,
    options: &str,
) -> CallResult<String> {
    let options: LogOptions = call.options(options)?;
    let bytes = options.limit_bytes.unwrap_or(DEFAULT_BYTES);
    if !(1..=MOST_BYTES).contains(&bytes) {
        let message = format!("limitBytes must be 1 to {MOST_BYTES}");
        return Err(ApiError::invalid_call(message).into());
    }
    let op = Op::Log {
        container: options.container,
        previous: options.previous,
        lines: options.tail_lines.unwrap_or(DEFAULT_LINES),
        bytes: Some(bytes),
    };
    let request = Request::new(op, target(call, namespace, name, "log"));
    let reply = call.gate().send(request).await?;
    // A kubelet may send a little more than it was asked for.
    let text = reply.object.as_str().unwrap_or_default();
    Ok(text[..text.floor_char_boundary(bytes)].into())
}
