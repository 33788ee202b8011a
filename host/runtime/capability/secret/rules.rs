//! The rules under `secret:`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    k8s::access::{
        Access, Action, Extent, Place, Reach,
        SecretVerb::{self, All, Apply, Create, Delete, Metadata, Reveal, Sign, Use},
        is_listed, without_patterns,
    },
    plugin::permissions::{
        Rule, RuleType,
        describe::{self, Statement},
        rbac::{APPLY_VERBS, Roles},
        template,
    },
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SecretRule {
    verbs: Vec<SecretVerb>,
    /// Without it: every namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespaces: Option<Vec<String>>,
    /// Without it: every name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    names: Option<Vec<String>>,
    /// JSON pointers of secret inputs. With it the rule is about revealing those, and not about
    /// Secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inputs: Option<Vec<String>>,
}

const SEES_DATA: &str = "sees secret data";

/// The verbs of which one must be granted.
fn granting(access: &Access<'_>) -> Vec<SecretVerb> {
    match access.action {
        Action::Secret(Metadata) => vec![Metadata, Apply],
        Action::Secret(Sign) => vec![Sign, Reveal],
        Action::Secret(verb) => vec![verb],
        Action::DeleteMember if access.is_secret() => vec![Apply, Delete],
        _ => Vec::new(),
    }
}

/// All that the call amounts to. A rule that denies one of these stops it.
fn effects(access: &Access<'_>) -> Vec<SecretVerb> {
    match access.action {
        Action::Secret(Apply) => vec![Apply, Create, Metadata],
        Action::Secret(Sign) => vec![Sign, Use],
        Action::Secret(verb) => vec![verb],
        Action::DeleteMember if access.is_secret() => vec![Delete],
        _ => Vec::new(),
    }
}

fn sample(action: Action, name: Extent<'_>) -> Access<'_> {
    Access {
        action,
        group: "",
        kind: "Secret",
        plural: None,
        subresource: None,
        place: Place::Cluster,
        name,
    }
}

impl SecretRule {
    /// The verbs, with `*` spelled out.
    fn each_verb(&self) -> Vec<SecretVerb> {
        if self.verbs.contains(&All) {
            return vec![Metadata, Use, Create, Apply, Delete, Reveal];
        }
        self.verbs.clone()
    }

    fn has_any(&self, verbs: &[SecretVerb]) -> bool {
        verbs
            .iter()
            .any(|verb| self.verbs.contains(verb) || self.verbs.contains(&All))
    }

    fn is_about_input(&self, access: &Access<'_>) -> bool {
        match (access.action, access.name) {
            (Action::RevealInput, Extent::One(pointer)) => {
                is_listed(self.inputs.as_deref(), pointer)
            }
            _ => false,
        }
    }

    fn names_no_secret(&self) -> bool {
        self.namespaces.is_none() && self.names.is_none()
    }
}

impl RuleType for SecretRule {
    const KEY: &'static str = "secret";
    const DESCRIPTION: &'static str = "Rules for Secrets.";

    fn harmless(namespace: &str) -> Vec<Self> {
        vec![Self {
            verbs: vec![Create, Metadata],
            namespaces: Some(vec![namespace.into()]),
            names: None,
            inputs: None,
        }]
    }

    fn least_for(access: &Access<'_>) -> Option<Self> {
        let (namespaces, names) = access.namespaces_and_names();
        match access.action {
            Action::Secret(verb) => Some(Self {
                verbs: vec![verb],
                namespaces,
                names,
                inputs: None,
            }),
            Action::RevealInput => Some(Self {
                verbs: vec![Reveal],
                namespaces: None,
                names: None,
                inputs: names,
            }),
            _ => None,
        }
    }
}

impl Rule for SecretRule {
    fn validate(&self) -> Result<(), String> {
        if self.verbs.is_empty() {
            return Err("it has no verbs".into());
        }
        if self.inputs.is_some() && (self.verbs != [Reveal] || !self.names_no_secret()) {
            return Err(
                "a rule with inputs takes only the verb reveal, and no namespaces or names".into(),
            );
        }
        template::validate(self.reach())
    }

    fn allows(&self, access: &Access<'_>) -> bool {
        if self.inputs.is_some() {
            return self.is_about_input(access);
        }
        self.has_any(&granting(access)) && self.reach().contains(access)
    }

    fn forbids(&self, access: &Access<'_>) -> bool {
        if access.action == Action::RevealInput {
            return self.names_no_secret()
                && self.has_any(&[Reveal])
                && self.is_about_input(access);
        }
        self.inputs.is_none() && self.has_any(&effects(access)) && self.reach().overlaps(access)
    }

    fn beyond(&self, is_granted: &dyn Fn(&Access<'_>) -> bool) -> Option<Arc<dyn Rule>> {
        let mut verbs = self.each_verb();
        verbs.retain(|verb| match &self.inputs {
            Some(inputs) => !inputs
                .iter()
                .all(|input| is_granted(&sample(Action::RevealInput, Extent::One(input)))),
            None => !self
                .reach()
                .everywhere(sample(Action::Secret(*verb), Extent::Any), is_granted),
        });
        if verbs.is_empty() {
            return None;
        }
        Some(Arc::new(Self {
            verbs,
            ..self.clone()
        }))
    }

    fn writes(&self) -> bool {
        self.has_any(&[Create, Apply, Delete])
    }

    fn reach(&self) -> Reach<'_> {
        Reach {
            namespaces: self.namespaces.as_deref(),
            names: self.names.as_deref(),
        }
    }

    fn with_reach(
        &self,
        namespaces: Option<Vec<String>>,
        names: Option<Vec<String>>,
    ) -> Arc<dyn Rule> {
        Arc::new(Self {
            namespaces,
            names,
            ..self.clone()
        })
    }

    fn describe(&self) -> Statement {
        if let Some(inputs) = &self.inputs {
            return Statement {
                text: format!("reveal the secret inputs {}", inputs.join(", ")),
                risks: vec![SEES_DATA],
            };
        }
        let reaches_system = describe::reaches_system(self.namespaces.as_deref());
        let mut verbs = Vec::new();
        let mut risks = Vec::new();
        for verb in self.each_verb() {
            let (words, risk) = match verb {
                Metadata => ("read the metadata of", None),
                Use => (
                    "copy from",
                    Some("reads Secrets, and can copy them to any Secret that it may write"),
                ),
                Create => (
                    "create",
                    reaches_system.then_some(describe::WRITES_IN_SYSTEM),
                ),
                Apply => ("apply", Some("overwrites Secrets")),
                Delete => ("delete", Some("deletes Secrets")),
                Sign => (
                    "sign with the keys of",
                    Some("issues any certificate as that CA"),
                ),
                Reveal | All => ("reveal", Some(SEES_DATA)),
            };
            verbs.push(words);
            risks.extend(risk);
        }
        let text = format!(
            "{} Secrets {}",
            verbs.join(", "),
            describe::extent(self.reach())
        );
        Statement { text, risks }
    }

    fn add_roles(&self, roles: &mut Roles) {
        let namespaces = without_patterns(self.namespaces.as_deref());
        for verb in self.each_verb() {
            let verbs: &[&str] = match verb {
                Metadata => &["get", "list", "watch"],
                Use | Create => &["get"],
                Apply | All => APPLY_VERBS,
                Delete => &["delete"],
                Reveal | Sign => continue,
            };
            roles.add(
                namespaces.clone(),
                "",
                "secrets",
                without_patterns(self.names.as_deref()),
                verbs,
            );
            if verb == Create {
                // RBAC does not know the name in a POST.
                roles.add(namespaces.clone(), "", "secrets", None, &["create"]);
            }
        }
    }
}
