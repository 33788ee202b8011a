//! The run's namespace, which holds the release.

use serde_json::json;

use crate::{
    error::{Error, Result},
    gate::{Gate, Op, Request, Target},
};

/// Refuses a missing run namespace, or creates it. Someone who may not read it is given the benefit of the doubt.
pub(crate) async fn ensure_namespace(host: &Gate, create: bool) -> Result<()> {
    let target = Target::kind("v1", "Namespace", None).named(host.namespace());
    match host
        .find(Request::new(Op::Get, target).metadata_only())
        .await
    {
        Ok(None) => namespace_is_missing(host, create).await,
        Err(fault) if !fault.is_rbac() => Err(fault.into()),
        _ => Ok(()),
    }
}

pub(super) async fn namespace_is_missing(host: &Gate, create: bool) -> Result<()> {
    if !create {
        let message = format!("the namespace {:?} does not exist", host.namespace());
        return Err(
            Error::usage(message).hint("choose another with -n, or pass --create-namespace")
        );
    }
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": host.namespace()}});
    host.send(Request::apply(namespace, false)).await?;
    Ok(())
}
