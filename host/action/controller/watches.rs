//! What a controller watches, and how an object stands for a key.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    base::{
        error::{Error, Result},
        format::units::Span,
    },
    gate::{PluginGate, WatchEvent},
    k8s::{Key, Object, Request, Target, names},
    runtime::{cache::ReadCache, capability::Source},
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
    pub events: SelectAll<BoxStream<'static, (usize, WatchEvent)>>,
    pub targets: Vec<Target>,
    maps: Vec<Map>,
    /// The watch whose objects are the keys.
    pub primary: usize,
    pub resync: Duration,
}

/// What `watches` gave, once it is known to be well formed.
struct Declared {
    requests: Vec<Request>,
    maps: Vec<Map>,
    primary: usize,
    resync: Option<Span>,
}

impl Declared {
    fn parse(declared: Value) -> Result<Self> {
        let bad = |error: serde_json::Error| {
            Error::failed("the plugin's watches are malformed").because(error)
        };
        let Declaration { watches, resync } = serde_json::from_value(declared).map_err(bad)?;
        let mut maps = Vec::new();
        let mut requests = Vec::new();
        for mut watch in watches {
            let map = watch.remove("map").unwrap_or_default();
            maps.push(serde_json::from_value(map).map_err(bad)?);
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
        Ok(Self {
            requests,
            maps,
            primary,
            resync,
        })
    }
}

/// Fails where a run would: if the watches are malformed, or not permitted. It opens none.
pub(crate) async fn check(declared: Value, gate: &PluginGate) -> Result<()> {
    let requests = Declared::parse(declared)?.requests;
    let entered = gate.enter_all(&requests).await?;
    for request in requests {
        entered.admit(request).await?;
    }
    Ok(())
}

impl Watches {
    pub async fn open(
        declared: Value,
        gate: &PluginGate,
        cache: &ReadCache,
        patience: Duration,
    ) -> Result<Self> {
        let Declared {
            requests,
            maps,
            primary,
            resync,
        } = Declared::parse(declared)?;
        let entered = gate.enter_all(&requests).await?;
        let mut events = SelectAll::new();
        let mut targets = Vec::new();
        for (index, request) in requests.into_iter().enumerate() {
            let (request, _) = entered
                .admit(Request {
                    patience,
                    ..request
                })
                .await?;
            cache.add(&request);
            targets.push(request.target.clone());
            let watch = entered.watch(Request {
                patience: Duration::ZERO,
                ..request
            })?;
            events.push(watch.map(move |event| (index, event)).boxed());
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
        let primary = &self.targets[self.primary];
        let (namespace, name) = object.key();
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
}
