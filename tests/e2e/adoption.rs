//! Objects that are someone else's, `--adopt`, and `--keep-objects`.

use crate::support::*;

fn settings(bench: &Bench) -> Value {
    bench.config_map("settings", json!({"mode": "fast", "legacy": "old"}))
}

fn without_legacy(settings: &Value) -> Value {
    with(settings, json!({"data": {"legacy": null}}))
}

#[test]
fn a_run_says_that_an_object_is_someone_elses() {
    let bench = bench();
    let settings = settings(&bench);
    bench.kubectl("apply -f object.json", &settings);
    bench
        .apply_all(&[&without_legacy(&settings)], "")
        .expect(0, &["is someone else's", "kubectl", "--adopt"]);
    assert_eq!(bench.live(&settings)["data"]["legacy"], "old");
}

#[test]
fn a_field_that_is_dropped_after_an_adoption_is_removed() {
    for command in [
        "apply",
        "apply --server-side",
        "apply --server-side --field-manager helm",
        "create",
    ] {
        let bench = bench();
        let settings = settings(&bench);
        bench.kubectl(&format!("{command} -f object.json"), &settings);
        let uid = bench.live(&settings)["metadata"]["uid"].take();
        bench
            .apply_all(&[&settings], "--adopt")
            .expect(0, &["adopted ConfigMap"]);
        bench.apply_all(&[&without_legacy(&settings)], "").ok();
        let live = bench.live(&settings);
        assert_eq!(live["data"], json!({"mode": "fast"}), "{command}");
        assert_eq!(live["metadata"]["uid"], uid);
        assert_eq!(live["metadata"]["annotations"], Value::Null, "{command}");
    }
}

#[test]
fn an_adoption_leaves_the_pod_template_as_it_is() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    bench.kubectl("apply -f object.json", &web);
    bench.kubectl("rollout restart deployment web", &web);
    let template = bench.live(&web)["spec"]["template"].take();
    bench.apply_all(&[&web], "--adopt").ok();
    assert_eq!(bench.live(&web)["spec"]["template"], template);
    bench.cmd("uninstall probe --yes").ok();
    assert_eq!(bench.live(&web), Value::Null);
}

#[test]
fn a_preview_of_an_adoption_shows_what_goes_and_writes_nothing() {
    let bench = bench();
    let settings = settings(&bench);
    bench.kubectl("apply -f object.json", &settings);
    let before = bench.live(&settings);
    let calls = script(
        &bench,
        json!([["kube.apply", without_legacy(&settings)]]),
        true,
    );
    bench
        .cmd(&format!("diff probe.wasm --trust --adopt -f {calls}"))
        .expect(1, &["-  legacy: old", "would adopt"]);
    assert_eq!(bench.live(&settings), before);
}

#[test]
fn a_member_of_another_release_is_never_adopted() {
    let bench = bench();
    let settings = settings(&bench);
    bench.apply_all(&[&settings], "--name first").ok();
    bench
        .apply_all(&[&settings], "--name second --adopt")
        .expect(0, &["stays a member of the release"]);
    bench.cmd("uninstall second --yes").ok();
    assert_eq!(bench.config_maps(), ["kubehost.release.first", "settings"]);
}

#[test]
fn an_object_moves_when_one_release_lets_go_and_another_adopts() {
    let bench = bench();
    let settings = settings(&bench);
    let rest = bench.config_map("rest", json!({"a": "b"}));
    bench.apply_all(&[&settings, &rest], "--name old").ok();
    let uid = bench.live(&settings)["metadata"]["uid"].take();
    bench
        .apply_all(&[&rest], "--name old --prune --keep-objects")
        .expect(0, &["let go of ConfigMap"]);
    bench
        .apply_all(&[&without_legacy(&settings)], "--name new --adopt")
        .ok();
    bench.cmd("uninstall old --yes").ok();
    let live = bench.live(&settings);
    assert_eq!(live["metadata"]["uid"], uid);
    assert_eq!(live["data"], json!({"mode": "fast"}));
    bench.cmd("uninstall new --yes").ok();
    assert!(bench.config_maps().is_empty());
}

#[test]
fn an_uninstall_that_keeps_the_objects_removes_only_the_record_and_the_labels() {
    let bench = bench();
    let settings = settings(&bench);
    bench.apply_all(&[&settings], "").ok();
    bench.cmd("uninstall probe --yes --keep-objects").ok();
    assert_eq!(bench.config_maps(), ["settings"]);
    let live = bench.live(&settings);
    assert_eq!(live["metadata"]["labels"], Value::Null);
    assert_eq!(live["data"], settings["data"]);
}

/// Puts a member back from an export, as a restore from a backup does.
fn restore(bench: &Bench, member: &Value) {
    let unset = json!({"metadata": {"managedFields": null, "uid": null, "resourceVersion": null}});
    let exported = with(&bench.live(member), unset);
    bench.api.delete(&path_of(member));
    bench.kubectl("create -f object.json", &exported);
}

#[test]
fn a_restored_member_is_told_of_and_can_be_taken_back() {
    let bench = bench();
    let settings = settings(&bench);
    bench.apply_all(&[&settings], "").ok();
    restore(&bench, &settings);
    bench
        .cmd("status probe")
        .expect(0, &["no longer a member", "--adopt"]);
    bench
        .apply_all(&[&settings], "")
        .expect(0, &["no longer a member", "--adopt"]);
    bench.apply_all(&[&settings], "--adopt").ok();
    bench.cmd("uninstall probe --yes").ok();
    assert!(bench.config_maps().is_empty());
}

#[test]
fn an_uninstall_names_the_member_that_someone_has_replaced() {
    let bench = bench();
    let settings = settings(&bench);
    bench.apply_all(&[&settings], "").ok();
    bench.kubectl("replace -f object.json", &settings);
    let uninstalled = bench
        .cmd("uninstall probe --yes")
        .expect(0, &["will leave ConfigMap", "but left", "--adopt"]);
    assert!(!uninstalled.stderr.contains("uninstalled"));
    assert_eq!(bench.config_maps(), ["settings"]);
}
