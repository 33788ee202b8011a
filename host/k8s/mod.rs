//! What the host knows of Kubernetes, as plain data and pure functions. Nothing here does I/O.

pub(crate) mod access;
pub(crate) mod definition;
pub(crate) mod diagnosis;
pub(crate) mod drift;
pub(crate) mod edits;
pub(crate) mod field_path;
pub(crate) mod goal;
pub(crate) mod kinds;
pub(crate) mod managed_fields;
pub(crate) mod names;
mod object;
pub(crate) mod ownership;
pub(crate) mod patch;
pub(crate) mod powers;
pub(crate) mod readiness;
mod request;
mod resource;
pub(crate) mod selector;
mod target;
pub(crate) mod unchanged;
pub(crate) mod written;

pub(crate) use object::{Key, Object};
pub(crate) use request::{CREATE_ONLY, Op, Propagation, Request, Selectors};
pub(crate) use resource::Resource;
pub(crate) use target::{Identity, Target};

/// Labels and annotations that start with one of these belong to the host.
pub(crate) const RESERVED_KEYS: [&str; 2] = ["applyset.kubernetes.io/", "release.kubehost.dev/"];

/// The label that makes an object a member of an ApplySet, which is what a release is.
pub(crate) const PART_OF: &str = "applyset.kubernetes.io/part-of";
