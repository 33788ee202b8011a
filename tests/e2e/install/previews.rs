//! `host inspect SOURCE`, `--dry-run`, `--diff` and `--expect`.

use super::stream;
use crate::support::*;

fn digest_of(preview: Finished) -> String {
    let stdout = preview.ok().stdout;
    stdout
        .lines()
        .find_map(|line| line.strip_prefix("digest: "))
        .unwrap()
        .into()
}

#[test]
fn inspect_lists_powers_without_a_cluster() {
    let bench = bench();
    let host = offline();
    host.files
        .write("web.yaml", stream(&[&bench.mounting("/", "agent:1")]));
    let powers = host.run("inspect web.yaml -o json").json()["powers"].take();
    let is_it = |power: &Value| power["power"] == "podSecurity" && power["level"] == "privileged";
    assert!(powers.as_array().unwrap().iter().any(is_it), "{powers}");
}

#[test]
fn inspect_lists_what_only_a_cluster_knows_as_unknown() {
    let bench = bench();
    let [role, binding] = bench.pod_rights(json!(["delete"]));
    bench.api.apply(&role);
    bench.files.write("web.yaml", stream(&[&binding]));
    bench
        .cmd("inspect web.yaml")
        .expect(0, &["! grants rights that are unknown"]);
    bench
        .cmd("inspect web.yaml --live -o json")
        .expect(0, &["grants delete"]);
}

#[test]
fn preview_starts_with_the_new_powers() {
    let bench = bench();
    let [role, binding] = bench.pod_rights(json!(["get"]));
    bench.install(&[&role, &binding], "--trust").ok();
    let preview = bench
        .install(&[&role, &binding, &bench.mounting("/", "a:1")], "--dry-run")
        .ok()
        .stdout;
    assert!(
        preview.starts_with("new power: ! runs privileged Pods"),
        "{preview}"
    );
    assert!(preview.contains("\npower: grants rights"), "{preview}");
}

#[test]
fn diff_exits_with_one_only_if_something_would_change() {
    let bench = bench();
    let settings = bench.settings("a");
    bench
        .install(&[&settings], "--diff")
        .expect(1, &["+  mode: fast"]);
    bench.install(&[&settings], "").ok();
    bench.install(&[&settings], "--diff").ok();
}

#[test]
fn expected_plan_runs() {
    let bench = bench();
    let settings = bench.settings("a");
    let digest = digest_of(bench.install(&[&settings], "--dry-run"));
    bench
        .install(&[&settings], &format!("--expect {digest}"))
        .expect(0, &["1 created"]);
}

#[test]
fn changed_source_is_not_the_expected_plan() {
    let bench = bench();
    let settings = bench.settings("a");
    let digest = digest_of(bench.install(&[&settings], "--dry-run"));
    let changed = with(&settings, json!({"data": {"mode": "slow"}}));
    bench
        .install(&[&changed], &format!("--expect {digest}"))
        .expect(3, &["not the expected one"]);
    assert_eq!(bench.config_maps(), [""; 0]);
}

#[test]
fn changed_cluster_is_not_the_expected_plan() {
    let bench = bench();
    let settings = bench.settings("a");
    let digest = digest_of(bench.install(&[&settings], "--dry-run"));
    bench.install(&[&bench.settings("since")], "").ok();
    bench
        .install(&[&settings], &format!("--expect {digest}"))
        .expect(3, &["not the expected one"]);
}
