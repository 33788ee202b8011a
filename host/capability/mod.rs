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
    lock::Lock,
    release::{Release, Writer},
    share::Charge,
    text::json::{self, Refusal},
};

const DEFAULT_WAIT: Duration = Duration::from_secs(20 * 60);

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
    in_transit: Lock<Charge>,
}

impl Capabilities {
    pub fn new(gate: Gate, around: Arc<Surroundings>) -> Self {
        let report = Arc::new(Report::new(gate.reporter().clone(), gate.limits().clone()));
        let in_transit = Lock::new(Charge::new(gate.share()));
        Self {
            in_transit,
            gate,
            around,
            report,
            values: HashMap::new(),
            watches: HashMap::new(),
            handles_made: 0,
        }
    }

    fn writer(&self) -> Writer<'_> {
        Writer {
            gate: &self.gate,
            release: self.around.release.as_deref(),
        }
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
        self.make_room([text])?;
        self.parse_within_room(what, text)
    }

    /// Checks that the texts of one call fit in memory once parsed. They count until the next call.
    fn make_room<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> CallResult<()> {
        let add =
            |(size, room), text: &str| (size + text.len(), room + json::footprint(text.as_bytes()));
        let (size, room) = texts.into_iter().fold((0, 0), add);
        self.gate.limits().check(Limit::ValueSize, size)?;
        self.gate.limits().check(Limit::Memory, room)?;
        Ok(self.in_transit.lock().set(room)?)
    }

    fn parse_within_room(&self, what: &str, text: &str) -> CallResult<Value> {
        let limits = self.gate.limits();
        json::parse_strict(text, limits.size(Limit::ValueDepth), usize::MAX).map_err(|refusal| {
            match refusal {
                Refusal::TooDeep => limits.exceeded(Limit::ValueDepth).into(),
                other => {
                    ApiError::invalid_call(format!("{what} is not valid JSON: {other}")).into()
                }
            }
        })
    }

    /// Reads JSON from the plugin into a type that refuses unknown keys.
    pub fn read<T: DeserializeOwned>(&self, what: &str, text: &str) -> CallResult<T> {
        let value = self.parse(what, text)?;
        Ok(serde_json::from_value(value)
            .map_err(|error| ApiError::invalid_call(format!("bad {what}: {error}")))?)
    }

    fn options<T: DeserializeOwned>(&self, text: &str) -> CallResult<T> {
        self.read("options", if text.is_empty() { "{}" } else { text })
    }
}

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoOptions {}
