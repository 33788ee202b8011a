//! Runs a plugin's code: the sandbox, the capabilities that it may call, and recordings of those
//! calls.

pub(crate) mod cache;
pub(crate) mod capability;
pub(crate) mod recording;
pub(crate) mod sandbox;
