//! Writes block YAML, byte for byte as Helm does: checksum annotations depend on it.

use super::{order, string};
use crate::{
    Map, Result, Value, fail,
    format::{number, put},
    limits::{DATA_DEPTH, TEXT_SIZE},
};

/// A longer key needs YAML's `? key` form.
const LONGEST_SIMPLE_KEY: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `toYaml`: lists are not indented, and long lines are folded.
    Compact,
    /// `toYamlPretty`
    Pretty,
}

/// The text ends in a newline.
pub fn write(value: &Value, style: Style) -> Result<Vec<u8>> {
    let mut writer = Writer {
        out: Vec::new(),
        style,
    };
    writer.value(value, Position::Root, 0, 0)?;
    writer.start_line(0);
    Ok(writer.out)
}

/// What stands before a value on its line.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    Root,
    /// A `-`, or the `:` of a long key.
    AfterMark,
    AfterKey,
}

struct Writer {
    out: Vec<u8>,
    style: Style,
}

impl Writer {
    /// A block of text may have ended the line already.
    fn start_line(&mut self, indent: usize) {
        if self.out.last() == Some(&b'\n') {
            self.out.pop();
        }
        string::start_line(&mut self.out, indent);
    }

    /// `indent` is the column of the value's own further lines.
    fn value(&mut self, value: &Value, at: Position, indent: usize, depth: usize) -> Result<()> {
        DATA_DEPTH.check(depth)?;
        TEXT_SIZE.check(self.out.len())?;
        match value {
            Value::Object(object) => return self.value(&object.data(), at, indent, depth),
            Value::Map(map) if !map.is_empty() => return self.map(map, at, indent, depth),
            Value::List(list) if !list.is_empty() => return self.list(list, at, indent, depth),
            _ => {}
        }
        if at != Position::Root {
            self.out.push(b' ');
        }
        let out = &mut self.out;
        let is_compact = self.style == Style::Compact;
        match value {
            Value::Map(map) if !(map.is_nil && is_compact) => out.extend(b"{}"),
            Value::List(list) if !(list.is_nil && is_compact) => out.extend(b"[]"),
            Value::Bool(flag) => put!(out, "{flag}"),
            Value::Int(number, _) => put!(out, "{number}"),
            Value::Float(number) => out.extend(float(*number, self.style)?.bytes()),
            Value::String(text) => {
                string::write(out, &text.text(), indent.max(2), self.style, true)
            }
            Value::Bytes(bytes) => {
                let encoded = data_encoding::BASE64.encode(bytes);
                string::write(out, &encoded, indent, self.style, false);
            }
            _ => out.extend(b"null"),
        }
        Ok(())
    }

    fn start_entry(&mut self, index: usize, at: Position, indent: usize) {
        if index > 0 || at == Position::AfterKey {
            self.start_line(indent);
        } else if at == Position::AfterMark {
            self.out.push(b' ');
        }
    }

    fn list(&mut self, items: &[Value], at: Position, indent: usize, depth: usize) -> Result<()> {
        let is_flush = at == Position::AfterKey && self.style == Style::Compact;
        let indent = if is_flush { indent - 2 } else { indent };
        for (index, item) in items.iter().enumerate() {
            self.start_entry(index, at, indent);
            self.out.push(b'-');
            self.value(item, Position::AfterMark, indent + 2, depth + 1)?;
        }
        Ok(())
    }

    fn map(&mut self, map: &Map, at: Position, indent: usize, depth: usize) -> Result<()> {
        let entries = map.entries();
        let mut entries: Vec<order::Entry> = entries.iter().collect();
        order::sort(&mut entries, self.style);
        for (index, (key, value)) in entries.into_iter().enumerate() {
            self.start_entry(index, at, indent);
            let key = key.text();
            let mut value_at = Position::AfterKey;
            if key.len() > LONGEST_SIMPLE_KEY || key.contains(['\n', '\r']) {
                self.out.extend(b"? ");
                string::write(&mut self.out, &key, indent + 2, self.style, true);
                self.start_line(indent);
                value_at = Position::AfterMark;
            } else {
                string::write(&mut self.out, &key, indent, self.style, false);
            }
            self.out.push(b':');
            self.value(value, value_at, indent + 2, depth + 1)?;
        }
        Ok(())
    }
}

fn float(value: f64, style: Style) -> Result<String> {
    if !value.is_finite() {
        fail!("infinity and NaN cannot be written as YAML");
    }
    // `toYaml` goes by way of JSON, where a whole float looks like an integer.
    if style == Style::Compact
        && let Ok(whole) = number::for_json(value).parse::<i128>()
        && (i128::from(i64::MIN)..=u64::MAX.into()).contains(&whole)
    {
        return Ok(whole.to_string());
    }
    Ok(number::general(value, None))
}
