//! `values.schema.json`.

use serde_json::{Value, json};

use crate::support::{Case, chart_yaml};

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

/// A schema, a value that fits it, and one that does not.
fn cases() -> Vec<[Value; 3]> {
    let text = json!({"type": "string"});
    vec![
        // Helm's complaint names only the key itself.
        [
            json!({"propertyNames": {"maxLength": 1}}),
            json!({"a": 1}),
            json!({"case0x": 1}),
        ],
        [json!({"type": ["integer", "null"]}), json!(1.0), json!(1.5)],
        [json!({"enum": [1, {"a": 2}]}), json!({"a": 2}), json!("1")],
        [json!({"const": 1}), json!(1), json!(2)],
        [json!({"minimum": 1}), json!(1), json!(0)],
        [json!({"exclusiveMaximum": 1}), json!("text"), json!(1)],
        [json!({"multipleOf": 0.1}), json!(0.3), json!(0.35)],
        [json!({"maxLength": 1}), json!("é"), json!("ab")],
        [json!({"pattern": "^\\d+$"}), json!("12"), json!("1a")],
        [json!({"minItems": 1}), json!([1]), json!([])],
        [
            json!({"uniqueItems": true}),
            json!([1, "1"]),
            json!([{"a": 1}, {"a": 1}]),
        ],
        [
            json!({"prefixItems": [text], "items": false}),
            json!(["a"]),
            json!(["a", "b"]),
        ],
        [
            json!({"contains": text, "maxContains": 1}),
            json!([1, "a"]),
            json!(["a", "b"]),
        ],
        [json!({"required": ["a"]}), json!({"a": 1}), json!({})],
        [json!({"maxProperties": 0}), json!({}), json!({"a": 1})],
        [
            json!({"patternProperties": {"^x": true}, "additionalProperties": text}),
            json!({"x": 1, "z": ""}),
            json!({"z": 1}),
        ],
        [
            json!({"dependentRequired": {"a": ["b"]}}),
            json!({"b": 1}),
            json!({"a": 1}),
        ],
        [
            json!({"allOf": [{"properties": {"a": true}}], "unevaluatedProperties": false}),
            json!({"a": 1}),
            json!({"b": 1}),
        ],
        [json!({"anyOf": [text, {"minimum": 1}]}), json!(1), json!(0)],
        [
            json!({"oneOf": [text, {"maxLength": 1}]}),
            json!("ab"),
            json!("a"),
        ],
        [json!({"not": text}), json!(1), json!("a")],
        [
            json!({"if": text, "then": {"const": "a"}, "else": {"const": 1}}),
            json!(1),
            json!("b"),
        ],
        [json!({"$ref": "#/$defs/a~1b"}), json!("a"), json!(1)],
        [json!({"$ref": "#named"}), json!("a"), json!(1)],
    ]
}

/// Each case is a key of the values. Gives the keys that an error names.
fn refused_keys(error: &str) -> Vec<usize> {
    (0..cases().len())
        .filter(|index| error.contains(&format!("case{index}x")))
        .collect()
}

fn chart_of_cases(column: usize) -> Case {
    let keyed = |column: usize| {
        let cases = cases().into_iter().enumerate();
        cases
            .map(|(index, case)| (format!("case{index}x"), case[column].clone()))
            .collect::<Value>()
    };
    let definitions = json!({"a/b": {"$anchor": "named", "type": "string"}});
    let schema = json!({"properties": keyed(0), "$defs": definitions});
    Case::new()
        .file("values.schema.json", schema.to_string())
        .flag("-f", &keyed(column).to_string())
}

#[test]
fn what_fits_in_helm_fits() {
    chart_of_cases(1).assert_as_helm();
}

#[test]
fn what_helm_refuses_is_refused() {
    let all: Vec<usize> = (0..cases().len()).collect();
    assert_eq!(refused_keys(&chart_of_cases(2).helms().unwrap_err()), all);
    for index in all {
        let alone = json!({format!("case{index}x"): cases()[index][2]});
        let mut case = Case::new().flag("-f", &alone.to_string());
        case.files = chart_of_cases(2).files;
        assert_eq!(refused_keys(&case.ours().unwrap_err()), [index]);
    }
}

#[test]
fn an_old_draft_checks_formats_and_ignores_what_stands_beside_a_reference() {
    let properties =
        json!({"ip": {"format": "ipv4"}, "a": {"$ref": "#/definitions/any", "type": "null"}});
    let schema = json!({"$schema": DRAFT_7, "properties": properties, "definitions": {"any": {}}});
    let case = Case::new().file("values.schema.json", schema.to_string());
    case.clone()
        .flag("-f", "{a: 1, ip: 10.0.0.1}")
        .assert_as_helm();
    case.flag("-f", "ip: 10.0.0").assert_refused();
}

#[test]
fn a_problem_in_a_sub_chart_names_the_whole_path_and_not_the_value() {
    let error = Case::new()
        .file("charts/db/Chart.yaml", chart_yaml("db", ""))
        .file(
            "charts/db/values.schema.json",
            r#"{"properties": {"keys": {"items": {"type": "integer"}}}}"#,
        )
        .flag("-f", "db: {keys: [hunter2]}")
        .assert_refused();
    assert_eq!(
        error,
        "the values do not fit the chart's schema:\n  db.keys[0]: got string, want integer"
    );
}

#[test]
fn a_reference_to_another_document_is_passed_over() {
    let schema = r#"{"properties": {"a": {"$ref": "https://schemas.invalid/a.json"}}}"#;
    let case = Case::new()
        .file("values.schema.json", schema)
        .flag("-f", "a: 1");
    assert_eq!(case.ours(), Ok("\n".into()));
}

#[test]
fn a_reference_to_itself_stops_at_a_named_limit() {
    let error = Case::new()
        .file("values.schema.json", r##"{"$ref": "#"}"##)
        .ours()
        .unwrap_err();
    assert!(error.contains("schemaDepth limit"), "{error}");
}
