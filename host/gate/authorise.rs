//! Holds a plugin's request against its grants. These are pure functions.
//!
//! A request is judged once before anything is sent, and again when its kind's scope is known.

use serde_json::Value;

use super::{RunContext, validate};
use crate::{
    base::format::json::Fields,
    k8s::{
        Op, Request, Resource,
        access::{Access, Action, Basis, Extent, KubeVerb, Place, SecretVerb},
        names,
    },
};

/// Why a request is refused.
pub(super) type Verdict = Result<(), &'static str>;

/// Without a resource, it is enough that the request would be allowed under either scope.
pub(super) fn verdict(
    context: &RunContext,
    request: &Request,
    resource: Option<&Resource>,
) -> Verdict {
    let grants = &context.grants;
    if matches!(request.action(), Action::RevealInput | Action::Plan(_)) {
        return grants.check(&access(context, request, false));
    }
    validate::path(request)?;
    validate::content(request)?;
    if request.op.is_discovery() {
        return grants.check_discovery(&access(context, request, false));
    }
    let built_in = Resource::built_in(&request.target.api_version, &request.target.kind);
    if let Some(resource) = resource.or(built_in.as_ref()) {
        let plural = Some(resource.plural.as_str()).filter(|plural| !plural.is_empty());
        let wanted = Access {
            plural,
            ..access(context, request, resource.namespaced)
        };
        check(context, request, wanted)?;
    } else if !is_granted_cluster_wide(context, request) {
        check(context, request, access(context, request, true))?;
    }
    if request.is_proposed() {
        return Ok(());
    }
    for owner in request.body()["metadata"].items("ownerReferences") {
        if owner["blockOwnerDeletion"] == true && !may_block(context, request, owner) {
            return Err("blockOwnerDeletion needs `update` on the owner's finalizers");
        }
    }
    Ok(())
}

/// Holds one access to the plugin's rules or, failing those, to what it has proposed.
fn check(context: &RunContext, request: &Request, wanted: Access<'_>) -> Verdict {
    let grants = &context.grants;
    let Action::Planned(basis) = wanted.action else {
        let by_rules = grants.check(&wanted);
        if by_rules.is_ok() || !grants.asked.proposes() || grants.asked.allows(&wanted) {
            return by_rules;
        }
        if !context.approved.implies(&wanted) {
            return Err("it is not what was proposed, and the manifest does not ask for it");
        }
        return grants.check_planned(Basis::Proposal, &wanted);
    };
    let amounts_to = Access {
        action: ordinary_action(request),
        ..wanted
    };
    if basis == Basis::Proposal && !context.approved.allows(&amounts_to) {
        return Err("the proposal that was agreed to does not allow it");
    }
    grants.check_planned(basis, &amounts_to)
}

/// What a policy takes a call for that goes under the rule `plan`.
pub(super) fn ordinary_action(request: &Request) -> Action {
    let (on_others, on_secrets) = match request.op {
        Op::Delete { .. } => return Action::DeleteMember,
        Op::Create { .. } => (KubeVerb::Create, SecretVerb::Create),
        _ if !request.is_proposed() => (KubeVerb::Get, SecretVerb::Reveal),
        _ if request.op.is_write() => (KubeVerb::Apply, SecretVerb::Apply),
        _ => (KubeVerb::Get, SecretVerb::Metadata),
    };
    if request.target.is_secret() {
        Action::Secret(on_secrets)
    } else {
        Action::Kube(on_others)
    }
}

/// What the request wants, if its kind has this scope.
pub(super) fn access<'a>(
    context: &'a RunContext,
    request: &'a Request,
    namespaced: bool,
) -> Access<'a> {
    let target = &request.target;
    let place = if !namespaced {
        Place::Cluster
    } else if target.all_namespaces {
        Place::AllNamespaces
    } else {
        Place::Namespace(target.namespace.as_deref().unwrap_or(&context.namespace))
    };
    Access {
        place,
        ..target.access(request.action())
    }
}

pub(super) fn is_granted_cluster_wide(context: &RunContext, request: &Request) -> bool {
    check(context, request, access(context, request, false)).is_ok()
}

/// A reference does not say whether its owner is namespaced, so a grant for either will do.
fn may_block(context: &RunContext, request: &Request, owner: &Value) -> bool {
    [true, false].into_iter().any(|namespaced| {
        let on_finalizers = Access {
            action: Action::Kube(KubeVerb::Update),
            group: names::group_of(owner.text("apiVersion")),
            kind: owner.text("kind"),
            subresource: Some("finalizers"),
            name: Extent::One(owner.text("name")),
            ..access(context, request, namespaced)
        };
        context.grants.check(&on_finalizers).is_ok()
    })
}
