//! What a chart's `dependencies` do to its sub-charts: aliases, conditions, tags and imports.

use go_template::{
    Map, Result, Value, fail,
    limits::Limit,
    versions::{Range, Version},
};

use crate::{
    Chart,
    metadata::Dependency,
    values::{self, Nulls},
};

/// Aliases inside aliases multiply.
const CHART_COUNT: Limit = Limit {
    name: "chartCount",
    most: 2000,
    unit: "sub-charts",
};

/// Leaves the chart with the sub-charts that these values enable, under their aliases.
pub(crate) fn resolve(chart: &mut Chart, given: &Map) -> Result<()> {
    let is_missing = |it: &&Dependency| chart.subchart_named(it.name.as_bytes()).is_none();
    let missing = chart.metadata.dependencies.iter().filter(is_missing);
    let missing: Vec<&str> = missing.map(|it| it.name.as_str()).collect();
    if !missing.is_empty() {
        fail!(
            "Chart.yaml names dependencies that are not in charts/: {}",
            missing.join(", ")
        );
    }
    if !chart.metadata.dependencies.is_empty() {
        apply_aliases(chart);
        let values = values::copy(given)?;
        values::complete(&values, chart, Nulls::Delete)?;
        keep_enabled(
            chart,
            &values,
            &values.map("tags").unwrap_or_default(),
            &mut 0,
        )?;
    }
    import_values(chart)
}

fn provides(subchart: &Chart, dependency: &Dependency) -> bool {
    let is_in_range = || {
        let range = Range::parse(&dependency.version)?;
        Some(range.contains(&Version::parse(&subchart.metadata.version)?))
    };
    subchart.metadata.name == dependency.name
        && (dependency.version.is_empty() || is_in_range() == Some(true))
}

/// Gives each dependency a sub-chart of its own. Those that no dependency names come first.
fn apply_aliases(chart: &mut Chart) {
    let dependencies = &chart.metadata.dependencies;
    let mut named = Vec::new();
    for dependency in dependencies {
        if let Some(subchart) = chart.subcharts.iter().find(|it| provides(it, dependency)) {
            let mut subchart = subchart.clone();
            subchart.metadata.name = dependency.key().into();
            named.push(subchart);
        }
    }
    let is_named = |subchart: &Chart| dependencies.iter().any(|it| provides(subchart, it));
    chart.subcharts.retain(|subchart| !is_named(subchart));
    chart.subcharts.append(&mut named);
}

/// `values` are this chart's own, while `tags` come from the top.
fn keep_enabled(chart: &mut Chart, values: &Map, tags: &Map, count: &mut usize) -> Result<()> {
    let dependencies = std::mem::take(&mut chart.metadata.dependencies);
    for dependency in dependencies {
        if is_enabled(&dependency, values, tags) {
            chart.metadata.dependencies.push(dependency);
        } else {
            chart
                .subcharts
                .retain(|it| it.metadata.name != dependency.key());
        }
    }
    *count += chart.subcharts.len();
    CHART_COUNT.check(*count)?;
    for subchart in &mut chart.subcharts {
        if subchart.metadata.dependencies.is_empty() {
            continue;
        }
        apply_aliases(subchart);
        let tags = tags.shallow_copy();
        let default_tags = subchart.defaults.map("tags").unwrap_or_default();
        values::fill(&tags, &values::copy(&default_tags)?, Nulls::Delete);
        let own = values.map(&subchart.metadata.name).unwrap_or_default();
        keep_enabled(subchart, &own, &tags, count)?;
    }
    Ok(())
}

/// The first path of the condition that holds a boolean decides. Failing that, one true tag is
/// enough, and so is having no false one.
fn is_enabled(dependency: &Dependency, values: &Map, tags: &Map) -> bool {
    let flag = |value: Option<Value>| match value {
        Some(Value::Bool(flag)) => Some(flag),
        _ => None,
    };
    let mut paths = dependency.condition.trim().split(',');
    if let Some(decided) = paths.find_map(|path| flag(values.at_path(path))) {
        return decided;
    }
    let set: Vec<bool> = dependency
        .tags
        .iter()
        .filter_map(|it| flag(tags.get(it)))
        .collect();
    set.is_empty() || set.contains(&true)
}

/// Makes the defaults of the sub-charts, and what is imported from them, defaults of the parent.
fn import_values(chart: &mut Chart) -> Result<()> {
    for subchart in &mut chart.subcharts {
        import_values(subchart)?;
    }
    if chart.metadata.dependencies.is_empty() {
        return Ok(());
    }
    let defaults = Map::new();
    values::complete(&defaults, chart, Nulls::Stay)?;
    let imported = Map::new();
    for dependency in &chart.metadata.dependencies {
        for import in &dependency.imports {
            let path = format!("{}.{}", dependency.key(), import.child);
            let Some(Value::Map(table)) = defaults.at_path(&path) else {
                continue;
            };
            let mut placed = values::copy(&table)?;
            if import.parent != "." {
                go_template::limits::DATA_DEPTH.check(import.parent.split('.').count())?;
                for key in import.parent.rsplit('.') {
                    placed = Map::from_iter([(key, placed.into())]);
                }
            }
            values::fill(&imported, &placed, Nulls::Stay);
        }
    }
    values::fill(&defaults, &imported, Nulls::Stay);
    chart.defaults = defaults;
    Ok(())
}
