//! What the server would answer, as far as that can be told without it.

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{Backend, Cleared, WatchEvent};
use crate::{
    base::{
        error::{ApiError, CallResult, Fault, optional, reason},
        format::{
            digest,
            json::{self, Fields},
        },
    },
    gate::Page,
    k8s::{CREATE_ONLY, Object, Op, Request, Target, managed_fields},
};

const PAGE: u32 = 500;

fn refusal(request: &Request, reason: &str, why: &str) -> Fault {
    ApiError::new(reason, format!("cannot {request}: {why}")).into()
}

pub(super) fn not_found(request: &Request) -> Fault {
    refusal(request, reason::NOT_FOUND, "not found")
}

/// The object after a write.
pub(super) fn write(request: &Request, before: Option<&Value>, manager: &str) -> CallResult<Value> {
    if before.is_some_and(|before| !preconditions_hold(request, before)) {
        return Err(refusal(
            request,
            reason::CONFLICT,
            "the object has been modified",
        ));
    }
    let mut object = before.cloned().unwrap_or_default();
    match (&request.op, before) {
        (Op::Create { .. }, Some(_)) => {
            return Err(refusal(
                request,
                reason::ALREADY_EXISTS,
                "it already exists",
            ));
        }
        (_, None) if request.target.subresource.is_some() => return Err(not_found(request)),
        (Op::Create { object: sent } | Op::Apply { object: sent, .. }, _) => {
            // The server keeps what a manager applied to the status apart from the rest.
            let manager = &match &request.target.subresource {
                Some(part) => format!("{manager}/{part}"),
                None => manager.to_owned(),
            };
            if let Some(before) = before {
                drop_unsent(&mut object, before, sent, manager);
            }
            lay_over(&mut object, sent);
            note_applied(&mut object, sent, manager);
        }
        (_, None) => return Err(not_found(request)),
        (Op::Patch { patch, r#type }, Some(_)) => r#type
            .simulate(&mut object, patch)
            .map_err(|why| refusal(request, reason::INVALID, &why))?,
        _ => {}
    }
    if before.is_none() {
        if request.target.name.is_none() {
            let name = format!(
                "{}{}",
                object.meta("generateName"),
                &digest::hex(object.to_string())[..5]
            );
            object.set_meta("name", name);
        }
        object.take_meta("resourceVersion");
        stamp(&mut object);
    }
    Ok(object)
}

fn preconditions_hold(request: &Request, stored: &Value) -> bool {
    if let Op::Delete { uid, .. } | Op::Evict { uid, .. } = &request.op {
        return uid.as_ref().is_none_or(|uid| uid == stored.meta("uid"));
    }
    let sent = request.body();
    let agrees = |key| sent.meta(key).is_empty() || sent.meta(key) == stored.meta(key);
    agrees("uid") && agrees("resourceVersion") && sent.meta("resourceVersion") != CREATE_ONLY
}

fn drop_unsent(object: &mut Value, before: &Value, sent: &Value, manager: &str) {
    let (ours, others): (Vec<_>, Vec<_>) =
        managed_fields::entries(before).partition(|entry| entry.is_apply_of(manager));
    let others: Vec<&Value> = others.into_iter().map(|entry| entry.fields()).collect();
    for entry in ours {
        managed_fields::drop_unsent(object, entry.fields(), sent, &others);
    }
}

/// Lays what was sent over what is stored. What the server added to a list that is otherwise the
/// same stays.
fn lay_over(stored: &mut Value, sent: &Value) {
    if let (Value::Object(stored), Value::Object(sent)) = (&mut *stored, sent) {
        for (key, value) in sent {
            lay_over(stored.entry(key).or_insert(Value::Null), value);
        }
    } else if let (Value::Array(stored), Value::Array(sent)) = (&mut *stored, sent)
        && has_same_names(stored, sent)
    {
        for (stored, sent) in stored.iter_mut().zip(sent) {
            lay_over(stored, sent);
        }
    } else if !json::contains(stored, sent) {
        *stored = sent.clone();
    }
}

/// Whether two lists have the same named items, as they do when a container's image has changed.
fn has_same_names(stored: &[Value], sent: &[Value]) -> bool {
    stored.len() == sent.len()
        && stored
            .iter()
            .zip(sent)
            .all(|(one, other)| one["name"].is_string() && one["name"] == other["name"])
}

/// Makes `managedFields` say that this manager applied `sent`.
pub(super) fn note_applied(object: &mut Value, sent: &Value, manager: &str) {
    let others = managed_fields::entries(object).filter(|entry| !entry.is_apply_of(manager));
    let mut entries: Vec<Value> = others.map(|entry| entry.0.clone()).collect();
    // These say which object it is, and belong to nobody.
    let mut sent = sent.clone();
    for key in ["name", "namespace", "uid", "resourceVersion"] {
        sent.take_meta(key);
    }
    entries.push(json!({
        "manager": manager,
        "operation": "Apply",
        "fieldsV1": managed_fields::fields_of(&sent),
    }));
    object.set_meta("managedFields", entries);
}

/// Gives a new object a UID and a version, which are the same on every run.
pub(super) fn stamp(object: &mut Value) {
    if object.meta("uid").is_empty() {
        let hex = digest::hex(format!("{:?}", Target::of(object).identity()));
        object.set_meta("uid", format!("00000000-0000-4000-8000-{}", &hex[..12]));
    }
    if object.meta("resourceVersion").is_empty() {
        object.set_meta("resourceVersion", "2");
    }
}

/// A watch where nothing happens by itself: the present state, and then its end.
pub(super) async fn watch(
    backend: &dyn Backend,
    cleared: &Cleared<'_>,
    out: &mpsc::Sender<WatchEvent>,
) -> CallResult<()> {
    let mut read = cleared.request().read();
    if let (Op::Watch { selectors }, None) = (&cleared.request().op, &read.target.name) {
        read.op = Op::list(selectors.clone(), PAGE);
    }
    let mut objects = Vec::new();
    while let Some(reply) = optional(backend.send(&cleared.with(&read)).await)? {
        let Op::List { from, .. } = &mut read.op else {
            objects.push(Object::new(reply.object));
            break;
        };
        let page = Page::of(reply.object, &read.target);
        objects.extend(page.items.into_iter().map(Object::new));
        if page.next.is_none() {
            break;
        }
        *from = page.next;
    }
    // Nobody may be listening any more.
    let _ = out.send(WatchEvent::State(objects)).await;
    Ok(())
}
