//! Keeps the undoing of a failed run inside the powers that the release had before it.
//!
//! Nobody is asked about that undoing, and the revision that it runs may be forged. So those powers
//! are read from the live members, before the run's first write.

use std::{collections::HashSet, sync::Arc};

use parking_lot::Mutex;

use super::{Candidate, Review};
use crate::{
    base::error::{CallResult, Error, Result},
    gate::{Entered, Pending},
    k8s::{
        Identity, Target,
        powers::{self, Claim, Finding, Held},
    },
    release::Release,
};

/// Clones share the powers, which is how they get from a run to its undoing.
#[derive(Clone, Default)]
pub(crate) struct Atomic {
    held: Arc<Mutex<Held>>,
    pub(super) is_undoing: bool,
}

impl Atomic {
    /// For the rollback or the uninstall that follows the failure.
    pub fn undoing(&self) -> Self {
        Self {
            held: self.held.clone(),
            is_undoing: true,
        }
    }

    pub(super) fn check(&self, findings: &[Finding]) -> Result<()> {
        let held = self.held.lock();
        let mut new = findings.to_vec();
        new.retain(|finding| finding.claim != Claim::Foreign && !held.has(finding));
        if new.is_empty() {
            return Ok(());
        }
        let error =
            Error::denied("it needs powers that the release did not have when the run began");
        Err(powers::summary(&new).iter().fold(error, Error::hint))
    }
}

impl Release {
    /// Hooks leave no live object behind, so for them the run's own consent has to do.
    pub(super) async fn note_powers_for_undoing(
        &self,
        entered: Entered<'_>,
        candidates: &[Candidate],
        review: &Review,
    ) -> CallResult<()> {
        let Some(atomic) = &self.options.proposal.atomic else {
            return Ok(());
        };
        if atomic.is_undoing {
            return Ok(());
        }
        let is_first_proposal = self.proposals.lock().review.is_none();
        if is_first_proposal && self.before().is_some() {
            let members = self.members_besides(&HashSet::new()).await?.owned;
            let mut targets: Vec<Target> = members.into_iter().map(|one| one.target).collect();
            targets.retain(|target| !powers::is_inert(target));
            let mut held = Held::default();
            self.add_powers_of(entered, &targets, &Pending::of([]), &mut held)
                .await?;
            *atomic.held.lock() = held;
        }
        let hooks = candidates.iter().filter(|one| one.is_hook);
        let hooks: HashSet<Identity> = hooks.map(|hook| hook.target.identity()).collect();
        for finding in &review.findings {
            if hooks.contains(&finding.object.identity()) {
                atomic.held.lock().add(finding);
            }
        }
        Ok(())
    }
}
