//! `semver` and `semverCompare`.

use semver::{BuildMetadata, Prerelease};

use super::versions::{Range, Version};
use crate::{Error, IntType, Object, Result, Value, fail};

functions! {
    "semver"(text: Text) => Value::object(Parsed { version: parse(&text)?, original: text.into() });
    "semverCompare"(range: Text, text: Text) => Range::parse(&range)
        .ok_or_else(|| Error::new("the first argument is no range of versions"))?
        .contains(&parse(&text)?);
}

fn parse(text: &str) -> Result<Version> {
    Version::parse(text).ok_or_else(|| Error::new("invalid semantic version"))
}

struct Parsed {
    version: Version,
    original: String,
}

impl Parsed {
    fn changed(&self, version: semver::Version) -> Value {
        let prefix = if self.original.starts_with('v') {
            "v"
        } else {
            ""
        };
        Value::object(Self {
            original: format!("{prefix}{version}"),
            version: Version(version),
        })
    }

    fn with_suffix(&self, method: &str, text: &str) -> Result<Option<Value>> {
        let mut version = self.version.0.clone();
        let set = match method {
            "SetPrerelease" => Prerelease::new(text).map(|it| version.pre = it),
            "SetMetadata" => BuildMetadata::new(text).map(|it| version.build = it),
            _ => return Ok(None),
        };
        if set.is_err() {
            fail!("invalid suffix for a version");
        }
        Ok(Some(self.changed(version)))
    }

    fn compare(&self, method: &str, other: &Self) -> Option<Value> {
        let order = self.version.compare(&other.version);
        Some(match method {
            "Compare" => Value::int(order as i8),
            "Equal" => order.is_eq().into(),
            "LessThan" => order.is_lt().into(),
            "LessThanEqual" => order.is_le().into(),
            "GreaterThan" => order.is_gt().into(),
            "GreaterThanEqual" => order.is_ge().into(),
            _ => return None,
        })
    }

    fn property(&self, method: &str) -> Option<Value> {
        let semver::Version {
            major,
            minor,
            patch,
            pre,
            build,
        } = &self.version.0;
        let number = |number: &u64| Value::Int(*number as i64, IntType::Uint64);
        let next = |major, minor, patch| self.changed(semver::Version::new(major, minor, patch));
        Some(match method {
            "Major" => number(major),
            "Minor" => number(minor),
            "Patch" => number(patch),
            "Prerelease" => pre.as_str().into(),
            "Metadata" => build.as_str().into(),
            "Original" => self.original.as_str().into(),
            "IncMajor" => next(major.wrapping_add(1), 0, 0),
            "IncMinor" => next(*major, minor.wrapping_add(1), 0),
            // What comes after a prerelease is its release.
            "IncPatch" => next(*major, *minor, patch.wrapping_add(pre.is_empty().into())),
            _ => return None,
        })
    }
}

impl Object for Parsed {
    fn type_name(&self) -> &'static str {
        "*semver.Version"
    }

    fn call(&self, method: &str, arguments: &[Value]) -> Result<Option<Value>> {
        match arguments {
            [] => Ok(self.property(method)),
            [Value::String(text)] => self.with_suffix(method, &text.text()),
            [other] => Ok(other.downcast().and_then(|it| self.compare(method, &it))),
            _ => Ok(None),
        }
    }

    fn text(&self) -> Option<String> {
        Some(self.version.to_string())
    }

    fn data(&self) -> Value {
        self.version.to_string().into()
    }
}
