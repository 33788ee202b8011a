//! Waits for one object to reach a goal.

use std::time::Duration;

use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{WatchEvent, pipeline::Pipeline};
use crate::{
    base::{
        error::{ApiError, CallResult, reason},
        format::{json::JsonText, units::show_duration},
        progress::Event,
    },
    k8s::{Request, goal::Goal, readiness::Readiness},
};

/// However short the timeout, the object gets one look, which may take this long.
const FIRST_LOOK: Duration = Duration::from_secs(5);

/// How a wait ended, if it did not fail.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum WaitOutcome {
    /// With the object as last seen, unless it is gone.
    Met(Option<JsonText>),
    /// The backend only pretends, and the wait would have blocked.
    Assumed,
}

impl Pipeline {
    /// `request` is a watch of the object.
    pub async fn wait(
        &self,
        request: Request,
        goal: &Goal,
        timeout: Duration,
    ) -> CallResult<WaitOutcome> {
        let awaited = format!("{} {goal}", request.target);
        let mut watch = self.watch(request)?;
        let began = Instant::now();
        let mut deadline = began + timeout.max(FIRST_LOOK);
        let mut last_seen = String::from("no answer from the server yet");
        loop {
            let Ok(event) = tokio::time::timeout_at(deadline, watch.next()).await else {
                let message = format!(
                    "timed out after {} waiting for {awaited}\nlast seen: {last_seen}",
                    show_duration(timeout)
                );
                let error = ApiError::new(reason::TIMEOUT, message).retryable();
                return Err(error.detail("lastSeen", last_seen).into());
            };
            deadline = began + timeout;
            let Some(event) = event else {
                self.backend().note_assumed(awaited);
                return Ok(WaitOutcome::Assumed);
            };
            match judge(goal, event)? {
                (Readiness::Ready, _) if goal.is_absence() => return Ok(WaitOutcome::Met(None)),
                (Readiness::Ready, object) => return Ok(WaitOutcome::Met(object)),
                (Readiness::Failed(why), _) => {
                    let message = format!("gave up waiting for {awaited}: {why}");
                    return Err(ApiError::new(reason::FAILED, message).into());
                }
                (Readiness::Pending(seen), _) => {
                    // A dry run lists the wait as assumed instead.
                    if seen != last_seen && !self.backend().is_dry_run() {
                        self.context()
                            .reporter
                            .emit(Event::Progress(format!("waiting for {awaited}: {seen}")));
                    }
                    last_seen = seen;
                }
            }
        }
    }
}

/// How near the goal is after an event, and the object that the event showed.
fn judge(goal: &Goal, event: WatchEvent) -> CallResult<(Readiness, Option<JsonText>)> {
    let object = match event {
        WatchEvent::Failed(fault) => return Err(fault),
        WatchEvent::Trouble(error) => return Ok((Readiness::Pending(error.message), None)),
        WatchEvent::Unserved if !goal.is_absence() => {
            return Ok((
                Readiness::Pending("its kind is not served yet".into()),
                None,
            ));
        }
        WatchEvent::Unserved | WatchEvent::Deleted(_) => None,
        WatchEvent::State(mut objects) => objects.pop().map(|object| object.json),
        WatchEvent::Changed(object) => Some(object.json),
    };
    Ok((
        goal.judge(object.as_ref().map(JsonText::parse).as_ref()),
        object,
    ))
}
