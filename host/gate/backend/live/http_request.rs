//! Spells a request in HTTP.

use http::{Method, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::{base::error::ApiError, gate::Cleared, k8s::Op};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b':');
const USER_AGENT: &str = concat!("kubehost/", env!("CARGO_PKG_VERSION"));
const JSON: &str = "application/json";

pub(super) fn build(cleared: &Cleared<'_>) -> Result<http::Request<kube::client::Body>, ApiError> {
    let request = cleared.request();
    let mut query = form_urlencoded::Serializer::new(String::new());
    let (method, content_type, body) = match &request.op {
        Op::Get | Op::Version | Op::Discover | Op::DiscoverGroup => {
            (Method::GET, JSON, String::new())
        }
        Op::List {
            selectors,
            limit,
            from,
        } => {
            let limit = limit.to_string();
            let pairs = [
                ("labelSelector", selectors.labels.as_ref()),
                ("fieldSelector", selectors.fields.as_ref()),
                ("limit", Some(&limit)),
                ("continue", from.as_ref()),
            ];
            query.extend_pairs(
                pairs
                    .into_iter()
                    .filter_map(|(key, value)| Some((key, value?))),
            );
            (Method::GET, JSON, String::new())
        }
        Op::Create { object } => (Method::POST, JSON, object.to_string()),
        Op::Apply { object, force } => {
            query.extend_pairs(force.then_some(("force", "true")));
            (
                Method::PATCH,
                "application/apply-patch+yaml",
                as_yaml(object),
            )
        }
        Op::Patch { patch } => (
            Method::PATCH,
            "application/merge-patch+json",
            patch.to_string(),
        ),
        Op::Delete { uid, propagation } => {
            // With a body, the server takes a delete's options from there alone.
            let dry_run = Vec::from_iter(cleared.is_dry_run().then_some("All"));
            let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": propagation, "dryRun": dry_run});
            (Method::DELETE, JSON, options.to_string())
        }
        Op::Watch { .. } => return Err(ApiError::invalid_call("a watch has no single reply")),
    };
    if request.op.body().is_some() {
        query
            .append_pair("fieldManager", cleared.field_manager())
            .append_pair("fieldValidation", "Strict");
        query.extend_pairs(cleared.is_dry_run().then_some(("dryRun", "All")));
    }
    let accept = match (request.metadata_only, &request.op) {
        (true, Op::List { .. }) => {
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
        }
        (true, _) => {
            "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
        }
        (false, _) => JSON,
    };
    let query = query.finish();
    http::Request::builder()
        .method(method)
        .uri(format!(
            "{}{}{query}",
            path(cleared),
            if query.is_empty() { "" } else { "?" }
        ))
        .header(header::ACCEPT, accept)
        .header(header::CONTENT_TYPE, content_type)
        .header(header::USER_AGENT, USER_AGENT)
        .body(body.into_bytes().into())
        .map_err(|error| ApiError::invalid_call(format!("cannot {request}: {error}")))
}

fn path(cleared: &Cleared<'_>) -> String {
    let (op, target) = (&cleared.request().op, &cleared.request().target);
    let mut path = format!(
        "/{}/{}",
        if target.group().is_empty() {
            "api"
        } else {
            "apis"
        },
        target.api_version
    );
    let Some(resource) = cleared.resource() else {
        return match op {
            Op::Version => "/version".into(),
            Op::DiscoverGroup => format!("/apis/{}", target.group()),
            _ => path,
        };
    };
    let namespace = target
        .namespace
        .iter()
        .flat_map(|namespace| ["namespaces", namespace]);
    let name = target
        .name
        .as_deref()
        .filter(|_| !matches!(op, Op::Create { .. }));
    for part in namespace
        .chain([resource.plural.as_str()])
        .chain(name)
        .chain(target.subresource.as_deref())
    {
        path.push('/');
        path.extend(utf8_percent_encode(part, IN_PATH));
    }
    path
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves unescaped.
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
