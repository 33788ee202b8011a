//! The keys in a label selector. The API server judges the rest of its syntax.

use kubehost_sdk::{Error, Result};

pub fn keys(selector: &str) -> Result<Vec<&str>> {
    if selector.trim().is_empty() {
        return Ok(Vec::new());
    }
    let is_key = |character: char| character.is_ascii_alphanumeric() || "-_./".contains(character);
    let mut in_set = false;
    let terms = selector.split(|character| {
        in_set = (in_set || character == '(') && character != ')';
        character == ',' && !in_set
    });
    let keys = terms.map(|term| {
        let term = term.trim().trim_start_matches('!').trim_start();
        let (key, rest) = term.split_at(
            term.find(|character| !is_key(character))
                .unwrap_or(term.len()),
        );
        let rest = rest.trim_start();
        let is_value = |value: &str| value.trim().chars().all(is_key);
        let set = rest
            .strip_prefix("not")
            .unwrap_or(rest)
            .strip_prefix("in")
            .and_then(|set| set.trim().strip_prefix('(')?.strip_suffix(')'));
        let compared = ["==", "!=", "=", "<", ">"]
            .iter()
            .find_map(|operator| rest.strip_prefix(operator));
        let is_valid = rest.is_empty()
            || compared.is_some_and(is_value)
            || set.is_some_and(|set| set.split(',').all(is_value));
        (is_valid && !key.is_empty()).then_some(key)
    });
    keys.collect::<Option<_>>().ok_or_else(|| {
        Error::invalid_input(format!(
            "labelSelector {selector:?} is not a label selector"
        ))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_mentioned_key_is_found_and_nonsense_is_refused() {
        assert_eq!(
            super::keys("a.io/b=1, !c,d in (x, y),e notin (z),f!=2,g").unwrap(),
            ["a.io/b", "c", "d", "e", "f", "g"]
        );
        for selector in ["=x", "a b", "a in (x", "a,,b", "a===b"] {
            assert!(super::keys(selector).is_err(), "{selector}");
        }
    }
}
