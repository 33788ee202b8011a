//! Applies, waits for and deletes the objects of a proposal that has been agreed to.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use serde_json::Value;

use super::{
    Candidate, Slot,
    refusals::{Ground, Refusals},
};
use crate::{
    base::{
        error::{ApiError, CallResult, optional, reason},
        format::json::{self, Fields},
        limits::Limit,
        remedy::Remedy,
    },
    gate::{Entered, ReleaseScope, Usage, WaitOutcome},
    k8s::{
        Op, Request, Target,
        access::{Action, Basis},
        goal::Goal,
        kinds, ownership,
    },
    release::{Release, ReleaseClient, client::PriorState},
};

/// How many objects are waited for side by side.
const WAITS_AT_ONCE: usize = 48;

/// What became of an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Change {
    Created,
    Changed,
    Adopted,
    Unchanged,
    Shared,
    Pruned,
}

/// Members that are written together.
#[derive(Default)]
struct Batch {
    requests: Vec<Request>,
    priors: Vec<PriorState>,
    before: Vec<Before>,
}

/// What it takes to tell afterwards what an apply did.
enum Before {
    Nothing,
    Foreign,
    Own {
        uid: String,
        generation: Value,
        version: String,
        has_our_metadata: bool,
    },
}

impl Before {
    fn of(release: &Release, prior: &PriorState, sent: &Value) -> Self {
        match prior {
            PriorState::Absent | PriorState::Unknown => Self::Nothing,
            PriorState::Present(prior) if !release.owns(prior) => Self::Foreign,
            PriorState::Present(prior) => Self::Own {
                uid: prior.meta("uid").into(),
                generation: prior["metadata"]["generation"].clone(),
                version: prior.meta("resourceVersion").into(),
                has_our_metadata: json::contains(&prior["metadata"], &sent["metadata"]),
            },
        }
    }

    /// Where there is a generation, the version also moves with the status.
    fn change_to(&self, after: &Value) -> Change {
        match self {
            Self::Foreign => Change::Adopted,
            Self::Own {
                uid,
                generation,
                version,
                has_our_metadata,
            } if uid == after.meta("uid") => {
                let has_same_spec =
                    !generation.is_null() && *generation == after["metadata"]["generation"];
                if version == after.meta("resourceVersion") || (has_same_spec && *has_our_metadata)
                {
                    Change::Unchanged
                } else {
                    Change::Changed
                }
            }
            _ => Change::Created,
        }
    }
}

impl Release {
    fn with_slot<T>(&self, number: usize, read: impl FnOnce(&mut Slot) -> T) -> CallResult<T> {
        match self.proposals.lock().slots.get_mut(number) {
            Some(slot) => Ok(read(slot)),
            None => Err(ApiError::invalid_call(format!("no object {number} was proposed")).into()),
        }
    }

    pub(in crate::release) fn note_change(&self, change: Change, target: Target) {
        if let Some(review) = &mut self.proposals.lock().review {
            review.changes.push((change, target));
        }
    }

    fn is_run_namespace(&self, target: &Target) -> bool {
        target.group_kind() == kinds::NAMESPACE && target.name.as_deref() == Some(self.namespace())
    }

    /// Refuses a proposal for a namespace that nothing would create.
    pub(super) fn check_namespace(&self, candidates: &[Candidate], refusals: &mut Refusals) {
        let is_proposed = candidates
            .iter()
            .any(|one| self.is_run_namespace(&one.target) && !one.is_hook);
        if self.lacks_namespace() && !self.options.create_namespace && !is_proposed {
            let problem = format!("the namespace {:?} does not exist", self.namespace());
            refusals.add(Ground::Shape, "", problem);
            refusals.advise(Remedy::CreateNamespace);
        }
    }

    /// Creates the run's namespace, if that has waited for consent. Where the proposal has that
    /// Namespace, it is made as proposed, since one that exists is never written.
    pub(super) async fn found_namespace(&self, entered: Entered<'_>) -> CallResult<()> {
        let is_it =
            |slot: &Slot| slot.usage == Usage::Member && self.is_run_namespace(&slot.target);
        let number = {
            let slots = &self.proposals.lock().slots;
            if !self.lacks_namespace() || slots.is_empty() {
                return Ok(());
            }
            slots.iter().position(is_it)
        };
        if let Some(number) = number {
            // No record can come before this write, but the label alone makes a member.
            let request = Request {
                part_of: Some(self.id.clone()),
                ..entered.gate().approved_request(number, false)?
            };
            entered.apply_over(request, None).await?;
        }
        Ok(self.open_in_new_namespace(number.is_none()).await?)
    }
}

impl ReleaseClient {
    /// Applies members first, and then hooks one by one. Gives what each is called.
    pub async fn apply_proposed(
        &self,
        numbers: &[usize],
        force: bool,
        patience: Duration,
    ) -> CallResult<Vec<Target>> {
        let (_, release) = self.enter_plan().await?;
        // The kinds of the second may be served only once the first is running.
        let mut batches = [Batch::default(), Batch::default()];
        let mut hooks = Vec::new();
        for &number in numbers {
            let (usage, is_served) =
                release.with_slot(number, |slot| (slot.usage, slot.is_served))?;
            match usage {
                Usage::Shared => release.note_change(
                    Change::Shared,
                    release.with_slot(number, |slot| slot.target.clone())?,
                ),
                Usage::Hook => hooks.push(number),
                Usage::Member => {
                    let take =
                        |slot: &mut Slot| std::mem::replace(&mut slot.prior, PriorState::Unknown);
                    let prior = release.with_slot(number, take)?;
                    let request = self.gate().approved_request(number, force)?;
                    let batch = &mut batches[usize::from(!is_served)];
                    batch
                        .before
                        .push(Before::of(release, &prior, request.body()));
                    batch.priors.push(prior);
                    batch.requests.push(Request {
                        patience,
                        ..request
                    });
                }
            }
        }
        for batch in batches
            .into_iter()
            .filter(|batch| !batch.requests.is_empty())
        {
            let outlines = self
                .apply_surveyed(batch.requests, Some(batch.priors))
                .await?;
            for (before, after) in batch.before.iter().zip(&outlines) {
                release.note_change(before.change_to(after), Target::of(after));
            }
        }
        for number in hooks {
            self.apply_hook(release, number, patience).await?;
        }
        let target_of = |number: &usize| release.with_slot(*number, |slot| slot.target.clone());
        numbers.iter().map(target_of).collect()
    }

    async fn apply_hook(
        &self,
        release: &Release,
        number: usize,
        patience: Duration,
    ) -> CallResult<()> {
        let request = Request {
            part_of: Some(release.hook_id()),
            patience,
            ..self.gate().approved_request(number, true)?.metadata_only()
        };
        let entered = self.gate().enter(&request).await?;
        let (request, _) = entered.admit(request).await?;
        let mut target = request.target.clone();
        let reply = if target.name.is_none() {
            entered.send(request).await?
        } else {
            let prior = entered.prior(&request).await?;
            if let Some(prior) = &prior
                && !entered.context().approved.claims(&target, prior)
            {
                return Err(release.appeared(&target).into());
            }
            entered.apply_over(request, prior.as_ref()).await?
        };
        target.name = Some(reply.object.meta("name").into());
        self.gate()
            .claim_hook(number, &target, reply.object.meta("uid"));
        release.with_slot(number, |slot| slot.target = target)
    }

    /// Waits until all are ready, and fails as soon as one cannot be.
    pub async fn settle(&self, numbers: &[usize], timeout: Duration) -> CallResult<()> {
        let (entered, release) = self.enter_plan().await?;
        let began = Instant::now();
        let mut waits = Vec::new();
        for &number in numbers {
            let read = |slot: &mut Slot| {
                let awaited = Awaited {
                    target: slot.target.clone(),
                    is_hook: slot.usage == Usage::Hook,
                    is_fleeting: slot.is_fleeting,
                };
                slot.is_awaited.then_some(awaited)
            };
            if let Some(awaited) = release.with_slot(number, read)? {
                waits.push(async move { Box::pin(awaited.wait(entered, began, timeout)).await });
            }
        }
        let at_once = WAITS_AT_ONCE.min(entered.context().limits.size(Limit::Watches));
        stream::iter(waits)
            .buffer_unordered(at_once)
            .try_collect()
            .await
    }

    /// Does now what the uninstall would do after its step.
    pub async fn remove_members(&self) -> CallResult<()> {
        let (_, release) = self.enter_plan().await?;
        let Some(options) = release.options.uninstall else {
            let message = "only an uninstall step may have the members deleted";
            return Err(ApiError::invalid_call(message).into());
        };
        let members = release.members_and_replaced().await?;
        let removal = release.plan(members, options).await?;
        removal.check_collateral(options)?;
        Ok(release.remove(&removal).await?)
    }

    /// Deletes a member or a hook, and waits until it is gone. Gives whether there was one.
    pub async fn remove_proposed(&self, number: usize, patience: Duration) -> CallResult<bool> {
        let (_, release) = self.enter_plan().await?;
        let target = release.with_slot(number, |slot| {
            slot.prior = PriorState::Unknown;
            slot.target.clone()
        })?;
        if target.name.is_none() {
            return Ok(false);
        }
        let deletion =
            Request::new(Op::delete(None), target).under(Action::Planned(Basis::Proposal));
        let entered = self.gate().enter(&deletion).await?;
        let Some(prior) = entered.prior(&deletion).await? else {
            return Ok(false);
        };
        if release.owns(&prior) && ownership::keep_mark(&prior).is_some() {
            return Ok(false);
        }
        optional(entered.send(deletion.clone()).await)?;
        entered
            .outlast(
                &Request {
                    patience,
                    ..deletion
                },
                prior.meta("uid"),
            )
            .await?;
        Ok(true)
    }
}

impl Release {
    /// For an object that someone else has created since the proposal was checked.
    pub(in crate::release) fn appeared(&self, target: &Target) -> ApiError {
        let message =
            format!("{target} was created by someone else during this run, and is left alone");
        ApiError::new(reason::ALREADY_EXISTS, message)
    }
}

struct Awaited {
    target: Target,
    is_hook: bool,
    is_fleeting: bool,
}

impl Awaited {
    async fn wait(self, entered: Entered<'_>, began: Instant, timeout: Duration) -> CallResult<()> {
        let target = self.target;
        let request = Request::watch(target.clone());
        if self.is_fleeting && entered.prior(&request).await?.is_none() {
            let text =
                format!("{target} has finished and been deleted, so its result is not known");
            entered.context().reporter.warn(text);
            return Ok(());
        }
        let is_pod = target.group_kind() == ("", "Pod");
        let goal = if is_pod && self.is_hook {
            Goal::Field {
                pointer: "/status/phase".into(),
                value: "Succeeded".into(),
            }
        } else {
            Goal::Ready
        };
        // Whole seconds, so that the message names the timeout as it was given.
        let left = timeout.saturating_sub(Duration::from_secs(began.elapsed().as_secs()));
        let outcome = entered.wait(request, &goal, left).await?;
        // By the kstatus rules, a Pod that has failed is as ready as it will be.
        if let WaitOutcome::Met(Some(pod)) = outcome
            && is_pod
            && pod.parse()["status"]["phase"] == "Failed"
        {
            return Err(ApiError::new(reason::FAILED, format!("{target} has failed")).into());
        }
        Ok(())
    }
}
