//! `--set PATH=VALUE`. A path is `a.b[0].c`, with `\.` for a dot in a key.

use serde_json::{Value, json};

use super::Schema;
use crate::base::{
    error::{Error, Result},
    format::{json, yaml},
};

const MAX_STEPS: usize = 64;

enum Step {
    Key(String),
    Index(usize),
}

pub(super) struct Path(Vec<Step>);

impl Path {
    pub fn parse(text: &str) -> Result<Self> {
        let bad = || Error::usage(format!("{text:?} is not a path such as spec.disks[0].size"));
        let mut steps = Vec::new();
        let mut characters = text.chars().peekable();
        loop {
            let mut key = String::new();
            while let Some(character) = characters.next_if(|next| !matches!(next, '.' | '[')) {
                key.push(if character == '\\' {
                    characters.next().ok_or_else(bad)?
                } else {
                    character
                });
            }
            if key.is_empty() {
                return Err(bad());
            }
            steps.push(Step::Key(key));
            while characters.next_if_eq(&'[').is_some() {
                let digits: String =
                    std::iter::from_fn(|| characters.next_if(char::is_ascii_digit)).collect();
                characters.next_if_eq(&']').ok_or_else(bad)?;
                steps.push(Step::Index(digits.parse().map_err(|_| bad())?));
            }
            match characters.next() {
                _ if steps.len() > MAX_STEPS => return Err(bad()),
                None => return Ok(Self(steps)),
                Some('.') => {}
                Some(_) => return Err(bad()),
            }
        }
    }

    pub fn pointer(&self) -> String {
        let mut pointer = jsonptr::PointerBuf::new();
        for step in &self.0 {
            match step {
                Step::Key(key) => pointer.push_back(key.as_str()),
                Step::Index(index) => pointer.push_back(*index),
            }
        }
        pointer.to_string()
    }

    pub fn schema<'a>(&self, root: Schema<'a>) -> Schema<'a> {
        let mut schema = root;
        for step in &self.0 {
            schema = match step {
                Step::Key(key) => schema.field(key),
                Step::Index(_) => schema.item(),
            };
        }
        schema
    }

    pub fn put(&self, mut place: &mut Value, value: Value) -> Result<()> {
        let bad = |problem: &str| {
            Error::usage(format!(
                "cannot set {}: {problem}",
                json::dotted(&self.pointer())
            ))
        };
        for step in &self.0 {
            if place.is_null() {
                *place = if matches!(step, Step::Key(_)) {
                    json!({})
                } else {
                    json!([])
                };
            }
            place = match (step, place) {
                (Step::Key(key), Value::Object(map)) => map.entry(key).or_insert(Value::Null),
                (Step::Index(index), Value::Array(items)) => {
                    if *index == items.len() {
                        items.push(Value::Null);
                    }
                    items
                        .get_mut(*index)
                        .ok_or_else(|| bad("that would leave a gap in the list"))?
                }
                _ => return Err(bad("a value of another type is in the way")),
            };
        }
        *place = value;
        Ok(())
    }
}

pub(super) fn assign(input: &mut Value, root: Schema<'_>, assignment: &str) -> Result<()> {
    let (path, text) = assignment
        .split_once('=')
        .ok_or_else(|| Error::usage("--set takes PATH=VALUE, and one has no `=`"))?;
    let parsed = Path::parse(path)?;
    let value =
        typed(text, parsed.schema(root)).map_err(|error| error.within(format!("--set {path}")))?;
    parsed.put(input, value)
}

/// Text that does not fit the type stays text, and validation then says what was expected.
fn typed(text: &str, schema: Schema<'_>) -> Result<Value> {
    let types = schema.types();
    let may_be = |name| !schema.is_secret() && (types.is_empty() || types.contains(&name));
    if (text.starts_with('{') && may_be("object")) || (text.starts_with('[') && may_be("array")) {
        return yaml::parse(text.as_bytes());
    }
    if types == ["array"] {
        return text
            .split(',')
            .filter(|item| !item.is_empty())
            .map(|item| typed(item, schema.item()))
            .collect();
    }
    Ok(match serde_json::from_str(text) {
        Ok(flag @ Value::Bool(_)) if may_be("boolean") => flag,
        Ok(Value::Null) if types.is_empty() || !may_be("string") => Value::Null,
        // Where text would do too, `4.10` is not taken for the number 4.1.
        Ok(Value::Number(number))
            if (may_be("number") || may_be("integer"))
                && !(may_be("string") && number.to_string() != text) =>
        {
            number.into()
        }
        _ => text.into(),
    })
}
