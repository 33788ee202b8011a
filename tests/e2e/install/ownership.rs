//! An install that meets objects of others.

use super::namespace;
use crate::support::*;

#[test]
fn object_of_another_stops_the_install_before_its_first_write() {
    let bench = bench();
    let theirs = bench.settings("theirs");
    bench.kubectl("apply -f object.json", &theirs);
    bench
        .install(&[&bench.settings("new"), &theirs], "--trust")
        .expect(1, &["web.yaml:4", "kubectl-client-side-apply", "--adopt"]);
    assert_eq!(bench.config_maps(), ["theirs"]);
}

#[test]
fn adoption_keeps_the_uid_and_the_pod_template() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    bench.kubectl("apply -f object.json", &web);
    let before = bench.live(&web);
    bench
        .install(&[&web], "--adopt --no-wait")
        .expect(0, &["1 adopted"]);
    let after = bench.live(&web);
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["spec"], before["spec"]);
}

#[test]
fn preview_of_an_adoption_keeps_the_servers_defaults() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    let paused = with(&web, json!({"spec": {"paused": true}}));
    bench.kubectl("apply -f object.json", &paused);
    let preview = bench.install(&[&web], "--adopt --diff").expect(1, &[]);
    let spec = preview
        .stdout
        .split_once(" spec:")
        .map_or(&*preview.stdout, |(_, it)| it);
    let removed: Vec<_> = spec
        .lines()
        .filter(|line| line.starts_with("-  "))
        .collect();
    assert_eq!(removed, ["-  paused: true"], "{}", preview.stdout);
}

#[test]
fn key_that_an_adopted_secret_loses_is_removed() {
    let bench = bench();
    let secret = bench.object(
        "v1",
        "Secret",
        "db",
        json!({"stringData": {"a": "1", "b": "2"}}),
    );
    bench.kubectl("apply -f object.json", &secret);
    bench.install(&[&secret], "--adopt").ok();
    bench
        .install(&[&with(&secret, json!({"stringData": {"b": null}}))], "")
        .ok();
    assert_eq!(bench.live(&secret)["data"], json!({"a": base64("1")}));
}

#[test]
fn adoption_that_is_refused_takes_no_fields() {
    let bench = bench();
    let job = bench.workload("Job", "migrate", "migrate:1");
    bench.kubectl("apply -f object.json", &job);
    let changed = bench.workload("Job", "migrate", "migrate:2");
    bench
        .install(&[&changed], "--adopt")
        .expect(1, &["cannot be changed in place"]);
    assert!(!bench.live(&job).to_string().contains("kubehost"));
}

#[test]
fn member_of_another_release_is_never_adopted() {
    let bench = bench();
    let settings = bench.settings("a");
    bench.install(&[&settings], "").ok();
    bench
        .cmd("install other web.yaml --adopt --trust")
        .expect(1, &["member of the release", "/web"]);
}

#[test]
fn existing_namespace_is_shared_and_never_written() {
    let bench = bench();
    let own = namespace(&bench.ns, json!({"team": "a"}));
    let before = bench.live(&own);
    bench
        .install(&[&own, &bench.settings("a")], "--adopt")
        .expect(0, &["1 shared", "without the labels team=a"]);
    assert_eq!(bench.live(&own), before);
}

#[test]
fn definition_is_shared_only_if_it_is_the_same() {
    let bench = bench();
    bench.api.apply(&bench.definition(&["size"]));
    bench
        .install(&[&bench.definition(&["size"])], "")
        .expect(0, &["1 shared"]);
    bench
        .install(&[&bench.definition(&["size", "colour"])], "--trust")
        .expect(1, &["exists", "--adopt"]);
}

#[test]
fn another_package_is_a_takeover_before_any_read() {
    let bench = bench();
    let calls = |package| {
        json!([
            ["open", package],
            ["lookup", "Secret", "db"],
            ["propose", [bench.secret("db", "x")]],
            ["apply", [0]]
        ])
    };
    bench.propose(calls("postgres"), "").ok();
    bench
        .cmd("list")
        .expect(0, &["proposer (postgres)", "1.2.3"]);
    bench
        .propose(calls("other"), "--audit-log audit")
        .expect(3, &["belongs to postgres"]);
    assert!(!bench.files.read("audit").contains(r#""name":"db""#));
}
