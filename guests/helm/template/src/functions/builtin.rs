//! Go's own functions, apart from the comparisons.

use super::url;
use crate::{
    Result, Value, fail,
    format::{print, printf::printf, put},
    value::lossy,
};

functions! {
    "not"(value: &Value) => !value.is_true();
    "len"(value: &Value) => Value::int(length(value)?);
    "index"(value: &Value; ..keys: &Value) => index(value, &keys)?;
    "print"(; ..values: &Value) => print::print(&values)?;
    "println"(; ..values: &Value) => [print::spaced(values, print::write_value)?, vec![b'\n']].concat();
    "printf"(format: &crate::Str; ..values: &Value) => printf(format, &values)?;
    "html"(; ..values: &Value) => escape_html(&to_escape(values)?);
    "js"(; ..values: &Value) => escape_js(&to_escape(values)?);
    "urlquery"(; ..values: &Value) => url::escape_query(&to_escape(values)?);
    "call"(callee: &Value; .._arguments: &Value) => call(callee)?;
}

fn length(value: &Value) -> Result<usize> {
    Ok(match &*value.plain() {
        Value::String(bytes) | Value::Bytes(bytes) => bytes.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        other => fail!("a value of type {} has no length", other.type_name()),
    })
}

fn index(value: &Value, keys: &[&Value]) -> Result<Value> {
    if value.is_nil() {
        fail!("can't index nil");
    }
    let mut found = value.clone();
    for key in keys {
        let next = match (&*found.plain(), key) {
            (Value::Map(map), Value::String(key)) => Some(map.get_or_zero(key)),
            (Value::List(list), Value::Int(at, _)) => item(list, *at).cloned(),
            (Value::String(bytes) | Value::Bytes(bytes), Value::Int(at, _)) => {
                item(bytes, *at).map(|byte| Value::from(*byte))
            }
            _ => fail!("can't index {} with {}", found.type_name(), key.type_name()),
        };
        match next {
            Some(next) => found = next,
            None => fail!("index out of range"),
        }
    }
    Ok(found)
}

fn item<T>(items: &[T], at: i64) -> Option<&T> {
    items.get(usize::try_from(at).ok()?)
}

/// Nothing that a chart can reach is a function, so this fails in Helm too.
fn call(callee: &Value) -> Result<Value> {
    fail!("can't call a value of type {}", callee.type_name())
}

fn to_escape(values: Vec<&Value>) -> Result<Vec<u8>> {
    let no_value = Value::from(crate::engine::NO_VALUE);
    let named = |value| {
        if Value::is_nil(value) {
            &no_value
        } else {
            value
        }
    };
    print::print(&values.into_iter().map(named).collect::<Vec<_>>())
}

fn escape_html(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for &byte in text {
        match byte {
            b'"' | b'\'' => put!(&mut out, "&#{byte};"),
            b'&' => out.extend(b"&amp;"),
            b'<' => out.extend(b"&lt;"),
            b'>' => out.extend(b"&gt;"),
            0 => out.extend("\u{fffd}".bytes()),
            _ => out.push(byte),
        }
    }
    out
}

fn escape_js(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for character in lossy(text).chars() {
        let is_plain = character == '\x7f' || print::is_printable(character);
        match character {
            '\\' | '\'' | '"' => put!(&mut out, "\\{character}"),
            _ if is_plain && !"<>&=".contains(character) => put!(&mut out, "{character}"),
            _ => put!(&mut out, "\\u{:04X}", u32::from(character)),
        }
    }
    out
}
