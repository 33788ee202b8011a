//! `--dry-run` and `host diff`.

use crate::support::*;

#[test]
fn a_dry_run_lists_every_outcome_reads_its_own_writes_and_writes_nothing() {
    let (bench, proxy) = (bench(), Proxy::start(&SHARED, |_| Fault::None));
    bench
        .probe(bench.applies(&["same", "changed", "stale", "deleted"]), "")
        .ok();
    let before = bench.api.list(&bench.path("configmaps"));
    let (new, crd) = (
        bench.config_map("new", json!({"k": "1"})),
        crds::define("dry.dev/v1", "Gadget", "Cluster", json!({})),
    );
    let calls = json!([
        ["kube.apply", new], ["kube.patch", at(&new), {"data": {"k": "2"}}], ["kube.get", at(&new)],
        ["kube.delete", ["v1", "ConfigMap", null, "deleted"]], ["kube.list", at(&new), {"labelSelector": "applyset.kubernetes.io/part-of"}],
        ["wait.exists", at(&new)], ["wait.condition", at(&new), "Ready", "True"],
        bench.applies(&["same"])[0], ["kube.apply", bench.config_map("changed", json!({"k": "w"}))],
        ["kube.apply-all", [{"apiVersion": "dry.dev/v1", "kind": "Gadget", "metadata": {"name": "g"}}, crd]],
        ["kube.apply", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "far", "namespace": "not-yet"}}],
        ["report.file", "a", "x"],
    ]);
    let plan = bench
        .through(&proxy)
        .probe(calls.clone(), "--dry-run --prune --out-dir out")
        .ok()
        .stdout
        .replace(&format!("{}/", bench.ns), "");
    assert_eq!(
        plan.lines().collect::<Vec<_>>(),
        [
            "would create, not checked by the server: ConfigMap \"new\"",
            "would delete: ConfigMap \"deleted\"",
            "would leave alone: ConfigMap \"same\"",
            "would change: ConfigMap \"changed\"",
            "would create: CustomResourceDefinition \"gadgets.dry.dev\"",
            "would create, not checked by the server: Gadget \"g\"",
            "would create, not checked by the server: ConfigMap \"not-yet/far\"",
            "would prune: ConfigMap \"stale\"",
            "assumed: ConfigMap \"new\" to be Ready",
            "would write the file: a",
        ]
    );
    assert_eq!(bench.api.list(&bench.path("configmaps")), before);
    assert!(
        !proxy.requests().iter().any(|line| line.contains("leases"))
            && !bench.files.exists("out/a")
    );
    let results = bench.results(calls, "--dry-run");
    let listed: Vec<_> = results[4]["ok"]["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| &item["metadata"]["name"])
        .collect();
    assert_eq!(
        (&results[2]["ok"]["data"]["k"], json!(listed)),
        (&json!("2"), json!(["changed", "same", "stale", "new"]))
    );
    bench
        .probe(bench.applies(&["Bad_Name"]), "--dry-run")
        .expect(1, &["is invalid"]);
}

#[test]
fn a_read_only_user_gets_a_local_comparison() {
    let bench = bench();
    bench.probe(bench.applies(&["same", "changed"]), "").ok();
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}]);
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "read", "namespace": bench.ns}, "rules": rules});
    let calls = json!([
        bench.applies(&["same"])[0],
        ["kube.apply", bench.config_map("changed", json!({"k": "w"}))],
        bench.applies(&["new"])[0]
    ]);
    let texts = ["leave alone", "change", "create"]
        .map(|verb| format!("would {verb}, not checked by the server"));
    bench
        .probe(
            calls,
            &format!(
                "--dry-run --as {}",
                bench.api.grant(&bench.ns, "reader", &[role])
            ),
        )
        .expect(0, &texts.each_ref().map(String::as_str));
}

#[test]
fn diff_shows_changes_without_noise_or_secret_values_and_exits_as_kubectl_does() {
    let bench = bench();
    let calls = |value: &str| {
        let secret = json!(["secret.apply", {"metadata": {"name": "s"}}, {"fixed": 0, "given": 1}]);
        script(
            &bench,
            json!([
                ["kube.apply", bench.config_map("a", json!({"k": value}))],
                ["secret.from-bytes", "x"],
                ["secret.from-input", "/token"],
                secret
            ]),
            true,
        )
    };
    let with = |command: &str, value: &str, token: &str| {
        bench.cmd(&format!(
            "{command} probe.wasm --trust -f {} --set token={token}",
            calls(value)
        ))
    };
    with("run", "old", CANARY).ok();
    assert_eq!(with("diff", "old", CANARY).ok().stdout, "");
    let diff = with("diff", "new", "other")
        .expect(
            1,
            &[
                "--- live/v1/ConfigMap/",
                "-  k: old\n+  k: new",
                "(before)",
                "(after)",
            ],
        )
        .stdout;
    assert_no_canary(&diff);
    assert!(
        [
            "resourceVersion",
            "managedFields",
            "uid",
            "applyset",
            "+  fixed",
            &base64("other")
        ]
        .iter()
        .all(|noise| !diff.contains(noise)),
        "{diff}"
    );
    let plan: Value =
        serde_json::from_str(&with("diff -o json", "new", CANARY).expect(1, &[]).stdout).unwrap();
    assert_eq!(
        [&plan["changes"][0]["action"], &plan["changes"][1]["action"]],
        ["change", "unchanged"]
    );
    crate::cli::on_terminal(
        &bench,
        &format!("diff probe.wasm --trust -f {} --set token=x", calls("new")),
        "",
    )
    .expect(1, &["\x1b[32m+  k: new"]);
    bench
        .cmd(&format!(
            "diff probe.wasm --trust -f {}",
            script(&bench, json!([["fail", "Failed"]]), true)
        ))
        .expect(2, &["as told"]);
}
