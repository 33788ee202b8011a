//! Holds a release's members against its inventory: which are ready, changed or missing.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::Value;

use crate::{
    base::{error::Result, remedy::Remedy, text::count},
    gate::{HostGate, ReleaseScope},
    k8s::{Request, Target, drift::Change, managed_fields, readiness::Readiness},
    release::{Inventory, Record, Release, Spared},
};

const CONCURRENCY: usize = 16;

#[derive(Default, Serialize)]
pub(crate) struct Health {
    pub members: Vec<MemberStatus>,
    /// The members that are gone, or in whose place someone else's object stands.
    pub missing: Vec<Target>,
}

#[derive(Serialize)]
pub(crate) struct MemberStatus {
    pub object: Target,
    pub state: State,
    pub message: String,
    /// Absent where the record does not say which fields were applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Ready,
    Pending,
    Failed,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Pending => "pending",
            Self::Failed => "failed",
        }
    }
}

impl MemberStatus {
    pub fn changes(&self) -> &[Change] {
        self.changes.as_deref().unwrap_or_default()
    }
}

impl Health {
    /// What is wrong, such as `1 missing, 2 changed`. Nothing if all is well.
    pub fn faults(&self) -> Vec<String> {
        let members = || self.members.iter();
        let changed = members().filter(|member| !member.changes().is_empty());
        let unready = members().filter(|member| member.state != State::Ready);
        let counts = [
            (self.missing.len(), "missing"),
            (changed.count(), "changed"),
            (unready.count(), "not ready"),
        ];
        let found = counts.into_iter().filter(|(number, _)| *number > 0);
        found
            .map(|(number, fault)| format!("{} {fault}", count(number, "member")))
            .collect()
    }
}

/// `release` has been opened.
pub(super) async fn of(release: &Release, host: &HostGate) -> Result<Health> {
    let reporter = &host.context().reporter;
    let inventory = release.before().and_then(Record::inventory);
    if inventory.is_none() {
        reporter.warn(
            "the record does not list the members, so one that is missing or changed goes \
             unnoticed; a successful run lists them, unless they are too many",
        );
    }
    let survey = Survey {
        release,
        host,
        inventory: inventory.unwrap_or_default(),
    };
    let found = release.members_and_replaced().await?;
    let mut health = Health::default();
    let mut seen = HashSet::new();
    for member in found.disowned {
        let text = format!("not listed: {}{}", member.target, Spared::Disowned.why());
        reporter.warn_with(text, Remedy::Adopt);
    }
    let mut targets = Vec::new();
    for member in found.owned {
        seen.insert(member.target.identity());
        targets.push(member.target);
    }
    let listed = survey.inventory.members().map(|listed| &listed.target);
    targets.extend(
        listed
            .filter(|target| !seen.contains(&target.identity()))
            .cloned(),
    );

    let mut looks = stream::iter(targets)
        .map(|target| survey.look_at(target))
        .buffered(CONCURRENCY);
    while let Some(look) = looks.try_next().await? {
        match look {
            Look::Present(member) => health.members.push(member),
            Look::Missing(target) => health.missing.push(target),
        }
    }
    let unchecked = health.members.iter().filter(|member| {
        member.changes.is_none() && survey.inventory.get(&member.object).is_some()
    });
    match unchecked.count() {
        0 => {}
        number => reporter.warn(format!(
            "the record had no room for the fields of {}, so changes to those go unnoticed",
            count(number, "member")
        )),
    }
    Ok(health)
}

struct Survey<'a> {
    release: &'a Release,
    host: &'a HostGate,
    inventory: Inventory,
}

enum Look {
    Present(MemberStatus),
    Missing(Target),
}

impl Survey<'_> {
    async fn look_at(&self, object: Target) -> Result<Look> {
        let request = Request {
            metadata_only: object.is_secret(),
            ..Request::get(object.clone())
        };
        let live = self.host.find(request).await?;
        let Some(live) = live.filter(|live| self.release.owns(live)) else {
            return Ok(Look::Missing(object));
        };
        let (state, message) = match self.host.readiness(&live).await {
            Readiness::Ready => (State::Ready, String::new()),
            Readiness::Idle(why) => (State::Ready, why),
            Readiness::Pending(why) => (State::Pending, why),
            Readiness::Failed(why) => (State::Failed, why),
        };
        Ok(Look::Present(MemberStatus {
            changes: self.changes(&object, &live),
            object,
            state,
            message,
        }))
    }

    fn changes(&self, object: &Target, live: &Value) -> Option<Vec<Change>> {
        let is_ours = |manager: &str| self.release.is_own_manager(manager);
        let mut changes = self.inventory.get(object)?.changes(live, is_ours)?;
        // A run that is under way, or was killed, may have dropped fields without noting that.
        let is_rewritten = managed_fields::entries(live)
            .any(|entry| is_ours(entry.manager()) && self.inventory.predates(entry.time()));
        if is_rewritten {
            changes.retain(|change| change.manager.is_some());
        }
        Some(changes)
    }
}
