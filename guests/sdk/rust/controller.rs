//! What a controller tells the host.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{kube::Query, object::millis};

/// What to watch.
#[derive(Debug, Serialize)]
pub struct Watches {
    watches: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resync: Option<String>,
}

impl Watches {
    /// These objects are the keys.
    pub fn of(query: Query) -> Self {
        Self {
            watches: Vec::new(),
            resync: None,
        }
        .and(query, "self")
    }

    /// A change to one of these reconciles its owner.
    pub fn owned(self, query: Query) -> Self {
        self.and(query, "owner")
    }

    /// A change to one of these reconciles the key of the same name.
    pub fn same_name(self, query: Query) -> Self {
        self.and(query, "sameName")
    }

    /// A change to one of these reconciles the keys that name it at this JSON pointer, by a string
    /// or by `{name, namespace}`. In the pointer, `*` stands for any item.
    pub fn referenced(self, query: Query, pointer: &str) -> Self {
        self.and(query, json!({"reference": pointer}))
    }

    /// A change to one of these reconciles every key.
    pub fn affecting_all(self, query: Query) -> Self {
        self.and(query, "all")
    }

    /// Reconciles every key this often, in place of every ten minutes.
    pub fn resync(self, period: Duration) -> Self {
        Self {
            resync: Some(millis(period)),
            ..self
        }
    }

    fn and(mut self, query: Query, map: impl Into<Value>) -> Self {
        self.watches.push(query.with("map", map).0);
        self
    }
}

/// When to reconcile a key again.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Next {
    #[serde(skip_serializing_if = "Option::is_none")]
    requeue_after: Option<String>,
}

impl Next {
    /// At its next change.
    pub const ON_CHANGE: Self = Self {
        requeue_after: None,
    };

    /// After this long at the latest.
    pub fn after(delay: Duration) -> Self {
        Self {
            requeue_after: Some(millis(delay)),
        }
    }
}
