//! Says what would have allowed a call that was denied.

use super::{RunContext, authorise};
use crate::{
    base::format::{flow, json},
    k8s::{
        Request, Resource,
        access::{Access, Action, KubeVerb, SecretVerb},
    },
    plugin::permissions::{NOT_ALLOWED, NOT_ASKED, Rules},
};

/// The refusal, with any near miss and the rule to add.
pub(super) fn explain(
    context: &RunContext,
    request: &Request,
    resource: Option<&Resource>,
    why: &str,
) -> String {
    let (rules, place) = match (why, &context.grants.policy) {
        (NOT_ASKED, _) => (&context.grants.asked, "its permissions"),
        (NOT_ALLOWED, Some(policy)) => (&policy.allow, "the policy's `allow`"),
        _ => return why.into(),
    };
    let likely = Resource::likely(&request.target);
    let resource = resource
        .filter(|known| !known.plural.is_empty())
        .unwrap_or(&likely);
    let mut action = request.action();
    if request.is_proposed() {
        action = authorise::ordinary_action(request);
    }
    if action == Action::DeleteMember {
        action = if request.target.is_secret() {
            Action::Secret(SecretVerb::Delete)
        } else {
            Action::Kube(KubeVerb::Delete)
        };
    }
    let wanted = Access {
        action,
        plural: Some(&resource.plural),
        ..authorise::access(context, request, resource.namespaced)
    };
    let mut lines = vec![why.to_owned()];
    lines.extend(rules.iter().find_map(|rule| rule.near_miss(&wanted)));
    let least = Rules::least_for(&wanted).map(|rule| {
        let reach = rule.reach();
        let is_here = reach.namespaces == Some(std::slice::from_ref(&context.namespace));
        if !is_here {
            return [rule.clone()];
        }
        [rule.with_reach(
            Some(vec!["${namespace}".into()]),
            reach.names.map(<[_]>::to_vec),
        )]
    });
    if !least.is_empty() {
        let mut least = json::value_of(least);
        if let Some(rule) = least
            .pointer_mut("/kube/0")
            .and_then(|rule| rule.as_object_mut())
        {
            rule.retain(|_, value| value != "");
        }
        lines.push(format!(
            "to allow it, add to {place}: {}",
            flow::write(&least)
        ));
    }
    lines.join("\n")
}
