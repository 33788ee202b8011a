//! Keeps secrets and terminal escapes out of what people see.
//!
//! This is a second defence, and is never applied to what a plugin gets back: there it would
//! confirm a guess.

use std::collections::BTreeSet;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use parking_lot::Mutex;
use serde_json::Value;

const MASK: &str = "[redacted]";
/// A shorter value would mask ordinary words.
const SHORTEST: usize = 6;
/// A line of a longer value is masked by itself from this length on, since logs are cut into lines.
const SHORTEST_LINE: usize = 16;
/// Bounds the memory and time that a plugin can make this cost.
const MOST_BYTES: usize = 8 << 20;
const MOST_VALUES: usize = 4096;

#[derive(Default)]
pub(crate) struct Redactor(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// Longest first, so that a part never breaks up the whole.
    values: BTreeSet<(std::cmp::Reverse<usize>, String)>,
    bytes: usize,
}

impl Redactor {
    /// Masks this value from now on, plain and in base64.
    pub fn learn(&self, secret: &[u8]) {
        if secret.len() < SHORTEST {
            return;
        }
        let plain = String::from_utf8_lossy(secret);
        let lines = plain
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= SHORTEST_LINE);
        let quoted = Value::from(plain.trim()).to_string();
        let whole = [
            plain.trim(),
            &quoted[1..quoted.len() - 1],
            &STANDARD_NO_PAD.encode(secret),
        ]
        .map(str::to_owned);
        let mut known = self.0.lock();
        for form in whole
            .into_iter()
            .chain(lines.map(str::to_owned))
            .filter(|form| form.len() >= SHORTEST)
        {
            let length = form.len();
            if known.bytes < MOST_BYTES && known.values.len() < MOST_VALUES {
                known.bytes +=
                    length * usize::from(known.values.insert((std::cmp::Reverse(length), form)));
            }
        }
    }

    pub fn text(&self, text: &str) -> String {
        let known = self.0.lock();
        let found = known
            .values
            .iter()
            .filter(|(_, secret)| text.contains(secret));
        found.fold(text.to_owned(), |text, (_, secret)| {
            text.replace(secret, MASK)
        })
    }

    /// Whether the text holds a secret, other than one that `is_public` finds elsewhere in plain
    /// sight.
    pub fn finds(&self, text: &str, is_public: impl Fn(&str) -> bool) -> bool {
        self.0
            .lock()
            .values
            .iter()
            .any(|(_, secret)| text.contains(secret) && !is_public(secret))
    }

    pub fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(map) => map
                .into_iter()
                .map(|(key, item)| (self.text(&key), self.value(item)))
                .collect(),
            other => other,
        }
    }
}

/// Whether a terminal would obey the character, or let it reorder or break the text.
pub(crate) fn is_hidden(character: char) -> bool {
    let is_mark = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let is_layout = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_mark || is_layout
}

/// One line, without escapes, control characters or marks that reorder text.
pub(crate) fn printable(text: &str) -> String {
    let spaced = console::strip_ansi_codes(text).replace(['\n', '\t'], " ");
    spaced
        .chars()
        .filter(|character| !is_hidden(*character))
        .collect()
}

pub(crate) fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_plain_in_base64_and_line_by_line() {
        let redactor = Redactor::default();
        redactor.learn(b"hunter2-hunter2\nthe second line of it\n");
        assert_eq!(
            redactor.text("x hunter2-hunter2\nthe second line of it y"),
            "x [redacted] y"
        );
        assert_eq!(redactor.text("the second line of it"), MASK);
        assert_eq!(
            redactor.text(&STANDARD_NO_PAD.encode("hunter2-hunter2\nthe second line of it\n")),
            MASK
        );
    }

    #[test]
    fn escapes_and_line_breaks_do_not_survive() {
        assert_eq!(
            printable("a\x1b[2J\x1b[31mb\r\nerror: c\u{202e}\u{7}"),
            "ab error: c"
        );
    }
}
