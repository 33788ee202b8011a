//! Which keys name which objects, for watches that map by a reference.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use crate::{base::format::json, k8s::Key};

/// The index of one watch.
pub(super) struct References {
    /// The keys of the JSON pointer.
    path: Vec<String>,
    /// By the name referred to: the namespace that goes with it, and who refers to it.
    by_name: HashMap<String, BTreeSet<(Option<String>, Key)>>,
}

impl References {
    pub fn at(pointer: &str) -> Self {
        Self {
            path: json::keys_of(pointer),
            by_name: HashMap::new(),
        }
    }

    /// A reference is a name, or an object with a `name` and perhaps a `namespace`.
    fn named_by(&self, (own_namespace, _): &Key, object: &Value) -> Vec<Key> {
        let mut found = vec![object];
        for key in &self.path {
            found = found
                .into_iter()
                .flat_map(|value| step(value, key))
                .collect();
        }
        let mut named = Vec::new();
        for reference in found {
            let namespace = reference["namespace"]
                .as_str()
                .filter(|name| !name.is_empty());
            if let Some(name) = reference.as_str().or(reference["name"].as_str()) {
                named.push((
                    namespace.map(Into::into).or(own_namespace.clone()),
                    name.into(),
                ));
            }
        }
        named
    }

    /// Takes in that the object of a key has changed. Null stands for an absent one.
    pub fn update(&mut self, key: &Key, old: &Value, new: &Value) {
        for (namespace, name) in self.named_by(key, old) {
            if let Some(referrers) = self.by_name.get_mut(&name) {
                referrers.remove(&(namespace, key.clone()));
                if referrers.is_empty() {
                    self.by_name.remove(&name);
                }
            }
        }
        for (namespace, name) in self.named_by(key, new) {
            self.by_name
                .entry(name)
                .or_default()
                .insert((namespace, key.clone()));
        }
    }

    /// The keys that refer to this object. Where either side has no namespace, the name decides.
    pub fn keys_of(&self, (namespace, name): &Key) -> Vec<Key> {
        let referrers = self.by_name.get(name).into_iter().flatten();
        referrers
            .filter(|(meant, _)| meant.is_none() || namespace.is_none() || meant == namespace)
            .map(|(_, key)| key.clone())
            .collect()
    }
}

fn step<'a>(value: &'a Value, key: &str) -> Vec<&'a Value> {
    match (value, key) {
        (Value::Array(items), "*") => items.iter().collect(),
        (Value::Object(map), "*") => map.values().collect(),
        (Value::Array(items), _) => {
            Vec::from_iter(key.parse().ok().and_then(|at: usize| items.get(at)))
        }
        _ => Vec::from_iter(value.get(key)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn key(namespace: &str, name: &str) -> Key {
        (Some(namespace.into()), name.into())
    }

    fn index(pointer: &str, object: &Value) -> References {
        let mut index = References::at(pointer);
        index.update(&key("home", "db"), &Value::Null, object);
        index
    }

    #[test]
    fn name_refers_to_the_keys_own_namespace() {
        let index = index("/config", &json!({"config": "a"}));
        assert_eq!(index.keys_of(&key("home", "a")), [key("home", "db")]);
        assert_eq!(index.keys_of(&key("away", "a")), []);
    }

    #[test]
    fn star_reaches_each_reference_of_a_list() {
        let object = json!({"refs": [{"name": "a"}, {"name": "b", "namespace": "away"}]});
        let index = index("/refs/*", &object);
        assert_eq!(index.keys_of(&key("home", "a")), [key("home", "db")]);
        assert_eq!(index.keys_of(&key("away", "b")), [key("home", "db")]);
    }

    #[test]
    fn deleted_key_leaves_nothing_in_the_index() {
        let object = json!({"config": "a"});
        let mut index = index("/config", &object);
        index.update(&key("home", "db"), &object, &Value::Null);
        assert!(index.by_name.is_empty());
    }
}
