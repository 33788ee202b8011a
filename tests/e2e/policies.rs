//! Consent, policies, inspection and the audit log.

use crate::{
    cli::on_terminal,
    permissions::{refused, rule},
    support::*,
};

/// Gives the probe these permissions, and a command that runs it without `--trust`.
fn stranger(bench: &Bench, permissions: Value) -> String {
    bench.permit(permissions);
    format!(
        "run probe.wasm -f {}",
        script(bench, bench.applies(&["a"]), true)
    )
}

fn harmless() -> Value {
    let here = json!(["${namespace}"]);
    json!({
        "kube": [rule(&["*"], "ConfigMap", json!({"namespaces": here}))],
        "secret": [{"verbs": ["create"], "namespaces": here}],
    })
}

fn risky() -> Value {
    json!({
        "kube": [harmless()["kube"][0], rule(&["apply"], "Deployment", json!({"group": "apps"}))],
    })
}

#[test]
fn a_stranger_that_runs_pods_needs_consent() {
    let bench = bench();
    let texts = [
        "needs your consent",
        "! runs Pods",
        "--trust",
        "kind: Deployment",
    ];
    bench.cmd(&stranger(&bench, risky())).expect(3, &texts);
}

#[test]
fn consent_is_asked_on_a_terminal() {
    let bench = bench();
    let run = stranger(&bench, risky());
    on_terminal(&bench, &run, "n\n").expect(3, &["Run it? [y/N]"]);
    assert!(bench.config_maps().is_empty());
    on_terminal(&bench, &run, "y\n").ok();
}

#[test]
fn a_printed_policy_is_consent_for_that_build_alone() {
    let bench = bench();
    let run = stranger(&bench, risky());
    bench.files.write(
        "exact.yaml",
        bench.run("inspect probe.wasm -o policy").ok().stdout,
    );
    bench.cmd(&format!("{run} --policy exact.yaml")).ok();
    bench.permit(harmless());
    bench
        .cmd(&format!("{run} --policy exact.yaml --trust"))
        .expect(3, &["does not list this build"]);
}

#[test]
fn a_harmless_stranger_runs_unasked_outside_system_namespaces() {
    let bench = bench();
    let run = stranger(&bench, harmless());
    bench.cmd(&run).ok();
    bench
        .run(&format!("{run} -n kube-system"))
        .expect(3, &["needs your consent"]);
}

#[test]
fn an_altered_bundled_plugin_is_a_stranger() {
    let bench = bench();
    let mut altered = std::fs::read(format!("{ROOT}/guests/servicemesh.wasm")).unwrap();
    altered.extend(b"\0\x02\x01x");
    bench.files.write("servicemesh.wasm", altered);
    bench
        .cmd("run servicemesh.wasm")
        .expect(3, &["needs your consent", "installs operators"]);
}

#[test]
fn a_plugin_that_asks_for_more_than_the_policy_is_refused() {
    let bench = bench();
    let policy = format!("--policy {}", example("policies/own-namespace.yaml"));
    bench
        .cmd(&format!("run probe.wasm {policy}"))
        .expect(3, &["asks for more than the policy allows"]);
    bench.files.write("empty.yaml", "formatVersion: 1");
    bench
        .cmd("run servicemesh --policy empty.yaml")
        .expect(3, &["add this to the policy", "kind: IstioCNI"]);
}

#[test]
fn trust_does_not_lift_a_policy() {
    let bench = bench();
    let policy = format!("--policy {}", example("policies/own-namespace.yaml"));
    bench.probe(bench.applies(&["a"]), &policy).ok();
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "r"},
    });
    refused(
        &bench,
        json!([
            ["kube.apply", role],
            [
                "kube.get",
                ["v1", "ConfigMap", format!("{}-other", bench.ns), "a"]
            ]
        ]),
        &policy,
    );
}

#[test]
fn a_flag_does_not_raise_a_policys_limit() {
    let bench = bench();
    let policy = format!("--policy {}", example("policies/own-namespace.yaml"));
    bench
        .probe(
            json!([["eat-memory"]]),
            &format!("{policy} --limit memory=1Gi"),
        )
        .expect(4, &["memory limit of 128Mi", "the policy sets it"]);
}

#[test]
fn a_policy_bounds_an_uninstall() {
    let bench = bench();
    bench.probe(bench.applies(&["a"]), "").ok();
    bench.files.write("empty.yaml", "formatVersion: 1");
    bench
        .cmd("uninstall probe --yes --policy empty.yaml")
        .expect(3, &["may not delete ConfigMap", "nothing was deleted"]);
}

#[test]
fn inspect_describes_a_plugin_without_compiling_it() {
    let host = offline();
    let host = host.env("KUBEHOST_CACHE_DIR", &host.files.path("cache"));
    host.run("inspect hypervisor-sync").expect(
        0,
        &[
            "digest: sha256:",
            "controller",
            "default \"\"",
            "get, watch Node",
            "field manager \"hypervisor\"",
            "! ",
        ],
    );
    assert!(!host.files.exists("cache"));
}

#[test]
fn inspect_gives_its_facts_as_json() {
    let host = offline();
    let facts = host.run("inspect fulfillment -o json").json();
    assert_eq!(
        (
            &facts["world"],
            &facts["bundled"],
            &facts["statements"][1]["risks"]
        ),
        (&json!("task"), &json!(true), &json!([]))
    );
}

#[test]
fn roles_need_the_input_that_they_depend_on() {
    let host = offline();
    host.run("inspect fulfillment -o rbac")
        .expect(2, &["input id is required"]);
}

#[test]
fn the_audit_log_has_one_unforgeable_line_a_call() {
    let bench = bench();
    bench.results(
        json!([
            bench.applies(&["a"])[0],
            ["kube.get", ["v1", "Pod", null, "x\"}\n{\"forged\":1"]]
        ]),
        "--audit-log audit",
    );
    let lines: Vec<Value> = bench
        .files
        .read("audit")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let digest = bench.run("inspect probe.wasm -o json").json()["digest"].take();
    assert!(
        lines
            .iter()
            .all(|line| line["digest"] == digest && line["durationMs"].is_number())
    );
    let told = |line: &Value| {
        [
            &line["actor"],
            &line["verb"],
            &line["object"]["kind"],
            &line["outcome"],
        ]
        .map(|part| part.as_str().unwrap())
        .join(" ")
    };
    let mut calls: Vec<_> = lines.iter().map(told).collect();
    // The record and the history are read at once.
    calls[2..4].sort();
    assert_eq!(
        calls,
        [
            "host review SelfSubjectReview ok",
            "host apply Lease ok",
            "host get ConfigMap failed",
            "host get Secret failed",
            "host apply ConfigMap ok",
            "plugin apply ConfigMap ok",
            "plugin get Pod denied",
            "host apply Secret ok",
            "host apply ConfigMap ok",
            "host delete Lease ok",
        ]
    );
}

#[test]
fn a_run_that_cannot_be_audited_writes_nothing() {
    let bench = bench();
    bench
        .probe(bench.applies(&["b"]), "--audit-log /dev/full --name other")
        .expect(1, &["cannot write the audit log"]);
    bench
        .probe(bench.applies(&["b"]), "--audit-log no/such/folder")
        .expect(2, &["cannot open the audit log"]);
    assert_eq!(bench.config_maps(), [""; 0]);
}

#[test]
fn a_deny_rule_holds_against_indirect_ways() {
    let bench = bench();
    let write = |name: &str| json!(["secret.apply", {"metadata": {"name": name}}, {"key": 0}]);
    bench
        .probe(
            json!([
                bench.applies(&["member"])[0],
                ["secret.generate"],
                write("kept")
            ]),
            "",
        )
        .ok();
    let deny = json!({
        "kube": [
            {"verbs": ["delete"], "kind": "ConfigMap"},
            {"verbs": ["get"], "kind": "Namespace", "namespaces": ["kube-system"]},
        ],
        "secret": [{"verbs": ["use"]}],
    });
    bench.files.write(
        "policy.json",
        json!({"formatVersion": 1, "allow": everything(), "deny": deny}).to_string(),
    );
    let mut orphaned = bench.config_map("member", json!({}));
    orphaned["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "1"}]);
    let calls = json!([
        ["kube.apply", orphaned],
        ["kube.list", ["v1", "Namespace"]],
        ["secret.generate"],
        write("kept"),
        write("copy")
    ]);
    let results = bench.results(calls, "--policy policy.json");
    assert_eq!(
        [0, 1, 4].map(|index| &results[index]["error"]),
        ["Denied", "Denied", "InvalidCall"]
    );
}
