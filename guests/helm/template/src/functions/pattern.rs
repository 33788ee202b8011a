//! Regular expressions in Go's syntax.

use regex::bytes::{Captures, Regex};

use super::text::length;
use crate::{
    Error, List, Result, Str,
    limits::{LIST_LENGTH, TEXT_SIZE},
};

functions! {
    "regexMatch"[engine](source: &Str, text: &Str) =>
        engine.pattern(source).is_ok_and(|pattern| pattern.is_match(text));
    "mustRegexMatch"[engine](source: &Str, text: &Str) => engine.pattern(source)?.is_match(text);
    "regexFind" | "mustRegexFind"[engine](source: &Str, text: &Str) =>
        engine.pattern(source)?.0.find(text).map_or(&b""[..], |found| found.as_bytes());
    "regexFindAll" | "mustRegexFindAll"[engine](source: &Str, text: &Str, most: i64) =>
        engine.pattern(source)?.find_all(text, most)?;
    "regexSplit" | "mustRegexSplit"[engine](source: &Str, text: &Str, most: i64) =>
        engine.pattern(source)?.split(text, most)?;
    "regexReplaceAll" | "mustRegexReplaceAll"[engine](source: &Str, text: &Str, new: &Str) =>
        engine.pattern(source)?.replace(text, |found, out| found.expand(new, out))?;
    "regexReplaceAllLiteral" | "mustRegexReplaceAllLiteral"
    [engine](source: &Str, text: &Str, new: &Str) =>
        engine.pattern(source)?.replace(text, |_, out| out.extend_from_slice(new))?;
    "regexQuoteMeta"(text: Text) => quote_meta(&text);
}

/// A compiled regular expression.
pub struct Pattern(Regex);

impl Pattern {
    pub fn new(source: &str) -> Result<Self> {
        Regex::new(&translate(source)).map(Self).map_err(|error| {
            // The lines before the last quote the pattern, which may come from a secret.
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default();
            Error::new(cause.trim_start_matches("error: ")).within("bad regular expression")
        })
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.0.is_match(text)
    }

    /// On bytes, an empty match could otherwise fall inside a character.
    fn matches<'t>(&self, text: &'t [u8]) -> impl Iterator<Item = Captures<'t>> {
        self.0.captures_iter(text).filter(|found| {
            let next = text.get(found.get_match().start());
            !found[0].is_empty() || next.is_none_or(|byte| byte & 0xc0 != 0x80)
        })
    }

    fn find_all(&self, text: &[u8], most: i64) -> Result<List> {
        let found = self.matches(text).take(at_most(most));
        let found = List::of_strings(found.map(|found| found.get_match().as_bytes()));
        LIST_LENGTH.check(found.len())?;
        Ok(found.nil_if_empty())
    }

    fn split(&self, text: &[u8], most: i64) -> Result<List> {
        let mut parts = Vec::new();
        if most == 0 {
            return Ok(List::of_strings(parts).nil_if_empty());
        }
        let mut start = 0;
        // An empty match at either end of the text makes no empty part.
        let mut has_rest = !text.is_empty() || !self.0.as_str().is_empty();
        for found in self.matches(text).take(at_most(most)) {
            let found = found.get_match();
            if text.is_empty() || parts.len() + 1 == at_most(most) {
                break;
            }
            if found.end() > 0 {
                parts.push(&text[start..found.start()]);
            }
            start = found.end();
            has_rest = found.start() < text.len();
        }
        if has_rest {
            parts.push(&text[start..]);
        }
        LIST_LENGTH.check(parts.len())?;
        Ok(List::of_strings(parts))
    }

    fn replace(&self, text: &[u8], write: impl Fn(&Captures, &mut Vec<u8>)) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut start = 0;
        for found in self.matches(text) {
            out.extend_from_slice(&text[start..found.get_match().start()]);
            write(&found, &mut out);
            TEXT_SIZE.check(out.len())?;
            start = found.get_match().end();
        }
        out.extend_from_slice(&text[start..]);
        Ok(out)
    }
}

/// A negative count means all, and one past the limit is enough to notice that.
fn at_most(count: i64) -> usize {
    let count = if count < 0 { usize::MAX } else { length(count) };
    count.min(LIST_LENGTH.most + 1)
}

fn quote_meta(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            out.push('\\');
        }
        out.push(character);
    }
    out
}

/// Respells Go's syntax for the regex crate. In Go `\d`, `\w`, `\s` and `\b` are ASCII, a brace
/// that starts no count is a literal, and classes neither nest nor have operators.
fn translate(source: &str) -> String {
    let mut out = String::with_capacity(source.len());
    let mut rest = source;
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        match first {
            '\\' => rest = translate_escape(rest, &mut out),
            '[' => rest = translate_class(rest, &mut out),
            '{' if !starts_with_count(rest) => out.push_str(r"\{"),
            _ => out.push(first),
        }
    }
    out
}

fn starts_with_count(rest: &str) -> bool {
    let after_digits = |text| str::trim_start_matches(text, |it: char| it.is_ascii_digit());
    let after_least = after_digits(rest);
    let after_most = after_least
        .strip_prefix(',')
        .map_or(after_least, after_digits);
    after_least.len() < rest.len() && after_most.starts_with('}')
}

fn push_literal(out: &mut String, character: char) {
    out.push_str(&format!(r"\x{{{:x}}}", u32::from(character)));
}

/// `rest` follows a backslash. Gives what follows the escape.
fn translate_escape<'a>(rest: &'a str, out: &mut String) -> &'a str {
    let mut characters = rest.chars();
    let first = characters.next();
    let rest = characters.as_str();
    match first {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some('b') => out.push_str(r"(?-u:\b)"),
        Some('B') => out.push_str(r"(?-u:\B)"),
        Some('Q') => {
            let (literal, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
            out.push_str(&quote_meta(literal));
            return after;
        }
        Some(letter @ ('p' | 'P' | 'x')) if rest.starts_with('{') => {
            let (name, after) = rest.split_at(rest.find('}').map_or(rest.len(), |at| at + 1));
            out.extend(['\\', letter]);
            out.push_str(name);
            return after;
        }
        Some(digit @ '0'..='7') if digit == '0' || rest.starts_with(|it: char| it.is_digit(8)) => {
            let more = rest.chars().take(2).take_while(|it| it.is_digit(8)).count();
            let code = u32::from_str_radix(&format!("{digit}{}", &rest[..more]), 8);
            push_literal(out, code.ok().and_then(char::from_u32).unwrap_or_default());
            return &rest[more..];
        }
        Some(other) if other.is_ascii() && !other.is_ascii_alphanumeric() => {
            push_literal(out, other);
        }
        other => out.extend(['\\'].into_iter().chain(other)),
    }
    rest
}

/// `rest` follows an opening bracket. Gives what follows the class.
fn translate_class<'a>(mut rest: &'a str, out: &mut String) -> &'a str {
    out.push('[');
    if let Some(after) = rest.strip_prefix('^') {
        out.push('^');
        rest = after;
    }
    let mut is_first = true;
    let mut may_start_range = false;
    let mut ends_range = false;
    while let Some(first) = rest.chars().next() {
        rest = &rest[first.len_utf8()..];
        let mut is_character = true;
        match first {
            ']' if !is_first => {
                out.push(']');
                break;
            }
            '-' if may_start_range && !rest.starts_with(']') => {
                out.push('-');
                may_start_range = false;
                ends_range = true;
                continue;
            }
            '[' if rest.starts_with(':') && rest.contains(":]") => {
                let (name, after) = rest.split_once(":]").unwrap_or_default();
                out.push_str(&format!("[{name}:]"));
                rest = after;
                is_character = false;
            }
            '\\' => {
                is_character = !rest.starts_with(['d', 'D', 'w', 'W', 's', 'S', 'p', 'P']);
                rest = translate_escape(rest, out);
            }
            _ if first.is_ascii_punctuation() => push_literal(out, first),
            _ => out.push(first),
        }
        is_first = false;
        may_start_range = is_character && !ends_range;
        ends_range = false;
    }
    rest
}
