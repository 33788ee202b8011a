//! `--atomic`.

use crate::support::*;

#[test]
fn failed_upgrade_is_recorded_and_then_rolled_back() {
    let bench = bench();
    bench.install_version("1", "").ok();
    let changed = bench.config_map("a", json!({"version": "2"}));
    let objects = [&changed, &bench.settings("added"), &bench.invalid()];
    let failed = bench
        .install(&objects, "--atomic")
        .expect(1, &["99999", "rolled back to revision 1"]);
    assert!(!failed.stderr.contains("nothing was rolled back"));
    assert_eq!(bench.version(), "1");
    assert_eq!(bench.live(&bench.settings("added")), Value::Null);
    assert_eq!(
        bench.revisions("web"),
        ["1 succeeded", "2 failed", "3 succeeded"]
    );
}

#[test]
fn rollback_gets_a_fresh_timeout() {
    let bench = bench_with_workloads();
    let good = bench.workload("Deployment", "web", "web:1");
    bench.install(&[&good], "").ok();
    bench
        .install(
            &[&bench.workload("Deployment", "web", "web:unready")],
            "--atomic --timeout 8s",
        )
        .expect(4, &["timed out", "rolled back to revision 1"]);
    bench.cmd("status web --check").ok();
}

#[test]
fn failed_first_install_is_uninstalled() {
    let bench = bench();
    bench
        .install(&[&bench.settings("a"), &bench.invalid()], "--atomic")
        .expect(1, &["99999", "was uninstalled"]);
    assert_eq!(bench.config_maps(), [""; 0]);
    assert_eq!(bench.revision_secrets(), [""; 0]);
}

#[test]
fn failed_adoption_deletes_nothing() {
    let bench = bench();
    let uid = bench.api.apply(&bench.settings("a"))["metadata"]["uid"].clone();
    bench
        .install(
            &[&bench.settings("a"), &bench.invalid()],
            "--atomic --adopt",
        )
        .expect(1, &["left its objects"]);
    assert_eq!(bench.live(&bench.settings("a"))["metadata"]["uid"], uid);
}

#[test]
fn refusal_undoes_nothing() {
    let bench = bench();
    bench.install_version("1", "").ok();
    let changed = bench.config_map("a", json!({"version": "2"}));
    bench
        .install(&[&changed, &bench.invalid()], "")
        .expect(1, &[]);
    bench
        .install(&[&bench.mounting("/", "agent:1")], "--atomic")
        .expect(3, &[]);
    assert_eq!(bench.version(), "2");
}

#[test]
fn rollback_gives_back_unasked_what_the_failed_run_took_away() {
    let bench = bench();
    let [role, binding] = bench.pod_rights(json!(["get", "delete"]));
    bench.install(&[&role, &binding], "--trust").ok();
    let [smaller, _] = bench.pod_rights(json!(["get"]));
    bench
        .install(&[&smaller, &binding, &bench.invalid()], "--atomic")
        .expect(1, &["rolled back to revision 1"]);
    assert_eq!(bench.live(&role)["rules"], role["rules"]);
}

#[test]
fn rollback_stays_inside_the_powers_that_were_live_even_with_trust() {
    let bench = bench();
    let [role, binding] = bench.pod_rights(json!(["get"]));
    bench.install(&[&role, &binding], "--trust").ok();
    bench.api.delete(&path_of(&binding));
    bench
        .install(
            &[&bench.settings("a"), &bench.invalid()],
            "--atomic --trust",
        )
        .expect(1, &["undoing it failed", "did not have when the run began"]);
    assert_eq!(bench.live(&binding), Value::Null);
}

#[test]
fn task_that_proposes_nothing_is_rolled_back_too() {
    let bench = bench();
    bench.probe(bench.applies(&["a"]), "").ok();
    let calls = json!([bench.applies(&["b"])[0], ["kube.apply", bench.invalid()]]);
    bench
        .probe(calls, "--atomic")
        .expect(1, &["rolled back to revision 1"]);
    assert_eq!(bench.config_maps(), ["a", "kubehost.release.probe"]);
}
