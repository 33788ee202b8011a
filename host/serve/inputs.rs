//! Notices when a ConfigMap or Secret that a run took input from has changed.

use futures::{StreamExt, future};
use serde_json::Value;

use super::status::StatusWriter;
use crate::{
    action::automation::resource::InputSource,
    base::{
        error::{CallResult, Error},
        format::digest,
    },
    gate::{HostGate, WatchEvent},
    k8s::Request,
};

/// What a run found in its sources of input.
#[derive(Clone)]
pub(super) struct InputsRead {
    /// The tenant's own, so that the server watches nothing that the tenant may not.
    gate: HostGate,
    /// Each with the digest of its value.
    sources: Vec<(InputSource, Option<String>)>,
}

impl InputsRead {
    pub fn new(gate: &HostGate, sources: &[InputSource], values: &[Option<Vec<u8>>]) -> Self {
        let digests = values.iter().map(|value| value.as_ref().map(digest::hex));
        Self {
            gate: gate.clone(),
            sources: sources.iter().cloned().zip(digests).collect(),
        }
    }

    /// Ends when any value is no longer the one that was read.
    pub async fn changed(&self, status: &StatusWriter) {
        let mut watches = Vec::new();
        for (source, digest) in &self.sources {
            watches.push(Box::pin(async move {
                if let Err(fault) = self.watch(source, digest.as_deref()).await {
                    let cause = Error::from(fault);
                    let text = format!("a change will not start a run: {}", cause.message());
                    status.announce("InputNotWatched", &text, true).await;
                    future::pending().await
                }
            }));
        }
        if watches.is_empty() {
            return future::pending().await;
        }
        future::select_all(watches).await;
    }

    async fn watch(&self, source: &InputSource, read: Option<&str>) -> CallResult<()> {
        let request = Request::watch(source.kind.target(&source.name));
        let mut events = self.gate.watch(request)?;
        while let Some(event) = events.next().await {
            let object = match event {
                WatchEvent::State(objects) => objects.into_iter().next(),
                WatchEvent::Changed(object) => Some(object),
                WatchEvent::Deleted(_) => None,
                WatchEvent::Unserved | WatchEvent::Trouble(_) => continue,
                WatchEvent::Failed(fault) => return Err(fault),
            };
            let object = object.map_or(Value::Null, |object| object.json.parse());
            let value = source.kind.value_in(&object, &source.key);
            if value.map(digest::hex).as_deref() != read {
                return Ok(());
            }
        }
        future::pending().await
    }
}
