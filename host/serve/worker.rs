//! The life of one Automation: an attempt, a pause, and the next, until something changes.

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{SetOnce, watch};
use tokio_util::sync::CancellationToken;

use super::{
    Server,
    automation::metadata_of,
    conditions::Reason,
    decide::{self, Action, Desired, NEVER, PolicyDependence},
    dependencies::Obstacle,
    inputs::InputsRead,
    metrics::AutomationCharge,
    resources::{Condition, FINALIZER},
    status::{Facts, StatusWriter},
    supervisor::supervise,
    tenant::Tenant,
    wording,
};
use crate::{
    action::{
        Outcome,
        automation::{Address, bad_spec},
    },
    base::{
        error::{Error, ErrorKind, Result},
        share::Charge,
        text::{clip, count},
    },
    k8s::Request,
};

const MOST_OUTPUT_BYTES: usize = 32 << 10;

/// What lasts from one attempt to the next.
struct History {
    /// In a row.
    failures: u32,
    /// As last written. The watch may not have brought them back yet.
    conditions: Vec<Condition>,
    /// Set only before the first attempt, for a task that an earlier leader finished.
    due_after: Option<Duration>,
}

/// Ends when the server stops, or the sender of `updates` is dropped.
pub(super) async fn run(server: Arc<Server>, updates: watch::Receiver<Desired>) {
    let on_death = || {
        let Address { namespace, name } = updates.borrow().automation.address();
        tracing::error!(namespace, name, "its worker died, and starts again");
    };
    let start = || live(server.clone(), updates.clone());
    supervise(start, on_death, &server.session.deadline.stop).await;
}

async fn live(server: Arc<Server>, mut updates: watch::Receiver<Desired>) {
    let mut history = {
        let first = updates.borrow();
        History {
            failures: 0,
            conditions: first.automation.status.conditions.clone(),
            due_after: first.time_until_due(Timestamp::now()),
        }
    };
    let server_stop = &server.session.deadline.stop;
    while !server_stop.is_cancelled() && updates.has_changed().is_ok() {
        let desired = updates.borrow_and_update().clone();
        let conditions = std::mem::take(&mut history.conditions);
        let attempt = Attempt {
            server: &server,
            status: StatusWriter::new(server.clone(), desired.automation.clone(), conditions),
            charge: charge_for(&server, &desired),
            desired,
            dependence: Mutex::new(PolicyDependence::OnAll),
            inputs: SetOnce::new(),
            stop: server_stop.child_token(),
        };
        {
            let mut work = pin!(attempt.act_and_pause(&mut history));
            let is_outdated = tokio::select! {
                () = &mut work => false,
                _ = updates.wait_for(|now| attempt.is_outdated_by(now)) => true,
                () = attempt.input_changed() => true,
            };
            if is_outdated {
                // The run is not dropped, so that it gives its Lease up before the next wants it.
                attempt.stop.cancel();
                work.await;
            }
        }
        let is_removed = updates.has_changed().is_err() || updates.borrow().automation.is_deleted;
        if is_removed {
            attempt.status.announce_stranded().await;
        }
        history.conditions = attempt.status.into_conditions();
    }
}

/// An Automation counts against its namespace's share, whether it runs or not. One that is being
/// deleted does not, so that a full share cannot keep it from uninstalling.
fn charge_for(server: &Server, desired: &Desired) -> Result<AutomationCharge> {
    let automation = &desired.automation;
    let share = server
        .pool
        .share(&automation.namespace, desired.widest_allowance());
    let bytes = if automation.is_deleted {
        0
    } else {
        automation.bytes
    };
    let charge = Charge::of(Some(&share), bytes)?;
    Ok(server.metrics.of_automation(charge, bytes))
}

struct Attempt<'a> {
    server: &'a Server,
    desired: Desired,
    status: StatusWriter,
    /// It is an error if the Automation does not fit, which then does not run.
    charge: Result<AutomationCharge>,
    dependence: Mutex<PolicyDependence>,
    inputs: SetOnce<InputsRead>,
    stop: CancellationToken,
}

impl Attempt<'_> {
    fn is_outdated_by(&self, now: &Desired) -> bool {
        self.desired.is_outdated_by(now, &self.dependence.lock())
    }

    async fn input_changed(&self) {
        let read = self.inputs.wait().await;
        Box::pin(read.changed(&self.status)).await;
    }

    async fn act_and_pause(&self, history: &mut History) {
        let result = match history.due_after.take() {
            Some(pause) => Ok(pause),
            // Boxed, so that a resting worker does not keep the room that a run needs.
            None => Box::pin(self.act()).await,
        };
        let pause = match result {
            _ if self.stop.is_cancelled() => {
                history.failures = 0;
                return;
            }
            Ok(pause) => {
                history.failures = 0;
                *self.dependence.lock() = PolicyDependence::None;
                pause
            }
            Err(error) => {
                history.failures = history.failures.saturating_add(1);
                *self.dependence.lock() = PolicyDependence::OnAll;
                let reason = decide::reason_for(error.kind());
                self.report_failure(reason, &error).await;
                decide::retry_after(reason, history.failures)
            }
        };
        let resting = async {
            self.status.save().await;
            std::future::pending::<()>().await
        };
        self.stop
            .run_until_cancelled(tokio::time::timeout(pause, resting))
            .await;
    }

    /// Gives how long to pause.
    async fn act(&self) -> Result<Duration> {
        let action = self.desired.action();
        if action == Action::Uninstall {
            if let Some(obstacle) = &self.desired.obstacle {
                return self.wait_for(obstacle).await;
            }
            Box::pin(self.uninstall()).await?;
        }
        if matches!(action, Action::Uninstall | Action::LetGo) {
            self.set_finalizer(false).await?;
            return Ok(NEVER);
        }
        self.set_finalizer(self.desired.wants_finalizer()).await?;
        if let Err(past_share) = &self.charge {
            return Err(past_share
                .clone()
                .hint("each Automation of the namespace counts"));
        }
        if action == Action::Suspend {
            self.status
                .set(Reason::Suspended, "spec.suspend is set", Facts::default())
                .await;
            return Ok(NEVER);
        }
        if let Some(obstacle) = &self.desired.obstacle {
            return self.wait_for(obstacle).await;
        }
        self.run().await?;
        Ok(self.desired.interval())
    }

    /// Rests, without a turn, until the fleet tells that the obstacle has changed.
    async fn wait_for(&self, obstacle: &Obstacle) -> Result<Duration> {
        match obstacle {
            Obstacle::Cycle(words) => Err(bad_spec(words)),
            Obstacle::Forbidden(words) => Err(Error::denied(words)),
            Obstacle::Waiting(words) => {
                self.status
                    .set(Reason::Waiting, words, Facts::default())
                    .await;
                Ok(NEVER)
            }
        }
    }

    async fn tenant(&self) -> Result<Tenant<'_>> {
        Tenant::new(
            self.server,
            &self.desired,
            self.status.reporter(),
            self.stop.clone(),
        )
        .await
    }

    async fn run(&self) -> Result<()> {
        let tenant = self.tenant().await?;
        let admitted = Box::pin(tenant.admit(&self.inputs)).await?;
        *self.dependence.lock() = PolicyDependence::OnOne(admitted.policy.revision.clone());
        let plugin = &admitted.run.plugin;
        let is_output_secret = plugin.manifest().permissions.proposes();
        let version = admitted.run.options.files.chart_version();
        let version = version.unwrap_or_else(|| plugin.manifest().version.to_string());
        let facts = Facts {
            version: Some(clip(&version, 100)),
            digest: Some(plugin.digest().into()),
            world: Some(plugin.world().name()),
            policy: Some(admitted.policy.name.clone()),
            outputs: Some(Value::Null),
            ..Facts::default()
        };
        self.status.set(Reason::Running, "", facts).await;

        let began = Instant::now();
        let run = Box::pin(tenant.start(admitted.run, &admitted.policy));
        let result = self.status.follow(run).await;
        drop(admitted.meter);
        if self.stop.is_cancelled() {
            return Err(Error::interrupted());
        }
        self.server
            .metrics
            .count_run(result.is_ok(), began.elapsed());
        match result {
            Ok(outcome) => self.report_success(outcome, is_output_secret).await,
            // To try again soon would only swing the workload to and fro.
            Err(failure) if failure.is_undone => {
                self.report_failure(Reason::RolledBack, &failure.error)
                    .await;
            }
            Err(failure) => return Err(failure.error),
        }
        Ok(())
    }

    async fn uninstall(&self) -> Result<()> {
        let automation = &self.desired.automation;
        self.status
            .set(Reason::Uninstalling, "", Facts::default())
            .await;
        let find = async {
            let tenant = self.tenant().await?;
            let record = tenant.record().await?;
            Ok::<_, Error>(record.map(|record| (tenant, record)))
        };
        let found = match find.await {
            // What never ran a task may have a bad spec, or no right to look for a release.
            Err(error)
                if matches!(error.kind(), ErrorKind::Denied | ErrorKind::Usage)
                    && !automation.ran_a_task() =>
            {
                None
            }
            found => found?,
        };
        let Some((tenant, record)) = found else {
            return Ok(());
        };
        if !decide::installed(automation, &record) {
            let name = &automation.name;
            let message = format!("the release {name:?} stays: this Automation did not install it");
            self.status.announce("ReleaseKept", &message, true).await;
            return Ok(());
        }
        self.status
            .follow(Box::pin(tenant.uninstall(&record)))
            .await
    }

    async fn report_success(&self, outcome: Outcome, is_output_secret: bool) {
        if !outcome.files.is_empty() {
            let message = format!("dropped {}", count(outcome.files.len(), "output file"));
            self.status.announce("FilesDropped", &message, true).await;
        }
        let mut facts = Facts {
            last_run_time: Some(Time(Timestamp::now())),
            last_handled_run_at: Some(self.desired.automation.run_at.clone()),
            ..Facts::default()
        };
        let mut message = "";
        if is_output_secret && !outcome.output.is_null() {
            message = "the output may be secret, so only the release's history has it";
        } else if outcome.output.to_string().len() <= MOST_OUTPUT_BYTES {
            facts.outputs = Some(outcome.output);
        } else {
            message = "the output is larger than 32 KiB, and is not shown";
        }
        self.status.set(Reason::Succeeded, message, facts).await;
    }

    async fn report_failure(&self, reason: Reason, error: &Error) {
        self.server.metrics.count_error(error);
        let facts = Facts {
            last_handled_run_at: Some(self.desired.automation.run_at.clone()),
            ..Facts::default()
        };
        self.status
            .set(reason, &error.worded(wording::as_fields), facts)
            .await;
    }

    async fn set_finalizer(&self, wanted: bool) -> Result<()> {
        let automation = &self.desired.automation;
        if automation.has_finalizer == wanted {
            return Ok(());
        }
        let read = Request::get(automation.target()).metadata_only();
        let Some(current) = self.server.send(read).await? else {
            return Ok(());
        };
        let current = metadata_of(&current);
        let mut finalizers = current.finalizers.unwrap_or_default();
        if finalizers.iter().any(|name| name == FINALIZER) == wanted {
            return Ok(());
        }
        if wanted {
            finalizers.push(FINALIZER.into());
        } else {
            finalizers.retain(|name| name != FINALIZER);
        }
        let metadata = ObjectMeta {
            uid: Some(automation.uid.clone()),
            resource_version: current.resource_version,
            finalizers: Some(finalizers),
            ..ObjectMeta::default()
        };
        let patch = Request::patch(automation.target(), json!({"metadata": metadata}));
        self.server.send(patch.metadata_only()).await?;
        Ok(())
    }
}
