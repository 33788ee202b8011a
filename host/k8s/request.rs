//! A cluster request as one value.

use std::{fmt, time::Duration};

use serde::Serialize;
use serde_json::Value;

use super::{
    Target,
    access::{Action, Basis, KubeVerb, PlanVerb, SecretVerb},
    patch::PatchType,
};
use crate::base::format::json::Fields;

/// An apply with this `resourceVersion` creates an absent object, and conflicts with any that
/// exists.
pub(crate) const CREATE_ONLY: &str = "1";

/// All that the gate needs to judge a call, and a backend to answer it.
#[derive(Clone)]
pub(crate) struct Request {
    pub op: Op,
    pub target: Target,
    /// The grant that it goes under, where that is not the plain `kube` verb of its operation.
    pub action: Option<Action>,
    /// The ApplySet label to add, once the body has been checked.
    pub part_of: Option<String>,
    pub metadata_only: bool,
    /// Whether the server is only to say what the write would give.
    pub dry_run: bool,
    /// How long to wait for the kind to be served, and for its webhooks.
    pub patience: Duration,
}

#[derive(Clone)]
pub(crate) enum Op {
    Get,
    List {
        selectors: Selectors,
        limit: u32,
        from: Option<String>,
    },
    Watch {
        selectors: Selectors,
    },
    Create {
        object: Value,
    },
    Apply {
        object: Value,
        force: bool,
    },
    Patch {
        patch: Value,
        r#type: PatchType,
    },
    Delete {
        uid: Option<String>,
        propagation: Propagation,
    },
    /// A Pod's deletion, unless its disruption budget refuses. The request's patience is how long
    /// to try again.
    Evict {
        uid: Option<String>,
        grace_period: Option<Duration>,
    },
    /// The last lines of a container's log. The reply is one string.
    Log {
        /// A Pod with one container needs none.
        container: Option<String>,
        /// Of the run before the present one.
        previous: bool,
        lines: u32,
        /// Where those lines are cut off.
        bytes: Option<usize>,
    },
    Version,
    /// The kinds of one API version.
    Discover,
    /// The versions of one API group.
    DiscoverGroup,
    /// Every version and kind of the core group or, for any other API version, of all other groups.
    DiscoverAll,
    /// A question about the caller, such as a SelfSubjectAccessReview. Nothing is stored.
    Review {
        question: Value,
    },
}

/// What becomes of the dependents of a deleted object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) enum Propagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Selectors {
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Selectors {
    pub fn labels(selector: &str) -> Self {
        Self {
            labels: Some(selector.into()),
            fields: None,
        }
    }
}

impl Op {
    /// The first page of a list.
    pub fn list(selectors: Selectors, limit: u32) -> Self {
        Self::List {
            selectors,
            limit,
            from: None,
        }
    }

    /// With a UID, deletes only the object that has it.
    pub fn delete(uid: Option<&str>) -> Self {
        Self::Delete {
            uid: uid.map(Into::into),
            propagation: Propagation::Background,
        }
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Get | Self::Log { .. } => "get",
            Self::List { .. } => "list",
            Self::Watch { .. } => "watch",
            Self::Create { .. } => "create",
            Self::Apply { .. } => "apply",
            Self::Patch { .. } => "patch",
            Self::Delete { .. } => "delete",
            Self::Evict { .. } => "evict",
            Self::Version => "version",
            Self::Discover | Self::DiscoverGroup | Self::DiscoverAll => "discover",
            Self::Review { .. } => "review",
        }
    }

    pub fn body(&self) -> Option<&Value> {
        match self {
            Self::Create { object } | Self::Apply { object, .. } => Some(object),
            Self::Patch { patch, .. } => Some(patch),
            _ => None,
        }
    }

    pub fn body_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Create { object } | Self::Apply { object, .. } => Some(object),
            Self::Patch { patch, .. } => Some(patch),
            _ => None,
        }
    }

    /// Whether it asks about the server, and not about objects.
    pub fn is_discovery(&self) -> bool {
        matches!(
            self,
            Self::Version
                | Self::Discover
                | Self::DiscoverGroup
                | Self::DiscoverAll
                | Self::Review { .. }
        )
    }

    pub fn is_write(&self) -> bool {
        self.body().is_some() || matches!(self, Self::Delete { .. } | Self::Evict { .. })
    }

    /// The same operation, for a message. A body may be large.
    pub fn without_body(&self) -> Self {
        match self {
            Self::Create { .. } => Self::Create {
                object: Value::Null,
            },
            Self::Apply { force, .. } => Self::Apply {
                object: Value::Null,
                force: *force,
            },
            Self::Patch { .. } => Self::Patch {
                patch: Value::Null,
                r#type: PatchType::Merge,
            },
            other => other.clone(),
        }
    }
}

impl Request {
    pub fn new(op: Op, target: Target) -> Self {
        Self {
            op,
            target,
            action: None,
            part_of: None,
            metadata_only: false,
            dry_run: false,
            patience: Duration::ZERO,
        }
    }

    pub fn get(target: Target) -> Self {
        Self::new(Op::Get, target)
    }

    pub fn watch(target: Target) -> Self {
        Self::new(
            Op::Watch {
                selectors: Selectors::default(),
            },
            target,
        )
    }

    pub fn apply(object: Value, force: bool) -> Self {
        let target = Target::of(&object);
        Self::new(Op::Apply { object, force }, target)
    }

    pub fn create(object: Value) -> Self {
        let target = Target::of(&object);
        Self::new(Op::Create { object }, target)
    }

    pub fn patch(target: Target, patch: Value) -> Self {
        let r#type = PatchType::Merge;
        Self::new(Op::Patch { patch, r#type }, target)
    }

    pub fn metadata_only(self) -> Self {
        Self {
            metadata_only: true,
            ..self
        }
    }

    pub fn dry_run(self) -> Self {
        Self {
            dry_run: true,
            ..self
        }
    }

    /// The same request under another grant.
    pub fn under(self, action: Action) -> Self {
        Self {
            action: Some(action),
            ..self
        }
    }

    /// A read of this request's object, under the same grant.
    pub fn read(&self) -> Self {
        Self::get(self.target.clone()).under(self.action())
    }

    /// The body, or null.
    pub fn body(&self) -> &Value {
        self.op.body().unwrap_or(&Value::Null)
    }

    /// Whether the body says which object, or which version of it, is to be changed.
    pub fn has_precondition(&self) -> bool {
        !self.body().meta("uid").is_empty() || !self.body().meta("resourceVersion").is_empty()
    }

    pub fn action(&self) -> Action {
        self.action.unwrap_or(match self.op {
            Op::Version => Action::ReadVersion,

            Op::Get | Op::Log { .. } => Action::Kube(KubeVerb::Get),
            Op::Discover | Op::DiscoverGroup | Op::Review { .. } => Action::Discover,
            Op::DiscoverAll => Action::Plan(PlanVerb::Propose),

            Op::List { .. } => Action::Kube(KubeVerb::List),
            Op::Watch { .. } => Action::Kube(KubeVerb::Watch),
            Op::Create { .. } | Op::Evict { .. } => Action::Kube(KubeVerb::Create),
            Op::Apply { .. } => Action::Kube(KubeVerb::Apply),
            Op::Patch { .. } => Action::Kube(KubeVerb::Patch),
            Op::Delete { .. } => Action::Kube(KubeVerb::Delete),
        })
    }

    /// Whether sending it twice could do more than sending it once.
    pub fn is_unsafe_to_repeat(&self) -> bool {
        match &self.op {
            _ if self.dry_run => false,
            Op::Create { .. } => true,
            Op::Patch { r#type, .. } => matches!(r#type, PatchType::Json(_)),
            _ => false,
        }
    }

    /// Whether it applies an object as a whole, and so may create it.
    pub fn applies_object(&self) -> bool {
        matches!(self.op, Op::Apply { .. }) && self.target.subresource.is_none()
    }

    /// Whether it goes under a proposal that was agreed to.
    pub fn is_proposed(&self) -> bool {
        self.action == Some(Action::Planned(Basis::Proposal))
    }

    /// Whether its object says nothing but what it is called.
    pub fn is_bare(&self) -> bool {
        let has_only = |value: &Value, keys: &[&str]| {
            value
                .as_object()
                .is_some_and(|map| map.keys().all(|key| keys.contains(&key.as_str())))
        };
        has_only(self.body(), &["apiVersion", "kind", "metadata"])
            && has_only(&self.body()["metadata"], &["name", "namespace"])
    }

    /// Whether it shows a plugin secret data.
    pub fn is_reveal(&self) -> bool {
        match self.action {
            Some(Action::RevealInput | Action::Secret(SecretVerb::Reveal)) => true,
            Some(Action::Planned(Basis::Ownership | Basis::Lookup)) => self.target.is_secret(),
            _ => false,
        }
    }
}

impl fmt::Display for Request {
    /// As it reads after "cannot" or "may not".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let target = &self.target;
        match self.action() {
            _ if matches!(self.op, Op::Review { .. }) => write!(f, "ask for a {}", target.kind),
            _ if matches!(self.op, Op::DiscoverAll) => {
                f.write_str("list the kinds that are served")
            }
            Action::Plan(_) => f.write_str("propose objects"),
            Action::ReadVersion => f.write_str("read the server's version"),
            Action::Discover => write!(
                f,
                "look up the kind {} in {}",
                target.kind, target.api_version
            ),
            Action::RevealInput => write!(
                f,
                "reveal the secret input {}",
                target.name.as_deref().unwrap_or_default()
            ),
            Action::Secret(SecretVerb::Sign) => write!(f, "sign with a key of {target}"),
            _ if matches!(self.op, Op::Evict { .. }) => write!(f, "evict {}", target.whole()),
            Action::Secret(verb @ (SecretVerb::Use | SecretVerb::Reveal)) => {
                write!(f, "{verb} {target}")
            }
            _ => write!(f, "{} {target}", self.op.verb()),
        }
    }
}
