//! The `wait` interface.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use serde::{Deserialize, Serialize};

use super::{Capabilities, DEFAULT_WAIT, NoOptions};
use crate::{
    error::{ApiError, CallResult, reason},
    gate::{Key, Object, Op, Request, Seen, Selectors, Target},
    limits::Limit,
    lock::Lock,
    text::{
        json::JsonText,
        units::{Span, show_duration},
    },
    waiting::{self, Goal, Outcome},
};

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
        let Self {
            api_version,
            kind,
            namespace,
            all_namespaces,
            name,
            label_selector,
            field_selector,
        } = self;
        let given = |selector: Option<String>| selector.filter(|text| !text.is_empty());
        let selectors = Selectors {
            labels: given(label_selector),
            fields: given(field_selector),
        };
        Request::new(
            Op::Watch { selectors },
            Target {
                api_version,
                kind,
                namespace,
                all_namespaces,
                name,
                subresource: None,
            },
        )
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Change {
    pub source: u32,
    pub namespace: Option<String>,
    pub name: String,
    pub object: Option<JsonText>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Update {
    Changes(Vec<Change>),
    Assumed,
}

/// An open `watch`.
pub(super) struct Following {
    /// The lock only makes the stream shareable; it is never contended.
    events: Lock<SelectAll<BoxStream<'static, (usize, Seen)>>>,
    /// The version of each object that the plugin was told of, by source. `None` before a source's first state.
    told: Vec<Option<BTreeMap<Key, u128>>>,
    /// With each object, which counts against a tenant's memory for as long as it is held.
    pending: VecDeque<(Change, Option<Object>)>,
    started: bool,
    subject: String,
    trouble: Option<String>,
}

impl Following {
    fn change(&mut self, source: usize, (namespace, name): Key, object: Option<Object>) {
        let told = self.told[source].get_or_insert_default();
        let key = (namespace.clone(), name.clone());
        let is_news = match &object {
            Some(object) => {
                told.insert(key, object.version()) != Some(object.version())
                    || object.version() == 0
            }
            None => told.remove(&key).is_some(),
        };
        if is_news {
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
            self.change(source, object.key(), Some(object));
        }
        vanished
            .into_keys()
            .for_each(|key| self.change(source, key, None));
    }

    async fn next(&mut self) -> CallResult<Update> {
        loop {
            if !self.started && self.told.iter().all(Option::is_some) {
                self.started = true;
                return Ok(Update::Changes(
                    self.pending.drain(..).map(|(change, _)| change).collect(),
                ));
            }
            if let Some((change, _)) = self.pending.pop_front_if(|_| self.started) {
                return Ok(Update::Changes(vec![change]));
            }
            let event =
                std::future::poll_fn(|context| self.events.lock().poll_next_unpin(context)).await;
            self.trouble = None;
            match event {
                None => return Ok(Update::Assumed),
                Some((_, Seen::Failed(fault))) => return Err(fault),
                Some((_, Seen::Trouble(error))) => self.trouble = Some(error.message),
                Some((source, Seen::State(objects))) => self.catch_up(source, objects),
                Some((source, Seen::Unserved)) => self.catch_up(source, Vec::new()),
                Some((source, Seen::Changed(object))) => {
                    self.change(source, object.key(), Some(object))
                }
                Some((source, Seen::Deleted(object))) => self.change(source, object.key(), None),
            }
        }
    }
}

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

pub(super) fn or_default(timeout: Option<Span>) -> Duration {
    timeout.map_or(DEFAULT_WAIT, |span| span.0)
}

impl Capabilities {
    pub(super) async fn until(
        &self,
        request: Request,
        goal: Goal,
        timeout: Option<Span>,
    ) -> CallResult<Outcome> {
        self.writer().enter(&request).await?;
        waiting::until(&self.gate, request, &goal, or_default(timeout)).await
    }

    async fn wait_for(&self, target: Target, goal: Goal, options: &str) -> CallResult<Outcome> {
        self.until(
            waiting::request(target),
            goal,
            self.options::<Options>(options)?.timeout,
        )
        .await
    }

    pub async fn exists(&self, target: Target, options: &str) -> CallResult<Outcome> {
        self.wait_for(target, Goal::Exists, options).await
    }

    pub async fn ready(&self, target: Target, options: &str) -> CallResult<Outcome> {
        self.wait_for(target, Goal::Ready, options).await
    }

    pub async fn field(
        &self,
        target: Target,
        pointer: String,
        value: &str,
        options: &str,
    ) -> CallResult<Outcome> {
        if !pointer.starts_with('/') {
            return Err(ApiError::invalid_call(format!(
                "{pointer:?} is not a JSON pointer such as /status/phase"
            ))
            .into());
        }
        self.wait_for(
            target,
            Goal::Field {
                pointer,
                value: self.parse("the value", value)?,
            },
            options,
        )
        .await
    }

    pub async fn condition(
        &self,
        target: Target,
        kind: String,
        status: String,
        options: &str,
    ) -> CallResult<Outcome> {
        let ConditionOptions { timeout, mention } = self.options(options)?;
        self.until(
            waiting::request(target),
            Goal::Condition {
                kind,
                status,
                mention,
            },
            timeout,
        )
        .await
    }

    pub async fn gone(&self, target: Target, options: &str) -> CallResult<Outcome> {
        let GoneOptions { timeout, uid } = self.options(options)?;
        self.until(waiting::request(target), Goal::Gone(uid), timeout)
            .await
    }

    pub async fn open_watch(&mut self, sources: &str, options: &str) -> CallResult<u32> {
        let NoOptions {} = self.options(options)?;
        let requests: Vec<_> = self
            .read::<Vec<Source>>("sources", sources)?
            .into_iter()
            .map(Source::request)
            .collect();
        self.gate.limits().check(Limit::Watches, requests.len())?;
        requests
            .iter()
            .try_for_each(|request| self.gate.check(request, None))?;
        self.writer()
            .enter(
                requests
                    .first()
                    .ok_or_else(|| ApiError::invalid_call("a watch needs a source"))?,
            )
            .await?;
        let subject = requests
            .iter()
            .map(|request| request.target.to_string())
            .collect::<Vec<_>>()
            .join(", ");
        let mut events = SelectAll::new();
        for (source, request) in requests.into_iter().enumerate() {
            events.push(
                self.gate
                    .watch(request)?
                    .map(move |seen| (source, seen))
                    .boxed(),
            );
        }
        let (told, handle) = (vec![None; events.len()], self.next_handle());
        let following = Following {
            events: Lock::new(events),
            told,
            pending: VecDeque::new(),
            started: false,
            subject,
            trouble: None,
        };
        self.watches.insert(handle, following);
        Ok(handle)
    }

    pub async fn next_update(&mut self, handle: u32, options: &str) -> CallResult<Update> {
        let timeout = or_default(self.options::<Options>(options)?.timeout);
        let watch = self
            .watches
            .get_mut(&handle)
            .ok_or_else(|| ApiError::invalid_call("the watch has failed"))?;
        // However short the timeout, the plugin gets the current state.
        let limit = if watch.started {
            timeout
        } else {
            timeout.max(Duration::from_secs(5))
        };
        let Ok(update) = tokio::time::timeout(limit, watch.next()).await else {
            let message = format!(
                "timed out after {} waiting for a change to {}",
                show_duration(timeout),
                watch.subject
            );
            let error = ApiError::new(reason::TIMEOUT, message).retryable();
            return Err(watch
                .trouble
                .iter()
                .fold(error, |error, trouble| {
                    error.detail("lastSeen", trouble.as_str())
                })
                .into());
        };
        match (&update, self.gate.pretence()) {
            (Ok(Update::Assumed), Some(pretence)) => {
                pretence.assume(format!("a change to {}", watch.subject))
            }
            (Err(_), _) => self.drop_handle(handle),
            _ => {}
        }
        update
    }
}
