//! Go's text/template as Helm sets it up, with all of Sprig's functions and Helm's own.
//!
//! Nothing here reads a file, a clock, the network or the environment. The time, the seed of all
//! randomness and the answers to `lookup` come from the caller, so a render can be repeated.

mod engine;
mod error;
mod eval;
mod format;
mod functions;
pub mod limits;
mod syntax;
mod value;

pub use engine::{Cluster, Engine, Environment, NoCluster, Query};
pub use error::{Error, Result};
pub use format::{json, yaml};
pub use functions::{Pattern, function_names, versions};
pub use value::{IntType, List, ListType, Map, MapType, Object, Str, Value};
