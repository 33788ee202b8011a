//! The values of Go's number, character and string literals.

use crate::{Error, Result, Str, Value, fail, value::lossy};

/// An integer whose prefix gives its base: `0x`, `0b`, `0o` or a bare `0`.
pub(crate) fn parse_int(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    // An underscore may stand only between digits, or after the prefix.
    if digits.is_empty() || unsigned.starts_with('_') || text.ends_with('_') {
        return None;
    }
    let mut magnitude: i128 = 0;
    let mut previous = ' ';
    for digit in digits.chars() {
        if digit != '_' || previous == '_' {
            magnitude = magnitude * i128::from(radix) + i128::from(digit.to_digit(radix)?);
        }
        if magnitude > u64::MAX.into() {
            return None;
        }
        previous = digit;
    }
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// In decimal, or in hexadecimal with a binary exponent: `0x1.8p3` is 12.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let Some(("0x" | "0X", hexadecimal)) = unsigned.split_at_checked(2) else {
        return text.parse().ok();
    };
    let (mantissa, exponent) = hexadecimal.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = f64::from(exponent.parse::<i32>().ok()?) - 4.0 * fraction.len() as f64;
    let magnitude = digits as f64 * exponent.exp2();
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

pub(super) fn number(text: &str) -> Result<Value> {
    if let Some(whole) = parse_int(text) {
        return match i64::try_from(whole) {
            Ok(whole) => Ok(Value::int(whole)),
            Err(_) => fail!("{text} overflows int"),
        };
    }
    let has_point_or_exponent = text.contains(['.', 'e', 'E', 'p', 'P']);
    match parse_float(&text.replace('_', "")) {
        Some(number) if number.is_finite() && has_point_or_exponent => Ok(number.into()),
        _ => fail!("illegal number syntax: {text}"),
    }
}

/// `inner` is what stands between the quotes.
pub(super) fn character(inner: &[u8]) -> Result<Value> {
    let bytes = unescape(inner, b'\'')?;
    if let [byte] = *bytes {
        return Ok(Value::int(byte));
    }
    let text = lossy(&bytes);
    let mut characters = text.chars();
    match (characters.next(), characters.next()) {
        (Some(only), None) => Ok(Value::int(u32::from(only))),
        _ => fail!("single quotes hold one character; use double quotes for text"),
    }
}

/// Go drops carriage returns from a raw string.
pub(super) fn raw(inner: &[u8]) -> Str {
    if memchr::memchr(b'\r', inner).is_none() {
        return inner.into();
    }
    let kept = inner.iter().copied().filter(|byte| *byte != b'\r');
    kept.collect::<Vec<u8>>().into()
}

pub(super) fn unescape(inner: &[u8], quote: u8) -> Result<Str> {
    if !inner.contains(&b'\\') {
        return Ok(inner.into());
    }
    let mut text = Vec::with_capacity(inner.len());
    let mut rest = inner;
    while let Some((&byte, after)) = rest.split_first() {
        rest = after;
        if byte == b'\\' {
            let length = escape(rest, quote, &mut text);
            rest = &rest[length.ok_or_else(|| Error::new("invalid escape in a string"))?..];
        } else {
            text.push(byte);
        }
    }
    Ok(text.into())
}

/// Appends what the escape at the start of `rest` stands for, and gives its length.
fn escape(rest: &[u8], quote: u8, text: &mut Vec<u8>) -> Option<usize> {
    let code = |digits: Option<&[u8]>, radix: u32| {
        let add = |sum: u32, digit: &u8| Some(sum * radix + char::from(*digit).to_digit(radix)?);
        digits?.iter().try_fold(0, add)
    };
    let (byte, length) = match *rest.first()? {
        b'a' => (7, 1),
        b'b' => (8, 1),
        b't' => (b'\t', 1),
        b'n' => (b'\n', 1),
        b'v' => (11, 1),
        b'f' => (12, 1),
        b'r' => (b'\r', 1),
        b'\\' => (b'\\', 1),
        b'x' => (u8::try_from(code(rest.get(1..3), 16)?).ok()?, 3),
        b'0'..=b'7' => (u8::try_from(code(rest.get(..3), 8)?).ok()?, 3),
        letter @ (b'u' | b'U') => {
            let length = if letter == b'u' { 5 } else { 9 };
            let character = char::from_u32(code(rest.get(1..length), 16)?)?;
            text.extend(character.encode_utf8(&mut [0; 4]).bytes());
            return Some(length);
        }
        other if other == quote => (quote, 1),
        _ => return None,
    };
    text.push(byte);
    Some(length)
}
