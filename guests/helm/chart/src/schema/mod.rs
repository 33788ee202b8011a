//! Checks values against `values.schema.json`, in any draft of JSON Schema from 4 on.
//!
//! The schema is walked as it stands. A general validator would first compile it and check it
//! against its own schema, which takes longer than rendering the chart.

mod applicators;
mod assertions;
mod references;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use go_template::{Map, Pattern, Result, Str, Value, fail, json, limits::Limit};

use self::references::References;
use crate::Chart;

const MOST_LISTED: usize = 20;

const SCHEMA_DEPTH: Limit = Limit {
    name: "schemaDepth",
    most: 300,
    unit: "nested schemas and references",
};

/// Gives a warning for each reference to another document. Those are never fetched.
pub(crate) fn check(chart: &Chart, values: &Map) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    let mut warnings = Vec::new();
    check_chart(chart, values, "", &mut problems, &mut warnings)?;
    if problems.is_empty() {
        return Ok(warnings);
    }
    if problems.len() > MOST_LISTED {
        let more = format!("and {} more", problems.len() - MOST_LISTED);
        problems.splice(MOST_LISTED.., [more]);
    }
    fail!(
        "the values do not fit the chart's schema:\n  {}",
        problems.join("\n  ")
    )
}

fn check_chart(
    chart: &Chart,
    values: &Map,
    path: &str,
    problems: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Result<()> {
    if let Some(file) = &chart.schema {
        let place = format!("values.schema.json of {}", chart.metadata.name);
        let schema = json::read(&file.bytes()?).map_err(|error| error.within(&place))?;
        let mut validator = Validator::new(&schema, path);
        let outcome = validator.validate(&schema, &values.clone().into());
        problems.extend(outcome.map_err(|error| error.within(&place))?.problems);
        for address in validator.references.foreign {
            warnings.push(format!(
                "{place} refers to {address}, which is not fetched or checked"
            ));
        }
    }
    for subchart in &chart.subcharts {
        let name = &subchart.metadata.name;
        if let Some(own) = values.map(name) {
            check_chart(
                subchart,
                &own,
                &format!("{path}.{name}"),
                problems,
                warnings,
            )?;
        }
    }
    Ok(())
}

struct Validator {
    references: References,
    /// Before 2019, `format` is an assertion, and `$ref` hides the keywords beside it.
    is_old_draft: bool,
    patterns: BTreeMap<Str, Rc<Pattern>>,
    /// Of the value that is being checked, as in `.a.b[0]`.
    path: String,
    depth: usize,
}

/// What one schema found in one value.
#[derive(Default)]
struct Outcome {
    problems: Vec<String>,
    /// The keys and items that it looked at, for `unevaluatedProperties` and `unevaluatedItems`.
    keys: BTreeSet<Str>,
    items: BTreeSet<usize>,
}

impl Outcome {
    fn is_valid(&self) -> bool {
        self.problems.is_empty()
    }

    fn absorb(&mut self, other: Self) {
        self.problems.extend(other.problems);
        self.keys.extend(other.keys);
        self.items.extend(other.items);
    }
}

impl Validator {
    fn new(schema: &Value, path: &str) -> Self {
        let draft = schema
            .as_map()
            .and_then(|it| it.get("$schema"))
            .unwrap_or_default();
        Self {
            references: References::new(schema),
            is_old_draft: draft
                .as_str()
                .is_some_and(|it| it.text().contains("draft-0")),
            patterns: BTreeMap::new(),
            path: path.into(),
            depth: 0,
        }
    }

    /// A problem never quotes the value, which may be a secret.
    fn complain(&self, outcome: &mut Outcome, problem: &str) {
        let path = self.path.strip_prefix('.').unwrap_or("the top level");
        outcome.problems.push(format!("{path}: {problem}"));
    }

    fn pattern(&mut self, source: &Str) -> Result<Rc<Pattern>> {
        if let Some(pattern) = self.patterns.get(source) {
            return Ok(pattern.clone());
        }
        let pattern = Rc::new(Pattern::new(&source.text())?);
        self.patterns.insert(source.clone(), pattern.clone());
        Ok(pattern)
    }

    fn validate(&mut self, schema: &Value, value: &Value) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        match schema {
            Value::Bool(true) => {}
            Value::Bool(false) => self.complain(&mut outcome, "is not allowed"),
            Value::Map(keywords) => {
                self.depth += 1;
                SCHEMA_DEPTH.check(self.depth)?;
                let entered = self.references.enter(keywords);
                self.apply(keywords, value, &mut outcome)?;
                self.references.leave(entered);
                self.depth -= 1;
            }
            _ => fail!("a schema must be an object or a boolean"),
        }
        Ok(outcome)
    }

    fn apply(&mut self, schema: &Map, value: &Value, outcome: &mut Outcome) -> Result<()> {
        for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
            let Some(Value::String(address)) = schema.get(keyword) else {
                continue;
            };
            if let Some((document, target)) = self.references.resolve(&address.text())? {
                let entered = self.references.enter(&document);
                outcome.absorb(self.validate(&target, value)?);
                self.references.leave(entered);
            }
            if self.is_old_draft {
                return Ok(());
            }
        }
        for (keyword, operand) in schema.entries().iter() {
            if let Some(problem) = self.assertion(keyword, operand, schema, value)? {
                self.complain(outcome, &problem);
            }
        }
        self.combine(schema, value, outcome)?;
        match value {
            Value::Map(map) => self.descend_into_map(schema, map, outcome),
            Value::List(items) => self.descend_into_list(schema, items, outcome),
            _ => Ok(()),
        }
    }
}
