//! `rbac` against the server's access reviews, with the real aggregation controller.

use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use super::{api, post};
use crate::k8s::{
    Target,
    powers::{Claim, Facts, Rule, Scope, of, rbac::Grant, roles, subject::Subject, tests::facts},
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const HOME: &str = "baseline";
const AWAY: &str = "restricted";

fn grants(object: &Value, facts: &Facts) -> Vec<Grant> {
    let mut grants = Vec::new();
    for finding in of(object, facts) {
        match finding.claim {
            Claim::Rbac(grant) => grants.push(grant),
            Claim::Unknown(unknown) => panic!("{unknown}"),
            _ => {}
        }
    }
    grants
}

/// One request, as a rule with one value in each list. Without a namespace it is cluster-wide.
#[derive(Debug)]
struct Request {
    rule: Rule,
    namespace: Option<&'static str>,
}

impl Request {
    fn new(verb: &str, group: &str, resource: &str, namespace: Option<&'static str>) -> Self {
        let rule = Rule {
            verbs: vec![verb.into()],
            groups: vec![group.into()],
            resources: vec![resource.into()],
            ..Rule::default()
        };
        Self { rule, namespace }
    }

    fn is_granted(&self, grants: &[Grant]) -> bool {
        let mut rules = Vec::new();
        for grant in grants {
            let applies = match &grant.scope {
                Scope::Cluster => true,
                Scope::Namespace(namespace) => self.namespace == Some(namespace),
            };
            if applies {
                rules.push(Rule::clone(&grant.rule));
            }
        }
        self.rule.is_covered_by(&rules)
    }

    fn is_allowed(&self, user: &str) -> bool {
        let rule = &self.rule;
        let mut spec = json!({"user": user});
        if let Some(path) = rule.urls.first() {
            spec["nonResourceAttributes"] = json!({"verb": rule.verbs[0], "path": path});
        } else {
            let mut parts = rule.resources[0].split('/');
            spec["resourceAttributes"] = json!({
                "namespace": self.namespace,
                "verb": rule.verbs[0],
                "group": rule.groups[0],
                "resource": parts.next(),
                "subresource": parts.next(),
                "name": rule.names.first(),
            });
        }
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let (code, review) = post(path, &json!({"spec": spec}));
        assert_eq!(code, 201, "{review}");
        review["status"]["allowed"] == true
    }
}

fn some(random: &mut StdRng, values: &[&'static str]) -> Vec<&'static str> {
    let count = random.random_range(1..3);
    values.sample(random, count).copied().collect()
}

fn random_rule(random: &mut StdRng, is_cluster_role: bool) -> Value {
    let verbs = some(random, &["get", "create", "*"]);
    if is_cluster_role && random.random_bool(0.2) {
        return json!({"verbs": verbs, "nonResourceURLs": some(random, &["/a", "/a/*", "/b*"])});
    }
    json!({
        "verbs": verbs,
        "apiGroups": some(random, &["", "apps", "*"]),
        "resources": some(random, &["pods", "pods/log", "pods/*", "*/scale", "secrets", "*"]),
        "resourceNames": random.random_bool(0.3).then(|| some(random, &["one", "*"])),
    })
}

fn random_request(random: &mut StdRng) -> Request {
    let namespace = *[Some(HOME), Some(HOME), Some(AWAY), None]
        .choose(random)
        .unwrap();
    let mut pick = |values: &[&'static str]| *values.choose(random).unwrap();
    let verb = pick(&["get", "create", "delete"]);
    let url = pick(&["", "", "", "", "", "", "", "", "", "/a", "/a/b", "/bc"]);
    if !url.is_empty() {
        let rule = Rule {
            verbs: vec![verb.into()],
            urls: vec![url.into()],
            ..Rule::default()
        };
        return Request {
            rule,
            namespace: None,
        };
    }
    let group = pick(&["", "apps", "batch"]);
    let resource = pick(&["pods", "pods/log", "pods/scale", "secrets", "nodes"]);
    let mut request = Request::new(verb, group, resource, namespace);
    match pick(&["", "one", "two"]) {
        "" => {}
        name => request.rule.names.push(name.into()),
    }
    request
}

fn cluster_role(name: &str, labels: Value) -> Value {
    json!({"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": name, "labels": labels}})
}

fn gathering(mut role: Value, selector: Value) -> Value {
    role["aggregationRule"] = json!({"clusterRoleSelectors": [selector]});
    role
}

/// A binding named like its role: in a namespace, or else cluster-wide.
fn bind(role: &Value, namespace: Option<&str>, subject: Value) -> Value {
    let name = &role["metadata"]["name"];
    json!({
        "apiVersion": RBAC,
        "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
        "metadata": {"name": name, "namespace": namespace},
        "roleRef": {"kind": role["kind"], "name": name},
        "subjects": [subject],
    })
}

/// Plain roles, roles that gather those, and roles that gather the gatherers.
fn random_roles(random: &mut StdRng) -> Vec<Value> {
    let mut roles = Vec::new();
    for number in 0..12 {
        let mut labels = json!({"tier": "1", "colour": (["red", "green", "blue"][number % 3])});
        if number % 2 == 0 {
            labels["even"] = "".into();
        }
        let mut role = cluster_role(&format!("plain-{number}"), labels);
        let is_cluster_role = number < 9;
        if !is_cluster_role {
            role["kind"] = "Role".into();
            role["metadata"]["namespace"] = HOME.into();
        }
        role["rules"] = (0..4)
            .map(|_| random_rule(random, is_cluster_role))
            .collect();
        roles.push(role);
    }
    let expressions = [
        json!({"key": "colour", "operator": "In", "values": ["red"]}),
        json!({"key": "colour", "operator": "NotIn", "values": ["red", "blue"]}),
        json!({"key": "even", "operator": "Exists"}),
        json!({"key": "even", "operator": "DoesNotExist"}),
    ];
    for (number, expression) in expressions.into_iter().enumerate() {
        let name = format!("middle-{number}");
        let selector = json!({"matchLabels": {"tier": "1"}, "matchExpressions": [expression]});
        roles.push(gathering(
            cluster_role(&name, json!({"middle": name})),
            selector,
        ));
        let top = cluster_role(&format!("top-{number}"), Value::Null);
        roles.push(gathering(top, json!({"matchLabels": {"middle": name}})));
    }
    roles
}

/// Waits until a rule written after all else has been through two rounds of aggregation.
fn await_aggregation(name: &str) {
    let label = |tier: u8| json!({name: tier.to_string()});
    let mut source = cluster_role(&format!("{name}-source"), label(1));
    source["rules"] = json!([{"verbs": ["get"], "apiGroups": [""], "resources": ["signs"]}]);
    let middle = cluster_role(&format!("{name}-middle"), label(2));
    let top = gathering(
        cluster_role(name, Value::Null),
        json!({"matchLabels": label(2)}),
    );
    api().apply(&top);
    api().apply(&gathering(middle, json!({"matchLabels": label(1)})));
    api().apply(&bind(&top, None, json!({"kind": "User", "name": name})));
    api().apply(&source);
    let request = Request::new("get", "", "signs", None);
    testbed::eventually("roles are aggregated", || request.is_allowed(name));
}

#[test]
fn grants_agree_with_access_reviews() {
    let mut random = StdRng::seed_from_u64(1);
    let roles = random_roles(&mut random);
    let mut bindings = Vec::new();
    for role in &roles {
        let is_local = role["kind"] == "Role" || random.random_bool(0.4);
        let name = &role["metadata"]["name"];
        let account = json!({"kind": "ServiceAccount", "name": name, "namespace": HOME});
        let binding = bind(role, is_local.then_some(HOME), account);
        api().apply(role);
        api().apply(&binding);
        bindings.push(binding);
    }
    await_aggregation("generated");

    // The roles as they were sent, so the aggregation is ours and not the controller's.
    let facts = facts(&[roles.clone(), bindings.clone()].concat());
    let mut allowed = 0;
    for (role, binding) in roles.iter().zip(&bindings) {
        let name = Target::of(role).name.unwrap();
        let user = format!("system:serviceaccount:{HOME}:{name}");
        let by_binding = grants(binding, &facts);
        let mut by_role = grants(role, &facts);
        by_role.retain(|grant| matches!(grant.subject, Subject::Account(_)));
        assert_eq!(by_role, by_binding, "{name}");
        for _ in 0..80 {
            let request = random_request(&mut random);
            let is_allowed = request.is_allowed(&user);
            assert_eq!(
                request.is_granted(&by_binding),
                is_allowed,
                "{name}: {request:?}"
            );
            allowed += usize::from(is_allowed);
        }
    }
    println!("{allowed} of {} requests were allowed", roles.len() * 80);
    assert!(
        (200..1400).contains(&allowed),
        "{allowed} allowed: the cases are one-sided"
    );
}

#[test]
fn aggregated_role_has_the_same_powers_once_the_controller_has_filled_it_in() {
    let mut source = cluster_role("filling", json!({"fills": "it"}));
    source["rules"] = json!([{"verbs": ["list", "get"], "apiGroups": [""], "resources": ["pods"]}]);
    let sent = gathering(
        cluster_role("filled", Value::Null),
        json!({"matchLabels": {"fills": "it"}}),
    );
    api().apply(&source);
    api().apply(&sent);
    let path = testbed::path_of(&sent);
    testbed::eventually("it is filled in", || {
        api().get(&path)["rules"][0].is_object()
    });
    let facts = facts(&[source]);
    assert_eq!(grants(&sent, &facts).len(), 1);
    assert_eq!(of(&sent, &facts), of(&api().get(&path), &facts));
}

/// Each verb on each resource by itself, so that rules compare however they are grouped.
fn spelled_out(role: &Value) -> BTreeSet<String> {
    let mut rights = BTreeSet::new();
    for rule in roles::resolve(role, &Facts::default()).rules {
        for verb in &rule.verbs {
            rights.extend(rule.urls.iter().map(|url| format!("{verb} {url}")));
            for group in &rule.groups {
                rights.extend(
                    rule.resources
                        .iter()
                        .map(|plural| format!("{verb} {plural}.{group}")),
                );
            }
        }
    }
    rights
}

#[test]
fn default_roles_are_the_servers() {
    await_aggregation("defaults");
    for name in ["cluster-admin", "admin", "edit", "view"] {
        let target = Target::kind(RBAC, "ClusterRole", None).named(name);
        let ours = spelled_out(roles::look_up(&target, &Facts::default()).unwrap());
        let mut stored = api().get(&format!("/apis/{RBAC}/clusterroles/{name}"));
        // With its selectors, our own idea of the other default roles would be mixed in.
        stored["aggregationRule"] = Value::Null;
        let servers = spelled_out(&stored);
        let difference: Vec<_> = ours.symmetric_difference(&servers).collect();
        assert!(difference.is_empty(), "{name}: {difference:?}");
    }
}
