//! Builds a plugin in Go. Stock Go gives a core module for WASI preview 1, which is wrapped here.

use std::{path::Path, process::Command};

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::build::{read_built, run};
use crate::base::error::{Error, Result};

const INSTALL: &str = "your package manager, as Go 1.26 or later";

pub(super) fn build(folder: &Path, scratch: &Path) -> Result<Vec<u8>> {
    let out = scratch.join("module.wasm");
    let mut command = Command::new("go");
    command
        .current_dir(folder)
        .envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")])
        .args([
            "build",
            "-buildmode=c-shared",
            "-trimpath",
            "-buildvcs=false",
        ])
        // The SDK takes the memory for replies from the runtime's `sbrk`.
        .arg("-ldflags=-checklinkname=0 -s -w")
        .arg("-o")
        .arg(&out);
    run(&mut command, INSTALL)?;
    let module = read_built(&out)?;
    let world = world_of(&module)?;
    componentize(module, &folder.join("wit"), world).map_err(|error| {
        Error::failed(format!(
            "cannot make a component of what Go built: {error:#}"
        ))
    })
}

/// The SDK's packages `task`, `uninstall` and `controller` each bring their exports.
fn world_of(module: &[u8]) -> Result<&'static str> {
    let mut functions = Vec::new();
    for payload in Parser::new(0).parse_all(module).flatten() {
        if let Payload::ExportSection(exports) = payload {
            let names = exports.into_iter().flatten().map(|export| export.name);
            functions.extend(names.filter_map(|name| Some(name.split_once('#')?.1)));
        }
    }
    functions.sort_unstable();
    match functions[..] {
        ["run"] => Ok("task"),
        ["run", "uninstall"] => Ok("task-with-uninstall"),
        ["reconcile", "watches"] => Ok("controller"),
        _ => Err(
            Error::usage("the plugin must be either a task or a controller")
                .hint("call task.Register or controller.Register in an init function"),
        ),
    }
}

fn componentize(
    mut module: Vec<u8>,
    wit: &Path,
    world: &str,
) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let described = |error| format!("{error:#}");
    let mut resolve = Resolve::new();
    let (package, _) = resolve.push_dir(wit).map_err(described)?;
    let world = resolve
        .select_world(&[package], Some(world))
        .map_err(described)?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .map_err(described)?;
    let mut encoder = ComponentEncoder::default()
        .module(&module)
        .map_err(described)?
        .adapter(
            WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
            WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
        )
        .map_err(described)?;
    Ok(encoder.encode().map_err(described)?)
}
