use std::{collections::BTreeMap, time::Duration};

use serde_json::{Map, Value};

use crate::{Error, Result, manifest::Schema};

/// A type that can be part of a plugin's input. Derive it for structs and plain enums.
pub trait Input: Sized {
    /// What the host validates the input against.
    const SCHEMA: Schema;
    /// Whether a field of this type may be left out.
    const OPTIONAL: bool = false;

    /// Reads a value that fits the schema. An absent field is `null`.
    fn decode(value: Value) -> Result<Self>;
}

macro_rules! through_serde {
    ($($keywords:literal: $($kind:ty),+;)+) => {$($(
        impl Input for $kind {
            const SCHEMA: Schema = Schema::Keywords($keywords);

            fn decode(value: Value) -> Result<Self> {
                serde_json::from_value(value).map_err(|error| Error::invalid_input(error.to_string()))
            }
        }
    )+)+};
}

through_serde! {
    r#""type":"string""#: String;
    r#""type":"boolean""#: bool;
    r#""type":"integer""#: i32, i64;
    r#""type":"integer","minimum":0"#: u16, u32, u64, usize;
    r#""type":"number""#: f64;
    r#""type":"object""#: Map<String, Value>;
    r#""$comment":"any value""#: Value;
}

/// No input.
impl Input for () {
    const SCHEMA: Schema = Schema::Object {
        fields: &[],
        open: false,
    };

    fn decode(_: Value) -> Result<Self> {
        Ok(())
    }
}

impl<T: Input> Input for Option<T> {
    const SCHEMA: Schema = T::SCHEMA;
    const OPTIONAL: bool = true;

    fn decode(value: Value) -> Result<Self> {
        if value.is_null() {
            Ok(None)
        } else {
            T::decode(value).map(Some)
        }
    }
}

impl<T: Input> Input for Vec<T> {
    const SCHEMA: Schema = Schema::List(&T::SCHEMA);

    fn decode(value: Value) -> Result<Self> {
        let Value::Array(items) = value else {
            return Err(Error::invalid_input("not a list"));
        };
        items.into_iter().map(T::decode).collect()
    }
}

impl<T: Input> Input for BTreeMap<String, T> {
    const SCHEMA: Schema = Schema::Map(&T::SCHEMA);

    fn decode(value: Value) -> Result<Self> {
        Map::decode(value)?
            .into_iter()
            .map(|(key, value)| Ok((key, T::decode(value)?)))
            .collect()
    }
}

/// Text such as `500ms`, `90s` or `1h30m`.
impl Input for Duration {
    const SCHEMA: Schema = String::SCHEMA;

    fn decode(value: Value) -> Result<Self> {
        let text = String::decode(value)?;
        let bad =
            || Error::invalid_input(format!("{text:?} is not a duration such as 30s or 1h30m"));
        let (mut rest, mut total) = (text.as_str(), Self::ZERO);
        loop {
            let (digits, tail) = rest.split_at(
                rest.find(|next: char| !next.is_ascii_digit())
                    .ok_or_else(bad)?,
            );
            let units = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000)];
            let (tail, millis) = units
                .iter()
                .find_map(|(unit, millis)| Some((tail.strip_prefix(unit)?, millis)))
                .ok_or_else(bad)?;
            total = total.saturating_add(Self::from_millis(
                u64::from(digits.parse::<u32>().map_err(|_| bad())?) * millis,
            ));
            if tail.is_empty() {
                return Ok(total);
            }
            rest = tail;
        }
    }
}
