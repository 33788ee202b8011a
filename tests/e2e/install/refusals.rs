//! All that is wrong with a proposal is listed at once, and nothing is written.

use super::{RBAC, stream};
use crate::support::*;

#[test]
fn every_bad_object_is_listed_with_its_line() {
    let bench = bench();
    let good = bench.settings("good");
    let objects = [
        &good,
        &json!({"kind": "ConfigMap"}),
        &bench.object("apps/v1", "Deploymnet", "a", json!({})),
        &bench.object("absent.test/v1", "Thing", "a", json!({})),
        &good,
        &with(
            &bench.settings("b"),
            json!({"metadata": {"labels": {"version": 1.5}}}),
        ),
    ];
    bench.install(&objects, "--trust").expect(
        2,
        &[
            "5 problems",
            "web.yaml:4: its apiVersion is missing",
            "web.yaml:6: the server does not serve Deploymnet",
            "web.yaml:8: the server does not serve Thing in absent.test/v1; is its CRD installed?",
            "is also at web.yaml:2",
            "web.yaml:12: its metadata.labels.version is not text",
        ],
    );
    assert_eq!(bench.config_maps(), [""; 0]);
}

/// An account that may do anything to ConfigMaps, Leases, Deployments and roles in the namespace.
fn deployer(bench: &Bench) -> String {
    let groups = [
        "",
        "apps",
        "coordination.k8s.io",
        "rbac.authorization.k8s.io",
    ];
    let resources = [
        "configmaps",
        "deployments",
        "leases",
        "roles",
        "rolebindings",
    ];
    let verbs = ["get", "list", "watch", "create", "patch", "delete"];
    let rules = json!([{"apiGroups": groups, "resources": resources, "verbs": verbs}]);
    let role = bench.object(RBAC, "Role", "deployer", json!({"rules": rules}));
    format!("--as {}", bench.api.grant(&bench.ns, "deployer", &[role]))
}

#[test]
fn policy_rbac_and_ownership_are_listed_together() {
    let bench = bench();
    let theirs = bench.api.apply(&bench.settings("theirs"));
    let rule = json!({"verbs": ["apply"], "group": "*", "kind": "*"});
    let policy = json!({
        "formatVersion": 1,
        "allow": {"plan": [{"verbs": ["propose"]}], "kube": [rule]},
        "powers": {"images": ["*"], "podSecurity": "baseline"},
    });
    bench.files.write("policy.json", policy.to_string());
    let objects = [
        &bench.settings("good"),
        &theirs,
        &bench.mounting("/", "agent:1"),
        &bench.widget("a", json!({})),
        &bench.secret("a", "x"),
    ];
    bench
        .install(
            &objects,
            &format!("--policy policy.json {}", deployer(&bench)),
        )
        .expect(
            3,
            &[
                "web.yaml:4: ConfigMap",
                "podSecurity: privileged",
                "web.yaml:8: RBAC does not allow get, create, patch on Widget",
                "web.yaml:10: manifests may not apply Secret",
            ],
        );
    assert_eq!(bench.config_maps(), ["theirs"]);
}

#[test]
fn escalation_is_refused_before_any_write() {
    let bench = bench();
    let [role, binding] = bench.pod_rights(json!(["delete"]));
    bench
        .install(
            &[&bench.settings("a"), &role, &binding],
            &format!("--trust {}", deployer(&bench)),
        )
        .expect(3, &["2 problems", "rights that this account lacks", "pods"]);
    assert_eq!(bench.config_maps(), [""; 0]);
}

#[test]
fn released_policy_allows_no_proposal() {
    let bench = bench();
    bench.files.write(
        "policy.json",
        json!({"formatVersion": 1, "allow": everything()}).to_string(),
    );
    bench
        .install(&[&bench.settings("a")], "--policy policy.json")
        .expect(3, &["plan:", "propose"]);
}

/// A source with most things that need rights.
fn write_source(bench: &Bench) {
    let [role, binding] = bench.pod_rights(json!(["get", "delete"]));
    let objects = [
        &role,
        &binding,
        &bench.secret("db", "x"),
        &bench.definition(&["size"]),
        &bench.thing(json!({})),
        &bench.mounting("/var/log", "agent:1"),
    ];
    bench.files.write("web.yaml", stream(&objects));
}

#[test]
fn printed_roles_are_enough_for_a_releases_life() {
    let bench = bench_with_workloads();
    write_source(&bench);
    let user = format!("ci-{}", bench.ns);
    let roles = bench
        .cmd(&format!(
            "inspect web.yaml --name web -o rbac --subject user:{user}"
        ))
        .ok()
        .stdout;
    assert!(
        !roles.contains('*') && !roles.contains("escalate"),
        "{roles}"
    );
    for object in testbed::yaml(&roles) {
        bench.api.apply(&object);
    }
    for command in [
        "install web web.yaml --trust",
        "install web web.yaml",
        "status web --check",
        "uninstall web --yes",
    ] {
        bench.cmd(&format!("{command} --as {user}")).ok();
    }
}

#[test]
fn printed_policy_allows_that_source_and_no_other() {
    let bench = bench();
    write_source(&bench);
    bench.files.write(
        "policy.yaml",
        bench.cmd("inspect web.yaml -o policy").ok().stdout,
    );
    for _ in 0..2 {
        bench
            .cmd("install web web.yaml --no-wait --policy policy.yaml")
            .ok();
    }
    let other = bench.mounting("/var/log", "agent:2");
    bench
        .install(&[&other], "--policy policy.yaml --trust")
        .expect(3, &["agent:2"]);
}
