//! What a finding says, one value at a time, and how that is put in words.

use std::{fmt, sync::Arc};

use super::{
    Level, Power,
    admission::Interception,
    exposure::ServiceExposure,
    image::Image,
    pod_security::Check,
    rbac::Grant,
    rule::{Escalation, Rule, Scope},
};
use crate::{
    base::text::count,
    k8s::{Target, kinds},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Claim {
    /// A field fails a check of the Pod Security Standards. `value` says how.
    PodSecurity {
        check: Check,
        value: String,
    },
    Image(Image),
    ServiceAccount {
        account: Name,
        why: AccountUse,
    },
    Secret(Name),
    /// A PersistentVolumeClaim is mounted or cloned.
    Volume(Name),
    Rbac(Grant),
    AllSecrets(Grant),
    ClusterAdmin(Grant, Escalation),
    Admission(Interception),
    /// A Service is opened to the outside, on this address if the object names one.
    Service(ServiceExposure, Option<String>),
    /// Requests for a host name are taken. `*` stands for any.
    Host(String),
    HostPathVolume(String),
    CsiDriver,
    /// The object lies in, or is, a namespace other than the run's.
    OtherNamespace(String),
    /// A Namespace admits Pods up to this level.
    NamespaceLevel(Level),
    Foreign,
    Other(OtherKind),
    Unknown(Unknown),
}

/// What could not be known, with enough to tell the worst that it could be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unknown {
    /// The role is absent or unreadable, or gathers rules from roles that could not be listed.
    Rules { role: Target, scope: Scope },
    /// Who holds a role with these rules, through bindings or aggregation.
    Holders { rules: Vec<Arc<Rule>>, scope: Scope },
    /// Whether others' bindings name an account that the release made.
    Bindings(Name),
    /// An OpenShift trigger chooses the image.
    Image,
    /// A part was nested too deeply to be read, and could hold any Pod template.
    Content,
}

/// An object that another refers to. The namespace is `*` if it could be any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    pub namespace: String,
    pub name: String,
}

/// Why the use of a service account counts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum AccountUse {
    NotMade,
    /// This binding, which the release did not make, names it.
    Bound(Target),
    Token,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum OtherKind {
    BuiltIn,
    Custom,
    Olm,
}

impl OtherKind {
    pub(super) fn of(target: &Target) -> Self {
        match target.group() {
            "operators.coreos.com" | "olm.operatorframework.io" => Self::Olm,
            group if kinds::is_built_in_group(group) => Self::BuiltIn,
            _ => Self::Custom,
        }
    }
}

impl Name {
    /// Whether a Secret of this name holds a revision of a release, this one's or another's.
    pub(super) fn is_revision(&self) -> bool {
        self.name.starts_with("kubehost.")
    }
}

impl Claim {
    pub fn power(&self) -> Power {
        match self {
            Self::PodSecurity { .. } | Self::Unknown(Unknown::Content) => Power::PodSecurity,
            Self::Image(_) | Self::Unknown(Unknown::Image) => Power::Images,
            Self::ServiceAccount { .. } | Self::Unknown(Unknown::Bindings(_)) => {
                Power::ServiceAccounts
            }
            Self::Secret(_) => Power::Secrets,
            Self::Volume(_) => Power::Volumes,
            Self::Rbac(_) | Self::Unknown(Unknown::Rules { .. } | Unknown::Holders { .. }) => {
                Power::Rbac
            }
            Self::AllSecrets(_) => Power::AllSecrets,
            Self::ClusterAdmin(..) => Power::ClusterAdmin,
            Self::Admission(_) => Power::Admission,
            Self::Service(..) | Self::Host(_) => Power::Exposure,
            Self::HostPathVolume(_) | Self::CsiDriver => Power::HostStorage,
            Self::OtherNamespace(_) | Self::NamespaceLevel(_) => Power::Namespaces,
            Self::Foreign => Power::Foreign,
            Self::Other(_) => Power::Other,
        }
    }

    /// For `podSecurity`, the lowest level that admits it.
    pub fn level(&self) -> Option<Level> {
        match self {
            Self::PodSecurity { check, .. } => Some(check.needs()),
            Self::Unknown(Unknown::Content) => Some(Level::Privileged),
            _ => None,
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}/{}\"", self.namespace, self.name)
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PodSecurity { check, value } => write!(f, "{}: {value}", check.name()),
            Self::Image(image) => write!(f, "runs {image}"),
            Self::ServiceAccount { account, why } => match why {
                AccountUse::NotMade => write!(
                    f,
                    "acts as ServiceAccount {account}, which the release did not make"
                ),
                AccountUse::Bound(binding) => {
                    write!(f, "acts as ServiceAccount {account}, which {binding} names")
                }
                AccountUse::Token => write!(f, "holds a token of ServiceAccount {account}"),
            },
            Self::Secret(name) if name.is_revision() => {
                write!(f, "uses Secret {name}, which holds a release's revision")
            }
            Self::Secret(name) => write!(f, "uses Secret {name}, which the release did not make"),
            Self::Volume(name) => write!(
                f,
                "uses PersistentVolumeClaim {name}, which the release did not make"
            ),
            Self::Rbac(grant) => write!(f, "{grant}"),
            Self::AllSecrets(grant) => write!(f, "reads every Secret: {grant}"),
            Self::ClusterAdmin(grant, way) => write!(f, "full control by {way}: {grant}"),
            Self::Admission(interception) => write!(f, "{interception}"),
            Self::Service(how, None) => write!(f, "is reachable from outside by {how}"),
            Self::Service(how, Some(address)) => {
                write!(f, "is reachable from outside by {how} {address}")
            }
            Self::Host(host) if host == "*" => f.write_str("takes requests for any host"),
            Self::Host(host) => write!(f, "takes requests for {host}"),
            Self::HostPathVolume(path) => write!(f, "offers a node's {path} as a volume"),
            Self::CsiDriver => f.write_str("registers a storage driver, which mounts on nodes"),
            Self::OtherNamespace(name) => write!(f, "writes in the namespace \"{name}\""),
            Self::NamespaceLevel(level) => write!(f, "lets {level} Pods into the namespace"),
            Self::Foreign => f.write_str("changes an object that the release did not make"),
            Self::Other(OtherKind::BuiltIn) => f.write_str("is of a kind that is not judged"),
            Self::Other(OtherKind::Custom) => f.write_str("does whatever its operator does"),
            Self::Other(OtherKind::Olm) => f.write_str("has OLM install with any rights"),
            Self::Unknown(unknown) => write!(f, "unknown: {unknown}"),
        }
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rules { role, scope } => write!(f, "all that {role} grants {scope}"),
            Self::Holders { rules, scope } => {
                write!(
                    f,
                    "who else gets its {} {scope}",
                    count(rules.len(), "rule")
                )
            }
            Self::Bindings(account) => {
                write!(f, "whether existing bindings name ServiceAccount {account}")
            }
            Self::Image => f.write_str("which image a trigger will choose"),
            Self::Content => f.write_str("what lies in a part that is nested too deeply"),
        }
    }
}
