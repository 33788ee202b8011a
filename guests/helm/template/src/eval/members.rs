//! What `.name` means on a value: a key, a field or a method.

use crate::{Map, MapType, Object, Result, Str, Value, fail, yaml};

pub(super) fn get(value: &Value, name: &Str, arguments: &[Value]) -> Result<Value> {
    let found = match value {
        Value::Map(map) => {
            if map.kind == MapType::Values
                && let Some(result) = method_of_values(map, name, arguments)?
            {
                return Ok(result);
            }
            Some(map.get_or_zero(name))
        }
        Value::Object(object) => {
            if let Some(result) = object.call(&name.text(), arguments)? {
                return Ok(result);
            }
            field(object.as_ref(), name)
        }
        Value::Nil => fail!("nil pointer: what comes before .{name} is not set"),
        _ => None,
    };
    match found {
        None => fail!("a value of type {} has no field {name}", value.type_name()),
        Some(_) if !arguments.is_empty() => fail!("{name} is not a method, but has arguments"),
        Some(found) => Ok(found),
    }
}

fn field(object: &dyn Object, name: &Str) -> Option<Value> {
    let mut fields = object.fields().into_iter();
    match fields.find(|(known, _)| known.as_bytes() == &**name) {
        Some((_, value)) => Some(value),
        None if &**name == b"String" => object.text().map(Value::from),
        None => Some(object.underlying()?.as_map()?.get_or_zero(name)),
    }
}

fn method_of_values(values: &Map, name: &[u8], arguments: &[Value]) -> Result<Option<Value>> {
    Ok(Some(match (name, arguments) {
        (b"AsMap", []) => values.clone().typed(MapType::Any).into(),
        (b"YAML", []) => yaml::write(&values.clone().into(), yaml::Style::Compact)?.into(),
        (b"Table", [Value::String(path)]) => match values.at_path(&path.text()) {
            Some(Value::Map(table)) => table.typed(MapType::Values).into(),
            _ => fail!("{path:?} is not a table"),
        },
        (b"PathValue", [Value::String(path)]) => match values.at_path(&path.text()) {
            Some(Value::Map(_)) | None => fail!("{path:?} is not a value"),
            Some(value) => value,
        },
        _ => return Ok(None),
    }))
}
