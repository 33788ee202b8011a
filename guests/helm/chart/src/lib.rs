//! Loads a Helm chart, works out its values, and renders it as Helm does.
//!
//! The steps are [`Chart::load`], [`Chart::configure`] and [`Configured::render`]. Files, the
//! clock, randomness and the cluster all come from the caller.

mod archive;
mod capabilities;
mod chart;
mod dependencies;
mod files;
mod glob;
mod ignore;
mod manifest;
mod metadata;
mod output;
mod render;
mod schema;
mod tree;
mod values;

pub use capabilities::Capabilities;
pub use chart::{Chart, Form};
pub use go_template::{
    Cluster, Environment, Error, Map, NoCluster, Query, Result, Str, Value, json,
};
pub use manifest::{DeletePolicy, Document, Event, Hook};
pub use metadata::Metadata;
pub use output::Selection;
pub use render::{Configured, Crd, Release, Rendered};
pub use tree::Tree;
pub use values::read as read_values;
