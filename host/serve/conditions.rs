//! The states of an Automation or a policy, as conditions that kstatus reads.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::resources::Condition;
use crate::base::{progress::printable_lines, text::clip};

const READY: &str = "Ready";
const RECONCILING: &str = "Reconciling";
const STALLED: &str = "Stalled";
const TRUE: &str = "True";
const FALSE: &str = "False";
const MOST_MESSAGE_BYTES: usize = 4096;

/// Its name is the `reason` of the conditions and of the Event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reason {
    Valid,
    Succeeded,
    Watching,
    Suspended,
    Running,
    Uninstalling,
    /// For another Automation.
    Waiting,
    Failed,
    /// The run failed, and what it changed has been undone.
    RolledBack,
    ReconcileFailed,
    Invalid,
    Denied,
    LimitReached,
}

impl Reason {
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// The one condition that is true.
    fn condition(self) -> Option<&'static str> {
        match self {
            Self::Valid | Self::Succeeded | Self::Watching => Some(READY),
            Self::Running
            | Self::Uninstalling
            | Self::Waiting
            | Self::Failed
            | Self::ReconcileFailed => Some(RECONCILING),
            Self::Invalid | Self::Denied | Self::LimitReached | Self::RolledBack => Some(STALLED),
            Self::Suspended => None,
        }
    }

    pub fn is_trouble(self) -> bool {
        matches!(self, Self::Failed | Self::ReconcileFailed) || self.condition() == Some(STALLED)
    }
}

pub(super) fn is_ready(conditions: &[Condition]) -> bool {
    conditions
        .iter()
        .any(|condition| condition.kind == READY && condition.status == TRUE)
}

/// `Ready` comes first. A condition that keeps its status keeps its time.
pub(super) fn conditions(
    before: &[Condition],
    generation: Option<i64>,
    reason: Reason,
    message: &str,
) -> Vec<Condition> {
    let condition = |kind: &str, status: &str| {
        let same = before
            .iter()
            .find(|old| old.kind == kind && old.status == status);
        let since = same.and_then(|old| old.last_transition_time.clone());
        Condition {
            kind: kind.into(),
            status: status.into(),
            reason: Some(reason.name()),
            message: Some(clip(&printable_lines(message), MOST_MESSAGE_BYTES)),
            observed_generation: generation,
            last_transition_time: Some(since.unwrap_or(Time(Timestamp::now()))),
        }
    };
    match reason.condition() {
        Some(READY) => vec![condition(READY, TRUE)],
        Some(abnormal) => vec![condition(READY, FALSE), condition(abnormal, TRUE)],
        None => vec![condition(READY, FALSE)],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusal_is_stalled_and_not_ready() {
        let made = conditions(&[], Some(1), Reason::Denied, "no");
        let shown: Vec<_> = made
            .iter()
            .map(|one| format!("{}={}", one.kind, one.status))
            .collect();
        assert_eq!(shown, ["Ready=False", "Stalled=True"]);
    }

    #[test]
    fn time_changes_only_with_the_status() {
        let long_ago = Some(Time(Timestamp::UNIX_EPOCH));
        let mut before = conditions(&[], Some(1), Reason::Suspended, "");
        before[0].last_transition_time = long_ago.clone();
        let time_after = |reason| {
            conditions(&before, Some(2), reason, "")
                .remove(0)
                .last_transition_time
        };
        assert_eq!(time_after(Reason::Failed), long_ago);
        assert_ne!(time_after(Reason::Succeeded), long_ago);
    }
}
