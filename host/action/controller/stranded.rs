//! Says which finalizers a controller leaves behind, since nothing else will take them off.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    base::{
        error::CallResult,
        format::json::Fields,
        progress::Event,
        text::{count, first_few},
    },
    gate::{Page, PluginGate},
    k8s::{Op, Request, Target, managed_fields},
};

const PAGE: u32 = 500;
const MOST_NAMED: usize = 3;

/// `watch` is that of the keys. If they cannot be read, it says nothing.
pub(super) async fn report(gate: &PluginGate, watch: &Request) {
    let context = gate.context();
    let mut holders = BTreeMap::<String, Vec<String>>::new();
    for object in read_metadata(&gate.fresh(), watch)
        .await
        .unwrap_or_default()
    {
        let holder = Target {
            kind: watch.target.kind.clone(),
            ..Target::of(&object)
        };
        for finalizer in finalizers_of(&context.field_manager, &object) {
            holders
                .entry(finalizer.into())
                .or_default()
                .push(holder.to_string());
        }
    }
    for (finalizer, holders) in holders {
        context.reporter.emit(Event::Stranded(format!(
            "the finalizer {finalizer} stays on {}: {}; \
             deleting one hangs until the controller runs again, or someone takes the finalizer off",
            count(holders.len(), "object"),
            first_few(&holders, MOST_NAMED)
        )));
    }
}

/// The cache has no `managedFields`, so the watched objects are read again, under the same grant.
async fn read_metadata(gate: &PluginGate, watch: &Request) -> CallResult<Vec<Value>> {
    let mut read = watch.read().metadata_only();
    let (Op::Watch { selectors }, None) = (&watch.op, &watch.target.name) else {
        return Ok(Vec::from_iter(gate.find(read).await?));
    };
    let mut objects = Vec::new();
    let mut from = None;
    loop {
        read.op = Op::List {
            selectors: selectors.clone(),
            limit: PAGE,
            from,
        };
        let page = Page::of(gate.send(read.clone()).await?.object, &read.target);
        objects.extend(page.items);
        from = page.next;
        if from.is_none() {
            return Ok(objects);
        }
    }
}

/// The finalizers that this field manager put on an object.
fn finalizers_of<'a>(manager: &str, object: &'a Value) -> Vec<&'a str> {
    let mut own = Vec::new();
    for finalizer in object["metadata"].items("finalizers") {
        let is_own = managed_fields::entries(object).any(|entry| {
            let held = &entry.fields()["f:metadata"]["f:finalizers"];
            entry.manager() == manager && held.get(format!("v:{finalizer}")).is_some()
        });
        own.extend(finalizer.as_str().filter(|_| is_own));
    }
    own
}
