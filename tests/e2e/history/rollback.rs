//! `host rollback`.

use crate::support::*;

#[test]
fn rollback_restores_and_prunes_and_is_a_revision() {
    let bench = bench();
    bench.install_version("1", "").ok();
    let changed = bench.config_map("a", json!({"version": "2"}));
    bench
        .install(&[&changed, &bench.settings("added")], "")
        .ok();
    bench
        .cmd("rollback web")
        .expect(0, &["1 changed, 1 pruned"]);
    assert_eq!(bench.version(), "1");
    assert_eq!(bench.live(&bench.settings("added")), Value::Null);
    let latest = &bench.cmd("history web -o json").json()[2];
    assert_eq!(latest["rollbackTo"], 1);
}

#[test]
fn rollback_restores_secrets_and_five_megabytes_without_the_source() {
    let bench = bench();
    let release = |seed, password| {
        let mut objects = bench.bulk(5 << 10, seed);
        objects.push(bench.secret("login", password));
        objects
    };
    let first = release(1, "first-password");
    bench.install(&Vec::from_iter(&first), "").ok();
    bench
        .install(&Vec::from_iter(&release(2, "second-password")), "")
        .ok();
    bench.files.write("web.yaml", "gone");
    bench.cmd("rollback web 1").ok();
    for object in &first {
        assert!(bench.live(object)["data"] == object["data"]);
    }
}

#[test]
fn rollback_restores_what_was_generated() {
    let bench = bench();
    let data = || bench.live(&bench.secret("key", ""))["data"].clone();
    bench.propose(json!([["generate", "key"]]), "").ok();
    let first = data();
    bench
        .propose(json!([["generate", "key"], ["served", "v1"]]), "")
        .ok();
    assert_ne!(data(), first);
    bench.cmd("rollback web").ok();
    assert_eq!(data(), first);
}

#[test]
fn rollback_repeats_the_answers_of_lookups() {
    let bench = bench();
    bench
        .propose(
            json!([["lookup", "Secret", "key"], ["generate", "key"]]),
            "",
        )
        .ok();
    bench.propose(json!([["generate", "key"]]), "").ok();
    assert_eq!(
        bench.cmd("rollback web -o json").json()["output"],
        json!([0, 1])
    );
}

#[test]
fn rollback_keeps_the_patches_of_its_revision() {
    let bench = bench();
    let patch = json!({"target": {"name": "a"}, "patch": {"data": {"version": "patched"}}});
    bench.files.write("patch.json", patch.to_string());
    bench.install_version("1", "--patch patch.json").ok();
    bench.install_version("2", "").ok();
    bench.cmd("rollback web").ok();
    assert_eq!(bench.version(), "patched");
}

#[test]
fn rollback_after_a_failure_goes_to_the_last_success() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench.install_version("2", "").ok();
    let changed = bench.config_map("a", json!({"version": "3"}));
    bench
        .install(&[&changed, &bench.invalid()], "")
        .expect(1, &["`host rollback web`"]);
    bench.cmd("rollback web").ok();
    assert_eq!(bench.version(), "2");
}

#[test]
fn second_rollback_stays_where_the_first_went() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench.install_version("2", "").ok();
    bench.cmd("rollback web").ok();
    bench
        .cmd("rollback web")
        .expect(0, &["rolled back to 1 already"]);
    assert_eq!(bench.version(), "1");
    assert_eq!(bench.revisions("web").len(), 3);
}

#[test]
fn first_revision_has_nothing_to_roll_back_to() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench.cmd("rollback web").expect(2, &["no earlier success"]);
}

#[test]
fn preview_of_a_rollback_writes_nothing() {
    let bench = bench();
    bench.install_version("old", "").ok();
    bench.install_version("new", "").ok();
    bench
        .cmd("rollback web --diff")
        .expect(1, &["+  version: old"]);
    assert_eq!(bench.version(), "new");
    assert_eq!(bench.revisions("web").len(), 2);
}

#[test]
fn rollback_needs_consent_to_a_power_that_the_release_gave_up() {
    let bench = bench();
    let agent = bench.mounting("/var/log", "agent:1");
    bench.install(&[&agent], "--trust --no-wait").ok();
    bench.install_version("2", "").ok();
    bench.cmd("rollback web").expect(3, &["privileged Pods"]);
    bench.cmd("rollback web --trust").ok();
    assert_ne!(bench.live(&agent), Value::Null);
}

#[test]
fn rollback_leaves_a_crd_as_it_is() {
    let bench = bench();
    bench
        .install(
            &[&bench.definition(&["old"]), &bench.settings("a")],
            "--trust",
        )
        .ok();
    let newer = bench.definition(&["old", "new"]);
    bench
        .install(&[&newer, &bench.thing(json!({"new": "x"}))], "--trust")
        .ok();
    bench.cmd("rollback web").ok();
    assert_eq!(
        bench.live(&newer)["spec"]["versions"],
        newer["spec"]["versions"]
    );
    assert_ne!(bench.live(&bench.settings("a")), Value::Null);
}

#[test]
fn rollback_of_a_third_party_task_needs_its_very_build() {
    let bench = bench();
    bench.probe(bench.applies(&["a"]), "").ok();
    bench.probe(bench.applies(&["a", "b"]), "").ok();
    bench.permit(
        json!({"kube": [{"verbs": ["apply"], "kind": "ConfigMap", "plural": "configmaps"}]}),
    );
    bench
        .cmd("rollback probe --trust")
        .expect(2, &["another build", "--plugin"]);
    pack(&bench, "probe", "probe.wasm", everything());
    bench.cmd("rollback probe --trust").ok();
    assert_eq!(bench.config_maps(), ["a", "kubehost.release.probe"]);
}

#[test]
fn last_success_of_a_format_1_record_can_be_rolled_back_to() {
    let bench = bench();
    let fixture = std::fs::read_to_string(format!("{ROOT}/tests/fixtures/release-format-1.yaml"));
    let mut record = testbed::yaml(&fixture.unwrap().replace("NAMESPACE", &bench.ns)).remove(0);
    let mut contents: Value =
        serde_json::from_str(record["data"]["release.json"].as_str().unwrap()).unwrap();
    contents["plugin"]["digest"] = bench.cmd("inspect probe.wasm -o json").json()["digest"].clone();
    contents["lastSuccess"]["input"] = json!({"calls": bench.applies(&["a"])});
    record["data"]["release.json"] = contents.to_string().into();
    bench.api.apply(&record);
    assert_eq!(bench.revisions("probe"), ["1 succeeded"]);

    bench.probe(bench.applies(&["b"]), "").ok();
    bench.cmd("rollback probe --trust --plugin probe.wasm").ok();
    assert_eq!(bench.config_maps(), ["a", "kubehost.release.probe"]);
    assert_eq!(bench.revisions("probe").len(), 3);
}
