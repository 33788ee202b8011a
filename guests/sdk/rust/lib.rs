//! Write kubehost plugins in Rust. The SDK is a convenience: the host checks every call anyway.
//!
//! ```no_run
//! use kubehost_sdk::prelude::*;
//!
//! #[derive(Input)]
//! struct Greeting {
//!     /// Whom to greet.
//!     name: String,
//! }
//!
//! fn run(input: Greeting) -> Result<Value> {
//!     let data = json!({"hello": input.name});
//!     kube::apply(&CONFIG_MAP.named("greeting").object(json!({"data": data})))
//! }
//!
//! task! {
//!     name: "hello",
//!     input: Greeting,
//!     permissions: [CONFIG_MAP.permit(&[Verb::Apply]).here()],
//!     run: run,
//! }
//! ```

#![warn(missing_docs)]

extern crate self as kubehost_sdk;

#[doc(hidden)]
pub mod bindings;
pub mod context;
pub mod controller;
mod derived;
mod error;
pub mod files;
mod input;
pub mod kube;
pub mod manifest;
pub mod meta;
mod object;
pub mod olm;
pub mod plan;
mod plugin;
pub mod pods;
pub mod report;
pub mod secret;
pub mod wait;

pub use error::{Error, Reason, Result};
pub use input::Input;
pub use kubehost_sdk_macros::Input;
pub use object::{CONFIG_MAP, Kind, NAMESPACE, Ref, merge};
#[doc(hidden)]
pub use plugin::edge;
pub use serde_json::{self, Map, Value, json};

/// What nearly every plugin needs.
pub mod prelude {
    pub use crate::{
        CONFIG_MAP, Error, Input, Kind, Map, NAMESPACE, Reason, Ref, Result, Value, context,
        controller, json, kube,
        manifest::{Rule, SecretVerb, Verb},
        report,
        report::step,
        secret, task, wait,
    };
}
