//! `a.b=1,c[0]={x,y}`: the grammar of Helm's `--set` family.
//!
//! An error names the path, and never the value.

use serde_json::{Value, json};

use crate::base::{
    error::{Error, Result},
    format::json::{dotted, pointer_to},
};

/// Helm's own bound.
const HIGHEST_INDEX: usize = 65_536;
const LONGEST_PATH: usize = 64;

/// How the right side of `PATH=VALUE` is read.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::cli) enum Typing {
    /// Whole numbers, booleans, null and `{a,b}` lists.
    Guessed,
    /// Text, and lists of it.
    Text,
    Json,
    /// Text that names a file.
    FileName,
    /// One text, in which no character has a meaning.
    Literal,
}

enum Step {
    Key(String),
    Index(usize),
}

pub(in crate::cli) struct Assignment {
    steps: Vec<Step>,
    pub value: Value,
}

pub(in crate::cli) fn parse(text: &str, typing: Typing) -> Result<Vec<Assignment>> {
    let mut scanner = Scanner { rest: text, typing };
    let mut assignments = Vec::new();
    while !scanner.rest.is_empty() {
        let mut assignment = Assignment {
            steps: scanner.path()?,
            value: Value::Null,
        };
        assignment.value = scanner
            .value()
            .map_err(|error| error.within(dotted(&assignment.pointer())))?;
        assignments.push(assignment);
    }
    Ok(assignments)
}

pub(in crate::cli) fn json(text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|error| Error::usage("it is not valid JSON").because(error))
}

impl Assignment {
    pub fn pointer(&self) -> String {
        let mut pointer = String::new();
        for step in &self.steps {
            pointer = match step {
                Step::Key(key) => pointer_to(&pointer, key),
                Step::Index(index) => pointer_to(&pointer, &index.to_string()),
            };
        }
        pointer
    }

    /// Makes the maps and lists on the way. A list is filled up with nulls.
    pub fn put(self, mut place: &mut Value) -> Result<()> {
        let mut is_item = false;
        for step in &self.steps {
            match step {
                // In a list, a key replaces an item that is no map.
                Step::Key(_) if place.is_null() || (is_item && !place.is_object()) => {
                    *place = json!({})
                }
                Step::Index(_) if place.is_null() => *place = json!([]),
                _ => {}
            }
            is_item = matches!(step, Step::Index(_));
            place = match (step, place) {
                (Step::Key(key), Value::Object(map)) => map.entry(key).or_insert(Value::Null),
                (Step::Index(index), Value::Array(items)) => {
                    items.resize(items.len().max(index + 1), Value::Null);
                    &mut items[*index]
                }
                _ => {
                    let path = dotted(&self.pointer());
                    return Err(Error::usage(format!(
                        "{path}: a value of another type is in the way"
                    )));
                }
            };
        }
        *place = self.value;
        Ok(())
    }
}

struct Scanner<'a> {
    rest: &'a str,
    typing: Typing,
}

impl Scanner<'_> {
    /// Takes the text up to one of `stops`, and that stop. A backslash makes any character plain.
    fn until(&mut self, stops: &str) -> (String, Option<char>) {
        let mut text = String::new();
        let mut characters = self.rest.chars();
        let stop = loop {
            match characters.next() {
                Some('\\') if self.typing != Typing::Literal => text.extend(characters.next()),
                Some(other) if !stops.contains(other) => text.push(other),
                stop => break stop,
            }
        };
        self.rest = characters.as_str();
        (text, stop)
    }

    /// Takes a path and its `=`.
    fn path(&mut self) -> Result<Vec<Step>> {
        let stops = if self.typing == Typing::Literal {
            "=[."
        } else {
            "=[.,"
        };
        let mut steps = Vec::new();
        let mut follows_index = false;
        while steps.len() < LONGEST_PATH {
            let (key, stop) = self.until(stops);
            // What has no `=` is often the rest of a password with a comma, so it is not quoted.
            if matches!(stop, None | Some(',')) {
                return Err(Error::usage(
                    "a part has no `=`; write a comma inside a value as `\\,`",
                ));
            }
            if key.is_empty() != follows_index {
                return Err(Error::usage("a path must look like `a.b[0].c`"));
            }
            if !follows_index {
                steps.push(Step::Key(key));
            }
            follows_index = stop == Some('[');
            if follows_index {
                let index = self
                    .until("]")
                    .0
                    .parse()
                    .ok()
                    .filter(|it| *it <= HIGHEST_INDEX);
                let complaint =
                    || Error::usage(format!("an index must be from 0 to {HIGHEST_INDEX}"));
                steps.push(Step::Index(index.ok_or_else(complaint)?));
            } else if stop == Some('=') {
                return Ok(steps);
            }
        }
        Err(Error::usage(format!(
            "a path has more than {LONGEST_PATH} parts"
        )))
    }

    /// Takes a value, and the comma after it.
    fn value(&mut self) -> Result<Value> {
        match self.typing {
            Typing::Literal => return Ok(std::mem::take(&mut self.rest).into()),
            Typing::Json => return self.json(),
            Typing::Guessed | Typing::Text | Typing::FileName => {}
        }
        let Some(inside) = self.rest.strip_prefix('{') else {
            let (text, _) = self.until(",");
            return Ok(self.typed(text));
        };
        self.rest = inside;
        let mut items = Vec::new();
        loop {
            let (text, stop) = self.until(",}");
            items.push(self.typed(text));
            match stop {
                Some(',') => {}
                Some(_) => break,
                None => return Err(Error::usage("a list must end with `}`")),
            }
        }
        self.rest = self.rest.strip_prefix(',').unwrap_or(self.rest);
        Ok(items.into())
    }

    fn typed(&self, text: String) -> Value {
        if self.typing != Typing::Guessed {
            return text.into();
        }
        match (text.to_ascii_lowercase().as_str(), text.parse::<i64>()) {
            ("true", _) => true.into(),
            ("false", _) => false.into(),
            ("null", _) => Value::Null,
            // `007` stays text.
            (_, Ok(number)) if text == "0" || !text.starts_with('0') => number.into(),
            _ => text.into(),
        }
    }

    /// Takes JSON up to the first comma outside its strings and brackets.
    fn json(&mut self) -> Result<Value> {
        let mut depth = 0;
        let mut is_in_string = false;
        let mut is_escaped = false;
        let end = self.rest.find(|character| {
            match character {
                _ if is_escaped => is_escaped = false,
                '\\' => is_escaped = true,
                '"' => is_in_string = !is_in_string,
                _ if is_in_string => {}
                '[' | '{' => depth += 1,
                ']' | '}' => depth -= 1,
                other => return other == ',' && depth == 0,
            }
            false
        });
        let (text, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest.get(1..).unwrap_or_default();
        if text.trim().is_empty() {
            return Ok(Value::Null);
        }
        json(text)
    }
}
