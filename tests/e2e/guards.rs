//! Guards that must neither fail open nor do harm.

use std::{os::unix::fs::PermissionsExt, time::Duration};

use crate::support::*;

fn config_maps_here() -> Value {
    json!({
        "kube": [
            {
                "verbs": ["*"],
                "kind": "ConfigMap",
                "plural": "configmaps",
                "namespaces": ["${namespace}"],
            },
        ],
    })
}

#[test]
fn a_namespace_that_the_manifest_chose_needs_consent() {
    let host = offline();
    let manifest = json!({
        "formatVersion": 1,
        "name": "p",
        "version": "1",
        "defaultNamespace": "argocd",
        "permissions": config_maps_here(),
    });
    host.files.write("manifest.json", manifest.to_string());
    host.run(&format!(
        "pack {} --manifest manifest.json --out p.wasm",
        test_guest("probe")
    ))
    .ok();
    host.run("inspect p.wasm")
        .expect(0, &["the run's namespace: argocd"]);
    host.run("run p.wasm")
        .expect(3, &["needs your consent", "in argocd"]);
    host.run("run p.wasm -n argocd").ok();
}

#[test]
fn openshifts_own_namespaces_need_consent() {
    let host = offline();
    pack(&host, "probe", "probe.wasm", config_maps_here());
    for namespace in ["openshift-config", "openshift"] {
        host.run(&format!("run probe.wasm -n {namespace}"))
            .expect(3, &["needs your consent"]);
    }
}

#[test]
fn a_deny_rule_with_a_slip_still_denies() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    let event = bench.object("events.k8s.io/v1", "Event", "e", json!({}));
    for (rule, object, warning) in [
        (
            json!({"kind": "Deployment"}),
            &web,
            "is read as Deployment in the group \"apps\"",
        ),
        (
            json!({"group": "apps", "kind": "Deployments"}),
            &web,
            "is read as",
        ),
        (
            json!({"group": "core", "kind": "ConfigMap"}),
            &bench.config_map("a", json!({})),
            "is read as",
        ),
        (
            json!({"kind": "Widgets"}),
            &bench.widget("w", json!({})),
            "in any group",
        ),
        (json!({"kind": "Event"}), &event, ""),
    ] {
        let deny = json!({"kube": [with(&rule, json!({"verbs": ["*"]}))]});
        let policy = json!({"formatVersion": 1, "allow": everything(), "deny": deny});
        bench.files.write("policy.json", policy.to_string());
        bench
            .apply_all(&[object], "--policy policy.json")
            .expect(3, &["the policy denies it", warning]);
    }
}

#[test]
fn a_secret_that_is_also_a_word_of_the_plugin_does_not_change_its_result() {
    let config = example("inputs/install-config.yaml");
    let run =
        format!("run powervs-machines -f {config} --set clusterID=demo --set pullSecret=bootstrap");
    let result = offline().run(&run).expect(0, &["name: demo-bootstrap"]);
    assert!(!result.stdout.contains("redacted"));
}

#[test]
fn a_result_that_holds_a_secret_fails_the_run() {
    let bench = bench();
    bench.api.apply(&bench.secret("s", CANARY));
    let copy = bench
        .api
        .apply(&bench.config_map("copy", json!({"leak": CANARY})));
    let calls = json!([
        ["secret.from-key", null, "s", "key"],
        ["kube.get", at(&copy)]
    ]);
    let failed = bench
        .probe(calls, "")
        .expect(1, &["the result is withheld"]);
    assert_no_canary(&(failed.stdout + &failed.stderr));
}

/// The names of the ConfigMaps for which the audit log has a write of the plugin.
fn audited(bench: &Bench) -> Vec<String> {
    let log = bench.files.read("audit.jsonl");
    let lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let writes = lines.filter(|line| line["actor"] == "plugin" && line["verb"] == "apply");
    writes
        .map(|line| line["object"]["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn every_write_of_a_failed_batch_is_audited() {
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |line| {
        if line.contains("/configmaps/slow") {
            Fault::Delay(Duration::from_millis(500))
        } else {
            Fault::None
        }
    });
    let bad = bench.config_map("bad", json!({"not a key": ""}));
    let slow = bench.config_map("slow", json!({}));
    bench
        .through(&proxy)
        .apply_all(&[&slow, &bad], "--audit-log audit.jsonl")
        .expect(1, &["not a key"]);
    assert_eq!(audited(&bench), ["bad", "slow"]);
}

#[test]
fn a_write_that_a_signal_cuts_short_is_audited() {
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |line| {
        if line.contains("/configmaps/stalled") {
            Fault::Stall
        } else {
            Fault::None
        }
    });
    let running = bench
        .through(&proxy)
        .spawn(bench.applies(&["stalled"]), "--audit-log audit.jsonl");
    eventually("the write to land", || {
        bench.config_maps().contains(&"stalled".into())
    });
    running.signaller(15)();
    running.finish().expect(143, &["interrupted"]);
    assert_eq!(audited(&bench), ["stalled"]);
}

#[test]
fn an_output_file_keeps_its_mode() {
    let bench = bench();
    let file = bench.files.write("out/private", "old");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o600)).unwrap();
    bench
        .probe(json!([["report.file", "private", "new"]]), "--out-dir out")
        .ok();
    assert_eq!(bench.files.read("out/private"), "new");
    assert_eq!(
        std::fs::metadata(&file).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn a_mark_that_reorders_text_is_escaped_in_a_result() {
    let bench = bench();
    let text = "a\u{202e}b\u{2066}c";
    let object = bench.api.apply(&bench.config_map("a", json!({"k": text})));
    for format in ["json", "yaml"] {
        let printed = bench
            .probe(json!([["kube.get", at(&object)]]), &format!("-o {format}"))
            .ok()
            .stdout;
        assert!(printed.is_ascii(), "{printed}");
        assert_eq!(testbed::yaml(&printed)[0][0]["ok"]["data"]["k"], text);
    }
}

#[test]
fn a_proxys_clock_does_not_steal_a_live_lease() {
    let bench = bench();
    let mut holder = bench.spawn(
        json!([
            bench.applies(&["a"])[0],
            ["print", "holding"],
            ["sleep", FOREVER]
        ]),
        "--lease-seconds 20",
    );
    holder.until_it_says("holding");
    let proxy = Proxy::start(&SHARED, |_| {
        Fault::Header("date", "Fri, 01 Jan 2100 00:00:00 GMT".into())
    });
    let mut second = bench.through(&proxy).spawn(bench.applies(&["b"]), "");
    second.until_it_says("who holds");
    assert_eq!(bench.config_maps(), ["a", "kubehost.release.probe"]);
}

#[test]
fn the_timeout_bounds_a_pull() {
    // It accepts connections, and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap();
    offline()
        .run(&format!(
            "run oci://{address}/a:1 --plain-http --timeout 300ms"
        ))
        .expect(4, &["timed out after 300ms"]);
}
