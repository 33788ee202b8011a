//! What a controller watches, and how an object stands for a key.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Cache;
use crate::{
    capability::Source,
    error::{Error, Result},
    gate::{Gate, Key, Object, Request, Seen, Target},
    limits::Limit,
    text::{names, units::Span},
};

const DEFAULT_RESYNC: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declaration {
    watches: Vec<serde_json::Map<String, Value>>,
    resync: Option<Span>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Map {
    #[serde(rename = "self")]
    Itself,
    Owner,
    SameName,
}

pub(super) struct Watches {
    pub events: SelectAll<BoxStream<'static, (usize, Seen)>>,
    pub targets: Vec<Target>,
    maps: Vec<Map>,
    /// The watch whose objects are the keys.
    pub primary: usize,
    pub resync: Duration,
}

impl Watches {
    pub async fn open(
        declared: Value,
        gate: &Gate,
        cache: &Cache,
        patience: Duration,
    ) -> Result<Self> {
        let bad = |error: serde_json::Error| {
            Error::failed(format!("the plugin's watches are malformed: {error}"))
        };
        let Declaration { watches, resync } = serde_json::from_value(declared).map_err(bad)?;
        let (mut maps, mut requests) = (Vec::new(), Vec::new());
        for mut watch in watches {
            maps.push(
                serde_json::from_value(watch.remove("map").unwrap_or_default()).map_err(bad)?,
            );
            requests.push(
                serde_json::from_value::<Source>(watch.into())
                    .map_err(bad)?
                    .request(),
            );
        }
        let primaries: Vec<_> = (0..maps.len())
            .filter(|index| maps[*index] == Map::Itself)
            .collect();
        let [primary] = primaries[..] else {
            return Err(Error::failed(
                "exactly one of the plugin's watches must map to `self`",
            ));
        };
        gate.limits().check(Limit::Watches, requests.len())?;
        requests
            .iter()
            .try_for_each(|request| gate.check(request, None))?;

        let (mut events, mut targets) = (SelectAll::new(), Vec::new());
        for (index, request) in requests.into_iter().enumerate() {
            let (request, _) = gate
                .admit(Request {
                    patience,
                    ..request
                })
                .await?;
            cache.add(&request);
            targets.push(request.target.clone());
            events.push(
                gate.watch(Request {
                    patience: Duration::ZERO,
                    ..request
                })?
                .map(move |seen| (index, seen))
                .boxed(),
            );
        }
        Ok(Self {
            events,
            targets,
            maps,
            primary,
            resync: resync.map_or(DEFAULT_RESYNC, |span| span.0.max(Duration::from_secs(1))),
        })
    }

    pub fn keys_of(&self, watch: usize, object: &Object) -> Vec<Key> {
        let (primary, (namespace, name)) = (&self.targets[self.primary], object.key());
        let is_namespaced = primary.namespace.is_some() || primary.all_namespaces;
        let namespace = namespace
            .or(primary.namespace.clone())
            .filter(|_| is_namespaced);
        if self.maps[watch] != Map::Owner {
            return vec![(namespace, name)];
        }
        let owners = object.owners().iter().filter(|owner| {
            owner.kind == primary.kind && names::group_of(&owner.api_version) == primary.group()
        });
        owners
            .map(|owner| (namespace.clone(), owner.name.clone()))
            .collect()
    }

    pub fn target(&self, (namespace, name): &Key) -> Target {
        let primary = &self.targets[self.primary];
        Target::kind(&primary.api_version, &primary.kind, namespace.as_deref()).named(name)
    }

    pub fn key_json(&self, key: &Key) -> Value {
        json!(self.target(key))
    }
}
