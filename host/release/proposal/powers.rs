//! Works out a proposal's powers, and holds its objects to the policy.

use serde_json::Value;

use super::{Candidate, Review, Standing, refusals::Refusals};
use crate::{
    base::{concurrent, error::CallResult},
    gate::{Entered, Pending, PluginGate, powers_under_ceiling},
    k8s::{
        Op, Request,
        powers::{self, Facts, Finding, Handout},
    },
};

#[derive(Default)]
pub(super) struct Judged {
    pub findings: Vec<Finding>,
    for_ceiling: Vec<Finding>,
    /// With the index of each one's candidate.
    pub handouts: Vec<(usize, Handout)>,
}

impl Judged {
    pub fn into_review(mut self) -> Review {
        self.findings.sort_by_key(Finding::power);
        Review {
            findings: self.findings,
            for_ceiling: self.for_ceiling,
            handouts: self.handouts.into_iter().map(|(_, one)| one).collect(),
            ..Review::default()
        }
    }
}

/// How many objects' facts are gathered side by side. Those of one binding hold all ClusterRoles.
const AT_ONCE: usize = 16;

pub(super) async fn judge(
    entered: Entered<'_>,
    candidates: &[Candidate],
    refusals: &mut Refusals,
) -> CallResult<Judged> {
    let gate = entered.gate();
    let written: Vec<(usize, &Candidate)> = candidates
        .iter()
        .enumerate()
        .filter(|(_, candidate)| candidate.is_written())
        .collect();
    let pending = Pending::of(written.iter().map(|(_, candidate)| &candidate.object));
    let mut judged = Judged::default();
    for some in written.chunks(AT_ONCE) {
        let gathering = some.iter().map(async |(index, candidate)| {
            let facts = gate.facts_for(&candidate.object, &pending).await?;
            CallResult::Ok((
                *index,
                facts,
                powers_by_circumstance(gate, candidate).await?,
            ))
        });
        let mut gathered = concurrent::all(gathering.collect()).await?;
        gathered.sort_by_key(|(index, ..)| *index);
        for (index, facts, further) in gathered {
            let candidate = &candidates[index];
            check_policy(entered, candidate, &facts, &further, refusals)?;
            let object = &candidate.object;
            judged.findings.extend(powers::of(object, &facts));
            judged.findings.extend_from_slice(&further);
            judged
                .handouts
                .extend(powers::handout(object, &facts).map(|one| (index, one)));
            judged
                .for_ceiling
                .extend(powers_under_ceiling(object, facts));
            judged.for_ceiling.extend(further);
        }
    }
    Ok(judged)
}

/// The powers that come from what is in the object's place now.
async fn powers_by_circumstance(
    gate: &PluginGate,
    candidate: &Candidate,
) -> CallResult<Vec<Finding>> {
    let Some(prior) = &candidate.prior else {
        return gate.powers_of_new(&candidate.object).await;
    };
    let mut findings = Vec::from_iter(powers::relaxation(prior, &candidate.object));
    if candidate.standing == Standing::Adopted {
        findings.push(powers::foreign(&candidate.target));
    }
    Ok(findings)
}

fn check_policy(
    entered: Entered<'_>,
    candidate: &Candidate,
    facts: &Facts,
    further: &[Finding],
    refusals: &mut Refusals,
) -> CallResult<()> {
    if entered.context().grants.policy.is_none() {
        return Ok(());
    }
    let write = match candidate.target.name {
        Some(_) => Request::apply(Value::Null, false).op,
        None => Op::Create {
            object: Value::Null,
        },
    };
    let by_rules = entered.check_policy(write, &candidate.target, &candidate.resource);
    refusals.note_denial(&candidate.origin, by_rules)?;
    let gate = entered.gate();
    let by_ceiling = gate.check_proposed(&candidate.object, facts.clone(), further);
    refusals.note_denial(&candidate.origin, by_ceiling)
}
