//! Proposals: a task says all that it may write, and the host checks that as a whole.
//!
//! [`ReleaseClient::propose`] takes the steps in order. Each adds to one list of refusals, so that
//! the user learns all that is wrong at once, and before anything is written.

mod atomic;
mod consent;
mod data_loss;
mod lookup;
mod ownership;
mod powers;
mod refusals;
mod rights;
mod shape;
mod write;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use atomic::Atomic;
pub(crate) use lookup::AllowedLookup;
pub(crate) use ownership::is_labelled_as_hook;
pub(crate) use rights::APPLY_NEEDS;
pub(crate) use shape::Item;
pub(crate) use write::Change;

use super::{Release, ReleaseClient, client::PriorState};
use crate::{
    base::{
        error::{ApiError, CallResult},
        format::json::Fields,
        share::Charge,
    },
    gate::{ApprovedObject, Entered, Usage},
    k8s::{
        Identity, Request, Resource, Target,
        access::{Action, PlanVerb},
        edits::Edits,
        powers::{Finding, Handout, Held, bound_role},
        readiness,
    },
};
use refusals::Refusals;

/// A kind with more members than this is found by its label, and not by their names.
pub(crate) const MOST_NAMED: usize = 32;

/// What the user chose for a task that proposes.
#[derive(Clone, Default)]
pub(crate) struct ProposalOptions {
    pub edits: Edits,
    pub lookups: Vec<AllowedLookup>,
    /// Where the files came from.
    pub repository: String,
    /// Whether the user chose the run's namespace, and it is none of the control plane's.
    pub is_namespace_ordinary: bool,
    pub prunes: bool,
    /// Whether nothing will be written, so that nobody is asked and RBAC only gives warnings.
    pub is_preview: bool,
    /// The [`Review::outline`] of a preview. The run may propose nothing beyond it.
    pub expected: Option<Arc<BTreeSet<String>>>,
    pub atomic: Option<Atomic>,
    /// The new powers of a preview that the user has agreed to.
    pub agreed: Option<Arc<Held>>,
    /// Whether a release that is to run before this one may yet define the kinds that it needs.
    pub awaits_earlier: bool,
}

/// What a task says that it installs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Package {
    pub name: String,
    pub version: String,
    /// Where its files came from. The task has no say in this.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub repository: String,
}

/// What the host made of all the proposals of a run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Review {
    pub objects: Vec<Reviewed>,
    pub findings: Vec<Finding>,
    /// Those that the release's live members do not have. A run that asks nobody leaves it empty.
    pub new_findings: Vec<Finding>,
    /// Whether a run would ask for consent.
    pub would_ask: bool,
    /// Whether it creates objects, and its namespace is no ordinary one.
    pub enters_namespace: bool,
    /// The powers that a ceiling would have to allow.
    pub for_ceiling: Vec<Finding>,
    pub handouts: Vec<Handout>,
    /// What could not be checked, in words.
    pub unchecked: Vec<String>,
    /// What the task looked up.
    pub lookups: Vec<Target>,
    /// What became of each object that was applied.
    pub changes: Vec<(Change, Target)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Reviewed {
    pub target: Target,
    pub plural: String,
    pub is_hook: bool,
    pub is_awaited: bool,
}

impl Review {
    /// The objects and powers, in words that hold nothing random.
    pub fn outline(&self) -> BTreeSet<String> {
        let objects = self.objects.iter().map(|object| object.target.to_string());
        objects
            .chain(self.findings.iter().map(outline_of))
            .collect()
    }
}

fn outline_of(finding: &Finding) -> String {
    format!("{}: {}", finding.object, finding.detail())
}

/// What a release keeps of the proposals of one run.
#[derive(Default)]
pub(super) struct State {
    /// The objects of the latest, by their numbers.
    slots: Vec<Slot>,
    review: Option<Review>,
    /// The powers that have been agreed to.
    agreed: Held,
    /// `Some` once the release is known to be that of the task's package, or of none.
    pub package: Option<Option<Package>>,
    /// What the task looked for and may not see, though it exists.
    hidden: BTreeSet<Identity>,
    looked_up: Vec<Target>,
    /// The names that had the release's label, for each collection that was listed whole.
    pub labelled: HashMap<Identity, Vec<String>>,
    _charge: Option<Charge>,
}

/// One object that has been agreed to.
struct Slot {
    target: Target,
    usage: Usage,
    /// Its metadata when it was proposed. The first apply uses that up.
    prior: PriorState,
    is_served: bool,
    is_awaited: bool,
    /// Whether it is a Job that is deleted once it has finished.
    is_fleeting: bool,
}

/// One object of a proposal that is being checked.
struct Candidate {
    item: usize,
    origin: String,
    object: Value,
    unedited: Option<Value>,
    target: Target,
    resource: Resource,
    /// Whether its kind is served, or defined by the proposal itself.
    is_served: bool,
    is_hook: bool,
    /// The metadata of the object that has its name now.
    prior: Option<Value>,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Absent,
    /// A member or hook of the release.
    Own,
    /// Someone else's, which the user lets the release have.
    Adopted,
    Shared,
    /// It may not be read.
    Unknown,
}

impl Candidate {
    fn usage(&self) -> Usage {
        match self.standing {
            Standing::Shared => Usage::Shared,
            _ if self.is_hook => Usage::Hook,
            _ => Usage::Member,
        }
    }

    fn is_written(&self) -> bool {
        self.standing != Standing::Shared
    }
}

impl ReleaseClient {
    /// The first step of each call under the rule `plan`.
    async fn enter_plan(&self) -> CallResult<(Entered<'_>, &Release)> {
        let request = Request::get(Target::default()).under(Action::Plan(PlanVerb::Propose));
        let entered = self.gate().enter(&request).await?;
        let Some(release) = &self.release else {
            return Err(
                ApiError::invalid_call("a controller has no release to propose for").into(),
            );
        };
        Ok((entered, release))
    }

    /// Gives each object with the index of its item. Fails, and ends the run, if any is refused.
    pub async fn propose(
        &self,
        items: Vec<Item>,
        awaits_kinds: bool,
        charge: Charge,
    ) -> CallResult<Vec<(usize, Target)>> {
        let (entered, release) = self.enter_plan().await?;
        release.declare_package(None).await?;
        let mut refusals = Refusals::default();
        let mut candidates = shape::read(entered, release, items, &mut refusals).await?;
        let (surveyed, rights) = tokio::join!(
            release.survey_owners(&mut candidates, &mut refusals),
            rights::Rights::of_caller(&release.host),
        );
        surveyed?;
        let judged = powers::judge(entered, &candidates, &mut refusals).await?;
        let awaits_kinds = awaits_kinds || release.options.proposal.awaits_earlier;
        let mut unchecked = shape::check_served(&candidates, &judged, awaits_kinds, &mut refusals);
        let mut rights = rights?;
        let pruned = release
            .foresee_prune(entered, &candidates, &rights, &mut refusals)
            .await?;
        let checked = rights.check(release, &candidates, &judged, &pruned, &mut refusals);
        unchecked.extend(checked.await?);
        release.check_namespace(&candidates, &mut refusals);
        refusals.finish()?;

        let mut review = Review {
            objects: candidates.iter().map(reviewed).collect(),
            unchecked,
            ..judged.into_review()
        };
        release
            .agree(entered, &candidates, &pruned, &mut review)
            .await?;
        release
            .note_powers_for_undoing(entered, &candidates, &review)
            .await?;
        if !release.is_rollback() {
            release.check_data_loss(&candidates).await?;
        }
        let planned = candidates.iter().map(|one| (one.item, one.target.clone()));
        let planned: Vec<_> = planned.collect();
        release.adopt_proposal(entered, candidates, review, charge);
        release.found_namespace(entered).await?;
        if !planned.is_empty() {
            release.begin_revision().await?;
        }
        Ok(planned)
    }
}

fn reviewed(candidate: &Candidate) -> Reviewed {
    Reviewed {
        target: candidate.target.clone(),
        plural: candidate.resource.plural.clone(),
        is_hook: candidate.is_hook,
        is_awaited: readiness::takes_time(&candidate.object),
    }
}

impl Release {
    /// `None` if the task has proposed nothing.
    pub fn review(&self) -> Option<Review> {
        let state = self.proposals.lock();
        let mut review = state.review.clone()?;
        review.lookups.clone_from(&state.looked_up);
        Some(review)
    }

    /// Opens the gate for a proposal that has been agreed to.
    fn adopt_proposal(
        &self,
        entered: Entered<'_>,
        candidates: Vec<Candidate>,
        review: Review,
        charge: Charge,
    ) {
        let standings: HashMap<Identity, Standing> = candidates
            .iter()
            .map(|candidate| (candidate.target.identity(), candidate.standing))
            .collect();
        let mut slots = Vec::new();
        let mut approved = Vec::new();
        for candidate in candidates {
            let usage = candidate.usage();
            self.draft
                .lock()
                .add_proposed(&candidate.object, candidate.is_hook);
            let role = bound_role(&candidate.object).map(|role| role.identity());
            let has_old_state = |role: &Identity| {
                matches!(standings.get(role), Some(Standing::Own | Standing::Adopted))
            };
            let prior_uid = candidate
                .prior
                .as_ref()
                .map(|prior| prior.meta("uid").into());
            slots.push(Slot {
                target: candidate.target,
                usage,
                prior: candidate
                    .prior
                    .map_or(PriorState::Absent, PriorState::Present),
                is_served: candidate.is_served,
                is_awaited: usage != Usage::Shared && readiness::takes_time(&candidate.object),
                is_fleeting: candidate.object["spec"]
                    .get("ttlSecondsAfterFinished")
                    .is_some(),
            });
            approved.push(ApprovedObject {
                object: candidate.object,
                unedited: candidate.unedited,
                usage,
                claimed: prior_uid.filter(|_| usage == Usage::Hook),
                after: role.filter(has_old_state),
                is_scope_assumed: !candidate.is_served,
            });
        }
        entered.approve(approved);

        let mut state = self.proposals.lock();
        for finding in &review.findings {
            state.agreed.add(finding);
        }
        state.slots = slots;
        state._charge = Some(charge);
        let all = state.review.get_or_insert_default();
        all.objects.extend(review.objects);
        all.findings.extend(review.findings);
        all.findings.sort_by_key(Finding::power);
        all.new_findings.extend(review.new_findings);
        all.would_ask |= review.would_ask;
        all.enters_namespace |= review.enters_namespace;
        all.for_ceiling.extend(review.for_ceiling);
        all.handouts.extend(review.handouts);
        all.unchecked.extend(review.unchecked);
    }
}
