//! The types that a plugin's input is made of, each with its JSON Schema.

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
                serde_json::from_value(value)
                    .map_err(|error| Error::invalid_input(error.to_string()))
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

/// Text that the host takes as a duration too, such as `500ms`, `1.5h`, `1h 30m` or `PT90S`.
impl Input for Duration {
    const SCHEMA: Schema = String::SCHEMA;

    fn decode(value: Value) -> Result<Self> {
        let text = String::decode(value)?;
        parse_duration(&text).ok_or_else(|| {
            Error::invalid_input(format!("{text:?} is not a duration such as 30s or 1h30m"))
        })
    }
}

const SECOND: u128 = 1_000_000_000;
const MINUTE: u128 = 60 * SECOND;
const HOUR: u128 = 60 * MINUTE;
/// The host's own "never": ten years.
const LONGEST: u128 = 10 * 365 * 24 * HOUR;

/// Written out since a crate for it would double the size of a small plugin.
fn parse_duration(text: &str) -> Option<Duration> {
    let text = text.to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let bare = unsigned.strip_suffix(" ago").unwrap_or(unsigned);
    let nanos = if bare == "0" {
        0
    } else if let [hours, minutes, seconds] = bare.split(':').collect::<Vec<_>>()[..] {
        scale(hours, HOUR)? + scale(minutes, MINUTE)? + scale(seconds, SECOND)?
    } else {
        sum_of_units(bare.strip_prefix("pt").unwrap_or(bare))?
    };
    let is_negative = text.starts_with('-') || bare != unsigned;
    if is_negative && nanos > 0 {
        return None;
    }
    u64::try_from(nanos.min(LONGEST))
        .ok()
        .map(Duration::from_nanos)
}

/// The nanoseconds in a text such as `1 hour, 30.5m`.
fn sum_of_units(mut rest: &str) -> Option<u128> {
    let mut total = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(char::is_alphabetic)?);
        let unit_end = tail.find(|next: char| !next.is_alphabetic());
        let (unit, tail) = tail.split_at(unit_end.unwrap_or(tail.len()));
        total += scale(number.trim_end(), nanos_in(unit)?)?;
        rest = tail.strip_prefix(',').unwrap_or(tail).trim_start();
        if rest.is_empty() {
            return Some(total);
        }
    }
}

fn nanos_in(unit: &str) -> Option<u128> {
    Some(match unit {
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        "m" | "min" | "mins" | "minute" | "minutes" => MINUTE,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "ms" | "msec" | "msecs" | "milli" | "millis" | "millisecond" | "milliseconds" => 1_000_000,
        "us" | "usec" | "usecs" | "micro" | "micros" | "microsecond" | "microseconds" => 1000,
        "µs" | "µsec" | "µsecs" => 1000,
        "ns" | "nsec" | "nsecs" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => 1,
        _ => return None,
    })
}

/// A decimal number, of at most nine places, times a unit.
fn scale(number: &str, unit: u128) -> Option<u128> {
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, "0"));
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) || fraction.len() > 9 {
        return None;
    }
    let whole = u128::from(whole.parse::<u64>().ok()?);
    let billionths = u128::from(format!("{fraction:0<9}").parse::<u64>().ok()?);
    Some(whole * unit + billionths * unit / SECOND)
}
