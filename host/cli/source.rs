//! Tells what a SOURCE is, and which bundled task installs it.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use clap::Args;

use super::{
    Context,
    args::{InputArgs, SourceArgs},
    chart::{self, ChartArgs},
    package,
};
use crate::{
    action::RunOptions,
    base::{
        error::{Error, Result},
        format::yaml,
        net,
        share::Meter,
    },
    plugin::{
        INSTALLERS, Plugin,
        files::{self, Fetch, Location, Tree},
        input::Input,
    },
    release::proposal::AllowedLookup,
};

/// How files are read, and what becomes of the objects that are made of them.
#[derive(Args, Default)]
#[command(next_help_heading = "Files and proposals")]
pub(super) struct ContentArgs {
    /// Let a link in a local folder lead out of it
    #[arg(long)]
    pub follow_links: bool,
    /// Change objects before they are proposed: a file of `target` and `patch`; may be repeated
    #[arg(long, value_name = "FILE")]
    pub patch: Vec<PathBuf>,
    /// Replace the start of image names, as in docker.io=mirror.example.com; may be repeated
    #[arg(long, value_name = "FROM=TO")]
    pub rewrite_image: Vec<String>,
    /// Let the task read objects that are not its own; may be repeated
    #[arg(long, value_name = "KIND[/NAME]")]
    pub allow_lookup: Vec<AllowedLookup>,
}

/// What only a SOURCE takes.
#[derive(Args)]
#[command(next_help_heading = "Source")]
pub(super) struct InstallerArgs {
    /// Also read the folders inside a folder of manifests
    #[arg(short = 'R', long)]
    pub recursive: bool,
    /// The version of the chart or operator
    #[arg(long, value_name = "VERSION")]
    pub version: Option<String>,
    #[command(flatten)]
    pub chart: ChartArgs,
}

/// A SOURCE, with all the flags that say how to read it.
pub(super) struct Source<'a> {
    pub name: &'a str,
    pub installer: &'a InstallerArgs,
    pub content: &'a ContentArgs,
    pub input: &'a InputArgs,
    pub registry: &'a SourceArgs,
}

impl Source<'_> {
    fn is_in_registry(&self) -> bool {
        let repo = self.installer.chart.repo.as_deref();
        repo.unwrap_or(self.name)
            .starts_with(crate::plugin::registry::SCHEME)
    }
}

/// The run that installs a source.
pub(super) struct Installer {
    pub plugin: Plugin,
    pub input: Input,
    pub options: RunOptions,
}

/// Whether `host inspect` is given something to install, and not a plugin.
pub(super) fn is_source(name: &str) -> bool {
    let path = Path::new(name);
    if Plugin::bundled(name).is_ok() && !(INSTALLERS.contains(&name) && path.exists()) {
        return false;
    }
    if name == "-" || files::is_url(name) || path.is_dir() || name.starts_with(package::SCHEME) {
        return true;
    }
    if !path.is_file() {
        // A pipe cannot be looked into and then read.
        return path.exists();
    }
    let mut start = [0; 4];
    let is_read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
    !name.ends_with(".wasm") && (is_read.is_err() || start != *b"\0asm")
}

impl ContentArgs {
    /// The options for a run that is handed these files.
    pub fn options(&self, files: Tree) -> Result<RunOptions> {
        let mut options = RunOptions {
            files: files.into(),
            ..RunOptions::default()
        };
        let proposal = &mut options.proposal;
        for file in &self.patch {
            proposal
                .edits
                .add_patches(&file.to_string_lossy(), &yaml::read_file(file)?)?;
        }
        for flag in &self.rewrite_image {
            proposal
                .edits
                .add_rewrite(flag)
                .map_err(|error| error.within("--rewrite-image"))?;
        }
        proposal.lookups.clone_from(&self.allow_lookup);
        Ok(options)
    }
}

impl Context {
    pub fn fetch(&self, content: &ContentArgs, source: &SourceArgs) -> Result<Fetch> {
        let mut authorities = Vec::new();
        if let Some(file) = &source.registry.registry_ca {
            authorities = net::certificates(&yaml::read_file(file)?)
                .map_err(|error| error.within(file.display()))?;
        }
        Ok(Fetch {
            limits: self.session.limits(),
            reporter: self.session.reporter.clone(),
            is_shallow: false,
            follows_links: content.follow_links,
            authorities,
            registry: Some(source.registry.open()?.with_helm_logins().into()),
            key: source.read_key()?,
            reads_helm_settings: true,
            meter: Meter::default(),
            reach: net::Reach::default(),
        })
    }

    /// Fetches a source, and picks its task.
    pub async fn installer(&self, source: &Source<'_>) -> Result<Installer> {
        if source.name == "-" && source.input.files.iter().any(|file| file == Path::new("-")) {
            return Err(Error::usage("standard input can be read only once"));
        }
        if source.registry.key.is_some() && !source.is_in_registry() {
            return Err(Error::usage(
                "--key checks a signature in a registry, so it needs an oci:// source",
            ));
        }
        if source.name.starts_with(package::SCHEME) {
            source.installer.chart.refuse()?;
            return package::installer(source);
        }
        let fetch = Fetch {
            is_shallow: !source.installer.recursive,
            ..self.fetch(source.content, source.registry)?
        };
        let location = Location {
            source: source.name,
            repo: source.installer.chart.repo.as_deref(),
            version: source.installer.version.as_deref(),
        };
        let files = self.session.bounded(fetch.source(location)).await?;
        if files.is_chart() {
            return chart::installer(source, files);
        }
        source.installer.chart.refuse()?;
        Ok(Installer {
            plugin: Plugin::bundled("manifests")?,
            input: source.input.read()?,
            options: source.content.options(files)?,
        })
    }
}

/// How a recording at `file` names the files of a source: by a path from its own folder, and never
/// by the parts of a URL that may hold credentials.
pub(super) fn as_recorded(source: &str, file: Option<&PathBuf>) -> Option<String> {
    let folder = std::path::absolute(file?).ok()?.parent()?.to_owned();
    if files::is_url(source) {
        return source.parse().ok().map(|url| net::shown(&url));
    }
    if source == "-" {
        return Some(source.into());
    }
    let path = std::path::absolute(source).ok()?;
    Some(
        pathdiff::diff_paths(&path, folder)
            .unwrap_or(path)
            .to_string_lossy()
            .into(),
    )
}
