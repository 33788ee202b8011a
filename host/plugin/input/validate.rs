//! Checks an input against its schema. Messages name fields, and never quote a value.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};
use serde_json::Value;

use super::Schema;
use crate::base::{
    error::{Error, Result},
    format::json,
    text::nearest,
};

const MOST_SHOWN: usize = 10;

pub(super) fn compile(schema: Schema<'_>) -> Result<jsonschema::Validator> {
    // The linear-time engine, as the patterns come from the plugin.
    let options = jsonschema::options().with_pattern_options(jsonschema::PatternOptions::regex());
    options.build(&schema.without_secrets()).map_err(|error| {
        Error::usage(format!(
            "bad manifest: its input is not a JSON Schema: {error}"
        ))
    })
}

pub(super) fn check(schema: Schema<'_>, input: &Value) -> Result<()> {
    let validator = compile(schema)?;
    let errors = validator.iter_errors(input).take(MOST_SHOWN);
    let problems: Vec<String> = errors
        .flat_map(|error| explain(&error, schema, input))
        .collect();
    if problems.is_empty() {
        Ok(())
    } else {
        Err(Error::usage(problems.join("\n")))
    }
}

fn explain(error: &ValidationError<'_>, root: Schema<'_>, input: &Value) -> Vec<String> {
    let pointer = error.instance_path().as_str();
    let name = |key: &str| json::dotted(&json::pointer_to(pointer, key));
    let mut schema = root;
    let mut value = input;
    for key in json::keys_of(pointer) {
        match key.parse::<usize>() {
            Ok(index) if value.is_array() => {
                schema = schema.item();
                value = &value[index];
            }
            _ => {
                schema = schema.field(&key);
                value = &value[&key];
            }
        }
    }
    let unknown = |key: &String| {
        let known: Vec<&str> = schema.properties().map(|(key, _)| key).collect();
        let advice = match nearest(key, known.iter().copied()) {
            _ if key == "true" || key == "false" => {
                "YAML reads the keys y, n, yes, no, on and off so; put the key in quotes".into()
            }
            Some(near) => format!("did you mean {:?}?", name(near)),
            None if known.is_empty() => "the plugin takes none there".into(),
            None => format!("the known ones are {}", known.join(", ")),
        };
        format!("unknown input {:?}; {advice}", name(key))
    };
    let place = format!("input {}", json::dotted(pointer));
    match error.kind() {
        Kind::AdditionalProperties { unexpected } => unexpected.iter().map(unknown).collect(),
        Kind::FalseSchema if schema.0["additionalProperties"] == false => value
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys().map(unknown))
            .collect(),
        Kind::Required { property } => {
            vec![format!(
                "input {} is required",
                name(property.as_str().unwrap_or_default())
            )]
        }
        Kind::Type { .. } if !schema.types().is_empty() => {
            let quote = schema.types() == ["string"] && (value.is_number() || value.is_boolean());
            let advice = if quote { "; put it in quotes" } else { "" };
            vec![format!(
                "{place} must be of type {}, not {}{advice}",
                schema.types().join(" or "),
                type_of(value)
            )]
        }
        Kind::Enum { options } => vec![format!("{place} must be one of {options}")],
        _ => vec![format!("{}: {}", place.trim_end(), error.masked())],
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
