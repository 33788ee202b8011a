//! Waits for objects. In a dry run, a wait that would block ends at once with `None`.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, from_str, json};

use crate::{
    Error, Reason, Ref, Result,
    bindings::{types::Outcome, wait as host},
    context,
    kube::Query,
    object::{millis, options},
    report,
};

/// How long a wait lasts unless it is told otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// Waits up to 20 minutes for a condition to be `True`.
#[track_caller]
pub fn condition(target: impl Into<Ref>, kind: &str) -> Result<Option<Value>> {
    up_to(DEFAULT_TIMEOUT).condition(target, kind)
}

/// Waits up to 20 minutes for an object to be ready by the kstatus rules.
#[track_caller]
pub fn ready(target: impl Into<Ref>) -> Result<Option<Value>> {
    up_to(DEFAULT_TIMEOUT).ready(target)
}

/// Starts a wait with its own timeout.
pub fn up_to(timeout: Duration) -> Wait {
    Wait {
        timeout,
        mention: None,
    }
}

/// A wait that has yet to be told what for.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    timeout: Duration,
    mention: Option<&'static [&'static str]>,
}

pub(crate) fn seen(outcome: Outcome) -> Result<Option<Value>> {
    let Outcome::Met(Some(object)) = outcome else {
        return Ok(None);
    };
    Ok(Some(from_str(&object)?))
}

impl Wait {
    fn options(self) -> String {
        options(json!({"timeout": millis(self.timeout)}))
    }

    /// Also shows these conditions when [`Wait::condition`] says what it last saw.
    pub fn mention(self, conditions: &'static [&'static str]) -> Self {
        Self {
            mention: Some(conditions),
            ..self
        }
    }

    /// Until the object exists.
    #[track_caller]
    pub fn exists(self, target: impl Into<Ref>) -> Result<Option<Value>> {
        seen(host::exists(&Ref::raw(target), &self.options())?)
    }

    /// Until a condition of the object's current generation is `True`.
    #[track_caller]
    pub fn condition(self, target: impl Into<Ref>, kind: &str) -> Result<Option<Value>> {
        seen(host::condition(
            &Ref::raw(target),
            kind,
            "True",
            &options(json!({"timeout": millis(self.timeout), "mention": self.mention})),
        )?)
    }

    /// Until the field at a JSON pointer has this value.
    #[track_caller]
    pub fn field(
        self,
        target: impl Into<Ref>,
        pointer: &str,
        value: impl Into<Value>,
    ) -> Result<Option<Value>> {
        seen(host::field(
            &Ref::raw(target),
            pointer,
            &value.into().to_string(),
            &self.options(),
        )?)
    }

    /// Until the object is ready by the kstatus rules.
    #[track_caller]
    pub fn ready(self, target: impl Into<Ref>) -> Result<Option<Value>> {
        seen(host::ready(&Ref::raw(target), &self.options())?)
    }

    /// Until the object is absent.
    #[track_caller]
    pub fn gone(self, target: impl Into<Ref>) -> Result<()> {
        Ok(host::gone(&Ref::raw(target), &self.options()).map(drop)?)
    }

    /// Until this very object is absent, even if another takes its name.
    #[track_caller]
    pub fn gone_exactly(self, object: &Value) -> Result<()> {
        let given =
            options(json!({"timeout": millis(self.timeout), "uid": object["metadata"]["uid"]}));
        Ok(host::gone(&Ref::raw(object), &given).map(drop)?)
    }
}

/// What a closure makes of the watched objects.
#[derive(Debug, PartialEq)]
pub enum Check<T> {
    /// The wait is over.
    Done(T),
    /// Not yet, and this is why.
    Pending(String),
}

/// Follows several objects, for waits with a closure.
pub struct Watch {
    watch: host::Watch,
    /// By source, then namespace and name.
    objects: BTreeMap<(u32, Option<String>, String), Value>,
    started: bool,
}

impl From<&Ref> for Query {
    /// For a watch of this one object.
    fn from(target: &Ref) -> Self {
        Self(json!({
            "apiVersion": target.api_version,
            "kind": target.kind,
            "namespace": target.namespace,
            "name": target.name,
        }))
    }
}

impl Watch {
    /// Starts to watch. Sources are numbered from zero in this order.
    #[track_caller]
    pub fn open(sources: impl IntoIterator<Item = Query>) -> Result<Self> {
        let sources: Value = sources.into_iter().map(|query| query.0).collect();
        Ok(Self {
            watch: host::Watch::open(&sources.to_string(), "")?,
            objects: BTreeMap::new(),
            started: false,
        })
    }

    /// The objects that one source sees now.
    pub fn objects(&self, source: u32) -> impl Iterator<Item = &Value> {
        self.objects
            .iter()
            .filter(move |((seen_by, ..), _)| *seen_by == source)
            .map(|(_, object)| object)
    }

    /// Calls `check` now and after each change, until it is done. `what` completes "waiting for".
    #[track_caller]
    pub fn until<T>(
        &mut self,
        what: &str,
        timeout: Duration,
        check: impl FnMut(&Self) -> Result<Check<T>>,
    ) -> Result<Option<T>> {
        self.poll(what, timeout, timeout, check)
    }

    /// As [`Watch::until`], and also calls `check` whenever nothing has changed for `period`.
    #[track_caller]
    pub fn poll<T>(
        &mut self,
        what: &str,
        timeout: Duration,
        period: Duration,
        mut check: impl FnMut(&Self) -> Result<Check<T>>,
    ) -> Result<Option<T>> {
        let deadline = context::now().saturating_add(timeout);
        let mut last_seen = String::from("no answer from the server yet");
        loop {
            if self.started {
                match check(self)? {
                    Check::Done(value) => return Ok(Some(value)),
                    Check::Pending(why) if why == last_seen => {}
                    Check::Pending(why) => {
                        report::progress(format!("waiting for {what}: {why}"));
                        last_seen = why;
                    }
                }
            }
            let left = deadline.saturating_sub(context::now());
            let update = self.watch.next(&up_to(left.min(period)).options());
            let update = match update {
                Ok(update) => Ok(update),
                Err(error) => Err(Error::from(error)),
            };
            match update {
                Ok(host::Update::Assumed) => return Ok(None),
                Ok(host::Update::Changes(changes)) => self.take_in(changes)?,
                Err(error) if !error.has(Reason::Timeout) => return Err(error),
                Err(_) if left > period => {}
                Err(error) => return Err(timed_out(error, what, timeout, &last_seen)),
            }
        }
    }

    fn take_in(&mut self, changes: Vec<host::Change>) -> Result<()> {
        self.started = true;
        for change in changes {
            let key = (change.source, change.namespace, change.name);
            match change.object {
                Some(object) => self.objects.insert(key, from_str(&object)?),
                None => self.objects.remove(&key),
            };
        }
        Ok(())
    }
}

/// Rewords the host's timeout, which knows only that nothing changed.
fn timed_out(error: Error, what: &str, timeout: Duration, last_seen: &str) -> Error {
    let timeout = show(timeout);
    let mut message =
        format!("timed out after {timeout} waiting for {what}\nlast seen: {last_seen}");
    if let Some(trouble) = error.details["lastSeen"].as_str() {
        message.push_str(&format!("\nlast error: {trouble}"));
    }
    Error {
        message,
        details: json!({"lastSeen": last_seen}),
        ..error
    }
}

fn show(duration: Duration) -> String {
    match duration.as_millis() {
        millis if millis % 60_000 == 0 => format!("{}m", millis / 60_000),
        millis if millis % 1000 == 0 => format!("{}s", millis / 1000),
        millis => format!("{millis}ms"),
    }
}
