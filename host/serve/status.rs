//! What a tenant sees: status and Events.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{self as core, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::api::ObjectMeta;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{
    Server,
    automation::Summary,
    conditions::{Reason, conditions},
    progress::{Progress, Shown},
    resources::Condition,
};
use crate::{
    base::{
        error::Error,
        format::json,
        progress::{Event, Reporter, printable_lines},
        text::clip,
    },
    k8s::{Request, Target},
};

/// A chatty plugin must not become a stream of status writes.
const PROGRESS_EVERY: Duration = Duration::from_secs(2);
const SAVE_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// Fields of the status to change. `None` leaves one as it is, and an inner null clears it.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Facts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub world: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_run_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_run_at: Option<Option<String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StatusPatch {
    observed_generation: Option<i64>,
    conditions: Vec<Condition>,
    #[serde(flatten)]
    progress: Shown,
    #[serde(flatten)]
    facts: Facts,
}

/// Merges fields into the status of the object with this UID, and gives whether that worked.
pub(super) async fn write(
    server: &Server,
    object: Target,
    uid: &str,
    status: impl Serialize,
) -> bool {
    let patch = json!({"metadata": {"uid": uid}, "status": status});
    let target = Target {
        subresource: Some("status".into()),
        ..object.clone()
    };
    let Err(fault) = server
        .send(Request::patch(target, patch).metadata_only())
        .await
    else {
        return true;
    };
    let namespace = object.namespace.unwrap_or_default();
    let name = object.name.unwrap_or_default();
    tracing::warn!(namespace, name, "{}", Error::from(fault).message());
    false
}

/// The status of one Automation during one attempt.
pub(super) struct StatusWriter {
    server: Arc<Server>,
    automation: Arc<Summary>,
    /// As last set.
    conditions: Mutex<Vec<Condition>>,
    /// The last status, if it could not be written.
    unsaved: Mutex<Option<StatusPatch>>,
    progress: Arc<Mutex<Progress>>,
    progressed: Arc<Notify>,
}

impl StatusWriter {
    pub fn new(server: Arc<Server>, automation: Arc<Summary>, conditions: Vec<Condition>) -> Self {
        Self {
            server,
            automation,
            conditions: Mutex::new(conditions),
            unsaved: Mutex::default(),
            progress: Arc::default(),
            progressed: Arc::default(),
        }
    }

    pub fn into_conditions(self) -> Vec<Condition> {
        self.conditions.into_inner()
    }

    pub fn reporter(&self) -> Reporter {
        let metrics = self.server.metrics.clone();
        let progress = self.progress.clone();
        let progressed = self.progressed.clone();
        Reporter::new(move |event| {
            match &event {
                Event::Reconciled { failure, .. } => metrics.count_reconcile(failure.as_ref()),
                Event::Denied => metrics.count_denied_call(),
                _ => {}
            }
            if progress.lock().note(&event, Instant::now()) {
                progressed.notify_one();
            }
        })
    }

    /// Shows the work's progress while it lasts.
    pub async fn follow<T>(&self, work: impl Future<Output = T>) -> T {
        let result = tokio::select! {
            result = work => result,
            never = self.show_progress() => match never {},
        };
        self.progress.lock().end();
        result
    }

    async fn show_progress(&self) -> std::convert::Infallible {
        let mut shown_health = None;
        loop {
            self.progressed.notified().await;
            // That a controller has begun to watch is told at once.
            let began_watching = shown_health.is_none() && self.progress.lock().health().is_some();
            if !began_watching {
                tokio::time::sleep(PROGRESS_EVERY).await;
            }
            let health = self.progress.lock().health();
            match &health {
                Some(news) if health != shown_health => {
                    self.set(news.reason, &news.message, Facts::default()).await;
                    self.save().await;
                }
                _ => {
                    let shown = self.progress.lock().shown();
                    self.write(&shown).await;
                }
            }
            shown_health = health;
        }
    }

    /// Sets the conditions and further fields. What is news also becomes an Event and a log line.
    pub async fn set(&self, reason: Reason, message: &str, facts: Facts) {
        let generation = self.automation.generation;
        let before = self.conditions.lock().clone();
        let status = StatusPatch {
            observed_generation: generation,
            conditions: conditions(&before, generation, reason, message),
            progress: self.progress.lock().shown(),
            facts,
        };
        let is_news = status.conditions != before;
        self.conditions.lock().clone_from(&status.conditions);
        let is_saved = self.write(&status).await;
        *self.unsaved.lock() = if is_saved { None } else { Some(status) };
        if is_news && reason != Reason::Running {
            let name = reason.name();
            let text = if message.is_empty() { &name } else { message };
            self.announce(&name, text, reason.is_trouble()).await;
        }
    }

    /// For a controller that will not run again.
    pub async fn announce_stranded(&self) {
        let stranded = std::mem::take(&mut self.progress.lock().stranded);
        for message in stranded {
            self.announce("FinalizersStranded", &message, true).await;
        }
    }

    /// Ends once the last status has been written.
    pub async fn save(&self) {
        let Some(status) = self.unsaved.lock().take() else {
            return;
        };
        loop {
            tokio::time::sleep(SAVE_AGAIN_AFTER).await;
            if self.write(&status).await {
                return;
            }
        }
    }

    async fn write(&self, status: impl Serialize) -> bool {
        write(
            &self.server,
            self.automation.target(),
            &self.automation.uid,
            status,
        )
        .await
    }

    /// Tells the platform team in the log, and the tenant in an Event.
    pub async fn announce(&self, reason: &str, message: &str, is_warning: bool) {
        let Summary {
            namespace, name, ..
        } = &*self.automation;
        let message = printable_lines(message);
        if is_warning {
            tracing::warn!(namespace, name, "{}", clip(&message, 4096));
        } else {
            tracing::info!(namespace, name, "{}", clip(&message, 4096));
        }
        let target = self.automation.target();
        let now = Some(Time(Timestamp::now()));
        let event = core::Event {
            metadata: ObjectMeta {
                generate_name: Some("automation-".into()),
                namespace: Some(namespace.clone()),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(target.api_version),
                kind: Some(target.kind),
                namespace: target.namespace,
                name: target.name,
                uid: Some(self.automation.uid.clone()),
                ..ObjectReference::default()
            },
            type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
            reason: Some(reason.into()),
            message: Some(clip(&message, 1024)),
            source: Some(EventSource {
                component: Some("kubehost".into()),
                host: None,
            }),
            count: Some(1),
            first_timestamp: now.clone(),
            last_timestamp: now,
            ..core::Event::default()
        };
        // The log says the same, so a lost Event is no failure.
        let _ = self
            .server
            .send(Request::create(json::value_of(event)).metadata_only())
            .await;
    }
}
