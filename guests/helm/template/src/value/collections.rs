//! Go's maps and slices. A clone shares the content, as an assignment does in Go.

use std::{
    cell::{Ref, RefCell},
    collections::BTreeMap,
    ops::Deref,
    rc::Rc,
};

use super::{Str, Value};

/// Which of Go's types a map has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum MapType {
    #[default]
    Any,
    /// A missing key gives the empty string.
    Strings,
    /// Helm's `.Values`, which has a few methods.
    Values,
}

/// A map with keys in bytewise order. Every clone sees a change.
#[derive(Clone, Default)]
pub struct Map {
    entries: Rc<RefCell<BTreeMap<Str, Value>>>,
    pub(crate) kind: MapType,
    /// A nil map is `null` in JSON.
    pub(crate) is_nil: bool,
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn nil() -> Self {
        Self {
            is_nil: true,
            ..Self::default()
        }
    }

    /// The same content under another type.
    pub fn typed(mut self, kind: MapType) -> Self {
        self.kind = kind;
        self
    }

    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.entries.borrow().get(key.as_ref()).cloned()
    }

    /// The map under a key, if that is what the key holds.
    pub fn map(&self, key: impl AsRef<[u8]>) -> Option<Map> {
        self.entries.borrow().get(key.as_ref())?.as_map().cloned()
    }

    /// What a path such as `a.b.c` leads to.
    pub fn at_path(&self, path: &str) -> Option<Value> {
        let mut found = Value::Map(self.clone());
        for key in path.split('.') {
            found = found.as_map()?.get(key)?;
        }
        Some(found)
    }

    /// What Go gives for a key, which is the zero value of the map's type if it is missing.
    pub(crate) fn get_or_zero(&self, key: &[u8]) -> Value {
        match self.get(key) {
            Some(value) => value,
            None if self.kind == MapType::Strings => "".into(),
            None => Value::Nil,
        }
    }

    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        self.entries.borrow().contains_key(key.as_ref())
    }

    pub fn insert(&self, key: impl Into<Str>, value: impl Into<Value>) {
        let value = value.into();
        self.entries.borrow_mut().insert(key.into(), value);
    }

    pub fn remove(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.entries.borrow_mut().remove(key.as_ref())
    }

    pub fn len(&self) -> usize {
        self.entries.borrow().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// For reading in place. No map may be changed while this is held; see [`Map::pairs`].
    pub fn entries(&self) -> Ref<'_, BTreeMap<Str, Value>> {
        self.entries.borrow()
    }

    /// A copy of the entries, for a loop that may change this map or one that it holds.
    pub fn pairs(&self) -> Vec<(Str, Value)> {
        let entries = self.entries();
        let pairs = entries.iter();
        pairs
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// A new map that shares the values of this one.
    pub fn shallow_copy(&self) -> Self {
        Self {
            entries: Rc::new(RefCell::new(self.entries().clone())),
            ..*self
        }
    }

    pub(crate) fn try_map_values(
        &self,
        mut change: impl FnMut(&mut Value) -> crate::Result<()>,
    ) -> crate::Result<Self> {
        let mut entries = self.entries().clone();
        for value in entries.values_mut() {
            change(value)?;
        }
        Ok(Self {
            entries: Rc::new(RefCell::new(entries)),
            ..*self
        })
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.entries, &other.entries)
    }
}

impl<K: Into<Str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(pairs: I) -> Self {
        let map = Self::new();
        for (key, value) in pairs {
            map.insert(key, value);
        }
        map
    }
}

/// Which of Go's types a list has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ListType {
    #[default]
    Any,
    Strings,
    Ints,
    Lists,
}

/// An immutable list.
#[derive(Clone, Default)]
pub struct List {
    items: Rc<Vec<Value>>,
    pub(crate) kind: ListType,
    /// A nil slice is `null` in JSON.
    pub(crate) is_nil: bool,
}

impl List {
    pub fn nil() -> Self {
        Self {
            is_nil: true,
            ..Self::default()
        }
    }

    pub fn of_strings<S: Into<Str>>(strings: impl IntoIterator<Item = S>) -> Self {
        let items = strings.into_iter().map(|text| Value::String(text.into()));
        items.collect::<Self>().typed(ListType::Strings)
    }

    pub fn typed(mut self, kind: ListType) -> Self {
        self.kind = kind;
        self
    }

    /// Go leaves a slice nil until something is appended to it.
    pub(crate) fn nil_if_empty(mut self) -> Self {
        self.is_nil = self.items.is_empty();
        self
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

impl From<Vec<Value>> for List {
    fn from(items: Vec<Value>) -> Self {
        Self {
            items: Rc::new(items),
            kind: ListType::Any,
            is_nil: false,
        }
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}
