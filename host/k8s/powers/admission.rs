//! What stands in the way of other people's requests: webhooks, admission policies, APIServices.

use std::fmt;

use serde_json::Value;

use super::{
    Claim, Facts, Report,
    field::{Field, strings},
    rule::{Cover, has, resources_in_words},
};
use crate::{
    base::format::json::Fields,
    k8s::{
        Target,
        kinds::{ADMISSION, CRD},
    },
};

/// The requests for any of the resources in any of the groups.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Interception {
    pub effect: Effect,
    pub groups: Vec<String>,
    pub resources: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    Validates,
    Mutates,
    Converts,
    Serves,
}

impl Interception {
    /// Whether these pairs of groups and resources together take in all of it.
    pub fn is_covered_by(&self, allowed: &[(&[String], &[String])]) -> bool {
        let mut cover = Cover::new(allowed);
        cover.require(&self.groups, |(groups, _), group| has(groups, group));
        cover.require(&self.resources, |(_, patterns), resource| {
            patterns
                .iter()
                .any(|pattern| resource_fits(pattern, resource))
        });
        cover.is_complete()
    }
}

/// As in a webhook's rules, except that `*` takes in subresources, as it does in RBAC.
fn resource_fits(pattern: &str, resource: &str) -> bool {
    let (parent_pattern, part_pattern) = pattern.split_once('/').unwrap_or((pattern, ""));
    let (parent, part) = resource.split_once('/').unwrap_or((resource, ""));
    let has_parent = parent_pattern == "*" || parent_pattern == parent;
    let has_part = part_pattern == "*" || part_pattern == part;
    pattern == "*" || (has_parent && has_part)
}

impl fmt::Display for Interception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = match self.effect {
            Effect::Validates => "can refuse requests for",
            Effect::Mutates => "can change requests for",
            Effect::Converts => "converts",
            Effect::Serves => "answers requests for",
        };
        write!(
            f,
            "{effect} {}",
            resources_in_words(&self.groups, &self.resources)
        )
    }
}

/// The admission policy that this object puts into force, if it is such a binding.
pub(super) fn bound_policy(target: &Target, object: &Value) -> Option<Target> {
    let kind = target.kind.strip_suffix("Binding")?;
    let name = object["spec"].text("policyName");
    let is_binding = target.group() == ADMISSION && !name.is_empty();
    is_binding.then(|| Target::kind(&target.api_version, kind, None).named(name))
}

pub(super) fn judge(target: &Target, root: &Field<'_>, facts: &Facts, report: &mut Report) {
    let spec = root.get("spec");
    let effect = if target.kind.starts_with("Mutating") {
        Effect::Mutates
    } else {
        Effect::Validates
    };
    match target.group_kind() {
        (ADMISSION, "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            for webhook in root.list("webhooks") {
                add_rules(effect, &webhook.list("rules"), report);
            }
        }
        (ADMISSION, "MutatingAdmissionPolicy" | "ValidatingAdmissionPolicy") => {
            add_rules(
                effect,
                &spec.get("matchConstraints").list("resourceRules"),
                report,
            );
        }
        (ADMISSION, "MutatingAdmissionPolicyBinding" | "ValidatingAdmissionPolicyBinding") => {
            let policy = bound_policy(target, root.value);
            // The release's own policy is judged when it is written, and a binding only narrows it.
            if policy.is_some_and(|policy| facts.made.contains(&policy.identity())) {
                return;
            }
            let rules = spec.get("matchResources").list("resourceRules");
            if rules.is_empty() {
                add_one(effect, "*", "*", &spec.get("policyName"), report);
            }
            add_rules(effect, &rules, report);
        }
        CRD if spec.value["conversion"].text("strategy") == "Webhook" => {
            let plural = spec.value["names"].text("plural");
            let field = spec.get("conversion");
            add_one(
                Effect::Converts,
                spec.value.text("group"),
                plural,
                &field,
                report,
            );
        }
        ("apiregistration.k8s.io", "APIService") => {
            let group = spec.get("group");
            add_one(Effect::Serves, group.text(), "*", &group, report);
        }
        _ => {}
    }
}

fn add_rules(effect: Effect, rules: &[Field<'_>], report: &mut Report) {
    for rule in rules {
        let groups = strings(&rule.value["apiGroups"]);
        let resources = strings(&rule.value["resources"]);
        if !groups.is_empty() && !resources.is_empty() {
            report.add(
                &rule.path,
                Claim::Admission(Interception {
                    effect,
                    groups,
                    resources,
                }),
            );
        }
    }
}

fn add_one(effect: Effect, group: &str, resource: &str, field: &Field<'_>, report: &mut Report) {
    let interception = Interception {
        effect,
        groups: vec![group.into()],
        resources: vec![resource.into()],
    };
    report.add(&field.path, Claim::Admission(interception));
}
