//! Where Pod templates are found, and what they get at.

use serde_json::json;

use super::{details, facts, fields, in_shop, object, pod};
use crate::{
    base::format::json::{self, TOO_DEEP},
    k8s::{
        Target,
        powers::{Facts, Power, Question, of, questions},
    },
};

fn made(kind: &str, name: &str, mut facts: Facts) -> Facts {
    facts.made.insert(
        Target::kind("v1", kind, Some("shop"))
            .named(name)
            .identity(),
    );
    facts
}

fn binding_to(subject: &str) -> serde_json::Value {
    let fields = format!("roleRef: {{kind: ClusterRole, name: edit}}, subjects: [{subject}]");
    in_shop("rbac.authorization.k8s.io/v1", "RoleBinding", &fields)
}

#[test]
fn template_of_every_workload_is_judged() {
    for (api_version, kind, path) in [
        ("v1", "Pod", "spec"),
        ("v1", "PodTemplate", "template.spec"),
        ("v1", "ReplicationController", "spec.template.spec"),
        ("apps/v1", "Deployment", "spec.template.spec"),
        ("apps/v1", "DaemonSet", "spec.template.spec"),
        ("apps/v1", "ReplicaSet", "spec.template.spec"),
        ("apps/v1", "StatefulSet", "spec.template.spec"),
        ("apps/v1", "ControllerRevision", "data.spec.template.spec"),
        ("batch/v1", "Job", "spec.template.spec"),
        ("batch/v1", "CronJob", "spec.jobTemplate.spec.template.spec"),
        (
            "apps.openshift.io/v1",
            "DeploymentConfig",
            "spec.template.spec",
        ),
        ("example.com/v1", "Fleet", "spec.workers.pod"),
    ] {
        let mut workload = in_shop(api_version, kind, "");
        let mut spec = &mut workload;
        for key in path.split('.') {
            spec = &mut spec[key];
        }
        *spec = json!({"hostPID": true, "containers": [{"name": "a"}]});
        let found = fields(&workload, Power::PodSecurity);
        assert!(
            found.contains(&format!("{path}.hostPID")),
            "{kind}: {found:?}"
        );
    }
}

#[test]
fn containers_of_all_three_lists_are_judged() {
    let pod = pod("containers: [{image: a}], initContainers: [{image: b}], \
         ephemeralContainers: [{image: c}]");
    assert_eq!(
        fields(&pod, Power::Images),
        [
            "spec.initContainers[0].image",
            "spec.containers[0].image",
            "spec.ephemeralContainers[0].image"
        ]
    );
}

#[test]
fn annotations_beside_a_template_in_a_custom_resource_count() {
    let fleet = in_shop(
        "example.com/v1",
        "Fleet",
        "spec: {pools: [{spec: {containers: [{name: a}]}, metadata: \
         {annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}}}]}",
    );
    let found = fields(&fleet, Power::PodSecurity);
    assert!(
        found[0].starts_with("spec.pools[0].metadata.annotations["),
        "{found:?}"
    );
}

#[test]
fn status_of_a_custom_resource_is_not_judged() {
    let fleet = in_shop(
        "example.com/v1",
        "Fleet",
        "status: {containers: [{image: a}]}",
    );
    assert_eq!(fields(&fleet, Power::Images), [""; 0]);
}

#[test]
fn part_too_deep_to_read_is_unknown() {
    let mut fleet = in_shop("example.com/v1", "Fleet", "");
    fleet["spec"] = json!({"deep": TOO_DEEP});
    assert!(details(&fleet, &facts(&[]), Power::PodSecurity)[0].starts_with("unknown: "));
}

#[test]
fn every_way_to_a_secret_is_found() {
    let mut ways = vec![
        "imagePullSecrets: [{name: s}]".to_owned(),
        "containers: [{env: [{valueFrom: {secretKeyRef: {name: s}}}]}]".into(),
        "initContainers: [{envFrom: [{secretRef: {name: s}}]}]".into(),
        "volumes: [{secret: {secretName: s}}]".into(),
        "volumes: [{projected: {sources: [{configMap: {name: c}}, {secret: {name: s}}]}}]".into(),
        "volumes: [{azureFile: {secretName: s}}]".into(),
        "volumes: [{csi: {nodePublishSecretRef: {name: s}}}]".into(),
    ];
    for plugin in [
        "cephfs",
        "cinder",
        "flexVolume",
        "iscsi",
        "rbd",
        "scaleIO",
        "storageos",
    ] {
        ways.push(format!(
            "volumes: [{{{plugin}: {{secretRef: {{name: s}}}}}}]"
        ));
    }
    for way in ways {
        assert_eq!(
            details(&pod(&way), &facts(&[]), Power::Secrets),
            ["uses Secret \"shop/s\", which the release did not make"],
            "{way}"
        );
    }
}

#[test]
fn pull_secret_of_an_account_counts() {
    let account = in_shop("v1", "ServiceAccount", "imagePullSecrets: [{name: s}]");
    assert_eq!(
        fields(&account, Power::Secrets),
        ["imagePullSecrets[0].name"]
    );
}

#[test]
fn hook_of_a_deployment_config_reaches_secrets() {
    let config = in_shop(
        "apps.openshift.io/v1",
        "DeploymentConfig",
        "spec: {strategy: {rollingParams: \
         {pre: {execNewPod: {env: [{valueFrom: {secretKeyRef: {name: s}}}]}}}}}",
    );
    assert_eq!(fields(&config, Power::Secrets).len(), 1);
}

#[test]
fn image_that_a_trigger_chooses_is_unknown() {
    let config = in_shop(
        "apps.openshift.io/v1",
        "DeploymentConfig",
        "spec: {triggers: [{type: ImageChange}]}",
    );
    assert!(details(&config, &facts(&[]), Power::Images)[0].starts_with("unknown: "));
}

#[test]
fn secret_that_the_release_made_is_no_power() {
    let facts = made("Secret", "s", facts(&[]));
    assert_eq!(of(&pod("imagePullSecrets: [{name: s}]"), &facts), []);
}

#[test]
fn revision_counts_though_the_release_made_it() {
    let facts = made("Secret", "kubehost.web.1", facts(&[]));
    let pod = pod("volumes: [{secret: {secretName: kubehost.web.1}}]");
    assert!(details(&pod, &facts, Power::Secrets)[0].contains("revision"));
}

#[test]
fn claim_counts_unless_the_release_made_it() {
    let pod = pod("volumes: [{persistentVolumeClaim: {claimName: data}}]");
    assert_eq!(fields(&pod, Power::Volumes).len(), 1);
    assert_eq!(
        of(&pod, &made("PersistentVolumeClaim", "data", facts(&[]))),
        []
    );
}

#[test]
fn clone_of_a_claim_counts_in_either_spelling() {
    for key in ["dataSource", "dataSourceRef"] {
        let spec = format!("spec: {{{key}: {{kind: PersistentVolumeClaim, name: data}}}}");
        let claim = in_shop("v1", "PersistentVolumeClaim", &spec);
        assert_eq!(fields(&claim, Power::Volumes), ["spec.dataSource"]);
    }
}

#[test]
fn old_spelling_of_the_account_is_read() {
    let old = of(
        &pod("serviceAccount: ci, serviceAccountName: null"),
        &facts(&[]),
    );
    assert_eq!(old[0].power(), Power::ServiceAccounts);
    assert_eq!(old, of(&pod("serviceAccountName: ci"), &facts(&[])));
}

#[test]
fn own_account_counts_if_anothers_binding_names_it() {
    for (subject, counts) in [
        ("{kind: ServiceAccount, name: ci}", true),
        ("{kind: User, name: 'system:serviceaccount:shop:ci'}", true),
        ("{kind: Group, name: 'system:serviceaccounts:shop'}", true),
        ("{kind: ServiceAccount, name: ci, namespace: other}", false),
        ("{kind: Group, name: 'system:serviceaccounts'}", false),
        ("{kind: Group, name: 'system:authenticated'}", false),
    ] {
        let facts = made("ServiceAccount", "ci", facts(&[binding_to(subject)]));
        let found = of(&pod("serviceAccountName: ci"), &facts);
        assert_eq!(found.len(), usize::from(counts), "{subject}");
    }
}

#[test]
fn own_binding_does_not_make_an_own_account_count() {
    let binding = binding_to("{kind: ServiceAccount, name: ci}");
    let identity = Target::of(&binding).identity();
    let mut facts = made("ServiceAccount", "ci", facts(&[binding]));
    facts.made.insert(identity);
    assert_eq!(of(&pod("serviceAccountName: ci"), &facts), []);
}

#[test]
fn own_account_is_unknown_if_bindings_cannot_be_listed() {
    let mut facts = made("ServiceAccount", "ci", facts(&[]));
    facts.all_bindings = false;
    let found = details(
        &pod("serviceAccountName: ci"),
        &facts,
        Power::ServiceAccounts,
    );
    assert!(found[0].starts_with("unknown: "));
}

#[test]
fn token_counts_even_for_an_own_account() {
    let token = object(
        "{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token, \
         metadata: {name: t, namespace: shop, \
         annotations: {kubernetes.io/service-account.name: ci}}}",
    );
    let facts = made("ServiceAccount", "ci", facts(&[]));
    assert_eq!(
        details(&token, &facts, Power::ServiceAccounts),
        ["holds a token of ServiceAccount \"shop/ci\""]
    );
}

#[test]
fn plain_pod_needs_no_lookup() {
    assert_eq!(
        questions(&pod(
            "serviceAccountName: default, containers: [{image: a}]"
        )),
        []
    );
}

#[test]
fn secret_named_twice_is_asked_about_once() {
    let pod = pod("imagePullSecrets: [{name: s}], volumes: [{secret: {secretName: s}}]");
    let secret = Target::kind("v1", "Secret", Some("shop")).named("s");
    assert_eq!(questions(&pod), [Question::Made(secret)]);
}

#[test]
fn pod_security_finding_is_written_with_its_level() {
    assert_eq!(
        json::value_of(of(&pod("volumes: [{hostPath: {path: /etc}}]"), &facts(&[]))),
        json!([{
            "power": "podSecurity",
            "object": {"apiVersion": "v1", "kind": "Pod", "namespace": "shop", "name": "it"},
            "field": "spec.volumes[0].hostPath",
            "detail": "hostPath volumes: /etc",
            "level": "privileged",
        }])
    );
}
