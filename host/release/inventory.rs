//! The members that a release has applied, each with the names of its applied fields. By this
//! `host status` tells what is missing or changed. Nothing is ever deleted by it.
//!
//! It holds no field's value. It is stored compressed beside the record, in what room that leaves.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::{Read, Write},
    sync::Arc,
};

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::k8s::{Identity, Request, Target, drift, managed_fields};

const FORMAT: u64 = 1;
/// Whoever can edit the record can store anything in it.
const MOST_UNPACKED_BYTES: u64 = 32 << 20;
const MOST_MEMBERS: usize = 500_000;
/// Longer than any API version, kind and namespace together.
const LONGEST_PLACE: usize = 512;

#[derive(Default)]
pub(crate) struct Inventory {
    members: BTreeMap<Identity, Listed>,
    /// Most members have the same fields as many others, so each set is kept once.
    field_sets: HashSet<Arc<str>>,
    /// The server's time of the latest apply.
    as_of: String,
}

/// One member.
pub(crate) struct Listed {
    pub target: Target,
    /// A set of fields, as JSON. `None` where there was no room for it.
    fields: Option<Arc<str>>,
}

/// The stored form.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    format_version: u64,
    as_of: String,
    /// The most used first. The end of the list may be cut off.
    field_sets: Vec<String>,
    collections: Vec<Collection>,
}

/// The members of one kind in one namespace.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Collection {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    names: Vec<String>,
    /// For each name, its index in the document's `field_sets`.
    field_sets: Vec<Option<usize>>,
}

impl Listed {
    /// What others have changed in the member. `None` if that cannot be told.
    pub fn changes(
        &self,
        live: &Value,
        is_ours: impl Fn(&str) -> bool,
    ) -> Option<Vec<drift::Change>> {
        let applied = serde_json::from_str(self.fields.as_ref()?).ok()?;
        Some(drift::changes(&applied, live, is_ours))
    }
}

impl Inventory {
    pub fn members(&self) -> impl Iterator<Item = &Listed> {
        self.members.values()
    }

    pub fn get(&self, target: &Target) -> Option<&Listed> {
        self.members.get(&target.identity())
    }

    /// Whether a write with this stamp of the server came after all that is listed.
    pub fn predates(&self, time: &str) -> bool {
        self.as_of.as_str() < time
    }

    /// Lists a member, with the server's answer to its apply.
    pub(super) fn add(&mut self, apply: &Request, answer: &Value, manager: &str) {
        // The cluster itself deletes such a Job, as its author wanted.
        if apply.body()["spec"]["ttlSecondsAfterFinished"].is_number() {
            return;
        }
        for entry in managed_fields::entries(answer) {
            if entry.manager() == manager && self.predates(entry.time()) {
                self.as_of = entry.time().into();
            }
        }
        let fields: Arc<str> = drift::applied_fields(apply.body(), answer, manager)
            .to_string()
            .into();
        let fields = self.field_sets.get(&fields).cloned().unwrap_or(fields);
        self.field_sets.insert(fields.clone());
        let listed = Listed {
            target: apply.target.clone(),
            fields: Some(fields),
        };
        self.members.insert(apply.target.identity(), listed);
    }

    /// Adds the members of an earlier inventory that this one does not list.
    pub(super) fn fill_from(&mut self, earlier: Self) {
        if self.predates(&earlier.as_of) {
            self.as_of = earlier.as_of;
        }
        for (identity, listed) in earlier.members {
            self.members.entry(identity).or_insert(listed);
        }
    }

    pub(super) fn remove(&mut self, deleted: &HashSet<Identity>) {
        self.members
            .retain(|identity, _| !deleted.contains(identity));
    }

    /// At most `room` bytes. The rarest sets of fields give way first. `None` if not even the names
    /// fit.
    pub(super) fn pack(&self, room: usize) -> Option<Vec<u8>> {
        let mut document = self.to_document();
        loop {
            let text = serde_json::to_vec(&document).ok()?;
            if text.len() as u64 <= MOST_UNPACKED_BYTES {
                let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
                encoder.write_all(&text).ok()?;
                let packed = encoder.finish().ok()?;
                if packed.len() <= room {
                    return Some(packed);
                }
            }
            if document.field_sets.is_empty() {
                return None;
            }
            let kept = document.field_sets.len() / 4;
            document.field_sets.truncate(kept);
            for collection in &mut document.collections {
                for index in &mut collection.field_sets {
                    *index = index.filter(|index| *index < kept);
                }
            }
        }
    }

    /// `None` if it is damaged, or of a later format.
    pub(super) fn unpack(packed: &[u8]) -> Option<Self> {
        let mut text = Vec::new();
        let mut decoder = GzDecoder::new(packed).take(MOST_UNPACKED_BYTES);
        decoder.read_to_end(&mut text).ok()?;
        let document: Document = serde_json::from_slice(&text).ok()?;
        if document.format_version != FORMAT {
            return None;
        }
        let sets: Vec<Arc<str>> = document.field_sets.into_iter().map(Into::into).collect();
        let mut members = BTreeMap::new();
        for collection in document.collections {
            let namespace = collection.namespace.as_deref();
            let place = Target::kind(&collection.api_version, &collection.kind, namespace);
            let length = place.api_version.len() + place.kind.len() + namespace.map_or(0, str::len);
            if length > LONGEST_PLACE || members.len() + collection.names.len() > MOST_MEMBERS {
                return None;
            }
            for (name, index) in collection.names.iter().zip(collection.field_sets) {
                let target = place.clone().named(name);
                let fields = index.and_then(|index| sets.get(index).cloned());
                members.insert(target.identity(), Listed { target, fields });
            }
        }
        Some(Self {
            members,
            field_sets: HashSet::new(),
            as_of: document.as_of,
        })
    }

    fn to_document(&self) -> Document {
        let mut uses = HashMap::<&str, usize>::new();
        for fields in self.members().filter_map(|listed| listed.fields.as_deref()) {
            *uses.entry(fields).or_default() += 1;
        }
        let mut sets: Vec<&str> = uses.keys().copied().collect();
        sets.sort_by_cached_key(|fields| (std::cmp::Reverse(uses[fields]), *fields));
        let indexes: HashMap<&str, usize> = sets.iter().copied().zip(0..).collect();

        let mut collections = BTreeMap::new();
        for Listed { target, fields } in self.members() {
            let place = (&target.api_version, &target.kind, &target.namespace);
            let collection = collections.entry(place).or_insert_with(|| Collection {
                api_version: target.api_version.clone(),
                kind: target.kind.clone(),
                namespace: target.namespace.clone(),
                names: Vec::new(),
                field_sets: Vec::new(),
            });
            collection
                .names
                .push(target.name.clone().unwrap_or_default());
            let index = fields.as_deref().map(|fields| indexes[fields]);
            collection.field_sets.push(index);
        }
        Document {
            format_version: FORMAT,
            as_of: self.as_of.clone(),
            field_sets: sets.into_iter().map(Into::into).collect(),
            collections: collections.into_values().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::base::format::digest;

    /// ConfigMaps whose names end in eight characters of a hash, each with the key that `key_of`
    /// gives for its name.
    fn config_maps(count: usize, key_of: impl Fn(&str) -> String) -> Inventory {
        let mut inventory = Inventory::default();
        for index in 0..count {
            let name = format!("settings-{}", &digest::hex(index.to_string())[..8]);
            let object = json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": name, "namespace": "shop"},
                "data": {key_of(&name): "value"},
            });
            let fields = managed_fields::fields_of(&json!({"data": object["data"]}));
            let entry = json!({"manager": "us", "operation": "Apply", "fieldsV1": fields});
            let answer = json!({"metadata": {"managedFields": [entry]}});
            inventory.add(&Request::apply(object, false), &answer, "us");
        }
        inventory
    }

    fn with_fields(inventory: &Inventory) -> usize {
        let members = inventory.members();
        members.filter(|listed| listed.fields.is_some()).count()
    }

    #[test]
    fn fifty_thousand_members_fit_beside_the_largest_input() {
        let packed = config_maps(50_000, |_| "key".into()).pack(400 << 10);
        let unpacked = Inventory::unpack(&packed.unwrap()).unwrap();
        assert_eq!(with_fields(&unpacked), 50_000);
    }

    #[test]
    fn fields_give_way_before_names() {
        let packed = config_maps(1000, |name| digest::hex(name)).pack(20 << 10);
        let unpacked = Inventory::unpack(&packed.unwrap()).unwrap();
        assert_eq!(unpacked.members().count(), 1000);
        assert!(with_fields(&unpacked) < 1000);
    }

    #[test]
    fn nothing_is_stored_where_the_names_do_not_fit() {
        assert_eq!(config_maps(1000, |_| "key".into()).pack(1 << 10), None);
    }

    #[test]
    fn damaged_inventory_is_none() {
        let packed = config_maps(10, |_| "key".into()).pack(1 << 20).unwrap();
        assert!(Inventory::unpack(&packed[..packed.len() / 2]).is_none());
    }
}
