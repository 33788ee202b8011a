//! Patterns for paths: `*`, `**`, `?`, `[a-z]`, `[!a]` and `{a,b}`.

use std::{iter::Peekable, str::Chars};

const DEEPEST_BRACES: usize = 16;

pub(crate) struct Glob(Vec<Part>);

enum Part {
    Literal(char),
    /// `*`, or `**` if it may cross a `/`.
    Run {
        crosses: bool,
    },
    /// `?` is the negation of `/`.
    Class {
        ranges: Vec<(char, char)>,
        is_negated: bool,
    },
    Choice(Vec<Vec<Part>>),
}

impl Glob {
    pub fn new(pattern: &str) -> Option<Self> {
        parts(&mut pattern.chars().peekable(), 0).map(Self)
    }

    pub fn matches(&self, path: &str) -> bool {
        // Most patterns are ruled out by their first or last character.
        let differs = |part: Option<&Part>, found| matches!(part, Some(Part::Literal(it)) if Some(*it) != found);
        if differs(self.0.first(), path.chars().next())
            || differs(self.0.last(), path.chars().last())
        {
            return false;
        }
        let text: Vec<char> = path.chars().collect();
        let mut reached = vec![false; text.len() + 1];
        reached[0] = true;
        advance(&self.0, &text, &mut reached);
        reached[text.len()]
    }
}

/// Reads up to the end, or inside braces up to a `,` or `}`.
fn parts(pattern: &mut Peekable<Chars>, depth: usize) -> Option<Vec<Part>> {
    let mut read = Vec::new();
    while let Some(next) = pattern.next_if(|it| depth == 0 || !matches!(it, ',' | '}')) {
        read.push(match next {
            '\\' => Part::Literal(pattern.next()?),
            '*' => Part::Run {
                crosses: pattern.next_if_eq(&'*').is_some(),
            },
            '?' => Part::Class {
                ranges: vec![('/', '/')],
                is_negated: true,
            },
            '[' => class(pattern)?,
            '{' if depth == DEEPEST_BRACES => return None,
            '{' => {
                let mut choices = vec![parts(pattern, depth + 1)?];
                while pattern.next()? == ',' {
                    choices.push(parts(pattern, depth + 1)?);
                }
                Part::Choice(choices)
            }
            literal => Part::Literal(literal),
        });
    }
    Some(read)
}

fn class(pattern: &mut Peekable<Chars>) -> Option<Part> {
    let is_negated = pattern.next_if(|it| matches!(it, '!' | '^')).is_some();
    let mut ranges = Vec::new();
    loop {
        let first = match pattern.next()? {
            ']' => return Some(Part::Class { ranges, is_negated }),
            '\\' => pattern.next()?,
            other => other,
        };
        let is_range = pattern.next_if_eq(&'-').is_some();
        ranges.push((first, if is_range { pattern.next()? } else { first }));
    }
}

/// `reached` says which prefixes of the text match so far. Nothing is tried twice.
fn advance(parts: &[Part], text: &[char], reached: &mut [bool]) {
    for part in parts {
        match part {
            Part::Literal(literal) => take_one(text, reached, |it| it == *literal),
            Part::Class { ranges, is_negated } => take_one(text, reached, |it| {
                ranges
                    .iter()
                    .any(|(first, last)| (*first..=*last).contains(&it))
                    != *is_negated
            }),
            Part::Run { crosses } => {
                for (at, character) in text.iter().enumerate() {
                    reached[at + 1] |= reached[at] && (*crosses || *character != '/');
                }
            }
            Part::Choice(choices) => {
                let before = reached.to_vec();
                reached.fill(false);
                for choice in choices {
                    let mut after = before.clone();
                    advance(choice, text, &mut after);
                    for (either, this) in reached.iter_mut().zip(after) {
                        *either |= this;
                    }
                }
            }
        }
    }
}

fn take_one(text: &[char], reached: &mut [bool], fits: impl Fn(char) -> bool) {
    for (at, character) in text.iter().enumerate().rev() {
        reached[at + 1] = reached[at] && fits(*character);
    }
    reached[0] = false;
}
