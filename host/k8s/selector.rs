//! Spells selectors, and evaluates them where no API server is there to do it.

use serde_json::Value;

use crate::base::format::json::Fields;

/// A workload's `spec.selector` in the syntax of `kubectl -l`.
pub(crate) fn spelled(selector: &Value) -> String {
    let mut terms = Vec::new();
    for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
        terms.push(format!("{key}={}", value.as_str().unwrap_or_default()));
    }
    for expression in selector.items("matchExpressions") {
        let key = expression.text("key");
        let values = expression.items("values").iter().filter_map(Value::as_str);
        let values = Vec::from_iter(values).join(",");
        terms.push(match expression.text("operator") {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "DoesNotExist" => format!("!{key}"),
            _ => key.into(),
        });
    }
    terms.join(",")
}

/// Whether an object's labels satisfy a selector in the syntax of `kubectl -l`.
pub(crate) fn matches(selector: &str, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    label_terms(selector).all(|term| label_term_holds(term, labels))
}

/// Splits at the commas that lie outside a set.
fn label_terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    let terms = selector.split(move |character| {
        in_set = (in_set || character == '(') && character != ')';
        character == ',' && !in_set
    });
    terms.map(str::trim).filter(|term| !term.is_empty())
}

fn label_term_holds(term: &str, labels: &Value) -> bool {
    let label = |key: &str| labels[key.trim()].as_str();
    if let Some((head, set)) = term.split_once('(') {
        let mut words = head.split_whitespace();
        let actual = words.next().and_then(label);
        let mut members = set.trim_end_matches(')').split(',');
        let is_member = members.any(|member| Some(member.trim()) == actual);
        return if words.next() == Some("notin") {
            !is_member
        } else {
            is_member
        };
    }
    if let Some((key, value)) = term.split_once("!=") {
        return label(key) != Some(value.trim());
    }
    if let Some((key, value)) = term.split_once('=') {
        return label(key) == Some(value.trim_start_matches('=').trim());
    }
    if let Some((key, bound)) = term.split_once('>') {
        return label(key).is_some_and(|actual| is_less(bound, actual));
    }
    if let Some((key, bound)) = term.split_once('<') {
        return label(key).is_some_and(|actual| is_less(actual, bound));
    }
    match term.strip_prefix('!') {
        Some(key) => label(key).is_none(),
        None => label(term).is_some(),
    }
}

/// False unless both are integers.
fn is_less(left: &str, right: &str) -> bool {
    match (left.trim().parse::<i64>(), right.trim().parse::<i64>()) {
        (Ok(left), Ok(right)) => left < right,
        _ => false,
    }
}

/// Whether an object satisfies a field selector such as `status.phase!=Running`.
pub(crate) fn matches_fields(selector: &str, object: &Value) -> bool {
    field_terms(selector)
        .iter()
        .all(|term| field_term_holds(term, object))
}

/// Splits at commas. A backslash makes the next character part of a value.
fn field_terms(selector: &str) -> Vec<String> {
    let mut terms = Vec::new();
    let mut term = String::new();
    let mut characters = selector.chars();
    while let Some(character) = characters.next() {
        match character {
            ',' => terms.push(std::mem::take(&mut term)),
            '\\' => term.extend(characters.next()),
            _ => term.push(character),
        }
    }
    terms.push(term);
    terms.retain(|term| !term.is_empty());
    terms
}

fn field_term_holds(term: &str, object: &Value) -> bool {
    let Some((path, wanted)) = term.split_once('=') else {
        return false;
    };
    match path.strip_suffix('!') {
        Some(path) => !field_is(object, path, wanted),
        None => field_is(object, path, wanted.strip_prefix('=').unwrap_or(wanted)),
    }
}

fn field_is(object: &Value, path: &str, wanted: &str) -> bool {
    let mut field = object;
    for key in path.trim().split('.') {
        field = &field[key];
    }
    match field {
        Value::String(text) => text == wanted,
        // The server leaves out a flag that is false, such as a Node's `spec.unschedulable`.
        Value::Null => matches!(wanted, "" | "false"),
        other => wanted.parse::<Value>().is_ok_and(|wanted| wanted == *other),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selects(selector: &str) -> bool {
        matches(
            selector,
            &json!({"metadata": {"labels": {"a": "1", "b": "2", "t": "text"}}}),
        )
    }

    #[test]
    fn equality_and_set_operators_are_understood() {
        for selector in [
            "",
            "a",
            "!c",
            "a=1,b==2",
            "a!=2",
            "c!=2",
            "a in (0, 1),b notin(3,4)",
        ] {
            assert!(selects(selector), "{selector}");
        }
        for selector in [
            "c",
            "!a",
            "a=1,b=1",
            "a!=1",
            "a in (2,3)",
            "b notin (2)",
            "c in ()",
        ] {
            assert!(!selects(selector), "{selector}");
        }
    }

    #[test]
    fn selector_of_a_workload_is_spelled_with_its_expressions() {
        let selector = json!({
            "matchLabels": {"a": "1"},
            "matchExpressions": [
                {"key": "b", "operator": "In", "values": ["2", "3"]},
                {"key": "c", "operator": "DoesNotExist"},
            ],
        });
        assert_eq!(spelled(&selector), "a=1,b in (2,3),!c");
    }

    #[test]
    fn integers_are_compared_by_size() {
        for selector in ["b>1", "b < 10", "a>0,a<2"] {
            assert!(selects(selector), "{selector}");
        }
        for selector in ["a>1", "a<1", "t>1", "t<1", "c<1"] {
            assert!(!selects(selector), "{selector}");
        }
    }

    #[test]
    fn field_value_may_hold_escaped_and_label_syntax() {
        let object = json!({"metadata": {"name": "a,b!=(c)"}});
        assert!(matches_fields(
            r"metadata.name=a\,b!\=(c),spec.x!=1",
            &object
        ));
        assert!(!matches_fields("metadata.name==a", &object));
    }

    #[test]
    fn absent_flag_is_false() {
        assert!(matches_fields("spec.unschedulable=false", &json!({})));
        assert!(!matches_fields("spec.unschedulable=true", &json!({})));
    }
}
