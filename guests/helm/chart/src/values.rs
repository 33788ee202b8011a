//! How the user's values, a chart's defaults and those of its sub-charts come together.

use go_template::{Map, Result, Str, Value, fail, yaml};

use crate::Chart;

const GLOBAL: &str = "global";

/// Reads a file of values. Several documents are laid over each other.
pub fn read(text: &[u8]) -> Result<Map> {
    let values = Map::new();
    for document in yaml::read_all(text)? {
        match document {
            Value::Map(map) => overlay(&values, &map),
            Value::Nil => {}
            _ => fail!("values must be a map of keys"),
        }
    }
    Ok(values)
}

/// Maps merge, and anything else in `upper` wins.
fn overlay(lower: &Map, upper: &Map) {
    for (key, value) in upper.pairs() {
        match (lower.map(&key), &value) {
            (Some(inner), Value::Map(more)) => overlay(&inner, more),
            _ => lower.insert(key, value),
        }
    }
}

pub(crate) fn copy(map: &Map) -> Result<Map> {
    let copy = Value::Map(map.clone()).deep_copy()?;
    Ok(copy.as_map().cloned().unwrap_or_default())
}

/// What a null does when it meets a default.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Nulls {
    /// It deletes the default. A default that is null itself is left out.
    Delete,
    /// It stays, to take effect in a later pass.
    Stay,
}

/// Fills `values` with the defaults of the chart, and then of each sub-chart under its name.
pub(crate) fn complete(values: &Map, chart: &Chart, nulls: Nulls) -> Result<()> {
    for (key, default) in copy(&chart.defaults)?.pairs() {
        let subchart = chart.subchart_named(&key);
        match (values.get(&key), default) {
            (Some(Value::Nil), _) if nulls == Nulls::Delete => drop(values.remove(&key)),
            (Some(Value::Map(given)), Value::Map(defaults)) => {
                // Nulls under a sub-chart's name have yet to meet that chart's own defaults.
                fill(
                    &given,
                    &defaults,
                    if subchart.is_some() {
                        Nulls::Stay
                    } else {
                        nulls
                    },
                );
            }
            (Some(_), _) => {}
            (None, Value::Nil) if nulls == Nulls::Delete => {}
            (None, default) => {
                if let (Value::Map(defaults), Nulls::Delete) = (&default, nulls) {
                    drop_idle_nulls(defaults, subchart, &mut Vec::new());
                }
                values.insert(key, default);
            }
        }
    }
    for subchart in &chart.subcharts {
        let name = subchart.metadata.name.as_str();
        let own = match values.get(name) {
            Some(Value::Map(own)) => own,
            None | Some(Value::Nil) => Map::new(),
            Some(_) => {
                fail!("the value {name:?} must be a map, as it is for the sub-chart of that name")
            }
        };
        values.insert(name, own.clone());
        pass_globals_down(values, &own)?;
        complete(&own, subchart, nulls)?;
    }
    Ok(())
}

/// Adds what `values` lacks. It takes maps from `defaults`, and does not copy them.
pub(crate) fn fill(values: &Map, defaults: &Map, nulls: Nulls) {
    for (key, default) in defaults.pairs() {
        match (values.get(&key), default) {
            (_, Value::Nil) if nulls == Nulls::Delete => {}
            (Some(Value::Nil), _) if nulls == Nulls::Delete => drop(values.remove(&key)),
            (Some(Value::Map(given)), Value::Map(defaults)) => fill(&given, &defaults, nulls),
            (Some(_), _) => {}
            (None, default) => {
                if let (Value::Map(defaults), Nulls::Delete) = (&default, nulls) {
                    drop_idle_nulls(defaults, None, &mut Vec::new());
                }
                values.insert(key, default);
            }
        }
    }
}

/// Removes the nulls, except those that are to delete a default of the sub-chart. Helm 4.2 removes
/// those too, so that they have no effect (helm/helm#32132).
fn drop_idle_nulls(values: &Map, subchart: Option<&Chart>, path: &mut Vec<Str>) {
    for (key, value) in values.pairs() {
        path.push(key.clone());
        match value {
            Value::Map(inner) => drop_idle_nulls(&inner, subchart, path),
            Value::Nil if !subchart.is_some_and(|it| has_default(it, path)) => {
                drop(values.remove(key))
            }
            _ => {}
        }
        path.pop();
    }
}

fn has_default(chart: &Chart, path: &[Str]) -> bool {
    let start = Value::Map(chart.defaults.clone());
    let own = path
        .iter()
        .try_fold(start, |found, key| found.as_map()?.get(key));
    let further_down = || match path {
        [name, rest @ ..] => chart
            .subchart_named(name)
            .is_some_and(|it| has_default(it, rest)),
        [] => false,
    };
    own.is_some_and(|default| !default.is_nil()) || further_down()
}

/// A parent's globals win, unless only one of the two is a map.
fn pass_globals_down(parent: &Map, child: &Map) -> Result<()> {
    let globals = |values: &Map| match values.get(GLOBAL) {
        Some(other) => other.as_map().cloned(),
        None => Some(Map::new()),
    };
    let (Some(inherited), Some(own)) = (globals(parent), globals(child)) else {
        return Ok(());
    };
    for (key, value) in copy(&inherited)?.pairs() {
        match (&value, own.get(&key)) {
            (Value::Map(upper), Some(Value::Map(lower))) => fill(upper, &lower, Nulls::Stay),
            (Value::Map(_), Some(_)) | (_, Some(Value::Map(_))) => continue,
            _ => {}
        }
        own.insert(key, value);
    }
    child.insert(GLOBAL, own);
    Ok(())
}
