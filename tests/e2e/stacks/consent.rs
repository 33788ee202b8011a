//! The one question.

use super::*;

/// Two releases with powers, a stranger's plugin, and one release that needs no consent.
fn write_stack(bench: &Bench) {
    let [role, binding] = bench.pod_rights(json!(["get"]));
    let ports = json!({"spec": {"type": "NodePort", "ports": [{"port": 80}]}});
    let input = json!({"calls": bench.applies(&["probed"])});
    bench.write_stack(&[
        &bench.stacked("rights", &[], &[&role, &binding]),
        &bench.stacked(
            "door",
            &["rights"],
            &[&bench.object("v1", "Service", "door", ports)],
        ),
        &automation("stranger", json!({"plugin": "probe.wasm", "input": input})),
        &bench.simple("plain", &[]),
    ]);
}

#[test]
fn without_consent_nothing_is_written() {
    let bench = bench();
    write_stack(&bench);
    let said = ["for rights, door, stranger", "NodePort", "pods", "asks to"];
    bench.cmd("up stack.yaml").expect(3, &said);
    bench.assert_untouched();
}

#[test]
fn one_yes_covers_every_release() {
    let bench = bench();
    write_stack(&bench);
    let screen = crate::cli::on_terminal(&bench, "up stack.yaml", "y\n")
        .ok()
        .stdout;
    assert_eq!(screen.matches("[y/N]").count(), 1, "{screen}");
    assert_eq!(bench.plain_config_maps(), ["plain", "probed"]);
    bench.cmd("status door --check").ok();
}

#[test]
fn power_that_no_preview_showed_is_asked_about() {
    let bench = bench();
    let values = bench.config_map("values", json!({"all": "type: NodePort"}));
    bench.files.write(
        "door/Chart.yaml",
        "{apiVersion: v2, name: door, version: 1.0.0}",
    );
    let spec = json!({"spec": {"type": "{{ .Values.type }}", "ports": [{"port": 80}]}});
    let service = bench.object("v1", "Service", "door", spec);
    bench
        .files
        .write("door/templates/door.yaml", format!("{service:#}"));
    let chart = json!({
        "plugin": "helm",
        "files": "door",
        "dependsOn": [{"name": "values"}],
        "input": {"values": {}},
        "inputFrom": [{"kind": "ConfigMap", "name": "values", "key": "all", "under": "values"}],
    });
    let stack = [
        &bench.stacked("values", &[], &[&values]),
        &automation("door", chart),
    ];
    bench
        .up(&stack, "")
        .expect(3, &["\"door\" needs your consent", "NodePort"]);
    assert!(bench.live(&service).is_null());
}

#[test]
fn powers_that_are_there_need_no_second_consent() {
    let bench = bench();
    let [role, binding] = bench.pod_rights(json!(["get"]));
    let stack = [&bench.stacked("rights", &[], &[&role, &binding])];
    bench.up(&stack, "--trust").ok();
    bench.up(&stack, "").expect(0, &["2 unchanged"]);
}
