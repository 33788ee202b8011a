//! The powers of the kinds that run no Pods and grant no rights, and the summary of all.

use serde_json::json;

use super::{cluster_scoped, details, facts, fields, in_shop, pod};
use crate::k8s::{
    Target,
    powers::{Power, of, relaxation, summary},
};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const GATEWAY: &str = "gateway.networking.k8s.io/v1";
const INGRESS: &str = "networking.k8s.io/v1";

fn namespace(labels: serde_json::Value) -> serde_json::Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": labels}})
}

#[test]
fn admission_says_on_what() {
    for (api_version, kind, fields, detail) in [
        (
            ADMISSION,
            "MutatingWebhookConfiguration",
            "webhooks: [{rules: [{apiGroups: [''], resources: [pods]}]}]",
            "can change requests for pods",
        ),
        (
            ADMISSION,
            "ValidatingAdmissionPolicy",
            "spec: {matchConstraints: {resourceRules: [{apiGroups: [a], resources: [b]}]}}",
            "can refuse requests for b (a)",
        ),
        (
            ADMISSION,
            "ValidatingAdmissionPolicyBinding",
            "spec: {policyName: theirs}",
            "can refuse requests for * (*)",
        ),
        (
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "spec: {group: a.io, names: {plural: bs}, conversion: {strategy: Webhook}}",
            "converts bs (a.io)",
        ),
        (
            "apiregistration.k8s.io/v1",
            "APIService",
            "spec: {group: metrics.k8s.io}",
            "answers requests for * (metrics.k8s.io)",
        ),
    ] {
        let object = cluster_scoped(api_version, kind, fields);
        assert_eq!(details(&object, &facts(&[]), Power::Admission), [detail]);
    }
}

#[test]
fn binding_of_an_own_admission_policy_intercepts_nothing_more() {
    let mut facts = facts(&[]);
    let policy = cluster_scoped(ADMISSION, "ValidatingAdmissionPolicy", "");
    facts.made.insert(Target::of(&policy).identity());
    let binding = cluster_scoped(
        ADMISSION,
        "ValidatingAdmissionPolicyBinding",
        "spec: {policyName: it}",
    );
    assert_eq!(details(&binding, &facts, Power::Admission), [""; 0]);
}

#[test]
fn exposure_says_how_or_for_which_host() {
    for (api_version, kind, spec, ending) in [
        ("v1", "Service", "type: LoadBalancer", "by LoadBalancer"),
        ("v1", "Service", "type: NodePort", "by NodePort"),
        (
            "v1",
            "Service",
            "externalIPs: [192.0.2.1]",
            "by ExternalIP 192.0.2.1",
        ),
        (
            INGRESS,
            "Ingress",
            "rules: [{host: A.example}]",
            "for a.example",
        ),
        (INGRESS, "Ingress", "rules: [{}]", "for any host"),
        (INGRESS, "Ingress", "defaultBackend: {}", "for any host"),
        (
            INGRESS,
            "Ingress",
            "tls: [{hosts: [a.example]}]",
            "for a.example",
        ),
        (
            "route.openshift.io/v1",
            "Route",
            "host: a.example",
            "for a.example",
        ),
        (
            "route.openshift.io/v1",
            "Route",
            "host: a.b.example, wildcardPolicy: Subdomain",
            "for *.b.example",
        ),
        (
            GATEWAY,
            "HTTPRoute",
            "hostnames: [a.example]",
            "for a.example",
        ),
        (GATEWAY, "TCPRoute", "", "for any host"),
        (
            GATEWAY,
            "Gateway",
            "listeners: [{port: 80}]",
            "by LoadBalancer",
        ),
    ] {
        let object = in_shop(api_version, kind, &format!("spec: {{{spec}}}"));
        let found = of(&object, &facts(&[]));
        assert_eq!(found.len(), 1, "{kind} {spec}");
        assert!(found[0].detail().ends_with(ending), "{found:?}");
    }
}

#[test]
fn storage_on_nodes_is_host_storage() {
    for (api_version, kind, spec, field) in [
        (
            "v1",
            "PersistentVolume",
            "spec: {hostPath: {path: /}}",
            "spec.hostPath",
        ),
        (
            "v1",
            "PersistentVolume",
            "spec: {local: {path: /}}",
            "spec.local",
        ),
        ("storage.k8s.io/v1", "CSIDriver", "", "kind"),
    ] {
        assert_eq!(
            fields(&cluster_scoped(api_version, kind, spec), Power::HostStorage),
            [field]
        );
    }
}

#[test]
fn ordinary_kinds_have_no_power() {
    for kind in [
        "ConfigMap",
        "Secret",
        "Service",
        "ServiceAccount",
        "PersistentVolumeClaim",
    ] {
        assert_eq!(of(&in_shop("v1", kind, ""), &facts(&[])), []);
    }
}

#[test]
fn custom_resource_is_other_even_with_a_template() {
    let fleet = in_shop(
        "example.com/v1",
        "Fleet",
        "spec: {containers: [{image: a}]}",
    );
    assert_eq!(
        details(&fleet, &facts(&[]), Power::Other),
        ["does whatever its operator does"]
    );
}

#[test]
fn write_in_another_namespace_is_a_power() {
    let mut map = in_shop("v1", "ConfigMap", "");
    map["metadata"]["namespace"] = "bank".into();
    assert_eq!(fields(&map, Power::Namespaces), ["metadata.namespace"]);
}

#[test]
fn only_labels_that_admit_more_than_restricted_relax_a_namespace() {
    for (level, version, count) in [
        ("privileged", "latest", 1),
        ("baseline", "latest", 1),
        ("restricted", "v1.0", 1),
        ("restricted", "v1.30", 0),
    ] {
        let namespace = namespace(json!({
            "pod-security.kubernetes.io/enforce": level,
            "pod-security.kubernetes.io/enforce-version": version,
        }));
        assert_eq!(
            fields(&namespace, Power::Namespaces).len(),
            count,
            "{level} {version}"
        );
    }
}

#[test]
fn taking_the_enforce_label_off_relaxes_a_namespace() {
    let labelled = namespace(json!({"pod-security.kubernetes.io/enforce": "baseline"}));
    let bare = namespace(json!({}));
    assert!(relaxation(&labelled, &bare).is_some());
    assert_eq!(relaxation(&bare, &bare), None);
}

#[test]
fn summary_puts_the_alarming_first() {
    let mut findings = of(
        &in_shop("v1", "Service", "spec: {type: NodePort}"),
        &facts(&[]),
    );
    findings.extend(of(
        &pod("hostPID: true, containers: [{image: nginx}]"),
        &facts(&[]),
    ));
    assert_eq!(
        summary(&findings),
        [
            "! runs privileged Pods, which reach into their nodes: \
             Pod \"shop/it\" (host namespaces)",
            "is reachable from outside: Service \"shop/it\" (NodePort)",
            "runs images: Pod \"shop/it\" (docker.io/library/nginx:latest)",
        ]
    );
}

#[test]
fn value_cannot_forge_a_line() {
    let findings = of(
        &pod(r#"imagePullSecrets: [{name: "a\nb\e[2J"}]"#),
        &facts(&[]),
    );
    assert!(!findings[0].detail().contains(char::is_control));
    assert!(!summary(&findings)[0].contains(char::is_control));
}
