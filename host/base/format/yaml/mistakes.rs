//! Names what editors, chats and web pages do to a file, where a parser gives only a position.

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use crate::base::error::{Error, Result};

/// The number of the first line that holds this character.
pub(super) fn first_line_with(text: &str, character: char) -> usize {
    let before = text.split(character).next().unwrap_or_default();
    before.matches('\n').count() + 1
}

pub(super) fn check_for_nul(text: &str) -> Result<()> {
    if !text.contains('\0') {
        return Ok(());
    }
    Err(Error::usage(format!(
        "line {} holds a NUL byte, as UTF-16 without a byte-order mark does; \
         save the file as UTF-8",
        first_line_with(text, '\0')
    )))
}

/// Looks like a space or like nothing, and is a letter to YAML.
fn is_false_space(character: char) -> bool {
    matches!(
        character,
        '\u{a0}' | '\u{2000}'..='\u{200b}' | '\u{202f}' | '\u{2060}' | '\u{3000}'
    )
}

fn false_space(line: usize, character: char) -> Error {
    let name = match character {
        '\u{a0}' | '\u{202f}' => "a no-break space",
        '\u{200b}' | '\u{2060}' => "a zero-width space",
        _ => "a typographic space",
    };
    Error::usage(format!(
        "line {line} has {name} (U+{:04X}); type a plain space in its place, or quote the text",
        u32::from(character)
    ))
}

/// Refuses an unquoted scalar in which a false space stands where a true one would be syntax. Such
/// a file often parses, and then means something else than it shows.
///
/// After a key on the same line, `Note: this` can only be prose.
pub(super) fn check_plain_scalar(text: &str, line: usize, follows_key: bool) -> Result<()> {
    if text.is_ascii() {
        return Ok(());
    }
    for (index, space) in text
        .char_indices()
        .filter(|(_, found)| is_false_space(*found))
    {
        let before = &text[..index];
        let after = &text[index + space.len_utf8()..];
        let is_at_edge = before.is_empty() || after.is_empty() || after.starts_with('#');
        let follows_indicator = before == "-" || before.ends_with(':');
        if is_at_edge || (follows_indicator && !follows_key) {
            return Err(false_space(line, space));
        }
    }
    Ok(())
}

/// The cause of a syntax error, from the lines around it or else from the parser.
pub(super) fn explain(error: &ScanError, text: &str) -> Error {
    let at = error.marker().line();
    let column = error.marker().col() + 1;
    // The parser may notice a line early or late.
    let mut nearby = None;
    for (number, line) in (1..=at + 1).zip(text.lines()) {
        let content = line.trim_start();
        let is_near = number + 1 >= at;
        let is_fence = content.starts_with("```") || content.starts_with("~~~");
        // An indented fence further up is part of a block of text.
        if is_fence && (number == at || content.len() == line.len()) {
            return Error::usage(format!(
                "line {number} is a Markdown code fence; remove the fences around the document"
            ));
        }
        if !is_near || nearby.is_some() || content.starts_with('#') {
            continue;
        }
        if line[..line.len() - content.len()].contains('\t') {
            let message = format!("line {number} is indented with a tab; YAML needs spaces");
            nearby = Some(Error::usage(message));
        } else if let Some(space) = line.chars().find(|found| is_false_space(*found)) {
            nearby = Some(false_space(number, space));
        }
    }
    match (error.kind(), nearby) {
        (ErrorKind::RecursionLimitExceeded, _) => super::too_deep(),
        (ErrorKind::UnknownAnchor, _) => Error::usage(format!(
            "line {at}: an alias has no anchor; quote a value that starts with `*`"
        )),
        (_, Some(mistake)) => mistake,
        // The parser's messages describe syntax only.
        (kind, None) => Error::usage(format!(
            "not valid YAML: {kind} at line {at}, column {column}"
        )),
    }
}
