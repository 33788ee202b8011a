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

mod authoring;
mod capability;
mod cli;
mod cluster;
mod controller;
mod disk_cache;
mod error;
mod gate;
mod input;
mod limits;
mod lock;
mod permissions;
mod plugin;
mod progress;
mod recording;
mod registry;
mod release;
mod run;
mod sandbox;
mod serve;
mod share;
mod text;
mod waiting;

#[doc(hidden)]
pub use cli::main;
pub use error::{Error, ErrorKind};
pub use input::Input;
pub use permissions::Policy;
pub use plugin::Plugin;
pub use run::{Outcome, Run};
pub use sandbox::Host;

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
