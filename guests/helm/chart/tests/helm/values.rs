//! How values come together: files, sub-charts and globals.

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::support::{Case, chart_yaml, random};

/// Prints the values with their types.
const SHOW: &str = "# {{ printf `%#v` .Values.AsMap | replace `\n` ` ` }}\n";

fn showing() -> Case {
    Case::of_template(SHOW)
}

fn with_subchart(case: Case, folder: &str, more: &str, values: &str) -> Case {
    let name = folder.rsplit('/').next().unwrap();
    case.file(&format!("{folder}/Chart.yaml"), chart_yaml(name, more))
        .file(&format!("{folder}/values.yaml"), values)
        .file(&format!("{folder}/templates/t.yaml"), SHOW)
}

#[test]
fn later_files_and_documents_win() {
    showing()
        .file(
            "values.yaml",
            "a: {x: 1, y: 1}\nb: [1]\nc: {x: 1}\nd: 1\n---\ne: 1",
        )
        .flag("-f", "a: {x: 2}\nb: [2]\nc: {}\n---\na: {z: 2}")
        .flag("-f", "a: {x: 3, y: null}\nd: null\nf: null")
        .assert_as_helm();
}

#[test]
fn a_file_with_a_byte_order_mark_and_crlf_is_the_same() {
    let values = "a: |\n  one\n  two\nb: c # d\n";
    let saved = format!("\u{feff}{}", values.replace('\n', "\r\n"));
    let clean = showing().file("values.yaml", values).ours();
    assert_eq!(showing().file("values.yaml", &saved).ours(), clean);
    assert_eq!(showing().flag("-f", &saved).ours(), clean);
}

#[test]
fn conditions_come_before_tags() {
    let dependencies = "dependencies:
- {name: s, version: 1.x, alias: first, condition: 'absent.on,first.enabled', tags: ['no']}
- {name: s, version: 1.x, alias: second, condition: 'text,off', tags: ['yes']}
- {name: s, version: 1.x, alias: third, tags: ['no', 'yes']}
- {name: s, version: 1.x, alias: fourth, tags: ['no', absent]}
- {name: s, version: 1.x, alias: fifth, condition: absent}";
    let case = showing()
        .file("Chart.yaml", chart_yaml("c", dependencies))
        .file(
            "values.yaml",
            "{text: a, 'off': false, tags: {'no': false, 'yes': true}}",
        );
    let output = with_subchart(case, "charts/s", "", "enabled: true").assert_as_helm();
    assert_eq!(output.matches("Source: c/charts/").count(), 3);
}

#[test]
fn a_sub_chart_has_conditions_of_its_own() {
    let below = "dependencies: [{name: t, version: '*', alias: u, condition: u.enabled}, {name: t, version: '*', tags: [a]}]";
    let case = showing().file(
        "Chart.yaml",
        chart_yaml("c", "dependencies: [{name: s, version: '*'}]"),
    );
    let case = with_subchart(
        case,
        "charts/s",
        below,
        "{u: {enabled: false}, tags: {a: false}}",
    );
    let case = with_subchart(case, "charts/s/charts/t", "", "x: 1");
    case.assert_as_helm();
    case.flag("-f", "{s: {u: {enabled: true}}, tags: {a: true}}")
        .assert_as_helm();
}

#[test]
fn a_parents_values_beat_what_it_imports() {
    let dependencies = "dependencies:
- name: s
  version: 1.0.0
  import-values: [data, {child: a, parent: b.c}, {child: absent, parent: d}]";
    let case = showing()
        .file("Chart.yaml", chart_yaml("c", dependencies))
        .file("values.yaml", "b: {c: {x: parent}}");
    with_subchart(
        case,
        "charts/s",
        "",
        "{exports: {data: {k: 1}}, a: {x: 1, z: 1}}",
    )
    .assert_as_helm();
}

/// Helm 4.2 ignores this null: helm/helm#32132.
#[test]
fn a_parents_null_deletes_a_sub_charts_default() {
    let case = Case::new().file("values.yaml", "s: {limits: {cpu: null}}");
    let output = with_subchart(case, "charts/s", "", "limits: {cpu: 1, memory: 2}")
        .ours()
        .unwrap();
    assert!(
        output.contains("memory") && !output.contains("cpu"),
        "{output}"
    );
}

fn tree(random: &mut StdRng, depth: usize, has_nulls: bool) -> Value {
    let mut map = json!({});
    for key in ["a", "b", "c"] {
        map[key] = match random.random_range(0..7) {
            0 if has_nulls => Value::Null,
            1 => json!([1, "", [null], false])
                .as_array()
                .unwrap()
                .choose(random)
                .unwrap()
                .clone(),
            2 | 3 if depth > 0 => tree(random, depth - 1, has_nulls),
            _ => json!(random.random_range(2..99)),
        };
        if random.random_ratio(1, 3) {
            map.as_object_mut().unwrap().remove(key);
        }
    }
    map
}

/// Each of many sub-charts is one case, with a sub-chart of its own.
#[test]
fn generated_values_come_together_as_in_helm() {
    let random = &mut random();
    let with_globals = |random: &mut StdRng, has_nulls| {
        let mut values = tree(random, 2, has_nulls);
        // Helm lets maps deeper in the globals leak from one chart into another.
        values["global"] = tree(random, 1, false);
        values
    };
    let mut case = Case::new();
    let mut given = json!({"global": tree(random, 1, false)});
    for index in 0..60 {
        let name = format!("s{index}");
        let declared = ["", "dependencies: [{name: t, version: '*'}]"]
            .choose(random)
            .unwrap();
        let mut parent = with_globals(random, true);
        let is_given = random.random_bool(0.7);
        // Otherwise the parent's nulls would meet helm/helm#32132.
        parent["t"] = with_globals(random, is_given);
        if is_given {
            given[&name] = with_globals(random, true);
            given[&name]["t"] = with_globals(random, true);
        }
        case = with_subchart(
            case,
            &format!("charts/{name}"),
            declared,
            &parent.to_string(),
        );
        let own = with_globals(random, true).to_string();
        case = with_subchart(case, &format!("charts/{name}/charts/t"), "", &own);
    }
    case.flag("-f", &given.to_string()).assert_as_helm();
}
