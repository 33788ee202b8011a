//! Holds a plugin's request against its grants. These are pure functions.
//!
//! A request is judged once before anything is sent, and again when its kind's scope is known.

use serde_json::Value;

use super::{RunContext, validate};
use crate::{
    base::format::json::Fields,
    k8s::{
        Request, Resource,
        access::{Access, Action, Extent, KubeVerb, Place},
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
    if request.action == Some(Action::RevealInput) {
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
        grants.check(&Access {
            plural,
            ..access(context, request, resource.namespaced)
        })?;
    } else if !is_granted_cluster_wide(context, request) {
        grants.check(&access(context, request, true))?;
    }
    for owner in request.body()["metadata"].items("ownerReferences") {
        if owner["blockOwnerDeletion"] == true && !may_block(context, request, owner) {
            return Err("blockOwnerDeletion needs `update` on the owner's finalizers");
        }
    }
    Ok(())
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
    context
        .grants
        .check(&access(context, request, false))
        .is_ok()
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
