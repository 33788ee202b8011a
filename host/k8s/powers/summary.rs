//! Findings as a few lines for people. Alarming lines come first and start with `!`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Claim, Finding, Level, Scope, Unknown, claim::OtherKind};
use crate::base::text::clip;

/// How many objects a line names, and how many values for each.
const MOST_NAMED: usize = 3;

/// What one line is about, in the order of the lines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    ClusterAdmin,
    AllSecrets,
    PrivilegedPods,
    HostStorage,
    Admission,
    Olm,
    UnknownRules,
    Foreign,
    Accounts,
    Revisions,
    RelaxedNamespaces,
    Secrets,
    Volumes,
    OtherNamespaces,
    ClusterRights,
    NamespaceRights,
    Exposure,
    BaselinePods,
    Other,
    Images,
    Unknown,
}

impl Topic {
    fn is_alarming(self) -> bool {
        self <= Self::RelaxedNamespaces
    }

    fn heading(self) -> &'static str {
        match self {
            Self::ClusterAdmin => "can take full control of the cluster",
            Self::AllSecrets => "can read every Secret",
            Self::PrivilegedPods => "runs privileged Pods, which reach into their nodes",
            Self::HostStorage => "uses the storage of nodes",
            Self::Admission => "intercepts API requests",
            Self::Olm => "installs operators with any rights",
            Self::UnknownRules => "grants rights that are unknown",
            Self::Foreign => "changes objects that it did not make",
            Self::Accounts => "acts with the rights of service accounts",
            Self::Revisions => "reads the revisions of releases",
            Self::RelaxedNamespaces => "relaxes Pod Security",
            Self::Secrets => "uses Secrets that it did not make",
            Self::Volumes => "uses claims that it did not make",
            Self::OtherNamespaces => "writes in other namespaces",
            Self::ClusterRights => "grants rights cluster-wide",
            Self::NamespaceRights => "grants rights in a namespace",
            Self::Exposure => "is reachable from outside",
            Self::BaselinePods => "runs baseline Pods",
            Self::Other => "writes other kinds",
            Self::Images => "runs images",
            Self::Unknown => "unknown",
        }
    }
}

/// The line that a claim belongs on, and the few words that it adds after its object.
fn place(claim: &Claim) -> (Topic, String) {
    match claim {
        Claim::ClusterAdmin(_, way) => (Topic::ClusterAdmin, format!("by {way}")),
        Claim::AllSecrets(grant) => (Topic::AllSecrets, grant.subject.to_string()),
        Claim::PodSecurity { check, .. } if check.needs() == Level::Privileged => {
            (Topic::PrivilegedPods, check.name().into())
        }
        Claim::PodSecurity { check, .. } => (Topic::BaselinePods, check.name().into()),
        Claim::HostPathVolume(path) => (Topic::HostStorage, path.clone()),
        Claim::CsiDriver => (Topic::HostStorage, String::new()),
        Claim::Admission(interception) => (Topic::Admission, interception.to_string()),
        Claim::Foreign => (Topic::Foreign, String::new()),
        Claim::ServiceAccount { account, .. } => (Topic::Accounts, account.name.clone()),
        Claim::Secret(name) if name.is_revision() => (Topic::Revisions, name.name.clone()),
        Claim::Secret(name) => (Topic::Secrets, name.name.clone()),
        Claim::Volume(name) => (Topic::Volumes, name.name.clone()),
        Claim::NamespaceLevel(level) => (Topic::RelaxedNamespaces, level.to_string()),
        Claim::OtherNamespace(_) => (Topic::OtherNamespaces, String::new()),
        Claim::Rbac(grant) if grant.scope == Scope::Cluster => {
            (Topic::ClusterRights, String::new())
        }
        Claim::Rbac(_) => (Topic::NamespaceRights, String::new()),
        Claim::Service(how, _) => (Topic::Exposure, how.to_string()),
        Claim::Host(host) => (Topic::Exposure, host.clone()),
        Claim::Other(OtherKind::Olm) => (Topic::Olm, String::new()),
        Claim::Other(_) => (Topic::Other, String::new()),
        Claim::Image(image) => (Topic::Images, image.to_string()),
        Claim::Unknown(Unknown::Rules { role, .. }) => (Topic::UnknownRules, role.to_string()),
        Claim::Unknown(unknown @ Unknown::Content) => {
            (Topic::PrivilegedPods, format!("unknown: {unknown}"))
        }
        Claim::Unknown(unknown) => (Topic::Unknown, unknown.to_string()),
    }
}

pub(crate) fn summary(findings: &[Finding]) -> Vec<String> {
    let mut topics: BTreeMap<Topic, BTreeMap<String, BTreeSet<String>>> = BTreeMap::new();
    for finding in findings {
        let (topic, words) = place(&finding.claim);
        let objects = topics.entry(topic).or_default();
        let values = objects.entry(finding.object.to_string()).or_default();
        if !words.is_empty() {
            values.insert(clip(&words, 160));
        }
    }
    // A privileged Pod nearly always fails the stricter checks too, and that adds nothing.
    let privileged = topics
        .get(&Topic::PrivilegedPods)
        .cloned()
        .unwrap_or_default();
    if let Some(baseline) = topics.get_mut(&Topic::BaselinePods) {
        baseline.retain(|object, _| !privileged.contains_key(object));
    }
    topics.retain(|_, objects| !objects.is_empty());

    let mut lines = Vec::new();
    for (topic, objects) in topics {
        let mut entries = Vec::new();
        for (object, values) in objects {
            if values.is_empty() {
                entries.push(object);
            } else {
                entries.push(format!(
                    "{object} ({})",
                    first_few(values.into_iter().collect())
                ));
            }
        }
        let mark = if topic.is_alarming() { "! " } else { "" };
        lines.push(one_line(&format!(
            "{mark}{}: {}",
            topic.heading(),
            first_few(entries)
        )));
    }
    lines
}

fn first_few(mut entries: Vec<String>) -> String {
    let rest = entries.len().saturating_sub(MOST_NAMED);
    entries.truncate(MOST_NAMED);
    let named = entries.join(", ");
    if rest == 0 {
        named
    } else {
        format!("{named} and {rest} more")
    }
}

/// Values come from plugins, and must not be able to forge a line or steer a terminal.
pub(super) fn one_line(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
