//! Merges `-f` and the `--set` family into one document, in Helm's order.

use std::{collections::BTreeMap, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    ChartArgs,
    set::{self, Typing},
};
use crate::{
    base::{
        error::{Error, Result},
        format::{json::pointer_to, yaml},
    },
    cli::args::InputArgs,
    plugin::input::merge,
};

const MOST_VALUES: usize = 1_000_000;

/// A chart's values, as the task `helm` takes them.
pub(super) struct Values {
    pub values: Value,
    /// The types that JSON cannot spell, by JSON pointer.
    pub types: BTreeMap<String, &'static str>,
}

#[derive(Default)]
struct Reader {
    has_read_stdin: bool,
}

impl Reader {
    fn read(&mut self, path: &Path) -> Result<Vec<u8>> {
        if path == Path::new("-") && std::mem::replace(&mut self.has_read_stdin, true) {
            return Err(Error::usage("standard input can be read only once"));
        }
        yaml::read_file(path)
    }
}

pub(super) fn read(input: &InputArgs, chart: &ChartArgs) -> Result<Values> {
    if !input.secret.is_empty() {
        return Err(
            Error::usage("a chart has no secret fields, so --secret does not apply")
                .hint("--set-file PATH=FILE keeps a value off the command line"),
        );
    }
    let mut reader = Reader::default();
    let mut all = Values {
        values: json!({}),
        types: BTreeMap::new(),
    };
    for file in &input.files {
        all.add_file(&reader.read(file)?)
            .map_err(|error| error.within(file.display()))?;
    }
    for (flag, typing, given) in [
        ("--set-json", Typing::Json, &chart.set_json),
        ("--set", Typing::Guessed, &input.set),
        ("--set-string", Typing::Text, &chart.set_string),
        ("--set-file", Typing::FileName, &input.set_file),
        ("--set-literal", Typing::Literal, &chart.set_literal),
    ] {
        for text in given {
            all.add_flag(text, typing, &mut reader)
                .map_err(|error| error.within(flag))?;
        }
    }
    Ok(all)
}

impl Values {
    fn add_file(&mut self, text: &[u8]) -> Result<()> {
        for document in yaml::documents(text, MOST_VALUES)?.documents {
            if !document.value.is_object() {
                return Err(Error::usage("values must be a mapping of keys to values"));
            }
            merge(&mut self.values, document.value);
        }
        Ok(())
    }

    fn add_flag(&mut self, text: &str, typing: Typing, reader: &mut Reader) -> Result<()> {
        if typing == Typing::Json && text.trim_start().starts_with('{') {
            merge(&mut self.values, set::json(text)?);
            return Ok(());
        }
        for mut assignment in set::parse(text, typing)? {
            let pointer = assignment.pointer();
            if typing == Typing::Guessed {
                self.mark_integers(&pointer, &assignment.value);
            }
            if let (Typing::FileName, Value::String(file)) = (typing, &assignment.value) {
                assignment.value = self.text_or_binary(pointer, reader.read(Path::new(file))?);
            }
            assignment.put(&mut self.values)?;
        }
        Ok(())
    }

    fn mark_integers(&mut self, pointer: &str, value: &Value) {
        if value.is_i64() {
            self.types.insert(pointer.into(), "int64");
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.mark_integers(&pointer_to(pointer, &index.to_string()), item);
        }
    }

    fn text_or_binary(&mut self, pointer: String, bytes: Vec<u8>) -> Value {
        let text = String::from_utf8(bytes).unwrap_or_else(|binary| {
            self.types.insert(pointer, "binary");
            format!("data:;base64,{}", STANDARD.encode(binary.as_bytes()))
        });
        text.into()
    }
}
