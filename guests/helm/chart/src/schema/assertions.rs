//! The keywords that judge a value by itself.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, Ipv6Addr},
};

use go_template::{Map, Pattern, Result, Value, json};

use super::Validator;

/// Values are equal if their JSON is, so that 1 and 1.0 are.
fn spelt(value: &Value) -> Result<String> {
    Ok(String::from_utf8_lossy(&json::write(value, json::Style::Raw)?).into())
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Nil => "null",
        Value::Bool(_) => "boolean",
        Value::Int(..) | Value::Float(_) => "number",
        Value::List(_) => "array",
        Value::Map(_) => "object",
        _ => "string",
    }
}

fn has_type(value: &Value, name: &Value) -> bool {
    match name.as_str().map(|name| &**name) {
        Some(b"integer") => value.as_number().is_some_and(|it| it.fract() == 0.0),
        name => name == Some(type_of(value).as_bytes()),
    }
}

/// One operand, or each of a list.
fn each(operand: &Value) -> &[Value] {
    operand
        .as_list()
        .map_or(std::slice::from_ref(operand), |list| list)
}

pub(super) fn missing_keys(wanted: &Value, map: &Map) -> Option<String> {
    let keys = wanted.as_list()?.iter().filter_map(Value::as_str);
    let missing: Vec<String> = keys
        .filter(|key| !map.contains(key))
        .map(|key| key.to_string())
        .collect();
    (!missing.is_empty()).then(|| format!("lacks {}", missing.join(", ")))
}

impl Validator {
    /// Gives what is wrong, if anything.
    pub(super) fn assertion(
        &mut self,
        keyword: &[u8],
        operand: &Value,
        schema: &Map,
        value: &Value,
    ) -> Result<Option<String>> {
        let (holds, demand) = match (keyword, operand, value) {
            (b"type", ..) => {
                if each(operand).iter().any(|name| has_type(value, name)) {
                    return Ok(None);
                }
                let wanted = spelt(operand)?
                    .replace(['"', '[', ']'], "")
                    .replace(',', " or ");
                return Ok(Some(format!("got {}, want {wanted}", type_of(value))));
            }
            (b"const", ..) => (spelt(operand)? == spelt(value)?, "be"),
            (b"enum", Value::List(allowed), _) => {
                let allowed: Vec<String> = allowed.iter().map(spelt).collect::<Result<_>>()?;
                (allowed.contains(&spelt(value)?), "be one of")
            }
            (b"required", _, Value::Map(map)) => return Ok(missing_keys(operand, map)),
            (b"pattern", Value::String(source), Value::String(text)) => {
                (self.pattern(source)?.is_match(text), "match")
            }
            (b"format", Value::String(name), Value::String(text)) if self.is_old_draft => {
                (has_format(&text.text(), name), "have the format")
            }
            (b"uniqueItems", Value::Bool(true), Value::List(items)) => {
                let distinct: BTreeSet<String> = items.iter().map(spelt).collect::<Result<_>>()?;
                return Ok((distinct.len() < items.len()).then(|| "has an item twice".into()));
            }
            (_, Value::Float(bound), _) => match compare(keyword, *bound, schema, value) {
                Some(judged) => judged,
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        if holds {
            return Ok(None);
        }
        Ok(Some(format!("must {demand} {}", spelt(operand)?)))
    }
}

/// Whether a keyword with a number holds, and what it demands.
fn compare(
    keyword: &[u8],
    bound: f64,
    schema: &Map,
    value: &Value,
) -> Option<(bool, &'static str)> {
    let size = match (value, keyword.get(3..)?) {
        (Value::String(text), b"Length") => text.text().chars().count(),
        (Value::List(items), b"Items") => items.len(),
        (Value::Map(map), b"Properties") => map.len(),
        _ => return compare_number(keyword, bound, schema, value.as_number()?),
    };
    if keyword.starts_with(b"min") {
        return Some((size as f64 >= bound, "have a length of at least"));
    }
    Some((size as f64 <= bound, "have a length of at most"))
}

fn compare_number(
    keyword: &[u8],
    bound: f64,
    schema: &Map,
    number: f64,
) -> Option<(bool, &'static str)> {
    // Draft 4 makes a bound exclusive with a flag beside it.
    let is_flagged = |flag| matches!(schema.get(flag), Some(Value::Bool(true)));
    Some(match keyword {
        b"minimum" if !is_flagged("exclusiveMinimum") => (number >= bound, "be at least"),
        b"maximum" if !is_flagged("exclusiveMaximum") => (number <= bound, "be at most"),
        b"minimum" | b"exclusiveMinimum" => (number > bound, "be above"),
        b"maximum" | b"exclusiveMaximum" => (number < bound, "be below"),
        b"multipleOf" => {
            let times = number / bound;
            ((times - times.round()).abs() < 1e-9, "be a multiple of")
        }
        _ => return None,
    })
}

/// Other formats are not checked.
fn has_format(text: &str, format: &[u8]) -> bool {
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'-')
    };
    match format {
        b"ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        b"ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        b"hostname" => text
            .strip_suffix('.')
            .unwrap_or(text)
            .split('.')
            .all(is_label),
        b"email" => text
            .rsplit_once('@')
            .is_some_and(|(_, host)| !host.is_empty()),
        b"uri" => text
            .split_once(':')
            .is_some_and(|(scheme, _)| !scheme.is_empty()),
        b"regex" => Pattern::new(text).is_ok(),
        _ => true,
    }
}
