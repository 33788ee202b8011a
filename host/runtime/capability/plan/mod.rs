//! The `plan` interface: proposes objects, and writes those that were agreed to.

mod bindings;
mod recording;
mod rules;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CallState, Capability};
use crate::{
    base::{
        error::{ApiError, CallResult},
        format::{json, units::Span},
        limits::Limit,
        share::Charge,
    },
    k8s::Target,
    plugin::permissions::RuleKind,
    release::proposal::{Item, Package},
};
use recording::{Facts, Found};

inventory::submit!(Capability {
    writes: recording::writes,
    calls_with_secrets: recording::CALLS_WITH_SECRETS,
    ..Capability::new(bindings::link)
});
inventory::submit!(RuleKind::of::<rules::PlanRule>());

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// A wait ends this long before the run would, so that there is time to say why.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(2);
const LONGEST_PACKAGE_WORD: usize = 250;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OpenOptions {
    package: Option<Package>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ProposeOptions {
    awaits_kinds: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ApplyOptions {
    ready_timeout: Option<Span>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SettleOptions {
    timeout: Option<Span>,
}

/// An item as the plugin sent it.
struct Sent {
    object: String,
    origin: String,
    is_hook: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    api_version: String,
    kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
}

impl From<Target> for Named {
    fn from(target: Target) -> Self {
        Self {
            api_version: target.api_version,
            kind: target.kind,
            namespace: target.namespace,
            name: target.name.unwrap_or_default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Planned {
    item: u32,
    target: Named,
}

fn patience(call: &CallState, asked: Option<Span>) -> Duration {
    match (asked, call.run.deadline.left()) {
        (Some(asked), _) => asked.0,
        (None, Some(left)) => left - TIME_TO_EXPLAIN.min(left / 4),
        (None, None) => DEFAULT_TIMEOUT,
    }
}

fn indices(call: &CallState, numbers: &[u32]) -> CallResult<Vec<usize>> {
    call.limits().check(Limit::Objects, numbers.len())?;
    Ok(numbers.iter().map(|number| *number as usize).collect())
}

async fn open(call: &CallState, options: &str) -> CallResult<Facts> {
    let OpenOptions { package } = call.options(options)?;
    let is_fit =
        |word: &String| word.len() <= LONGEST_PACKAGE_WORD && !word.contains(char::is_whitespace);
    if package
        .as_ref()
        .is_some_and(|package| !is_fit(&package.name) || !is_fit(&package.version))
    {
        return Err(
            ApiError::invalid_call("a package's name and version are one short word each").into(),
        );
    }
    let release = call.client.open_for(package).await?;
    Ok(Facts(json::value_of(release.facts().await?)))
}

async fn served(call: &CallState, options: &str) -> CallResult<Vec<String>> {
    call.no_options(options)?;
    call.client.served().await
}

async fn lookup(call: &CallState, target: Target, options: &str) -> CallResult<Vec<Found>> {
    call.no_options(options)?;
    let found = call.client.look_up(target).await?;
    Ok(found.into_iter().map(Found).collect())
}

async fn propose(call: &CallState, sent: Vec<Sent>, options: &str) -> CallResult<Vec<Planned>> {
    let ProposeOptions { awaits_kinds } = call.options(options)?;
    call.limits().check(Limit::Objects, sent.len())?;
    let texts: Vec<&str> = sent.iter().map(|item| &*item.object).collect();
    let room = texts
        .iter()
        .map(|text| json::footprint(text.as_bytes()))
        .sum();
    let documents = call.parse_all("an object", &texts)?;
    let charge = Charge::of(call.gate().context().share.as_ref(), room)?;
    let mut items = Vec::new();
    for (document, sent) in documents.into_iter().zip(sent) {
        items.push(Item {
            document,
            origin: sent.origin,
            is_hook: sent.is_hook,
        });
    }
    let mut planned = Vec::new();
    for (item, target) in call.client.propose(items, awaits_kinds, charge).await? {
        planned.push(Planned {
            item: u32::try_from(item).unwrap_or(u32::MAX),
            target: target.into(),
        });
    }
    Ok(planned)
}

async fn apply(call: &CallState, numbers: &[u32], options: &str) -> CallResult<Vec<Named>> {
    let ApplyOptions { ready_timeout } = call.options(options)?;
    let numbers = indices(call, numbers)?;
    let patience = patience(call, ready_timeout);
    let applied = call
        .client
        .apply_proposed(&numbers, call.run.force_conflicts, patience)
        .await?;
    Ok(applied.into_iter().map(Named::from).collect())
}

async fn settle(call: &CallState, numbers: &[u32], options: &str) -> CallResult<()> {
    let SettleOptions { timeout } = call.options(options)?;
    call.client
        .settle(&indices(call, numbers)?, patience(call, timeout))
        .await
}

async fn remove(call: &CallState, number: u32, options: &str) -> CallResult<bool> {
    call.no_options(options)?;
    call.client
        .remove_proposed(number as usize, patience(call, None))
        .await
}

async fn remove_members(call: &CallState, options: &str) -> CallResult<()> {
    call.no_options(options)?;
    call.client.remove_members().await
}
