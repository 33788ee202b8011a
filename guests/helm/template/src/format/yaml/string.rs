//! How a string is spelt in YAML: bare, in either kind of quotes, or as a block.

use super::{Style, scalar};
use crate::format::put;

/// A line is folded at the first space past this column.
const WIDTH: usize = 80;

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Bare,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

/// Whether it can be written without an escape.
fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}')
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn spelling(text: &str, style: Style) -> Spelling {
    let bytes = text.as_bytes();
    let mut has_lines = false;
    let mut has_tab = false;
    let mut has_indicator = false;
    for (index, &byte) in bytes.iter().enumerate() {
        let follows_space = || index > 0 && bytes[index - 1] == b' ';
        match byte {
            b'\n' if follows_space() => return Spelling::DoubleQuoted,
            b'\n' => has_lines = true,
            b'\t' if style == Style::Pretty => has_tab = true,
            b':' => has_indicator |= matches!(bytes.get(index + 1), None | Some(b' ')),
            b'#' => has_indicator |= follows_space(),
            b' '..=b'~' | 0x80..0xc0 => {}
            _ if text[index..].starts_with(is_printable) => {}
            _ => return Spelling::DoubleQuoted,
        }
    }
    if has_lines && !text.ends_with(' ') {
        return Spelling::Block;
    }
    if has_lines || has_tab || scalar::is_ambiguous(text) {
        return Spelling::DoubleQuoted;
    }
    has_indicator |= match bytes {
        [b'-' | b'?'] | [b'-' | b'?', b' ', ..] | [.., b' '] => true,
        [b'-', b'-', b'-', ..] | [b'.', b'.', b'.', ..] => true,
        [first, ..] => b" #,[]{}&*!|>'\"%@`".contains(first),
        [] => true,
    };
    if has_indicator {
        return Spelling::SingleQuoted;
    }
    Spelling::Bare
}

/// Writes a string. Any further lines start at the column `indent`.
pub(super) fn write(out: &mut Vec<u8>, text: &str, indent: usize, style: Style, may_fold: bool) {
    let spelling = spelling(text, style);
    if spelling == Spelling::Block {
        return write_block(out, text, indent);
    }
    let folds = may_fold && style == Style::Compact && text.contains(' ');
    if spelling == Spelling::Bare && !folds {
        return out.extend_from_slice(text.as_bytes());
    }
    let quote = match spelling {
        Spelling::SingleQuoted => "'",
        Spelling::DoubleQuoted => "\"",
        _ => "",
    };
    out.extend(quote.bytes());
    let mut column = current_column(out);
    let bytes = text.as_bytes();
    for (index, character) in text.char_indices() {
        if character == ' ' && folds && column > WIDTH {
            let is_inside = index > 0 && index + 1 < bytes.len() && bytes[index - 1] != b' ';
            let precedes_space = bytes.get(index + 1) == Some(&b' ');
            if is_inside && (!precedes_space || spelling == Spelling::DoubleQuoted) {
                start_line(out, indent);
                column = indent;
                if precedes_space {
                    out.push(b'\\');
                    column += 1;
                }
                continue;
            }
        }
        column += write_character(out, character, spelling);
    }
    out.extend(quote.bytes());
}

/// Gives how many columns it took.
fn write_character(out: &mut Vec<u8>, character: char, spelling: Spelling) -> usize {
    let is_special = matches!(character, '"' | '\\' | '\n') || !is_printable(character);
    if spelling == Spelling::DoubleQuoted && is_special {
        let start = out.len();
        write_escape(out, character);
        return out.len() - start;
    }
    if spelling == Spelling::SingleQuoted && character == '\'' {
        out.extend(b"''");
        return 2;
    }
    match u8::try_from(character) {
        Ok(byte @ ..0x80) => out.push(byte),
        _ => out.extend(character.encode_utf8(&mut [0; 4]).bytes()),
    }
    1
}

fn write_escape(out: &mut Vec<u8>, character: char) {
    let code = u32::from(character);
    out.push(b'\\');
    match character {
        '"' | '\\' => out.push(code as u8),
        '\0' => out.push(b'0'),
        '\x07'..='\r' => out.push(b"abtnvfr"[code as usize - 7]),
        '\x1b' => out.push(b'e'),
        '\u{85}' => out.push(b'N'),
        '\u{2028}' => out.push(b'L'),
        '\u{2029}' => out.push(b'P'),
        ..='\u{ff}' => put!(out, "x{code:02X}"),
        '\u{100}'..='\u{ffff}' => put!(out, "u{code:04X}"),
        _ => put!(out, "U{code:08X}"),
    }
}

fn write_block(out: &mut Vec<u8>, text: &str, indent: usize) {
    out.push(b'|');
    if text.starts_with([' ', '\n']) {
        out.push(b'2');
    }
    if !text.ends_with('\n') {
        out.push(b'-');
    } else if text == "\n" || text.ends_with("\n\n") {
        out.push(b'+');
    }
    for line in text.split('\n') {
        start_line(out, if line.is_empty() { 0 } else { indent });
        out.extend_from_slice(line.as_bytes());
    }
}

pub(super) fn start_line(out: &mut Vec<u8>, indent: usize) {
    out.push(b'\n');
    out.resize(out.len() + indent, b' ');
}

fn current_column(out: &[u8]) -> usize {
    let line = out.iter().rev().take_while(|byte| **byte != b'\n');
    line.filter(|byte| **byte & 0xc0 != 0x80).count()
}
