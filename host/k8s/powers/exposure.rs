//! What becomes reachable from outside the cluster, and under which host names.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Claim, Report, field::Field};
use crate::{
    base::format::json::{self, Fields},
    k8s::{Target, names},
};

/// A way to open a Service to the outside.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum ServiceExposure {
    LoadBalancer,
    NodePort,
    #[serde(rename = "ExternalIP")]
    ExternalIp,
}

impl fmt::Display for ServiceExposure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(json::value_of(self).as_str().unwrap_or_default())
    }
}

/// Whether a host, which may be a wildcard itself, fits `*`, `*.DOMAIN` or a whole name.
pub(crate) fn host_fits(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix('*') {
        Some("") => true,
        Some(suffix) => suffix.starts_with('.') && host.ends_with(suffix),
        None => pattern == host,
    }
}

pub(super) fn judge(target: &Target, root: &Field<'_>, report: &mut Report) {
    let spec = root.get("spec");
    match target.group_kind() {
        ("", "Service") => service(&spec, report),
        ("networking.k8s.io" | "extensions", "Ingress") => ingress(&spec, report),
        ("route.openshift.io", "Route") => openshift_route(&spec, report),
        ("gateway.networking.k8s.io" | "gateway.networking.x-k8s.io", kind) => {
            gateway_api(kind, &spec, report);
        }
        _ => {}
    }
}

fn service(spec: &Field<'_>, report: &mut Report) {
    let kind = spec.get("type");
    match kind.text() {
        "LoadBalancer" => report.add(
            &kind.path,
            Claim::Service(ServiceExposure::LoadBalancer, None),
        ),
        "NodePort" => report.add(&kind.path, Claim::Service(ServiceExposure::NodePort, None)),
        _ => {}
    }
    for address in spec.list("externalIPs") {
        let claim = Claim::Service(ServiceExposure::ExternalIp, Some(address.text().into()));
        report.add(&address.path, claim);
    }
}

fn ingress(spec: &Field<'_>, report: &mut Report) {
    for key in ["defaultBackend", "backend"] {
        let backend = spec.get(key);
        if backend.is_set() {
            add_host("*", &backend, report);
        }
    }
    for rule in spec.list("rules") {
        let host = rule.get("host");
        add_host(host.text(), &host, report);
    }
    // A controller may serve its certificate for these to other Ingresses' clients.
    for certificate in spec.list("tls") {
        for host in certificate.list("hosts") {
            add_host(host.text(), &host, report);
        }
    }
}

fn openshift_route(spec: &Field<'_>, report: &mut Report) {
    let host = spec.get("host");
    if spec.value.text("wildcardPolicy") != "Subdomain" {
        add_host(host.text(), &host, report);
        return;
    }
    let domain = host.text().split_once('.').map_or("", |(_, domain)| domain);
    add_host(&format!("*.{domain}"), &host, report);
}

fn gateway_api(kind: &str, spec: &Field<'_>, report: &mut Report) {
    if kind.ends_with("Route") {
        let hosts = spec.list("hostnames");
        // Such a route takes whatever its Gateway listens for.
        if hosts.is_empty() {
            add_host("*", &spec.get("hostnames"), report);
        }
        for host in hosts {
            add_host(host.text(), &host, report);
        }
    }
    if kind == "Gateway" {
        // Its controller gives it an address, as a rule by a Service of this type.
        let claim = Claim::Service(ServiceExposure::LoadBalancer, None);
        report.add(&spec.get("gatewayClassName").path, claim);
    }
    for listener in spec.list("listeners") {
        let host = listener.get("hostname");
        if !host.text().is_empty() {
            add_host(host.text(), &host, report);
        }
    }
}

/// What is not a host name, the empty text above all, could stand for any.
fn add_host(host: &str, field: &Field<'_>, report: &mut Report) {
    let host = host.to_ascii_lowercase();
    let is_name = names::is_dns_subdomain(host.strip_prefix("*.").unwrap_or(&host));
    report.add(
        &field.path,
        Claim::Host(if is_name { host } else { "*".into() }),
    );
}
