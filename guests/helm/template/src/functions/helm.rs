//! The functions that Helm adds to Sprig's, or replaces.

use crate::{Engine, Error, Map, Query, Result, Str, Value, format::toml, json, yaml};

functions! {
    "include"[engine](name: &Str, data: &Value) => engine.include(name, data)?;
    "tpl"[engine](text: &Str, data: &Value) => engine.tpl(text, data)?;
    "required"(message: Text, value: &Value) => required(&message, value)?;
    "fail"(message: Text) => required(&message, &Value::Nil)?;
    "lookup"[engine](api_version: Text, kind: Text, namespace: Text, name: Text) =>
        lookup(engine, [api_version, kind, namespace, name].map(String::from))?;
    // A chart must not be able to send data out in a DNS query.
    "getHostByName"(_name: &Str) => "";

    "toYaml" | "mustToYaml"(value: &Value) => to_yaml(value, yaml::Style::Compact)?;
    "toYamlPretty"(value: &Value) => to_yaml(value, yaml::Style::Pretty)?;
    "toToml"(value: &Value) => toml::write(value).unwrap_or_else(|error| error.message().into());
    "mustToToml"(value: &Value) => toml::write(value)?;

    "fromYaml"(text: &Str) => as_map(&YAML, text);
    "fromYamlArray"(text: &Str) => as_list(&YAML, text);
    "fromJson"(text: &Str) => as_map(&JSON, text);
    "fromJsonArray"(text: &Str) => as_list(&JSON, text);
    "fromToml"(text: Text) => toml::read(&text).unwrap_or_else(|error| failure(error.message()));
}

fn required<'a>(message: &str, value: &'a Value) -> Result<&'a Value> {
    if value.is_nil() || value.as_str().is_some_and(|text| text.is_empty()) {
        return Err(Error::new(message));
    }
    Ok(value)
}

fn lookup(engine: &Engine, [api_version, kind, namespace, name]: [String; 4]) -> Result<Map> {
    let query = Query {
        api_version,
        kind,
        namespace,
        name,
    };
    Ok(engine
        .environment
        .cluster
        .lookup(&query)?
        .unwrap_or_default())
}

fn to_yaml(value: &Value, style: yaml::Style) -> Result<Vec<u8>> {
    let mut text = yaml::write(value, style)?;
    text.pop();
    Ok(text)
}

/// These functions do not fail, but hand the chart a complaint. Charts test for its wording.
struct Format {
    read: fn(&[u8]) -> Result<Value>,
    before_syntax_error: &'static str,
    before_type_error: &'static str,
    null_is_nil: bool,
}

const YAML: Format = Format {
    read: yaml::read,
    before_syntax_error: "error converting YAML to JSON: yaml: ",
    before_type_error: "error unmarshaling JSON: while decoding JSON: ",
    null_is_nil: false,
};

const JSON: Format = Format {
    read: json::read,
    before_syntax_error: "",
    before_type_error: "",
    null_is_nil: true,
};

impl Format {
    /// Reads a value of the same type as `empty`.
    fn read_like(&self, text: &[u8], empty: Value, nil: Value) -> Result<Value, String> {
        let found = match (self.read)(text) {
            Err(error) => return Err([self.before_syntax_error, error.message()].concat()),
            Ok(Value::Nil) => return Ok(if self.null_is_nil { nil } else { empty }),
            Ok(value) if value.type_name() == empty.type_name() => return Ok(value),
            Ok(Value::Map(_)) => "object",
            Ok(Value::List(_)) => "array",
            Ok(Value::Float(_)) => "number",
            Ok(other) => other.type_name(),
        };
        Err(format!(
            "{}json: cannot unmarshal {found} into Go value of type {}",
            self.before_type_error,
            empty.type_name()
        ))
    }
}

fn failure(complaint: &str) -> Value {
    Map::from_iter([("Error", complaint.into())]).into()
}

fn as_map(format: &Format, text: &[u8]) -> Value {
    let read = format.read_like(text, Map::new().into(), Map::nil().into());
    read.unwrap_or_else(|complaint| failure(&complaint))
}

fn as_list(format: &Format, text: &[u8]) -> Value {
    let read = format.read_like(text, Vec::<Value>::new().into(), crate::List::nil().into());
    read.unwrap_or_else(|complaint| vec![Value::from(complaint)].into())
}
