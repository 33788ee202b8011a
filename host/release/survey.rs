//! Finds out, by one list for many of a kind, which objects of a batch exist and which need no write.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{Release, batch::Item, client::PriorState, receipts::Receipts};
use crate::{
    base::{
        error::{CallResult, optional},
        format::json::{self, Fields},
    },
    gate::ReleaseScope,
    k8s::{Identity, Op, PART_OF, Request, Selectors, Target, unchanged},
};

/// With fewer objects of a kind, reading each is as cheap as a list.
pub(super) const WORTH_A_LIST: usize = 8;
/// How many whole objects one request lists.
const PAGE: u32 = 500;

/// The items of one kind in one namespace.
struct Collection<'a> {
    target: Target,
    items: Vec<&'a mut Item>,
}

/// Leaves out those of a kind of which there are too few.
fn worth_listing(items: Vec<&mut Item>) -> Vec<Collection<'_>> {
    let mut collections = BTreeMap::<Identity, Collection<'_>>::new();
    for item in items {
        let target = Target {
            name: None,
            ..item.request.target.clone()
        };
        let collection = collections.entry(target.identity()).or_insert(Collection {
            target,
            items: Vec::new(),
        });
        collection.items.push(item);
    }
    collections
        .into_values()
        .filter(|collection| collection.items.len() >= WORTH_A_LIST)
        .collect()
}

fn by_name(objects: Vec<Value>) -> HashMap<String, Value> {
    objects
        .into_iter()
        .map(|object| (object.meta("name").into(), object))
        .collect()
}

impl Release {
    fn member_selector(&self) -> String {
        format!("{PART_OF}={}", self.id)
    }

    /// Reads the metadata of the objects that an earlier run may have made.
    pub(super) async fn survey(&self, items: &mut [Item]) -> CallResult<()> {
        let mut expected = Vec::new();
        for item in items {
            if self.expects(&item.request.target) {
                item.prior = PriorState::Unknown;
                expected.push(item);
            }
        }
        let selector = self.member_selector();
        for Collection { target, items } in worth_listing(expected) {
            let mut listed = match self.host.list_metadata(target, &selector).await {
                Err(fault) if fault.is_rbac() => continue,
                listed => by_name(listed?),
            };
            for item in items {
                let found = listed.remove(item.name());
                item.prior = found.map_or(PriorState::Absent, PriorState::Present);
            }
        }
        Ok(())
    }

    /// Marks the members that an apply would leave as they are. A receipt proves that from the
    /// metadata. Without one, as on a new machine or in a preview, it takes the whole object.
    pub(super) async fn mark_unchanged(
        &self,
        items: &mut [Item],
        receipts: &Receipts,
    ) -> CallResult<()> {
        let manager = &self.host.context().field_manager;
        let mut in_doubt = Vec::new();
        for item in items {
            let PriorState::Present(live) = &item.prior else {
                continue;
            };
            if !self.owns(live) {
                continue;
            }
            let sent = item.request.body();
            let receipt = receipts.get(&item.hash);
            if receipt.is_some_and(|receipt| receipt.still_holds(sent, live, manager)) {
                item.is_unchanged = true;
            } else if json::contains(&live["metadata"], &sent["metadata"])
                && !item.request.target.is_secret()
            {
                in_doubt.push(item);
            }
        }
        for collection in worth_listing(in_doubt) {
            self.compare(collection).await?;
        }
        Ok(())
    }

    async fn compare(&self, collection: Collection<'_>) -> CallResult<()> {
        let op = Op::list(Selectors::labels(&self.member_selector()), PAGE);
        let list = Request::new(op, collection.target);
        let mut listed = match optional(self.host.list_all(list, |object| object).await) {
            Err(fault) if fault.is_rbac() => return Ok(()),
            listed => by_name(listed?.unwrap_or_default()),
        };
        let manager = &self.host.context().field_manager;
        for item in collection.items {
            let Some(live) = listed.remove(item.name()) else {
                continue;
            };
            let mut sent = item.request.body().clone();
            *sent.child("metadata").child("labels").child(PART_OF) = self.id.as_str().into();
            if self.owns(&live) && unchanged::is_applied(sent, &live, manager) {
                item.prior = PriorState::Present(live);
                item.is_unchanged = true;
            }
        }
        Ok(())
    }
}
