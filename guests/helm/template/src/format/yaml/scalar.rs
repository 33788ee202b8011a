//! Which type a scalar without quotes has.

use crate::{Result, Str, Value, fail, format::number, syntax::parse_int};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text,
}

pub(super) fn classify(text: &str) -> Scalar {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Scalar::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Scalar::Bool(false)
        }
        _ if !matches!(text.as_bytes(), [b'0'..=b'9' | b'+' | b'-' | b'.', ..]) => Scalar::Text,
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        _ if text.starts_with("._") => Scalar::Text,
        _ if text.contains('_') => numeric(&text.replace('_', "")),
        _ => numeric(text),
    }
}

fn numeric(text: &str) -> Scalar {
    if let Some(whole) = parse_int(text).filter(|whole| *whole >= i64::MIN.into()) {
        return Scalar::Int(whole);
    }
    // What overflows stays text, such as the git hash `123e4567`.
    match text.parse::<f64>() {
        Ok(number) if number.is_finite() => Scalar::Float(number),
        _ => Scalar::Text,
    }
}

impl Scalar {
    /// Helm reads YAML by way of JSON, so every number becomes a float.
    pub fn value(self, text: &str) -> Result<Value> {
        Ok(match self {
            Self::Null => Value::Nil,
            Self::Bool(flag) => flag.into(),
            Self::Int(whole) => Value::Float(whole as f64),
            Self::Float(number) if number.is_finite() => number.into(),
            Self::Float(_) => fail!("infinity and NaN are not allowed; quote it if it is text"),
            Self::Text => text.into(),
        })
    }

    /// `on` is the key "true", and `0x10` is "16".
    pub fn key(self, text: &str) -> Result<Str> {
        Ok(match self {
            Self::Null => fail!("a key is empty or null"),
            Self::Bool(flag) => flag.to_string().into(),
            Self::Int(whole) => whole.to_string().into(),
            Self::Float(wide) if wide.is_finite() => {
                let narrow = (wide as f32).to_string().parse().unwrap_or(wide);
                number::general(narrow, None).into()
            }
            Self::Float(_) | Self::Text => text.into(),
        })
    }
}

/// Whether some reader would take the text for something else, were it written without quotes.
pub(super) fn is_ambiguous(text: &str) -> bool {
    let may_be_time = matches!(text.as_bytes(), [b'0'..=b'9' | b'+' | b'-', ..]);
    classify(text) != Scalar::Text || (may_be_time && (is_sexagesimal(text) || is_timestamp(text)))
}

/// `12:30`, which YAML 1.1 reads as a number in base 60.
fn is_sexagesimal(text: &str) -> bool {
    let is_digits = |part: &str| part.bytes().all(|b| b.is_ascii_digit() || b == b'_');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let Some((first, others)) = whole.split_once(':') else {
        return false;
    };
    let is_below_60 =
        |part: &str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    first.starts_with(|c: char| c.is_ascii_digit())
        && is_digits(first)
        && is_digits(fraction)
        && others.split(':').all(is_below_60)
}

fn is_timestamp(text: &str) -> bool {
    const LAYOUTS: [&str; 4] = [
        "2006-1-2",
        "2006-1-2T15:4:5Z07:00",
        "2006-1-2t15:4:5Z07:00",
        "2006-1-2 15:4:5",
    ];
    text.as_bytes().get(4) == Some(&b'-')
        && LAYOUTS
            .iter()
            .any(|layout| crate::functions::parse_time(layout, text).is_some())
}
