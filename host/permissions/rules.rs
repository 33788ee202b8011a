//! Rules as a manifest, a policy and a release record spell them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::template;
use crate::{
    error::{Error, Result},
    text::{json, names},
};

/// Rules, grouped by capability.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Rules {
    /// Rules for objects other than Secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kube: Vec<KubeRule>,
    /// Rules for Secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret: Vec<SecretRule>,
    /// The field manager to write as, in place of the release's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub field_managers: Vec<String>,
}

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
    /// Only with the subresource `finalizers`: set `blockOwnerDeletion` on a reference to such an owner.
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
    #[serde(rename = "*")]
    All,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KubeRule {
    pub verbs: Vec<KubeVerb>,
    /// The API group: empty for the core group, `*` for any.
    #[serde(default)]
    pub group: String,
    /// The kind, or `*` for any.
    pub kind: String,
    /// The kind's plural. A manifest must give it, unless the kind is `*`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plural: Option<String>,
    /// `status`, `scale`, `finalizers` or `*`. Without it the rule is about the object itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    /// Without it: every namespace, and cluster-scoped objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// Without it: every name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SecretRule {
    pub verbs: Vec<SecretVerb>,
    /// Without it: every namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<Vec<String>>,
    /// Without it: every name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<Vec<String>>,
    /// JSON pointers of secret inputs. With it the rule is about revealing those, and not about Secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Vec<String>>,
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

impl KubeRule {
    /// The verbs, with `*` spelled out.
    pub fn each_verb(&self) -> Vec<KubeVerb> {
        use KubeVerb::*;
        match (self.verbs.contains(&All), self.subresource.as_deref()) {
            (false, _) => self.verbs.clone(),
            (true, Some("finalizers")) => vec![Update],
            (true, Some("status" | "scale")) => vec![Get, Patch],
            (true, None) => vec![Get, List, Watch, Create, Apply, Patch, Delete],
            (true, Some(_)) => vec![Get, List, Watch, Create, Apply, Patch, Delete, Update],
        }
    }

    pub fn writes(&self) -> bool {
        use KubeVerb::*;
        self.each_verb()
            .iter()
            .any(|verb| matches!(verb, Create | Apply | Patch | Delete))
    }

    fn validate(&self) -> Result<(), String> {
        let Self {
            group,
            kind,
            plural,
            subresource,
            verbs,
            ..
        } = self;
        let subresource = subresource.as_deref();
        let fits_subresource = |verb: &KubeVerb| match (verb, subresource) {
            (KubeVerb::All, _) | (_, Some("*")) => true,
            (verb, Some("finalizers")) => *verb == KubeVerb::Update,
            (verb, Some(_)) => matches!(verb, KubeVerb::Get | KubeVerb::Patch),
            (verb, None) => *verb != KubeVerb::Update,
        };
        if verbs.is_empty() {
            return Err("it has no verbs".into());
        } else if !(group.is_empty() || group == "*" || names::is_dns_subdomain(group)) {
            return Err(format!(
                "{group:?} is not an API group; leave the version out"
            ));
        } else if kind != "*"
            && !(names::is_kind(kind) && kind.starts_with(|first: char| first.is_ascii_uppercase()))
        {
            return Err(format!("{kind:?} is not a kind such as ConfigMap"));
        } else if plural
            .as_ref()
            .is_some_and(|plural| kind == "*" || !names::is_dns_label(plural))
        {
            return Err("its plural must be in lower case, and go with one kind".into());
        } else if (group.is_empty() || group == "*")
            && (kind == "Secret" || plural.as_deref() == Some("secrets"))
        {
            return Err("Secrets are reachable only through `secret` rules".into());
        } else if !matches!(
            subresource,
            None | Some("status" | "scale" | "finalizers" | "*")
        ) {
            return Err("the subresource must be status, scale or finalizers".into());
        } else if !verbs.iter().all(fits_subresource) {
            return Err(
                "status and scale take get and patch; update goes with finalizers only".into(),
            );
        }
        template::validate(&self.namespaces, &self.names)
    }
}

impl SecretRule {
    pub fn each_verb(&self) -> Vec<SecretVerb> {
        use SecretVerb::*;
        if self.verbs.contains(&All) {
            vec![Metadata, Use, Create, Apply, Delete, Reveal]
        } else {
            self.verbs.clone()
        }
    }

    fn validate(&self) -> Result<(), String> {
        if self.verbs.is_empty() {
            return Err("it has no verbs".into());
        }
        if self.inputs.is_some()
            && (self.verbs != [SecretVerb::Reveal]
                || self.names.is_some()
                || self.namespaces.is_some())
        {
            return Err(
                "a rule with inputs takes only the verb reveal, and no namespaces or names".into(),
            );
        }
        template::validate(&self.namespaces, &self.names)
    }
}

impl Rules {
    pub fn validate(&self) -> Result<()> {
        let kube = self
            .kube
            .iter()
            .map(KubeRule::validate)
            .enumerate()
            .map(|checked| ("kube", checked));
        let secret = self
            .secret
            .iter()
            .map(SecretRule::validate)
            .enumerate()
            .map(|checked| ("secret", checked));
        kube.chain(secret)
            .try_for_each(|(capability, (index, result))| {
                result.map_err(|problem| {
                    Error::usage(format!("{capability} rule {}: {problem}", index + 1))
                })
            })
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn writes(&self) -> bool {
        use SecretVerb::*;
        let writes_secret = |rule: &SecretRule| {
            rule.each_verb()
                .iter()
                .any(|verb| matches!(verb, Create | Apply | Delete))
        };
        self.kube.iter().any(KubeRule::writes) || self.secret.iter().any(writes_secret)
    }

    /// Adds the rules that are not there yet.
    pub fn extend(&mut self, other: &Self) {
        fn add<T: Clone + PartialEq>(into: &mut Vec<T>, from: &[T]) {
            let missing: Vec<T> = from
                .iter()
                .filter(|item| !into.contains(item))
                .cloned()
                .collect();
            into.extend(missing);
        }
        add(&mut self.kube, &other.kube);
        add(&mut self.secret, &other.secret);
        add(&mut self.field_managers, &other.field_managers);
    }
}
