//! What no grant can allow: a malformed path, a way to Secrets, or a write to the host's
//! bookkeeping.

use serde_json::Value;

use super::authorise::Verdict;
use crate::{
    base::format::json::Fields,
    k8s::{Op, RESERVED_KEYS, Request, Target, access::Action, names},
};

/// The names of release records and Leases start with this.
pub(crate) const RESERVED_NAMES: &str = "kubehost.";
/// The names of the Secrets that hold a release's history start with this.
pub(crate) const REVISION_NAMES: &str = "kubehost.revision.";

/// Whether the host keeps objects of this kind under [`RESERVED_NAMES`].
pub(super) fn holds_bookkeeping(target: &Target) -> bool {
    matches!(
        target.group_kind(),
        ("", "ConfigMap") | ("coordination.k8s.io", "Lease")
    )
}

/// What is wrong with the head of an object that is to be written. That is a slip in a file, and no
/// attempt at something forbidden.
pub(super) fn slip(request: &Request) -> Option<String> {
    let (Op::Create { object } | Op::Apply { object, .. }) = &request.op else {
        return None;
    };
    let metadata = &object["metadata"];
    let fields = [
        ("apiVersion", &object["apiVersion"]),
        ("kind", &object["kind"]),
        ("metadata.name", &metadata["name"]),
        ("metadata.namespace", &metadata["namespace"]),
    ];
    for (field, value) in fields {
        if value.is_boolean() || value.is_number() {
            return Some(format!(
                "its {field} is {value}, which is not text\n\
                 put it in quotes: YAML reads y, no, on and the like as booleans, and 1e3 as a number"
            ));
        }
    }
    None
}

/// Holds for every actor.
pub(super) fn path(request: &Request) -> Verdict {
    let target = &request.target;
    let op = &request.op;
    if matches!(op, Op::Version) {
        return Ok(());
    }
    if !names::is_api_version(&target.api_version) {
        return Err("its apiVersion is missing or malformed");
    }
    if !names::is_kind(&target.kind) {
        return Err("its kind is missing or malformed");
    }
    if !target.namespace.as_deref().is_none_or(names::is_dns_label) {
        return Err("its namespace is not a valid name");
    }
    if !target
        .name
        .as_deref()
        .is_none_or(|name| names::is_object_name_in(target.group(), name))
    {
        return Err("its name is empty, or could be taken for a path");
    }
    let is_collection = matches!(op, Op::List { .. } | Op::Watch { .. }) || op.is_discovery();
    let is_generated =
        matches!(op, Op::Create { object } if !object.meta("generateName").is_empty());
    if target.name.is_none() && !is_collection && !is_generated {
        return Err("it has no name");
    }
    if target.all_namespaces && target.namespace.is_some() {
        return Err("it gives both a namespace and allNamespaces");
    }
    match (target.subresource.as_deref(), op) {
        (None, _) | (Some("status" | "scale"), Op::Get | Op::Patch { .. }) => Ok(()),
        (Some("status"), Op::Apply { .. }) => Ok(()),
        (Some("log"), Op::Log { .. }) | (Some("eviction"), Op::Evict { .. }) => Ok(()),
        _ => Err("only the subresources status and scale are offered"),
    }
}

/// Holds for plugins.
pub(super) fn content(request: &Request) -> Verdict {
    let target = &request.target;
    let is_secret_call = matches!(
        request.action,
        Some(Action::Secret(_) | Action::DeleteMember | Action::Planned(_))
    );
    if target.group().is_empty()
        && target.kind.to_lowercase().starts_with("secret")
        && !is_secret_call
    {
        return Err("Secrets are reachable only through the secret interface");
    }
    let body = request.body();
    let name = target.name.as_deref().unwrap_or(body.meta("generateName"));
    if target.is_secret() && name.starts_with(REVISION_NAMES) {
        return Err("Secrets whose names start with `kubehost.revision.` belong to the host");
    }
    if holds_bookkeeping(target) && name.starts_with(RESERVED_NAMES) {
        return Err("names that start with `kubehost.` belong to the host");
    }
    if target.kind.ends_with("List") && body.get("items").is_some() {
        return Err("a List is no object; pass its items to apply-all");
    }
    if request.op.body().is_some() && !body.is_object() {
        return Err("it is not a JSON object");
    }
    if let Op::Patch { patch, r#type } = &request.op {
        r#type.check_metadata(patch)?;
    }
    if let Some(given) = body.get("metadata") {
        metadata(request, given)?;
    }
    let is_token = body["type"] == "kubernetes.io/service-account-token"
        || body["metadata"]["annotations"]
            .get("kubernetes.io/service-account.name")
            .is_some();
    // In a proposal it shows as a power, and has been agreed to.
    if target.is_secret() && is_token && !request.is_proposed() {
        return Err("a service-account-token Secret would be filled with that account's token");
    }
    Ok(())
}

fn metadata(request: &Request, metadata: &Value) -> Verdict {
    if !metadata.is_object() {
        return Err("its metadata is not an object");
    }
    let is_patch = matches!(request.op, Op::Patch { .. });
    for map in ["labels", "annotations"]
        .into_iter()
        .filter_map(|key| metadata.get(key))
    {
        if is_patch && !map.is_object() {
            return Err("remove labels and annotations one by one");
        }
        for (key, _) in map.as_object().into_iter().flatten() {
            if RESERVED_KEYS.iter().any(|prefix| key.starts_with(prefix)) {
                return Err("tracking labels and annotations belong to the host");
            }
        }
    }
    if metadata.get("managedFields").is_some() {
        return Err("managedFields belong to the server");
    }
    for (key, checked) in [
        ("name", &request.target.name),
        ("namespace", &request.target.namespace),
    ] {
        let Some(given) = metadata.get(key) else {
            continue;
        };
        if !given.is_string() && !given.is_null() {
            return Err("its name or namespace is not text");
        }
        if is_patch && given.as_str() != checked.as_deref() {
            return Err("the patch names another object");
        }
    }
    Ok(())
}
