//! Applies many objects at once, and skips a write only where it provably would change nothing.

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map::Entry},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Release, Writer, writer::Belief};
use crate::{
    disk_cache::DiskCache,
    error::{ApiError, CallResult},
    gate::{Identity, PART_OF, Request, Resource, Target},
    text::{
        digest,
        json::{self, Fields},
    },
};

/// The server's CPU is the limit from 8 on; more hides the latency of a distant one.
const CONCURRENCY: usize = 16;
/// With fewer objects of a kind, reading each is as cheap as a list.
const WORTH_A_LIST: usize = 8;
const RETURNED: [&str; 5] = ["name", "namespace", "uid", "resourceVersion", "generation"];

/// What an apply sent, and what the server answered. The key is a hash of what was sent.
#[derive(Serialize, Deserialize, PartialEq)]
struct Receipt {
    uid: String,
    version: String,
    generation: Option<u64>,
    /// A hash of the set of fields that we own. A later apply, of which there is no receipt, may have added a label.
    owned: String,
}

impl Receipt {
    fn of(object: &Value, manager: &str) -> Self {
        let (uid, version) = (
            object.meta("uid").into(),
            object.meta("resourceVersion").into(),
        );
        let ours = object["metadata"]
            .items("managedFields")
            .iter()
            .filter(|entry| entry["manager"] == manager);
        let owned = digest::hex(
            ours.map(|entry| entry["fieldsV1"].to_string())
                .collect::<String>(),
        );
        Self {
            uid,
            version,
            generation: object["metadata"]["generation"].as_u64(),
            owned,
        }
    }

    /// A status write moves the version but not the generation, which does not follow metadata.
    fn still_holds(&self, sent: &Value, live: &Value, manager: &str) -> bool {
        let now = Self::of(live, manager);
        let same_spec = now.generation.is_some()
            && now.generation == self.generation
            && now.owned == self.owned;
        now.uid == self.uid
            && live.meta("deletionTimestamp").is_empty()
            && (now.version == self.version
                || (same_spec && json::contains(&live["metadata"], &sent["metadata"])))
    }
}

struct Item {
    index: usize,
    request: Request,
    resource: Option<Resource>,
}

impl Writer<'_> {
    pub async fn apply_all(
        &self,
        requests: Vec<Request>,
        receipts: &DiskCache,
    ) -> CallResult<Vec<Value>> {
        let items = self.admit_all(requests).await?;
        if items.is_empty() {
            return Ok(Vec::new());
        }
        let mut beliefs = HashMap::new();
        let mut cache_key = None;
        if let Some(release) = self.release {
            release
                .widen(
                    &items
                        .iter()
                        .map(|item| (&item.request.target, item.resource.as_ref()))
                        .collect::<Vec<_>>(),
                )
                .await?;
            if self.gate.pretence().is_none() {
                beliefs = release.survey(&items).await?;
                let batch = items.first().map(|item| item.request.target.identity());
                cache_key = Some(digest::hex(format!(
                    "{} {} {} {batch:?}",
                    self.gate.server().await?.0,
                    release.id,
                    self.gate.field_manager()
                )));
            }
        }
        let stored = cache_key
            .as_ref()
            .filter(|_| !beliefs.is_empty())
            .and_then(|key| receipts.read(key));
        let known: HashMap<String, Receipt> = stored
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();

        let is_foundation = |item: &Item| {
            matches!(
                item.request.target.kind.as_str(),
                "Namespace" | "CustomResourceDefinition"
            )
        };
        let (first, rest): (Vec<_>, Vec<_>) = items.into_iter().partition(is_foundation);
        let mut applied = Vec::new();
        for stage in [first, rest] {
            let writes: Vec<_> = stage
                .into_iter()
                .map(|item| (beliefs.remove(&item.request.target.identity()), item))
                .collect();
            let writes =
                stream::iter(writes).map(|(belief, item)| self.apply_item(item, belief, &known));
            applied.extend(
                writes
                    .buffer_unordered(CONCURRENCY)
                    .try_collect::<Vec<_>>()
                    .await?,
            );
        }
        applied.sort_by_key(|(index, ..)| *index);

        let (fresh, objects): (HashMap<_, _>, _) = applied
            .into_iter()
            .map(|(_, receipt, object)| (receipt, object))
            .unzip();
        if let Some(key) = cache_key.filter(|_| fresh.len() >= WORTH_A_LIST && fresh != known) {
            receipts.write(&key, &serde_json::to_vec(&fresh).unwrap_or_default());
        }
        Ok(objects)
    }

    /// Authorises every object before any is written. A kind that the batch itself defines takes its scope from there.
    async fn admit_all(&self, requests: Vec<Request>) -> CallResult<Vec<Item>> {
        let requests: Vec<_> = requests
            .into_iter()
            .map(|request| self.without_own_label(request).metadata_only())
            .collect();
        requests
            .iter()
            .try_for_each(|request| self.gate.check(request, None))?;
        self.gate.count_objects(requests.len())?;
        let mut resources = HashMap::new();
        for request in &requests {
            let target = &request.target;
            if let Entry::Vacant(entry) = resources.entry((&target.api_version, &target.kind)) {
                self.enter(request).await?;
                let defined = requests.iter().find_map(|other| {
                    Resource::defined_by(other.op.body()?, target.group(), &target.kind)
                });
                let patience = if defined.is_some() {
                    Duration::ZERO
                } else {
                    request.patience
                };
                entry.insert(self.gate.resolve(target, patience).await?.or(defined));
            }
        }
        let resources: Vec<_> = requests
            .iter()
            .map(|request| resources[&(&request.target.api_version, &request.target.kind)].clone())
            .collect();
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        for (index, (request, resource)) in requests.into_iter().zip(resources).enumerate() {
            let request = self.gate.settle(request, resource.as_ref())?;
            if !seen.insert(request.target.identity()) {
                return Err(ApiError::invalid_call(format!(
                    "the batch holds {} twice",
                    request.target
                ))
                .into());
            }
            let owners = request.op.body().map_or(&[][..], |object| {
                object["metadata"].items("ownerReferences")
            });
            if !owners.is_empty()
                && let Some(existing) = self.gate.find(request.read().metadata_only()).await?
            {
                self.check_new_owners(&request, &existing)?;
            }
            items.push(Item {
                index,
                request,
                resource,
            });
        }
        Ok(items)
    }

    async fn apply_item(
        &self,
        item: Item,
        belief: Option<Belief>,
        known: &HashMap<String, Receipt>,
    ) -> CallResult<(usize, (String, Receipt), Value)> {
        let Item {
            index,
            request,
            resource,
        } = item;
        let (sent, target) = (
            request.op.body().unwrap_or(&Value::Null),
            request.target.clone(),
        );
        let (hash, manager) = (digest::hex(sent.to_string()), self.gate.field_manager());
        let object = match belief.unwrap_or(Belief::Absent) {
            Belief::Present(live)
                if self.owns(&live)
                    && known
                        .get(&hash)
                        .is_some_and(|receipt| receipt.still_holds(sent, &live, manager)) =>
            {
                self.gate
                    .pass_locally(&request, resource.as_ref(), "unchanged")?;
                live
            }
            belief => self.apply_believing(request, belief).await?.object,
        };
        let outline = json::outline(&target.api_version, &target.kind, &object, &RETURNED);
        Ok((index, (hash, Receipt::of(&object, manager)), outline))
    }
}

impl Release {
    /// What is known of those objects that an earlier run may have made. One list tells it for many of a kind.
    async fn survey(&self, items: &[Item]) -> CallResult<HashMap<Identity, Belief>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for target in items
            .iter()
            .map(|item| &item.request.target)
            .filter(|target| self.expects(target))
        {
            groups
                .entry((
                    &target.api_version,
                    &target.kind,
                    target.namespace.as_deref(),
                ))
                .or_default()
                .push(target);
        }
        let (mut beliefs, members) = (HashMap::new(), format!("{PART_OF}={}", self.id));
        for ((api_version, kind, namespace), targets) in groups {
            let collection = Target::kind(api_version, kind, namespace);
            if targets.len() >= WORTH_A_LIST {
                match self.host.list_metadata(collection.clone(), &members).await {
                    Err(fault) if fault.is_rbac() => {}
                    listed => {
                        let identity = |object: &Value| {
                            collection.clone().named(object.meta("name")).identity()
                        };
                        beliefs.extend(
                            listed?
                                .into_iter()
                                .map(|object| (identity(&object), Belief::Present(object))),
                        );
                        continue;
                    }
                }
            }
            beliefs.extend(
                targets
                    .into_iter()
                    .map(|target| (target.identity(), Belief::Unknown)),
            );
        }
        Ok(beliefs)
    }
}
