//! Spells a request in HTTP.

use http::{Method, header};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind, Resource as _, params::GetParams};
use serde_json::{Value, json};

use crate::{base::error::ApiError, gate::Cleared, k8s::Op};

const USER_AGENT: &str = concat!("kubehost/", env!("CARGO_PKG_VERSION"));
const JSON: &str = "application/json";
/// A server that has neither form of aggregated discovery gives the versions alone.
const ALL_KINDS: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

pub(super) fn build(cleared: &Cleared<'_>) -> Result<http::Request<kube::client::Body>, ApiError> {
    let request = cleared.request();
    let mut query = form_urlencoded::Serializer::new(String::new());
    let (method, content_type, body) = match &request.op {
        Op::Review { question } => (Method::POST, JSON, question.to_string()),
        Op::Get | Op::Version | Op::Discover | Op::DiscoverGroup | Op::DiscoverAll => {
            (Method::GET, JSON, String::new())
        }
        Op::List {
            selectors,
            limit,
            from,
        } => {
            if let Some(labels) = &selectors.labels {
                query.append_pair("labelSelector", labels);
            }
            if let Some(fields) = &selectors.fields {
                query.append_pair("fieldSelector", fields);
            }
            query.append_pair("limit", &limit.to_string());
            if let Some(token) = from {
                query.append_pair("continue", token);
            }
            (Method::GET, JSON, String::new())
        }
        Op::Log {
            container,
            previous,
            lines,
            bytes,
        } => {
            if let Some(container) = container {
                query.append_pair("container", container);
            }
            if let Some(bytes) = bytes {
                query.append_pair("limitBytes", &bytes.to_string());
            }
            query
                .append_pair("previous", &previous.to_string())
                .append_pair("tailLines", &lines.to_string());
            (Method::GET, JSON, String::new())
        }
        Op::Create { object } => (Method::POST, JSON, object.to_string()),
        Op::Apply { object, force } => {
            if *force {
                query.append_pair("force", "true");
            }
            (
                Method::PATCH,
                "application/apply-patch+yaml",
                as_yaml(object),
            )
        }
        Op::Patch { patch, r#type } => {
            (Method::PATCH, r#type.content_type(), r#type.document(patch))
        }
        Op::Evict { uid, grace_period } => {
            let eviction = json!({
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": request.target.name, "namespace": request.target.namespace},
                "deleteOptions": {
                    "preconditions": {"uid": uid},
                    "gracePeriodSeconds": grace_period.map(|period| period.as_millis().div_ceil(1000)),
                    "dryRun": Vec::from_iter(cleared.is_dry_run().then_some("All")),
                },
            });
            (Method::POST, JSON, eviction.to_string())
        }
        Op::Delete { uid, propagation } => {
            // With a body, the server takes a delete's options from there alone.
            let dry_run = Vec::from_iter(cleared.is_dry_run().then_some("All"));
            let options = json!({
                "preconditions": {"uid": uid},
                "propagationPolicy": propagation,
                "dryRun": dry_run,
            });
            (Method::DELETE, JSON, options.to_string())
        }
        Op::Watch { .. } => return Err(ApiError::invalid_call("a watch has no single reply")),
    };
    if request.op.body().is_some() {
        // An apply refuses unknown fields whatever this says. `Strict` would only have the server
        // parse it once more in search of duplicate keys, which our JSON cannot have.
        let is_apply = matches!(request.op, Op::Apply { .. });
        let validation = if is_apply { "Ignore" } else { "Strict" };
        query
            .append_pair("fieldManager", cleared.field_manager())
            .append_pair("fieldValidation", validation);
        query.extend_pairs(cleared.is_dry_run().then_some(("dryRun", "All")));
    }
    let accept = match (request.metadata_only, &request.op) {
        (true, Op::List { .. }) => {
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
        }
        (true, _) => {
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
        }
        (false, Op::DiscoverAll) => ALL_KINDS,
        (false, _) => JSON,
    };
    let unfit = |error| ApiError::invalid_call(format!("cannot {request}: {error}"));
    let mut uri = path(cleared).map_err(unfit)?;
    let query = query.finish();
    if !query.is_empty() {
        uri = format!("{uri}?{query}");
    }
    http::Request::builder()
        .method(method)
        .uri(uri)
        .header(header::ACCEPT, accept)
        .header(header::CONTENT_TYPE, content_type)
        .header(header::USER_AGENT, USER_AGENT)
        .body(body.into_bytes().into())
        .map_err(|error| ApiError::invalid_call(format!("cannot {request}: {error}")))
}

/// The library escapes the object's name. The gate has checked that no other part needs that.
fn path(cleared: &Cleared<'_>) -> Result<String, kube::core::request::Error> {
    let op = &cleared.request().op;
    let target = &cleared.request().target;
    let Some(resource) = cleared.resource() else {
        return Ok(match op {
            Op::Version => "/version".into(),
            Op::DiscoverAll if target.group().is_empty() => "/api".into(),
            Op::DiscoverAll => "/apis".into(),
            Op::Review { .. } => format!(
                "/apis/{}/{}s",
                target.api_version,
                target.kind.to_lowercase()
            ),
            Op::DiscoverGroup => format!("/apis/{}", target.group()),
            _ if target.group().is_empty() => format!("/api/{}", target.api_version),
            _ => format!("/apis/{}", target.api_version),
        });
    };
    let version = target.api_version.rsplit('/').next().unwrap_or_default();
    let kind = GroupVersionKind::gvk(target.group(), version, &target.kind);
    let kind = ApiResource::from_gvk_with_plural(&kind, &resource.plural);
    let collection = DynamicObject::url_path(&kind, target.namespace.as_deref());
    let name = match &target.name {
        Some(name) if !matches!(op, Op::Create { .. }) => name,
        _ => return Ok(collection),
    };
    let collection = kube::core::Request::new(collection);
    let object = match &target.subresource {
        Some(subresource) => collection.get_subresource(subresource, name)?,
        None => collection.get(name, &GetParams::default())?,
    };
    Ok(object.uri().path().into())
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves
/// unescaped.
fn as_yaml(object: &Value) -> String {
    let special = |character| {
        matches!(
            character,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let text = object.to_string();
    if !text.contains(special) {
        return text;
    }
    text.chars()
        .map(|character| {
            if special(character) {
                format!("\\u{:04x}", character as u32)
            } else {
                character.into()
            }
        })
        .collect()
}
