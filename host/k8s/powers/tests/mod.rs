//! Tests of the powers, and what they share with the tests of ceilings.

mod kinds;
mod pods;
mod rbac;
mod server;

use serde_json::Value;

use super::{Facts, Finding, Power, of};
use crate::k8s::Target;

pub(crate) fn object(yaml: &str) -> Value {
    testbed::yaml(yaml).remove(0)
}

/// An object in the namespace `shop`, with these further top-level fields.
pub(crate) fn in_shop(api_version: &str, kind: &str, fields: &str) -> Value {
    object(&format!(
        "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: it, namespace: shop}}, \
         {fields}}}"
    ))
}

pub(crate) fn cluster_scoped(api_version: &str, kind: &str, fields: &str) -> Value {
    object(&format!(
        "{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: it}}, {fields}}}"
    ))
}

pub(crate) fn pod(spec: &str) -> Value {
    in_shop("v1", "Pod", &format!("spec: {{{spec}}}"))
}

/// A run in `shop`, in a cluster that has just these roles and bindings.
pub(crate) fn facts(existing: &[Value]) -> Facts {
    let mut facts = Facts {
        run_namespace: "shop".into(),
        all_cluster_roles: true,
        all_bindings: true,
        ..Facts::default()
    };
    for object in existing {
        let target = Target::of(object);
        if target.kind.ends_with("Binding") {
            facts.bindings.push(object.clone());
        } else {
            facts.roles.insert(target.identity(), object.clone());
        }
    }
    facts
}

fn with_power(object: &Value, facts: &Facts, power: Power) -> Vec<Finding> {
    let mut findings = of(object, facts);
    findings.retain(|finding| finding.power() == power);
    findings
}

fn details(object: &Value, facts: &Facts, power: Power) -> Vec<String> {
    with_power(object, facts, power)
        .iter()
        .map(Finding::detail)
        .collect()
}

fn fields(object: &Value, power: Power) -> Vec<String> {
    let findings = with_power(object, &facts(&[]), power);
    findings.into_iter().map(|finding| finding.field).collect()
}
