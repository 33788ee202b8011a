//! Durations and sizes as people write them.

use std::time::Duration;

use serde::{Deserialize, de};

/// Far enough to mean "never", and near enough to add to any instant.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// Reads `90s`, `1h30m` or `500ms`. Only zero may go without a unit.
pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let parsed = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|signed| Duration::try_from(signed).ok());
    parsed
        .map(|duration| duration.min(LONGEST))
        .ok_or_else(|| format!("{text:?} is not a duration such as 30s or 1h30m"))
}

pub(crate) fn show_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    if seconds == 0 {
        return format!("{}ms", duration.as_millis());
    }
    if seconds < 10 && duration.subsec_millis() >= 100 {
        return format!("{seconds}.{}s", duration.subsec_millis() / 100);
    }
    let parts = [
        (seconds / 3600, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
    ];
    parts
        .iter()
        .filter(|(amount, _)| *amount > 0)
        .map(|(amount, unit)| format!("{amount}{unit}"))
        .collect()
}

const BINARY_UNITS: [(&str, u64); 3] = [("Gi", 1 << 30), ("Mi", 1 << 20), ("Ki", 1 << 10)];

/// Reads `4096`, `64Ki`, `256Mi` or `1GiB`.
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    let bare = text.strip_suffix('B').unwrap_or(text);
    let scaled = BINARY_UNITS
        .iter()
        .find_map(|(unit, scale)| Some((bare.strip_suffix(unit)?, *scale)));
    let (digits, scale) = scaled.unwrap_or((bare, 1));
    let size = digits
        .parse::<u64>()
        .ok()
        .and_then(|number| number.checked_mul(scale));
    size.ok_or_else(|| format!("{text:?} is not a size such as 64Ki or 256Mi"))
}

pub(crate) fn show_size(bytes: u64) -> String {
    let unit = BINARY_UNITS
        .iter()
        .find(|(_, scale)| bytes >= *scale && bytes.is_multiple_of(*scale));
    unit.map_or_else(
        || bytes.to_string(),
        |(unit, scale)| format!("{}{unit}", bytes / scale),
    )
}

/// A duration in a document.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span(pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_duration(&String::deserialize(deserializer)?)
            .map(Self)
            .map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_and_sizes_read_back_as_written() {
        for text in ["500ms", "1.5s", "30s", "20m", "1h30m"] {
            assert_eq!(show_duration(parse_duration(text).unwrap()), text);
        }
        for text in ["100", "64Ki", "256Mi", "2Gi"] {
            assert_eq!(show_size(parse_size(text).unwrap()), text);
        }
    }

    #[test]
    fn a_bare_negative_or_overflowing_number_is_refused() {
        assert!(parse_duration("30").is_err() && parse_duration("-1s").is_err());
        assert!(parse_size("99999999999999Gi").is_err());
    }
}
