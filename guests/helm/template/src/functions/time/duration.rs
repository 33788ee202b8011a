//! Go's durations, such as `1h30m`, which count nanoseconds.

use crate::{IntType, Object, Result, Value};

const MICROSECOND: u64 = 1000;
const MILLISECOND: u64 = 1000 * MICROSECOND;
const SECOND: u64 = 1000 * MILLISECOND;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

pub(super) fn parse(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |it: char| it.is_ascii_digit() || it == '.';
    let mut total: u64 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|it| !is_numeric(it))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => MICROSECOND,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let whole: u64 = format!("0{whole}").parse().ok()?;
        let fraction: f64 = format!("0.{fraction}").parse().ok()?;
        total = total.checked_add(whole.checked_mul(unit)?)?;
        total = total.checked_add((fraction * unit as f64).round() as u64)?;
        rest = after;
        if rest.is_empty() {
            let total = i64::try_from(total).ok()?;
            return Some(if text.starts_with('-') { -total } else { total });
        }
    }
}

pub(super) fn show(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let size = nanoseconds.unsigned_abs();
    let decimal = |amount: u64, unit: u64| {
        let fraction = format!(".{:01$}", amount % unit, unit.ilog10() as usize);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        format!("{}{fraction}", amount / unit)
    };
    let minutes = size % HOUR / MINUTE;
    let seconds = decimal(size % MINUTE, SECOND);
    match size {
        0 => "0s".into(),
        1..MICROSECOND => format!("{sign}{size}ns"),
        MICROSECOND..MILLISECOND => format!("{sign}{}µs", decimal(size, MICROSECOND)),
        MILLISECOND..SECOND => format!("{sign}{}ms", decimal(size, MILLISECOND)),
        SECOND..MINUTE => format!("{sign}{seconds}s"),
        MINUTE..HOUR => format!("{sign}{minutes}m{seconds}s"),
        HOUR.. => format!("{sign}{}h{minutes}m{seconds}s", size / HOUR),
    }
}

pub(super) fn to_whole_seconds(nanoseconds: i64) -> i64 {
    let second = SECOND as i64;
    nanoseconds.saturating_add(nanoseconds.signum() * second / 2) / second * second
}

/// Sprig takes only a string or an `int64`, and anything else for zero.
pub(super) fn of_seconds(seconds: &Value) -> String {
    let seconds = match seconds {
        Value::String(text) => text.text().parse().unwrap_or(0),
        Value::Int(seconds, IntType::Int64) => *seconds,
        _ => 0,
    };
    show(seconds.wrapping_mul(SECOND as i64))
}

/// Only the largest unit: `2h`, or `3mo`.
pub(super) fn rounded(nanoseconds: i64) -> String {
    let size = nanoseconds.unsigned_abs();
    let units = [
        (365 * DAY, "y"),
        (30 * DAY, "mo"),
        (DAY, "d"),
        (HOUR, "h"),
        (MINUTE, "m"),
        (SECOND, "s"),
    ];
    match units.iter().find(|(unit, _)| size > *unit) {
        Some((unit, name)) => format!("{}{name}", size / unit),
        None => "0s".into(),
    }
}

pub(super) struct Duration(pub i64);

impl Object for Duration {
    fn type_name(&self) -> &'static str {
        "time.Duration"
    }

    fn call(&self, method: &str, _: &[Value]) -> Result<Option<Value>> {
        Ok(Some(match method {
            "Hours" => (self.0 as f64 / HOUR as f64).into(),
            "Minutes" => (self.0 as f64 / MINUTE as f64).into(),
            "Seconds" => (self.0 as f64 / SECOND as f64).into(),
            "Milliseconds" => (self.0 / MILLISECOND as i64).into(),
            "Microseconds" => (self.0 / MICROSECOND as i64).into(),
            "Nanoseconds" => self.0.into(),
            _ => return Ok(None),
        }))
    }

    fn text(&self) -> Option<String> {
        Some(show(self.0))
    }

    fn underlying(&self) -> Option<Value> {
        Some(self.0.into())
    }
}
