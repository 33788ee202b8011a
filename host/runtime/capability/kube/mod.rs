//! The `kube` interface: reads and writes objects of any kind but Secret.

mod bindings;
mod denial;
mod recording;
mod rules;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CallState, Capability};
use crate::{
    base::{
        error::{ApiError, CallResult, optional},
        format::{
            json::{self, Fields, JsonText},
            units::Span,
        },
        limits::Limit,
    },
    gate,
    k8s::{
        Object, Op, Propagation, Request, Selectors, Target,
        patch::{self, PatchType},
    },
    plugin::permissions::RuleKind,
};

inventory::submit!(Capability {
    writes: recording::writes,
    ..Capability::new(bindings::link)
});
inventory::submit!(RuleKind::of::<rules::KubeRule>());

const DEFAULT_READY_TIMEOUT: Duration = Duration::from_secs(120);
const DEFAULT_PAGE: u32 = 500;

#[derive(Serialize, Deserialize)]
struct Page {
    items: Vec<JsonText>,
    next: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GetOptions {
    subresource: Option<String>,
    live: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ListOptions {
    all_namespaces: bool,
    label_selector: Option<String>,
    field_selector: Option<String>,
    limit: Option<u32>,
    r#continue: Option<String>,
    live: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct WriteOptions {
    ready_timeout: Option<Span>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ApplyOptions {
    ready_timeout: Option<Span>,
    subresource: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum PatchFormat {
    #[default]
    Merge,
    Strategic,
    Json,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct PatchOptions {
    #[serde(default)]
    r#type: PatchFormat,
    ready_timeout: Option<Span>,
    subresource: Option<String>,
    resource_version: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DeleteOptions {
    uid: Option<String>,
    propagation: Option<String>,
}

fn patient(request: Request, ready_timeout: Option<Span>) -> Request {
    Request {
        patience: ready_timeout.map_or(DEFAULT_READY_TIMEOUT, |span| span.0),
        ..request
    }
}

/// An object as the plugin gets it.
fn shown(mut object: Value) -> JsonText {
    object.take_meta("managedFields");
    JsonText::from(&object)
}

/// Tells a controller's cache of a write, so that no later read goes back before it.
fn written(call: &CallState, object: Value) -> JsonText {
    let target = Target::of(&object);
    let object = Object::new(object);
    if let Some(cache) = &call.run.cache {
        cache.note_write(&target, Some(&object));
    }
    object.json
}

/// The same for a write whose result is not at hand.
fn changed(call: &CallState, mut target: Target) {
    if let Some(cache) = &call.run.cache {
        target
            .namespace
            .get_or_insert_with(|| call.namespace().into());
        cache.note_write(&target, None);
    }
}

async fn get(call: &CallState, target: Target, options: &str) -> CallResult<Option<JsonText>> {
    let GetOptions { subresource, live } = call.options(options)?;
    let request = Request::get(Target {
        subresource,
        ..target
    });
    if let Some(cache) = call.run.cache.as_ref().filter(|_| !live)
        && let Some(found) = call
            .gate()
            .read_cached(&request, |request| cache.get(request))?
    {
        return Ok(found);
    }
    Ok(call.gate().find(request).await?.map(shown))
}

async fn list(call: &CallState, target: Target, options: &str) -> CallResult<Page> {
    let options: ListOptions = call.options(options)?;
    let needs_server = options.live || options.limit.is_some() || options.r#continue.is_some();
    let op = Op::List {
        selectors: Selectors {
            labels: options.label_selector,
            fields: options.field_selector,
        },
        limit: options.limit.unwrap_or(DEFAULT_PAGE),
        from: options.r#continue,
    };
    let request = Request::new(
        op,
        Target {
            all_namespaces: options.all_namespaces,
            ..target.clone()
        },
    );
    if let Some(cache) = call.run.cache.as_ref().filter(|_| !needs_server)
        && let Some(items) = call
            .gate()
            .read_cached(&request, |request| cache.list(request))?
    {
        return Ok(Page { items, next: None });
    }
    let page = gate::Page::of(call.gate().send(request).await?.object, &target);
    Ok(Page {
        items: page.items.into_iter().map(shown).collect(),
        next: page.next,
    })
}

async fn create(call: &CallState, object: &str, options: &str) -> CallResult<JsonText> {
    let WriteOptions { ready_timeout } = call.options(options)?;
    let request = Request::create(call.parse("the object", object)?);
    let reply = call.gate().send(patient(request, ready_timeout)).await?;
    Ok(written(call, reply.object))
}

async fn apply(call: &CallState, object: &str, options: &str) -> CallResult<JsonText> {
    let ApplyOptions {
        ready_timeout,
        subresource,
    } = call.options(options)?;
    let object = call.parse("the object", object)?;
    let reply = match subresource.as_deref() {
        None => {
            let request = Request::apply(object, call.run.force_conflicts);
            call.client.apply(patient(request, ready_timeout)).await?
        }
        Some("status") => {
            call.gate()
                .send(patient(status_apply(&object), ready_timeout))
                .await?
        }
        Some(_) => {
            return Err(
                ApiError::invalid_call("only the subresource status can be applied").into(),
            );
        }
    };
    Ok(written(call, reply.object))
}

/// It is forced, since a patch under the same grant could overwrite the same fields.
fn status_apply(object: &Value) -> Request {
    let identity = ["name", "namespace", "uid", "resourceVersion"];
    let mut sent = json::outline(
        object.text("apiVersion"),
        object.text("kind"),
        object,
        &identity,
    );
    if let Some(status) = object.get("status") {
        sent["status"] = status.clone();
    }
    let mut request = Request::apply(sent, true);
    request.target.subresource = Some("status".into());
    request
}

/// The body and the type of a patch as the plugin sent it.
fn read_patch(call: &CallState, text: &str, format: PatchFormat) -> CallResult<(Value, PatchType)> {
    Ok(match format {
        PatchFormat::Merge => (call.parse("the patch", text)?, PatchType::Merge),
        PatchFormat::Strategic => (call.parse("the patch", text)?, PatchType::Strategic),
        PatchFormat::Json => {
            let operations: Vec<_> = call.read("JSON patch", text)?;
            (patch::outline(&operations), PatchType::Json(operations))
        }
    })
}

async fn apply_all(
    call: &CallState,
    objects: &[String],
    options: &str,
) -> CallResult<Vec<JsonText>> {
    let WriteOptions { ready_timeout } = call.options(options)?;
    // The gate counts them too, but only once they have been parsed.
    call.limits().check(Limit::Objects, objects.len())?;
    let mut requests = Vec::new();
    for object in call.parse_all("an object", objects)? {
        requests.push(patient(
            Request::apply(object, call.run.force_conflicts),
            ready_timeout,
        ));
    }
    let outlines = call.client.apply_all(requests).await?;
    for outline in &outlines {
        changed(call, Target::of(outline));
    }
    Ok(outlines.iter().map(JsonText::from).collect())
}

async fn patch(
    call: &CallState,
    target: Target,
    patch: &str,
    options: &str,
) -> CallResult<JsonText> {
    let PatchOptions {
        r#type: format,
        ready_timeout,
        subresource,
        resource_version,
    } = call.options(options)?;
    let (mut patch, r#type) = read_patch(call, patch, format)?;
    // The gate refuses any other shape.
    let is_well_formed = patch.is_object() && patch.get("metadata").is_none_or(Value::is_object);
    if let Some(version) = resource_version
        && is_well_formed
    {
        patch.set_meta("resourceVersion", version);
    }
    let request = Request::new(
        Op::Patch { patch, r#type },
        Target {
            subresource,
            ..target.clone()
        },
    );
    let patched = call
        .gate()
        .send(patient(request, ready_timeout))
        .await?
        .object;
    // The reply for a scale is a Scale, and not its parent.
    if patched["kind"] != *target.kind {
        changed(call, target);
    }
    Ok(written(call, patched))
}

/// Gives whether the object existed.
async fn delete(call: &CallState, target: Target, options: &str) -> CallResult<bool> {
    let DeleteOptions { uid, propagation } = call.options(options)?;
    let propagation = match propagation.as_deref() {
        None | Some("Background") => Propagation::Background,
        Some("Foreground") => Propagation::Foreground,
        Some("Orphan") => Propagation::Orphan,
        Some(_) => {
            return Err(ApiError::invalid_call(
                "propagation must be Background, Foreground or Orphan",
            )
            .into());
        }
    };
    let request = Request::new(Op::Delete { uid, propagation }, target.clone());
    let reply = optional(call.gate().send(request).await)?;
    changed(call, target);
    Ok(reply.is_some())
}

async fn owns(call: &CallState, target: Target, options: &str) -> CallResult<bool> {
    call.no_options(options)?;
    let found = call
        .gate()
        .find(Request::get(target).metadata_only())
        .await?;
    Ok(found.is_some_and(|object| call.gate().owns(&object)))
}

async fn server_version(call: &CallState, options: &str) -> CallResult<JsonText> {
    call.no_options(options)?;
    let reply = call
        .gate()
        .send(Request::new(Op::Version, Target::default()))
        .await?;
    Ok(JsonText::from(&reply.object))
}

async fn serves(call: &CallState, target: Target, options: &str) -> CallResult<bool> {
    call.no_options(options)?;
    let request = Request::new(Op::Discover, target);
    call.gate().enter(&request).await?.serves(&request).await
}
