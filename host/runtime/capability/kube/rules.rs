//! The rules under `kube:`. They also govern the `wait` interface.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::denial::{self, Reading};
use crate::{
    k8s::{
        access::{
            Access, Action, Extent,
            KubeVerb::{self, All, Apply, Create, Delete, Get, List, Patch, Update, Watch},
            Place, Reach, fits, without_patterns,
        },
        kinds, names,
    },
    plugin::permissions::{
        Rule, RuleType,
        describe::{self, Statement},
        rbac::{APPLY_VERBS, Roles},
        template,
    },
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct KubeRule {
    verbs: Vec<KubeVerb>,
    /// The API group: empty for the core group, `*` for any.
    #[serde(default)]
    group: String,
    /// The kind, or `*` for any.
    kind: String,
    /// The kind's plural. A manifest must give it, unless the kind is `*`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    plural: Option<String>,
    /// `status`, `scale`, `finalizers` or `*` for these three; or a Pod's `log` or `eviction`.
    /// Without it the rule is about the object itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    subresource: Option<String>,
    /// Without it: every namespace, and cluster-scoped objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    namespaces: Option<Vec<String>>,
    /// Without it: every name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    names: Option<Vec<String>>,
}

const RUNS_PODS: &str = "runs Pods, which can mount Secrets and act as any service account there";
const GRANTS_RIGHTS: &str = "grants rights";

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

/// The verbs of which one must be granted.
fn granting(access: &Access<'_>) -> Vec<KubeVerb> {
    let is_one_object = access.name != Extent::Any && access.subresource.is_none();
    match access.action {
        Action::Kube(verb @ (Get | Watch)) if is_one_object => vec![verb, Apply],
        Action::Kube(Apply) if access.subresource == Some("status") => vec![Apply, Patch],
        Action::Kube(verb) => vec![verb],
        Action::DeleteMember => vec![Apply, Delete],
        _ => Vec::new(),
    }
}

/// All that the call amounts to. A rule that denies one of these stops it.
fn effects(access: &Access<'_>) -> Vec<KubeVerb> {
    match access.action {
        Action::Kube(Watch) if access.name == Extent::Any => vec![Watch, List, Get],
        Action::Kube(verb @ (List | Watch | Patch)) => vec![verb, Get],
        Action::Kube(Apply) if access.subresource.is_some() => vec![Apply, Patch, Get],
        Action::Kube(Apply) => vec![Apply, Create, Patch, Get],
        Action::Kube(Create) if access.subresource == Some("eviction") => vec![Create, Delete],
        Action::Kube(verb) => vec![verb],
        Action::DeleteMember => vec![Delete],
        _ => Vec::new(),
    }
}

impl KubeRule {
    /// The verbs, with `*` spelled out.
    fn each_verb(&self) -> Vec<KubeVerb> {
        if !self.verbs.contains(&All) {
            return self.verbs.clone();
        }
        match self.subresource.as_deref() {
            Some("finalizers") => vec![Update],
            Some("log") => vec![Get],
            Some("eviction") => vec![Create],
            Some("status" | "scale") => vec![Get, Patch],
            Some(_) => vec![Get, List, Watch, Create, Apply, Patch, Delete, Update],
            None => vec![Get, List, Watch, Create, Apply, Patch, Delete],
        }
    }

    fn has_any(&self, verbs: &[KubeVerb]) -> bool {
        verbs
            .iter()
            .any(|verb| self.verbs.contains(verb) || self.verbs.contains(&All))
    }

    fn is_about(&self, group: &str, kind: &str) -> bool {
        fits(&self.group, group) && fits(&self.kind, kind)
    }

    fn is_on(&self, subresource: Option<&str>) -> bool {
        self.subresource.as_deref() == Some("*") || self.subresource.as_deref() == subresource
    }

    /// `*` granted neither logs nor evictions before plugins could have them, and still does not.
    fn grants_on(&self, subresource: Option<&str>) -> bool {
        match subresource {
            Some("log" | "eviction") => self.subresource.as_deref() == subresource,
            _ => self.is_on(subresource),
        }
    }

    /// Fails with the verbs that its subresource takes.
    fn check_verb(&self, verb: KubeVerb) -> Result<(), &'static str> {
        match (verb, self.subresource.as_deref()) {
            (All, _) | (_, Some("*")) | (Update, Some("finalizers")) => Ok(()),
            (Update, _) => {
                Err("update goes with the subresource finalizers only; use patch or apply")
            }
            (_, None)
            | (Get | Patch, Some("status" | "scale"))
            | (Get, Some("log"))
            | (Apply, Some("status"))
            | (Create, Some("eviction")) => Ok(()),
            (_, Some("status")) => Err("status takes get, patch and apply"),
            (_, Some("scale")) => Err("scale takes get and patch"),
            (_, Some("log")) => Err("log takes get"),
            (_, Some("eviction")) => Err("eviction takes create"),
            (_, Some(_)) => Err("finalizers takes update"),
        }
    }

    fn has_other_plural(&self, access: &Access<'_>) -> bool {
        let both = self.plural.as_deref().zip(access.plural);
        both.is_some_and(|(ours, theirs)| ours != theirs)
    }

    fn has_wildcard(&self) -> bool {
        let lists = self.namespaces.iter().chain(&self.names).flatten();
        let mut patterns = [&self.group, &self.kind]
            .into_iter()
            .chain(&self.subresource)
            .chain(lists);
        self.verbs.contains(&All) || patterns.any(|pattern| pattern.ends_with('*'))
    }

    fn risks(&self) -> Vec<&'static str> {
        let mut risks = Vec::new();
        if self.has_wildcard() {
            risks.push("a wildcard also covers what is added later");
        }
        match self.subresource.as_deref() {
            Some("log") => risks.push("reads logs, which may hold secrets"),
            Some("eviction") => {
                risks.push("deletes Pods, within their disruption budgets");
                return risks;
            }
            _ => {}
        }
        if !self.writes() {
            return risks;
        }
        for (group, kinds, risk) in RISKY_KINDS {
            let has_kind = kinds.is_empty() || kinds.iter().any(|kind| fits(&self.kind, kind));
            if fits(&self.group, group) && has_kind {
                risks.push(risk);
            }
        }
        let is_namespace = self.group.is_empty() && self.kind == "Namespace";
        let places = if is_namespace {
            self.names.as_deref()
        } else {
            self.namespaces.as_deref()
        };
        if places.is_none() {
            risks.push("is held to no namespace, so it may write cluster-wide or in kube-*");
        } else if describe::reaches_system(places) {
            risks.push(describe::WRITES_IN_SYSTEM);
        }
        risks.dedup();
        risks
    }
}

impl RuleType for KubeRule {
    const KEY: &'static str = "kube";
    const DESCRIPTION: &'static str = "Rules for objects other than Secrets.";

    fn harmless(namespace: &str) -> Vec<Self> {
        let anything_to = |(group, kind): (&str, &str)| Self {
            verbs: vec![All],
            group: group.into(),
            kind: kind.into(),
            namespaces: Some(vec![namespace.into()]),
            ..Self::default()
        };
        [("", "ConfigMap"), ("", "Event"), ("events.k8s.io", "Event")]
            .map(anything_to)
            .into()
    }

    fn least_for(access: &Access<'_>) -> Option<Self> {
        let Action::Kube(verb) = access.action else {
            return None;
        };
        let (namespaces, names) = access.namespaces_and_names();
        Some(Self {
            verbs: vec![verb],
            group: access.group.into(),
            kind: access.kind.into(),
            plural: access.plural.map(Into::into),
            subresource: access.subresource.map(Into::into),
            namespaces,
            names,
        })
    }
}

impl Rule for KubeRule {
    fn validate(&self) -> Result<(), String> {
        let Self {
            group,
            kind,
            plural,
            ..
        } = self;
        if self.verbs.is_empty() {
            return Err("it has no verbs".into());
        }
        let may_be_core = group.is_empty() || group == "*";
        if !may_be_core && !names::is_dns_subdomain(group) {
            return Err(format!(
                "{group:?} is not an API group; leave the version out"
            ));
        }
        let is_kind =
            names::is_kind(kind) && kind.starts_with(|first: char| first.is_ascii_uppercase());
        if kind != "*" && !is_kind {
            return Err(format!("{kind:?} is not a kind such as ConfigMap"));
        }
        if plural
            .as_ref()
            .is_some_and(|plural| kind == "*" || !names::is_dns_label(plural))
        {
            return Err("its plural must be in lower case, and go with one kind".into());
        }
        if may_be_core && (kind == "Secret" || plural.as_deref() == Some("secrets")) {
            return Err("Secrets are reachable only through `secret` rules".into());
        }
        if !matches!(
            self.subresource.as_deref(),
            None | Some("status" | "scale" | "finalizers" | "log" | "eviction" | "*")
        ) {
            return Err(
                "the subresource must be status, scale, finalizers, log or eviction".into(),
            );
        }
        for verb in &self.verbs {
            self.check_verb(*verb)?;
        }
        template::validate(self.reach())
    }

    fn validate_for_manifest(&self) -> Result<(), String> {
        let is_for_pods = matches!(self.subresource.as_deref(), Some("log" | "eviction"));
        if is_for_pods && (!self.group.is_empty() || self.kind != "Pod") {
            return Err("only the kind Pod has the subresources log and eviction".into());
        }
        // Without the plural, no role could be printed for it.
        if self.kind != "*" && self.plural.is_none() {
            return Err("each kube rule needs its kind's plural".into());
        }
        Ok(())
    }

    fn allows(&self, access: &Access<'_>) -> bool {
        match access.action {
            Action::ReadVersion => return true,
            Action::Discover => return self.is_about(access.group, access.kind),
            _ => {}
        }
        !access.is_secret()
            && self.is_about(access.group, access.kind)
            && !self.has_other_plural(access)
            && self.grants_on(access.subresource)
            && self.has_any(&granting(access))
            && self.reach().contains(access)
    }

    fn near_miss(&self, access: &Access<'_>) -> Option<String> {
        let Action::Kube(_) = access.action else {
            return None;
        };
        let Self { group, kind, .. } = self;
        if kind != access.kind && kinds::is_called(access.kind, kind) {
            return Some(format!(
                "a rule has `kind: {kind}`; did you mean {}?",
                access.kind
            ));
        }
        if kind != access.kind {
            return None;
        }
        if !fits(group, access.group) {
            return Some(format!(
                "a rule for {kind} has the group {group:?}; did you mean {:?}?",
                access.group
            ));
        }
        let (ours, theirs) = self.plural.as_deref().zip(access.plural)?;
        (ours != theirs).then(|| format!("a rule has `plural: {ours}`; did you mean {theirs}?"))
    }

    /// A deny rule knows its kind by any of its names, and without a subresource covers them all.
    fn forbids(&self, access: &Access<'_>) -> bool {
        let is_named = |(group, kind): (&str, &str)| {
            fits(&self.group, group) && (self.kind == "*" || kinds::is_called(kind, &self.kind))
        };
        !access.is_secret()
            && (is_named((access.group, access.kind))
                || kinds::twin(access.group, access.kind).is_some_and(is_named))
            && (self.subresource.is_none() || self.is_on(access.subresource))
            && self.has_any(&effects(access))
            && self.reach().overlaps(access)
    }

    fn as_denial(&self) -> Option<(Arc<dyn Rule>, String)> {
        let subject = format!(
            "the policy's deny rule for the kind {} in the group {:?}",
            self.kind, self.group
        );
        let mut meant = self.clone();
        let warning = match denial::read(&self.group, &self.kind) {
            Reading::AsWritten => return None,
            Reading::Meant { kind, .. } if kind == "Secret" => {
                format!("{subject} matches nothing; Secrets go under `secret` rules")
            }
            Reading::Meant { group, kind } => {
                meant.group = group.into();
                meant.kind = kind;
                match group {
                    "*" => format!(
                        "{subject} is read as {} in any group; if no group has that kind, it matches nothing",
                        meant.kind
                    ),
                    _ => format!("{subject} is read as {} in the group {group:?}", meant.kind),
                }
            }
            Reading::MatchesNothing(Some(near)) => {
                format!("{subject} matches nothing; did you mean {near}?")
            }
            Reading::MatchesNothing(None) => format!("{subject} matches nothing"),
        };
        Some((Arc::new(meant), warning))
    }

    fn beyond(&self, is_granted: &dyn Fn(&Access<'_>) -> bool) -> Option<Arc<dyn Rule>> {
        let mut verbs = self.each_verb();
        verbs.retain(|verb| {
            let sample = Access {
                action: Action::Kube(*verb),
                group: &self.group,
                kind: &self.kind,
                plural: self.plural.as_deref(),
                subresource: self.subresource.as_deref(),
                place: Place::Cluster,
                name: Extent::Any,
            };
            !self.reach().everywhere(sample, is_granted)
        });
        if verbs.is_empty() {
            return None;
        }
        Some(Arc::new(Self {
            verbs,
            ..self.clone()
        }))
    }

    fn writes(&self) -> bool {
        self.each_verb()
            .iter()
            .any(|verb| matches!(verb, Create | Apply | Patch | Delete))
    }

    fn reach(&self) -> Reach<'_> {
        Reach {
            namespaces: self.namespaces.as_deref(),
            names: self.names.as_deref(),
        }
    }

    fn with_reach(
        &self,
        namespaces: Option<Vec<String>>,
        names: Option<Vec<String>>,
    ) -> Arc<dyn Rule> {
        Arc::new(Self {
            namespaces,
            names,
            ..self.clone()
        })
    }

    fn describe(&self) -> Statement {
        let verbs: Vec<_> = self.each_verb().iter().map(ToString::to_string).collect();
        let part = self
            .subresource
            .as_ref()
            .map_or(String::new(), |part| format!("the {part} of "));
        let kind = if self.kind == "*" {
            "every kind"
        } else {
            &self.kind
        };
        let group = match self.group.as_str() {
            "" => String::new(),
            "*" => " (any group)".into(),
            group => format!(" ({group})"),
        };
        let text = format!(
            "{} {part}{kind}{group} {}",
            verbs.join(", "),
            describe::extent(self.reach())
        );
        Statement {
            text,
            risks: self.risks(),
        }
    }

    /// RBAC has no patterns, so a list that holds one becomes "all".
    fn add_roles(&self, roles: &mut Roles) {
        let plural = self.plural.as_deref().unwrap_or("*");
        let resources = match self.subresource.as_deref() {
            None => vec![plural.into()],
            Some("*") => ["", "/status", "/scale", "/finalizers"]
                .map(|part| format!("{plural}{part}"))
                .to_vec(),
            Some(part) => vec![format!("{plural}/{part}")],
        };
        for verb in self.each_verb() {
            let verbs: &[&str] = match verb {
                Get => &["get"],
                List => &["list"],
                Watch => &["list", "watch"],
                Create => &["create"],
                Patch => &["patch"],
                Delete => &["delete"],
                Update => &["update"],
                Apply if self.subresource.as_deref() == Some("status") => &["patch"],
                Apply | All => APPLY_VERBS,
            };
            // RBAC does not know the name in a POST, so `resourceNames` would refuse every one.
            let is_post = verb == Create && self.subresource.as_deref() != Some("eviction");
            let names = without_patterns(self.names.as_deref()).filter(|_| !is_post);
            for resource in &resources {
                roles.add(
                    without_patterns(self.namespaces.as_deref()),
                    &self.group,
                    resource,
                    names.clone(),
                    verbs,
                );
            }
        }
    }
}

#[cfg(test)]
#[path = "rules_tests.rs"]
mod tests;
