//! `.helmignore`: which files of a folder are no part of the chart.

use go_template::{Result, fail};

use crate::glob::Glob;

/// Helm always leaves out the hidden files among the templates.
const ALWAYS: &str = "templates/.?*";

pub(crate) struct Ignore(Vec<Rule>);

struct Rule {
    glob: Glob,
    /// It starts with `!`.
    keeps: bool,
    /// It ends with `/`.
    is_for_folders: bool,
    /// Otherwise it is matched against names, at any depth.
    is_for_paths: bool,
}

impl Ignore {
    pub fn parse(text: &str) -> Result<Self> {
        let mut rules = Vec::new();
        for (index, line) in text.lines().chain([ALWAYS]).map(str::trim).enumerate() {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            let pattern = line.trim_start_matches('!').trim_end_matches('/');
            let Some(glob) = Glob::new(pattern.trim_start_matches('/')) else {
                fail!(".helmignore:{}: not a valid pattern", index + 1);
            };
            rules.push(Rule {
                glob,
                keeps: line.starts_with('!'),
                is_for_folders: line.ends_with('/'),
                is_for_paths: pattern.contains('/'),
            });
        }
        Ok(Self(rules))
    }

    pub fn ignores(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        folders.any(|folder| self.names(folder, true)) || self.names(path, false)
    }

    /// The last rule that matches decides.
    fn names(&self, path: &str, is_folder: bool) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let deciding = self.0.iter().rev().find(|rule| {
            (is_folder || !rule.is_for_folders)
                && rule
                    .glob
                    .matches(if rule.is_for_paths { path } else { name })
        });
        deciding.is_some_and(|rule| !rule.keeps)
    }
}
