//! Adds the dependencies that a chart names and does not hold, as `helm dependency build` would.

use std::{collections::HashSet, path::Path};

use serde_json::Value;

use super::{DESCRIPTION, PACKAGED_MARK, parse_range, repository::Repositories};
use crate::{
    base::{
        error::{Error, Result},
        format::{json::Fields, versions::Version, yaml},
        remedy::Remedy,
        text::clip,
    },
    plugin::files::{Fetch, Tree},
};

/// How many folders may lead to one another by `file://`.
const MOST_NESTED: usize = 8;
/// Each costs a download.
const MOST_FETCHED: usize = 200;
const MOST_VALUES: usize = 250_000;

struct Dependency {
    name: String,
    version: String,
    repository: String,
}

/// `null` if the file is missing or broken. The task says what is wrong with it.
pub(super) fn document(tree: &Tree, path: &str) -> Value {
    let read = tree
        .get(path)
        .and_then(|text| yaml::documents(text, MOST_VALUES).ok());
    let first = read.and_then(|read| read.documents.into_iter().next());
    first.map(|document| document.value).unwrap_or_default()
}

/// A version such as 1.2 is a number to YAML.
pub(super) fn version_in(fields: &Value) -> String {
    match &fields["version"] {
        Value::Number(number) => number.to_string(),
        _ => fields.text("version").into(),
    }
}

/// Those of the first of these files that lists any.
fn listed_in(tree: &Tree, paths: [&str; 2]) -> Vec<Dependency> {
    let mut listed = Vec::new();
    for path in paths {
        for fields in document(tree, path).items("dependencies") {
            listed.push(Dependency {
                name: fields.text("name").into(),
                version: version_in(fields),
                repository: fields.text("repository").into(),
            });
        }
        if !listed.is_empty() {
            break;
        }
    }
    listed
}

fn fits(version: &str, range: &str) -> Result<bool> {
    let range = parse_range(range)?;
    Ok(Version::parse(version).is_some_and(|version| range.contains(&version)))
}

/// For a source that has only one version.
pub(super) fn check_version(tree: &Tree, wanted: Option<&str>) -> Result<()> {
    let Some(wanted) = wanted else { return Ok(()) };
    if !tree.is_chart() {
        return Err(Error::usage(
            "the source is no chart, so it has no version to choose",
        ));
    }
    let version = version_in(&document(tree, DESCRIPTION));
    if !fits(&version, wanted)? {
        let version = clip(&version, 60);
        return Err(Error::usage(format!(
            "the chart's version is {version}, not {wanted}"
        )));
    }
    Ok(())
}

/// Whether `charts/` has a chart of this name. An archive is unpacked only if its own name does not
/// tell.
fn is_vendored(tree: &Tree, name: &str, fetch: &Fetch) -> bool {
    let mut archives = Vec::new();
    for (path, contents) in tree.iter() {
        let Some(inner) = path.strip_prefix("charts/") else {
            continue;
        };
        match inner.split_once('/') {
            Some((_, DESCRIPTION)) if document(tree, path).text("name") == name => return true,
            None if inner.ends_with(".tgz") => archives.push((inner, contents)),
            _ => {}
        }
    }
    let is_named_so = |file: &str| {
        let version = file
            .strip_prefix(name)
            .and_then(|rest| rest.strip_prefix('-'));
        version.is_some_and(|rest| Version::parse(rest.trim_end_matches(".tgz")).is_some())
    };
    let holds_it = |file: &str, contents: &[u8]| {
        let unpacked = fetch.tree_of_file(file, contents.to_vec());
        unpacked.is_ok_and(|inner| document(&inner, DESCRIPTION).text("name") == name)
    };
    archives.iter().any(|(file, _)| is_named_so(file))
        || archives
            .iter()
            .any(|(file, contents)| holds_it(file, contents))
}

/// What the chart lacks, at the versions of its lock file where those still fit.
fn missing(tree: &Tree, fetch: &Fetch) -> Result<Vec<Dependency>> {
    let mut listed = listed_in(tree, ["requirements.yaml", DESCRIPTION]);
    listed.retain(|dependency| !dependency.repository.is_empty());
    if listed.len() > MOST_FETCHED {
        return Err(Error::usage(format!(
            "the chart has more than {MOST_FETCHED} dependencies"
        )));
    }
    listed.retain(|dependency| !is_vendored(tree, &dependency.name, fetch));
    if listed.is_empty() {
        return Ok(listed);
    }
    let locked = listed_in(tree, ["requirements.lock", "Chart.lock"]);
    for dependency in &mut listed {
        let is_its_lock = |lock: &&Dependency| {
            lock.name == dependency.name
                && fits(&lock.version, &dependency.version).unwrap_or(false)
        };
        if let Some(lock) = locked.iter().find(is_its_lock) {
            dependency.version.clone_from(&lock.version);
        }
    }
    // One chart may be listed under several aliases.
    let mut seen = HashSet::new();
    listed.retain(|one| seen.insert((one.name.clone(), one.version.clone())));
    Ok(listed)
}

/// `folder` is where the chart lies, if that is on this machine.
pub(super) async fn complete(
    tree: &mut Tree,
    folder: Option<&Path>,
    repositories: &mut Repositories<'_>,
) -> Result<()> {
    let mut resolver = Resolver {
        repositories,
        top: folder,
        depth: 0,
    };
    resolver.complete(tree, folder).await
}

struct Resolver<'a, 'f> {
    repositories: &'a mut Repositories<'f>,
    /// The folder that the user named.
    top: Option<&'a Path>,
    depth: usize,
}

impl Resolver<'_, '_> {
    async fn complete(&mut self, tree: &mut Tree, folder: Option<&Path>) -> Result<()> {
        let fetch = self.repositories.fetch;
        for dependency in missing(tree, fetch)? {
            let name = clip(&dependency.name, 100);
            let found = Box::pin(self.find(&dependency, folder)).await;
            let found =
                found.map_err(|error| error.within(format_args!("the dependency {name}")))?;
            let version = clip(&version_in(&document(&found, DESCRIPTION)), 60);
            fetch
                .reporter
                .info(format!("added the dependency {name} {version}"));
            let place = format!("charts/{name}-{version}").replace("/.", "/");
            // Two ranges may have led to one version.
            if tree.get(&format!("{place}/{DESCRIPTION}")).is_some() {
                continue;
            }
            for (path, contents) in found.iter().filter(|(path, _)| *path != PACKAGED_MARK) {
                tree.insert(&format!("{place}/{path}"), contents.clone(), &fetch.limits)?;
            }
        }
        Ok(())
    }

    async fn find(&mut self, dependency: &Dependency, folder: Option<&Path>) -> Result<Tree> {
        let repository = &dependency.repository;
        if let Some(path) = repository.strip_prefix("file://") {
            let Some(folder) = folder else {
                return Err(Error::usage(
                    "only a chart in a folder may depend on file://",
                ));
            };
            return self.read_folder(&folder.join(path), &dependency.name).await;
        }
        let mut address = repository.clone();
        if let Some(name) = repository
            .strip_prefix('@')
            .or(repository.strip_prefix("alias:"))
        {
            address = self.repositories.address_of(name)?.ok_or_else(|| {
                Error::usage(format!(
                    "Helm has no repository {:?} stored",
                    clip(name, 100)
                ))
            })?;
        }
        let version = Some(dependency.version.as_str());
        self.repositories
            .chart(&address, &dependency.name, version)
            .await
    }

    /// Such a path can lead anywhere, so it is treated as a link.
    async fn read_folder(&mut self, path: &Path, name: &str) -> Result<Tree> {
        let fetch = self.repositories.fetch;
        let top = self.top.and_then(|top| top.canonicalize().ok());
        let is_inside = path
            .canonicalize()
            .is_ok_and(|real| top.is_some_and(|top| real.starts_with(top)));
        if !path.join(DESCRIPTION).is_file() {
            return Err(Error::usage(format!("{} holds no chart", path.display())));
        }
        if !is_inside && !fetch.follows_links {
            let message = format!("{} lies outside the chart's folder", path.display());
            return Err(Error::usage(message).remedy(Remedy::FollowLinks));
        }
        if self.depth == MOST_NESTED {
            return Err(Error::usage("folders depend on each other in a circle"));
        }
        let whole = Fetch {
            is_shallow: false,
            ..fetch.clone()
        };
        let mut tree = whole.tree(&path.to_string_lossy()).await?;
        if document(&tree, DESCRIPTION).text("name") != name {
            return Err(Error::usage(format!(
                "{} holds another chart",
                path.display()
            )));
        }
        self.depth += 1;
        self.complete(&mut tree, Some(path)).await?;
        self.depth -= 1;
        Ok(tree)
    }
}
