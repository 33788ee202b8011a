//! A guest that proposes one thing and does another.

use super::namespace;
use crate::support::*;

/// Makes each call after the proposal, and checks that all are denied and that no write is sent.
#[track_caller]
fn assert_denied(bench: &Bench, proposal: Value, calls: &[Value]) {
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    let script = Value::from_iter([&[proposal], calls].concat());
    let results = bench.through(&proxy).propose(script, "--trust").json();
    assert!(results[0].is_number(), "{results}");
    for (call, result) in calls.iter().zip(&results.as_array().unwrap()[1..]) {
        assert_eq!(result["error"], "Denied", "{call}");
    }
    let is_bookkeeping = |request: &str| {
        ["kubehost.", "/leases", "selfsubject"]
            .iter()
            .any(|part| request.contains(part))
    };
    let mut writes = proxy.requests();
    writes.retain(|request| !request.starts_with("GET") && !is_bookkeeping(request));
    assert_eq!(writes, [""; 0]);
}

#[test]
fn only_the_proposed_content_is_written() {
    let bench = bench();
    let proposed = bench.settings("a");
    let other_content = with(&proposed, json!({"data": {"mode": "slow"}}));
    let calls = [
        json!(["kube.apply", other_content]),
        json!([
            "kube.apply",
            with(&proposed, json!({"metadata": {"labels": {"a": "b"}}}))
        ]),
        json!(["kube.apply", bench.settings("other")]),
        json!([
            "kube.apply",
            with(&proposed, json!({"metadata": {"namespace": "default"}}))
        ]),
        json!(["kube.apply-all", [proposed, bench.settings("other")]]),
        json!(["kube.create", other_content]),
        json!(["kube.patch", proposed]),
        json!(["kube.get", bench.settings("other")]),
    ];
    assert_denied(&bench, json!(["propose", [proposed]]), &calls);
}

#[test]
fn proposed_object_may_be_applied_read_and_deleted_by_kube_calls() {
    let bench = bench();
    let proposed = with(
        &bench.settings("a"),
        json!({"metadata": {"namespace": null}}),
    );
    let calls = json!([
        ["propose", [proposed]],
        ["kube.apply", proposed],
        ["kube.get", proposed],
        ["kube.delete", proposed]
    ]);
    assert_eq!(
        bench.propose(calls, "").json(),
        json!([1, null, true, true])
    );
}

#[test]
fn proposed_secret_stays_closed_to_kube_calls() {
    let bench = bench();
    let secret = bench.secret("db", "x");
    let calls = [json!(["kube.apply", secret]), json!(["kube.get", secret])];
    assert_denied(&bench, json!(["propose", [secret]]), &calls);
}

#[test]
fn shared_object_is_neither_written_nor_deleted() {
    let bench = bench();
    let own = namespace(&bench.ns, json!({"team": "a"}));
    let calls = [
        json!(["kube.apply", own]),
        json!(["kube.delete", own]),
        json!(["remove", [0]]),
    ];
    assert_denied(&bench, json!(["propose", [own]]), &calls);
}

#[test]
fn kind_that_an_uninstall_spares_is_not_deleted() {
    let bench = bench();
    let definition = bench.definition(&["size"]);
    bench
        .propose(
            json!([["propose", [definition]], ["apply", [0]]]),
            "--trust",
        )
        .ok();
    let calls = [json!(["kube.delete", definition]), json!(["remove", [0]])];
    assert_denied(&bench, json!(["propose", [definition]]), &calls);
}

#[test]
fn binding_cannot_come_before_the_role_that_it_was_judged_by() {
    let bench = bench();
    let [wide, _] = bench.pod_rights(json!(["*"]));
    bench
        .propose(json!([["propose", [wide]], ["apply", [0]]]), "--trust")
        .ok();
    let [narrow, binding] = bench.pod_rights(json!(["get"]));
    let calls = [json!(["apply", [1]]), json!(["kube.apply", binding])];
    assert_denied(&bench, json!(["propose", [narrow, binding]]), &calls);
}

#[test]
fn nothing_of_plan_works_without_its_rule() {
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    pack(&bench, "proposer", "bare.wasm", everything());
    let calls = json!([
        ["open", "a"],
        ["served", "v1"],
        ["lookup", "Secret", "a"],
        ["propose", []],
        ["apply", []],
        ["settle", []],
        ["remove", [0]]
    ]);
    bench
        .files
        .write("calls.json", json!({"calls": calls}).to_string());
    let results = bench
        .through(&proxy)
        .cmd("run bare.wasm --trust -f calls.json -o json")
        .json();
    assert_eq!(results, json!(vec![json!({"error": "Denied"}); 7]));
    assert_eq!(proxy.requests(), [""; 0]);
}

#[test]
fn served_lists_versions_and_kinds() {
    let names = ["v1", "apps/v1/Deployment", "test.dev/v1/Widget", "apps/v2"];
    let results = bench()
        .propose(names.map(|name| json!(["served", name])).into(), "")
        .json();
    assert_eq!(results, json!([true, true, true, false]));
}

#[test]
fn hook_is_never_pruned() {
    let bench = bench();
    let [member, hook] = ["member", "hook"].map(|name| bench.settings(name));
    bench
        .propose(
            json!([["propose", [member], [hook]], ["apply", [0, 1]]]),
            "",
        )
        .ok();
    bench
        .propose(json!([["propose", [member]], ["apply", [0]]]), "--prune")
        .ok();
    assert!(bench.live(&hook).is_object());
}

#[test]
fn hook_of_an_earlier_run_may_be_removed() {
    let bench = bench();
    let calls = json!([
        ["propose", [], [bench.secret("hook", "x")]],
        ["remove", [0]],
        ["apply", [0]]
    ]);
    assert_eq!(bench.propose(calls.clone(), "").json()[1], false);
    assert_eq!(bench.propose(calls, "").json()[1], true);
}

#[test]
fn hook_with_a_generated_name_is_created_once() {
    let bench = bench_with_workloads();
    let job = bench.workload("Job", "a", "migrate:1");
    let job = with(
        &job,
        json!({"metadata": {"name": null, "generateName": "migrate-"}}),
    );
    let calls = json!([
        ["propose", [], [job]],
        ["apply", [0]],
        ["settle", [0]],
        ["apply", [0]],
        ["remove", [0]]
    ]);
    let results = bench.propose(calls, "").json();
    assert!(results[1][0].as_str().unwrap().starts_with("migrate-"));
    assert_eq!(
        results.as_array().unwrap()[2..],
        [json!(null), json!({"error": "InvalidCall"}), json!(true)]
    );
}
