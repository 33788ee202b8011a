//! Decides, before a plugin starts, whether it may.

use std::sync::Arc;

use serde_json::json;

use super::{Grants, PolicyRules, Rules, describe};
use crate::{
    base::{
        error::{Error, Result},
        format::yaml,
        remedy::Remedy,
    },
    plugin::Plugin,
};

/// Shows a person a question, and gives their answer.
pub(crate) type Prompt = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Where consent comes from, besides a policy.
#[derive(Clone, Default)]
pub(crate) enum Consent {
    #[default]
    Withheld,
    Given,
    Ask(Prompt),
}

impl Consent {
    pub async fn obtain(&self, question: String) -> bool {
        match self.clone() {
            Self::Withheld => false,
            Self::Given => true,
            Self::Ask(prompt) => tokio::task::spawn_blocking(move || prompt(&question))
                .await
                .unwrap_or(false),
        }
    }

    /// Fails unless a policy, or else a person, agrees to all that the plugin asks for beyond what
    /// is `harmless`.
    pub async fn admit(&self, plugin: &Plugin, grants: &Grants, harmless: &Rules) -> Result<()> {
        let asked = &grants.asked;
        if let Some(policy) = &grants.policy {
            return self.admit_by_policy(plugin, asked, policy);
        }

        if plugin.is_bundled() || asked.beyond(harmless, &Rules::default()).is_empty() {
            return Ok(());
        }
        let request = format!(
            "{} ({}) asks to:\n{}",
            plugin.name(),
            plugin.digest(),
            describe::text(asked)
        );
        if self.obtain(format!("{request}\nRun it?")).await {
            return Ok(());
        }
        let policy = format!("formatVersion: 1\n{}", as_allow(asked));
        Err(
            Error::denied(format!("{} needs your consent", plugin.name()))
                .hint(request)
                .remedy(Remedy::Consent { policy }),
        )
    }

    fn admit_by_policy(&self, plugin: &Plugin, asked: &Rules, policy: &PolicyRules) -> Result<()> {
        let missing = asked.beyond(&policy.allow, &policy.deny);
        // A narrowed run starts, and the gate holds each call to the policy. No call shows the
        // field manager, so that cannot be narrowed.
        let is_narrowed = policy.narrows || matches!(self, Self::Given);
        if missing.is_empty() || (is_narrowed && missing.field_managers.is_empty()) {
            return Ok(());
        }
        let error = Error::denied(format!(
            "{} asks for more than the policy allows",
            plugin.name()
        ));
        let denied = missing.beyond(&missing, &policy.deny);
        if denied.is_empty() {
            return Err(error
                .hint("to allow it, add this to the policy:")
                .hint(as_allow(&missing)));
        }
        Err(error
            .hint("the policy denies:")
            .hint(describe::text(&denied)))
    }
}

fn as_allow(rules: &Rules) -> String {
    yaml::write(&json!({"allow": rules})).trim_end().to_owned()
}
