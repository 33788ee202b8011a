//! The life of one Automation.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{
    Server,
    admission::Tenant,
    resources::{Automation, FINALIZER, RUN_AT, TenantPolicy},
    status::{State, StatusWriter},
};
use crate::{
    action::Session,
    base::{
        error::{Error, ErrorKind, Result},
        format::json::Fields,
        text::{count, timestamp},
    },
    k8s::{Op, Request, Target},
};

const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);
const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const MOST_OUTPUT_BYTES: usize = 32 << 10;

/// An Automation, and what applies to it.
#[derive(Clone)]
pub(super) struct Desired {
    pub automation: Arc<Value>,
    pub policies: Vec<Arc<TenantPolicy>>,
    /// Whether its namespace is being deleted.
    pub namespace_terminating: bool,
}

impl Desired {
    /// What asks for a new run when it changes.
    fn trigger(&self) -> (&Value, &Value, &str, bool) {
        let metadata = &self.automation["metadata"];
        (
            &metadata["generation"],
            self.run_at(),
            self.automation.meta("deletionTimestamp"),
            self.namespace_terminating,
        )
    }

    fn run_at(&self) -> &Value {
        &self.automation["metadata"]["annotations"][RUN_AT]
    }

    fn revisions(&self) -> Vec<&str> {
        self.policies
            .iter()
            .map(|policy| policy.revision.as_str())
            .collect()
    }

    fn interval(&self) -> Duration {
        Automation::parse(&self.automation)
            .ok()
            .and_then(|spec| spec.interval)
            .map_or(NEVER, |span| span.0.max(SHORTEST_INTERVAL))
    }

    /// If an earlier leader finished this very task, how long until it is due again.
    fn rest(&self) -> Option<Duration> {
        let (status, metadata) = (&self.automation["status"], &self.automation["metadata"]);
        let is_ready = status
            .items("conditions")
            .iter()
            .any(|condition| condition["type"] == "Ready" && condition["status"] == "True");
        let is_current = status["observedGeneration"] == metadata["generation"]
            && status["lastHandledRunAt"] == *self.run_at();
        let ended: jiff::Timestamp = status
            .text("lastRunTime")
            .parse()
            .ok()
            .filter(|_| is_ready && is_current && status["world"] == "task")?;
        Some(
            self.interval().saturating_sub(
                jiff::Timestamp::now()
                    .duration_since(ended)
                    .try_into()
                    .unwrap_or_default(),
            ),
        )
    }
}

/// What the policies must still be like for the present state to stand.
#[derive(Clone)]
enum Basis {
    /// Waiting for, or after, a refusal: any change may help.
    Undecided,
    Running(String),
    Settled,
}

struct Worker {
    server: Arc<Server>,
    desired: Desired,
    board: StatusWriter,
    basis: Mutex<Basis>,
}

pub(super) async fn run(server: Arc<Server>, mut updates: watch::Receiver<Desired>) {
    let (first, mut failures) = (updates.borrow().clone(), 0_u32);
    let (mut rest, mut status) = (
        first.rest().filter(|_| first.trigger().2.is_empty()),
        first.automation["status"].clone(),
    );
    drop(first);
    while !server.session.deadline.stop.is_cancelled() && updates.has_changed().is_ok() {
        let desired = updates.borrow_and_update().clone();
        let board = StatusWriter::new(server.clone(), desired.automation.clone(), status);
        let worker = Worker {
            server: server.clone(),
            desired,
            board,
            basis: Mutex::new(Basis::Undecided),
        };
        let stop = server.session.deadline.stop.child_token();
        {
            let mut cycle = pin!(async {
                let result = match rest.take() {
                    Some(pause) => Ok(pause),
                    None => {
                        Box::pin(worker.act(Session {
                            deadline: crate::base::deadline::Deadline::starting_now(
                                None,
                                stop.clone(),
                            ),
                            reporter: worker.board.reporter(),
                            ..server.session.clone()
                        }))
                        .await
                    }
                };
                *worker.basis.lock() = if result.is_ok() {
                    Basis::Settled
                } else {
                    Basis::Undecided
                };
                failures = if result.is_ok() || stop.is_cancelled() {
                    0
                } else {
                    failures + 1
                };
                let pause = match result {
                    Err(_) if stop.is_cancelled() => return,
                    Err(error) => worker.report_failure(&error, failures).await,
                    Ok(pause) => pause,
                };
                let saving = async {
                    worker.board.save().await;
                    std::future::pending::<()>().await
                };
                stop.run_until_cancelled(tokio::time::timeout(pause, saving))
                    .await;
            });
            let is_outdated = tokio::select! {
                () = &mut cycle => false,
                _ = updates.wait_for(|now| worker.is_outdated_by(now)) => true,
            };
            if is_outdated {
                // The run is not dropped, so that it gives its Lease up before the next one wants it.
                stop.cancel();
                cycle.await;
            }
        }
        status = worker.board.into_status();
    }
}

impl Worker {
    fn is_outdated_by(&self, now: &Desired) -> bool {
        now.trigger() != self.desired.trigger()
            || match &*self.basis.lock() {
                Basis::Undecided => now.revisions() != self.desired.revisions(),
                Basis::Running(revision) => !now.revisions().contains(&revision.as_str()),
                Basis::Settled => false,
            }
    }

    /// Gives how long to rest.
    async fn act(&self, session: Session) -> Result<Duration> {
        let (object, stop) = (&self.desired.automation, session.deadline.stop.clone());
        // Nothing can be created in a namespace that is being deleted, not even a Lease, so nothing is tried.
        let wants_uninstall =
            object["spec"]["deletionPolicy"] == "Delete" && !self.desired.namespace_terminating;
        if !object.meta("deletionTimestamp").is_empty() || self.desired.namespace_terminating {
            if wants_uninstall
                && object["metadata"]
                    .items("finalizers")
                    .contains(&FINALIZER.into())
            {
                self.board
                    .set(State::Reconciling, "Uninstalling", "", json!({}))
                    .await;
                self.board
                    .follow(
                        Tenant::new(&self.server, &self.desired, session)
                            .await?
                            .uninstall(),
                    )
                    .await?;
            }
            return self.set_finalizer(false).await.map(|()| NEVER);
        }
        self.set_finalizer(wants_uninstall).await?;
        if object["spec"]["suspend"] == true {
            self.board
                .set(State::Idle, "Suspended", "spec.suspend is set", json!({}))
                .await;
            return Ok(NEVER);
        }
        let tenant = Tenant::new(&self.server, &self.desired, session).await?;
        let ((run, _charge), policy) = tenant.admit().await?;
        drop(tenant);
        *self.basis.lock() = Basis::Running(policy.revision.clone());
        let facts = json!({"digest": run.plugin.digest(), "world": run.plugin.world().name(), "policy": policy.name, "outputs": null, "log": null});
        self.board
            .set(State::Reconciling, "Running", "", facts)
            .await;

        let began = Instant::now();
        let result = self.board.follow(run.start()).await;
        if stop.is_cancelled() {
            return Ok(Duration::ZERO);
        }
        self.server
            .metrics
            .count_run(result.is_ok(), began.elapsed());
        let outcome = result?;
        if !outcome.files.is_empty() {
            self.board
                .event(
                    "Warning",
                    "FilesDropped",
                    &format!("dropped {}", count(outcome.files.len(), "output file")),
                )
                .await;
        }
        let fits = outcome.output.to_string().len() <= MOST_OUTPUT_BYTES;
        let message = if fits {
            ""
        } else {
            "the output is larger than 32 KiB, and is not shown"
        };
        let facts = json!({"outputs": fits.then_some(outcome.output), "lastRunTime": timestamp(), "lastHandledRunAt": self.desired.run_at()});
        self.board
            .set(State::Ready, "Succeeded", message, facts)
            .await;
        Ok(self.desired.interval())
    }

    /// Gives how long to wait. Even a stalled Automation is tried again, since RBAC or a Secret may have been mended.
    async fn report_failure(&self, error: &Error, failures: u32) -> Duration {
        let (state, reason, first_pause) = match error.kind() {
            ErrorKind::Usage => (State::Stalled, "Invalid", 5),
            ErrorKind::Denied => (State::Stalled, "Denied", 5),
            ErrorKind::Limit => (State::Stalled, "LimitReached", 5),
            _ => (State::Reconciling, "Failed", 1),
        };
        self.server.metrics.count_error(error);
        self.board
            .set(
                state,
                reason,
                error.message(),
                json!({"lastHandledRunAt": self.desired.run_at()}),
            )
            .await;
        Duration::from_secs((first_pause << failures.saturating_sub(1).min(9)).min(300))
    }

    async fn set_finalizer(&self, present: bool) -> Result<()> {
        let target = Target::of(&self.desired.automation);
        let has = |object: &Value| {
            object["metadata"]
                .items("finalizers")
                .contains(&FINALIZER.into())
        };
        if has(&self.desired.automation) == present {
            return Ok(());
        }
        let current = self
            .server
            .send(Request::new(Op::Get, target.clone()))
            .await?;
        let Some(current) = current.filter(|current| has(current) != present) else {
            return Ok(());
        };
        let mut finalizers = current["metadata"].items("finalizers").to_vec();
        finalizers.retain(|finalizer| finalizer != FINALIZER);
        finalizers.extend(present.then(|| FINALIZER.into()));
        let metadata = json!({"uid": self.desired.automation.meta("uid"), "resourceVersion": current.meta("resourceVersion"), "finalizers": finalizers});
        self.server
            .send(Request::new(
                Op::Patch {
                    patch: json!({"metadata": metadata}),
                },
                target,
            ))
            .await?;
        Ok(())
    }
}
