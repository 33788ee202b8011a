//! The run's namespace, which holds the release.

use k8s_openapi::api::core::v1::Namespace;

use crate::{
    base::{
        error::{Error, Result},
        format::json,
        remedy::Remedy,
    },
    gate::HostGate,
    k8s::{Request, Target},
};

/// Refuses a missing run namespace, or creates it.
pub(crate) async fn ensure_namespace(host: &HostGate, create: bool) -> Result<()> {
    if is_missing(host).await? {
        return create_or_refuse(host, create).await;
    }
    Ok(())
}

/// Someone who may not read it is given the benefit of the doubt.
pub(super) async fn is_missing(host: &HostGate) -> Result<bool> {
    let target = Target::kind("v1", "Namespace", None).named(&host.context().namespace);
    match host.find(Request::get(target).metadata_only()).await {
        Err(fault) if fault.is_rbac() => Ok(false),
        found => Ok(found?.is_none()),
    }
}

/// For a run namespace that is known to be missing.
pub(super) async fn create_or_refuse(host: &HostGate, create: bool) -> Result<()> {
    let name = &host.context().namespace;
    if !create {
        return Err(
            Error::usage(format!("the namespace {name:?} does not exist"))
                .remedy(Remedy::CreateNamespace),
        );
    }
    let mut namespace = Namespace::default();
    namespace.metadata.name = Some(name.clone());
    host.send(Request::apply(json::value_of(namespace), false))
        .await?;
    Ok(())
}
