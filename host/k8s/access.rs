//! What a call wants to do, in the terms that rules are written in.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::format::json;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum KubeVerb {
    Get,
    List,
    Watch,
    Create,
    Apply,
    Patch,
    Delete,
    /// Only with the subresource `finalizers`: set `blockOwnerDeletion` on a reference to such an
    /// owner.
    Update,
    #[serde(rename = "*")]
    All,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SecretVerb {
    /// Read metadata, and wait.
    Metadata,
    /// Take a key as a handle.
    Use,
    Create,
    Apply,
    Delete,
    Reveal,
    /// Issue certificates with a CA's key. `reveal` includes it.
    Sign,
    #[serde(rename = "*")]
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PlanVerb {
    /// Propose objects, and read the release's own members but for its Secrets.
    Propose,
    /// Read the release's own Secrets. Only a policy has to say this.
    Reveal,
}

/// Why a task that proposes may make a call for which it has no rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Basis {
    /// The object, with this content, is in the proposal that was agreed to.
    Proposal,
    /// The object is the release's own, or is being taken over with a Helm release.
    Ownership,
    /// The user allows the object to be looked up.
    Lookup,
}

impl fmt::Display for KubeVerb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(json::value_of(self).as_str().unwrap_or_default())
    }
}

impl fmt::Display for SecretVerb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(json::value_of(self).as_str().unwrap_or_default())
    }
}

/// The grant that a call goes under.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Kube(KubeVerb),
    Secret(SecretVerb),
    Plan(PlanVerb),
    /// A policy judges it as the ordinary call that it amounts to.
    Planned(Basis),
    /// Deleting a member of the release, which `apply` includes.
    DeleteMember,
    /// Revealing the secret input whose pointer stands as the name.
    RevealInput,
    /// Asking whether a kind is served.
    Discover,
    /// Asking for the server's version.
    ReadVersion,
}

/// Where the objects of a call lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place<'a> {
    Cluster,
    Namespace(&'a str),
    AllNamespaces,
}

/// Which names a call is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extent<'a> {
    One(&'a str),
    /// A list, a watch without a name, or a name that the server will choose.
    Any,
}

/// One action on some objects.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Access<'a> {
    pub action: Action,
    pub group: &'a str,
    pub kind: &'a str,
    /// Unknown before discovery.
    pub plural: Option<&'a str>,
    pub subresource: Option<&'a str>,
    pub place: Place<'a>,
    pub name: Extent<'a>,
}

impl Access<'_> {
    /// An action that is about no object.
    pub fn bare(action: Action) -> Self {
        Self {
            action,
            group: "",
            kind: "",
            plural: None,
            subresource: None,
            place: Place::Cluster,
            name: Extent::Any,
        }
    }

    /// The lists of a rule that reaches no further than this.
    pub fn namespaces_and_names(&self) -> (Option<Vec<String>>, Option<Vec<String>>) {
        let namespaces = match self.place {
            Place::Namespace(namespace) => Some(vec![namespace.into()]),
            Place::Cluster | Place::AllNamespaces => None,
        };
        let names = match self.name {
            Extent::One(name) => Some(vec![name.into()]),
            Extent::Any => None,
        };
        (namespaces, names)
    }

    /// Whether it is about Secrets.
    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }
}

/// Whether a name matches a pattern, in which a `*` at the end stands for any rest.
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => text.starts_with(prefix),
        None => pattern == text,
    }
}

/// Whether any of the patterns matches. No list at all matches everything.
pub(crate) fn is_listed(patterns: Option<&[String]>, text: &str) -> bool {
    patterns.is_none_or(|patterns| patterns.iter().any(|pattern| fits(pattern, text)))
}

/// The namespaces and names that a rule is about. `None` means all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reach<'a> {
    pub namespaces: Option<&'a [String]>,
    pub names: Option<&'a [String]>,
}

impl Reach<'_> {
    /// Whether all that the call could touch lies inside.
    pub fn contains(&self, access: &Access<'_>) -> bool {
        // Only `*`, or no list, matches the empty name.
        let has_place = match access.place {
            Place::Cluster => self.namespaces.is_none(),
            Place::Namespace(namespace) => is_listed(self.namespaces, namespace),
            Place::AllNamespaces => is_listed(self.namespaces, ""),
        };
        let has_name = match access.name {
            Extent::One(name) => is_listed(self.names, name),
            Extent::Any => is_listed(self.names, ""),
        };
        has_place && has_name
    }

    /// Whether something that the call could touch lies inside.
    pub fn overlaps(&self, access: &Access<'_>) -> bool {
        let is_namespace = access.group.is_empty() && access.kind == "Namespace";
        let has_place = match (access.place, access.name) {
            (Place::Namespace(namespace), _) => is_listed(self.namespaces, namespace),
            (Place::AllNamespaces, _) => true,
            // As in RBAC, a Namespace lies in itself.
            (Place::Cluster, Extent::One(name)) if is_namespace => is_listed(self.namespaces, name),
            (Place::Cluster, _) => is_namespace || self.namespaces.is_none(),
        };
        let has_name = match access.name {
            Extent::One(name) => is_listed(self.names, name),
            Extent::Any => true,
        };
        has_place && has_name
    }

    /// Whether `check` holds for `sample` in each namespace, and under each name.
    ///
    /// A pattern is checked as if it were a name. That works because `a-*` fits exactly the
    /// patterns that hold all it stands for.
    pub fn everywhere(&self, sample: Access<'_>, check: &dyn Fn(&Access<'_>) -> bool) -> bool {
        let anywhere = if sample.is_secret() {
            Place::AllNamespaces
        } else {
            Place::Cluster
        };
        for namespace in singly(self.namespaces) {
            let place = namespace.map_or(anywhere, Place::Namespace);
            for name in singly(self.names) {
                let name = name
                    .filter(|name| *name != "*")
                    .map_or(Extent::Any, Extent::One);
                if !check(&Access {
                    place,
                    name,
                    ..sample
                }) {
                    return false;
                }
            }
        }
        true
    }
}

/// Each entry of a list by itself, or the absent list.
fn singly(entries: Option<&[String]>) -> Vec<Option<&str>> {
    match entries {
        Some(entries) => entries.iter().map(|entry| Some(entry.as_str())).collect(),
        None => vec![None],
    }
}

/// The entries of a list that holds no pattern.
pub(crate) fn without_patterns(entries: Option<&[String]>) -> Option<Vec<String>> {
    let entries = entries?;
    if entries.iter().any(|entry| entry.ends_with('*')) {
        return None;
    }
    Some(entries.to_vec())
}
