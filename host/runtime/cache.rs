//! The objects that a controller watches, and the reads that they can answer.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    base::format::json::JsonText,
    k8s::{Key, Object, Op, Request, Selectors, Target},
};

/// A write that no event follows is one that the watch does not select.
const ECHO_WITHIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct ReadCache(Mutex<Vec<Store>>);

/// What one watch has seen.
struct Store {
    target: Target,
    selectors: Selectors,
    objects: BTreeMap<Key, Object>,
    bytes: usize,
    /// The controller's own writes that the watch has not caught up with.
    ahead: HashMap<Key, Write>,
}

struct Write {
    version: u128,
    /// `None` where only the server can say what is there now.
    object: Option<JsonText>,
    at: Instant,
}

impl Store {
    fn is_of(&self, target: &Target) -> bool {
        self.target.kind == target.kind && self.target.group() == target.group()
    }

    fn covers(&self, target: &Target) -> bool {
        (self.target.namespace.is_none() || self.target.namespace == target.namespace)
            && (self.target.name.is_none() || self.target.name == target.name)
    }

    fn is_selective(&self) -> bool {
        self.selectors != Selectors::default()
    }
}

impl ReadCache {
    /// Adds a watch, whose request has passed the gate.
    pub fn add(&self, request: &Request) {
        let selectors = if let Op::Watch { selectors } = &request.op {
            selectors.clone()
        } else {
            Selectors::default()
        };
        self.0.lock().push(Store {
            target: request.target.clone(),
            selectors,
            objects: BTreeMap::new(),
            bytes: 0,
            ahead: HashMap::new(),
        });
    }

    /// Stores or removes an object, and gives what was there.
    pub fn update(&self, store: usize, object: &Object, exists: bool) -> Option<Object> {
        let store = &mut self.0.lock()[store];
        let key = object.key();
        if store
            .ahead
            .get(&key)
            .is_some_and(|write| write.version <= object.version())
        {
            store.ahead.remove(&key);
        }
        let old = if exists {
            store.objects.insert(key, object.clone())
        } else {
            store.objects.remove(&key)
        };
        store.bytes += if exists { object.json.0.len() } else { 0 };
        store.bytes -= old.as_ref().map_or(0, |old| old.json.0.len());
        old
    }

    /// After a gap in a watch, a written object may since have been deleted unseen.
    pub fn distrust_writes(&self, store: usize) {
        for write in self.0.lock()[store].ahead.values_mut() {
            write.object = None;
        }
    }

    pub fn forget_old_writes(&self) {
        for store in self.0.lock().iter_mut() {
            store
                .ahead
                .retain(|_, write| write.at.elapsed() < ECHO_WITHIN);
        }
    }

    /// Whether an event for one of the controller's own writes may be about to arrive.
    pub fn expects_events(&self) -> bool {
        self.0
            .lock()
            .iter()
            .flat_map(|store| store.ahead.values())
            .any(|write| write.at.elapsed() < Duration::from_secs(1))
    }

    pub fn objects(&self, store: usize) -> BTreeMap<Key, Object> {
        self.0.lock()[store].objects.clone()
    }

    pub fn has(&self, store: usize, key: &Key) -> bool {
        self.0.lock()[store].objects.contains_key(key)
    }

    pub fn bytes(&self) -> usize {
        self.0.lock().iter().map(|store| store.bytes).sum()
    }

    /// Without the written object, reads of it go to the server until the watch has seen its next
    /// change.
    pub fn note_write(&self, target: &Target, written: Option<&Object>) {
        for store in self
            .0
            .lock()
            .iter_mut()
            .filter(|store| store.is_of(target) && store.covers(target))
        {
            let is_cluster_scoped =
                store.target.namespace.is_none() && !store.target.all_namespaces;
            let key = (
                target.namespace.clone().filter(|_| !is_cluster_scoped),
                target.name.clone().unwrap_or_default(),
            );
            let cached = store.objects.get(&key).map_or(0, Object::version);
            let version = written.map_or(cached + 1, Object::version);
            if version > cached {
                let is_usable =
                    !store.is_selective() && store.target.api_version == target.api_version;
                let object = written
                    .filter(|_| is_usable)
                    .map(|object| object.json.clone());
                store.ahead.insert(
                    key,
                    Write {
                        version,
                        object,
                        at: Instant::now(),
                    },
                );
            }
        }
    }

    /// Lets `answer` try each watch that holds what a settled request asks for.
    fn read<T>(&self, request: &Request, answer: impl Fn(&Store) -> Option<T>) -> Option<T> {
        let target = &request.target;
        if target.subresource.is_some() {
            return None;
        }
        let fits = |store: &&Store| {
            store.is_of(target)
                && store.target.api_version == target.api_version
                && store.covers(target)
        };
        self.0.lock().iter().filter(fits).find_map(answer)
    }

    /// The outer `None` means that the server must be asked.
    pub fn get(&self, request: &Request) -> Option<Option<JsonText>> {
        self.read(request, |store| {
            let key = (
                request.target.namespace.clone(),
                request.target.name.clone()?,
            );
            match (store.ahead.get(&key), store.objects.get(&key)) {
                (Some(write), _) => write.object.clone().map(Some),
                (None, Some(object)) => Some(Some(object.json.clone())),
                // What a selector hides may exist all the same.
                (None, None) => (!store.is_selective()).then_some(None),
            }
        })
    }

    /// `None` means that the server must be asked.
    pub fn list(&self, request: &Request) -> Option<Vec<JsonText>> {
        self.read(request, |store| {
            let is_same =
                matches!(&request.op, Op::List { selectors, .. } if *selectors == store.selectors);
            let wanted = &request.target.namespace;
            let objects = store
                .objects
                .iter()
                .filter(|((namespace, _), _)| wanted.is_none() || namespace == wanted);
            (is_same && store.ahead.is_empty())
                .then(|| objects.map(|(_, object)| object.json.clone()).collect())
        })
    }
}
