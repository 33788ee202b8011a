//! Which powers are new, value by value, beside those that a release has already.

use std::collections::{BTreeMap, HashSet};

use super::{
    Claim, Finding, Image, Level, Rule, Scope, admission::Interception, claim::OtherKind,
    subject::Subject,
};

#[derive(Default)]
pub(crate) struct Held {
    values: HashSet<String>,
    rules: BTreeMap<(Subject, Scope), Vec<Rule>>,
    interceptions: Vec<Interception>,
}

/// What makes two findings the same power, whichever objects have them.
fn value_of(finding: &Finding) -> String {
    match &finding.claim {
        Claim::Image(Image::Reference { repository, .. }) => format!("image {repository}"),
        Claim::Other(_) => format!("kind {:?}", finding.object.group_kind()),
        claim @ (Claim::Foreign | Claim::CsiDriver) => format!("{} {claim}", finding.object),
        claim => claim.to_string(),
    }
}

impl Held {
    pub fn add(&mut self, finding: &Finding) {
        match &finding.claim {
            Claim::Rbac(grant) | Claim::AllSecrets(grant) | Claim::ClusterAdmin(grant, _) => {
                let holder = (grant.subject.clone(), grant.scope.clone());
                self.rules
                    .entry(holder)
                    .or_default()
                    .push(Rule::clone(&grant.rule));
            }
            Claim::Admission(interception) => self.interceptions.push(interception.clone()),
            _ => drop(self.values.insert(value_of(finding))),
        }
    }

    pub fn has(&self, finding: &Finding) -> bool {
        match &finding.claim {
            Claim::Rbac(grant) | Claim::AllSecrets(grant) | Claim::ClusterAdmin(grant, _) => {
                let is_held_in = |scope: &Scope| {
                    let held = self.rules.get(&(grant.subject.clone(), scope.clone()));
                    held.is_some_and(|held| grant.rule.is_covered_by(held))
                };
                // Subjects that are only counted may be any.
                !matches!(grant.subject, Subject::Many(_))
                    && (is_held_in(&grant.scope) || is_held_in(&Scope::Cluster))
            }
            Claim::Admission(wanted) => {
                let mut allowed = Vec::new();
                for held in self
                    .interceptions
                    .iter()
                    .filter(|held| held.effect == wanted.effect)
                {
                    allowed.push((held.groups.as_slice(), held.resources.as_slice()));
                }
                wanted.is_covered_by(&allowed)
            }
            _ => self.values.contains(&value_of(finding)),
        }
    }
}

impl Finding {
    pub fn installs_operators(&self) -> bool {
        self.claim == Claim::Other(OtherKind::Olm)
    }

    /// Whether any application has this power, so that it needs no consent by itself.
    pub fn is_ordinary(&self) -> bool {
        match &self.claim {
            Claim::Image(_) => true,
            Claim::PodSecurity { check, .. } => check.needs() <= Level::Baseline,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::k8s::{
        Target,
        powers::{self, Facts},
    };

    fn is_new(before: &[Finding], after: &[Finding]) -> bool {
        let mut held = Held::default();
        for finding in before {
            held.add(finding);
        }
        assert!(!after.is_empty());
        after.iter().any(|finding| !held.has(finding))
    }

    fn pod(image: &str, capability: &str, path: &str) -> Vec<Finding> {
        let context = json!({"capabilities": {"add": [capability]}});
        let spec = json!({
            "containers": [{"name": "a", "image": image, "securityContext": context}],
            "volumes": [{"name": "a", "hostPath": {"path": path}}],
        });
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec});
        powers::of(&pod, &Facts::default())
    }

    #[test]
    fn new_tag_is_no_new_power() {
        assert!(!is_new(
            &pod("a:1", "NET_ADMIN", "/a"),
            &pod("a:2", "NET_ADMIN", "/a")
        ));
    }

    #[test]
    fn each_other_value_is_a_new_power() {
        for after in [
            pod("b:1", "NET_ADMIN", "/a"),
            pod("a:1", "SYS_ADMIN", "/a"),
            pod("a:1", "NET_ADMIN", "/"),
        ] {
            assert!(is_new(&pod("a:1", "NET_ADMIN", "/a"), &after));
        }
    }

    fn binding(user: &str, verbs: Value) -> Vec<Finding> {
        let head = |kind| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "a"}});
        let mut role = head("ClusterRole");
        role["rules"] = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}]);
        let mut binding = head("ClusterRoleBinding");
        binding["roleRef"] = json!({"kind": "ClusterRole", "name": "a"});
        binding["subjects"] = json!([{"kind": "User", "name": user}]);
        let mut facts = Facts::default();
        facts.roles.insert(Target::of(&role).identity(), role);
        powers::of(&binding, &facts)
    }

    #[test]
    fn rule_is_new_unless_its_subject_has_all_of_it() {
        let before = binding("ci", json!(["get", "list"]));
        assert!(!is_new(&before, &binding("ci", json!(["get"]))));
        assert!(is_new(&before, &binding("ci", json!(["get", "delete"]))));
        assert!(is_new(&before, &binding("other", json!(["get"]))));
    }
}
