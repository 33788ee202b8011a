//! TOML as Helm reads and writes it.

use toml::de::{DeTable, DeValue};

use super::{number, put};
use crate::{
    Error, Map, Result, Value, fail,
    functions::time_from_toml,
    limits::{DATA_DEPTH, TEXT_SIZE},
};

pub(crate) fn read(text: &str) -> Result<Value> {
    let table = DeTable::parse(text).map_err(|error| Error::new(error.message()).within("toml"))?;
    read_table(table.get_ref())
}

fn read_table(table: &DeTable) -> Result<Value> {
    let map = Map::new();
    for (key, value) in table {
        map.insert(key.get_ref().as_ref(), read_value(value.get_ref())?);
    }
    Ok(map.into())
}

fn read_value(value: &DeValue) -> Result<Value> {
    let value = match value {
        DeValue::String(text) => Some(text.as_ref().into()),
        DeValue::Boolean(flag) => Some((*flag).into()),
        DeValue::Integer(number) => {
            let number = i64::from_str_radix(number.as_str(), number.radix());
            number.ok().map(Value::from)
        }
        DeValue::Float(number) => number.as_str().parse().ok().map(Value::Float),
        DeValue::Datetime(time) => time_from_toml(&time.to_string()),
        DeValue::Table(table) => Some(read_table(table)?),
        DeValue::Array(items) => {
            let items = items.iter().map(|item| read_value(item.get_ref()));
            Some(items.collect::<Result<Vec<Value>>>()?.into())
        }
    };
    value.ok_or_else(|| Error::new("toml: a number or a date is out of range"))
}

pub(crate) fn write(value: &Value) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    match value {
        Value::Map(map) => write_table(&mut out, map, &mut Vec::new())?,
        _ if tables_in(value).is_some() => {
            fail!("toml: top-level values must be Go maps or structs")
        }
        _ => write_inline(&mut out, value, 0)?,
    }
    Ok(out)
}

/// The items, if it is a list that holds maps and nothing else.
fn tables_in(value: &Value) -> Option<Vec<&Map>> {
    let items = value.as_list().filter(|items| !items.is_empty())?;
    items.iter().map(Value::as_map).collect()
}

fn is_section(value: &Value) -> bool {
    value.as_map().is_some() || tables_in(value).is_some()
}

/// `path` holds the keys that lead to the table, as they are spelt.
fn write_table(out: &mut Vec<u8>, table: &Map, path: &mut Vec<Vec<u8>>) -> Result<()> {
    DATA_DEPTH.check(path.len())?;
    TEXT_SIZE.check(out.len())?;
    let indent = "  ".repeat(path.len());
    for (key, value) in entries_in_order(table) {
        if !is_section(&value) {
            put!(out, "{indent}");
            out.extend(key);
            out.extend(b" = ");
            write_inline(out, &value, path.len())?;
            out.push(b'\n');
            continue;
        }
        path.push(key);
        let name = String::from_utf8_lossy(&path.join(&b'.')).into_owned();
        if let Value::Map(inner) = &value {
            if path.len() == 1 && !out.is_empty() {
                out.push(b'\n');
            }
            put!(out, "{indent}[{name}]\n");
            write_table(out, inner, path)?;
        }
        for inner in tables_in(&value).unwrap_or_default() {
            if !out.is_empty() {
                out.push(b'\n');
            }
            put!(out, "{indent}[[{name}]]\n");
            write_table(out, inner, path)?;
        }
        path.pop();
    }
    Ok(())
}

/// Plain values come before tables. TOML has no null, so those are left out.
fn entries_in_order(table: &Map) -> Vec<(Vec<u8>, Value)> {
    let mut plain = Vec::new();
    let mut sections = Vec::new();
    for (key, value) in table.pairs() {
        let mut spelt = Vec::new();
        let is_bare = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
        if !key.is_empty() && key.iter().all(is_bare) {
            spelt.extend_from_slice(&key);
        } else {
            write_string(&mut spelt, &key);
        }
        if is_section(&value) {
            sections.push((spelt, value));
        } else if !value.is_nil() {
            plain.push((spelt, value));
        }
    }
    plain.append(&mut sections);
    plain
}

fn write_inline(out: &mut Vec<u8>, value: &Value, depth: usize) -> Result<()> {
    DATA_DEPTH.check(depth)?;
    TEXT_SIZE.check(out.len())?;
    match value {
        Value::Nil => fail!("toml: cannot encode array with nil element"),
        Value::Bool(flag) => put!(out, "{flag}"),
        Value::Int(number, _) => put!(out, "{number}"),
        Value::Float(number) if !number.is_finite() => {
            out.extend(number.to_string().to_lowercase().bytes());
        }
        Value::Float(number) => {
            let text = number::general(*number, None);
            put!(
                out,
                "{text}{}",
                if text.contains(['.', 'e']) { "" } else { ".0" }
            );
        }
        Value::String(text) => write_string(out, text),
        Value::Object(object) => match object.data() {
            Value::String(time) if object.type_name() == "time.Time" => put!(out, "{time}"),
            data => write_inline(out, &data, depth + 1)?,
        },
        Value::List(_) | Value::Bytes(_) => {
            out.push(b'[');
            for (index, item) in value.items().unwrap_or_default().iter().enumerate() {
                out.extend(if index > 0 { ", " } else { "" }.bytes());
                write_inline(out, item, depth + 1)?;
            }
            out.push(b']');
        }
        Value::Map(map) => {
            out.push(b'{');
            for (index, (key, value)) in entries_in_order(map).into_iter().enumerate() {
                out.extend(if index > 0 { ", " } else { "" }.bytes());
                out.extend(key);
                out.extend(b" = ");
                write_inline(out, &value, depth + 1)?;
            }
            out.push(b'}');
        }
    }
    Ok(())
}

fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            8..=10 | 12 | 13 => out.extend([b'\\', b"btnvfr"[usize::from(byte) - 8]]),
            ..0x20 | 0x7f => put!(out, "\\u{byte:04x}"),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
