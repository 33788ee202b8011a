//! Finds the field that the server names in a conflict or a validation error.
//!
//! The server writes `.spec.ports[port=80,protocol="TCP"].name` or `spec.ports[0].name`, and does
//! not escape a dot in a key. So a path can be read only beside the object that it is about.

use serde_json::Value;

/// One step down into an object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

/// The way to the field, if the object has it.
pub(crate) fn locate(object: &Value, path: &str) -> Option<Vec<Step>> {
    if path.is_empty() {
        return Some(Vec::new());
    }
    for (step, child, rest) in candidates(object, path) {
        if let Some(mut steps) = locate(child, rest) {
            steps.insert(0, step);
            return Some(steps);
        }
    }
    None
}

/// Each step that the path could begin with, what it leads to, and the rest of the path.
fn candidates<'a, 'p>(value: &'a Value, path: &'p str) -> Vec<(Step, &'a Value, &'p str)> {
    let bracketed = path.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let mut found = Vec::new();
    match (value, bracketed) {
        (Value::Array(items), Some((selector, rest))) => {
            for (index, item) in items.iter().enumerate() {
                if selector == index.to_string() || is_selected(item, selector) {
                    found.push((Step::Index(index), item, rest));
                }
            }
        }
        (Value::Object(map), Some((key, rest))) => {
            found.extend(
                map.get(key)
                    .map(|child| (Step::Key(key.into()), child, rest)),
            );
        }
        (Value::Object(map), None) => {
            for (key, child) in map {
                if let Some(rest) = path
                    .strip_prefix('.')
                    .unwrap_or(path)
                    .strip_prefix(key.as_str())
                    && (rest.is_empty() || rest.starts_with(['.', '[']))
                {
                    found.push((Step::Key(key.clone()), child, rest));
                }
            }
        }
        _ => {}
    }
    found
}

/// A key that the item leaves out counts as a match, since the server may have filled it in.
fn is_selected(item: &Value, selector: &str) -> bool {
    selector.split(',').all(|term| {
        let Some((key, text)) = term.split_once('=') else {
            return false;
        };
        let wanted: Value = serde_json::from_str(text).unwrap_or_default();
        match key {
            "" => *item == wanted,
            key => item.get(key).is_none_or(|value| *value == wanted),
        }
    })
}

/// The field at the end of these steps, or null.
pub(crate) fn get<'a>(mut value: &'a Value, steps: &[Step]) -> &'a Value {
    for step in steps {
        value = match step {
            Step::Key(key) => &value[key],
            Step::Index(index) => &value[index],
        };
    }
    value
}

/// Takes the field out of its map. An item of a list stays.
pub(crate) fn remove(mut value: &mut Value, steps: &[Step]) -> Option<Value> {
    let (Step::Key(last), parents) = steps.split_last()? else {
        return None;
    };
    for step in parents {
        value = match step {
            Step::Key(key) => value.get_mut(key)?,
            Step::Index(index) => value.get_mut(index)?,
        };
    }
    value.as_object_mut()?.remove(last)
}

/// The same field in every item of each list on the way.
pub(crate) fn in_any_item<'a>(value: &'a Value, steps: &[Step]) -> Vec<&'a Value> {
    match steps.split_first() {
        None => vec![value],
        Some((Step::Key(key), rest)) => in_any_item(&value[key], rest),
        Some((Step::Index(_), rest)) => value
            .as_array()
            .into_iter()
            .flatten()
            .flat_map(|item| in_any_item(item, rest))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_the_server_is_followed() {
        let object = json!({
            "data": {"ca": 0, "ca.crt": 1},
            "ports": [{"port": 80, "name": 0}, {"port": 443, "name": 1}],
            "hooks": [{"name": "a.b", "bundle": 1}],
        });
        for path in [
            ".data.ca.crt",
            "data[ca.crt]",
            "ports[1].name",
            r#".ports[port=443,protocol="TCP"].name"#,
            r#".hooks[name="a.b"].bundle"#,
        ] {
            assert_eq!(get(&object, &locate(&object, path).unwrap()), 1, "{path}");
        }
    }

    #[test]
    fn absent_field_is_not_found() {
        assert_eq!(locate(&json!({"spec": {"a": 1}}), "spec.ab"), None);
    }
}
