//! Template parameters: from protobuf `Any` values to one string of canonical JSON.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, STANDARD_NO_PAD},
};
use kubehost_sdk::prelude::*;

/// A proto integer may be a number or a numeric string.
pub fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), String::from);
    let whole = |number: &f64| number.fract() == 0.0 && number.abs() < 9e15;
    text.parse::<i128>()
        .ok()
        .or_else(|| Some(text.parse().ok().filter(whole)? as i128))?
        .try_into()
        .ok()
}

pub fn time(value: &Value) -> Option<jiff::Timestamp> {
    value.as_str()?.parse().ok()
}

/// Compact, with sorted keys, and escaped as Go does it.
pub fn encode(parameters: &Value) -> Result<String> {
    let entries = parameters
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, any)| {
            let failed = |why: String| {
                Error::invalid_input(format!("failed to convert parameter '{name}': {why}"))
            };
            Ok((name.clone(), unwrap(any).map_err(failed)?))
        });
    let mut text = String::new();
    write(&Value::Object(entries.collect::<Result<_>>()?), &mut text);
    Ok(['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .fold(text, |text, unsafe_char| {
            text.replace(unsafe_char, &format!("\\u{:04x}", unsafe_char as u32))
        }))
}

fn unwrap(any: &Value) -> Result<Value, String> {
    let url = any["@type"].as_str().ok_or("it is null, or has no @type")?;
    let kind = url
        .strip_prefix("type.googleapis.com/google.protobuf.")
        .unwrap_or_default();
    let value = &any["value"];
    let or = |zero: Value| if value.is_null() { zero } else { value.clone() };
    let unwrapped = match kind {
        "StringValue" => Some(or("".into())).filter(Value::is_string),
        "BoolValue" => Some(or(false.into())).filter(Value::is_boolean),
        "Int32Value" => integer::<i32>(&or(0.into())).map(Value::from),
        "UInt32Value" => integer::<u32>(&or(0.into())).map(Value::from),
        "Int64Value" => integer::<i64>(&or(0.into())).map(|number| number.to_string().into()),
        "UInt64Value" => integer::<u64>(&or(0.into())).map(|number| number.to_string().into()),
        "FloatValue" | "DoubleValue" => float(&or(0.into()), kind == "FloatValue"),
        "BytesValue" => or("".into()).as_str().and_then(|text| {
            let bytes = STANDARD_NO_PAD.decode(
                text.trim_end_matches('=')
                    .replace('-', "+")
                    .replace('_', "/"),
            );
            Some(STANDARD.encode(bytes.ok()?).into())
        }),
        "Timestamp" => time(value).map(|time| {
            format!(
                "{}{}Z",
                format!("{time:.0}").trim_end_matches('Z'),
                fraction(time.subsec_nanosecond().rem_euclid(1_000_000_000) as u32)
            )
            .into()
        }),
        "Duration" => value.as_str().and_then(duration).map(Value::from),
        "Value" => Some(value.clone()),
        _ => return Err(format!("its type {url} is unknown")),
    };
    unwrapped.ok_or_else(|| format!("its value is not a valid {kind}"))
}

fn float(value: &Value, is_single: bool) -> Option<Value> {
    if matches!(value.as_str(), Some("NaN" | "Infinity" | "-Infinity")) {
        return Some(value.clone());
    }
    let number: f64 = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    let number = if is_single {
        (number as f32).to_string().parse().ok()?
    } else {
        number
    };
    number.is_finite().then(|| number.into())
}

/// None, three, six or nine digits.
fn fraction(nanos: u32) -> String {
    let digits = format!(".{nanos:09}");
    if nanos == 0 {
        String::new()
    } else {
        digits[..1 + (digits.trim_end_matches('0').len() - 1).next_multiple_of(3)].into()
    }
}

fn duration(text: &str) -> Option<String> {
    let (sign, text) = text
        .strip_prefix('-')
        .map_or(("", text), |rest| ("-", rest));
    let number = text.strip_suffix('s')?;
    let (seconds, digits) = number.split_once('.').unwrap_or((number, ""));
    let nanos = format!("{digits:0<9}")
        .parse()
        .ok()
        .filter(|_| digits.len() <= 9)?;
    Some(format!(
        "{sign}{}{}s",
        seconds.parse::<u64>().ok()?,
        fraction(nanos)
    ))
}

/// Every number is a double, and is written as JavaScript and Go would: `2`, `0.5`, `1e+21`.
fn write(value: &Value, out: &mut String) {
    let separate = |out: &mut String, index: usize| out.push_str(if index == 0 { "" } else { "," });
    match value {
        Value::Number(number) => {
            let number = number.as_f64().unwrap_or_default();
            out.push_str(&match number.abs() {
                1e21.. => format!("{number:e}").replace('e', "e+"),
                size if size != 0.0 && size < 1e-6 => format!("{number:e}"),
                _ => number.to_string(),
            });
        }
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                separate(out, index);
                write(item, out);
            }
            out.push(']');
        }
        Value::Object(map) => {
            out.push('{');
            for (index, (key, item)) in map.iter().enumerate() {
                separate(out, index);
                out.push_str(&format!("{}:", json!(key)));
                write(item, out);
            }
            out.push('}');
        }
        other => out.push_str(&other.to_string()),
    }
}
