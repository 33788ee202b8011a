//! Reads a component's imports, exports and manifest section without compiling it.

use wasm_encoder::{ComponentSection, CustomSection};
use wasmparser::{Encoding, Parser, Payload};

use crate::base::error::{Error, Result};

const MANIFEST_SECTION: &str = "kubehost-manifest";
const PACKAGE: &str = "kubehost:plugin/";
/// The major and minor version of the contract in `wit/`.
const CONTRACT: (u64, u64) = (1, 0);
const WASI_PACKAGES: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum World {
    Task { uninstalls: bool },
    Controller,
}

impl World {
    pub fn name(self) -> &'static str {
        if self == Self::Controller {
            "controller"
        } else {
            "task"
        }
    }
}

pub(super) struct Outline<'a> {
    pub world: World,
    pub manifest: Option<&'a [u8]>,
    /// The component without the custom sections at its end, which change nothing that it does.
    pub code: &'a [u8],
}

pub(super) fn outline(bytes: &[u8]) -> Result<Outline<'_>> {
    if !bytes.starts_with(b"\0asm") {
        return Err(Error::usage("not a WebAssembly file"));
    }
    let damaged = |error: wasmparser::BinaryReaderError| {
        Error::usage(format!("the file is truncated or damaged: {error}"))
    };
    let mut depth = 0_usize;
    let mut manifest = None;
    let mut imports = Vec::new();
    let mut exports = Vec::new();
    let mut code_end = 0;
    for payload in Parser::new(0).parse_all(bytes) {
        let payload = payload.map_err(damaged)?;
        if let Some((_, range)) = payload.as_section()
            && depth == 1
            && !matches!(payload, Payload::CustomSection(_))
        {
            code_end = range.end;
        }
        match payload {
            Payload::Version {
                encoding: Encoding::Module,
                ..
            } if depth == 0 => {
                return Err(
                    Error::usage("this is a core WebAssembly module, not a component")
                        .hint("build it for the target wasm32-wasip2, or with `host build`"),
                );
            }
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth = depth.saturating_sub(1),
            // The Rust SDK's section lies in the inner module. The last one counts, so `host pack`
            // can replace it.
            Payload::CustomSection(section) if section.name() == MANIFEST_SECTION => {
                manifest = Some(section.data())
            }
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    let import = import.map_err(damaged)?;
                    if !matches!(import.ty, wasmparser::ComponentTypeRef::Type(_)) {
                        imports.push(import.name.name);
                    }
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    exports.push(export.map_err(damaged)?.name.name);
                }
            }
            _ => {}
        }
    }
    for name in imports.iter().chain(&exports) {
        check_version(name)?;
    }
    let world = world_of(&exports)?;
    for name in imports {
        check_import(name)?;
    }
    let code = bytes.get(..code_end).unwrap_or(bytes);
    Ok(Outline {
        world,
        manifest,
        code,
    })
}

fn check_version(name: &str) -> Result<()> {
    let Some((_, version)) = name
        .strip_prefix(PACKAGE)
        .and_then(|rest| rest.split_once('@'))
    else {
        return Ok(());
    };
    let mut numbers = version
        .split('.')
        .map(|number| number.parse().unwrap_or(u64::MAX));
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) <= CONTRACT {
        return Ok(());
    }
    let (major, minor) = CONTRACT;
    Err(Error::usage(format!(
        "the plugin needs contract {version}, and this host has {major}.{minor}"
    ))
    .hint("upgrade the host"))
}

fn check_import(name: &str) -> Result<()> {
    let wasi = name
        .strip_prefix("wasi:")
        .and_then(|rest| rest.split_once('/'))
        .map(|(package, _)| package);
    if name.starts_with(PACKAGE) || wasi.is_some_and(|package| WASI_PACKAGES.contains(&package)) {
        return Ok(());
    }
    let error = Error::usage(format!(
        "the component imports {name}, which plugins do not get"
    ));
    Err(if wasi == Some("http") {
        error.hint("with jco, build with `--disable http --disable fetch-event`")
    } else {
        error
    })
}

fn world_of(exports: &[&str]) -> Result<World> {
    let has = |interface| {
        exports
            .iter()
            .any(|name| name.starts_with(&format!("{PACKAGE}{interface}@")))
    };
    match (has("runner"), has("reconciler")) {
        (true, false) => Ok(World::Task {
            uninstalls: has("uninstaller"),
        }),
        (false, true) => Ok(World::Controller),
        (true, true) => Err(Error::usage(
            "the component is both a task and a controller; it must be one",
        )),
        (false, false) => Err(
            Error::usage("the component is for another world").hint(format!(
                "a plugin exports {PACKAGE}runner or {PACKAGE}reconciler; this one exports {}",
                if exports.is_empty() {
                    "nothing".into()
                } else {
                    exports.join(", ")
                }
            )),
        ),
    }
}

/// Appends a manifest section.
pub(crate) fn attach_manifest(mut component: Vec<u8>, manifest: &[u8]) -> Vec<u8> {
    let section = CustomSection {
        name: MANIFEST_SECTION.into(),
        data: manifest.into(),
    };
    section.append_to_component(&mut component);
    component
}
