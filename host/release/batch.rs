//! Applies many objects at once, and skips a write only where it provably would change nothing.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use serde_json::Value;

use super::{
    Release, ReleaseClient,
    client::PriorState,
    receipts::{Receipt, Receipts},
    stages::Stages,
    survey::WORTH_A_LIST,
};
use crate::{
    base::{
        concurrent,
        error::{ApiError, CallResult},
        format::{digest, json},
    },
    gate::Entered,
    k8s::{Request, Resource, Target},
};

/// The metadata that the plugin gets back.
const RETURNED: [&str; 5] = ["name", "namespace", "uid", "resourceVersion", "generation"];

/// One object of a batch, once it has been authorised.
pub(super) struct Item {
    /// Its place in what the plugin sent.
    index: usize,
    pub request: Request,
    /// Of what is sent.
    pub hash: String,
    resource: Option<Resource>,
    pub prior: PriorState,
    /// Whether the apply is proven to change nothing.
    pub is_unchanged: bool,
}

impl Item {
    pub fn name(&self) -> &str {
        self.request.target.name.as_deref().unwrap_or_default()
    }
}

struct Done {
    index: usize,
    /// Of what was sent.
    hash: String,
    receipt: Receipt,
    outline: Value,
}

impl ReleaseClient {
    /// Gives an outline of each object, in the order sent.
    pub async fn apply_all(&self, requests: Vec<Request>) -> CallResult<Vec<Value>> {
        self.apply_surveyed(requests, None).await
    }

    /// The same, where the caller may know what is in the place of each object.
    pub(super) async fn apply_surveyed(
        &self,
        requests: Vec<Request>,
        priors: Option<Vec<PriorState>>,
    ) -> CallResult<Vec<Value>> {
        let requests: Vec<_> = requests
            .into_iter()
            .map(|request| self.prepare(request).metadata_only())
            .collect();
        let entered = self.gate().enter_all(&requests).await?;
        let mut items = admit_all(entered, requests).await?;

        let mut receipts_key = None;
        if let (Some(release), Some(first)) = (&self.release, items.first()) {
            receipts_key = Some(release.receipts_key(&first.request.target).await?);
            let objects: Vec<_> = items
                .iter()
                .map(|item| (&item.request.target, item.resource.as_ref()))
                .collect();
            release.widen(&objects).await?;
            match priors {
                Some(priors) => {
                    for (item, prior) in items.iter_mut().zip(priors) {
                        item.prior = prior;
                    }
                }
                None => release.survey(&mut items).await?,
            }
            for item in &items {
                release.note_autoscaler(item.request.body());
            }
        }
        let stored = receipts_key
            .as_ref()
            .and_then(|key| self.receipts.read(key));
        let known: Receipts = stored
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        if let Some(release) = &self.release {
            release.mark_unchanged(&mut items, &known).await?;
        }

        let mut stages = Stages::of(items);
        let mut done = Vec::new();
        while let Some(stage) = stages.next(entered).await? {
            // Boxed on first use, as a batch may have thousands that wait their turn.
            let writes = stage
                .into_iter()
                .map(|item| async move { Box::pin(self.apply_item(entered, item)).await });
            done.extend(concurrent::all(writes.collect()).await?);
        }

        done.sort_by_key(|done| done.index);
        let mut receipts = Receipts::new();
        let mut outlines = Vec::new();
        for done in done {
            receipts.insert(done.hash, done.receipt);
            outlines.push(done.outline);
        }
        if let Some(key) = receipts_key
            && receipts.len() >= WORTH_A_LIST
            && receipts != known
        {
            self.receipts
                .write(&key, &serde_json::to_vec(&receipts).unwrap_or_default());
        }
        Ok(outlines)
    }

    async fn apply_item(&self, entered: Entered<'_>, item: Item) -> CallResult<Done> {
        let Item {
            index,
            request,
            hash,
            resource,
            prior,
            is_unchanged,
        } = item;
        let target = request.target.clone();
        let manager = &entered.context().field_manager;
        let object = match prior {
            PriorState::Present(live) if is_unchanged => {
                entered.skip_unchanged(&request, resource.as_ref())?;
                entered.note_unchanged(&target, &live);
                if let Some(release) = &self.release {
                    release.note_result(&request, &live, false);
                }
                live
            }
            prior => self.apply_from(entered, request, prior).await?.object,
        };
        Ok(Done {
            index,
            hash,
            receipt: Receipt::of(&object, manager),
            outline: json::outline(&target.api_version, &target.kind, &object, &RETURNED),
        })
    }
}

/// Authorises every object before any is written.
async fn admit_all(entered: Entered<'_>, requests: Vec<Request>) -> CallResult<Vec<Item>> {
    let mut resources = HashMap::new();
    for request in &requests {
        let target = &request.target;
        let kind = (target.api_version.clone(), target.kind.clone());
        if resources.contains_key(&kind) {
            continue;
        }
        // A kind that the batch itself defines takes its scope from there.
        let defined = requests
            .iter()
            .find_map(|other| Resource::defined_by(other.body(), target.group(), &target.kind));
        let patience = if defined.is_some() {
            Duration::ZERO
        } else {
            request.patience
        };
        resources.insert(kind, entered.resolve(target, patience).await?.or(defined));
    }
    let mut items = Vec::new();
    let mut seen = HashSet::new();
    for (index, request) in requests.into_iter().enumerate() {
        let kind = (
            request.target.api_version.clone(),
            request.target.kind.clone(),
        );
        let resource = resources.get(&kind).cloned().flatten();
        let request = entered.admit_as(request, resource.as_ref())?;
        if !seen.insert(request.target.identity()) {
            return Err(ApiError::invalid_call(format!(
                "the batch holds {} twice",
                request.target
            ))
            .into());
        }

        items.push(Item {
            index,
            hash: digest::hex(request.body().to_string()),
            request,
            resource,
            prior: PriorState::Absent,
            is_unchanged: false,
        });
    }
    let admitted: Vec<&Request> = items.iter().map(|item| &item.request).collect();
    entered.check_batch(&admitted).await?;
    Ok(items)
}

impl Release {
    /// A batch is known by its cluster, its release and its first object.
    async fn receipts_key(&self, first: &Target) -> CallResult<String> {
        let address = self.host.address().await?;
        let manager = &self.host.context().field_manager;
        Ok(digest::hex(format!(
            "{address} {} {manager} {:?}",
            self.id,
            first.identity()
        )))
    }
}
