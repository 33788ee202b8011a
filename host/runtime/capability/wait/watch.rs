//! The `watch` resource, which follows several objects and tells the plugin of each change once.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{CallState, Options, or_default};
use crate::{
    base::{
        error::{ApiError, CallResult, reason},
        format::{json::JsonText, units::show_duration},
    },
    gate::WatchEvent,
    k8s::{Key, Object, Op, Request, Selectors, Target},
};

/// However short the timeout, the plugin gets the current state, which may take this long.
const FIRST_LOOK: Duration = Duration::from_secs(5);

/// What to watch.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Source {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    #[serde(default)]
    all_namespaces: bool,
    name: Option<String>,
    label_selector: Option<String>,
    field_selector: Option<String>,
}

impl Source {
    pub fn request(self) -> Request {
        let given = |selector: Option<String>| selector.filter(|text| !text.is_empty());
        let selectors = Selectors {
            labels: given(self.label_selector),
            fields: given(self.field_selector),
        };
        let target = Target {
            api_version: self.api_version,
            kind: self.kind,
            namespace: self.namespace,
            all_namespaces: self.all_namespaces,
            name: self.name,
            subresource: None,
        };
        Request::new(Op::Watch { selectors }, target)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Change {
    pub source: u32,
    pub namespace: Option<String>,
    pub name: String,
    pub object: Option<JsonText>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Update {
    Changes(Vec<Change>),
    Assumed,
}

struct OpenWatch {
    /// With the index of each event's source. The lock only makes the stream shareable; it is never
    /// contended.
    events: Mutex<SelectAll<BoxStream<'static, (usize, WatchEvent)>>>,
    /// The version of each object that the plugin was told of, by source. `None` before a source's
    /// first state.
    told: Vec<Option<BTreeMap<Key, u128>>>,
    /// With each object, which counts against a tenant's memory for as long as it is held.
    pending: VecDeque<(Change, Option<Object>)>,
    has_started: bool,
    /// What is watched, for messages.
    subject: String,
    trouble: Option<String>,
}

impl OpenWatch {
    fn note(&mut self, source: usize, key: Key, object: Option<Object>) {
        let told = self.told[source].get_or_insert_default();
        let is_news = match &object {
            Some(object) => {
                told.insert(key.clone(), object.version()) != Some(object.version())
                    || object.version() == 0
            }
            None => told.remove(&key).is_some(),
        };
        if is_news {
            let (namespace, name) = key;
            let json = object.as_ref().map(|object| object.json.clone());
            self.pending.push_back((
                Change {
                    source: source as u32,
                    namespace,
                    name,
                    object: json,
                },
                object,
            ));
        }
    }

    /// Turns a fresh list into the changes that lead to it.
    fn catch_up(&mut self, source: usize, objects: Vec<Object>) {
        let mut vanished = self.told[source].get_or_insert_default().clone();
        for object in objects {
            vanished.remove(&object.key());
            self.note(source, object.key(), Some(object));
        }
        for key in vanished.into_keys() {
            self.note(source, key, None);
        }
    }

    async fn next(&mut self) -> CallResult<Update> {
        loop {
            if self.has_started {
                if let Some((change, _)) = self.pending.pop_front() {
                    return Ok(Update::Changes(vec![change]));
                }
            } else if self.told.iter().all(Option::is_some) {
                self.has_started = true;
                return Ok(Update::Changes(
                    self.pending.drain(..).map(|(change, _)| change).collect(),
                ));
            }
            let event =
                std::future::poll_fn(|context| self.events.lock().poll_next_unpin(context)).await;
            let Some((source, event)) = event else {
                return Ok(Update::Assumed);
            };
            self.trouble = None;
            match event {
                WatchEvent::Failed(fault) => return Err(fault),
                WatchEvent::Trouble(error) => self.trouble = Some(error.message),
                WatchEvent::State(objects) => self.catch_up(source, objects),
                WatchEvent::Unserved => self.catch_up(source, Vec::new()),
                WatchEvent::Changed(object) => self.note(source, object.key(), Some(object)),
                WatchEvent::Deleted(object) => self.note(source, object.key(), None),
            }
        }
    }

    fn timed_out(&self, timeout: Duration) -> ApiError {
        let message = format!(
            "timed out after {} waiting for a change to {}",
            show_duration(timeout),
            self.subject
        );
        let error = ApiError::new(reason::TIMEOUT, message).retryable();
        match &self.trouble {
            Some(trouble) => error.detail("lastSeen", trouble.as_str()),
            None => error,
        }
    }
}

pub(super) async fn open(call: &mut CallState, sources: &str, options: &str) -> CallResult<u32> {
    call.no_options(options)?;
    let sources: Vec<Source> = call.read("sources", sources)?;
    if sources.is_empty() {
        return Err(ApiError::invalid_call("a watch needs a source").into());
    }
    let requests: Vec<_> = sources.into_iter().map(Source::request).collect();
    let entered = call.gate().enter_all(&requests).await?;
    let mut subjects = Vec::new();
    let mut events = SelectAll::new();
    for (source, request) in requests.into_iter().enumerate() {
        subjects.push(request.target.to_string());
        events.push(
            entered
                .watch(request)?
                .map(move |event| (source, event))
                .boxed(),
        );
    }
    Ok(call.handles.insert(OpenWatch {
        told: vec![None; subjects.len()],
        events: Mutex::new(events),
        pending: VecDeque::new(),
        has_started: false,
        subject: subjects.join(", "),
        trouble: None,
    }))
}

pub(super) async fn next(call: &mut CallState, handle: u32, options: &str) -> CallResult<Update> {
    let Options { timeout } = call.options(options)?;
    let timeout = or_default(timeout);
    let Some(watch) = call.handles.get_mut::<OpenWatch>(handle) else {
        return Err(ApiError::invalid_call("the watch has failed").into());
    };
    let limit = if watch.has_started {
        timeout
    } else {
        timeout.max(FIRST_LOOK)
    };
    let Ok(update) = tokio::time::timeout(limit, watch.next()).await else {
        return Err(watch.timed_out(timeout).into());
    };
    match &update {
        Ok(Update::Changes(_)) => {}
        Ok(Update::Assumed) => call
            .client
            .gate()
            .note_assumed(format!("a change to {}", watch.subject)),
        Err(_) => call.handles.remove(handle),
    }
    update
}
