//! How much a plugin may use. A controller's limits count per reconcile.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::base::{
    error::{Error, ErrorKind, Result},
    format::units,
    remedy::Remedy,
    text::nearest,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Limit {
    Memory,
    TableElements,
    Stack,
    Compute,
    WallTime,
    ComponentSize,
    ValueSize,
    ValueDepth,
    Handles,
    Watches,
    Requests,
    Objects,
    LogBytes,
    OutputBytes,
    CompileTime,
    CompileMemory,
    FileBytes,
    Files,
    FileDepth,
}

#[derive(Clone, Copy)]
enum Unit {
    Bytes,
    Count,
    Millis,
}

struct Row {
    limit: Limit,
    name: &'static str,
    unit: Unit,
    default: u64,
    /// Past this the host itself would be at risk.
    highest: u64,
}

const fn row(limit: Limit, name: &'static str, unit: Unit, default: u64, highest: u64) -> Row {
    Row {
        limit,
        name,
        unit,
        default,
        highest,
    }
}

const UNBOUNDED: u64 = 1 << 48;
const TEN_YEARS: u64 = 10 * 365 * 24 * 3600 * 1000;

/// In the order of [`Limit`].
const TABLE: [Row; 19] = [
    row(Limit::Memory, "memory", Unit::Bytes, 256 << 20, UNBOUNDED),
    row(
        Limit::TableElements,
        "tableElements",
        Unit::Count,
        100_000,
        UNBOUNDED,
    ),
    row(Limit::Stack, "stack", Unit::Bytes, 1 << 20, 256 << 20),
    row(Limit::Compute, "compute", Unit::Millis, 30_000, UNBOUNDED),
    row(
        Limit::WallTime,
        "wallTime",
        Unit::Millis,
        TEN_YEARS,
        TEN_YEARS,
    ),
    row(
        Limit::ComponentSize,
        "componentSize",
        Unit::Bytes,
        64 << 20,
        UNBOUNDED,
    ),
    row(
        Limit::ValueSize,
        "valueSize",
        Unit::Bytes,
        32 << 20,
        UNBOUNDED,
    ),
    row(Limit::ValueDepth, "valueDepth", Unit::Count, 100, 120),
    row(Limit::Handles, "handles", Unit::Count, 1_000, UNBOUNDED),
    row(Limit::Watches, "watches", Unit::Count, 64, UNBOUNDED),
    row(Limit::Requests, "requests", Unit::Count, 100_000, UNBOUNDED),
    row(Limit::Objects, "objects", Unit::Count, 20_000, UNBOUNDED),
    row(Limit::LogBytes, "logBytes", Unit::Bytes, 4 << 20, UNBOUNDED),
    row(
        Limit::OutputBytes,
        "outputBytes",
        Unit::Bytes,
        32 << 20,
        UNBOUNDED,
    ),
    row(
        Limit::CompileTime,
        "compileTime",
        Unit::Millis,
        120_000,
        TEN_YEARS,
    ),
    row(
        Limit::CompileMemory,
        "compileMemory",
        Unit::Bytes,
        768 << 20,
        UNBOUNDED,
    ),
    row(
        Limit::FileBytes,
        "fileBytes",
        Unit::Bytes,
        100 << 20,
        UNBOUNDED,
    ),
    row(Limit::Files, "files", Unit::Count, 10_000, UNBOUNDED),
    row(Limit::FileDepth, "fileDepth", Unit::Count, 32, 1_000),
];

impl Limit {
    fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        TABLE.iter().map(|row| row.name)
    }

    fn show(self, amount: u64) -> String {
        match self.row().unit {
            Unit::Bytes => units::show_size(amount),
            Unit::Count => amount.to_string(),
            Unit::Millis => units::show_duration(Duration::from_millis(amount)),
        }
    }
}

/// The limits that were set. The others have their defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Limits {
    chosen: BTreeMap<Limit, u64>,
    by_policy: BTreeMap<Limit, u64>,
}

impl Limits {
    /// Sets one limit from text, as in `memory` and `512Mi`.
    pub fn set(&mut self, name: &str, amount: &str) -> Result<()> {
        let row = TABLE.iter().find(|row| row.name == name).ok_or_else(|| {
            Error::usage(format!("there is no limit {name:?}")).hint(
                match nearest(name, Limit::names()) {
                    Some(known) => format!("did you mean {known:?}?"),
                    None => format!(
                        "the limits are: {}",
                        Limit::names().collect::<Vec<_>>().join(", ")
                    ),
                },
            )
        })?;
        let parsed = match row.unit {
            Unit::Bytes => units::parse_size(amount),
            Unit::Count => amount
                .parse()
                .map_err(|_| format!("{amount:?} is not a whole number")),
            Unit::Millis => {
                units::parse_duration(amount).map(|duration| duration.as_millis() as u64)
            }
        };
        let amount = parsed.map_err(|message| Error::usage(format!("limit {name}: {message}")))?;
        if amount == 0 || amount > row.highest {
            let highest = row.limit.show(row.highest);
            return Err(Error::usage(format!(
                "limit {name} must be above zero and at most {highest}"
            )));
        }
        self.chosen.insert(row.limit, amount);
        Ok(())
    }

    /// Reads the `limits` of a policy.
    pub fn from_document(entries: &BTreeMap<String, Value>) -> Result<Self> {
        let mut limits = Self::default();
        for (name, amount) in entries {
            limits.set(
                name,
                &amount
                    .as_str()
                    .map_or_else(|| amount.to_string(), str::to_owned),
            )?;
        }
        Ok(limits)
    }

    /// A policy's limit replaces the default, and the user may only lower it.
    pub fn under(mut self, policy: &Self) -> Self {
        self.by_policy = policy.chosen.clone();
        self
    }

    pub fn get(&self, limit: Limit) -> u64 {
        let set = [self.chosen.get(&limit), self.by_policy.get(&limit)];
        set.into_iter()
            .flatten()
            .copied()
            .min()
            .unwrap_or(limit.row().default)
    }

    pub fn size(&self, limit: Limit) -> usize {
        usize::try_from(self.get(limit)).unwrap_or(usize::MAX)
    }

    pub fn time(&self, limit: Limit) -> Duration {
        Duration::from_millis(self.get(limit))
    }

    pub fn check(&self, limit: Limit, used: usize) -> Result<()> {
        if used > self.size(limit) {
            Err(self.exceeded(limit))
        } else {
            Ok(())
        }
    }

    /// Names the limit and how to raise it.
    pub fn exceeded(&self, limit: Limit) -> Error {
        let name = limit.row().name;
        let amount = self.get(limit);
        let subject = match limit {
            Limit::FileBytes | Limit::Files | Limit::FileDepth => "the files go",
            _ => "the plugin went",
        };
        let message = format!("{subject} past the {name} limit of {}", limit.show(amount));
        let mut error = Error::new(ErrorKind::Limit, message);
        if self.by_policy.get(&limit) == Some(&amount) {
            error = error.hint(format!("the policy sets it; raise limits.{name} there"));
        } else {
            let amount = limit.show(amount.saturating_mul(2).min(limit.row().highest));
            error = error.remedy(Remedy::RaiseLimit { name, amount });
        }
        error.limit = Some(name);
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_is_in_the_order_of_the_enum() {
        assert!(
            TABLE
                .iter()
                .enumerate()
                .all(|(index, row)| row.limit as usize == index)
        );
    }

    #[test]
    fn a_flag_can_lower_a_policys_limit_but_not_raise_it() {
        let with = |amount| {
            let mut limits = Limits::default();
            limits.set("memory", amount).unwrap();
            limits
        };
        assert_eq!(
            with("1Gi").under(&with("512Mi")).get(Limit::Memory),
            512 << 20
        );
        assert_eq!(
            with("1Mi").under(&with("512Mi")).get(Limit::Memory),
            1 << 20
        );
        assert_eq!(
            Limits::default().under(&with("512Mi")).get(Limit::Memory),
            512 << 20
        );
    }

    #[test]
    fn the_manual_gives_each_default() {
        let manual =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/security.md"))
                .unwrap();
        for row in TABLE.iter().filter(|row| row.limit != Limit::WallTime) {
            assert!(
                manual.contains(&format!(
                    "| `{}` | {} |",
                    row.name,
                    row.limit.show(row.default)
                )),
                "{}",
                row.name
            );
        }
    }
}
