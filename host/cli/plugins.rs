//! The commands of a plugin's author.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use super::{
    Context,
    args::{RegistryArgs, SourceArgs},
    terminal,
};
use crate::{
    action::authoring::{self, Language, Starter},
    base::{
        error::{Error, Result},
        format::{json, units::show_duration, yaml},
        output,
        progress::printable_lines,
    },
    plugin::{Manifest, Plugin, component, registry},
    runtime::{recording::Case, sandbox::Purpose},
};

const BUILT: &str = "plugin.wasm";

pub(super) fn new(
    context: &Context,
    folder: &Path,
    language: Language,
    is_controller: bool,
) -> Result<()> {
    let starter = if is_controller {
        Starter::Controller
    } else {
        Starter::Task
    };
    authoring::scaffold(folder, language, starter)?;
    context.terminal.line(format!(
        "wrote {0}; next: cd {0} && host build && host test",
        folder.display()
    ));
    Ok(())
}

pub(super) fn update(context: &Context, folder: &Path) -> Result<()> {
    let written = authoring::update(folder)?;
    for path in &written {
        context
            .terminal
            .line(format!("wrote {}", folder.join(path).display()));
    }
    if written.is_empty() {
        context
            .terminal
            .line(format!("the SDK in {} is up to date", folder.display()));
    }
    Ok(())
}

fn read_manifest(file: &Path) -> Result<Manifest> {
    let check = |bytes: &[u8]| {
        let manifest = Manifest::parse(bytes)?;
        manifest.schema().check_compiles()?;
        Ok(manifest)
    };
    check(&yaml::read_file(file)?).map_err(|error: Error| error.within(file.display()))
}

/// Writes a component only if it is a plugin that this host can run.
async fn finish(
    context: &Context,
    bytes: Vec<u8>,
    manifest: Option<Manifest>,
    out: &Path,
) -> Result<()> {
    let plugin = Plugin::from_bytes(match manifest {
        Some(manifest) => {
            component::attach_manifest(bytes, json::value_of(manifest).to_string().as_bytes())
        }
        None => bytes,
    })?;
    plugin.manifest().schema().check_compiles()?;
    context
        .session
        .host
        .load(&plugin, Purpose::Brief, &context.session.limits())
        .await?;
    output::write_file(out, plugin.bytes())?;
    context.terminal.line(format!(
        "wrote {}: {} {}, {} KiB",
        out.display(),
        plugin.name(),
        plugin.manifest().version,
        plugin.bytes().len() >> 10
    ));
    Ok(())
}

pub(super) async fn build(context: &Context, folder: &Path, out: Option<PathBuf>) -> Result<()> {
    let file = folder.join("plugin.yaml");
    let manifest = file.is_file().then(|| read_manifest(&file)).transpose()?;
    if authoring::stale_files(folder)?.is_some_and(|stale| !stale.is_empty()) {
        context.session.reporter.warn(format!(
            "the plugin's copy of the SDK is not this host's; refresh it with `host new --update {}`",
            folder.display()
        ));
    }
    finish(
        context,
        authoring::build(folder)?,
        manifest,
        &out.unwrap_or(folder.join(BUILT)),
    )
    .await
}

pub(super) async fn pack(
    context: &Context,
    wasm: &Path,
    manifest: &Path,
    out: &Path,
) -> Result<()> {
    let bytes = std::fs::read(wasm)
        .map_err(|error| Error::usage(format!("cannot read {}: {error}", wasm.display())))?;
    finish(context, bytes, Some(read_manifest(manifest)?), out).await
}

/// The cases of a plugin's folder, in order. Whatever else lies among them is named.
fn case_files(context: &Context, folder: &Path) -> Result<Vec<PathBuf>> {
    let tests = folder.join("tests");
    let folder = if tests.is_dir() { &tests } else { folder };
    let unreadable =
        |error| Error::usage(format!("cannot read {}", folder.display())).because(error);
    let mut entries = Vec::new();
    for entry in std::fs::read_dir(folder).map_err(unreadable)? {
        entries.push(entry.map_err(unreadable)?.path());
    }
    entries.sort();
    let mut cases = Vec::new();
    for path in entries {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let has_ending = [".yaml", ".yml", ".json"]
            .iter()
            .any(|ending| name.ends_with(ending));
        let why_not = if path.is_dir() {
            "it is a folder"
        } else if name == "plugin.yaml" {
            "that is the manifest's name"
        } else if !has_ending {
            "a case's name ends in .yaml, .yml or .json"
        } else {
            cases.push(path);
            continue;
        };
        context
            .session
            .reporter
            .info(format!("skipped {}: {why_not}", path.display()));
    }
    if cases.is_empty() {
        return Err(
            Error::usage(format!("there are no cases in {}", folder.display()))
                .hint("`host run --record FILE` makes one"),
        );
    }
    Ok(cases)
}

async fn check_case(context: &Context, file: &Path, plugin: &Plugin) -> Result<()> {
    let case = Case::parse(&yaml::read_file(file)?)?;
    let folder = file.parent().unwrap_or(Path::new("."));
    crate::action::test::check(&case, folder, &context.session.host, plugin).await
}

pub(super) async fn test(context: &Context, folder: &Path, plugin: Option<String>) -> Result<()> {
    let limits = context.session.limits();
    let plugin = match plugin {
        Some(name) => context.plugin(&name, &SourceArgs::default()).await?,
        None => Plugin::from_file(&folder.join(BUILT), &limits)
            .map_err(|error| error.hint("run `host build`, or pass --plugin"))?,
    };
    let files = case_files(context, folder)?;
    // Now, so that the time of compiling is not shown as the first case's.
    context
        .session
        .host
        .load(&plugin, Purpose::Brief, &limits)
        .await?;
    let mut failed = 0;
    for file in &files {
        let began = Instant::now();
        let line = match check_case(context, file, &plugin).await {
            Ok(()) => format!(
                "ok    {} ({})\n",
                file.display(),
                show_duration(began.elapsed())
            ),
            Err(error) => {
                failed += 1;
                format!(
                    "FAIL  {}\n  {}\n",
                    file.display(),
                    printable_lines(&error.to_string())
                )
            }
        };
        terminal::print(&line)?;
    }
    terminal::print(&format!(
        "{} passed, {failed} failed\n",
        files.len() - failed
    ))?;
    if failed > 0 {
        return Err(Error::failed("some cases failed"));
    }
    Ok(())
}

pub(super) async fn push(
    context: &Context,
    file: &str,
    reference: &str,
    registry: &RegistryArgs,
) -> Result<()> {
    let plugin = context.plugin(file, &SourceArgs::default()).await?;
    terminal::print(&format!(
        "{}\n",
        registry.open()?.push(&plugin, reference).await?
    ))
}

pub(super) async fn pull(
    context: &Context,
    reference: &str,
    out: Option<PathBuf>,
    source: &SourceArgs,
) -> Result<()> {
    registry::parse_reference(reference)?;
    let plugin = context.plugin(reference, source).await?;
    let out = out.unwrap_or_else(|| format!("{}.wasm", plugin.name()).into());
    output::write_file(&out, plugin.bytes())?;
    context.terminal.line(format!("wrote {}", out.display()));
    terminal::print(&format!(
        "{}\n",
        plugin.pinned_reference().unwrap_or(reference)
    ))
}
