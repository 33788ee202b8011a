//! The rules under `plan:`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    k8s::access::{Access, Action, PlanVerb, Reach},
    plugin::permissions::{Rule, RuleType, describe::Statement, rbac::Roles},
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PlanRule {
    verbs: Vec<PlanVerb>,
}

impl RuleType for PlanRule {
    const KEY: &'static str = "plan";
    const DESCRIPTION: &'static str = "Rules for tasks that propose their objects.";

    /// Consent is asked for each proposal, by what it holds.
    fn harmless(_namespace: &str) -> Vec<Self> {
        vec![Self {
            verbs: vec![PlanVerb::Propose],
        }]
    }
}

impl Rule for PlanRule {
    fn validate(&self) -> Result<(), String> {
        if self.verbs.is_empty() {
            return Err("it has no verbs".into());
        }
        Ok(())
    }

    fn validate_for_manifest(&self) -> Result<(), String> {
        if self.verbs != [PlanVerb::Propose] {
            return Err("a manifest asks for `propose` alone; `reveal` is for policies".into());
        }
        Ok(())
    }

    fn allows(&self, access: &Access<'_>) -> bool {
        match access.action {
            Action::Plan(verb) => self.verbs.contains(&verb),
            Action::ReadVersion | Action::Discover => self.verbs.contains(&PlanVerb::Propose),
            _ => false,
        }
    }

    fn forbids(&self, access: &Access<'_>) -> bool {
        matches!(access.action, Action::Plan(verb) if self.verbs.contains(&verb))
    }

    fn beyond(&self, is_granted: &dyn Fn(&Access<'_>) -> bool) -> Option<Arc<dyn Rule>> {
        let mut verbs = self.verbs.clone();
        verbs.retain(|verb| !is_granted(&Access::bare(Action::Plan(*verb))));
        if verbs.is_empty() {
            return None;
        }
        Some(Arc::new(Self { verbs }))
    }

    fn writes(&self) -> bool {
        true
    }

    fn reach(&self) -> Reach<'_> {
        Reach::default()
    }

    fn with_reach(&self, _: Option<Vec<String>>, _: Option<Vec<String>>) -> Arc<dyn Rule> {
        Arc::new(self.clone())
    }

    fn describe(&self) -> Statement {
        Statement {
            text: "propose objects of any kind, and write those that are agreed to".into(),
            risks: Vec::new(),
        }
    }

    /// The roles follow from a proposal, and not from this rule.
    fn add_roles(&self, _roles: &mut Roles) {}
}
