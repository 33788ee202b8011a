//! Shows what a proposal would do, and asks about the powers that are new.

use std::collections::HashSet;

use serde_json::Value;

use super::{Candidate, Review, Standing, outline_of, refusals::Refusals, rights::Rights};
use crate::{
    base::{
        concurrent,
        error::{CallResult, Error, Result},
        remedy::Remedy,
        text::{count, first_few},
    },
    gate::{Entered, Pending},
    k8s::{
        Identity, Op, Request, Target, kinds, ownership,
        powers::{self, Claim, Finding, Held},
    },
    plugin::permissions::consent::Consent,
    release::Release,
};

impl Release {
    /// The members that a prune would delete after this proposal, each with its plural. They are
    /// looked for only if that could refuse the proposal, or if someone may be asked.
    pub(super) async fn foresee_prune(
        &self,
        entered: Entered<'_>,
        candidates: &[Candidate],
        rights: &Rights<'_>,
        refusals: &mut Refusals,
    ) -> CallResult<Vec<(Target, String)>> {
        let grants = &entered.context().grants;
        let is_of_interest = !rights.is_unlimited
            || grants.policy.is_some()
            || matches!(self.options.consent, Consent::Ask(_));
        // What a task writes by its other rules cannot be foreseen.
        let is_foreseeable = self.options.proposal.prunes && !grants.asked.writes_unproposed();
        if !(is_of_interest && is_foreseeable && self.has_past()) {
            return Ok(Vec::new());
        }
        let mut kept: HashSet<Identity> = self.applied.lock().objects.clone();
        kept.extend(
            candidates
                .iter()
                .map(|candidate| candidate.target.identity()),
        );
        let mut pruned = Vec::new();
        for member in self.stale_besides(&kept).await?.owned {
            let target = member.target;
            if kinds::holds_data(&target) || ownership::keep_mark(&member.metadata).is_some() {
                continue;
            }
            let Some(resource) = self.host.resolve(&target).await? else {
                continue;
            };
            refusals.note_denial(
                "",
                entered.check_policy(Op::delete(None), &target, &resource),
            )?;
            pruned.push((target, resource.plural));
        }
        Ok(pruned)
    }

    /// Fails unless the proposal needs no consent, or gets it. Fills in the review's new powers.
    pub(super) async fn agree(
        &self,
        entered: Entered<'_>,
        candidates: &[Candidate],
        pruned: &[(Target, String)],
        review: &mut Review,
    ) -> CallResult<()> {
        let options = &self.options.proposal;
        self.check_expected(review)?;
        // `--adopt` has agreed to this one already.
        let is_notable =
            |finding: &Finding| !finding.is_ordinary() && finding.claim != Claim::Foreign;
        let needs_consent =
            review.findings.iter().any(is_notable) || !options.is_namespace_ordinary;
        if let Some(atomic) = options.atomic.as_ref().filter(|one| one.is_undoing) {
            if needs_consent {
                atomic.check(&review.findings)?;
            }
            return Ok(());
        }
        let is_settled = entered.context().grants.policy.is_some()
            || matches!(self.options.consent, Consent::Given);
        if options.is_preview || (needs_consent && !is_settled) {
            review.new_findings = self
                .new_among(entered, candidates, &review.findings)
                .await?;
        }
        let mut asked = review.new_findings.clone();
        asked.retain(|finding| finding.claim != Claim::Foreign);
        let mut enters_namespace = !options.is_namespace_ordinary
            && candidates
                .iter()
                .any(|one| matches!(one.standing, Standing::Absent | Standing::Unknown));
        if let Some(agreed) = &options.agreed {
            asked.retain(|finding| !agreed.has(finding));
            enters_namespace = false;
        }
        review.enters_namespace = enters_namespace;
        review.would_ask = needs_consent && !is_settled && (enters_namespace || !asked.is_empty());
        if options.is_preview {
            return Ok(());
        }
        if review.would_ask {
            return Ok(self
                .ask(candidates, pruned, &asked, &review.unchecked)
                .await?);
        }
        for line in powers::summary(&review.findings) {
            self.reporter().info(format!("power: {line}"));
        }
        for what in &review.unchecked {
            self.reporter().info(format!("unchecked: {what}"));
        }
        Ok(())
    }

    fn check_expected(&self, review: &Review) -> Result<()> {
        let Some(expected) = &self.options.proposal.expected else {
            return Ok(());
        };
        let objects = review
            .objects
            .iter()
            .map(|object| object.target.to_string());
        let mut lines = objects.chain(review.findings.iter().map(outline_of));
        match lines.find(|line| !expected.contains(line)) {
            Some(line) => Err(Error::denied(format!(
                "the expected plan does not have {line}"
            ))),
            None => Ok(()),
        }
    }

    async fn ask(
        &self,
        candidates: &[Candidate],
        pruned: &[(Target, String)],
        asked: &[Finding],
        unchecked: &[String],
    ) -> Result<()> {
        let with = |standing| {
            candidates
                .iter()
                .filter(move |one| one.standing == standing)
        };
        let mut changes = Vec::new();
        for (verb, number) in [
            ("create", with(Standing::Absent).count()),
            ("apply again", with(Standing::Own).count()),
            ("adopt", with(Standing::Adopted).count()),
        ] {
            if number > 0 {
                changes.push(format!("{verb} {}", count(number, "object")));
            }
        }
        if !pruned.is_empty() {
            let names = pruned.iter().map(|(target, _)| target);
            changes.push(format!("prune {}", first_few(names, 5)));
        }
        let mut lines = vec![format!("it would {}", changes.join(", "))];
        if !self.options.proposal.is_namespace_ordinary {
            lines.push(format!(
                "! it runs in the namespace {:?}, which is the control plane's or the plugin's choice",
                self.namespace()
            ));
        }
        if !asked.is_empty() {
            let is_upgrade = with(Standing::Own).next().is_some();
            lines.push(
                if is_upgrade {
                    "its new powers:"
                } else {
                    "its powers:"
                }
                .into(),
            );
        }
        lines.extend(
            powers::summary(asked)
                .iter()
                .map(|line| format!("  {line}")),
        );
        lines.extend(unchecked.iter().map(|what| format!("unchecked: {what}")));
        let facts = self.reporter().redactor.text(&lines.join("\n"));

        let heading = format!("the release {:?} needs your consent", self.name());
        if self
            .options
            .consent
            .obtain(format!("{heading}:\n{facts}\nGo ahead?"))
            .await
        {
            return Ok(());
        }
        Err(Error::denied(heading)
            .hint(facts)
            .remedy(Remedy::ConsentToPowers))
    }

    /// The findings that neither the live members have, nor an earlier proposal of this run.
    async fn new_among(
        &self,
        entered: Entered<'_>,
        candidates: &[Candidate],
        findings: &[Finding],
    ) -> CallResult<Vec<Finding>> {
        let mut new = findings.to_vec();
        new.retain(|finding| !self.proposals.lock().agreed.has(finding));
        // Nearly always the objects that had a power are those that have it again.
        let mut seen = HashSet::new();
        let mut holders = Vec::new();
        let with_powers: HashSet<Identity> = new.iter().map(|one| one.object.identity()).collect();
        let mut inherited = Vec::new();
        for candidate in candidates {
            let is_upgraded = candidate.standing == Standing::Adopted
                && candidate
                    .prior
                    .as_ref()
                    .is_some_and(|prior| self.is_of_helm_namesake(prior));
            if is_upgraded {
                inherited.extend(
                    candidate
                        .prior
                        .as_ref()
                        .filter(|_| is_referred_to(candidate)),
                );
            }
            let identity = candidate.target.identity();
            if (candidate.standing == Standing::Own || is_upgraded)
                && with_powers.contains(&identity)
            {
                seen.insert(identity);
                holders.push(candidate.target.clone());
            }
        }
        let inherited = Pending::of(inherited);
        let mut held = Held::default();
        self.add_powers_of(entered, &holders, &inherited, &mut held)
            .await?;
        new.retain(|finding| !held.has(finding));
        if !new.is_empty() && self.before().is_some() {
            let others = self.members_besides(&seen).await?.owned;
            let mut others: Vec<Target> = others.into_iter().map(|member| member.target).collect();
            others.retain(|target| !powers::is_inert(target));
            self.add_powers_of(entered, &others, &inherited, &mut held)
                .await?;
            new.retain(|finding| !held.has(finding));
        }
        Ok(new)
    }

    pub(super) async fn add_powers_of(
        &self,
        entered: Entered<'_>,
        targets: &[Target],
        inherited: &Pending<'_>,
        held: &mut Held,
    ) -> CallResult<()> {
        let judge = async |target: &Target| {
            let live: Option<Value> = match self.host.find(Request::get(target.clone())).await {
                Err(fault) if fault.is_rbac() => None,
                found => found?,
            };
            let Some(live) = live else {
                return CallResult::Ok(Vec::new());
            };
            Ok(powers::of(
                &live,
                &entered.gate().facts_for(&live, inherited).await?,
            ))
        };
        for finding in concurrent::all(targets.iter().map(judge).collect())
            .await?
            .iter()
            .flatten()
        {
            held.add(finding);
        }
        Ok(())
    }
}

/// Whether all that a Pod's powers need to know of this object is who made it.
fn is_referred_to(candidate: &Candidate) -> bool {
    matches!(
        candidate.target.group_kind(),
        ("", "ServiceAccount" | "Secret" | "PersistentVolumeClaim")
    )
}
