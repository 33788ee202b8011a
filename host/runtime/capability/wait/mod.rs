//! The `wait` interface: waits for objects by watching them. It goes under the `kube` rules.

mod bindings;
mod watch;

use std::time::Duration;

use serde::Deserialize;

pub(crate) use watch::Source;

use super::{CallState, Capability};
use crate::{
    base::{
        error::{ApiError, CallResult},
        format::units::Span,
    },
    gate::WaitOutcome,
    k8s::{Request, Target, goal::Goal},
};

inventory::submit!(Capability::new(bindings::link));

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20 * 60);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    timeout: Option<Span>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConditionOptions {
    timeout: Option<Span>,
    #[serde(default)]
    mention: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GoneOptions {
    timeout: Option<Span>,
    uid: Option<String>,
}

fn or_default(timeout: Option<Span>) -> Duration {
    timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
}

/// `request` is a watch of the object.
pub(super) async fn until(
    call: &CallState,
    request: Request,
    goal: Goal,
    timeout: Option<Span>,
) -> CallResult<WaitOutcome> {
    let entered = call.gate().enter(&request).await?;
    entered.wait(request, &goal, or_default(timeout)).await
}

async fn exists(call: &CallState, target: Target, options: &str) -> CallResult<WaitOutcome> {
    let Options { timeout } = call.options(options)?;
    until(call, Request::watch(target), Goal::Exists, timeout).await
}

async fn ready(call: &CallState, target: Target, options: &str) -> CallResult<WaitOutcome> {
    let Options { timeout } = call.options(options)?;
    until(call, Request::watch(target), Goal::Ready, timeout).await
}

async fn field(
    call: &CallState,
    target: Target,
    pointer: String,
    value: &str,
    options: &str,
) -> CallResult<WaitOutcome> {
    if !pointer.starts_with('/') {
        let message = format!("{pointer:?} is not a JSON pointer such as /status/phase");
        return Err(ApiError::invalid_call(message).into());
    }
    let value = call.parse("the value", value)?;
    let Options { timeout } = call.options(options)?;
    until(
        call,
        Request::watch(target),
        Goal::Field { pointer, value },
        timeout,
    )
    .await
}

async fn condition(
    call: &CallState,
    target: Target,
    kind: String,
    status: String,
    options: &str,
) -> CallResult<WaitOutcome> {
    let ConditionOptions { timeout, mention } = call.options(options)?;
    until(
        call,
        Request::watch(target),
        Goal::Condition {
            kind,
            status,
            mention,
        },
        timeout,
    )
    .await
}

async fn gone(call: &CallState, target: Target, options: &str) -> CallResult<WaitOutcome> {
    let GoneOptions { timeout, uid } = call.options(options)?;
    until(call, Request::watch(target), Goal::Gone(uid), timeout).await
}
