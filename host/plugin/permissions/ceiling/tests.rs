//! What a ceiling lets through, and that the line in a denial is the one that is missing.

use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::Ceiling;
use crate::{
    base::format::{json, yaml},
    k8s::{
        Target,
        powers::{
            self, Facts, Finding, Power,
            tests::{cluster_scoped, facts, in_shop, pod},
        },
    },
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

fn parse(policy: &str) -> Result<Ceiling, String> {
    let mut document = yaml::parse_own_format(policy.as_bytes()).unwrap();
    let ceiling: Ceiling =
        serde_json::from_value(document["powers"].take()).map_err(|error| error.to_string())?;
    ceiling.validate().map(|()| ceiling)
}

fn ceiling(keys: &str) -> Ceiling {
    parse(&format!("powers: {{{keys}}}")).unwrap()
}

/// Whether the object's findings of one power pass. There must be some.
fn allows(keys: &str, object: &Value, facts: &Facts, power: Power) -> bool {
    let mut findings = powers::of(object, facts);
    findings.retain(|finding| finding.power() == power);
    assert!(!findings.is_empty());
    let ceiling = ceiling(keys);
    findings
        .iter()
        .all(|finding| ceiling.check(finding, "shop").is_ok())
}

fn allows_image(pattern: &str, image: &str) -> bool {
    let pod = pod(&format!("containers: [{{image: '{image}'}}]"));
    allows(
        &format!("images: ['{pattern}']"),
        &pod,
        &facts(&[]),
        Power::Images,
    )
}

fn binding(kind: &str) -> Value {
    let fields = "roleRef: {kind: ClusterRole, name: it}, subjects: [{kind: User, name: ann}]";
    match kind {
        "RoleBinding" => in_shop(RBAC, kind, fields),
        _ => cluster_scoped(RBAC, kind, fields),
    }
}

fn allows_rule(rules: &str, kind: &str, rule: &str) -> bool {
    let role = cluster_scoped(RBAC, "ClusterRole", &format!("rules: [{{{rule}}}]"));
    allows(
        &format!("rbac: [{rules}]"),
        &binding(kind),
        &facts(&[role]),
        Power::Rbac,
    )
}

#[test]
fn pod_security_admits_up_to_its_level() {
    let baseline = pod("containers: [{name: a}]");
    let privileged = pod("hostPID: true");
    for (keys, pod, expected) in [
        ("", &baseline, false),
        ("podSecurity: baseline", &baseline, true),
        ("podSecurity: baseline", &privileged, false),
        ("podSecurity: privileged", &privileged, true),
    ] {
        assert_eq!(
            allows(keys, pod, &facts(&[]), Power::PodSecurity),
            expected,
            "{keys}"
        );
    }
}

#[test]
fn image_fits_in_any_spelling() {
    for (pattern, image) in [
        ("nginx", "index.docker.io/library/nginx:1.27"),
        ("docker.io/library/*", "nginx"),
        ("docker.io/*", "acme/app"),
        ("nginx:latest", "docker.io/nginx"),
        ("acme/*", "docker.io/acme/app@sha256:ab"),
        ("r.example:5000/*", "R.example:5000/app"),
        ("r.example/acme/app:1.*", "r.example/acme/app:1.2"),
        ("r.example/acme/app-*", "r.example/acme/app-web"),
        ("r.example/app@sha256:ab", "r.example/app:1@sha256:ab"),
    ] {
        assert!(allows_image(pattern, image), "{pattern} {image}");
    }
}

#[test]
fn look_alike_image_does_not_fit() {
    for (pattern, image) in [
        ("r.example/*", "r.example.evil.example/app"),
        ("r.example/*", "r.example:5000/app"),
        ("r.example/*", "evil.example/r.example/app"),
        ("r.example/*", "r.example"),
        ("r.example/acme/*", "r.example/acme-evil/app"),
        ("r.example/acme/*", "r.example/acme/../evil/app"),
        ("r.example:*", "r.example:5000/app"),
        ("nginx", "nginx-evil"),
        ("nginx", "evil/nginx"),
        ("acme/*", "ACME/app"),
        ("nginx:1.27", "nginx:1.27@sha256:ab"),
    ] {
        assert!(!allows_image(pattern, image), "{pattern} {image}");
    }
}

#[test]
fn bare_name_is_in_the_runs_namespace_only() {
    let mut pod = pod("imagePullSecrets: [{name: pull}]");
    assert!(allows(
        "secrets: ['pu*']",
        &pod,
        &facts(&[]),
        Power::Secrets
    ));
    pod["metadata"]["namespace"] = "bank".into();
    assert!(!allows("secrets: ['*']", &pod, &facts(&[]), Power::Secrets));
    assert!(allows(
        "secrets: ['b*/pull']",
        &pod,
        &facts(&[]),
        Power::Secrets
    ));
}

#[test]
fn rule_for_a_namespace_does_not_cover_the_cluster() {
    let rule = "verbs: [get], apiGroups: [''], resources: [pods]";
    assert!(allows_rule(&format!("{{{rule}}}"), "RoleBinding", rule));
    assert!(!allows_rule(
        &format!("{{{rule}}}"),
        "ClusterRoleBinding",
        rule
    ));
    assert!(allows_rule(
        &format!("{{scope: cluster, {rule}}}"),
        "RoleBinding",
        rule
    ));
}

#[test]
fn rules_cover_together_what_none_covers_alone() {
    let rules = "{verbs: [get], apiGroups: [a], resources: [b, c]}, \
        {verbs: [list], apiGroups: [a], resources: [b]}";
    for (resources, expected) in [("[b]", true), ("[b, c]", false)] {
        let rule = format!("verbs: [get, list], apiGroups: [a], resources: {resources}");
        assert_eq!(allows_rule(rules, "RoleBinding", &rule), expected);
    }
}

#[test]
fn resources_are_covered_as_in_rbac() {
    for (allowed, granted, expected) in [
        ("['*']", "[pods/exec]", true),
        ("['*/scale']", "[jobs/scale]", true),
        ("['*/scale']", "[jobs]", false),
        ("[pods]", "[pods/exec]", false),
        ("['pods/*']", "[pods/exec]", false),
        ("[pods]", "['*']", false),
        ("[pods], resourceNames: [a]", "[pods]", false),
        (
            "[pods], resourceNames: ['*']",
            "[pods], resourceNames: [a]",
            false,
        ),
        (
            "[pods], resourceNames: [a, b]",
            "[pods], resourceNames: [a]",
            true,
        ),
    ] {
        let rule = |resources| format!("verbs: [get], apiGroups: [''], resources: {resources}");
        let actual = allows_rule(
            &format!("{{{}}}", rule(allowed)),
            "RoleBinding",
            &rule(granted),
        );
        assert_eq!(actual, expected, "{allowed} {granted}");
    }
}

#[test]
fn unknown_role_passes_only_where_everything_would() {
    let binding = binding("RoleBinding");
    let reading = "rbac: [{verbs: [get], apiGroups: ['*'], resources: ['*']}]";
    assert!(!allows(reading, &binding, &facts(&[]), Power::Rbac));
    assert!(allows(
        &reading.replace("get", "'*'"),
        &binding,
        &facts(&[]),
        Power::Rbac
    ));
}

#[test]
fn host_pattern_stops_at_a_dot() {
    for (host, expected) in [
        ("a.shop.example", true),
        ("*.a.shop.example", true),
        ("evilshop.example", false),
        ("*.example", false),
        ("", false),
    ] {
        let spec = format!("spec: {{rules: [{{host: '{host}'}}]}}");
        let ingress = in_shop("networking.k8s.io/v1", "Ingress", &spec);
        let keys = "exposure: {hosts: ['*.shop.example']}";
        assert_eq!(
            allows(keys, &ingress, &facts(&[]), Power::Exposure),
            expected,
            "{host}"
        );
    }
}

#[test]
fn webhook_is_held_to_its_groups_and_resources() {
    let keys =
        "admission: [{apiGroups: [a], resources: ['*']}, {apiGroups: [''], resources: [pods]}]";
    for (group, resource, expected) in [
        ("a", "*/*", true),
        ("", "pods", true),
        ("", "pods/exec", false),
        ("", "*", false),
        ("*", "pods", false),
    ] {
        let rule = json!({"apiGroups": [group], "resources": [resource]});
        let fields = format!("webhooks: [{{rules: [{rule}]}}]");
        let hook = cluster_scoped(
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration",
            &fields,
        );
        assert_eq!(
            allows(keys, &hook, &facts(&[]), Power::Admission),
            expected,
            "{rule}"
        );
    }
}

#[test]
fn foreign_object_must_match_in_kind_and_name() {
    let ceiling = ceiling("foreign: [{kind: ConfigMap, names: [dns]}]");
    for (kind, namespace, name, expected) in [
        ("ConfigMap", "shop", "dns", true),
        ("Secret", "shop", "dns", false),
        ("ConfigMap", "bank", "dns", false),
        ("ConfigMap", "shop", "dns2", false),
    ] {
        let finding = powers::foreign(&Target::kind("v1", kind, Some(namespace)).named(name));
        assert_eq!(
            ceiling.check(&finding, "shop").is_ok(),
            expected,
            "{finding:?}"
        );
    }
}

#[test]
fn denial_is_a_line_of_policy() {
    let findings = powers::of(&pod("serviceAccountName: ci"), &facts(&[]));
    assert_eq!(
        Ceiling::default().check(&findings[0], "shop"),
        Err("powers: {serviceAccounts: [ci]}".into())
    );
}

#[test]
fn slip_in_a_ceiling_is_named() {
    for (keys, cause) in [
        ("image: [a]", "unknown field `image`"),
        ("images: ['r.example*']", "images[0]"),
        ("images: ['r.example/acme*']", "images[0]"),
        ("images: ['*.example/app']", "images[0]"),
        ("secrets: [a, '${namespace}/b']", "secrets[1]"),
        ("volumes: ['*-data']", "volumes[0]"),
        ("rbac: [{verbs: [get], resources: [pods]}]", "apiGroups"),
        (
            "rbac: [{verbs: [get], nonResourceURLs: [/a]}]",
            "scope: cluster",
        ),
        (
            "admission: [{apiGroups: [], resources: [a]}]",
            "admission[0]",
        ),
        ("exposure: {hosts: ['*shop.example']}", "exposure.hosts[0]"),
        ("foreign: [{kind: Pod, names: []}]", "needs names"),
    ] {
        let message = parse(&format!("powers: {{{keys}}}")).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn schema_has_no_unions() {
    let schema = json::value_of(schemars::schema_for!(Ceiling)).to_string();
    for word in ["anyOf", "oneOf", "\"null\""] {
        assert!(!schema.contains(word), "{word} in {schema}");
    }
}

#[test]
fn example_policies_have_valid_ceilings() {
    for name in ["tenant-namespace", "cluster-add-on", "ci-job"] {
        let path = format!(
            "{}/examples/policies/{name}.yaml",
            env!("CARGO_MANIFEST_DIR")
        );
        let ceiling = parse(&std::fs::read_to_string(path).unwrap()).unwrap();
        assert!(!ceiling.images.is_empty(), "{name}");
    }
}

/// Objects with every power between them, made of any two texts.
fn objects_with(a: &str, b: &str) -> Vec<Value> {
    let pod_spec = json!({
        "serviceAccountName": a,
        "hostPID": true,
        "imagePullSecrets": [{"name": a}],
        "containers": [{"image": a}, {"image": format!("{a}/{b}")}, {"image": format!("{a}:{b}")}],
        "volumes": [{"persistentVolumeClaim": {"claimName": b}}],
    });
    let rule = json!({"verbs": [a], "apiGroups": [b], "resources": [a, b], "resourceNames": [b]});
    let roles = json!({"rules": [rule, {"verbs": [b], "nonResourceURLs": [a]}]});
    let binding = json!({"roleRef": {"name": a}, "subjects": [{"kind": "User", "name": b}]});
    let labels = json!({"labels": {"pod-security.kubernetes.io/enforce": "baseline"}});
    let mut objects = Vec::new();
    for (api_version, kind, mut object) in [
        ("v1", "Pod", json!({"spec": pod_spec})),
        (
            "example.com/v1",
            "Fleet",
            json!({"spec": {b: pod_spec}, "deep": json::TOO_DEEP}),
        ),
        (
            "apps.openshift.io/v1",
            "DeploymentConfig",
            json!({"spec": {"triggers": [{"type": "ImageChange"}]}}),
        ),
        (RBAC, "Role", roles.clone()),
        (RBAC, "ClusterRole", roles),
        (RBAC, "RoleBinding", binding.clone()),
        (RBAC, "ClusterRoleBinding", binding),
        (
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            json!({"webhooks": [{"rules": [rule]}]}),
        ),
        (
            "v1",
            "Service",
            json!({"spec": {"type": "NodePort", "externalIPs": [a]}}),
        ),
        (
            "networking.k8s.io/v1",
            "Ingress",
            json!({"spec": {"rules": [{"host": a}]}}),
        ),
        (
            "v1",
            "PersistentVolume",
            json!({"spec": {"local": {}, "rbd": {"secretRef": {"name": a, "namespace": b}}}}),
        ),
        ("v1", "Namespace", json!({"metadata": labels})),
    ] {
        object["apiVersion"] = api_version.into();
        object["kind"] = kind.into();
        object["metadata"]["name"] = a.into();
        object["metadata"]["namespace"] = b.into();
        objects.push(object);
    }
    objects
}

fn text() -> impl Strategy<Value = String> {
    let known = vec![
        "",
        "*",
        "shop",
        "no",
        "1e3",
        "cluster-admin",
        "view",
        "a.example",
        "*.a.example",
    ];
    prop_oneof![
        select(known).prop_map(String::from),
        "[abA1.:/@*$-]{1,8}",
        prop::collection::vec(any::<char>(), 1..5).prop_map(String::from_iter),
    ]
}

fn assert_line_allows(finding: &Finding) {
    let is_bounded_elsewhere = finding.power() == Power::Other
        || (finding.power() == Power::Namespaces && !finding.field.contains("labels"));
    let Err(line) = Ceiling::default().check(finding, "shop") else {
        assert!(is_bounded_elsewhere, "an empty ceiling allows {finding:?}");
        return;
    };
    assert!(!line.contains(char::is_control), "{line:?}");
    let ceiling = parse(&line).unwrap_or_else(|fault| panic!("{line}: {fault}"));
    assert_eq!(ceiling.check(finding, "shop"), Ok(()), "{finding:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, ..crate::seeded() })]

    #[test]
    fn adding_the_line_in_a_denial_allows_the_finding(a in text(), b in text()) {
        for object in objects_with(&a, &b) {
            for finding in powers::of(&object, &Facts::default()) {
                assert_line_allows(&finding);
            }
            assert_line_allows(&powers::foreign(&Target::of(&object)));
        }
    }

    #[test]
    fn no_content_of_an_inert_kind_is_denied(a in text(), b in text()) {
        for mut object in objects_with(&a, &b) {
            for (group, kind) in crate::k8s::kinds::built_in() {
                object["apiVersion"] = format!("{group}/v1").into();
                object["kind"] = kind.into();
                if powers::is_inert(&Target::of(&object)) {
                    prop_assert!(powers::questions(&object).is_empty());
                    for finding in powers::of(&object, &Facts::default()) {
                        prop_assert_eq!(Ceiling::default().check(&finding, "shop"), Ok(()));
                    }
                }
            }
        }
    }
}
