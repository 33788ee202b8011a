//! Waits for one object to reach a goal.

use std::time::Duration;

use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::{sync::watch, time::Instant};

use super::{WatchEvent, diagnosis::Diagnosis, pipeline::Pipeline};
use crate::{
    base::{
        error::{ApiError, CallResult, reason},
        format::{json::JsonText, units::show_duration},
        progress::Event,
    },
    k8s::{
        Request,
        access::{Action, KubeVerb},
        goal::Goal,
        readiness::{self, Readiness},
    },
};

/// However short the timeout, the object gets one look, which may take this long.
const FIRST_LOOK: Duration = Duration::from_secs(5);

/// How often an object that has not changed is judged again. Time passes, and what it depends on is
/// not watched.
const LOOK_AGAIN: Duration = Duration::from_secs(5);

/// The timeout of a shorter wait is not diagnosed.
const SHORTEST_EXPLAINED: Duration = Duration::from_secs(1);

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
        let target = request.target.clone();
        let reporter = &self.context().reporter;
        let latest = watch::Sender::new(None);
        let mut diagnosis = Diagnosis::new(self, &target, goal);
        let result = tokio::select! {
            biased;
            result = Box::pin(self.follow_to(request, goal, timeout, &latest)) => result,
            () = Box::pin(diagnosis.until_hopeless(&latest)) => {
                // The plugin may have no right to know why.
                let message = format!("gave up waiting for {target} {goal}: that cannot happen");
                return Err(ApiError::new(reason::FAILED, message).into());
            }
        };
        let object = latest.send_replace(None);
        let needs_explaining = match &result {
            // A plugin that allows next to no time only wants to know how things stand.
            Err(fault) if fault.is(reason::TIMEOUT) => timeout >= SHORTEST_EXPLAINED,
            Err(fault) => fault.is(reason::FAILED),
            // A Pod that has failed counts as done.
            Ok(_) => {
                matches!(goal, Goal::Ready)
                    && target.group_kind() == ("", "Pod")
                    && object
                        .as_ref()
                        .is_some_and(|pod| pod.parse()["status"]["phase"] == "Failed")
            }
        };
        if needs_explaining && let Some(object) = object {
            Box::pin(diagnosis.look(&object.parse())).await;
        }
        if result.is_ok() {
            reporter.keep_causes(target.to_string(), Vec::new());
        }
        result
    }

    /// The wait itself. It keeps the object as last seen in `latest`.
    async fn follow_to(
        &self,
        request: Request,
        goal: &Goal,
        timeout: Duration,
        latest: &watch::Sender<Option<JsonText>>,
    ) -> CallResult<WaitOutcome> {
        let awaited = format!("{} {goal}", request.target);
        let mut watch = self.watch(request)?;
        let began = Instant::now();
        let mut deadline = began + timeout.max(FIRST_LOOK);
        let mut last_seen = String::from("no answer from the server yet");
        let mut sight = Sight::Nothing;
        loop {
            let mut trouble = None;
            match tokio::time::timeout_at(deadline.min(Instant::now() + LOOK_AGAIN), watch.next())
                .await
            {
                Err(_) if Instant::now() >= deadline => {
                    let message = format!(
                        "timed out after {} waiting for {awaited}\nlast seen: {last_seen}",
                        show_duration(timeout)
                    );
                    let error = ApiError::new(reason::TIMEOUT, message).retryable();
                    return Err(error.detail("lastSeen", last_seen).into());
                }
                Err(_) => {}
                Ok(None) => {
                    self.backend().note_assumed(awaited);
                    return Ok(WaitOutcome::Assumed);
                }
                Ok(Some(WatchEvent::Failed(fault))) => return Err(fault),
                Ok(Some(WatchEvent::Trouble(error))) => trouble = Some(error.message),
                Ok(Some(WatchEvent::Unserved)) => sight = Sight::Unserved,
                Ok(Some(WatchEvent::Deleted(_))) => sight = Sight::Absent,
                Ok(Some(WatchEvent::Changed(object))) => sight = Sight::Present(object.json),
                Ok(Some(WatchEvent::State(mut objects))) => {
                    sight = objects
                        .pop()
                        .map_or(Sight::Absent, |object| Sight::Present(object.json))
                }
            }
            deadline = began + timeout;
            latest.send_replace(match &sight {
                Sight::Present(object) => Some(object.clone()),
                _ => None,
            });
            let readiness = match (trouble, &sight) {
                (Some(trouble), _) => Readiness::Pending(trouble),
                (None, Sight::Nothing) => continue,
                (None, Sight::Unserved) if !goal.is_absence() => {
                    Readiness::Pending("its kind is not served yet".into())
                }
                (None, Sight::Unserved | Sight::Absent) => goal.judge(None),
                (None, Sight::Present(object)) if matches!(goal, Goal::Ready) => {
                    self.readiness(&object.parse()).await
                }
                (None, Sight::Present(object)) => goal.judge(Some(&object.parse())),
            };
            match readiness {
                Readiness::Ready => break,
                Readiness::Idle(why) => {
                    self.context()
                        .reporter
                        .warn(format!("not waiting for {awaited}: {why}"));
                    break;
                }
                Readiness::Failed(why) => {
                    let message = format!("gave up waiting for {awaited}: {why}");
                    return Err(ApiError::new(reason::FAILED, message).into());
                }
                Readiness::Pending(seen) => {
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
        Ok(WaitOutcome::Met(match sight {
            Sight::Present(object) if !goal.is_absence() => Some(object),
            _ => None,
        }))
    }

    /// An object's readiness, with what it depends on. The host reads that, and does without it if
    /// it cannot.
    pub async fn readiness(&self, object: &Value) -> Readiness {
        if let Some(target) = readiness::dependency(object)
            && !self
                .context()
                .grants
                .is_denied(&target.access(Action::Kube(KubeVerb::Get)))
            && let Ok(dependency) = self.as_host().find(Request::get(target.clone())).await
        {
            return readiness::with_dependency(object, &target, dependency.as_ref());
        }
        readiness::of(object)
    }
}

/// What a watch last showed of the object.
enum Sight {
    Nothing,
    Unserved,
    Absent,
    Present(JsonText),
}
