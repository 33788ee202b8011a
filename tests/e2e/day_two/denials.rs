//! What a denial tells an author.

use super::*;

fn deny_apply(rule: Value) -> Finished {
    let host = offline();
    let config_maps = json!({"verbs": ["apply"], "kind": "ConfigMap", "plural": "configmaps"});
    pack(
        &host,
        "probe",
        "probe.wasm",
        json!({"kube": [with(&config_maps, rule)]}),
    );
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let calls = script(&host, json!([["kube.apply", object]]), true);
    host.run(&format!("run probe.wasm --trust -f {calls}"))
}

#[test]
fn the_printed_rule_allows_the_call() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    for call in [
        json!(["kube.apply", web]),
        json!(["kube.list", at(&web)]),
        json!(["kube.delete", at(&web)]),
        json!(["secret.from-key", null, "s", "key"]),
    ] {
        bench.permit(json!({}));
        let said = bench
            .probe(json!([call]), "")
            .expect(3, &["${namespace}"])
            .stderr;
        let (_, rule) = said.split_once("add to its permissions: ").unwrap();
        bench.permit(testbed::yaml(rule.lines().next().unwrap()).remove(0));
        bench.probe(json!([call]), "").ok();
    }
}

#[test]
fn a_slip_in_the_plural_is_named() {
    deny_apply(json!({"plural": "configmap"}))
        .expect(3, &["`plural: configmap`; did you mean configmaps?"]);
}

#[test]
fn a_slip_in_the_kind_is_named() {
    deny_apply(json!({"kind": "Configmap"}))
        .expect(3, &["`kind: Configmap`; did you mean ConfigMap?"]);
}

#[test]
fn the_verb_update_says_what_to_use() {
    let host = offline();
    let rule = "{verbs: [update], kind: Pod, plural: pods}";
    host.files.write(
        "plugin.yaml",
        format!("{{formatVersion: 1, name: a, version: '1', permissions: {{kube: [{rule}]}}}}"),
    );
    host.run(&format!(
        "pack {} --manifest plugin.yaml --out a.wasm",
        test_guest("probe")
    ))
    .expect(2, &["use patch or apply"]);
}

#[test]
fn a_rust_plugin_names_its_own_line() {
    let host = offline();
    pack(&host, "drain", "drain.wasm", json!({}));
    let source = std::fs::read_to_string(example("rust/drain/src/lib.rs")).unwrap();
    let line = source
        .lines()
        .position(|line| line.contains("kube::patch"))
        .unwrap()
        + 1;
    host.run("run drain.wasm --set node=a --set patience=1s")
        .expect(3, &[&format!("at examples/rust/drain/src/lib.rs:{line}\n")]);
}
