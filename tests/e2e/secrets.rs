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
        ["kube.apply", named("stored")],
        ["kube.apply-all", [bench.secret("stored", "")]],
        ["kube.get", ["v1", "secret", null, "stored"]],
        ["wait.exists", target],
        ["wait.field", target, "/data/key", "guess"],
        ["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "Secret"}]],
        ["secret.apply", {"metadata": {"name": "stored", "labels": {"a": 1}}}, {"key": 0}],
        ["secret.create", {"metadata": {"name": "echo"}, "type": "kubernetes.io/dockerconfigjson"}, {".dockerconfigjson": 0}],
        ["secret.create", {"metadata": {"name": "token"}, "type": "kubernetes.io/service-account-token"}, {}],
        ["secret.apply", {"metadata": {"name": "a"}, "stringData": {}}, {}],
        search(CANARY),
        search(&base64(CANARY)),
    ]);
    let run = format!(
        "run probe.wasm --trust -o json -vv --audit-log audit --record case --secret token=env:TOKEN -f {}",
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
    assert_eq!(results[25..], [json!({"ok": false}), json!({"ok": false})]);
    assert_eq!(
        bench.api.get(&bench.path("secrets/copy"))["data"],
        stored["data"]
    );

    bench.permit(json!({"secret": [{"verbs": ["use", "reveal"], "names": ["copy"]}, {"verbs": ["reveal"], "inputs": ["/token"]}]}));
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

#[test]
fn the_example_keeps_its_password_and_copies_a_pull_secret_unseen() {
    let (bench, target) = (bench(), bench());
    let mut pull = bench.secret("pull-secret", "");
    pull["data"] = json!({".dockerconfigjson": base64(&json!({"auths": {"registry.example": {"auth": CANARY}}}).to_string())});
    bench.api.apply(&pull);
    let input = format!("{} --set target={}", test_guest("credentials"), target.ns);
    let run = format!("run {input} --trust -o json {}", bench.least_rights(&input));
    assert_eq!(bench.cmd(&run).json(), json!({"passwordIsNew": true}));
    let first = bench.api.list(&target.path("secrets"));
    assert_eq!(
        (
            first[0]["data"]["password"].as_str().unwrap().len(),
            &first[1]["data"]
        ),
        (44, &pull["data"])
    );
    assert_eq!(
        bench.cmd(&format!("{run} --prune")).json(),
        json!({"passwordIsNew": false})
    );
    assert_eq!(bench.api.list(&target.path("secrets")), first);
    bench.cmd("uninstall credentials --yes").ok();
    assert!(bench.api.list(&target.path("secrets")).is_empty());
}

#[test]
fn a_kept_value_is_what_a_second_secret_gets_and_an_unchanged_input_stays() {
    let bench = bench();
    let write = |name: &str| json!(["secret.apply", {"metadata": {"name": name}}, {"generated": 0, "given": 1}]);
    let (generate, given) = (
        json!(["secret.generate"]),
        json!(["secret.from-input", "/token"]),
    );
    bench
        .probe(
            json!([generate, given, write("first")]),
            &format!("--set token={CANARY}"),
        )
        .ok();
    let first = bench.api.get(&bench.path("secrets/first"))["data"].take();
    assert_no_canary(
        &bench
            .api
            .get(&bench.path("configmaps/kubehost.release.probe"))
            .to_string(),
    );
    bench
        .probe(
            json!([generate, given, write("first"), write("second")]),
            "--reuse-input",
        )
        .expect(1, &["input token is marked as unchanged"]);
    bench
        .probe(
            json!([generate, given, write("first"), write("second")]),
            &format!("--set token={CANARY}"),
        )
        .ok();
    assert!(
        bench
            .api
            .list(&bench.path("secrets"))
            .iter()
            .all(|secret| secret["data"] == first)
    );
}
