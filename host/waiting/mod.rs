//! Waits for one object to reach a goal.

pub(crate) mod readiness;

use std::time::Duration;

use futures::StreamExt;
use serde_json::Value;

use crate::{
    error::{ApiError, CallResult, reason},
    gate::{Gate, Op, Request, Seen, Selectors, Target},
    progress::Event,
    text::{
        clip,
        json::{Fields, JsonText},
        units::show_duration,
    },
};
use readiness::Readiness;

pub(crate) enum Goal {
    Exists,
    /// The object exists, and has this key in its `data`.
    HasKey(String),
    Condition {
        kind: String,
        status: String,
        mention: Vec<String>,
    },
    Field {
        pointer: String,
        value: Value,
    },
    Ready,
    /// The object is absent, or is not the one with this UID.
    Gone(Option<String>),
}

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Outcome {
    Met(Option<JsonText>),
    Assumed,
}

pub(crate) fn request(target: Target) -> Request {
    Request::new(
        Op::Watch {
            selectors: Selectors::default(),
        },
        target,
    )
}

impl Goal {
    fn describe(&self) -> String {
        match self {
            Self::Exists => "to exist".into(),
            Self::HasKey(key) => format!("to have the key {key:?}"),
            Self::Condition { kind, status, .. } if status == "True" => format!("to be {kind}"),
            Self::Condition { kind, status, .. } => format!("to have {kind}={status}"),
            Self::Field { pointer, value } => format!("to have {value} at {pointer}"),
            Self::Ready => "to be ready".into(),
            Self::Gone(_) => "to be gone".into(),
        }
    }

    fn judge(&self, object: Option<&Value>) -> Readiness {
        let pending = |met: bool, seen: String| {
            if met {
                Readiness::Ready
            } else {
                Readiness::Pending(seen)
            }
        };
        let Some(object) = object else {
            return pending(matches!(self, Self::Gone(_)), "it does not exist".into());
        };
        match self {
            Self::Exists => Readiness::Ready,
            Self::HasKey(key) => pending(
                object["data"].get(key).is_some(),
                "it has no such key".into(),
            ),
            Self::Ready => readiness::of(object),
            Self::Field { pointer, value } => {
                let found = object.pointer(pointer).unwrap_or(&Value::Null);
                pending(
                    found == value,
                    format!("{pointer} is {}", clip(&found.to_string(), 200)),
                )
            }
            Self::Condition {
                kind,
                status,
                mention,
            } => {
                let found = readiness::condition(object, kind);
                let met = found.is_some_and(|found| {
                    found["status"] == **status && !readiness::is_stale(object, found)
                });
                let own = found.map_or_else(
                    || format!("no {kind} condition yet"),
                    |found| readiness::show(object, found),
                );
                let others = mention.iter().filter_map(|kind| {
                    Some(readiness::show(object, readiness::condition(object, kind)?))
                });
                pending(
                    met,
                    std::iter::once(own)
                        .chain(others)
                        .collect::<Vec<_>>()
                        .join("; "),
                )
            }
            Self::Gone(uid) => {
                let finalizers = object["metadata"]
                    .items("finalizers")
                    .iter()
                    .chain(object["spec"].items("finalizers"));
                let finalizers: Vec<_> = finalizers.filter_map(Value::as_str).collect();
                let seen = match (object.meta("deletionTimestamp"), finalizers.join(", ")) {
                    ("", _) => "it exists, and is not being deleted".into(),
                    (_, names) if names.is_empty() => "it is being deleted".into(),
                    (_, names) => format!("its deletion is held by the finalizer {names}"),
                };
                pending(
                    uid.as_ref().is_some_and(|uid| uid != object.meta("uid")),
                    seen,
                )
            }
        }
    }
}

pub(crate) async fn until(
    gate: &Gate,
    request: Request,
    goal: &Goal,
    timeout: Duration,
) -> CallResult<Outcome> {
    let awaited = format!("{} {}", request.target, goal.describe());

    let mut watch = gate.watch(request)?;
    let (mut deadline, mut last_seen) = (None, String::from("no answer from the server yet"));
    let began = tokio::time::Instant::now();
    loop {
        // However short the timeout, the object gets one look.
        let limit = deadline.unwrap_or(began + timeout.max(Duration::from_secs(5)));
        let Ok(seen) = tokio::time::timeout_at(limit, watch.next()).await else {
            let message = format!(
                "timed out after {} waiting for {awaited}\nlast seen: {last_seen}",
                show_duration(timeout)
            );
            return Err(ApiError::new(reason::TIMEOUT, message)
                .retryable()
                .detail("lastSeen", last_seen)
                .into());
        };
        deadline = Some(began + timeout);
        let judge = |object: Option<JsonText>| {
            (
                goal.judge(object.as_ref().map(JsonText::parse).as_ref()),
                object,
            )
        };
        let (verdict, object) = match seen {
            None => {
                gate.pretence()
                    .inspect(|pretence| pretence.assume(awaited.clone()));
                return Ok(Outcome::Assumed);
            }
            Some(Seen::Failed(fault)) => return Err(fault),
            Some(Seen::State(mut objects)) => judge(objects.pop().map(|object| object.json)),
            Some(Seen::Changed(object)) => judge(Some(object.json)),
            Some(Seen::Unserved) if !matches!(goal, Goal::Gone(_)) => (
                Readiness::Pending("its kind is not served yet".into()),
                None,
            ),
            Some(Seen::Deleted(_) | Seen::Unserved) => judge(None),
            Some(Seen::Trouble(error)) => (Readiness::Pending(error.message), None),
        };
        match verdict {
            Readiness::Ready => {
                return Ok(Outcome::Met(
                    object.filter(|_| !matches!(goal, Goal::Gone(_))),
                ));
            }
            Readiness::Failed(why) => {
                return Err(ApiError::new(
                    reason::FAILED,
                    format!("gave up waiting for {awaited}: {why}"),
                )
                .into());
            }
            Readiness::Pending(seen) if seen != last_seen && gate.pretence().is_none() => {
                gate.reporter()
                    .emit(Event::Progress(format!("waiting for {awaited}: {seen}")));
                last_seen = seen;
            }
            Readiness::Pending(_) => {}
        }
    }
}
