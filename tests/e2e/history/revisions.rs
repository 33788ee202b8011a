//! Which runs are revisions, and what is shown of them.

use crate::support::*;

#[test]
fn each_change_is_a_revision() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench.install_version("2", "").ok();
    bench.install(&[&bench.invalid()], "").expect(1, &[]);
    assert_eq!(
        bench.revisions("web"),
        ["1 succeeded", "2 succeeded", "3 failed"]
    );
    bench.cmd("history web").expect(0, &["manifests", "99999"]);
}

#[test]
fn run_that_changes_nothing_adds_no_revision() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench.install_version("1", "").ok();
    bench
        .files
        .write("renamed.yaml", bench.files.read("web.yaml"));
    bench.cmd("install web renamed.yaml --no-wait").ok();
    assert_eq!(bench.revisions("web"), ["1 succeeded"]);
}

#[test]
fn run_that_changes_nothing_does_not_write_the_history() {
    let bench = bench();
    bench.install_version("1", "").ok();
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    bench.through(&proxy).install_version("1", "").ok();
    let mut requests = proxy.requests();
    requests.retain(|line| line.contains("/kubehost.revision."));
    assert!(
        requests.len() == 1 && requests[0].starts_with("GET"),
        "{requests:?}"
    );
}

#[test]
fn refused_run_adds_no_revision() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench
        .install(&[&bench.mounting("/", "agent:1")], "")
        .expect(3, &[]);
    assert_eq!(bench.revisions("web"), ["1 succeeded"]);
}

#[test]
fn refused_run_leaves_the_release_healthy() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench
        .install(&[&bench.mounting("/", "agent:1")], "")
        .expect(3, &[]);
    bench.cmd("status web --check").ok();
}

#[test]
fn same_failure_again_adds_no_revision() {
    let bench = bench();
    bench.install_version("1", "").ok();
    for _ in 0..2 {
        bench.install(&[&bench.invalid()], "").expect(1, &[]);
    }
    assert_eq!(bench.revisions("web"), ["1 succeeded", "2 failed"]);
}

#[test]
fn mending_drift_is_a_revision() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench.api.delete(&path_of(&bench.settings("a")));
    bench.install_version("1", "").ok();
    assert_eq!(bench.revisions("web"), ["1 succeeded", "2 succeeded"]);
}

#[test]
fn task_that_proposes_nothing_has_revisions_too() {
    let bench = bench();
    for names in [&["a"][..], &["a"], &["a", "b"]] {
        bench.probe(bench.applies(names), "").ok();
    }
    assert_eq!(bench.revisions("probe"), ["1 succeeded", "2 succeeded"]);
    let objects = bench.cmd("get probe objects -o json").json();
    assert_eq!(objects[1]["metadata"]["name"], "b");
}

#[test]
fn revision_and_audit_log_name_the_user_and_the_cluster() {
    let bench = bench();
    let flags = "--as maker --as-group system:masters --audit-log audit.jsonl";
    bench.install_version("1", flags).ok();
    let mut entries = vec![bench.cmd("history web -o json").json()[0].clone()];
    let log = bench.files.read("audit.jsonl");
    entries.extend(
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert!(entries.len() > 5);
    for entry in entries {
        assert_eq!(entry["user"], "maker", "{entry}");
        assert!(
            entry["cluster"].as_str().unwrap().contains("127.0.0.1"),
            "{entry}"
        );
    }
}

#[test]
fn old_revisions_go_but_never_the_last_success() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench.install_version("2", "").ok();
    for version in ["3", "4", "5"] {
        let changed = bench.config_map("a", json!({"version": version}));
        bench
            .install(&[&changed, &bench.invalid()], "--history-max 3")
            .expect(1, &[]);
    }
    assert_eq!(
        bench.revisions("web"),
        ["2 succeeded", "4 failed", "5 failed"]
    );
}

#[test]
fn secrets_of_dropped_revisions_are_deleted() {
    let bench = bench();
    for seed in 0..3 {
        let objects = bench.bulk(64, seed);
        bench
            .install(&Vec::from_iter(&objects), "--history-max 1")
            .ok();
    }
    assert_eq!(bench.revision_secrets().len(), 2);
}

#[test]
fn uninstall_leaves_no_revision() {
    let bench = bench();
    for seed in 0..2 {
        bench
            .install(&Vec::from_iter(&bench.bulk(64, seed)), "")
            .ok();
    }
    assert_eq!(bench.revision_secrets().len(), 3);
    bench.cmd("uninstall web --yes").ok();
    assert_eq!(bench.revision_secrets(), [""; 0]);
}

#[test]
fn same_source_and_input_keep_what_was_generated() {
    let bench = bench();
    let generate = |calls: Value| {
        let revision = bench.propose(calls, "").json()[0].clone();
        (
            revision,
            bench.live(&bench.secret("key", ""))["data"].clone(),
        )
    };
    let first = generate(json!([["generate", "key"]]));
    assert_eq!(generate(json!([["generate", "key"]])), first);
    bench
        .propose(json!([["generate", "key"]]), "--dry-run")
        .expect(0, &["would leave alone"]);
    let (revision, data) = generate(json!([["generate", "key"], ["served", "v1"]]));
    assert_eq!(revision, 2);
    assert_ne!(data["key"], first.1["key"]);
}

#[test]
fn input_of_a_task_that_proposes_can_be_reused() {
    let bench = bench();
    bench.propose(json!([["generate", "key"]]), "").ok();
    let again = format!(
        "run {} --name web --reuse-input -o json",
        test_guest("proposer")
    );
    assert_eq!(bench.cmd(&again).json(), json!([1]));
}

#[test]
fn get_compares_two_revisions() {
    let bench = bench();
    bench.install_version("old", "").ok();
    bench.install_version("new", "").ok();
    bench
        .cmd("get web objects --against 1")
        .expect(0, &["-  version: old", "+  version: new"]);
    bench
        .cmd("get web objects --revision 1")
        .expect(0, &["version: old"]);
}

#[test]
fn get_shows_the_powers_that_a_revision_had() {
    let bench = bench();
    bench
        .install(
            &[&bench.mounting("/var/log", "agent:1")],
            "--trust --no-wait",
        )
        .ok();
    bench.install_version("2", "").ok();
    bench
        .cmd("get web powers --revision 1")
        .expect(0, &["privileged Pods"]);
    assert_eq!(bench.cmd("get web powers -o json").json(), json!([]));
}

#[test]
fn unknown_revision_is_named_with_those_that_exist() {
    let bench = bench();
    bench.install_version("1", "").ok();
    bench
        .cmd("get web input --revision 7")
        .expect(2, &["no revision 7", "it has 1"]);
    bench
        .cmd("history other")
        .expect(2, &["no release \"other\""]);
}
