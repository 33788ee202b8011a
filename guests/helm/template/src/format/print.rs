//! Go's `print` and `println`, and its quoted strings.

use super::{printf::Directive, put};
use crate::{Result, Str, Value};

/// Writes a value as `%v` does.
pub(crate) fn write_value(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    Directive::plain('v').write(out, value, 0)
}

/// What Sprig's `toString` gives.
pub(crate) fn to_text(value: &Value) -> Result<Str> {
    if let Value::String(text) | Value::Bytes(text) = value {
        return Ok(text.clone());
    }
    let mut out = Vec::new();
    write_value(&mut out, value)?;
    Ok(out.into())
}

/// Puts a space only between two values that are not strings.
pub(crate) fn print(values: &[&Value]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    let mut follows_string = true;
    for value in values {
        let is_string = value.as_str().is_some();
        if !is_string && !follows_string {
            out.push(b' ');
        }
        write_value(&mut out, value)?;
        follows_string = is_string;
    }
    crate::limits::TEXT_SIZE.check(out.len())?;
    Ok(out)
}

/// Puts a space between all values, and lets `write` spell each.
pub(crate) fn spaced<'a>(
    values: impl IntoIterator<Item = &'a Value>,
    write: fn(&mut Vec<u8>, &Value) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (index, value) in values.into_iter().enumerate() {
        if index > 0 {
            out.push(b' ');
        }
        write(&mut out, value)?;
    }
    crate::limits::TEXT_SIZE.check(out.len())?;
    Ok(out)
}

/// Whether Go would leave the character as it is in a quoted string.
pub(crate) fn is_printable(character: char) -> bool {
    if character.is_ascii() {
        return !character.is_ascii_control();
    }
    // Rust has the same rule, but escapes a combining mark unless it follows another character.
    let pair = format!("a{character}");
    pair.escape_debug().count() == 2
}

/// Writes a Go literal between two of `quote`.
pub(crate) fn write_quoted(out: &mut Vec<u8>, text: &[u8], quote: u8, only_ascii: bool) {
    out.reserve(text.len() + 2);
    out.push(quote);
    let is_simple = |byte: &u8| (b' '..=b'~').contains(byte) && *byte != quote && *byte != b'\\';
    let simple = text.iter().take_while(|byte| is_simple(byte)).count();
    out.extend_from_slice(&text[..simple]);
    for chunk in text[simple..].utf8_chunks() {
        for character in chunk.valid().chars() {
            let code = u32::from(character);
            match character {
                _ if code == u32::from(quote) || character == '\\' => {
                    out.extend([b'\\', code as u8]);
                }
                ' '..='~' => out.push(code as u8),
                '\x07'..='\r' => out.extend([b'\\', b"abtnvfr"[code as usize - 7]]),
                '\0'..='\x7f' => put!(out, "\\x{code:02x}"),
                _ if !only_ascii && is_printable(character) => put!(out, "{character}"),
                '\u{80}'..='\u{ffff}' => put!(out, "\\u{code:04x}"),
                _ => put!(out, "\\U{code:08x}"),
            }
        }
        for byte in chunk.invalid() {
            put!(out, "\\x{byte:02x}");
        }
    }
    out.push(quote);
}
