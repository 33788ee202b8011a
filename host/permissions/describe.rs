//! Rules in plain words, with a flag on what can lead to more than it says.

use serde::Serialize;

use super::{KubeRule, Rules, SecretRule, SecretVerb, matching::fits};

#[derive(Debug, Serialize)]
pub(crate) struct Statement {
    pub text: String,
    pub risks: Vec<&'static str>,
}

const WILDCARD: &str = "a wildcard also covers what is added later";
const SYSTEM: &str = "may write in the control plane's namespaces";

/// Writing one of these kinds is riskier than it looks. No kinds means the whole group.
const RISKY_KINDS: [(&str, &[&str], &str); 15] = [
    ("", &["Pod", "ReplicationController"], RUNS_PODS),
    (
        "apps",
        &["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"],
        RUNS_PODS,
    ),
    ("batch", &["Job", "CronJob"], RUNS_PODS),
    ("apps.openshift.io", &[], RUNS_PODS),
    ("build.openshift.io", &[], RUNS_PODS),
    ("rbac.authorization.k8s.io", &[], GRANTS_RIGHTS),
    ("authorization.openshift.io", &[], GRANTS_RIGHTS),
    ("security.openshift.io", &[], GRANTS_RIGHTS),
    (
        "",
        &["ServiceAccount"],
        "controls service accounts and their tokens",
    ),
    (
        "admissionregistration.k8s.io",
        &[],
        "webhooks and admission policies see and change other requests",
    ),
    (
        "apiextensions.k8s.io",
        &[],
        "defines kinds for the whole cluster; deleting one deletes its objects",
    ),
    ("apiregistration.k8s.io", &[], "redirects API requests"),
    ("certificates.k8s.io", &[], "can obtain client certificates"),
    (
        "operators.coreos.com",
        &[],
        "installs operators, which get whatever rights they ask for",
    ),
    (
        "",
        &["Node", "PersistentVolume"],
        "changes Nodes or what they mount",
    ),
];
const RUNS_PODS: &str = "runs Pods, which can mount Secrets and act as any service account there";
const GRANTS_RIGHTS: &str = "grants rights";

pub(super) fn is_system_namespace(pattern: &str) -> bool {
    pattern.starts_with("kube-") || fits(pattern, "kube-") || fits(pattern, "kube-system")
}

fn reaches_system(namespaces: &Option<Vec<String>>) -> bool {
    namespaces.as_ref().is_none_or(|namespaces| {
        namespaces
            .iter()
            .any(|namespace| is_system_namespace(namespace))
    })
}

fn extent(namespaces: &Option<Vec<String>>, names: &Option<Vec<String>>) -> String {
    let names = names.as_ref().map_or("of any name".into(), |names| {
        format!("named {}", names.join(" or "))
    });
    match namespaces {
        Some(namespaces) => {
            format!(
                "{names} in {}",
                namespaces
                    .join(" or ")
                    .replace("${namespace}", "the run's namespace")
            )
        }
        None => format!("{names} anywhere in the cluster"),
    }
}

fn kube_statement(rule: &KubeRule) -> Statement {
    let verbs: Vec<_> = rule.each_verb().iter().map(ToString::to_string).collect();
    let part = rule
        .subresource
        .as_ref()
        .map_or(String::new(), |part| format!("the {part} of "));
    let kind = if rule.kind == "*" {
        "every kind"
    } else {
        &rule.kind
    };
    let group = if rule.group.is_empty() {
        String::new()
    } else {
        format!(" ({})", rule.group.replace('*', "any group"))
    };
    let text = format!(
        "{} {part}{kind}{group} {}",
        verbs.join(", "),
        extent(&rule.namespaces, &rule.names)
    );

    let lists = rule.namespaces.iter().chain(&rule.names).flatten();
    let wild = [&rule.group, &rule.kind]
        .into_iter()
        .chain(&rule.subresource)
        .chain(lists)
        .any(|text| text.ends_with('*'));
    let mut risks =
        Vec::from_iter((wild || rule.verbs.contains(&super::KubeVerb::All)).then_some(WILDCARD));
    if rule.writes() {
        let is_hit = |group: &str, kinds: &[&str]| {
            fits(&rule.group, group)
                && (kinds.is_empty() || kinds.iter().any(|kind| fits(&rule.kind, kind)))
        };
        risks.extend(
            RISKY_KINDS
                .iter()
                .filter(|(group, kinds, _)| is_hit(group, kinds))
                .map(|(.., risk)| *risk),
        );
        let places = if rule.group.is_empty() && rule.kind == "Namespace" {
            &rule.names
        } else {
            &rule.namespaces
        };
        risks.extend(reaches_system(places).then_some(match places {
            Some(_) => SYSTEM,
            None => "is held to no namespace, so it may write cluster-wide or in kube-*",
        }));
    }
    risks.dedup();
    Statement { text, risks }
}

fn secret_statement(rule: &SecretRule) -> Statement {
    if let Some(inputs) = &rule.inputs {
        return Statement {
            text: format!("reveal the secret inputs {}", inputs.join(", ")),
            risks: vec!["sees secret data"],
        };
    }
    let meanings = rule.each_verb().into_iter().map(|verb| match verb {
        SecretVerb::Metadata => ("read the metadata of", None),
        SecretVerb::Use => (
            "copy from",
            Some("reads Secrets, and can copy them to any Secret that it may write"),
        ),
        SecretVerb::Create => ("create", reaches_system(&rule.namespaces).then_some(SYSTEM)),
        SecretVerb::Apply => ("apply", Some("overwrites Secrets")),
        SecretVerb::Delete => ("delete", Some("deletes Secrets")),
        SecretVerb::Reveal | SecretVerb::All => ("reveal", Some("sees secret data")),
    });
    let (verbs, risks): (Vec<_>, Vec<_>) = meanings.unzip();
    let text = format!(
        "{} Secrets {}",
        verbs.join(", "),
        extent(&rule.namespaces, &rule.names)
    );
    Statement {
        text,
        risks: risks.into_iter().flatten().collect(),
    }
}

pub(crate) fn statements(rules: &Rules) -> Vec<Statement> {
    let managers = rules.field_managers.iter().map(|manager| Statement {
        text: format!("write as the field manager {manager:?}"),
        risks: vec!["can change or remove that manager's fields without a conflict"],
    });
    rules
        .kube
        .iter()
        .map(kube_statement)
        .chain(rules.secret.iter().map(secret_statement))
        .chain(managers)
        .collect()
}

/// One line a rule, each followed by its risks.
pub(crate) fn text(rules: &Rules) -> String {
    let lines = statements(rules)
        .into_iter()
        .flat_map(|Statement { text, risks }| {
            std::iter::once(format!("  - {text}"))
                .chain(risks.into_iter().map(|risk| format!("      ! {risk}")))
        });
    lines.collect::<Vec<_>>().join("\n")
}
