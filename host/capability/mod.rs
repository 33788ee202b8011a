//! What the contract's functions do. Each file serves one interface, and knows nothing of WebAssembly.

mod context;
mod kube;
mod report;
mod secret;
mod wait;

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use kube::Page;
pub(crate) use report::{Files, Report};
pub(crate) use secret::Written;
pub(crate) use wait::{Source, Update};

use crate::{
    controller::Cache,
    disk_cache::DiskCache,
    error::{ApiError, CallResult},
    gate::Gate,
    input::Secrets,
    limits::Limit,
    release::{Release, Writer},
    text::json::{self, Refusal},
};

const DEFAULT_WAIT: Duration = Duration::from_secs(20 * 60);
/// A parsed value takes about this many bytes, whatever the length of its text.
const BYTES_PER_VALUE: usize = 64;

/// What all the instances of one run share.
pub(crate) struct Surroundings {
    pub release: Option<Arc<Release>>,
    pub cache: Option<Arc<Cache>>,
    pub secrets: Secrets,
    pub force_conflicts: bool,
    pub receipts: DiskCache,
}

/// The capabilities of one instance.
pub(crate) struct Capabilities {
    pub gate: Gate,
    around: Arc<Surroundings>,
    pub report: Arc<Report>,
    values: HashMap<u32, secret::Held>,
    watches: HashMap<u32, wait::Following>,
    /// Handles are numbered in the order made, so that a recording can refer to them.
    handles_made: u32,
}

impl Capabilities {
    pub fn new(gate: Gate, around: Arc<Surroundings>) -> Self {
        let report = Arc::new(Report::new(gate.reporter().clone(), gate.limits().clone()));
        Self { gate, around, report, values: HashMap::new(), watches: HashMap::new(), handles_made: 0 }
    }

    fn writer(&self) -> Writer<'_> {
        Writer { gate: &self.gate, release: self.around.release.as_deref() }
    }

    fn next_handle(&mut self) -> u32 {
        self.handles_made = self.handles_made.wrapping_add(1);
        self.handles_made
    }

    pub fn drop_handle(&mut self, handle: u32) {
        self.values.remove(&handle);
        self.watches.remove(&handle);
    }

    /// Reads JSON from the plugin.
    pub fn parse(&self, what: &str, text: &str) -> CallResult<Value> {
        self.parse_share(what, text, text.len())
    }

    /// Reads one of several texts of `total` bytes, which share one allowance of memory.
    fn parse_share(&self, what: &str, text: &str, total: usize) -> CallResult<Value> {
        let limits = self.gate.limits();
        limits.check(Limit::ValueSize, total)?;
        let allowance = limits.size(Limit::Memory).max(limits.size(Limit::ValueSize)) / BYTES_PER_VALUE;
        let share = (allowance as f64 * text.len().max(1) as f64 / total.max(1) as f64) as usize;
        json::parse_strict(text, limits.size(Limit::ValueDepth), share).map_err(|refusal| match refusal {
            Refusal::TooDeep => limits.exceeded(Limit::ValueDepth).into(),
            Refusal::TooManyNodes => limits.exceeded(Limit::Memory).into(),
            other => ApiError::invalid_call(format!("{what} is not valid JSON: {other}")).into(),
        })
    }

    /// Reads JSON from the plugin into a type that refuses unknown keys.
    pub fn read<T: DeserializeOwned>(&self, what: &str, text: &str) -> CallResult<T> {
        let value = self.parse(what, text)?;
        Ok(serde_json::from_value(value).map_err(|error| ApiError::invalid_call(format!("bad {what}: {error}")))?)
    }

    fn options<T: DeserializeOwned>(&self, text: &str) -> CallResult<T> {
        self.read("options", if text.is_empty() { "{}" } else { text })
    }
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoOptions {}
