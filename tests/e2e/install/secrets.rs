//! A Secret's value stays in the Secret.

use crate::support::*;

fn secret(bench: &Bench, value: &str) -> Value {
    bench.object(
        "v1",
        "Secret",
        "db",
        json!({"stringData": {"password": value, "pin": "q7Z"}}),
    )
}

#[test]
fn value_is_in_no_output_record_log_or_recording() {
    let bench = bench();
    let mut seen = String::new();
    for (value, flags) in [
        ("a", "--diff"),
        ("a", "-v"),
        ("b", "--diff -o json"),
        ("b", "-v -o json"),
    ] {
        let flags = format!("{flags} --audit-log audit --record case.yaml");
        let run = bench.install(&[&secret(&bench, &format!("{CANARY}{value}"))], &flags);
        assert!(run.code < 2, "{}", run.stderr);
        seen += &[run.stdout, run.stderr, bench.files.read("case.yaml")].concat();
    }
    seen += &bench.cmd("status web -o json").ok().stdout;
    seen += &bench.cmd("inspect web.yaml -o json").ok().stdout;
    seen += &bench.files.read("audit");
    seen += &json!(bench.api.list(&bench.path("configmaps"))).to_string();
    assert_no_canary(&seen);
    assert!(
        !seen.contains("q7Z") && !seen.contains(&base64("q7Z")),
        "{seen}"
    );
}

#[test]
fn input_of_a_task_that_proposes_is_not_in_its_record() {
    let bench = bench();
    bench
        .propose(
            json!([["propose", [secret(&bench, CANARY)]], ["apply", [0]]]),
            "",
        )
        .ok();
    let records = json!(bench.api.list(&bench.path("configmaps"))).to_string();
    assert!(
        records.contains("succeeded") && !records.contains("q7Z"),
        "{records}"
    );
}

#[test]
fn recording_is_replayed_with_the_files_that_it_names() {
    let bench = bench();
    std::fs::create_dir(bench.files.path("tests")).unwrap();
    bench
        .install(
            &[&secret(&bench, CANARY), &bench.settings("a")],
            "--record tests/case.yaml",
        )
        .ok();
    bench
        .run("test --plugin manifests")
        .expect(0, &["1 passed"]);
    bench
        .files
        .write("web.yaml", bench.settings("other").to_string());
    bench
        .run("test --plugin manifests")
        .expect(1, &["differs from the recording"]);
}

#[test]
fn case_by_hand_gives_files_and_expects_what_is_proposed() {
    let host = offline();
    host.run(&format!(
        "test {ROOT}/guests/manifests/cases --plugin manifests"
    ))
    .expect(0, &["1 passed"]);
}

#[test]
fn lookup_of_an_own_secret_is_audited_as_reveal() {
    let bench = bench();
    let calls = json!([
        ["lookup", "Secret", "db"],
        ["propose", [secret(&bench, CANARY)]],
        ["apply", [0]]
    ]);
    assert_eq!(bench.propose(calls.clone(), "").json()[0], 0);
    assert_eq!(bench.propose(calls, "--audit-log audit").json()[0], 1);
    assert_eq!(
        bench
            .files
            .read("audit")
            .matches(r#""verb":"reveal""#)
            .count(),
        1
    );
}

#[test]
fn policy_must_allow_the_lookup_of_an_own_secret() {
    let bench = bench();
    bench
        .propose(
            json!([["propose", [secret(&bench, CANARY)]], ["apply", [0]]]),
            "",
        )
        .ok();
    for (verbs, wanted) in [
        (json!(["propose"]), json!({"error": "Denied"})),
        (json!(["propose", "reveal"]), json!(1)),
    ] {
        let policy = json!({"formatVersion": 1, "allow": {"plan": [{"verbs": verbs}]}});
        bench.files.write("policy.json", policy.to_string());
        let results = bench
            .propose(json!([["lookup", "Secret", "db"]]), "--policy policy.json")
            .json();
        assert_eq!(results[0], wanted);
    }
}

#[test]
fn lookup_of_another_secret_needs_leave() {
    let bench = bench();
    bench.api.apply(&bench.secret("theirs", CANARY));
    bench.api.apply(&bench.secret("other", CANARY));
    let calls = json!([["lookup", "Secret", "theirs"], ["lookup", "Secret", null]]);
    let unseen = bench
        .propose(calls.clone(), "--trust")
        .expect(0, &["--allow-lookup Secret/theirs"]);
    assert_eq!(unseen.json(), json!([0, 0]));
    assert_eq!(
        bench.propose(calls, "--allow-lookup secrets/theirs").json(),
        json!([1, 1])
    );
}

#[test]
fn secret_that_a_lookup_missed_is_not_replaced() {
    let bench = bench();
    bench.api.apply(&secret(&bench, CANARY));
    let calls = json!([
        ["lookup", "Secret", "db"],
        ["propose", [secret(&bench, "generated")]]
    ]);
    bench
        .propose(calls, "--adopt --trust")
        .expect(1, &["replace a password", "--allow-lookup Secret/db"]);
}
