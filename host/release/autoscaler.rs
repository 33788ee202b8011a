//! Leaves the number of replicas to a HorizontalPodAutoscaler, where there is one.

use std::collections::HashSet;

use serde_json::Value;

use super::Release;
use crate::{
    base::{
        error::{CallResult, optional},
        format::json::Fields,
    },
    gate::Entered,
    k8s::{Identity, Op, Request, Selectors, Target, managed_fields},
};

const KIND: &str = "HorizontalPodAutoscaler";

/// The workloads of a namespace that have an autoscaler. `None` if that may not be read.
pub(super) type Autoscaled = Option<HashSet<Identity>>;

/// The workload that an autoscaler is for.
fn workload_of(autoscaler: &Value) -> Identity {
    let reference = &autoscaler["spec"]["scaleTargetRef"];
    let kind = Target::kind(
        reference.text("apiVersion"),
        reference.text("kind"),
        Some(autoscaler.meta("namespace")),
    );
    kind.named(reference.text("name")).identity()
}

impl Release {
    /// Takes note of an object that the run is about to apply, in case it is an autoscaler.
    pub(super) fn note_autoscaler(&self, object: &Value) {
        if object["kind"] == KIND {
            self.applied.lock().autoscaled.insert(workload_of(object));
        }
    }

    /// Whether this run or the cluster has an autoscaler for the workload. `None` if the cluster's
    /// may not be read.
    pub(super) async fn is_autoscaled(&self, target: &Target) -> CallResult<Option<bool>> {
        let workload = target.identity();
        let slot = {
            let mut applied = self.applied.lock();
            if applied.autoscaled.contains(&workload) {
                return Ok(Some(true));
            }
            let by_namespace = &mut applied.autoscalers_read;
            by_namespace
                .entry(target.namespace.clone())
                .or_default()
                .clone()
        };
        let read = || self.autoscaled_in(target.namespace.as_deref());
        let scaled = slot.get_or_try_init(read).await?;
        Ok(scaled.as_ref().map(|scaled| scaled.contains(&workload)))
    }

    async fn autoscaled_in(&self, namespace: Option<&str>) -> CallResult<Autoscaled> {
        let autoscalers = Target::kind("autoscaling/v2", KIND, namespace);
        let list = Request::new(Op::list(Selectors::default(), 500), autoscalers);
        let listed = self
            .host
            .list_all(list, |autoscaler| workload_of(&autoscaler));
        match optional(listed.await) {
            Err(fault) if fault.is_rbac() => Ok(None),
            scaled => Ok(Some(scaled?.into_iter().flatten().collect())),
        }
    }
}

/// Where a file has given up `replicas` for an autoscaler that has not yet acted, sends the present
/// number again. The server would otherwise fall back to one.
pub(super) async fn keep_count(
    release: &Release,
    entered: Entered<'_>,
    request: &mut Request,
    existing: &Value,
) -> CallResult<()> {
    let manager = &entered.context().field_manager;
    let mut holders =
        managed_fields::entries(existing).filter(|entry| entry.holds(&["spec", "replicas"]));
    let is_ours_alone = holders
        .next()
        .is_some_and(|entry| entry.is_apply_of(manager))
        && holders.next().is_none();
    let spec = &request.body()["spec"];
    // An adopted object's fields become ours a moment before this, but for those set by scaling.
    let is_inherited = release.options.apply.adopt
        && managed_fields::entries(existing)
            .any(|entry| entry.subresource().is_empty() && entry.holds(&["spec", "replicas"]));
    let may_be_ours = is_ours_alone || is_inherited;
    if !may_be_ours || !spec.is_object() || !spec["replicas"].is_null() {
        return Ok(());
    }
    let Some(live) = entered.find(request.read()).await? else {
        return Ok(());
    };
    let replicas = &live["spec"]["replicas"];
    let target = &request.target;
    if release.is_autoscaled(target).await? == Some(false) {
        if replicas != 1 {
            release.reporter().warn(format!(
                "{target} no longer gives its replicas and has no autoscaler, \
                 so its {replicas} go back to the default"
            ));
        }
        return Ok(());
    }
    release.reporter().info(format!(
        "{target} keeps its {replicas} replicas until the autoscaler changes them"
    ));
    if let Some(body) = request.op.body_mut() {
        body["spec"]["replicas"] = replicas.clone();
    }
    Ok(())
}
