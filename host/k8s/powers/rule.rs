//! An RBAC rule: whether others cover it, and whether it leads to more than it says.

use std::{collections::BTreeSet, fmt};

use crate::{base::text::clip, k8s::access::fits, k8s::kinds};

/// Either on resources or on `urls`, never on both.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rule {
    pub verbs: Vec<String>,
    pub groups: Vec<String>,
    pub resources: Vec<String>,
    /// Empty means all.
    pub names: Vec<String>,
    pub urls: Vec<String>,
}

/// Where a grant holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    Cluster,
    Namespace(String),
}

/// How a rule that holds cluster-wide leads to full control.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Escalation {
    Wildcards,
    Escalate,
    Bind,
    Impersonate,
    Tokens,
    Workloads,
    NodeProxy,
    Webhooks,
}

/// Any of the verbs on any of the resources is a way to full control.
struct Way {
    escalation: Escalation,
    verbs: &'static [&'static str],
    group: &'static str,
    resources: &'static [&'static str],
}

const fn way(
    escalation: Escalation,
    verbs: &'static [&'static str],
    group: &'static str,
    resources: &'static [&'static str],
) -> Way {
    Way {
        escalation,
        verbs,
        group,
        resources,
    }
}

const WRITE: &[&str] = &["create", "update", "patch"];
/// A WebSocket opens with a GET.
const CONNECT: &[&str] = &["create", "get"];
const WAYS: &[Way] = &[
    way(Escalation::Wildcards, &["*"], "*", &["*"]),
    way(
        Escalation::Escalate,
        &["escalate"],
        kinds::RBAC,
        &["clusterroles", "roles"],
    ),
    way(
        Escalation::Bind,
        &["bind"],
        kinds::RBAC,
        &["clusterroles", "roles"],
    ),
    way(
        Escalation::Impersonate,
        &["impersonate"],
        "",
        &["users", "groups", "serviceaccounts"],
    ),
    way(
        Escalation::Tokens,
        &["create"],
        "",
        &["serviceaccounts/token"],
    ),
    way(
        Escalation::Workloads,
        WRITE,
        "",
        &["pods", "pods/ephemeralcontainers", "replicationcontrollers"],
    ),
    way(
        Escalation::Workloads,
        CONNECT,
        "",
        &["pods/exec", "pods/attach"],
    ),
    way(
        Escalation::Workloads,
        WRITE,
        "apps",
        &["daemonsets", "deployments", "replicasets", "statefulsets"],
    ),
    way(Escalation::Workloads, WRITE, "batch", &["cronjobs", "jobs"]),
    way(
        Escalation::Workloads,
        WRITE,
        "apps.openshift.io",
        &["deploymentconfigs"],
    ),
    way(Escalation::NodeProxy, CONNECT, "", &["nodes/proxy"]),
    way(
        Escalation::Webhooks,
        WRITE,
        kinds::ADMISSION,
        &[
            "mutatingwebhookconfigurations",
            "validatingwebhookconfigurations",
            "mutatingadmissionpolicies",
        ],
    ),
];

impl Rule {
    /// The most that a role can grant in a scope.
    pub fn everything(scope: &Scope) -> Vec<Self> {
        let all = || vec!["*".to_owned()];
        let mut rules = vec![Self {
            verbs: all(),
            groups: all(),
            resources: all(),
            ..Self::default()
        }];
        if *scope == Scope::Cluster {
            rules.push(Self {
                verbs: all(),
                urls: all(),
                ..Self::default()
            });
        }
        rules
    }

    /// Whether `others` together allow all that this rule allows.
    pub fn is_covered_by(&self, others: &[Self]) -> bool {
        let mut cover = Cover::new(others);
        cover.require(&self.verbs, |other, verb| has(&other.verbs, verb));
        if !self.urls.is_empty() {
            cover.require(&self.urls, Self::has_url);
            return cover.is_complete();
        }
        cover.require(&self.groups, |other, group| has(&other.groups, group));
        cover.require(&self.resources, Self::has_resource);
        if self.names.is_empty() {
            cover.require(&[String::new()], |other, _| other.names.is_empty());
        } else {
            cover.require(&self.names, |other, name| {
                other.names.is_empty() || other.names.iter().any(|own| own == name)
            });
        }
        cover.is_complete()
    }

    fn has_url(&self, url: &str) -> bool {
        self.urls.iter().any(|pattern| fits(pattern, url))
    }

    /// RBAC knows `*` and `*/subresource`, but no `resource/*`.
    fn has_resource(&self, resource: &str) -> bool {
        let subresource = resource.split_once('/').map(|(_, subresource)| subresource);
        let is_on_any_parent = |own: &String| own.strip_prefix("*/") == subresource;
        has(&self.resources, resource)
            || (subresource.is_some() && self.resources.iter().any(is_on_any_parent))
    }

    fn allows_any(&self, verbs: &[&str], group: &str, resources: &[&str]) -> bool {
        verbs.iter().any(|verb| has(&self.verbs, verb))
            && has(&self.groups, group)
            && resources.iter().any(|resource| self.has_resource(resource))
    }

    pub(super) fn reads_all_secrets(&self) -> bool {
        self.names.is_empty() && self.allows_any(&["get", "list", "watch"], "", &["secrets"])
    }

    /// Names are no safeguard here: one webhook, one node or one DaemonSet is enough.
    pub(super) fn escalation(&self) -> Option<Escalation> {
        let way = WAYS
            .iter()
            .find(|way| self.allows_any(way.verbs, way.group, way.resources))?;
        Some(way.escalation)
    }
}

/// Whether a list has this value, or `*`.
pub(super) fn has(list: &[String], value: &str) -> bool {
    list.iter().any(|entry| entry == "*" || entry == value)
}

/// Decides whether every combination of some lists' values is allowed by one rule or another.
///
/// There can be far too many combinations to try. All that matters about a value is which rules
/// have it, so only the distinct sets of rules are carried from one list to the next.
pub(super) struct Cover<'a, R> {
    rules: &'a [R],
    /// For each class of combinations so far, the indices of the rules that allow it.
    classes: BTreeSet<Vec<usize>>,
}

impl<'a, R> Cover<'a, R> {
    pub fn new(rules: &'a [R]) -> Self {
        let classes = BTreeSet::from([(0..rules.len()).collect()]);
        Self { rules, classes }
    }

    pub fn require(&mut self, values: &[String], allows: impl Fn(&R, &str) -> bool) {
        let mut verdicts: BTreeSet<Vec<bool>> = BTreeSet::new();
        for value in values {
            verdicts.insert(self.rules.iter().map(|rule| allows(rule, value)).collect());
        }
        let mut classes = BTreeSet::new();
        for class in &self.classes {
            for verdict in &verdicts {
                classes.insert(
                    class
                        .iter()
                        .copied()
                        .filter(|rule| verdict[*rule])
                        .collect(),
                );
            }
        }
        self.classes = classes;
    }

    pub fn is_complete(&self) -> bool {
        !self.classes.contains(&Vec::new())
    }
}

/// Up to a line's worth of a list. A rule is spelled out once for each subject.
fn listed(values: &[String]) -> String {
    const MOST: usize = 24;
    let mut words = Vec::new();
    for value in values.iter().take(MOST) {
        words.push(if value.is_empty() {
            "core".into()
        } else {
            clip(value, 256)
        });
    }
    if values.len() > MOST {
        words.push(format!("and {} more", values.len() - MOST));
    }
    words.join(", ")
}

/// Such as `deployments, jobs (apps, batch)`. The core group alone goes unsaid.
pub(super) fn resources_in_words(groups: &[String], resources: &[String]) -> String {
    if groups == [""] {
        return listed(resources);
    }
    format!("{} ({})", listed(resources), listed(groups))
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on ", listed(&self.verbs))?;
        if !self.urls.is_empty() {
            return write!(f, "the URLs {}", listed(&self.urls));
        }
        f.write_str(&resources_in_words(&self.groups, &self.resources))?;
        if !self.names.is_empty() {
            write!(f, " named {}", listed(&self.names))?;
        }
        Ok(())
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => f.write_str("cluster-wide"),
            Self::Namespace(name) => write!(f, "in \"{name}\""),
        }
    }
}

impl fmt::Display for Escalation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Wildcards => "wildcards",
            Self::Escalate => "`escalate`",
            Self::Bind => "`bind`",
            Self::Impersonate => "`impersonate`",
            Self::Tokens => "making tokens",
            Self::Workloads => "changing workloads",
            Self::NodeProxy => "`nodes/proxy`",
            Self::Webhooks => "changing webhooks",
        })
    }
}
