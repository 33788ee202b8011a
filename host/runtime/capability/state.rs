//! What the capabilities work with during one call of an export.

use std::{any::Any, collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::Report;
use crate::{
    base::{
        deadline::Deadline,
        error::{ApiError, CallResult},
        format::json::{self, Refusal},
        limits::{Limit, Limits},
        share::Charge,
    },
    gate::PluginGate,
    plugin::{files::Tree, input::Secrets},
    release::ReleaseClient,
    runtime::cache::ReadCache,
};

/// What all the calls of one run share.
#[derive(Default)]
pub(crate) struct RunState {
    /// A controller's watched objects, if they may answer its reads.
    pub cache: Option<Arc<ReadCache>>,
    pub secrets: Secrets,
    pub force_conflicts: bool,
    pub files: Arc<Tree>,
    pub deadline: Deadline,
}

pub(crate) struct CallState {
    pub client: ReleaseClient,
    pub report: Arc<Report>,
    pub(super) run: Arc<RunState>,
    pub(super) handles: Handles,
    /// The arguments of the latest call.
    in_transit: Mutex<Charge>,
}

/// The options of a function that has none.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoOptions {}

impl CallState {
    pub fn new(client: ReleaseClient, run: Arc<RunState>) -> Self {
        let context = client.gate().context();
        Self {
            report: Arc::new(Report::new(
                context.reporter.clone(),
                context.limits.clone(),
            )),
            in_transit: Mutex::new(Charge::new(context.share.as_ref())),
            handles: Handles::default(),
            client,
            run,
        }
    }

    pub fn gate(&self) -> &PluginGate {
        self.client.gate()
    }

    pub fn limits(&self) -> &Limits {
        &self.gate().context().limits
    }

    pub(super) fn namespace(&self) -> &str {
        &self.gate().context().namespace
    }

    /// Reads JSON from the plugin.
    pub fn parse(&self, what: &str, text: &str) -> CallResult<Value> {
        self.make_room(&[text])?;
        self.parse_within_room(what, text)
    }

    /// The same for several texts of one call.
    pub(super) fn parse_all(
        &self,
        what: &str,
        texts: &[impl AsRef<str>],
    ) -> CallResult<Vec<Value>> {
        self.make_room(texts)?;
        texts
            .iter()
            .map(|text| self.parse_within_room(what, text.as_ref()))
            .collect()
    }

    /// Checks that the texts of one call fit in memory once parsed. They count until the next call.
    fn make_room(&self, texts: &[impl AsRef<str>]) -> CallResult<()> {
        let size = texts.iter().map(|text| text.as_ref().len()).sum();
        self.limits().check(Limit::ValueSize, size)?;
        let room = texts
            .iter()
            .map(|text| json::footprint(text.as_ref().as_bytes()))
            .sum();
        self.limits().check(Limit::Memory, room)?;
        Ok(self.in_transit.lock().set(room)?)
    }

    fn parse_within_room(&self, what: &str, text: &str) -> CallResult<Value> {
        let limits = self.limits();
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
        serde_json::from_value(self.parse(what, text)?)
            .map_err(|error| ApiError::invalid_call(format!("bad {what}: {error}")).into())
    }

    pub(super) fn options<T: DeserializeOwned>(&self, text: &str) -> CallResult<T> {
        self.read("options", if text.is_empty() { "{}" } else { text })
    }

    /// Refuses any option, so that one can be given a meaning later.
    pub(super) fn no_options(&self, text: &str) -> CallResult<()> {
        self.options::<NoOptions>(text).map(drop)
    }
}

/// What the plugin's resources stand for. They are numbered in the order made, so that a recording
/// can refer to them.
#[derive(Default)]
pub(super) struct Handles {
    held: HashMap<u32, Box<dyn Any + Send + Sync>>,
    made: u32,
}

impl Handles {
    pub fn insert(&mut self, value: impl Any + Send + Sync) -> u32 {
        self.made = self.made.wrapping_add(1);
        self.held.insert(self.made, Box::new(value));
        self.made
    }

    pub fn get<T: Any>(&self, handle: u32) -> Option<&T> {
        self.held.get(&handle)?.downcast_ref()
    }

    pub fn get_mut<T: Any>(&mut self, handle: u32) -> Option<&mut T> {
        self.held.get_mut(&handle)?.downcast_mut()
    }

    pub fn all<T: Any>(&self) -> impl Iterator<Item = &T> {
        self.held.values().filter_map(|value| value.downcast_ref())
    }

    pub fn remove(&mut self, handle: u32) {
        self.held.remove(&handle);
    }
}
