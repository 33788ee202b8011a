//! Conversions between numbers and strings. What cannot be converted is zero.

use std::num::IntErrorKind;

use crate::{
    List, Result, Str, Value,
    format::print::to_text,
    syntax::{parse_float, parse_int},
};

functions! {
    "int"(value: &Value) => Value::int(to_int(value));
    "int64"(value: &Value) => to_int(value);
    "float64"(value: &Value) => to_float(value);
    "atoi"(text: Text) => Value::int(atoi(&text));
    "toDecimal"(value: &Value) => i64::from_str_radix(&to_text(value)?.text(), 8).unwrap_or(0);
    "toString"(value: &Value) => to_text(value)?;
    "toStrings"(value: &Value) => List::of_strings(to_strings(value)?);
}

pub(super) fn to_int(value: &Value) -> i64 {
    match &*value.plain() {
        Value::Int(number, _) => *number,
        Value::Float(number) => *number as i64,
        Value::Bool(flag) => (*flag).into(),
        Value::String(text) => {
            let text = text.text();
            // `2.0` is a whole number, but `2.5` is none.
            let whole = match text.rsplit_once('.') {
                Some((whole, zeros)) if !zeros.is_empty() && zeros.bytes().all(|b| b == b'0') => {
                    whole
                }
                _ => &text,
            };
            parse_int(whole)
                .and_then(|it| it.try_into().ok())
                .unwrap_or(0)
        }
        _ => 0,
    }
}

pub(super) fn to_float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::String(text) => {
            let text = text.text();
            let overflows = |number: &f64| number.is_infinite() && !text.contains(['i', 'I']);
            parse_float(&text)
                .filter(|it| !overflows(it))
                .unwrap_or(0.0)
        }
        other => to_int(other) as f64,
    }
}

fn atoi(text: &str) -> i64 {
    text.parse::<i64>()
        .unwrap_or_else(|error| match error.kind() {
            IntErrorKind::PosOverflow => i64::MAX,
            IntErrorKind::NegOverflow => i64::MIN,
            _ => 0,
        })
}

/// Each item as a string, without the nils. What is no list counts as one item.
pub(super) fn to_strings(value: &Value) -> Result<Vec<Str>> {
    let items = value.items().unwrap_or_else(|| vec![value.clone()].into());
    let present = items.iter().filter(|item| !item.is_nil());
    present.map(to_text).collect()
}
