//! Functions on strings. Lengths and positions count bytes, as in Go.

use memchr::memmem;

use super::convert::to_strings;
use crate::{
    List, Map, MapType, Result, Str, Value, fail,
    format::print::{self, spaced, to_text},
    limits::{LIST_LENGTH, TEXT_SIZE},
};

functions! {
    "hello"() => "Hello!";
    "trim"(text: &Str) => trim(text, char::is_whitespace);
    "trimAll" | "trimall"(cut: Text, text: &Str) => trim(text, |it| cut.contains(it));
    "trimPrefix"(prefix: &Str, text: &Str) =>
        text.strip_prefix(&**prefix).map_or_else(|| text.clone(), Str::from);
    "trimSuffix"(suffix: &Str, text: &Str) =>
        text.strip_suffix(&**suffix).map_or_else(|| text.clone(), Str::from);
    "contains"(part: &Str, text: &Str) => find(text, part).is_some();
    "hasPrefix"(prefix: &Str, text: &Str) => text.starts_with(prefix);
    "hasSuffix"(suffix: &Str, text: &Str) => text.ends_with(suffix);
    "replace"(old: &Str, new: &Str, text: &Str) => replace(text, old, new)?;
    "repeat"(count: i64, text: &Str) => repeat(text, count)?;
    "nospace"(text: Text) => text.split_whitespace().collect::<String>();
    "plural"(one: &Str, many: &Str, count: i64) => if count == 1 { one } else { many }.clone();

    "trunc"(length: i64, text: &Str) => truncate(text, length);
    "substr"(start: i64, end: i64, text: &Str) => substring(text, start, end)?;
    "abbrev"(width: i64, text: &Str) => abbreviate(text, 0, width);
    "abbrevboth"(start: i64, width: i64, text: &Str) => abbreviate(text, start, width);

    "indent"(width: i64, text: &Str) => indent(b"", width, text)?;
    "nindent"(width: i64, text: &Str) => indent(b"\n", width, text)?;
    "wrap"(width: i64, text: &Str) => wrap(text, width, b"\n", false)?;
    "wrapWith"(width: i64, newline: &Str, text: &Str) => wrap(text, width, newline, true)?;

    "quote"(; ..values: &Value) => spaced(present(values), double_quoted)?;
    "squote"(; ..values: &Value) => spaced(present(values), single_quoted)?;
    "cat"(; ..values: &Value) => spaced(present(values), print::write_value)?;

    "join"(separator: &Str, items: &Value) => join(&to_strings(items)?, separator)?;
    "splitList"(separator: &Str, text: &Str) => List::of_strings(split(text, separator, -1)?);
    "split"(separator: &Str, text: &Str) => numbered(split(text, separator, -1)?);
    "splitn"(separator: &Str, most: i64, text: &Str) => numbered(split(text, separator, most)?);
}

fn present(values: Vec<&Value>) -> impl Iterator<Item = &Value> {
    values.into_iter().filter(|value| !value.is_nil())
}

fn double_quoted(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    print::write_quoted(out, &to_text(value)?, b'"', false);
    Ok(())
}

fn single_quoted(out: &mut Vec<u8>, value: &Value) -> Result<()> {
    out.push(b'\'');
    print::write_value(out, value)?;
    out.push(b'\'');
    Ok(())
}

/// A count as a length. What is negative is zero.
pub(super) fn length(count: i64) -> usize {
    usize::try_from(count.max(0)).unwrap_or(usize::MAX)
}

/// Leaves bytes that are not UTF-8 as they are.
fn trim(text: &[u8], is_cut: impl Fn(char) -> bool) -> &[u8] {
    let head = text.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    if head.len() == text.len() {
        return head.trim_matches(is_cut).as_bytes();
    }
    let start = head.len() - head.trim_start_matches(&is_cut).len();
    let last = text
        .utf8_chunks()
        .last()
        .filter(|it| it.invalid().is_empty());
    let tail = last.map_or("", |chunk| chunk.valid());
    &text[start..text.len() - (tail.len() - tail.trim_end_matches(&is_cut).len())]
}

fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    match part {
        [] => Some(0),
        [byte] => memchr::memchr(*byte, text),
        // Most searches end here, without the cost of setting up a longer one.
        [first, ..] => {
            let start = memchr::memchr(*first, text)?;
            Some(start + memmem::find(&text[start..], part)?)
        }
    }
}

/// `most` below zero means any number of parts. An empty separator splits into characters.
fn split<'a>(mut text: &'a [u8], separator: &[u8], most: i64) -> Result<Vec<&'a [u8]>> {
    let mut parts = Vec::new();
    if most == 0 || (separator.is_empty() && text.is_empty()) {
        return Ok(parts);
    }
    while most < 0 || parts.len() + 1 < length(most) {
        let end = if separator.is_empty() {
            let is_start = |byte: &u8| byte & 0xc0 != 0x80;
            text[1..].iter().position(is_start).map(|at| at + 1)
        } else {
            find(text, separator)
        };
        let Some(end) = end else { break };
        parts.push(&text[..end]);
        LIST_LENGTH.check(parts.len())?;
        text = &text[end + separator.len()..];
    }
    parts.push(text);
    Ok(parts)
}

fn numbered(parts: Vec<&[u8]>) -> Map {
    let parts = parts.into_iter().enumerate();
    let entries = parts.map(|(index, part)| (format!("_{index}"), part.into()));
    entries.collect::<Map>().typed(MapType::Strings)
}

fn join(parts: &[impl AsRef<[u8]>], separator: &[u8]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        if index > 0 {
            out.extend_from_slice(separator);
        }
        out.extend_from_slice(part.as_ref());
        TEXT_SIZE.check(out.len())?;
    }
    Ok(out)
}

pub(crate) fn replace(text: &Str, old: &[u8], new: &[u8]) -> Result<Str> {
    if old.is_empty() {
        let characters = split(text, old, -1)?;
        return Ok(join(&[&[old], &characters[..], &[old]].concat(), new)?.into());
    }
    let mut out = Vec::new();
    let mut rest = &**text;
    while let Some(at) = find(rest, old) {
        out.extend_from_slice(&rest[..at]);
        out.extend_from_slice(new);
        TEXT_SIZE.check(out.len())?;
        rest = &rest[at + old.len()..];
    }
    if rest.len() == text.len() {
        return Ok(text.clone());
    }
    out.extend_from_slice(rest);
    Ok(out.into())
}

fn repeat(text: &[u8], count: i64) -> Result<Vec<u8>> {
    if count < 0 {
        fail!("the count is negative");
    }
    TEXT_SIZE.check(text.len().saturating_mul(length(count)))?;
    Ok(text.repeat(length(count)))
}

/// A negative length keeps the end.
fn truncate(text: &Str, count: i64) -> Str {
    let kept = length(count.saturating_abs());
    match text.len().checked_sub(kept) {
        None | Some(0) => text.clone(),
        Some(start) if count < 0 => text[start..].into(),
        Some(_) => text[..kept].into(),
    }
}

fn substring(text: &[u8], start: i64, end: i64) -> Result<&[u8]> {
    let part = match (start, end) {
        (..0, ..0) => None,
        (..0, _) => text.get(..length(end)),
        _ if end < 0 || length(end) > text.len() => text.get(length(start)..),
        _ => text.get(length(start)..length(end)),
    };
    part.ok_or_else(|| crate::Error::new("the positions are out of range"))
}

/// Cuts the text to `width` with dots, so that the byte at `start` is still in it.
fn abbreviate(text: &[u8], start: i64, width: i64) -> Vec<u8> {
    const DOTS: &[u8] = b"...";
    let width = length(width);
    if width < if start > 0 { 7 } else { 4 } || text.len() <= width {
        return text.to_vec();
    }
    let room = width - DOTS.len();
    let start = length(start).min(text.len() - room);
    if start <= 4 {
        return [&text[..room], DOTS].concat();
    }
    if start + room == text.len() {
        return [DOTS, &text[start..]].concat();
    }
    [DOTS, &text[start..start + room - DOTS.len()], DOTS].concat()
}

fn indent(lead: &[u8], width: i64, text: &[u8]) -> Result<Vec<u8>> {
    let padding = repeat(b" ", width)?;
    let mut out = Vec::with_capacity(text.len() + 8 * padding.len() + 1);
    out.extend_from_slice(lead);
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', text)
        .map(|at| at + 1)
        .chain([text.len()])
    {
        out.extend_from_slice(&padding);
        out.extend_from_slice(&text[start..end]);
        TEXT_SIZE.check(out.len())?;
        start = end;
    }
    Ok(out)
}

fn wrap(mut text: &[u8], width: i64, newline: &[u8], cuts_words: bool) -> Result<Vec<u8>> {
    let width = length(width).max(1);
    let mut lines = Vec::new();
    while text.len() > width {
        if text[0] == b' ' {
            text = &text[1..];
            continue;
        }
        let (end, next) = match memchr::memrchr(b' ', &text[..=width]) {
            Some(space) => (space, space + 1),
            None if cuts_words => (width, width),
            None => match memchr::memchr(b' ', text) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        lines.push(&text[..end]);
        text = &text[next..];
    }
    lines.push(text);
    join(&lines, if newline.is_empty() { b"\n" } else { newline })
}
