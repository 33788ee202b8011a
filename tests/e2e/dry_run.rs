//! `--dry-run` and `host diff`.

use crate::support::*;

/// Installs a release, and gives calls that change it in every way.
fn every_kind_of_change(bench: &Bench) -> Value {
    bench
        .probe(bench.applies(&["same", "changed", "stale", "deleted"]), "")
        .ok();
    let new = bench.config_map("new", json!({"k": "1"}));
    let crd = crds::define("dry.dev/v1", "Gadget", "Cluster", json!({}));
    let gadget = json!({"apiVersion": "dry.dev/v1", "kind": "Gadget", "metadata": {"name": "g"}});
    let far = bench.object(
        "v1",
        "ConfigMap",
        "far",
        json!({"metadata": {"namespace": "not-yet"}}),
    );
    json!([
        ["kube.apply", new],
        ["kube.patch", at(&new), {"data": {"k": "2"}}],
        ["kube.get", at(&new)],
        ["kube.delete", ["v1", "ConfigMap", null, "deleted"]],
        ["kube.list", at(&new), {"labelSelector": "applyset.kubernetes.io/part-of"}],
        ["wait.exists", at(&new)],
        ["wait.condition", at(&new), "Ready", "True"],
        bench.applies(&["same"])[0],
        ["kube.apply", bench.config_map("changed", json!({"k": "w"}))],
        ["kube.apply-all", [gadget, crd]],
        ["kube.apply", far],
        ["report.file", "a", "x"],
    ])
}

#[test]
fn a_dry_run_lists_every_outcome() {
    let bench = bench();
    let plan = bench
        .probe(
            every_kind_of_change(&bench),
            "--dry-run --prune --out-dir out",
        )
        .ok()
        .stdout
        .replace(&format!("{}/", bench.ns), "");
    assert_eq!(
        plan.lines().collect::<Vec<_>>(),
        [
            "would create: CustomResourceDefinition \"gadgets.dry.dev\"",
            "would create, not checked by the server: ConfigMap \"not-yet/far\"",
            "would change: ConfigMap \"changed\"",
            "would create, not checked by the server: ConfigMap \"new\"",
            "would leave alone: ConfigMap \"same\"",
            "would create, not checked by the server: Gadget \"g\"",
            "would delete: ConfigMap \"deleted\"",
            "would prune: ConfigMap \"stale\"",
            "power: writes in other namespaces: ConfigMap \"not-yet/far\"",
            "power: writes other kinds: CustomResourceDefinition \"gadgets.dry.dev\", Gadget \"g\"",
            "assumed: ConfigMap \"new\" to be Ready",
            "would write the file: a",
        ]
    );
}

#[test]
fn a_dry_run_writes_nothing() {
    let bench = bench();
    let calls = every_kind_of_change(&bench);
    let before = bench.api.list(&bench.path("configmaps"));
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    bench
        .through(&proxy)
        .probe(calls, "--dry-run --prune --out-dir out")
        .ok();
    assert_eq!(bench.api.list(&bench.path("configmaps")), before);
    assert!(
        !proxy.requests().iter().any(|line| line.contains("leases"))
            && !bench.files.exists("out/a")
    );
}

#[test]
fn a_dry_run_reads_its_own_writes() {
    let bench = bench();
    let calls = every_kind_of_change(&bench);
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
}

#[test]
fn a_dry_run_is_validated_by_the_server() {
    let bench = bench();
    bench
        .probe(bench.applies(&["Bad_Name"]), "--dry-run")
        .expect(1, &["is invalid"]);
}

#[test]
fn a_read_only_user_gets_a_local_comparison() {
    let bench = bench();
    bench.probe(bench.applies(&["same", "changed"]), "").ok();
    let rules = json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]}]);
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "read", "namespace": bench.ns},
        "rules": rules,
    });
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

/// A command whose plugin writes `value` into a ConfigMap, and `token` into a Secret.
fn command(bench: &Bench, verb: &str, value: &str, token: &str) -> String {
    let calls = json!([
        ["kube.apply", bench.config_map("a", json!({"k": value}))],
        ["secret.from-bytes", "x"],
        ["secret.from-input", "/token"],
        ["secret.apply", {"metadata": {"name": "s"}}, {"fixed": 0, "given": 1}],
    ]);
    format!(
        "{verb} probe.wasm --trust -f {} --set token={token}",
        script(bench, calls, true)
    )
}

fn installed() -> Bench {
    let bench = bench();
    bench.cmd(&command(&bench, "run", "old", CANARY)).ok();
    bench
}

#[test]
fn a_diff_without_changes_is_silent() {
    let bench = installed();
    assert_eq!(
        bench
            .cmd(&command(&bench, "diff", "old", CANARY))
            .ok()
            .stdout,
        ""
    );
}

#[test]
fn a_diff_shows_a_change_without_noise() {
    let bench = installed();
    let texts = ["--- live/v1/ConfigMap/", "-  k: old\n+  k: new"];
    let diff = bench
        .cmd(&command(&bench, "diff", "new", CANARY))
        .expect(1, &texts)
        .stdout;
    for noise in ["resourceVersion", "managedFields", "uid", "applyset"] {
        assert!(!diff.contains(noise), "{diff}");
    }
}

#[test]
fn a_diff_masks_a_changed_secret_value() {
    let bench = installed();
    let texts = ["(before)", "(after)"];
    let diff = bench
        .cmd(&command(&bench, "diff", "old", "other"))
        .expect(1, &texts)
        .stdout;
    assert_no_canary(&diff);
    assert!(
        !diff.contains(&base64("other")) && !diff.contains("+  fixed"),
        "{diff}"
    );
}

#[test]
fn a_diff_in_json_gives_each_objects_action() {
    let bench = installed();
    let finished = bench
        .cmd(&command(&bench, "diff -o json", "new", CANARY))
        .expect(1, &[]);
    let plan: Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(
        [0, 1].map(|index| &plan["changes"][index]["action"]),
        ["change", "unchanged"]
    );
}

#[test]
fn a_diff_on_a_terminal_has_colours() {
    let bench = installed();
    crate::cli::on_terminal(&bench, &command(&bench, "diff", "new", "x"), "")
        .expect(1, &["\x1b[32m+  k: new"]);
}

#[test]
fn a_diff_that_fails_exits_as_kubectl_does() {
    let bench = bench();
    let calls = script(&bench, json!([["fail", "Failed"]]), true);
    bench
        .cmd(&format!("diff probe.wasm --trust -f {calls}"))
        .expect(2, &["as told"]);
}
