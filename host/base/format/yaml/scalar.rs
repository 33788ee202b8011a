//! Which type a YAML scalar has, by the rules of the YAML 1.1 library that kubectl uses.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Number, Value};

/// Why a scalar has no JSON value. It never quotes the scalar.
pub(super) type Unfit = &'static str;

/// The value of a scalar that has neither quotes nor a tag.
pub(super) fn plain(text: &str) -> Result<Value, Unfit> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Ok(true.into())
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Ok(false.into())
        }
        _ if is_not_finite(text) => {
            Err("JSON has no infinity and no NaN; quote the value if it is text")
        }
        _ => Ok(number(text).map_or_else(|| text.into(), Value::Number)),
    }
}

/// The value of a scalar with a tag. `core_type` is the name after `!!`, if the tag has one.
pub(super) fn tagged(text: &str, core_type: Option<&str>) -> Result<Value, Unfit> {
    let fits: fn(&Value) -> bool = match core_type {
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => |value| value.is_i64() || value.is_u64(),
        Some("float") => Value::is_number,
        Some("binary") => return binary(text),
        _ => return Ok(text.into()),
    };
    let value = plain(text)?;
    if !fits(&value) {
        return Err("the value is not of the type that its tag names");
    }
    Ok(value)
}

fn binary(text: &str) -> Result<Value, Unfit> {
    let unwrapped: String = text.split_ascii_whitespace().collect();
    let bytes = STANDARD
        .decode(unwrapped)
        .map_err(|_| "a !!binary value is not base64")?;
    let text = String::from_utf8(bytes).map_err(|_| "a !!binary value is not UTF-8 text")?;
    Ok(text.into())
}

fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN")
}

fn number(text: &str) -> Option<Number> {
    let may_start = |first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '.');
    if !text.starts_with(may_start) || text.starts_with("._") {
        return None;
    }
    let text = text.replace('_', "");
    // `08` is no octal number, so it is read as a decimal one.
    let whole = integer(&text).or_else(|| text.parse().ok());
    if let Some(number) = whole.and_then(Number::from_i128) {
        return Some(number);
    }
    // What overflows stays text, such as the git hash `123e4567`. So do `+inf` and `-nan`.
    Number::from_f64(text.parse().ok()?)
}

/// An integer whose prefix gives its base: `0x`, `0b`, `0o` or a bare `0`.
fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// The JSON key for a plain scalar: `on` is "true", and `0x10` is "16".
pub(super) fn key(text: &str) -> Result<String, Unfit> {
    match plain(text) {
        Ok(Value::Null) => Err("a key is empty or null; quote it if it is text"),
        Ok(Value::Bool(flag)) => Ok(flag.to_string()),
        Ok(Value::Number(number)) => match number.as_f64() {
            Some(float) if number.is_f64() => Ok(float_key(float as f32)),
            _ => Ok(number.to_string()),
        },
        _ => Ok(text.into()),
    }
}

/// Go's `%g` of a 32-bit float, which is how kubectl spells such a key.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific;
    };
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{mantissa}e{exponent:+03}"),
        _ => float.to_string(),
    }
}
