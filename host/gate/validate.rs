//! What no grant can allow: a malformed path, a way to Secrets, or a write to the host's bookkeeping.

use serde_json::Value;

use super::{Op, Request, Target};
use crate::{
    permissions::Action,
    text::{json::Fields, names},
};

/// The names of release records and Leases start with this.
pub(crate) const RESERVED_NAMES: &str = "kubehost.";
pub(crate) const PART_OF: &str = "applyset.kubernetes.io/part-of";
const RESERVED_KEYS: [&str; 2] = ["applyset.kubernetes.io/", "release.kubehost.dev/"];

fn demand(holds: bool, problem: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(problem) }
}

pub(super) fn holds_bookkeeping(target: &Target) -> bool {
    matches!(
        (target.group(), target.kind.as_str()),
        ("", "ConfigMap") | ("coordination.k8s.io", "Lease")
    )
}

/// Holds for every actor.
pub(super) fn path(request: &Request) -> Result<(), &'static str> {
    let (target, op) = (&request.target, &request.op);
    if matches!(op, Op::Version) {
        return Ok(());
    }
    demand(
        names::is_api_version(&target.api_version),
        "its apiVersion is missing or malformed",
    )?;
    demand(
        names::is_kind(&target.kind),
        "its kind is missing or malformed",
    )?;
    demand(
        target.namespace.as_deref().is_none_or(names::is_dns_label),
        "its namespace is not a valid name",
    )?;
    demand(
        target.name.as_deref().is_none_or(names::is_object_name),
        "its name is empty, or could be taken for a path",
    )?;
    let is_collection = matches!(op, Op::List { .. } | Op::Watch { .. }) || op.is_discovery();
    let is_generated =
        matches!(op, Op::Create { object } if !object.meta("generateName").is_empty());
    demand(
        target.name.is_some() || is_collection || is_generated,
        "it has no name",
    )?;
    demand(
        !target.all_namespaces || target.namespace.is_none(),
        "it gives both a namespace and allNamespaces",
    )?;
    let may_have_part = matches!(op, Op::Get | Op::Patch { .. });
    let part_is_fine = target
        .subresource
        .as_deref()
        .is_none_or(|part| may_have_part && matches!(part, "status" | "scale"));
    demand(
        part_is_fine,
        "only the subresources status and scale are offered",
    )
}

/// Holds for plugins.
pub(super) fn content(request: &Request) -> Result<(), &'static str> {
    let target = &request.target;
    let is_secret_call = matches!(
        request.action,
        Some(Action::Secret(_) | Action::DeleteMember)
    );
    let names_secrets =
        target.group().is_empty() && target.kind.to_lowercase().starts_with("secret");
    demand(
        is_secret_call || !names_secrets,
        "Secrets are reachable only through the secret interface",
    )?;
    let body = request.op.body().unwrap_or(&Value::Null);
    let is_reserved = target
        .name
        .as_deref()
        .unwrap_or(body.meta("generateName"))
        .starts_with(RESERVED_NAMES);
    demand(
        !(holds_bookkeeping(target) && is_reserved),
        "names that start with `kubehost.` belong to the host",
    )?;
    demand(
        !(target.kind.ends_with("List") && body.get("items").is_some()),
        "a List is no object; pass its items to apply-all",
    )?;
    demand(
        body.is_object() || request.op.body().is_none(),
        "it is not a JSON object",
    )?;
    let Some(metadata) = body.get("metadata") else {
        return Ok(());
    };
    demand(metadata.is_object(), "its metadata is not an object")?;
    let is_patch = matches!(request.op, Op::Patch { .. });
    for key in ["labels", "annotations"] {
        demand(
            !(is_patch && metadata.get(key).is_some_and(|map| !map.is_object())),
            "remove labels and annotations one by one",
        )?;
        let mut keys = metadata[key]
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys());
        let is_reserved = |key: &String| RESERVED_KEYS.iter().any(|prefix| key.starts_with(prefix));
        demand(
            !keys.any(is_reserved),
            "tracking labels and annotations belong to the host",
        )?;
    }
    demand(
        metadata.get("managedFields").is_none(),
        "managedFields belong to the server",
    )?;
    demand(
        ["name", "namespace"]
            .iter()
            .all(|key| metadata[key].is_string() || metadata[key].is_null()),
        "its name or namespace is not text",
    )?;
    let agrees = |key, checked: &Option<String>| {
        metadata
            .get(key)
            .is_none_or(|given| given.as_str() == checked.as_deref())
    };
    demand(
        !is_patch || (agrees("name", &target.name) && agrees("namespace", &target.namespace)),
        "the patch names another object",
    )?;
    let is_token = body["type"] == "kubernetes.io/service-account-token"
        || metadata["annotations"]
            .get("kubernetes.io/service-account.name")
            .is_some();
    demand(
        !(target.is_secret() && is_token),
        "a service-account-token Secret would be filled with that account's token",
    )
}
