//! What a tenant sees: status and Events.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{Server, log};
use crate::{
    base::{
        format::json::Fields,
        progress::{Event, Level, Reporter, printable_lines},
        text::{clip, timestamp},
    },
    k8s::{Op, Request, Target},
};

const LOG_LINES: usize = 20;
/// A chatty plugin must not become a stream of status writes.
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// The kstatus states, and one for a suspended Automation.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Ready,
    Reconciling,
    Stalled,
    Idle,
}

pub(super) fn conditions(
    before: &Value,
    generation: &Value,
    state: State,
    reason: &str,
    message: &str,
) -> Value {
    let abnormal = [
        (State::Reconciling, "Reconciling"),
        (State::Stalled, "Stalled"),
    ]
    .into_iter()
    .filter(|(other, _)| *other == state);
    let ready = (
        "Ready",
        if state == State::Ready {
            "True"
        } else {
            "False"
        },
    );
    let condition = |(kind, status): (&str, &str)| {
        let same = before
            .items("conditions")
            .iter()
            .find(|old| old["type"] == kind && old["status"] == status);
        let time = same.map_or_else(timestamp, |old| old.text("lastTransitionTime").into());
        let message = clip(&printable_lines(message), 4096);
        json!({"type": kind, "status": status, "reason": reason, "message": message, "observedGeneration": generation, "lastTransitionTime": time})
    };
    std::iter::once(ready)
        .chain(abnormal.map(|(_, kind)| (kind, "True")))
        .map(condition)
        .collect()
}

/// Merges fields into the status of this very object, and gives whether that worked.
pub(super) async fn write(server: &Server, object: &Value, status: Value) -> bool {
    let patch = json!({"metadata": {"uid": object.meta("uid")}, "status": status});
    let target = Target {
        subresource: Some("status".into()),
        ..Target::of(object)
    };
    let written = server.send(Request::new(Op::Patch { patch }, target)).await;
    written
        .map_err(|fault| {
            log(
                Level::Warning,
                crate::base::error::Error::from(fault).message(),
                Some(object),
            )
        })
        .is_ok()
}

/// The status of one Automation during one attempt.
pub(super) struct StatusWriter {
    server: Arc<Server>,
    object: Arc<Value>,
    /// The conditions as last written.
    status: Mutex<Value>,
    /// The last status, if it could not be written.
    unsaved: Mutex<Option<Value>>,
    live: Arc<(Mutex<Live>, Notify)>,
}

#[derive(Default)]
struct Live {
    steps: Vec<String>,
    progress: Option<String>,
    lines: VecDeque<String>,
    began_watching: bool,
}

impl StatusWriter {
    pub fn new(server: Arc<Server>, object: Arc<Value>, status: Value) -> Self {
        Self {
            server,
            object,
            status: Mutex::new(status),
            unsaved: Mutex::default(),
            live: Arc::default(),
        }
    }

    pub fn into_status(self) -> Value {
        self.status.lock().take()
    }

    pub fn reporter(&self) -> Reporter {
        let (shared, metrics) = (self.live.clone(), self.server.metrics.clone());
        Reporter::new(move |event| {
            let (mut live, line) = (shared.0.lock(), event.line(false, |_| None));
            match &event {
                Event::StepBegan(title) => live.steps.push(clip(title, 200)),
                Event::StepEnded { .. } => (_, live.progress) = (live.steps.pop(), None),
                Event::Progress(text) => live.progress = Some(clip(text, 500)),
                Event::Watching => live.began_watching = true,
                Event::Reconciled { failure, .. } => metrics.count_reconcile(failure.as_ref()),
                Event::Denied => metrics.count_denial(),
                Event::PluginLog { .. } | Event::Notice { .. } => {}
            }
            if let Some(line) = line {
                let excess = live.lines.len().saturating_sub(LOG_LINES - 1);
                live.lines.drain(..excess);
                live.lines.push_back(clip(&line, 500));
                shared.1.notify_one();
            }
        })
    }

    fn progress(&self) -> Value {
        let live = self.live.0.lock();
        let step = live
            .steps
            .last()
            .into_iter()
            .chain(&live.progress)
            .cloned()
            .reduce(|step, seen| format!("{step}: {seen}"));
        json!({"currentStep": step, "log": live.lines})
    }

    /// Shows the work's progress while it lasts.
    pub async fn follow<T>(&self, work: impl Future<Output = T>) -> T {
        let show = async {
            loop {
                self.live.1.notified().await;
                if std::mem::take(&mut self.live.0.lock().began_watching) {
                    self.set(State::Ready, "Watching", "", json!({})).await;
                    self.save().await;
                } else {
                    tokio::time::sleep(PROGRESS_EVERY).await;
                    write(&self.server, &self.object, self.progress()).await;
                }
            }
        };
        let result = tokio::select! {
            result = work => result,
            never = show => never,
        };
        self.live.0.lock().progress = None;
        result
    }

    /// Sets the conditions and further fields. An outcome that is news also becomes an Event and a log line.
    pub async fn set(&self, state: State, reason: &str, message: &str, fields: Value) {
        let (generation, before) = (
            &self.object["metadata"]["generation"],
            self.status.lock().clone(),
        );
        let mut status = self.progress();
        status["observedGeneration"] = generation.clone();
        status["conditions"] = conditions(&before, generation, state, reason, message);
        *self.status.lock() = json!({"conditions": status["conditions"]});
        let is_news = status["conditions"] != before["conditions"];
        fields
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| status[key] = value.clone());
        let is_saved = write(&self.server, &self.object, status.clone()).await;
        *self.unsaved.lock() = (!is_saved).then_some(status);
        if is_news && reason != "Running" {
            let is_trouble = state == State::Stalled || reason == "Failed";
            let text = if message.is_empty() { reason } else { message };
            log(
                if is_trouble {
                    Level::Warning
                } else {
                    Level::Info
                },
                &clip(text, 4096),
                Some(&self.object),
            );
            self.event(if is_trouble { "Warning" } else { "Normal" }, reason, text)
                .await;
        }
    }

    /// Ends once the last status has been written.
    pub async fn save(&self) {
        let Some(status) = self.unsaved.lock().take() else {
            return;
        };
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            if write(&self.server, &self.object, status.clone()).await {
                return;
            }
        }
    }

    pub async fn event(&self, kind: &str, reason: &str, message: &str) {
        let (object, now) = (&self.object, timestamp());
        let (namespace, name) = (object.meta("namespace"), object.meta("name"));
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"generateName": "automation-", "namespace": namespace},
            "involvedObject": {"apiVersion": object["apiVersion"], "kind": object["kind"], "namespace": namespace, "name": name, "uid": object.meta("uid")},
            "type": kind,
            "reason": reason,
            "message": clip(&printable_lines(message), 1024),
            "source": {"component": "kubehost"},
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        });
        // The status says the same, so a lost Event is no failure.
        let _ = self.server.send(Request::create(event)).await;
    }
}
