//! What writing a binding or a role grants, to whom, and where.

use std::{collections::BTreeSet, fmt, sync::Arc};

use serde_json::Value;

use super::{
    Claim, Facts, Question, Report, Rule, Scope, Unknown,
    roles::{self, OPENSHIFT_RBAC},
    subject::{Subject, subjects},
};
use crate::{
    base::format::json::Fields,
    k8s::{Target, kinds::RBAC},
};

/// Past this many pairs of a rule and a subject, the subjects are counted and not named, or two
/// small objects could make millions of findings. Every rule is still reported.
const MOST_GRANTS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grant {
    pub rule: Arc<Rule>,
    pub subject: Subject,
    pub scope: Scope,
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "grants {} to {} {}", self.rule, self.subject, self.scope)
    }
}

/// Who gets a role's rules, and where.
type Holders = BTreeSet<(Scope, Subject)>;

pub(super) fn questions(target: &Target, object: &Value) -> Vec<Question> {
    if !matches!(target.group(), RBAC | OPENSHIFT_RBAC) {
        return Vec::new();
    }
    let has_rules = !object.items("rules").is_empty() || roles::is_aggregated(object);
    match target.kind.as_str() {
        "RoleBinding" | "ClusterRoleBinding" if !subjects(object).is_empty() => {
            let role = roles::referred_to(object);
            let can_gain =
                role.kind == "ClusterRole" && role.name.as_deref() != Some("cluster-admin");
            let mut questions = vec![Question::Role(role)];
            if can_gain {
                questions.push(Question::ClusterRoles);
            }
            questions
        }
        "Role" if has_rules => vec![Question::RoleBindings {
            namespace: target.namespace.clone(),
        }],
        // Even without labels it can be aggregated: a selector may ask for the lack of one.
        "ClusterRole" if has_rules => vec![
            Question::ClusterRoles,
            Question::RoleBindings { namespace: None },
            Question::ClusterRoleBindings,
        ],
        _ => Vec::new(),
    }
}

pub(super) fn judge(target: &Target, object: &Value, facts: &Facts, report: &mut Report) {
    match target.group_kind() {
        (RBAC | OPENSHIFT_RBAC, "RoleBinding" | "ClusterRoleBinding") => {
            judge_binding(object, facts, report);
        }
        (RBAC | OPENSHIFT_RBAC, "Role" | "ClusterRole") => {
            judge_role(target, object, facts, report)
        }
        _ => {}
    }
}

fn judge_binding(binding: &Value, facts: &Facts, report: &mut Report) {
    let holders = holders_by(binding);
    if holders.is_empty() {
        return;
    }
    let role = roles::referred_to(binding);
    let mut is_known = false;
    if let Some(found) = roles::look_up(&role, facts) {
        let resolved = roles::resolve(found, facts);
        is_known = resolved.is_complete || roles::is_default(&role);
        grant(&shared(resolved.rules), &holders, "roleRef", report);
    }
    if !is_known {
        let scope = scope_of(binding);
        report.add("roleRef", Claim::Unknown(Unknown::Rules { role, scope }));
    }
}

fn judge_role(target: &Target, role: &Value, facts: &Facts, report: &mut Report) {
    let resolved = roles::resolve(role, facts);
    let rules = shared(resolved.rules);
    let scope = scope_of(role);
    let is_aggregated = roles::is_aggregated(role);
    let field = if is_aggregated {
        "aggregationRule"
    } else {
        "rules"
    };

    let mut holders = Holders::new();
    for binding in &facts.bindings {
        if refers_to(binding, target) {
            holders.extend(holders_by(binding));
        }
    }
    // Aggregated roles are there to be bound by others, at any time and as widely as they like.
    if is_aggregated {
        holders.insert((Scope::Cluster, Subject::HoldersOf(role.meta("name").into())));
    }
    grant(&rules, &holders, field, report);

    let mut knows_holders = facts.all_bindings;
    if target.kind == "ClusterRole" {
        let mut heirs = Holders::new();
        for name in roles::aggregated_into(role, facts) {
            heirs.insert((Scope::Cluster, Subject::HoldersOf(name.into())));
        }
        grant(&rules, &heirs, "metadata.labels", report);
        knows_holders &= facts.all_cluster_roles;
    }

    if !resolved.is_complete {
        let role = target.clone();
        report.add(field, Claim::Unknown(Unknown::Rules { role, scope }));
    } else if !knows_holders && !rules.is_empty() {
        report.add(field, Claim::Unknown(Unknown::Holders { rules, scope }));
    }
}

fn refers_to(binding: &Value, role: &Target) -> bool {
    if Some(binding["roleRef"].text("name")) != role.name.as_deref() {
        return false;
    }
    let referred = roles::referred_to(binding);
    referred.kind == role.kind
        && (role.kind == "ClusterRole" || referred.namespace == role.namespace)
}

/// The widest scope of a binding or a role.
fn scope_of(object: &Value) -> Scope {
    match object.text("kind") {
        "Role" | "RoleBinding" => Scope::Namespace(object.meta("namespace").into()),
        _ => Scope::Cluster,
    }
}

fn holders_by(binding: &Value) -> Holders {
    let scope = scope_of(binding);
    subjects(binding)
        .into_iter()
        .map(|subject| (scope.clone(), subject))
        .collect()
}

fn shared(rules: BTreeSet<Rule>) -> Vec<Arc<Rule>> {
    rules.into_iter().map(Arc::new).collect()
}

fn grant(rules: &[Arc<Rule>], holders: &Holders, field: &str, report: &mut Report) {
    let counted;
    let mut holders = holders;
    if holders.len() > 1 && rules.len().saturating_mul(holders.len()) > MOST_GRANTS {
        counted = count_holders(holders);
        holders = &counted;
    }
    for rule in rules {
        let escalation = rule.escalation();
        let reads_all_secrets = rule.reads_all_secrets();
        for (scope, subject) in holders {
            let is_cluster_wide = *scope == Scope::Cluster;
            // URLs lie in no namespace, so a RoleBinding does not grant them.
            if !is_cluster_wide && !rule.urls.is_empty() {
                continue;
            }
            let grant = Grant {
                rule: rule.clone(),
                subject: subject.clone(),
                scope: scope.clone(),
            };
            if is_cluster_wide && let Some(escalation) = escalation {
                report.add(field, Claim::ClusterAdmin(grant.clone(), escalation));
            }
            if is_cluster_wide && reads_all_secrets {
                report.add(field, Claim::AllSecrets(grant.clone()));
            }
            report.add(field, Claim::Rbac(grant));
        }
    }
}

/// One holder that stands for all, in the widest of their scopes, which is the first.
fn count_holders(holders: &Holders) -> Holders {
    let mut counted = Holders::new();
    if let Some((scope, _)) = holders.first() {
        counted.insert((scope.clone(), Subject::Many(holders.len())));
    }
    counted
}
