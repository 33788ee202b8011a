//! The Rust SDK's pure parts, with no cluster and no wasm.

mod durations;
mod manifests;
mod meta;
mod objects;
mod olm;
