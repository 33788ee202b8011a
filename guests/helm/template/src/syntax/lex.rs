//! Splits a source into text and actions, and an action into tokens.

use super::Span;
use crate::{Result, fail, value::lossy};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A keyword or a function's name.
    Word,
    /// `.name`
    Field,
    /// `$name` or `$`
    Variable,
    Dot,
    Number,
    Character,
    Quoted,
    Raw,
    Pipe,
    Open,
    Close,
    Comma,
    Declare,
    Assign,
    /// The closing braces.
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token {
    pub kind: Kind,
    pub span: Span,
    pub follows_space: bool,
}

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    pub position: usize,
    /// Where the latest action opened.
    pub action_start: usize,
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            position: 0,
            action_start: 0,
        }
    }

    fn rest(&self) -> &'a [u8] {
        &self.text[self.position..]
    }

    fn skip_while(&mut self, skips: impl Fn(u8) -> bool) {
        while self.text.get(self.position).is_some_and(|&b| skips(b)) {
            self.position += 1;
        }
    }

    /// Takes the text up to the next action, and that action's opening. Says whether there is one.
    pub fn text(&mut self) -> (Span, bool) {
        let start = self.position;
        let Some(offset) = find_pair(self.rest(), b'{', b'{') else {
            self.position = self.text.len();
            let end = self.position;
            return (Span { start, end }, false);
        };
        let mut end = start + offset;
        self.action_start = end;
        self.position = end + 2;
        if matches!(self.rest(), [b'-', next, ..] if is_space(*next)) {
            self.position += 2;
            while end > start && is_space(self.text[end - 1]) {
                end -= 1;
            }
        }
        (Span { start, end }, true)
    }

    /// Takes the closing braces if they are next, and the space that they trim.
    fn take_closing(&mut self) -> bool {
        match self.rest() {
            [b'}', b'}', ..] => self.position += 2,
            [space, b'-', b'}', b'}', ..] if is_space(*space) => {
                self.position += 4;
                self.skip_while(is_space);
            }
            _ => return false,
        }
        true
    }

    /// Takes the rest of the action if it is a comment.
    pub fn comment(&mut self) -> Result<bool> {
        if !self.rest().starts_with(b"/*") {
            return Ok(false);
        }
        self.position += 2;
        let Some(length) = find_pair(self.rest(), b'*', b'/') else {
            fail!("unclosed comment");
        };
        self.position += length + 2;
        if !self.take_closing() {
            fail!("a comment must end just before the closing braces");
        }
        Ok(true)
    }

    pub fn token(&mut self) -> Result<Token> {
        let mut follows_space = false;
        loop {
            let start = self.position;
            if self.take_closing() {
                return Ok(Token {
                    kind: Kind::End,
                    span: Span { start, end: start },
                    follows_space,
                });
            }
            let Some(&first) = self.text.get(start) else {
                fail!("unclosed action");
            };
            self.position += 1;
            if is_space(first) {
                follows_space = true;
                continue;
            }
            let kind = self.token_from(first)?;
            let end = self.position;
            return Ok(Token {
                kind,
                span: Span { start, end },
                follows_space,
            });
        }
    }

    fn token_from(&mut self, first: u8) -> Result<Kind> {
        let next = self.rest().first().copied();
        Ok(match first {
            b'|' => Kind::Pipe,
            b'(' => Kind::Open,
            b')' => Kind::Close,
            b',' => Kind::Comma,
            b'=' => Kind::Assign,
            b':' if next == Some(b'=') => {
                self.position += 1;
                Kind::Declare
            }
            b'"' => self.quoted(b'"', Kind::Quoted)?,
            b'\'' => self.quoted(b'\'', Kind::Character)?,
            b'`' => {
                let Some(length) = memchr::memchr(b'`', self.rest()) else {
                    fail!("unterminated raw quoted string");
                };
                self.position += length + 1;
                Kind::Raw
            }
            b'$' => self.name(Kind::Variable)?,
            b'.' if !next.is_some_and(|next| next.is_ascii_digit()) => {
                let start = self.position;
                self.name(Kind::Field)?;
                if self.position == start {
                    Kind::Dot
                } else {
                    Kind::Field
                }
            }
            b'.' | b'+' | b'-' | b'0'..=b'9' => self.number(),
            _ if is_name_byte(first) => self.name(Kind::Word)?,
            _ => fail!("unexpected {:?} in an action", char::from(first)),
        })
    }

    fn quoted(&mut self, quote: u8, kind: Kind) -> Result<Kind> {
        loop {
            match self.rest() {
                [b'\\', escaped, ..] if *escaped != b'\n' => self.position += 2,
                [] | [b'\n', ..] => fail!("unterminated quoted string"),
                [byte, ..] => {
                    self.position += 1;
                    if *byte == quote {
                        return Ok(kind);
                    }
                }
            }
        }
    }

    fn name(&mut self, kind: Kind) -> Result<Kind> {
        let start = self.position;
        self.skip_while(is_name_byte);
        let name = &self.text[start..self.position];
        if !name.is_ascii() {
            let is_odd = |c: &char| !c.is_alphanumeric() && *c != '_';
            if let Some(odd) = lossy(name).chars().find(is_odd) {
                fail!("bad character {odd:?} in a name");
            }
        }
        match self.rest() {
            [] | [b'.' | b',' | b'|' | b':' | b')' | b'(', ..] | [b'}', b'}', ..] => Ok(kind),
            [next, ..] if is_space(*next) => Ok(kind),
            [b'-', ..] => fail!("bad character '-' in a name; use `index` for such a key"),
            [next, ..] => fail!("bad character {:?} in a name", char::from(*next)),
        }
    }

    /// Takes whatever may belong to a number. Whether it is one shows when it is converted.
    fn number(&mut self) -> Kind {
        loop {
            self.skip_while(|byte| is_name_byte(byte) || byte == b'.');
            let follows_exponent = b"eEpP".contains(&self.text[self.position - 1]);
            if !(follows_exponent && matches!(self.rest(), [b'+' | b'-', ..])) {
                return Kind::Number;
            }
            self.position += 1;
        }
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn find_pair(text: &[u8], first: u8, second: u8) -> Option<usize> {
    memchr::memchr_iter(first, text).find(|at| text.get(at + 1) == Some(&second))
}
