//! The source `olm://PACKAGE`, which only fills in the input of the bundled task `operator`.

use serde_json::json;

use super::source::{Installer, Source};
use crate::{
    base::error::{Error, Result},
    k8s::names,
    plugin::{Plugin, files::Tree},
};

pub(super) const SCHEME: &str = "olm://";

pub(super) fn installer(source: &Source<'_>) -> Result<Installer> {
    let package = source.name.trim_start_matches(SCHEME);
    if !names::is_dns_subdomain(package) {
        return Err(Error::usage(format!("{package:?} is no package's name"))
            .hint("write olm://PACKAGE, and give a version with --version"));
    }
    let mut chosen = json!({"package": package});
    if let Some(version) = &source.installer.version {
        chosen["version"] = version.as_str().into();
    }
    Ok(Installer {
        plugin: Plugin::bundled("operator")?,
        input: source.input.read()?.value(chosen),
        options: source.content.options(Tree::default())?,
    })
}
