//! `host template` and `host inspect`, which need no cluster.

use super::*;

/// Gives the output, which is Helm's to the byte.
#[track_caller]
fn as_helm(host: &Shell, flags: &[&str]) -> String {
    let arguments = [&["template", "r", "web", "-n", "ns"], flags].concat();
    let ours = host.start_with(&arguments, "").finish().ok().stdout;
    let helms = host.program("helm").start_with(&arguments, "").finish();
    assert_eq!(ours, helms.ok().stdout);
    ours
}

fn showing_values() -> Shell {
    let host = offline();
    Chart::new(&host).template("values", SHOW_VALUES);
    host
}

fn with_every_part() -> Shell {
    let host = offline();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}});
    Chart::new(&host)
        .template("settings", SETTINGS)
        .template("before", hook(&pod, "pre-install", &[]))
        .template("tests/check", hook(&pod, "test", &[]))
        .template(
            "facts",
            "# {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has `a/v1` }}",
        )
        .file("crds/things.yaml", "kind: CustomResourceDefinition\n");
    host
}

#[test]
fn output_is_helms() {
    let output = as_helm(&with_every_part(), &[]);
    assert!(output.contains("# Source: web/templates/settings.yaml\n"));
}

#[test]
fn each_flag_changes_the_output_as_it_does_helms() {
    let host = with_every_part();
    let plain = as_helm(&host, &[]);
    for flag in [
        "--include-crds",
        "--no-hooks",
        "--skip-tests",
        "--is-upgrade",
        "--kube-version=1.29.1",
        "--api-versions=b/v1,a/v1",
        "--show-only=templates/settings.yaml",
    ] {
        assert_ne!(as_helm(&host, &[flag]), plain, "{flag}");
    }
}

#[test]
fn set_guesses_types_as_helm_does() {
    let host = showing_values();
    host.files
        .write("v.yaml", "list: [1, {a: 1}, 3]\nmap: {kept: 1000000}");
    let typed = "--set=a=1,b=1.5,c=007,d=yes,e=TRUE,f=null,g=,h=0,i=-3,j={1,x,null},k={},l=a=b";
    let nested =
        r"--set=m\.n/~=2,o=a\,b,list[1].b=2,list[4]=x,map.new[0][1].z=1,big=99999999999999999999,";
    as_helm(&host, &["-f", "v.yaml", typed, nested]);
}

#[test]
fn the_other_set_flags_are_read_as_in_helm() {
    as_helm(
        &showing_values(),
        &[
            r"--set-literal=i.j[0]=a,b={c}\d",
            "--set-string=f=1,g={true,2},h=null",
            "--set=f=2,b.c=3",
            r#"--set-json=a={"x":[1,"a,}"]},b.c=2,d=,e[1]="s""#,
            r#"--set-json={"b":{"d":null}}"#,
        ],
    );
}

#[test]
fn set_file_takes_text_and_binary_files() {
    let host = offline();
    Chart::new(&host).template(
        "t",
        "# {{ b64enc .Values.text }} {{ b64enc .Values.store }}",
    );
    host.files.write("text", "one\r\ntwo\n");
    host.files.write("store", [0xfe, 0xed, 0, 0xff]);
    let output = as_helm(&host, &["--set-file=text=text,store=store"]);
    assert!(output.contains(" /u0A/w=="), "{output}");
}

#[test]
fn files_of_values_are_read_as_in_helm() {
    let host = showing_values();
    let first = "a: {x: 1, y: 1}\nb: [yes, 0755, 1e3, 12:30, 2001-01-01, ~, 1_000]\nc: 1\nc: 2\n";
    host.files.write("first.yaml", first);
    host.files.write(
        "second.yaml",
        "\u{feff}a: &a {x: null}\r\non: {<<: *a}\r\n---\r\n7: |\r\n  z\r\n",
    );
    host.files.write("empty.yaml", "# nothing\n");
    as_helm(
        &host,
        &[
            "-f",
            "first.yaml",
            "--values",
            "second.yaml",
            "-f",
            "empty.yaml",
        ],
    );
}

#[test]
fn bad_set_is_refused_without_its_value() {
    let host = showing_values();
    for bad in [
        "a=x,CANARY",
        "a={CANARY",
        "a[x]=CANARY",
        "a[99999]=CANARY",
        "a=1,a.b=CANARY",
    ] {
        let run = host.run(&format!(
            "template r web --set {}",
            bad.replace("CANARY", CANARY)
        ));
        assert_no_canary(&run.expect(2, &["--set"]).stderr);
    }
}

#[test]
fn error_names_the_file_the_line_and_the_expression() {
    let host = offline();
    Chart::new(&host).template("t", "a: 1\nb: {{ .Values.absent.deeper }}\n");
    host.run("template r web")
        .expect(2, &["web/templates/t.yaml:2", ".Values.absent.deeper"]);
}

#[test]
fn runaway_template_ends_at_a_named_limit() {
    let host = offline();
    // Baseline code needs more stack for the same depth.
    for (template, limit) in [
        (
            "{{ define `a` }}{{ include `a` . }}{{ end }}{{ include `a` . }}",
            "templateDepth",
        ),
        ("{{ tpl (.Files.Get `self`) . }}", "templateDepth"),
        ("{{ until 2000000000 }}", "listLength"),
        ("{{ repeat 2000000000 `x` }}", "textSize"),
        (
            "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}",
            "compute",
        ),
    ] {
        Chart::new(&host)
            .file("self", "{{ tpl (.Files.Get `self`) . }}")
            .template("t", template);
        host.run("template r web --limit compute=2s --limit stack=8Mi")
            .expect(4, &[limit]);
    }
}

#[test]
fn helmignore_holds_for_a_folder_and_not_for_an_archive() {
    let host = offline();
    Chart::new(&host)
        .file(".helmignore", "settings.yaml")
        .template("settings", SETTINGS);
    assert!(!as_helm(&host, &[]).contains("ConfigMap"));
    host.program("tar").run("czf web.tgz web").ok();
    host.run("template r web.tgz").expect(0, &["ConfigMap"]);
}

#[test]
fn source_that_is_no_chart_is_refused() {
    let host = offline();
    host.files.write("plain/a.yaml", "a: 1");
    host.run("template r plain").expect(2, &["no Chart.yaml"]);
    host.run("inspect plain --no-hooks")
        .expect(2, &["--no-hooks is for charts"]);
}

#[test]
fn inspect_counts_hooks_of_every_event_but_tests() {
    let host = offline();
    let pod = |name: &str| {
        let spec = json!({"hostPID": true, "containers": [{"name": "c", "image": "tool:1"}]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    };
    Chart::new(&host)
        .template("last", hook(&pod("last"), "post-delete", &[]))
        .template("check", hook(&pod("check"), "test", &[]));
    let facts = host.run("inspect web -o json").json();
    assert_eq!(facts["objects"].as_array().unwrap().len(), 1);
    assert_eq!(facts["powers"][0]["level"], "privileged");
}
