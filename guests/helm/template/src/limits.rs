//! The bounds on a render. An error names the one that was passed.

use crate::{Error, Result};

/// A bound, with the name that errors and the manual give it.
pub struct Limit {
    pub name: &'static str,
    pub most: usize,
    /// What is counted.
    pub unit: &'static str,
}

impl Limit {
    #[inline]
    pub fn check(&self, used: usize) -> Result<()> {
        if used > self.most {
            return Err(self.exceeded());
        }
        Ok(())
    }

    #[cold]
    pub fn exceeded(&self) -> Error {
        let Self { name, most, unit } = self;
        Error::of_limit(format!("went past the {name} limit of {most} {unit}"))
    }
}

/// Counts every open `include`, `tpl`, `template`, block and parenthesis, as each takes stack.
pub const TEMPLATE_DEPTH: Limit = Limit {
    name: "templateDepth",
    most: 1000,
    unit: "nested includes, blocks and parentheses",
};

pub const DATA_DEPTH: Limit = Limit {
    name: "dataDepth",
    most: 200,
    unit: "nested maps and lists",
};

pub const LIST_LENGTH: Limit = Limit {
    name: "listLength",
    most: 1_000_000,
    unit: "items",
};

pub const TEXT_SIZE: Limit = Limit {
    name: "textSize",
    most: 32 << 20,
    unit: "bytes",
};

pub const ALIASED_VALUES: Limit = Limit {
    name: "aliasedValues",
    most: 500_000,
    unit: "values copied by YAML aliases",
};
