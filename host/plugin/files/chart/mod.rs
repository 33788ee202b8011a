//! Finds a source wherever it lies, and completes it if it is a Helm chart.
//!
//! This knows how charts are stored and what they depend on, and nothing of their templates. Every
//! request goes through [`Fetch::download`] or [`Fetch::pull`].

mod dependencies;
pub(crate) mod index;
mod repository;
mod settings;

use std::path::Path;

use bytes::Bytes;

use self::repository::Repositories;
use super::{Fetch, Tree, is_url};
use crate::{
    base::{
        error::{Error, Result},
        format::versions::{Range, Version},
        limits::Limits,
        net::Reach,
        text::{clip, first_few},
    },
    plugin::registry::{self, ChartReference, Registry},
};

const DESCRIPTION: &str = "Chart.yaml";
/// Tells the task that `.helmignore` was applied when the chart was packed.
const PACKAGED_MARK: &str = ".helmpackaged";

/// Where files are to be had.
#[derive(Clone, Copy, Default)]
pub(crate) struct Location<'a> {
    /// A path, `-`, a URL, `oci://REF`, or the name of a chart in a repository.
    pub source: &'a str,
    /// The address of that repository.
    pub repo: Option<&'a str>,
    /// A version or a range of them. Without it: the newest that is no prerelease.
    pub version: Option<&'a str>,
}

impl<'a> From<&'a str> for Location<'a> {
    fn from(source: &'a str) -> Self {
        Self {
            source,
            ..Self::default()
        }
    }
}

impl Tree {
    pub fn is_chart(&self) -> bool {
        self.get(DESCRIPTION).is_some()
    }

    pub fn chart_version(&self) -> Option<String> {
        let description = dependencies::document(self, DESCRIPTION);
        Some(dependencies::version_in(&description)).filter(|version| !version.is_empty())
    }

    pub(super) fn mark_if_packaged_chart(&mut self, limits: &Limits) -> Result<()> {
        let has = |path| self.get(path).is_some();
        if has(DESCRIPTION) && has(".helmignore") && !has(PACKAGED_MARK) {
            self.insert(PACKAGED_MARK, Bytes::new(), limits)?;
        }
        Ok(())
    }
}

impl Fetch {
    /// The files of any source. A chart comes with the dependencies that it does not hold itself.
    pub async fn source(&self, location: Location<'_>) -> Result<Tree> {
        let mut repositories = Repositories::new(self);
        let Location {
            source, version, ..
        } = location;
        let repo = location.repo.map(|repo| repo.trim_end_matches('/'));
        let is_in_registry = repo.unwrap_or(source).starts_with(registry::SCHEME);
        if self.key.is_some() && !is_in_registry {
            return Err(Error::usage(
                "--key checks a signature in a registry, so it needs an oci:// source",
            ));
        }
        let mut folder = None;
        let mut tree = if let Some(repo) = repo {
            repositories.chart(repo, source, version).await?
        } else if is_in_registry {
            self.pull(source, version).await?
        } else if let Some((repo, name)) = repositories.split_known(source)? {
            repositories.chart(&repo, name, version).await?
        } else {
            let is_chart_folder = !is_url(source) && Path::new(source).join(DESCRIPTION).is_file();
            folder = is_chart_folder.then_some(Path::new(source));
            let whole = Self {
                is_shallow: self.is_shallow && !is_chart_folder,
                ..self.clone()
            };
            let tree = whole.tree(source).await?;
            dependencies::check_version(&tree, version)?;
            tree
        };
        // What is fetched now would not be under the signature.
        if tree.is_chart() && self.key.is_none() {
            dependencies::complete(&mut tree, folder, &mut repositories).await?;
        }
        Ok(tree)
    }

    /// Whether this is `REPOSITORY/CHART`, for a repository that Helm has stored.
    pub fn knows_repository_of(&self, source: &str) -> Result<bool> {
        Ok(Repositories::new(self).split_known(source)?.is_some())
    }

    /// The reference of a plugin's newest version in a range. Whether that plugin may be pulled is
    /// not for the reach of files to say.
    pub async fn resolve(&self, plugin: &str, range: &str) -> Result<String> {
        let reference = ChartReference::parse(plugin, &Reach::default())?;
        Ok(self.at_version(reference, Some(range)).await?.to_string())
    }

    fn registry(&self) -> Result<&Registry> {
        let registry = self.registry.as_deref();
        registry.ok_or_else(|| Error::usage("an oci:// source cannot be used here"))
    }

    /// What is packed at `oci://REF`.
    async fn pull(&self, reference: &str, version: Option<&str>) -> Result<Tree> {
        let reference = ChartReference::parse(reference, &self.reach)?;
        let reference = self.at_version(reference, version).await?;
        let key = self.key.as_ref();
        let registry = self.registry()?;
        let pulled = registry.pull_chart(&reference, key, &self.limits, &self.meter);
        let mut tree = self.tree_of_file(&reference.to_string(), pulled.await?)?;
        tree.repository = reference.repository();
        Ok(tree)
    }

    async fn at_version(
        &self,
        mut reference: ChartReference,
        version: Option<&str>,
    ) -> Result<ChartReference> {
        match (reference.is_versioned(), version) {
            (true, None) => {}
            (true, Some(_)) => {
                return Err(Error::usage(
                    "give the version in the reference or beside it, not both",
                ));
            }
            (false, Some(exact)) if semver::Version::parse(exact).is_ok() => {
                reference.set_version(exact);
            }
            (false, _) => {
                let offered = self.registry()?.chart_versions(&reference).await?;
                let chosen = choose(&offered, version).map_err(|error| error.within(&reference))?;
                reference.set_version(&offered[chosen]);
            }
        }
        Ok(reference)
    }
}

/// The index of the version that is written as `wanted`, or else of the newest in that range.
fn choose(offered: &[String], wanted: Option<&str>) -> Result<usize> {
    let wanted = wanted.map(str::trim).filter(|text| !text.is_empty());
    if let Some(exact) = offered.iter().position(|one| Some(one.as_str()) == wanted) {
        return Ok(exact);
    }
    let range = parse_range(wanted.unwrap_or("*"))?;
    let mut versions = Vec::new();
    for (index, text) in offered.iter().enumerate() {
        versions.extend(Version::parse(text).map(|version| (version, index)));
    }
    versions.sort_by(|one, other| other.0.compare(&one.0));
    if let Some((_, index)) = versions.iter().find(|(version, _)| range.contains(version)) {
        return Ok(*index);
    }
    let error = Error::usage(match wanted {
        Some(wanted) => format!("no version fits {wanted:?}"),
        None => "it has no version that is not a prerelease".into(),
    });
    if versions.is_empty() {
        return Err(error);
    }
    let newest = versions.iter().map(|(_, index)| clip(&offered[*index], 60));
    Err(error.hint(format!("there are {}", first_few(newest, 5))))
}

fn parse_range(text: &str) -> Result<Range> {
    Range::parse(text).ok_or_else(|| {
        Error::usage(format!(
            "{:?} is no version or range, such as 1.2.3 or ^1.2",
            clip(text, 100)
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(wanted: Option<&str>) -> Result<&'static str> {
        let all = [
            "1.9.0",
            "latest",
            "2.1.0-rc.1",
            "v2.0.0",
            "1.10.0",
            "1.10.0+b",
        ];
        choose(&all.map(String::from), wanted).map(|index| all[index])
    }

    #[test]
    fn newest_release_is_the_default() {
        assert_eq!(chosen(None).unwrap(), "v2.0.0");
    }

    #[test]
    fn range_gives_its_newest_version() {
        assert_eq!(chosen(Some("^1.2")).unwrap(), "1.10.0");
        assert_eq!(chosen(Some(">=2.0.0-0")).unwrap(), "2.1.0-rc.1");
    }

    #[test]
    fn version_as_written_wins_over_an_equal_one() {
        assert_eq!(chosen(Some("1.10.0+b")).unwrap(), "1.10.0+b");
    }

    #[test]
    fn range_without_a_version_lists_the_newest() {
        let error = chosen(Some("3.x")).unwrap_err().to_string();
        assert!(error.contains("there are 2.1.0-rc.1, v2.0.0"), "{error}");
    }
}
