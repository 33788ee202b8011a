//! Runs sandboxed WebAssembly components that automate Kubernetes.
//!
//! ```no_run
//! # async fn example() -> Result<(), kubehost::Error> {
//! use kubehost::{Host, Input, Plugin};
//!
//! let plugin = Plugin::bundled("servicemesh")?;
//! let outcome = Host::new().run(&plugin, Input::new().set("channel=stable")).execute().await?;
//! println!("{}", outcome.output());
//! # Ok(())
//! # }
//! ```
#![warn(missing_docs)]

// A folder imports only from those before it in `layering::ROWS`.
mod action;
mod base;
mod cli;
mod gate;
mod k8s;
#[cfg(test)]
mod layering;
mod plugin;
mod release;
mod runtime;
mod serve;

pub use action::{Outcome, Run};
pub use base::error::{Error, ErrorKind};
#[doc(hidden)]
pub use cli::{fuzzing, main};
pub use plugin::{Plugin, input::Input, permissions::Policy};
pub use runtime::sandbox::Host;

/// Property tests take the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
