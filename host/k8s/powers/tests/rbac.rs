//! What bindings and roles grant, and which of it is alarming.

use serde_json::{Value, json};

use super::{cluster_scoped, details, facts, in_shop, with_power};
use crate::k8s::powers::{Facts, Power, Question, Rule, of, questions, summary};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const READ_PODS: &str = "{verbs: [get], apiGroups: [''], resources: [pods]}";

fn role(rule: &str) -> Value {
    cluster_scoped(RBAC, "ClusterRole", &format!("rules: [{rule}]"))
}

fn bound_to(role: &str) -> String {
    format!("roleRef: {{kind: ClusterRole, name: {role}}}, subjects: [{{kind: User, name: ann}}]")
}

fn cluster_binding(role: &str) -> Value {
    cluster_scoped(RBAC, "ClusterRoleBinding", &bound_to(role))
}

#[test]
fn each_way_to_full_control_is_named() {
    for (verb, group, resource, way) in [
        ("*", "*", "*", "wildcards"),
        (
            "escalate",
            "rbac.authorization.k8s.io",
            "clusterroles",
            "`escalate`",
        ),
        ("bind", "*", "*", "`bind`"),
        ("impersonate", "", "groups", "`impersonate`"),
        ("create", "", "*/token", "making tokens"),
        ("patch", "apps", "daemonsets", "changing workloads"),
        ("get", "", "nodes/proxy", "`nodes/proxy`"),
        (
            "update",
            "admissionregistration.k8s.io",
            "*",
            "changing webhooks",
        ),
    ] {
        let rule = json!({"verbs": [verb], "apiGroups": [group], "resources": [resource]});
        let facts = facts(&[role(&rule.to_string())]);
        let found = details(&cluster_binding("it"), &facts, Power::ClusterAdmin);
        assert!(
            found[0].starts_with(&format!("full control by {way}: ")),
            "{found:?}"
        );
    }
}

#[test]
fn wildcard_in_a_group_of_its_own_is_ordinary() {
    let facts = facts(&[role(
        "{verbs: ['*'], apiGroups: [example.com], resources: ['*']}",
    )]);
    assert_eq!(
        summary(&of(&cluster_binding("it"), &facts)),
        ["grants rights cluster-wide: ClusterRoleBinding \"it\""]
    );
}

#[test]
fn cluster_admin_in_one_namespace_is_not_full_control() {
    let binding = in_shop(RBAC, "RoleBinding", &bound_to("cluster-admin"));
    let found = of(&binding, &facts(&[]));
    assert_eq!(found.len(), 1);
    assert_eq!(
        found[0].detail(),
        "grants * on * (*) to User \"ann\" in \"shop\""
    );
}

#[test]
fn named_secrets_are_not_all_secrets() {
    for (names, count) in [("[]", 1), ("[tls]", 0)] {
        let rule = format!(
            "{{verbs: [list], apiGroups: [''], resources: [secrets], resourceNames: {names}}}"
        );
        let found = details(
            &cluster_binding("it"),
            &facts(&[role(&rule)]),
            Power::AllSecrets,
        );
        assert_eq!(found.len(), count);
    }
}

#[test]
fn null_among_groups_is_the_core_group() {
    let facts = facts(&[role(
        "{verbs: [get], apiGroups: [null], resources: [secrets]}",
    )]);
    assert_eq!(
        details(&cluster_binding("it"), &facts, Power::AllSecrets).len(),
        1
    );
}

#[test]
fn binding_before_its_role_is_unknown() {
    assert_eq!(
        details(&cluster_binding("later"), &facts(&[]), Power::Rbac),
        ["unknown: all that ClusterRole \"later\" grants cluster-wide"]
    );
}

#[test]
fn default_roles_are_known_offline() {
    for name in ["cluster-admin", "admin", "edit", "view"] {
        let found = details(&cluster_binding(name), &Facts::default(), Power::Rbac);
        assert!(!found.is_empty());
        assert!(
            found.iter().all(|detail| detail.starts_with("grants ")),
            "{name}"
        );
    }
}

#[test]
fn change_to_a_bound_role_grants_its_new_rules() {
    let old = role("{verbs: [get], apiGroups: [''], resources: [events]}");
    assert_eq!(
        details(
            &role(READ_PODS),
            &facts(&[old, cluster_binding("it")]),
            Power::Rbac
        ),
        ["grants get on pods to User \"ann\" cluster-wide"]
    );
}

#[test]
fn unbound_role_grants_nothing() {
    let facts = facts(&[cluster_binding("another")]);
    assert_eq!(with_power(&role(READ_PODS), &facts, Power::Rbac), []);
}

#[test]
fn holders_are_unknown_if_bindings_cannot_be_listed() {
    assert_eq!(
        details(&role(READ_PODS), &Facts::default(), Power::Rbac),
        ["unknown: who else gets its 1 rule cluster-wide"]
    );
}

#[test]
fn label_that_aggregates_a_role_grants_its_rules() {
    let mut role = role(READ_PODS);
    role["metadata"]["labels"] = json!({"rbac.authorization.k8s.io/aggregate-to-view": "true"});
    assert_eq!(
        details(&role, &facts(&[]), Power::Rbac),
        ["grants get on pods to whoever holds ClusterRole \"view\" cluster-wide"]
    );
}

#[test]
fn empty_selector_gathers_cluster_admin() {
    let role = cluster_scoped(
        RBAC,
        "ClusterRole",
        "aggregationRule: {clusterRoleSelectors: [{}]}",
    );
    let found = details(&role, &facts(&[]), Power::ClusterAdmin);
    assert!(found.iter().any(|detail| detail.contains("by wildcards")));
}

#[test]
fn aggregated_role_is_unknown_if_roles_cannot_be_listed() {
    let selectors = "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}";
    let role = cluster_scoped(RBAC, "ClusterRole", selectors);
    assert!(details(&role, &Facts::default(), Power::Rbac)[0].starts_with("unknown: all that"));
}

#[test]
fn openshift_binding_without_a_namespace_refers_to_a_cluster_role() {
    let fields = "roleRef: {kind: Role, name: it}, userNames: [ann]";
    let binding = in_shop("authorization.openshift.io/v1", "RoleBinding", fields);
    assert_eq!(
        details(&binding, &facts(&[role(READ_PODS)]), Power::Rbac),
        ["grants get on pods to User \"ann\" in \"shop\""]
    );
}

#[test]
fn binding_asks_for_its_role_and_what_may_aggregate_into_it() {
    let asked = questions(&cluster_binding("edit"));
    assert!(
        matches!(asked[..], [Question::Role(_), Question::ClusterRoles]),
        "{asked:?}"
    );
}

#[test]
fn many_subjects_of_many_rules_make_one_finding_a_rule() {
    let mut rules = Vec::new();
    let mut users = Vec::new();
    for number in 0..1000 {
        let name = format!("n{number}");
        rules.push(json!({"verbs": ["get"], "apiGroups": [""], "resources": [name]}));
        users.push(json!({"kind": "User", "name": name}));
    }
    let mut role = role("");
    role["rules"] = rules.into();
    let mut binding = cluster_binding("it");
    binding["subjects"] = users.into();
    assert_eq!(of(&binding, &facts(&[role])).len(), 1000);
}

#[test]
fn rule_with_a_trillion_combinations_is_decided() {
    let words: Vec<String> = (0..1000).map(|number| format!("n{number}")).collect();
    let rule = Rule {
        verbs: words.clone(),
        groups: words.clone(),
        resources: words.clone(),
        names: words,
        urls: Vec::new(),
    };
    let mut narrower = rule.clone();
    narrower.names.pop();
    assert!(rule.is_covered_by(std::slice::from_ref(&rule)));
    assert!(!rule.is_covered_by(&[narrower]));
}
