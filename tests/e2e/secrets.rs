//! The secret interface, and every way round it.

use crate::support::*;

fn search(text: &str) -> Value {
    json!(["search-memory", text.chars().rev().collect::<String>()])
}

#[test]
fn without_reveal_no_data_reaches_the_guest_or_any_output() {
    let bench = bench();
    let mut stored = bench.secret("stored", CANARY);
    stored["metadata"]["annotations"] =
        json!({"kubectl.kubernetes.io/last-applied-configuration": stored.to_string()});
    stored["metadata"]["finalizers"] = json!(["test.dev/hold"]);
    let target = at(&bench.api.apply(&stored));
    let named = |name: &str| json!({"metadata": {"name": name}});
    let typed = |name: &str, kind: &str| {
        json!({
            "metadata": {"name": name},
            "type": format!("kubernetes.io/{kind}"),
        })
    };
    let calls = json!([
        ["secret.from-key", null, "stored", "key"],
        ["secret.from-input", "/token"],
        ["secret.metadata", null, "stored"],
        ["secret.wait", null, "stored", {"key": "key"}],
        ["secret.create", named("stored"), {"key": 1}],
        ["secret.apply", named("stored"), {"other": 1}],
        ["secret.create", named("copy"), {"key": 0}],
        ["secret.delete", null, "stored"],
        // From here on each must fail.
        ["secret.reveal", 0],
        ["secret.reveal", 1],
        ["kube.get", target],
        ["kube.list", target],
        ["kube.patch", target, {}],
        ["kube.delete", target],
        ["kube.owns", target],
        ["kube.apply", bench.secret("stored", "")],
        ["kube.apply-all", [bench.secret("stored", "")]],
        ["kube.get", ["v1", "secret", null, "stored"]],
        ["wait.exists", target],
        ["wait.field", target, "/data/key", "guess"],
        ["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "Secret"}]],
        ["secret.apply", {"metadata": {"name": "stored", "labels": {"a": 1}}}, {"key": 0}],
        ["secret.create", typed("echo", "dockerconfigjson"), {".dockerconfigjson": 0}],
        ["secret.create", typed("token", "service-account-token"), {}],
        ["secret.apply", {"metadata": {"name": "a"}, "stringData": {}}, {}],
        search(CANARY),
        search(&base64(CANARY)),
    ]);
    let run = format!(
        "run probe.wasm --trust -o json -vv --audit-log audit --record case \
         --secret token=env:TOKEN -f {}",
        script(&bench, calls, false)
    );
    let finished = Bench {
        host: bench.env("TOKEN", CANARY),
        ..bench.clone()
    }
    .cmd(&run);
    assert_no_canary(&format!(
        "{finished:?}{}{}",
        bench.files.read("audit"),
        bench.files.read("case")
    ));
    assert!(
        !finished.stdout.contains("[redacted]"),
        "only the second defence caught it"
    );
    let results = finished.json().as_array().unwrap().clone();
    assert!(
        results[..8].iter().all(|result| result.get("ok").is_some())
            && results[8..25]
                .iter()
                .all(|result| result.get("error").is_some()),
        "{results:#?}"
    );
    // A call that is malformed, or that names a missing object, would fail without any guard.
    for result in &results[8..21] {
        assert_eq!(result["error"], "Denied", "{result}");
    }
    assert_eq!(results[25..], [json!({"ok": false}), json!({"ok": false})]);
    assert_eq!(
        bench.api.get(&bench.path("secrets/copy"))["data"],
        stored["data"]
    );
}

#[test]
fn with_reveal_the_guest_gets_the_bytes() {
    let bench = bench();
    bench.api.apply(&bench.secret("copy", CANARY));
    bench.permit(json!({
        "secret": [
            {"verbs": ["use", "reveal"], "names": ["copy"]},
            {"verbs": ["reveal"], "inputs": ["/token"]},
        ],
    }));
    let calls = json!([
        ["secret.from-key", null, "copy", "key"],
        ["secret.reveal", 0],
        search(CANARY),
        ["secret.from-input", "/token"],
        ["secret.reveal", 1]
    ]);
    let results = bench.results(calls, "--set token=ab");
    assert_eq!(
        [1, 2, 4].map(|index| &results[index]["ok"]),
        [&json!(CANARY.as_bytes()), &json!(true), &json!(b"ab")]
    );
}

/// Runs the example with its least rights. Gives where it ran, its target, and its command.
fn with_credentials() -> (Bench, Bench, String) {
    let source = bench();
    let target = bench();
    let config = json!({"auths": {"registry.example": {"auth": CANARY}}});
    let data = json!({".dockerconfigjson": base64(&config.to_string())});
    source
        .api
        .apply(&source.object("v1", "Secret", "pull-secret", json!({"data": data})));
    let input = format!("{} --set target={}", test_guest("credentials"), target.ns);
    let run = format!(
        "run {input} --trust -o json {}",
        source.least_rights(&input)
    );
    assert_eq!(source.cmd(&run).json(), json!({"passwordIsNew": true}));
    (source, target, run)
}

#[test]
fn the_example_copies_a_pull_secret() {
    let (source, target, _) = with_credentials();
    let data = |bench: &Bench| bench.api.get(&bench.path("secrets/pull-secret"))["data"].take();
    assert_eq!(data(&target), data(&source));
}

#[test]
fn the_example_keeps_its_password() {
    let (source, target, run) = with_credentials();
    let first = target.api.list(&target.path("secrets"));
    assert_eq!(first[0]["data"]["password"].as_str().unwrap().len(), 44);
    assert_eq!(
        source.cmd(&format!("{run} --prune")).json(),
        json!({"passwordIsNew": false})
    );
    assert_eq!(target.api.list(&target.path("secrets")), first);
}

#[test]
fn an_uninstall_removes_secrets_in_another_namespace() {
    let (source, target, _) = with_credentials();
    source.cmd("uninstall credentials --yes").ok();
    assert!(target.api.list(&target.path("secrets")).is_empty());
}

/// Writes a generated value and the input `token` into a Secret of each name.
fn write_secrets(bench: &Bench, names: &[&str], flags: &str) -> Finished {
    let mut calls = vec![
        json!(["secret.generate"]),
        json!(["secret.from-input", "/token"]),
    ];
    for name in names {
        calls.push(
            json!(["secret.apply", {"metadata": {"name": name}}, {"generated": 0, "given": 1}]),
        );
    }
    bench.probe(calls.into(), flags)
}

fn with_first_secret() -> Bench {
    let bench = bench();
    write_secrets(&bench, &["first"], &format!("--set token={CANARY}")).ok();
    bench
}

#[test]
fn a_release_record_holds_no_secret_input() {
    let bench = with_first_secret();
    let record = bench
        .api
        .get(&bench.path("configmaps/kubehost.release.probe"));
    assert_no_canary(record["data"]["release.json"].as_str().unwrap());
}

#[test]
fn an_unchanged_input_cannot_fill_a_new_secret() {
    write_secrets(&with_first_secret(), &["first", "second"], "--reuse-input")
        .expect(1, &["input token is marked as unchanged"]);
}

#[test]
fn a_kept_value_is_what_a_second_secret_gets() {
    let bench = with_first_secret();
    let data = |name: &str| bench.api.get(&bench.path(&format!("secrets/{name}")))["data"].take();
    let first = data("first");
    write_secrets(
        &bench,
        &["first", "second"],
        &format!("--set token={CANARY}"),
    )
    .ok();
    assert_eq!([&data("first"), &data("second")], [&first, &first]);
}
