//! What a plugin asks for, what a policy allows, and whether a call fits both.

pub(crate) mod consent;
pub(crate) mod describe;
mod matching;
mod policy;
pub(crate) mod rbac;
mod rules;
pub(crate) mod template;

pub(crate) use matching::{Access, Action, Extent, Place, fits};
pub use policy::Policy;
pub(crate) use rules::{KubeRule, KubeVerb, Rules, SecretRule, SecretVerb};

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
}

impl PolicyRules {
    pub fn check(&self, access: &Access<'_>) -> Result<(), &'static str> {
        if self.deny.forbids(access) {
            return Err("the policy denies it");
        }
        if self.allow.allows(access) {
            Ok(())
        } else {
            Err("the policy does not allow it")
        }
    }
}

impl Grants {
    /// Fails with who refuses.
    pub fn check(&self, access: &Access<'_>) -> Result<(), &'static str> {
        if !self.asked.allows(access) {
            return Err("its manifest does not ask for this; see `host inspect`");
        }
        if self
            .recorded
            .as_ref()
            .is_some_and(|recorded| !recorded.allows(access))
        {
            return Err("the release was not granted this when it last ran");
        }
        self.policy
            .as_ref()
            .map_or(Ok(()), |policy| policy.check(access))
    }
}
