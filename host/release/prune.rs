//! Deletes the members that a successful run did not apply.

use std::collections::HashSet;

use super::{
    Release, Removal, RemovalOptions, Spared,
    members::{Member, Members},
    proposal::Change,
};
use crate::{
    base::{
        error::{Error, Result},
        remedy::Remedy,
        text::first_few,
    },
    k8s::{Identity, Target, access::Action},
    plugin::permissions::{Rules, consent::Consent},
};

/// From this many on, a prune of most of a release looks like an input that was cut short.
const MANY: usize = 10;

#[derive(Clone, Default)]
pub(crate) struct PruneOptions {
    pub removal: RemovalOptions,
    /// What the plugin could have had unasked, beyond what it was granted.
    pub also_granted: Rules,
    /// For deleting a member that neither covers.
    pub consent_beyond_grants: Consent,
    /// For deleting most of the release. Where it is withheld, nobody can be asked, and the run
    /// only warns.
    pub consent_to_most: Consent,
}

impl Release {
    /// Whether an earlier run, or Helm, may have left something to prune.
    pub(super) fn has_past(&self) -> bool {
        self.before().is_some() || self.upgrades_helm_release()
    }

    /// The members other than these, with those of the Helm release that the run takes over.
    pub(super) async fn stale_besides(&self, kept: &HashSet<Identity>) -> Result<Members> {
        let mut stale = self.members_besides(kept).await?;
        if self.upgrades_helm_release() {
            stale.owned.extend(self.helm_members_besides(kept).await?);
        }
        Ok(stale)
    }

    /// Afterwards the record covers only what is left.
    pub async fn prune(&self, options: &PruneOptions) -> Result<()> {
        if self.applied.lock().objects.is_empty() || !self.has_past() {
            return Ok(());
        }
        let kept = self.applied.lock().objects.clone();
        let mut stale = self.stale_besides(&kept).await?;
        {
            let applied = self.applied.lock();
            let is_stale = |member: &Member| !applied.uids.contains(member.uid());
            stale.owned.retain(is_stale);
            stale.disowned.retain(is_stale);
        }
        // Those that this run has added say nothing of how much has gone missing.
        let earlier = {
            let applied = self.applied.lock();
            (stale.owned.len() + kept.len()).saturating_sub(applied.shared.len() + applied.created)
        };
        let removal = self.plan(stale, options.removal).await?;
        removal.check_collateral(options.removal)?;
        self.check_granted(&removal.delete, options).await?;
        self.check_amount(
            removal.delete.len(),
            earlier.max(removal.delete.len()),
            &options.consent_to_most,
        )
        .await?;
        self.tell_of_spared(&removal);
        self.draft.lock().has_changed |= !removal.delete.is_empty();
        self.remove(&removal).await?;
        for member in &removal.delete {
            self.note_change(Change::Pruned, member.target.clone());
        }
        self.narrow(&removal).await;
        Ok(())
    }

    /// An earlier plugin of the same name may have made members that this one could not have.
    async fn check_granted(&self, doomed: &[Member], options: &PruneOptions) -> Result<()> {
        let context = self.host.context();
        let mut beyond = Vec::new();
        for member in doomed {
            let deletion = member.target.access(Action::DeleteMember);
            if !context.grants.asked.allows(&deletion) && !options.also_granted.allows(&deletion) {
                beyond.push(&member.target);
            }
        }
        if beyond.is_empty() {
            return Ok(());
        }
        let fact = format!(
            "pruning would delete what {} was not granted: {}",
            context.plugin,
            first_few(beyond, 20)
        );
        if options
            .consent_beyond_grants
            .obtain(format!("{fact}.\nDelete them?"))
            .await
        {
            return Ok(());
        }
        Err(Error::denied(fact)
            .hint("nothing was deleted")
            .remedy(Remedy::ConsentToDelete))
    }

    async fn check_amount(&self, doomed: usize, total: usize, consent: &Consent) -> Result<()> {
        if doomed < MANY || doomed * 2 <= total {
            return Ok(());
        }
        let fact = format!(
            "pruning deletes {doomed} of the release's {total} members, \
             as it would if the input were cut short"
        );
        if let Consent::Withheld = consent {
            self.reporter().warn_with(fact, Remedy::PruneMost);
        } else if !consent.obtain(format!("{fact}.\nGo ahead?")).await {
            return Err(Error::denied(fact)
                .hint("nothing was deleted")
                .remedy(Remedy::PruneMost));
        }
        Ok(())
    }

    fn tell_of_spared(&self, removal: &Removal) {
        let reporter = self.reporter();
        for (member, why) in &removal.spared {
            let text = format!("kept {}{}", member.target, why.why());
            match why {
                Spared::LetGo => {}
                Spared::HoldsData => reporter.info_with(text, Remedy::DeleteKept),
                Spared::Marked(_) => reporter.info(text),
                Spared::Disowned => reporter.warn_with(text, Remedy::Adopt),
                Spared::AppliedBy(_) | Spared::ManagedBy(_) => reporter.warn(text),
            }
        }
        for line in &removal.collateral {
            reporter.warn(line);
        }
    }

    async fn narrow(&self, removal: &Removal) {
        let Some(record) = &mut *self.record.lock().await else {
            return;
        };
        let applied = self.applied.lock();
        record.kinds.retain_mut(|kind| {
            if removal
                .spared
                .iter()
                .any(|(member, _)| kind.is(&member.target))
            {
                return true;
            }
            let sample = Target::kind(&kind.api_version, &kind.kind, None);
            let Some(narrower) = applied.kinds.iter().find(|other| other.is(&sample)) else {
                return false;
            };
            kind.clone_from(narrower);
            true
        });
    }
}
