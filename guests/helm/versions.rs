//! Versions and ranges of versions, in the dialect of Helm's charts and repositories.
//!
//! The template functions and the host both compile this file. It lies in no crate's folder, so
//! that the host's package can hold it.

use std::{cmp::Ordering, fmt};

use semver::{BuildMetadata, Prerelease};

/// A semantic version. It may start with `v`, and leave out the minor and patch numbers.
#[derive(Clone, Debug)]
pub struct Version(pub semver::Version);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let (version, given) = parse_partial(text)?;
        let numbers = text.split(['-', '+']).next()?;
        (given == numbers.split('.').count()).then_some(version)
    }

    /// Which is newer. Build metadata does not count.
    pub fn compare(&self, other: &Self) -> Ordering {
        self.0.cmp_precedence(&other.0)
    }

    fn numbers(&self) -> [u64; 3] {
        [self.0.major, self.0.minor, self.0.patch]
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Also says how many numbers stand before the first wildcard or the end.
fn parse_partial(text: &str) -> Option<(Version, usize)> {
    fn suffix(text: &str, mark: char) -> Option<(&str, &str)> {
        match text.split_once(mark) {
            Some((_, "")) => None,
            split => Some(split.unwrap_or((text, ""))),
        }
    }
    let (text, build) = suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
    let (text, prerelease) = suffix(text, '-')?;
    let mut numbers = [0; 3];
    let mut given = 0;
    for (index, part) in text.split('.').enumerate() {
        let slot = numbers.get_mut(index)?;
        if !matches!(part, "x" | "X" | "*") {
            let number = part.parse().ok()?;
            if given == index {
                *slot = number;
                given += 1;
            }
        }
    }
    let mut version = semver::Version::new(numbers[0], numbers[1], numbers[2]);
    version.pre = Prerelease::new(prerelease).ok()?;
    version.build = BuildMetadata::new(build).ok()?;
    Some((Version(version), given))
}

/// Such as `>=1.2 <2 || ^3.1`, `1.x` or `1.2 - 1.4`.
#[derive(Clone, Debug)]
pub struct Range {
    /// A version must meet every bound of one of these.
    alternatives: Vec<Vec<Bound>>,
}

#[derive(Clone, Debug)]
struct Bound {
    operator: String,
    version: Version,
    /// How many of its numbers were written.
    given: usize,
}

impl Range {
    pub fn parse(text: &str) -> Option<Self> {
        let alternatives: Option<_> = text.split("||").map(parse_bounds).collect();
        Some(Self {
            alternatives: alternatives?,
        })
    }

    /// A prerelease counts only where a bound names one, as `>=1.20-0` does.
    pub fn contains(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|bounds| {
            let takes_prereleases = bounds.iter().any(|bound| !bound.version.0.pre.is_empty());
            (takes_prereleases || version.0.pre.is_empty())
                && bounds.iter().all(|bound| bound.admits(version))
        })
    }
}

fn parse_bounds(text: &str) -> Option<Vec<Bound>> {
    let is_separator = |it: char| it == ',' || it.is_whitespace();
    let mut bounds: Vec<Bound> = Vec::new();
    let mut rest = text.trim();
    loop {
        let after_operator = rest.trim_start_matches(['=', '!', '<', '>', '~', '^', '-']);
        let mut operator = &rest[..rest.len() - after_operator.len()];
        match operator {
            "-" if after_operator.starts_with(' ') => {
                bounds
                    .last_mut()
                    .filter(|it| it.operator.is_empty())?
                    .operator = ">=".into();
                operator = "<=";
            }
            "" | "=" | "!=" | "<" | ">" | "<=" | "=<" | ">=" | "=>" | "~" | "~>" | "^" => {}
            _ => return None,
        }
        let written = after_operator.trim_start();
        let (written, after) =
            written.split_at(written.find(is_separator).unwrap_or(written.len()));
        let (version, given) = parse_partial(written)?;
        bounds.push(Bound {
            operator: operator.into(),
            version,
            given,
        });
        if after.is_empty() {
            return Some(bounds);
        }
        rest = after.trim_start();
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
}

impl Bound {
    fn admits(&self, version: &Version) -> bool {
        let order = version.compare(&self.version);
        let own = self.version.numbers();
        let by_first = |count: usize| version.numbers()[..count].cmp(&own[..count]);
        // Against `1.2`, every 1.2.x is neither above nor below.
        let coarse_order = match self.given {
            1 | 2 => by_first(self.given),
            _ => order,
        };
        match self.operator.as_str() {
            "<" => order.is_lt(),
            ">=" | "=>" => order.is_ge(),
            ">" => coarse_order.is_gt(),
            "<=" | "=<" if self.given == 0 => by_first(2).is_le(),
            "<=" | "=<" => coarse_order.is_le(),
            "!=" if self.given == 2 => coarse_order.is_ne() || version.0.pre != self.version.0.pre,
            "!=" => coarse_order.is_ne(),
            "~" | "~>" if own == [0; 3] && self.given == 3 => order.is_ge(),
            "~" | "~>" => order.is_ge() && by_first(self.given.min(2)).is_eq(),
            "^" => {
                let leading_zeros = own.iter().take_while(|number| **number == 0).count();
                order.is_ge() && by_first(self.given.min(leading_zeros + 1)).is_eq()
            }
            _ if self.given == 3 => order.is_eq(),
            _ => order.is_ge() && by_first(self.given).is_eq(),
        }
    }
}
