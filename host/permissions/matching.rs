//! Whether rules allow, forbid or cover something.

use super::{KubeRule, KubeVerb, Rules, SecretRule, SecretVerb};

/// What a call wants to do.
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    Kube(KubeVerb),
    Secret(SecretVerb),
    /// Deleting a member of the release, which `apply` includes.
    DeleteMember,
    /// Revealing the secret input whose pointer stands as the name.
    RevealInput,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place<'a> {
    Cluster,
    Namespace(&'a str),
    AllNamespaces,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Extent<'a> {
    One(&'a str),
    /// A list, a watch without a name, or a name that the server will choose.
    Any,
}

pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(pattern == text, |prefix| text.starts_with(prefix))
}

fn listed(patterns: &Option<Vec<String>>, text: &str) -> bool {
    patterns
        .as_ref()
        .is_none_or(|patterns| patterns.iter().any(|pattern| fits(pattern, text)))
}

/// `*` alone, or no list.
fn unbounded(patterns: &Option<Vec<String>>) -> bool {
    listed(patterns, "")
}

impl Access<'_> {
    fn is_secret(&self) -> bool {
        self.group.is_empty() && self.kind == "Secret"
    }

    /// All that the call could touch lies inside the lists.
    fn within(&self, namespaces: &Option<Vec<String>>, names: &Option<Vec<String>>) -> bool {
        let place = match self.place {
            Place::Cluster => namespaces.is_none(),
            Place::Namespace(namespace) => listed(namespaces, namespace),
            Place::AllNamespaces => unbounded(namespaces),
        };
        place
            && if let Extent::One(name) = self.name {
                listed(names, name)
            } else {
                unbounded(names)
            }
    }

    /// Something that the call could touch lies inside the lists.
    fn touches(&self, namespaces: &Option<Vec<String>>, names: &Option<Vec<String>>) -> bool {
        let is_namespace = self.group.is_empty() && self.kind == "Namespace";
        let place = match (self.place, self.name) {
            (Place::Namespace(namespace), _) => listed(namespaces, namespace),
            (Place::AllNamespaces, _) => true,
            // As in RBAC, a Namespace lies in itself.
            (Place::Cluster, Extent::One(name)) if is_namespace => listed(namespaces, name),
            (Place::Cluster, _) => is_namespace || namespaces.is_none(),
        };
        place
            && if let Extent::One(name) = self.name {
                listed(names, name)
            } else {
                true
            }
    }

    /// The verbs of which one must be granted.
    fn kube_grants(&self) -> Vec<KubeVerb> {
        use KubeVerb::*;
        match self.action {
            Action::Kube(verb @ (Get | Watch))
                if self.name != Extent::Any && self.subresource.is_none() =>
            {
                vec![verb, Apply]
            }
            Action::Kube(verb) => vec![verb],
            Action::DeleteMember => vec![Apply, Delete],
            Action::Secret(_) | Action::RevealInput => vec![],
        }
    }

    /// All that the call amounts to. A rule that denies one of these stops it.
    fn kube_effects(&self) -> Vec<KubeVerb> {
        use KubeVerb::*;
        match self.action {
            Action::Kube(Watch) if self.name == Extent::Any => vec![Watch, List, Get],
            Action::Kube(verb @ (List | Watch | Patch)) => vec![verb, Get],
            Action::Kube(Apply) => vec![Apply, Create, Patch, Get],
            Action::Kube(verb) => vec![verb],
            Action::DeleteMember => vec![Delete],
            Action::Secret(_) | Action::RevealInput => vec![],
        }
    }

    fn secret_grants(&self) -> Vec<SecretVerb> {
        use SecretVerb::*;
        match self.action {
            Action::Secret(Metadata) => vec![Metadata, Apply],
            Action::Secret(verb) => vec![verb],
            Action::DeleteMember if self.is_secret() => vec![Apply, Delete],
            _ => vec![],
        }
    }

    fn secret_effects(&self) -> Vec<SecretVerb> {
        use SecretVerb::*;
        match self.action {
            Action::Secret(Apply) => vec![Apply, Create, Metadata],
            Action::Secret(verb) => vec![verb],
            Action::DeleteMember if self.is_secret() => vec![Delete],
            _ => vec![],
        }
    }
}

impl KubeRule {
    pub fn is_about(&self, group: &str, kind: &str) -> bool {
        fits(&self.group, group) && fits(&self.kind, kind)
    }

    fn has_any(&self, verbs: &[KubeVerb]) -> bool {
        verbs
            .iter()
            .any(|verb| self.verbs.contains(verb) || self.verbs.contains(&KubeVerb::All))
    }

    fn is_on(&self, subresource: Option<&str>) -> bool {
        self.subresource.as_deref() == Some("*") || self.subresource.as_deref() == subresource
    }

    pub fn allows(&self, access: &Access<'_>) -> bool {
        !access.is_secret()
            && self.is_about(access.group, access.kind)
            && self
                .plural
                .as_deref()
                .zip(access.plural)
                .is_none_or(|(ours, theirs)| ours == theirs)
            && self.is_on(access.subresource)
            && self.has_any(&access.kube_grants())
            && access.within(&self.namespaces, &self.names)
    }

    /// A deny rule ignores the plural and letter case, and without a subresource covers them all.
    fn forbids(&self, access: &Access<'_>) -> bool {
        !access.is_secret()
            && fits(&self.group, access.group)
            && (self.kind == "*" || self.kind.eq_ignore_ascii_case(access.kind))
            && (self.subresource.is_none() || self.is_on(access.subresource))
            && self.has_any(&access.kube_effects())
            && access.touches(&self.namespaces, &self.names)
    }
}

impl SecretRule {
    fn has_any(&self, verbs: &[SecretVerb]) -> bool {
        verbs
            .iter()
            .any(|verb| self.verbs.contains(verb) || self.verbs.contains(&SecretVerb::All))
    }

    fn is_about_input(&self, access: &Access<'_>) -> bool {
        matches!((access.action, access.name), (Action::RevealInput, Extent::One(pointer)) if listed(&self.inputs, pointer))
    }

    pub fn allows(&self, access: &Access<'_>) -> bool {
        match self.inputs {
            Some(_) => self.is_about_input(access),
            None => {
                self.has_any(&access.secret_grants())
                    && access.within(&self.namespaces, &self.names)
            }
        }
    }

    fn forbids(&self, access: &Access<'_>) -> bool {
        if access.action == Action::RevealInput {
            let placeless = self.namespaces.is_none() && self.names.is_none();
            return placeless && self.has_any(&[SecretVerb::Reveal]) && self.is_about_input(access);
        }
        self.inputs.is_none()
            && self.has_any(&access.secret_effects())
            && access.touches(&self.namespaces, &self.names)
    }
}

/// Each entry of a list by itself, or the absent list.
fn singly(entries: &Option<Vec<String>>) -> Vec<Option<&str>> {
    entries.as_ref().map_or(vec![None], |entries| {
        entries.iter().map(|entry| Some(entry.as_str())).collect()
    })
}

/// Whether `check` holds for each namespace and name of a rule. A pattern is checked as if it were a name, which
/// works because `a-*` fits exactly the patterns that hold all it stands for.
fn everywhere(
    sample: Access<'_>,
    namespaces: &Option<Vec<String>>,
    names: &Option<Vec<String>>,
    check: &dyn Fn(&Access<'_>) -> bool,
) -> bool {
    let anywhere = if sample.is_secret() {
        Place::AllNamespaces
    } else {
        Place::Cluster
    };
    singly(namespaces).into_iter().all(|namespace| {
        singly(names).into_iter().all(|name| {
            let name = name
                .filter(|name| *name != "*")
                .map_or(Extent::Any, Extent::One);
            check(&Access {
                place: namespace.map_or(anywhere, Place::Namespace),
                name,
                ..sample
            })
        })
    })
}

impl Rules {
    pub fn allows(&self, access: &Access<'_>) -> bool {
        self.kube.iter().any(|rule| rule.allows(access))
            || self.secret.iter().any(|rule| rule.allows(access))
    }

    pub fn forbids(&self, access: &Access<'_>) -> bool {
        self.kube.iter().any(|rule| rule.forbids(access))
            || self.secret.iter().any(|rule| rule.forbids(access))
    }

    /// The part of these rules that `allow` does not cover, or that `deny` rules out wholly.
    pub fn beyond(&self, allow: &Self, deny: &Self) -> Self {
        let check = |access: &Access<'_>| {
            let denied =
                deny.kube.iter().any(|rule| {
                    rule.forbids(access) && access.within(&rule.namespaces, &rule.names)
                }) || deny.secret.iter().any(|rule| {
                    rule.forbids(access)
                        && (rule.inputs.is_some() || access.within(&rule.namespaces, &rule.names))
                });
            allow.allows(access) && !denied
        };
        let secret = Access {
            action: Action::RevealInput,
            group: "",
            kind: "Secret",
            plural: None,
            subresource: None,
            place: Place::Cluster,
            name: Extent::Any,
        };
        let kube = self.kube.iter().filter_map(|rule| {
            let sample = Access {
                group: &rule.group,
                kind: &rule.kind,
                plural: rule.plural.as_deref(),
                subresource: rule.subresource.as_deref(),
                ..secret
            };
            let mut verbs = rule.each_verb();
            verbs.retain(|verb| {
                !everywhere(
                    Access {
                        action: Action::Kube(*verb),
                        ..sample
                    },
                    &rule.namespaces,
                    &rule.names,
                    &check,
                )
            });
            (!verbs.is_empty()).then(|| KubeRule {
                verbs,
                ..rule.clone()
            })
        });
        let secrets = self.secret.iter().filter_map(|rule| {
            let mut verbs = rule.each_verb();
            verbs.retain(|verb| match &rule.inputs {
                Some(inputs) => !inputs.iter().all(|input| {
                    check(&Access {
                        name: Extent::One(input),
                        ..secret
                    })
                }),
                None => !everywhere(
                    Access {
                        action: Action::Secret(*verb),
                        ..secret
                    },
                    &rule.namespaces,
                    &rule.names,
                    &check,
                ),
            });
            (!verbs.is_empty()).then(|| SecretRule {
                verbs,
                ..rule.clone()
            })
        });
        let managers = self
            .field_managers
            .iter()
            .filter(|manager| !allow.has_manager(manager) || deny.has_manager(manager));
        Self {
            kube: kube.collect(),
            secret: secrets.collect(),
            field_managers: managers.cloned().collect(),
        }
    }

    pub fn has_manager(&self, manager: &str) -> bool {
        self.field_managers
            .iter()
            .any(|pattern| fits(pattern, manager))
    }
}

#[cfg(test)]
#[path = "matching_tests.rs"]
mod tests;
