//! `${namespace}` and `${input.path}` in rules and release names.

use std::sync::Arc;

use serde_json::Value;

use super::{Rule, Rules};
use crate::k8s::access::Reach;
use crate::{
    base::error::{Error, Result},
    k8s::names,
};

/// What references stand for in one run.
pub(crate) struct Scope<'a> {
    pub namespace: &'a str,
    /// The input with markers in place of secrets, so that no secret can become a name.
    pub input: &'a Value,
}

/// As a default, it stands for the run's namespace.
const NAMESPACE: &str = "${namespace}";

enum Part<'a> {
    Text(&'a str),
    Namespace,
    Input {
        path: &'a str,
        default: Option<&'a str>,
    },
}

fn parse(mut template: &str) -> Result<Vec<Part<'_>>, String> {
    let whole = template;
    let mut parts = Vec::new();
    while let Some((text, rest)) = template.split_once("${") {
        let bad = || {
            format!(
                "{whole:?} may refer only to ${{namespace}}, ${{input.PATH}} or ${{input.PATH:-DEFAULT}}"
            )
        };
        let mut end = rest.find('}').ok_or_else(bad)?;
        if rest[..=end].ends_with(&format!(":-{NAMESPACE}")) {
            end += 1;
        }
        let (reference, rest) = rest.split_at(end);
        let rest = rest.strip_prefix('}').ok_or_else(bad)?;
        let (path, default) = reference
            .split_once(":-")
            .map_or((reference, None), |(path, text)| (path, Some(text)));
        parts.push(Part::Text(text));
        parts.push(match path.strip_prefix("input.") {
            Some(path) if !path.is_empty() => Part::Input { path, default },
            None if reference == "namespace" => Part::Namespace,
            _ => return Err(bad()),
        });
        template = rest;
    }
    parts.push(Part::Text(template));
    Ok(parts)
}

/// The input paths that a template refers to.
pub(crate) fn input_paths(template: &str) -> Result<Vec<&str>, String> {
    let path = |part| {
        if let Part::Input { path, .. } = part {
            Some(path)
        } else {
            None
        }
    };
    Ok(parse(template)?.into_iter().filter_map(path).collect())
}

/// Fails with the entry of a rule that could stand for no valid namespace or name.
pub(crate) fn validate(reach: Reach<'_>) -> Result<(), String> {
    for namespace in reach.namespaces.unwrap_or_default() {
        validate_entry(namespace, "namespace", names::is_dns_label)?;
    }
    for name in reach.names.unwrap_or_default() {
        validate_entry(name, "name", names::is_object_name)?;
    }
    Ok(())
}

fn validate_entry(entry: &str, what: &str, is_valid: fn(&str) -> bool) -> Result<(), String> {
    // One name that it could stand for.
    let mut sample = String::new();
    for part in parse(entry)? {
        sample.push_str(if let Part::Text(text) = part {
            text
        } else {
            "x"
        });
    }
    if let Some(prefix) = sample.strip_suffix('*') {
        sample = format!("{prefix}x");
    }
    if !is_valid(&sample) || sample.contains('*') {
        return Err(format!(
            "{entry:?} is not a valid {what}; `*` may stand only at the end"
        ));
    }
    Ok(())
}

impl Scope<'_> {
    /// The names that a template stands for: none if an input is unset, several if it is a list.
    pub fn expand(&self, template: &str, is_valid: fn(&str) -> bool) -> Result<Vec<String>> {
        let mut results = vec![String::new()];
        for part in parse(template).map_err(Error::usage)? {
            let values = match part {
                Part::Text(text) => vec![text],
                Part::Namespace => vec![self.namespace],
                Part::Input { path, default } => self.lookup(path, default, is_valid)?,
            };
            if results.len() > 1 && values.len() > 1 {
                return Err(Error::usage(format!(
                    "{template:?} refers to more than one list"
                )));
            }
            results = results
                .iter()
                .flat_map(|head| values.iter().map(move |tail| format!("{head}{tail}")))
                .collect();
        }
        Ok(results)
    }

    fn lookup<'a>(
        &'a self,
        path: &str,
        default: Option<&'a str>,
        is_valid: fn(&str) -> bool,
    ) -> Result<Vec<&'a str>> {
        let default = default.map(|text| match text {
            NAMESPACE => self.namespace,
            text => text,
        });
        let values = match path.split('.').fold(self.input, |value, key| &value[key]) {
            Value::Array(items) => items.iter().map(Value::as_str).collect(),
            Value::Null => Vec::from_iter(default.map(Some)),
            Value::String(text) if text.is_empty() && default.is_some() => vec![default],
            other => vec![other.as_str()],
        };
        let checked = values
            .into_iter()
            .map(|value| value.filter(|text| is_valid(text) && !text.contains('*')));
        checked.collect::<Option<_>>().ok_or_else(|| {
            Error::usage(format!("input {path} is not a valid name")).hint(
                "it names objects, so use lower-case letters, digits and `-`, and no wildcard",
            )
        })
    }

    /// The rules with every reference replaced. A rule that is left with no namespace or no name is
    /// dropped.
    pub fn substitute(&self, rules: &Rules) -> Result<Rules> {
        let mut failure = None;
        let substituted = rules.map(|rule| {
            self.substitute_one(&**rule).unwrap_or_else(|error| {
                failure.get_or_insert(error);
                None
            })
        });
        failure.map_or(Ok(substituted), Err)
    }

    fn substitute_one(&self, rule: &dyn Rule) -> Result<Option<Arc<dyn Rule>>> {
        let namespaces = self.expand_all(rule.reach().namespaces, names::is_dns_label)?;
        let names = self.expand_all(rule.reach().names, names::is_object_name)?;
        if [&namespaces, &names]
            .into_iter()
            .flatten()
            .any(Vec::is_empty)
        {
            return Ok(None);
        }
        Ok(Some(rule.with_reach(namespaces, names)))
    }

    fn expand_all(
        &self,
        entries: Option<&[String]>,
        is_valid: fn(&str) -> bool,
    ) -> Result<Option<Vec<String>>> {
        let Some(entries) = entries else {
            return Ok(None);
        };
        let mut expanded = Vec::new();
        for entry in entries {
            expanded.extend(self.expand(entry, is_valid)?);
        }
        expanded.dedup();
        Ok(Some(expanded))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn expand(template: &str, input: Value) -> Result<Vec<String>> {
        Scope {
            namespace: "ns",
            input: &input,
        }
        .expand(template, names::is_object_name)
    }

    #[test]
    fn references_expand_to_none_one_or_several_names() {
        assert_eq!(
            expand("${namespace}-${input.a.b}-*", json!({"a": {"b": "x"}})).unwrap(),
            ["ns-x-*"]
        );
        assert_eq!(expand("${input.a:-d}", json!({})).unwrap(), ["d"]);
        assert_eq!(
            expand("${input.a}-1", json!({"a": ["x", "y"]})).unwrap(),
            ["x-1", "y-1"]
        );
        assert!(expand("${input.a}-*", json!({})).unwrap().is_empty());
    }

    #[test]
    fn default_may_be_the_namespace() {
        let template = "${input.a:-${namespace}}-1";
        assert_eq!(expand(template, json!({})).unwrap(), ["ns-1"]);
        assert_eq!(expand(template, json!({"a": "x"})).unwrap(), ["x-1"]);
    }

    #[test]
    fn an_input_never_becomes_a_wildcard_or_a_path() {
        for value in [
            json!("*"),
            json!("a*"),
            json!(""),
            json!("a/b"),
            json!(".."),
            json!(1),
            json!({"$secret": "/a"}),
        ] {
            assert!(expand("${input.a}", json!({"a": value})).is_err());
        }
    }
}
