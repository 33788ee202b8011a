//! Evicts Pods, and reads their logs.

use std::time::Duration;

use serde_json::json;

use crate::{
    Kind, Ref, Result,
    bindings::pods as host,
    object::{millis, options},
};

/// `v1` `Pod`.
pub const POD: Kind = Kind::new("v1", "Pod", "pods");

/// How to evict. By default a budget's refusal is an error at once.
#[derive(Clone, Debug, Default)]
pub struct Eviction {
    /// How long to try again while a disruption budget refuses.
    pub timeout: Option<Duration>,
    /// In place of the Pod's own.
    pub grace_period: Option<Duration>,
    /// Evicts only the Pod that has this UID.
    pub uid: Option<String>,
}

/// Asks for a Pod's deletion within its disruption budget, and gives whether it existed.
#[track_caller]
pub fn evict(pod: impl Into<Ref>, how: &Eviction) -> Result<bool> {
    let pod = pod.into();
    let given = options(json!({
        "timeout": how.timeout.map(millis),
        "gracePeriod": how.grace_period.map(millis),
        "uid": how.uid,
    }));
    Ok(host::evict(pod.namespace.as_deref(), &pod.name, &given)?)
}

/// Which part of a log to read.
#[derive(Clone, Debug, Default)]
pub struct Log {
    /// Needed if the Pod has several.
    pub container: Option<String>,
    /// Of the run before the present one.
    pub previous: bool,
    /// By default 1,000.
    pub tail_lines: Option<u32>,
    /// Where those lines are cut off. By default 256 KiB.
    pub limit_bytes: Option<u32>,
}

/// The end of a container's log.
#[track_caller]
pub fn log(pod: impl Into<Ref>, which: &Log) -> Result<String> {
    let pod = pod.into();
    let given = options(json!({
        "container": which.container,
        "previous": which.previous,
        "tailLines": which.tail_lines,
        "limitBytes": which.limit_bytes,
    }));
    Ok(host::log(pod.namespace.as_deref(), &pod.name, &given)?)
}
