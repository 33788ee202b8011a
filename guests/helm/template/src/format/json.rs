//! JSON as Go reads and writes it.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{number, put};
use crate::{
    Error, Map, Result, Value, fail,
    limits::{DATA_DEPTH, TEXT_SIZE},
};

/// Every number becomes a float.
pub fn read(text: &[u8]) -> Result<Value> {
    read_as::<false>(text)
}

/// Whole numbers become `int64`, as in what Kubernetes' client hands to `lookup`.
pub fn read_with_integers(text: &[u8]) -> Result<Value> {
    read_as::<true>(text)
}

fn read_as<const INTEGERS: bool>(text: &[u8]) -> Result<Value> {
    match serde_json::from_slice::<Read<INTEGERS>>(text) {
        Ok(read) => Ok(read.0),
        Err(error) if error.is_eof() => Err(Error::new("unexpected end of JSON input")),
        Err(error) => fail!("not valid JSON: {error}"),
    }
}

struct Read<const INTEGERS: bool>(Value);

impl<'de, const INTEGERS: bool> Deserialize<'de> for Read<INTEGERS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Value::Nil)).map(Self)
    }
}

impl<'de, const INTEGERS: bool> Visitor<'de> for Read<INTEGERS> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Nil)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(if INTEGERS {
            number.into()
        } else {
            Value::Float(number as f64)
        })
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(match i64::try_from(number) {
            Ok(number) if INTEGERS => number.into(),
            _ => Value::Float(number as f64),
        })
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(Self(item)) = access.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let map = Map::new();
        while let Some((Self(Value::String(key)), Self(value))) = access.next_entry()? {
            map.insert(key, value);
        }
        Ok(map.into())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `toJson`, which escapes `<`, `>` and `&`.
    Compact,
    /// `toPrettyJson`
    Indented,
    /// `toRawJson`
    Raw,
}

pub fn write(value: &Value, style: Style) -> Result<Vec<u8>> {
    let mut writer = Writer {
        out: Vec::new(),
        style,
    };
    writer.value(value, 0)?;
    Ok(writer.out)
}

struct Writer {
    out: Vec<u8>,
    style: Style,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        DATA_DEPTH.check(depth)?;
        TEXT_SIZE.check(self.out.len())?;
        match value {
            Value::Nil => self.out.extend(b"null"),
            Value::List(list) if list.is_nil => self.out.extend(b"null"),
            Value::Map(map) if map.is_nil && map.is_empty() => self.out.extend(b"null"),
            Value::Bool(flag) => put!(&mut self.out, "{flag}"),
            Value::Int(number, _) => put!(&mut self.out, "{number}"),
            Value::Float(number) if !number.is_finite() => fail!("JSON has no infinity or NaN"),
            Value::Float(number) => self.out.extend(number::for_json(*number).bytes()),
            Value::String(text) => self.string(text),
            Value::Bytes(bytes) => self.string(data_encoding::BASE64.encode(bytes).as_bytes()),
            Value::Object(object) => self.value(&object.data(), depth)?,
            Value::List(list) => {
                self.out.push(b'[');
                for (index, item) in list.iter().enumerate() {
                    self.start_entry(index, depth);
                    self.value(item, depth + 1)?;
                }
                self.close(b']', list.len(), depth);
            }
            Value::Map(map) => {
                self.out.push(b'{');
                for (index, (key, value)) in map.entries().iter().enumerate() {
                    self.start_entry(index, depth);
                    self.string(key);
                    self.out.push(b':');
                    if self.style == Style::Indented {
                        self.out.push(b' ');
                    }
                    self.value(value, depth + 1)?;
                }
                self.close(b'}', map.len(), depth);
            }
        }
        Ok(())
    }

    fn start_entry(&mut self, index: usize, depth: usize) {
        if index > 0 {
            self.out.push(b',');
        }
        self.start_line(depth + 1);
    }

    fn close(&mut self, bracket: u8, entries: usize, depth: usize) {
        if entries > 0 {
            self.start_line(depth);
        }
        self.out.push(bracket);
    }

    fn start_line(&mut self, depth: usize) {
        if self.style == Style::Indented {
            self.out.push(b'\n');
            self.out.resize(self.out.len() + 2 * depth, b' ');
        }
    }

    fn string(&mut self, mut text: &[u8]) {
        let out = &mut self.out;
        let is_raw = self.style == Style::Raw;
        let needs_care = |byte: &u8| match byte {
            b'<' | b'>' | b'&' => !is_raw,
            b'"' | b'\\' | ..0x20 | 0x80.. => true,
            _ => false,
        };
        out.push(b'"');
        while let Some(at) = text.iter().position(needs_care) {
            out.extend_from_slice(&text[..at]);
            text = &text[at..];
            let window = &text[..text.len().min(4)];
            let first = window
                .utf8_chunks()
                .next()
                .and_then(|it| it.valid().chars().next());
            match first {
                None => out.extend(b"\\ufffd"),
                Some('"' | '\\') => out.extend([b'\\', text[0]]),
                Some('\n') => out.extend(b"\\n"),
                Some('\r') => out.extend(b"\\r"),
                Some('\t') => out.extend(b"\\t"),
                Some('\x08') => out.extend(b"\\b"),
                Some('\x0c') => out.extend(b"\\f"),
                Some(other @ ('\0'..='\x7f' | '\u{2028}' | '\u{2029}')) => {
                    put!(out, "\\u{:04x}", u32::from(other));
                }
                Some(other) => out.extend_from_slice(&text[..other.len_utf8()]),
            }
            text = &text[first.map_or(1, char::len_utf8)..];
        }
        out.extend_from_slice(text);
        out.push(b'"');
    }
}
