//! What the host knows of Kubernetes, as plain data and pure functions. Nothing here does I/O.

pub(crate) mod access;
pub(crate) mod diagnosis;
pub(crate) mod drift;
pub(crate) mod field_path;
pub(crate) mod goal;
pub(crate) mod kinds;
pub(crate) mod managed_fields;
pub(crate) mod names;
mod object;
pub(crate) mod ownership;
pub(crate) mod powers;
pub(crate) mod readiness;
mod request;
mod resource;
pub(crate) mod selector;
mod target;

pub(crate) use object::{Key, Object};
pub(crate) use request::{CREATE_ONLY, Op, Propagation, Request, Selectors};
pub(crate) use resource::Resource;
pub(crate) use target::{Identity, Target};

/// The label that makes an object a member of an ApplySet, which is what a release is.
pub(crate) const PART_OF: &str = "applyset.kubernetes.io/part-of";
