//! The formats that the host reads and writes.

pub(crate) mod diff;
pub(crate) mod digest;
pub(crate) mod flow;
pub(crate) mod json;
pub(crate) mod units;
#[path = "../../../guests/helm/versions.rs"]
pub(crate) mod versions;
pub(crate) mod yaml;
