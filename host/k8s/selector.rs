//! Selectors, for where no API server is there to evaluate them.

use kube::core::{Expression, Selector, SelectorExt};
use serde_json::Value;

/// Whether an object's labels satisfy a selector in the syntax of `kubectl -l`.
pub(crate) fn matches(selector: &str, object: &Value) -> bool {
    let labels = serde_json::from_value(object["metadata"]["labels"].clone()).unwrap_or_default();
    terms(selector)
        .into_iter()
        .map(expression)
        .collect::<Selector>()
        .matches(&labels)
}

/// Whether an object satisfies a field selector such as `status.phase!=Running`.
pub(crate) fn matches_fields(selector: &str, object: &Value) -> bool {
    let field = |path: &str| match path.split('.').fold(object, |value, key| &value[key]) {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    terms(selector)
        .into_iter()
        .map(expression)
        .all(|expression| match expression {
            Expression::Equal(path, value) => field(&path) == value,
            Expression::NotEqual(path, value) => field(&path) != value,
            _ => false,
        })
}

fn terms(selector: &str) -> Vec<&str> {
    let mut in_set = false;
    let split = selector.split(|character| {
        in_set = (in_set || character == '(') && character != ')';
        character == ',' && !in_set
    });
    split
        .map(str::trim)
        .filter(|term| !term.is_empty())
        .collect()
}

fn expression(term: &str) -> Expression {
    let clean = |text: &str| text.trim().to_owned();
    if let Some((head, set)) = term.split_once('(') {
        let values = set.trim_end_matches(')').split(',').map(clean).collect();
        return match head.trim().rsplit_once(' ') {
            Some((key, "notin")) => Expression::NotIn(clean(key), values),
            other => Expression::In(clean(other.map_or(head, |(key, _)| key)), values),
        };
    }
    match (
        term.split_once("!="),
        term.split_once('='),
        term.strip_prefix('!'),
    ) {
        (Some((key, value)), ..) => Expression::NotEqual(clean(key), clean(value)),
        (_, Some((key, value)), _) => {
            Expression::Equal(clean(key), clean(value.trim_start_matches('=')))
        }
        (.., Some(key)) => Expression::DoesNotExist(clean(key)),
        _ => Expression::Exists(clean(term)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_operator_is_understood() {
        let object = serde_json::json!({"metadata": {"labels": {"a": "1", "b": "2"}}});
        for selector in [
            "",
            "a",
            "!c",
            "a=1,b==2",
            "a!=2",
            "a in (0, 1),b notin (3,4)",
        ] {
            assert!(super::matches(selector, &object), "{selector}");
        }
        for selector in ["c", "!a", "a=1,b=1", "a!=1", "a in (2,3)", "b notin (2)"] {
            assert!(!super::matches(selector, &object), "{selector}");
        }
    }
}
