//! Installs, upgrades and uninstalls of charts.

use super::*;

fn definition(bench: &Bench, versions: &[&str]) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == "v1", "schema": schema});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("things.{}.test", bench.ns)},
        "spec": {
            "group": format!("{}.test", bench.ns),
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": Value::from_iter(versions.iter().map(version)),
        },
    })
}

#[test]
fn upgrade_changes_and_prunes() {
    let bench = bench();
    let extra = bench.config_map("extra", json!({}));
    Chart::new(&bench).template("settings", SETTINGS).template(
        "extra",
        format!("{{{{ if .Release.IsInstall }}}}{extra}{{{{ end }}}}"),
    );
    bench.install_chart("").expect(0, &["2 created"]);
    assert_eq!(
        bench.data_of("configmaps", "settings"),
        json!({"mode": "slow", "upgrade": "false"})
    );
    bench
        .install_chart("--set mode=fast")
        .expect(0, &["1 changed, 1 pruned"]);
    assert_eq!(
        bench.data_of("configmaps", "settings"),
        json!({"mode": "fast", "upgrade": "true"})
    );
}

#[test]
fn list_shows_the_charts_version() {
    let bench = bench();
    Chart::new(&bench)
        .described("3.2.1", "")
        .template("settings", SETTINGS);
    bench.install_chart("").ok();
    bench.cmd("list").expect(0, &["3.2.1"]);
}

#[test]
fn notes_are_printed_with_secrets_masked() {
    let bench = bench();
    let secret = bench.secret("login", CANARY);
    Chart::new(&bench).template("secret", secret).file(
        "templates/NOTES.txt",
        format!("Welcome to {{{{ .Release.Name }}}}.\nLog in with {CANARY}."),
    );
    let run = bench
        .install_chart("")
        .expect(0, &["\nWelcome to web.\nLog in with [redacted].\n"]);
    assert_no_canary(&(run.stdout + &run.stderr));
}

#[test]
fn lookup_keeps_a_generated_password() {
    let bench = bench();
    Chart::new(&bench).template("password", PASSWORD);
    bench.install_chart("").ok();
    let first = bench.data_of("secrets", "login");
    bench.install_chart("--set other=input").ok();
    assert_eq!(bench.data_of("secrets", "login"), first);
}

#[test]
fn lookup_of_a_strangers_object_needs_leave() {
    let bench = bench();
    bench
        .api
        .apply(&bench.config_map("theirs", json!({"mode": "theirs"})));
    let all = "{{ range (lookup `v1` `ConfigMap` .Release.Namespace ``).items }}\
               {{ $_ := set $.Values `mode` .data.mode }}{{ end }}";
    Chart::new(&bench).template("settings", format!("{all}{SETTINGS}"));
    bench
        .install_chart("--dry-run")
        .expect(0, &["--allow-lookup ConfigMap"]);
    bench.install_chart("--allow-lookup ConfigMap/theirs").ok();
    assert_eq!(bench.data_of("configmaps", "settings")["mode"], "theirs");
}

#[test]
fn lookup_takes_the_liberties_that_charts_take() {
    let bench = bench();
    let lookups = "{{ $own := lookup `v1` `Namespace` `ignored` .Release.Namespace }}\
                   {{ $unserved := lookup `absent.test/v1` `Thing` `` `` }}\
                   {{ $unplaced := lookup `v1` `Secret` `` `login` }}\
                   {{ $_ := set .Values `mode` (print $own.kind (len $unserved.items) (len $unplaced)) }}";
    Chart::new(&bench).template("settings", format!("{lookups}{SETTINGS}"));
    bench.install_chart("--allow-lookup Namespace").ok();
    assert_eq!(
        bench.data_of("configmaps", "settings")["mode"],
        "Namespace0 0"
    );
}

#[test]
fn capabilities_have_the_server_and_the_charts_own_crds() {
    let bench = bench();
    let thing = bench.object(&format!("{}.test/v1", bench.ns), "Thing", "one", json!({}));
    let has = format!(".Capabilities.APIVersions.Has `{}.test/v1/Thing`", bench.ns);
    let served = ".Capabilities.APIVersions.Has `test.dev/v1/Widget`";
    Chart::new(&bench)
        .file("crds/things.yaml", definition(&bench, &["v1"]))
        .template(
            "thing",
            format!("{{{{ if and ({has}) ({served}) }}}}{thing}{{{{ end }}}}"),
        );
    bench.install_chart("--trust").ok();
    assert!(bench.live(&thing).is_object());
}

#[test]
fn chart_has_objects_of_its_own_kinds_without_a_wait() {
    let bench = bench();
    let thing = bench.object(&format!("{}.test/v1", bench.ns), "Thing", "one", json!({}));
    Chart::new(&bench)
        .file("crds/things.yaml", definition(&bench, &["v1"]))
        .template("thing", &thing);
    bench
        .install_chart("--trust --no-wait")
        .expect(0, &["2 created"]);
    assert!(bench.live(&thing).is_object());
}

#[test]
fn crds_are_upgraded() {
    let bench = bench();
    Chart::new(&bench).file("crds/things.yaml", definition(&bench, &["v1"]));
    bench.install_chart("--trust").ok();
    let wider = definition(&bench, &["v1", "v2"]);
    Chart::new(&bench).file("crds/things.yaml", &wider);
    bench.install_chart("--trust").ok();
    assert_eq!(bench.live(&wider)["spec"]["versions"][1]["name"], "v2");
}

#[test]
fn skip_crds_leaves_them_out() {
    let bench = bench();
    let crd = definition(&bench, &["v1"]);
    Chart::new(&bench)
        .file("crds/things.yaml", &crd)
        .template("settings", SETTINGS);
    bench.install_chart("--skip-crds").expect(0, &["1 created"]);
    assert!(bench.live(&crd).is_null());
}

#[test]
fn block_at_the_end_of_an_object_has_the_line_breaks_that_helm_gives_it() {
    let bench = bench();
    let object = |name: &str, annotations: &str, style: &str| {
        format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}-{name}\n  \
             annotations: {{{annotations}}}\ndata:\n  text: {style}\n    a\n"
        )
    };
    let inner = object("inner", "", "|+");
    Chart::new(&bench)
        .template("a", format!("{inner}\n---\n{}", object("kept", "", "|+")))
        .template("b", object("clipped", "", "|"))
        .template("c", object("hook", "helm.sh/hook: pre-install", "|+"))
        .template("d", object("last", "", "|+"));
    helm(&bench, &format!("install theirs web -n {}", bench.ns));
    bench.install_chart("").ok();
    for name in ["inner", "kept", "clipped", "hook", "last"] {
        let [ours, theirs] = ["web", "theirs"]
            .map(|release| bench.data_of("configmaps", &format!("{release}-{name}")));
        assert!(ours["text"].is_string(), "{name}");
        assert_eq!(ours, theirs, "{name}");
    }
}

#[test]
fn object_that_a_chart_has_twice_is_written_once() {
    let bench = bench();
    Chart::new(&bench)
        .template("a", bench.config_map("twice", json!({"from": "a"})))
        .template("b", bench.config_map("twice", json!({"from": "b"})));
    bench
        .install_chart("")
        .expect(0, &["has ConfigMap \"twice\" twice"]);
    assert_eq!(bench.data_of("configmaps", "twice")["from"], "b");
}

#[test]
fn uninstall_leaves_what_the_chart_says_to_keep() {
    let bench = bench();
    let keep = json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}});
    Chart::new(&bench)
        .template("kept", with(&bench.config_map("kept", json!({})), keep))
        .template("settings", SETTINGS);
    bench.install_chart("").ok();
    bench.cmd("uninstall web --yes").ok();
    assert_eq!(bench.config_maps(), ["kept"]);
}

#[test]
fn values_that_miss_the_schema_stop_the_install() {
    let bench = bench();
    let schema = json!({"properties": {"mode": {"enum": ["slow", "fast"]}}});
    Chart::new(&bench)
        .file("values.schema.json", schema)
        .template("settings", SETTINGS);
    bench
        .install_chart("--set mode=warp")
        .expect(2, &["schema", "mode"]);
    assert!(bench.config_maps().is_empty());
}

#[test]
fn kube_version_is_held_against_the_server() {
    let bench = bench();
    Chart::new(&bench)
        .described("1.0.0", "kubeVersion: <1.20")
        .template("settings", SETTINGS);
    bench.install_chart("").expect(2, &["kubeVersion is <1.20"]);
}

#[test]
fn another_chart_under_the_name_is_a_takeover() {
    let bench = bench();
    Chart::new(&bench).template("password", PASSWORD);
    bench.install_chart("").ok();
    Chart::at(&bench, "other")
        .described("1.0.0", "")
        .template("password", PASSWORD);
    bench
        .cmd("install web other")
        .expect(3, &["belongs to web"]);
}
