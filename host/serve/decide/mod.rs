//! What a worker does next, and when. Nothing here talks to the cluster.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    automation::Summary,
    conditions::Reason,
    dependencies::Obstacle,
    policy::{DEFAULT_ALLOWANCE, TenantPolicy},
    resources::DeletionPolicy,
};
use crate::{
    base::{error::ErrorKind, share::Allowance},
    release::{Record, record::Installer},
};

pub(super) const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// An Automation, and what applies to it.
#[derive(Clone)]
pub(super) struct Desired {
    pub automation: Arc<Summary>,
    /// Those that select its namespace, in the order of their names.
    pub policies: Vec<Arc<TenantPolicy>>,
    pub namespace_terminating: bool,
    /// What keeps it from its next run or, once it is deleted, from its uninstall.
    pub obstacle: Option<Obstacle>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Action {
    Run,
    Suspend,
    /// Uninstall, and then remove the finalizer.
    Uninstall,
    /// Only remove the finalizer.
    LetGo,
}

/// What the policies must still be like for a worker's present state to stand.
#[derive(Clone)]
pub(super) enum PolicyDependence {
    /// Waiting for, or after, a refusal: any change may help.
    OnAll,
    /// Running under the policy with this revision.
    OnOne(String),
    None,
}

impl Desired {
    pub fn action(&self) -> Action {
        let automation = &self.automation;
        // Nothing can be created in a namespace that is being deleted, not even a Lease.
        if self.namespace_terminating {
            return Action::LetGo;
        }
        if automation.is_deleted {
            return if automation.has_finalizer && self.wants_finalizer() {
                Action::Uninstall
            } else {
                Action::LetGo
            };
        }
        if automation.controls.is_some_and(|controls| controls.suspend) {
            Action::Suspend
        } else {
            Action::Run
        }
    }

    /// A malformed spec leaves the finalizer as it is.
    pub fn wants_finalizer(&self) -> bool {
        match self.automation.controls {
            Some(controls) => controls.deletion_policy == DeletionPolicy::Delete,
            None => self.automation.has_finalizer,
        }
    }

    /// Whether what a worker does for `self` must give way to `now`.
    pub fn is_outdated_by(&self, now: &Self, dependence: &PolicyDependence) -> bool {
        let is_triggered = self.automation.generation != now.automation.generation
            || self.automation.run_at != now.automation.run_at
            || self.automation.is_deleted != now.automation.is_deleted
            || self.namespace_terminating != now.namespace_terminating
            // A dependency that stops being ready does not end a run that has begun.
            || (self.obstacle.is_some() && self.obstacle != now.obstacle);
        is_triggered
            || match dependence {
                PolicyDependence::OnAll => !self.revisions().eq(now.revisions()),
                PolicyDependence::OnOne(used) => !now.revisions().any(|revision| revision == used),
                PolicyDependence::None => false,
            }
    }

    fn revisions(&self) -> impl Iterator<Item = &String> {
        self.policies.iter().map(|policy| &policy.revision)
    }

    /// For what is held before a policy is chosen: the allowance with the most memory.
    pub fn widest_allowance(&self) -> Allowance {
        let allowances = self.policies.iter().map(|policy| policy.allowance);
        allowances
            .max_by_key(|allowance| allowance.memory)
            .unwrap_or(DEFAULT_ALLOWANCE)
    }

    /// How long after a success it runs again.
    pub fn interval(&self) -> Duration {
        self.automation
            .controls
            .and_then(|controls| controls.interval)
            .unwrap_or(NEVER)
    }

    /// If an earlier leader finished this very task, how long until it is due again.
    pub fn time_until_due(&self, now: Timestamp) -> Option<Duration> {
        let automation = &self.automation;
        let status = &automation.status;
        let is_finished = self.action() == Action::Run
            && automation.ran_a_task()
            && automation.is_ready()
            && self.obstacle.is_none()
            // They may have changed while nobody was watching.
            && !automation.has_input_sources
            && status.last_handled_run_at == automation.run_at;
        if !is_finished {
            return None;
        }
        let since = now.duration_since(status.last_run_time.as_ref()?.0);
        Some(
            self.interval()
                .saturating_sub(since.try_into().unwrap_or_default()),
        )
    }
}

pub(super) fn reason_for(failure: ErrorKind) -> Reason {
    match failure {
        ErrorKind::Usage => Reason::Invalid,
        ErrorKind::Denied => Reason::Denied,
        ErrorKind::Limit => Reason::LimitReached,
        ErrorKind::Failed | ErrorKind::Interrupted => Reason::Failed,
    }
}

/// Even a stalled Automation is tried again, since RBAC or a Secret may have been mended.
pub(super) fn retry_after(reason: Reason, failures: u32) -> Duration {
    let first = Duration::from_secs(if reason == Reason::Failed { 1 } else { 5 });
    let doublings = failures.saturating_sub(1).min(9);
    (first * (1 << doublings)).min(LONGEST_RETRY)
}

/// Whether the release of this name is the Automation's own, and so may be uninstalled with it.
pub(super) fn installed(automation: &Summary, record: &Record) -> bool {
    match &record.installer {
        Some(Installer::Automation(uid)) => *uid == automation.uid,
        Some(Installer::User) => false,
        // Release 1.0.0 did not record who installed. Then the status has to bear it out.
        None => {
            let success = record.last_success.as_ref();
            let time = success.map_or(&record.last_run.time, |success| &success.time);
            let Ok(time) = time.parse::<Timestamp>() else {
                return false;
            };
            match (&automation.status.last_run_time, success) {
                (Some(reported), Some(_)) => automation.created <= time && time <= reported.0,
                _ => {
                    automation.created <= time
                        && automation.status.digest.as_ref() == Some(&record.plugin.digest)
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
