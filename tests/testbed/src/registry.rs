//! The real Distribution registry on loopback.

use std::{net::TcpStream, path::Path};

use serde_json::{Value, json};

use crate::{Daemon, Scratch, eventually, free_port};

/// Gives the registry and its address. It stores under `store` in `files`, and `settings` adds to
/// its configuration.
pub fn registry(files: &Scratch, settings: &Value) -> (Daemon, String) {
    let address = format!("127.0.0.1:{}", free_port());
    let mut config = settings.clone();
    config["version"] = "0.1".into();
    config["storage"]["filesystem"] = json!({"rootdirectory": files.path("store")});
    config["http"]["addr"] = address.as_str().into();
    let config = files.write("registry.yaml", config.to_string());
    let daemon = Daemon::start(
        Path::new(&files.path("registry.log")),
        ["docker-registry", "serve", &config],
    );
    eventually("the registry listens; use `make test`", || {
        TcpStream::connect(&address).is_ok()
    });
    (daemon, address)
}
