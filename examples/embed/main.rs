//! Embeds the host: runs a plugin under a policy, and reads its output.
//!
//! `cargo run --example embed -- PLUGIN.wasm POLICY.yaml [PATH=VALUE]...`

use std::{error::Error, time::Duration};

use kubehost::{Host, Input, Plugin, Policy};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [plugin, policy, assignments @ ..] = &arguments[..] else {
        return Err("usage: embed PLUGIN.wasm POLICY.yaml [PATH=VALUE]...".into());
    };
    let plugin = Plugin::from_bytes(std::fs::read(plugin)?)?;
    let outcome = Host::new()
        .run(&plugin, assignments.iter().fold(Input::new(), Input::set))
        .policy(Policy::parse(&std::fs::read(policy)?)?)
        .timeout(Duration::from_secs(600))
        .on_progress(|line| eprintln!("{line}"))
        .execute()
        .await?;
    println!("{}", outcome.output());
    Ok(())
}
