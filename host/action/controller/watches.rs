//! What a controller watches, and how an object stands for a key.

use std::{collections::HashMap, time::Duration};

use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll},
};
use serde::Deserialize;
use serde_json::Value;

use super::references::References;
use crate::{
    base::{
        error::{Error, Result},
        format::units::Span,
    },
    gate::{PluginGate, WatchEvent},
    k8s::{
        Key, Object, Request, Target,
        access::{Action, SecretVerb},
        names,
    },
    runtime::{cache::ReadCache, capability::Source},
};

const DEFAULT_RESYNC: Duration = Duration::from_secs(600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Declaration {
    watches: Vec<serde_json::Map<String, Value>>,
    resync: Option<Span>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Map {
    #[serde(rename = "self")]
    Itself,
    Owner,
    SameName,
    All,
    /// With the JSON pointer at which the object of a key names the watched one.
    Reference(String),
}

pub(super) struct Watches {
    pub events: SelectAll<BoxStream<'static, (usize, WatchEvent)>>,
    pub targets: Vec<Target>,
    maps: Vec<Map>,
    /// By watch.
    references: HashMap<usize, References>,
    /// The watch whose objects are the keys.
    pub primary: usize,
    /// The request of that watch.
    pub keys: Request,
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
            let map = serde_json::from_value(map).map_err(bad)?;
            if let Map::Reference(pointer) = &map
                && !pointer.starts_with('/')
            {
                return Err(Error::failed(format!(
                    "a watch's reference {pointer:?} is not a JSON pointer such as /spec/configMap"
                )));
            }
            maps.push(map);
            let mut request = serde_json::from_value::<Source>(watch.into())
                .map_err(bad)?
                .request();
            if request.target.is_secret() {
                request = request
                    .under(Action::Secret(SecretVerb::Metadata))
                    .metadata_only();
            }
            requests.push(request);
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
        let keys = requests[primary].clone();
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
        let mut references = HashMap::new();
        for (index, map) in maps.iter().enumerate() {
            if let Map::Reference(pointer) = map {
                references.insert(index, References::at(pointer));
            }
        }
        Ok(Self {
            keys,
            references,
            events,
            targets,
            maps,
            primary,
            resync: resync.map_or(DEFAULT_RESYNC, |span| span.0.max(Duration::from_secs(1))),
        })
    }

    /// Keeps the indexes of references up with a change.
    pub fn index(&mut self, watch: usize, old: Option<&Object>, new: Option<&Object>) {
        if watch != self.primary || self.references.is_empty() {
            return;
        }
        let Some(key) = new.or(old).map(Object::key) else {
            return;
        };
        let [old, new] =
            [old, new].map(|object| object.map_or(Value::Null, |one| one.json.parse()));
        for references in self.references.values_mut() {
            references.update(&key, &old, &new);
        }
    }

    pub fn maps_to_all(&self, watch: usize) -> bool {
        self.maps[watch] == Map::All
    }

    /// For a watch that does not map to all keys.
    pub fn keys_of(&self, watch: usize, object: &Object) -> Vec<Key> {
        if let Some(references) = self.references.get(&watch) {
            return references.keys_of(&object.key());
        }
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
