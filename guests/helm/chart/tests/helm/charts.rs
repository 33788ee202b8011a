//! Which files are rendered, in what order, and how they are printed.

use std::io::Write;

use crate::support::{Case, chart_yaml};

fn object(kind: &str, name: &str) -> String {
    format!("kind: {kind}\nmetadata:\n  name: {name}\n")
}

fn hook(kind: &str, events: &str) -> String {
    format!("kind: {kind}\nmetadata:\n  annotations:\n    helm.sh/hook: {events}\n")
}

pub fn archive(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        builder.append_data(&mut header, path, *bytes).unwrap();
    }
    let mut zipper = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipper.write_all(&builder.into_inner().unwrap()).unwrap();
    zipper.finish().unwrap()
}

fn mixed() -> Case {
    let kinds = [
        "Zebra",
        "Service",
        "Apple",
        "ValidatingWebhookConfiguration",
        "Namespace",
        "Service",
    ];
    let objects: Vec<String> = kinds.iter().map(|kind| object(kind, "b")).collect();
    Case::new()
        .file("templates/b.yaml", objects.join("---\n"))
        .file("templates/a/z.yaml", object("Service", "z"))
        .file(
            "templates/hooks.yaml",
            [
                hook("Job", "Test, pre-install"),
                hook("Secret", "post-delete"),
                hook("Pod", "crd-install"),
            ]
            .join("---\n"),
        )
        .file(
            "templates/odd.txt",
            "\n  # only a comment\n--- \n\n---\nkind: A\nx: |+\n  a\n\n---kind: B\n\n",
        )
        .file("templates/blank.yaml", " \n")
        .file("templates/NOTES.txt", "not: [yaml")
        .file("templates/.hidden.yaml", "{{ fail `hidden` }}")
        .file("crds/b.yaml", "---\nkind: {{ not a template }}\n")
        .file("crds/deep/a.json", "{}")
        .file("crds/README.md", "no CRD")
}

#[test]
fn output_is_helms_byte_for_byte() {
    mixed().assert_as_helm();
}

#[test]
fn show_only_picks_templates() {
    mixed()
        .flag("--show-only", "templates/h*.yaml")
        .flag("--show-only", "templates/b.yaml")
        .assert_as_helm();
}

#[test]
fn a_chart_that_prints_nothing_gives_an_empty_line() {
    assert_eq!(Case::new().assert_as_helm(), "\n");
}

#[test]
fn the_shallowest_definition_wins_unless_it_is_empty() {
    let defining = |text: &str| {
        format!("{{{{ define `a` }}}}{text}{{{{ end }}}}{{{{ define `b` }}}}{text}{{{{ end }}}}")
    };
    Case::of_template(
        "# {{ include `a` . }} {{ include `b` . }} {{ include `c/templates/_z.tpl` . }}",
    )
    .file(
        "templates/_a.tpl",
        "{{ define `b` }} {{/* nothing */}} {{ end }}",
    )
    .file("templates/_m.tpl", defining("m"))
    .file("templates/_z.tpl", defining("z") + "whole file")
    .file("templates/a/_a.tpl", defining("deep"))
    .assert_as_helm();
}

#[test]
fn a_change_to_the_values_is_seen_by_later_files() {
    let noting =
        "{{ $_ := set .Values `seen` (append .Values.seen .Template.Name) }}# {{ .Values.seen }}";
    Case::of_template(noting)
        .file("values.yaml", "seen: []")
        .file("templates/a.yaml", noting)
        .file("templates/a/a.yaml", noting)
        .assert_as_helm();
}

#[test]
fn a_library_chart_only_defines() {
    Case::of_template("# {{ include `shared` . }}")
        .file("charts/l/Chart.yaml", chart_yaml("l", "type: library"))
        .file(
            "charts/l/templates/_l.tpl",
            "{{ define `shared` }}{{ .Chart.Name }}{{ end }}",
        )
        .file("charts/l/templates/never.yaml", "{{ fail `rendered` }}")
        .assert_as_helm();
}

#[test]
fn archives_of_sub_charts_may_hold_each_other() {
    let inner = archive(&[
        ("t/Chart.yaml", chart_yaml("t", "").as_bytes()),
        ("t/templates/t.yaml", b"# {{ .Template }}"),
    ]);
    let outer = archive(&[
        ("s/Chart.yaml", chart_yaml("s", "").as_bytes()),
        ("s/values.yaml", "\u{feff}a: 1".as_bytes()),
        ("s/file", b"text"),
        ("s/charts/t-1.0.0.tgz", &inner),
    ]);
    Case::of_template("# {{ with .Subcharts.s }}{{ .Values }} {{ .Files.Get `file` }} {{ .Chart.IsRoot }}{{ end }}")
        .file("charts/s-1.0.0.tgz", outer)
        .file("charts/_unused/Chart.yaml", "")
        .assert_as_helm();
}

#[test]
fn helmignore_hides_files() {
    let mut case = Case::of_template("# {{ range $path, $_ := .Files }}{{ $path }} {{ end }}")
        .file(
            ".helmignore",
            "# a comment\r\n*.bak\r\n/top\r\nfolder/\r\na/b?\r\n",
        );
    for path in [
        "x.bak",
        "a/x.bak",
        "top",
        "a/top",
        "a/folder/x",
        "b/folder",
        "a/b1",
        "c/a/b1",
        "Chart.lock",
    ] {
        case = case.file(path, "");
    }
    case.assert_as_helm();
}

#[test]
fn templates_see_all_of_chart_yaml() {
    let more = "appVersion: 1.10\ndescription: |\n  two\n  lines\nkeywords: [a]\nannotations: {a: b}\nmaintainers: [{name: a, url: b}]
dependencies: [{name: s, version: ^1, alias: t, tags: [x], repository: 'file://s', import-values: [data]}]";
    Case::of_template("# {{ toJson .Chart }} {{ toJson .Subcharts.t.Chart }}")
        .file("Chart.yaml", chart_yaml("c", more))
        .file("charts/s/Chart.yaml", "name: s\nversion: 1")
        .assert_as_helm();
}

#[test]
fn an_old_chart_lists_its_dependencies_in_requirements_yaml() {
    Case::of_template("# {{ keys .Subcharts }} {{ len .Files }}")
        .file("Chart.yaml", "apiVersion: v1\nname: c\nversion: 1.0.0")
        .file(
            "requirements.yaml",
            "dependencies: [{name: s, version: 1.0.0, alias: t}]",
        )
        .file("charts/s/Chart.yaml", chart_yaml("s", ""))
        .assert_as_helm();
}
