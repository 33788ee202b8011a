//! What most controllers do with their objects: conditions, Events, owners and finalizers.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{Kind, Result, context, kube};

/// `v1` `Event`. [`event`] and [`warning`] need `create` for it.
pub const EVENT: Kind = Kind::new("v1", "Event", "events");

/// One entry of `status.conditions`.
#[derive(Clone, Copy, Debug)]
pub struct Condition<'a> {
    /// Its `type`, such as `Ready`.
    pub kind: &'a str,
    /// Its `status`. `None` is `Unknown`.
    pub holds: Option<bool>,
    /// One word in CamelCase.
    pub reason: &'a str,
    /// For a person.
    pub message: &'a str,
}

impl Condition<'_> {
    /// Puts it into the object's status, and gives whether that changed. It writes nothing.
    pub fn set(self, object: &mut Value) -> bool {
        self.set_at(object, context::now())
    }

    /// The same at this time since 1970, which becomes `lastTransitionTime` if the status is new.
    pub fn set_at(self, object: &mut Value, now: Duration) -> bool {
        let status = match self.holds {
            Some(true) => "True",
            Some(false) => "False",
            None => "Unknown",
        };
        let mut new = json!({
            "type": self.kind,
            "status": status,
            "reason": self.reason,
            "message": self.message,
            "observedGeneration": object["metadata"]["generation"].as_u64().unwrap_or(0),
            "lastTransitionTime": timestamp(now),
        });
        let mut all = items(&object["status"]["conditions"]).to_vec();
        match all.iter_mut().find(|old| old["type"] == self.kind) {
            Some(old) => {
                if old["status"] == status && old["lastTransitionTime"].is_string() {
                    new["lastTransitionTime"] = old["lastTransitionTime"].clone();
                }
                if *old == new {
                    return false;
                }
                *old = new;
            }
            None => all.push(new),
        }
        object["status"]["conditions"] = all.into();
        true
    }
}

/// The object's condition of this type.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"])
        .iter()
        .find(|one| one["type"] == kind)
}

/// Records an Event that `kubectl describe` shows for the object.
#[track_caller]
pub fn event(object: &Value, reason: &str, message: &str) -> Result<()> {
    record(object, "Normal", reason, message)
}

/// The same for something that is wrong.
#[track_caller]
pub fn warning(object: &Value, reason: &str, message: &str) -> Result<()> {
    record(object, "Warning", reason, message)
}

#[track_caller]
fn record(object: &Value, kind: &str, reason: &str, message: &str) -> Result<()> {
    let mut about = kube::owner_reference(object);
    about["namespace"] = object["metadata"]["namespace"].clone();
    let now = timestamp(context::now());
    kube::create(&json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {
            "generateName": "event-",
            "namespace": about["namespace"].as_str().unwrap_or("default"),
        },
        "involvedObject": about,
        "type": kind,
        "reason": reason,
        "message": message,
        "count": 1,
        "firstTimestamp": now,
        "lastTimestamp": now,
    }))?;
    Ok(())
}

/// Makes `owner` the controller of an object that is yet to be written.
pub fn set_owner(object: &mut Value, owner: &Value) {
    let mut reference = kube::owner_reference(owner);
    reference["controller"] = true.into();
    let mut all = items(&object["metadata"]["ownerReferences"]).to_vec();
    all.retain(|old| old["uid"] != reference["uid"]);
    all.push(reference);
    object["metadata"]["ownerReferences"] = all.into();
}

/// Whether only finalizers keep the object from being gone.
pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

/// Patches the finalizer in, unless it is there, and updates `object`. Gives whether it wrote.
#[track_caller]
pub fn add_finalizer(object: &mut Value, finalizer: &str) -> Result<bool> {
    set_finalizer(object, finalizer, true)
}

/// Patches the finalizer out, if it is there, and updates `object`. Gives whether it wrote.
#[track_caller]
pub fn remove_finalizer(object: &mut Value, finalizer: &str) -> Result<bool> {
    set_finalizer(object, finalizer, false)
}

#[track_caller]
fn set_finalizer(object: &mut Value, finalizer: &str, wanted: bool) -> Result<bool> {
    let mut all = items(&object["metadata"]["finalizers"]).to_vec();
    if all.iter().any(|name| name == finalizer) == wanted {
        return Ok(false);
    }
    all.retain(|name| name != finalizer);
    if wanted {
        all.push(finalizer.into());
    }
    // The version keeps this from undoing what another controller has just done to the list.
    let version = &object["metadata"]["resourceVersion"];
    let patch = json!({"metadata": {"finalizers": all, "resourceVersion": version}});
    *object = kube::patch(&*object, &patch)?;
    Ok(true)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A time since 1970, as Kubernetes writes it.
pub fn timestamp(time: Duration) -> String {
    let seconds = time.as_secs();
    let is_leap = |year: u64| year.is_multiple_of(if year.is_multiple_of(100) { 400 } else { 4 });
    let mut days = seconds / 86_400;
    let mut year = 1970;
    while days >= 365 + u64::from(is_leap(year)) {
        days -= 365 + u64::from(is_leap(year));
        year += 1;
    }
    let mut month = 1;
    for length in [
        31,
        28 + u64::from(is_leap(year)),
        31,
        30,
        31,
        30,
        31,
        31,
        30,
        31,
        30,
    ] {
        if days < length {
            break;
        }
        days -= length;
        month += 1;
    }
    let [hour, minute, second] = [seconds / 3600 % 24, seconds / 60 % 60, seconds % 60];
    format!(
        "{year}-{month:02}-{:02}T{hour:02}:{minute:02}:{second:02}Z",
        days + 1
    )
}
