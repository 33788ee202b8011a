//! What a user can have done: run a task or a controller, look at releases, uninstall one, and
//! build and test a plugin. The command line, `host serve` and the library all come here.

pub(crate) mod authoring;
pub(crate) mod automation;
mod controller;
pub(crate) mod health;
pub(crate) mod history;
mod invoker;
pub(crate) mod least;
pub(crate) mod plan;
pub(crate) mod rollback;
mod run;
mod session;
pub(crate) mod stack;
pub(crate) mod status;
pub(crate) mod test;
pub(crate) mod uninstall;

pub(crate) use run::RunOptions;
pub use run::{Outcome, Run};
pub(crate) use session::{Session, Tenancy};
