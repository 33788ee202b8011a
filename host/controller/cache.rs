//! The objects that a controller watches, and the reads that they can answer.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use crate::{
    error::CallResult,
    gate::{Gate, Key, Object, Op, Request, Selectors, Target},
    lock::Lock,
    text::json::JsonText,
};

/// A write that no event follows is one that the watch does not select.
const ECHO_WITHIN: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Cache(Lock<Vec<Shelf>>);

/// What one watch has seen.
struct Shelf {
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

impl Shelf {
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

impl Cache {
    /// Adds a watch, whose request has passed the gate.
    pub(super) fn add(&self, request: &Request) {
        let selectors = if let Op::Watch { selectors } = &request.op {
            selectors.clone()
        } else {
            Selectors::default()
        };
        self.0.lock().push(Shelf {
            target: request.target.clone(),
            selectors,
            objects: BTreeMap::new(),
            bytes: 0,
            ahead: HashMap::new(),
        });
    }

    /// Stores or removes an object, and gives what was there.
    pub(super) fn update(&self, shelf: usize, object: &Object, exists: bool) -> Option<Object> {
        let (shelf, key) = (&mut self.0.lock()[shelf], object.key());
        if shelf
            .ahead
            .get(&key)
            .is_some_and(|write| write.version <= object.version())
        {
            shelf.ahead.remove(&key);
        }
        let old = if exists {
            shelf.objects.insert(key, object.clone())
        } else {
            shelf.objects.remove(&key)
        };
        shelf.bytes += if exists { object.json.0.len() } else { 0 };
        shelf.bytes -= old.as_ref().map_or(0, |old| old.json.0.len());
        old
    }

    /// After a gap in a watch, a written object may since have been deleted unseen.
    pub(super) fn distrust_writes(&self, shelf: usize) {
        self.0.lock()[shelf]
            .ahead
            .values_mut()
            .for_each(|write| write.object = None);
    }

    pub(super) fn forget_old_writes(&self) {
        self.0.lock().iter_mut().for_each(|shelf| {
            shelf
                .ahead
                .retain(|_, write| write.at.elapsed() < ECHO_WITHIN)
        });
    }

    /// Whether an event for one of the controller's own writes may be about to arrive.
    pub(super) fn expects_events(&self) -> bool {
        self.0
            .lock()
            .iter()
            .flat_map(|shelf| shelf.ahead.values())
            .any(|write| write.at.elapsed() < Duration::from_secs(1))
    }

    pub(super) fn objects(&self, shelf: usize) -> BTreeMap<Key, Object> {
        self.0.lock()[shelf].objects.clone()
    }

    pub(super) fn has(&self, shelf: usize, key: &Key) -> bool {
        self.0.lock()[shelf].objects.contains_key(key)
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.lock().iter().map(|shelf| shelf.bytes).sum()
    }

    /// Without the written object, reads of it go to the server until the watch has seen its next change.
    pub fn note_write(&self, target: &Target, written: Option<&Object>) {
        for shelf in self
            .0
            .lock()
            .iter_mut()
            .filter(|shelf| shelf.is_of(target) && shelf.covers(target))
        {
            let is_cluster_scoped =
                shelf.target.namespace.is_none() && !shelf.target.all_namespaces;
            let key = (
                target.namespace.clone().filter(|_| !is_cluster_scoped),
                target.name.clone().unwrap_or_default(),
            );
            let cached = shelf.objects.get(&key).map_or(0, Object::version);
            let version = written.map_or(cached + 1, Object::version);
            if version > cached {
                let is_usable =
                    !shelf.is_selective() && shelf.target.api_version == target.api_version;
                let object = written
                    .filter(|_| is_usable)
                    .map(|object| object.json.clone());
                shelf.ahead.insert(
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

    /// Lets `answer` try each watch of the request's kind. An answer passes the gate like any other read.
    fn read<T>(
        &self,
        gate: &Gate,
        request: &Request,
        answer: impl Fn(&Shelf, &Request) -> Option<T>,
    ) -> CallResult<Option<T>> {
        let is_plain = request.target.subresource.is_none() && gate.pretence().is_none();
        let Some(resource) = gate.known_resource(&request.target).filter(|_| is_plain) else {
            return Ok(None);
        };
        let request = gate.settle(request.clone(), Some(&resource))?;
        let target = &request.target;
        let fits = |shelf: &&Shelf| {
            shelf.is_of(target)
                && shelf.target.api_version == target.api_version
                && shelf.covers(target)
        };
        let found = self
            .0
            .lock()
            .iter()
            .filter(fits)
            .find_map(|shelf| answer(shelf, &request));
        if found.is_some() {
            gate.pass_locally(&request, Some(&resource), "cached")?;
        }
        Ok(found)
    }

    /// The outer `None` means that the server must be asked.
    pub fn get(&self, gate: &Gate, request: &Request) -> CallResult<Option<Option<JsonText>>> {
        self.read(gate, request, |shelf, request| {
            let key = (
                request.target.namespace.clone(),
                request.target.name.clone()?,
            );
            match (shelf.ahead.get(&key), shelf.objects.get(&key)) {
                (Some(write), _) => write.object.clone().map(Some),
                (None, Some(object)) => Some(Some(object.json.clone())),
                // What a selector hides may exist all the same.
                (None, None) => (!shelf.is_selective()).then_some(None),
            }
        })
    }

    pub fn list(&self, gate: &Gate, request: &Request) -> CallResult<Option<Vec<JsonText>>> {
        self.read(gate, request, |shelf, request| {
            let is_same =
                matches!(&request.op, Op::List { selectors, .. } if *selectors == shelf.selectors);
            let wanted = &request.target.namespace;
            let objects = shelf
                .objects
                .iter()
                .filter(|((namespace, _), _)| wanted.is_none() || namespace == wanted);
            (is_same && shelf.ahead.is_empty())
                .then(|| objects.map(|(_, object)| object.json.clone()).collect())
        })
    }
}
