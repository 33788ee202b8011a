//! A throw-away control plane on loopback, stand-ins for the kubelet and for operators, and a fault
//! proxy. Its functions block, and panic on failure.

mod api;
pub mod charts;
mod control_plane;
pub mod crds;
mod host;
pub mod kubelet;
mod process;
pub mod proxy;
mod registry;
pub mod serving;
pub mod stand_ins;

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use api::{Api, path_of};
pub use control_plane::{ControlPlane, Options};
pub use host::{Finished, Running, Shell};
pub use process::{Daemon, Scratch, free_port};
pub use registry::registry;

static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// Generous, so that only a hang fails a test on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `holds` is true, and fails the test if that takes longer than [`PATIENCE`].
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The documents of a YAML text.
pub fn yaml(text: &str) -> Vec<serde_json::Value> {
    serde_saphyr::from_str_multiple(text).unwrap()
}

/// A self-signed certificate for 127.0.0.1, and its key, in PEM.
pub fn certificate() -> (String, String) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}
