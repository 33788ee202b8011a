//! The `secret` interface. Data comes as far as this folder, and leaves it only towards the server
//! or by `reveal`.

mod bindings;
mod certificate;
mod derive;
mod derive_bindings;
mod encoding;
mod recording;
mod resolve;
mod rules;
mod source;
mod values;

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{CallState, Capability, wait};
use crate::{
    base::{
        error::{ApiError, CallResult, Fault, optional, reason},
        format::{
            json::{self, Fields, JsonText},
            units::Span,
        },
        limits::Limit,
    },
    gate::WaitOutcome,
    k8s::{
        Op, Request, Target,
        access::{Action, SecretVerb},
        goal::Goal,
    },
    plugin::permissions::RuleKind,
};
use resolve::Resolver;
use source::{Keeping, Source};

inventory::submit!(Capability {
    link: bindings::link,
    writes: recording::writes,
    calls_with_secrets: recording::CALLS_WITH_SECRETS
});
inventory::submit!(RuleKind::of::<rules::SecretRule>());

/// Annotations are left out: `last-applied-configuration` holds the data.
const SHOWN: [&str; 8] = [
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "labels",
    "ownerReferences",
    "creationTimestamp",
    "deletionTimestamp",
];
const CREATE_ATTEMPTS: usize = 8;

/// Keys, each with the handle of its value.
type Data = [(String, u32)];

#[derive(Serialize, Deserialize)]
struct Written {
    created: bool,
    metadata: JsonText,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Template {
    api_version: Option<String>,
    kind: Option<String>,
    metadata: Map<String, Value>,
    r#type: Option<String>,
    immutable: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WaitOptions {
    timeout: Option<Span>,
    key: Option<String>,
    #[serde(default)]
    gone: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeleteOptions {
    uid: Option<String>,
}

fn target(call: &CallState, namespace: Option<String>, name: &str) -> Target {
    Target::kind(
        "v1",
        "Secret",
        Some(namespace.as_deref().unwrap_or(call.namespace())),
    )
    .named(name)
}

fn metadata_of(secret: &Value) -> JsonText {
    JsonText::from(&json::outline("v1", "Secret", secret, &SHOWN))
}

/// The Secret without its data.
fn template(call: &CallState, text: &str) -> CallResult<Value> {
    let template: Template = call.read("Secret template", text)?;
    if template.api_version.is_some_and(|given| given != "v1")
        || template.kind.is_some_and(|given| given != "Secret")
    {
        return Err(ApiError::invalid_call("the template is not a v1 Secret").into());
    }
    let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": template.metadata});
    if let Some(name) = template.r#type {
        secret["type"] = name.into();
    }
    if let Some(immutable) = template.immutable {
        secret["immutable"] = immutable.into();
    }
    if secret.meta("name").is_empty() {
        return Err(ApiError::invalid_call("the template has no metadata.name").into());
    }
    if secret["metadata"].get("namespace").is_none() {
        secret.set_meta("namespace", call.namespace());
    }
    Ok(secret)
}

/// Whether the write depends on what the Secret holds now.
fn needs_stored(call: &CallState, data: &Data) -> bool {
    data.iter().any(|(_, handle)| {
        values::of_handle(call, *handle).is_ok_and(|value| value.depends_on_stored())
    })
}

/// Always `data`: an apply of `stringData` overwrites other managers' keys without a conflict.
fn fill(call: &CallState, mut secret: Value, data: &Data, existing: &Value) -> CallResult<Value> {
    let destination = Target::of(&secret);
    follow_kept(call, data, &destination, existing)?;
    let mut resolver = Resolver::new(call, Some(&destination));
    let mut encoded = BTreeMap::new();
    let mut size = 0;
    for (key, handle) in data {
        let value = values::of_handle(call, *handle)?;
        let bytes = match (&*value, values::stored(existing, key)) {
            (Source::Keepable { .. }, Some(kept)) => kept,
            (
                Source::Keepable {
                    input: Some(pointer),
                    ..
                },
                None,
            ) => return Err(resolver.unchanged(pointer).into()),
            (_, stored) => resolver.bytes(&value, &stored.unwrap_or_default())?,
        };
        size += bytes.len();
        call.limits().check(Limit::ValueSize, size)?;
        encoded.insert(key, STANDARD.encode(bytes));
    }
    secret["data"] = json!(encoded);
    Ok(secret)
}

/// Makes generated handles stand for the values that are kept, so that what is made of them, and a
/// second Secret, get the same ones.
fn follow_kept(call: &CallState, data: &Data, secret: &Target, existing: &Value) -> CallResult<()> {
    let gate = call.gate();
    for (key, handle) in data {
        let value = values::of_handle(call, *handle)?;
        let Source::Keepable { state, .. } = &*value else {
            continue;
        };
        let Some(kept) = values::stored(existing, key) else {
            state.lock().home.get_or_insert_with(|| secret.clone());
            continue;
        };
        let is_confined = !gate.may_copy(secret, existing, key);
        if !is_confined {
            gate.context().reporter.redactor.learn(&kept);
        }
        *state.lock() = Keeping {
            bytes: Some(kept.into()),
            home: Some(secret.clone()),
            is_confined,
        };
    }
    values::check_room(call, 0)
}

/// The same for a Secret that is left as it is, and for the certificates that it holds.
fn follow_existing(
    call: &CallState,
    data: &Data,
    secret: &Target,
    existing: &Value,
) -> CallResult<()> {
    let mut present = data.to_vec();
    present.retain(|(key, _)| existing["data"].get(key).is_some());
    follow_kept(call, &present, secret, existing)?;
    let mut resolver = Resolver::new(call, Some(secret));
    for (key, handle) in present {
        if values::is_certificate(call, handle) {
            let stored = values::stored(existing, &key).unwrap_or_default();
            resolver.bytes(&*values::of_handle(call, handle)?, &stored)?;
        }
    }
    Ok(())
}

/// Creates a Secret, unless one of that name exists.
async fn create(call: &CallState, text: &str, data: &Data, options: &str) -> CallResult<Written> {
    call.no_options(options)?;
    let template = template(call, text)?;
    let action = Action::Secret(SecretVerb::Create);
    let bare = Request::create(template.clone()).under(action);
    let entered = call.gate().enter(&bare).await?;
    let mut may_be_ours = false;
    let mut last = Fault::from(ApiError::new(reason::CONFLICT, format!("cannot {bare}")));
    for _ in 0..CREATE_ATTEMPTS {
        let read = Request {
            metadata_only: !needs_stored(call, data),
            ..bare.read()
        };
        if let Some(existing) = entered.find(read).await? {
            follow_existing(call, data, &bare.target, &existing)?;
            return Ok(Written {
                created: may_be_ours,
                metadata: metadata_of(&existing),
            });
        }
        let request = Request::create(fill(call, template.clone(), data, &Value::Null)?);
        match entered.send(request.under(action).metadata_only()).await {
            Ok(reply) => {
                return Ok(Written {
                    created: true,
                    metadata: metadata_of(&reply.object),
                });
            }
            Err(fault) if fault.is(reason::ALREADY_EXISTS) || fault.is(reason::OUTCOME_UNKNOWN) => {
                may_be_ours |= fault.is(reason::OUTCOME_UNKNOWN);
                last = fault;
            }
            Err(fault) => return Err(fault),
        }
    }
    Err(last)
}

async fn apply(call: &CallState, text: &str, data: &Data, options: &str) -> CallResult<Written> {
    call.no_options(options)?;
    let force = call.run.force_conflicts;
    let action = Action::Secret(SecretVerb::Apply);
    let bare = Request::apply(template(call, text)?, force).under(action);
    let bare = call.client.without_own_label(bare);
    let entered = call.gate().enter(&bare).await?;
    let mut existing = Value::Null;
    if needs_stored(call, data) {
        existing = entered.find(bare.read()).await?.unwrap_or_default();
    }
    let request = Request::apply(fill(call, bare.body().clone(), data, &existing)?, force);
    let reply = call
        .client
        .apply_entered(entered, request.under(action).metadata_only())
        .await?;

    Ok(Written {
        created: reply.created,
        metadata: metadata_of(&reply.object),
    })
}

async fn metadata(
    call: &CallState,
    namespace: Option<String>,
    name: &str,
    options: &str,
) -> CallResult<Option<JsonText>> {
    call.no_options(options)?;
    let request =
        Request::get(target(call, namespace, name)).under(Action::Secret(SecretVerb::Metadata));
    Ok(call
        .gate()
        .find(request.metadata_only())
        .await?
        .as_ref()
        .map(metadata_of))
}

async fn wait(
    call: &CallState,
    namespace: Option<String>,
    name: &str,
    options: &str,
) -> CallResult<WaitOutcome> {
    let WaitOptions { timeout, key, gone } = call.options(options)?;
    let goal = if gone {
        Goal::Gone(None)
    } else {
        key.map_or(Goal::Exists, Goal::HasKey)
    };
    let request =
        Request::watch(target(call, namespace, name)).under(Action::Secret(SecretVerb::Metadata));
    Ok(match wait::until(call, request, goal, timeout).await? {
        WaitOutcome::Met(secret) => {
            WaitOutcome::Met(secret.map(|secret| metadata_of(&secret.parse())))
        }
        WaitOutcome::Assumed => WaitOutcome::Assumed,
    })
}

/// Gives whether the Secret existed.
async fn delete(
    call: &CallState,
    namespace: Option<String>,
    name: &str,
    options: &str,
) -> CallResult<bool> {
    let DeleteOptions { uid } = call.options(options)?;
    let request = Request::new(Op::delete(uid.as_deref()), target(call, namespace, name));
    let reply = call
        .gate()
        .send(request.under(Action::Secret(SecretVerb::Delete)))
        .await;
    Ok(optional(reply)?.is_some())
}
