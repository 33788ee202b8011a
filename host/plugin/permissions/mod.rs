//! What a plugin asks for, what a policy allows, and whether a call fits both.

pub(crate) mod ceiling;
pub(crate) mod consent;
pub(crate) mod describe;
mod policy;
pub(crate) mod rbac;
mod rule;
mod rules;
pub(crate) mod template;

pub use policy::Policy;
pub(crate) use rule::{Rule, RuleKind, RuleType};
pub(crate) use rules::Rules;

use crate::k8s::access::{Access, Action, Basis, PlanVerb};

/// The two refusals that one more rule would end.
pub(crate) const NOT_ASKED: &str = "its manifest does not ask for this; see `host inspect`";
pub(crate) const NOT_ALLOWED: &str = "the policy does not allow it";

/// Everything that decides one run's calls, after substitution.
#[derive(Clone, Debug, Default)]
pub(crate) struct Grants {
    /// What the manifest asks for.
    pub asked: Rules,
    /// What an uninstall step is further held to: the grants of the release's last run.
    pub recorded: Option<Rules>,
    pub policy: Option<PolicyRules>,
}

/// The part of a policy that concerns one plugin.
#[derive(Clone, Debug, Default)]
pub(crate) struct PolicyRules {
    pub allow: Rules,
    pub deny: Rules,
    /// Whether a plugin that asks for more may start all the same, with each call held to this.
    pub narrows: bool,
    /// The most that the written objects may be able to do.
    pub powers: Option<ceiling::Ceiling>,
}

impl PolicyRules {
    pub fn check(&self, access: &Access<'_>) -> Result<(), &'static str> {
        if self.deny.forbids(access) {
            return Err("the policy denies it");
        }
        // A policy for one source does not name the members that an earlier source had.
        let is_covered_by_plan = access.action == Action::DeleteMember && self.allow.proposes();
        if !self.allow.allows(access) && !is_covered_by_plan {
            return Err(NOT_ALLOWED);
        }
        Ok(())
    }
}

impl Grants {
    /// Fails with who refuses.
    pub fn check(&self, access: &Access<'_>) -> Result<(), &'static str> {
        if !self.asked.allows(access) {
            return Err(NOT_ASKED);
        }
        if self
            .recorded
            .as_ref()
            .is_some_and(|recorded| !recorded.allows(access))
        {
            return Err("the release was not granted this when it last ran");
        }
        match &self.policy {
            Some(policy) => policy.check(access),
            None => Ok(()),
        }
    }

    /// For a call that goes under the rule `plan`. `access` is the ordinary call that it amounts to.
    pub fn check_planned(&self, basis: Basis, access: &Access<'_>) -> Result<(), &'static str> {
        self.check(&Access::bare(Action::Plan(PlanVerb::Propose)))?;
        let Some(policy) = &self.policy else {
            return Ok(());
        };
        if basis != Basis::Ownership {
            return policy.check(access);
        }
        if policy.deny.forbids(access) {
            return Err("the policy denies it");
        }
        if access.is_secret() {
            let reveal = Access::bare(Action::Plan(PlanVerb::Reveal));
            return policy.check(&reveal).map_err(
                |_| "the policy must allow it: `allow: {plan: [{verbs: [propose, reveal]}]}`",
            );
        }
        Ok(())
    }

    /// A question about the server touches no object, so any rule on its subject will do.
    pub fn check_discovery(&self, access: &Access<'_>) -> Result<(), &'static str> {
        let by_policy = self
            .policy
            .as_ref()
            .is_none_or(|policy| policy.allow.allows(access));
        if !self.asked.allows(access) || !by_policy {
            return Err("it has no kube rule for this");
        }
        Ok(())
    }

    /// Whether a deny rule stands against it.
    pub fn is_denied(&self, access: &Access<'_>) -> bool {
        self.policy
            .as_ref()
            .is_some_and(|policy| policy.deny.forbids(access))
    }
}
