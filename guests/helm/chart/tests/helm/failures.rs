//! What errors say, and the limits.

use crate::{
    charts::archive,
    support::{Case, chart_yaml},
};

#[track_caller]
fn assert_names(error: &str, expected: &str) {
    assert!(error.contains(expected), "{error}");
}

#[test]
fn an_error_names_the_file_line_and_expression_and_the_callers() {
    let error = Case::of_template("a: 1\nb: {{ include `name` . | quote }}")
        .file(
            "templates/_h.tpl",
            "{{ define `name` }}\n\n{{ upper .Values.a.b }}{{ end }}",
        )
        .assert_refused();
    assert_eq!(
        error,
        "c/templates/_h.tpl:3: at <.Values.a.b>: nil pointer: what comes before .b is not set\n  \
         called from c/templates/t.yaml:2: at <include `name` .>"
    );
}

#[test]
fn a_block_without_an_end_is_named_where_it_opens() {
    let error = Case::of_template("\n{{ if .a }}\n{{ .b }}\n").assert_refused();
    assert_eq!(
        error,
        "c/templates/t.yaml:2: at <{{ if .a }}>: this block has no `end`"
    );
}

#[test]
fn an_error_does_not_quote_a_value() {
    for template in [
        "{{ trunc .Values.p `a` }}",
        "{{ semver .Values.p }}",
        "{{ regexFind .Values.p `` }}",
        "a: b: {{ .Values.p }}",
    ] {
        let error = Case::of_template(template)
            .flag("-f", "p: hunter2(")
            .ours()
            .unwrap_err();
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn output_that_is_not_yaml_names_its_template() {
    let error = Case::of_template("a: 1\n---\nb: 1\n  c: 2").assert_refused();
    assert_names(
        &error,
        "c/templates/t.yaml: document 2 of its output: line 2: not valid YAML",
    );
}

#[test]
fn notes_can_fail_the_render() {
    let error = Case::new()
        .file("templates/NOTES.txt", "{{ fail `set a host` }}")
        .assert_refused();
    assert_names(&error, "set a host");
}

#[test]
fn a_chart_for_another_kubernetes_is_refused() {
    let error = Case::new()
        .file("Chart.yaml", chart_yaml("c", "kubeVersion: <1.20"))
        .assert_refused();
    assert_names(&error, "kubeVersion is <1.20, and Kubernetes is v1.34.3");
}

#[test]
fn a_missing_dependency_is_named() {
    let error = Case::new()
        .file("Chart.yaml", chart_yaml("c", "dependencies: [{name: db}]"))
        .assert_refused();
    assert_names(&error, "not in charts/: db");
}

#[test]
fn a_library_chart_cannot_be_rendered_alone() {
    let error = Case::new()
        .file("Chart.yaml", chart_yaml("c", "type: library"))
        .assert_refused();
    assert_names(&error, "library chart");
}

#[test]
fn what_would_never_end_stops_at_a_named_limit() {
    let parentheses = format!("{{{{ {}1{} }}}}", "(".repeat(9999), ")".repeat(9999));
    let cases = [
        (
            "{{ define `a` }}{{ include `a` . }}{{ end }}{{ include `a` . }}",
            "templateDepth",
        ),
        (
            "{{ define `a` }}{{ template `a` }}{{ end }}{{ template `a` }}",
            "templateDepth",
        ),
        ("{{ tpl `{{ tpl . . }}` `{{ tpl . . }}` }}", "templateDepth"),
        (&parentheses, "syntaxDepth"),
        ("{{ until 2000000000 }}", "listLength"),
        ("{{ range 333333333333333 }}{{ end }}", "listLength"),
        (
            "{{ $l := list 1 }}{{ range 64 }}{{ $l = concat $l $l }}{{ end }}",
            "listLength",
        ),
        ("{{ repeat 2000000000 `ab` }}", "textSize"),
        (
            "{{ $s := `a` }}{{ range 64 }}{{ $s = print $s $s }}{{ end }}",
            "textSize",
        ),
        (
            "{{ $d := dict }}{{ set $d `self` $d | toYaml }}",
            "dataDepth",
        ),
        ("{{ $d := dict }}{{ set $d `self` $d }}", "dataDepth"),
    ];
    for (template, limit) in cases {
        let error = Case::of_template(template).ours().unwrap_err();
        assert_names(&error, &format!("went past the {limit} limit"));
    }
}

#[test]
fn aliases_that_multiply_stop_at_a_named_limit() {
    let mut values = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..40 {
        values += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    let error = Case::new().file("values.yaml", values).ours().unwrap_err();
    assert_names(&error, "aliasedValues limit");
}

#[test]
fn an_archive_that_claims_a_huge_file_is_refused_unread() {
    use std::io::Write;
    let mut header = tar::Header::new_gnu();
    header.set_path("s/zeros").unwrap();
    header.set_size(1 << 40);
    header.set_cksum();
    let mut zipper = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipper.write_all(header.as_bytes()).unwrap();
    let error = Case::new()
        .file("charts/s.tgz", zipper.finish().unwrap())
        .ours()
        .unwrap_err();
    assert_names(&error, "charts/s.tgz: went past the unpackedSize limit");
}

#[test]
fn archives_inside_archives_stop_at_a_named_limit() {
    let description = chart_yaml("s", "");
    let mut packed = archive(&[("s/Chart.yaml", description.as_bytes())]);
    for _ in 0..20 {
        packed = archive(&[
            ("s/Chart.yaml", description.as_bytes()),
            ("s/charts/s.tgz", &packed),
        ]);
    }
    let error = Case::new().file("charts/s.tgz", packed).ours().unwrap_err();
    assert_names(&error, "chartDepth limit");
}
