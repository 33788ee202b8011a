//! Rules, consent, policies, inspection and the audit log, against a guest on the raw bindings.

use crate::{cli::on_terminal, support::*};

fn rule(verbs: &[&str], kind: &str, more: Value) -> Value {
    let mut rule =
        json!({"verbs": verbs, "kind": kind, "plural": format!("{}s", kind.to_lowercase())});
    json_patch::merge(&mut rule, &more);
    rule
}

/// Runs calls that must all be refused, and shows by the server's own audit log that none arrived.
#[track_caller]
fn refused(bench: &Bench, calls: Value, flags: &str) {
    let arrived = || {
        // The server logs a request just after its reply, so one more round trip lets the log catch up.
        bench.config_maps();
        let is_ours = |line: &String| line.starts_with("user") && line.contains(&bench.ns);
        SHARED
            .audit()
            .into_iter()
            .filter(|line| is_ours(line) && !line.contains("/kubehost.release.probe"))
            .collect::<Vec<_>>()
    };
    let before = arrived();
    for (result, call) in bench
        .results(calls.clone(), flags)
        .iter()
        .zip(calls.as_array().unwrap())
    {
        assert!(
            result["error"] == "Denied" || result["error"] == "InvalidCall",
            "{call} gave {result}"
        );
    }
    assert_eq!(arrived(), before);
}

#[test]
fn every_function_that_reaches_the_cluster_is_denied_without_its_grant() {
    const LOCAL: [&str; 5] = [
        "from-input",
        "generate",
        "from-bytes",
        "[method]value.is-unchanged",
        "[method]watch.next",
    ];
    let (bench, proxy) = (bench(), Proxy::start(&SHARED, |_| Fault::None));
    bench.permit(json!({}));
    let mut resolve = wit_parser::Resolve::new();
    let (package, _) = resolve.push_dir(format!("{ROOT}/wit")).unwrap();
    let (object, mut calls) = (
        bench.config_map("a", json!({})),
        vec![json!(["secret.from-input", "/token"])],
    );
    let offered = resolve.packages[package]
        .interfaces
        .iter()
        .filter(|(name, _)| {
            !["report", "context", "runner", "uninstaller", "reconciler"].contains(&name.as_str())
        });
    for (interface, id) in offered {
        for function in resolve.interfaces[*id]
            .functions
            .keys()
            .filter(|function| !LOCAL.contains(&function.as_str()))
        {
            let name = format!("{interface}.{function}");
            // The probe crashes on a function that it does not know, so a new one cannot be passed over.
            calls.push(match name.as_str() {
                "kube.create" | "kube.apply" => json!([name, object]),
                "kube.apply-all" => json!([name, [object]]),
                "kube.patch" => json!([name, at(&object), {}]),
                "wait.field" => json!([name, at(&object), "/data", 1]),
                "wait.[static]watch.open" => {
                    json!([name, [{"apiVersion": "v1", "kind": "ConfigMap"}]])
                }
                "secret.create" | "secret.apply" => {
                    json!([name, {"metadata": {"name": "a"}}, {"key": 0}])
                }
                "secret.reveal" => json!([name, 0]),
                _ if interface == "secret" => json!([name, null, "a"]),
                _ => json!([name, at(&object)]),
            });
        }
    }
    let results = bench.through(&proxy).results(json!(calls), "--set token=x");
    assert_eq!(results.len(), 24);
    results
        .iter()
        .zip(&calls)
        .skip(1)
        .for_each(|(result, call)| assert_eq!(result["error"], "Denied", "{call}"));
    assert_eq!(proxy.requests(), [""; 0]);
    refused(&bench, json!(calls[1..11]), "");
    bench.probe(bench.applies(&["a"]), "").expect(
        3,
        &[
            "probe may not apply ConfigMap",
            "its manifest does not ask for this",
        ],
    );
}

#[test]
fn there_is_no_way_round_a_rule() {
    let bench = bench();
    let (ns, here) = (&bench.ns, json!({"namespaces": ["${namespace}"]}));
    let other = format!("{ns}-other");
    bench.permit(json!({"kube": [
        rule(&["*"], "ConfigMap", json!({"namespaces": ["${namespace}"], "names": ["mine"]})),
        rule(&["*"], "Pod", here.clone()),
        rule(&["*"], "Namespace", here.clone()),
        rule(&["*"], "Node", here.clone()),
        rule(&["*"], "Service", json!({"plural": "endpoints"})),
        rule(&["*"], "ServiceAccount", here),
    ]}));
    let mine = bench.config_map("mine", json!({}));
    let with = |changes: Value| {
        let mut object = mine.clone();
        json_patch::merge(&mut object, &changes);
        object
    };
    let mut calls = vec![
        json!([
            "kube.apply",
            with(json!({"metadata": {"namespace": other}}))
        ]),
        json!(["kube.patch", at(&mine), {"metadata": {"name": "theirs"}}]),
        json!(["kube.patch", at(&mine), {"metadata": {"namespace": other}}]),
        json!(["kube.apply", with(json!({"metadata": {"name": "Mine"}}))]),
        json!(["kube.apply", with(json!({"kind": "configmap"}))]),
        json!(["kube.apply", with(json!({"kind": "configmaps"}))]),
        json!(["kube.apply", with(json!({"apiVersion": "/v1"}))]),
        json!(["kube.apply", with(json!({"apiVersion": "v1/../v1"}))]),
        json!(["kube.apply", with(json!({"apiVersion": "other.dev/v1"}))]),
        json!(["kube.apply", with(json!({"kind": "List", "items": [mine]}))]),
        json!([
            "kube.apply",
            mine.to_string()
                .replace(r#""name":"mine""#, r#""name":"theirs","name":"mine""#)
        ]),
        json!([
            "kube.create",
            with(json!({"metadata": {"name": null, "generateName": "mine"}}))
        ]),
        json!(["kube.apply", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other, "namespace": ns}}]),
        json!(["kube.get", ["v1", "Node", ns, ns]]),
        json!(["kube.get", ["v1", "Service", ns, "a"]]),
        json!(["kube.list", at(&mine)]),
        json!(["kube.list", ["v1", "Pod"], {"allNamespaces": true}]),
        json!(["kube.list", ["v1", "Pod", ""]]),
        json!(["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "Pod", "allNamespaces": true}]]),
        json!(["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "ConfigMap", "fieldSelector": "metadata.name=mine"}]]),
        json!([
            "kube.apply-all",
            [mine, with(json!({"metadata": {"name": "theirs"}}))]
        ]),
        json!(["kube.apply-all", [mine, {"apiVersion": "v1", "kind": "Node", "metadata": {"name": ns, "namespace": ns}}]]),
    ];
    for name in ["", ".", "..", "a/exec", "..%2Fsecrets%2Fb", "a?watch=1"] {
        calls.push(json!(["kube.delete", ["v1", "Pod", ns, name]]));
        calls.push(json!([
            "kube.get",
            ["v1", "Pod", format!("{ns}/{name}"), "a"]
        ]));
    }
    for (kind, part) in [
        ("Pod", "exec"),
        ("Pod", "proxy"),
        ("Pod", "log"),
        ("Pod", "status"),
        ("ServiceAccount", "token"),
    ] {
        calls.push(json!(["kube.get", ["v1", kind, ns, "a"], {"subresource": part}]));
        calls.push(json!(["kube.patch", ["v1", kind, ns, "a"], {}, {"subresource": part}]));
    }
    refused(&bench, json!(calls), "");
    assert!(bench.config_maps().is_empty());
    bench.probe(json!([["kube.apply", mine]]), "").ok();
}

#[test]
fn even_a_wildcard_reaches_no_bookkeeping_and_no_risky_subresource() {
    let bench = bench();
    bench.probe(bench.applies(&["member"]), "--name other").ok();
    let (record, member) = (
        bench.config_map("kubehost.release.other", json!({})),
        at(&bench.config_map("member", json!({}))),
    );
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "kubehost.release.other"}});
    let mut labelled = bench.config_map("new", json!({}));
    labelled["metadata"]["labels"] = json!({"applyset.kubernetes.io/part-of": "x"});
    refused(
        &bench,
        json!([
            ["kube.apply", record], ["kube.patch", at(&record), {}], ["kube.delete", at(&record)],
            ["kube.create", lease], ["kube.delete", at(&lease)], ["kube.apply", labelled], ["kube.create", labelled],
            ["kube.patch", member, {"metadata": {"labels": {"applyset.kubernetes.io/part-of": null}}}],
            ["kube.patch", member, {"metadata": {"labels": null}}],
            ["kube.patch", member, {"metadata": null}],
            ["kube.patch", member, {"metadata": {"managedFields": [{}]}}],
            ["kube.get", ["v1", "Pod", null, "a"], {"subresource": "exec"}],
        ]),
        "",
    );
}

#[test]
fn apply_deletes_only_members_and_new_owners_need_delete() {
    let bench = bench();
    bench.permit(json!({"kube": [rule(&["apply", "patch"], "ConfigMap", json!({}))]}));
    let theirs = bench.api.apply(&bench.config_map("theirs", json!({})));
    let owners = json!({"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "theirs", "uid": theirs["metadata"]["uid"]}]}});
    let (mine, mut adopted) = (
        at(&bench.config_map("mine", json!({}))),
        bench.config_map("theirs", json!({})),
    );
    json_patch::merge(&mut adopted, &owners);
    let results = bench.results(
        json!([
            ["kube.delete", at(&theirs)],
            ["kube.patch", at(&theirs), owners],
            ["kube.apply", adopted],
            ["kube.apply-all", [adopted]],
            bench.applies(&["mine"])[0],
            ["kube.patch", mine, owners],
            ["kube.delete", mine],
        ]),
        "",
    );
    assert!(
        results[..4]
            .iter()
            .all(|result| result["error"] == "Denied")
            && results[5]["ok"].is_object()
            && results[6]["ok"] == true,
        "{results:?}"
    );
    assert_eq!(bench.api.get(&path_of(&theirs)), theirs);
}

#[test]
fn a_stranger_needs_consent_for_all_but_harmless_kinds() {
    let bench = bench();
    let run = format!(
        "run probe.wasm -f {}",
        script(&bench, bench.applies(&["a"]), true)
    );
    let harmless = rule(&["*"], "ConfigMap", json!({"namespaces": ["${namespace}"]}));
    bench.permit(json!({"kube": [harmless, {"verbs": ["apply"], "group": "apps", "kind": "Deployment", "plural": "deployments"}]}));
    bench.cmd(&run).expect(
        3,
        &[
            "needs your consent",
            "! runs Pods",
            "--trust",
            "kind: Deployment",
        ],
    );
    on_terminal(&bench, &run, "n\n").expect(3, &["Run it? [y/N]"]);
    assert!(bench.config_maps().is_empty());
    on_terminal(&bench, &run, "y\n").ok();
    bench.files.write(
        "exact.yaml",
        bench.run("inspect probe.wasm -o policy").ok().stdout,
    );
    bench.cmd(&format!("{run} --policy exact.yaml")).ok();

    bench.permit(json!({"kube": [harmless], "secret": [{"verbs": ["create"], "namespaces": ["${namespace}"]}]}));
    bench.cmd(&run).ok();
    bench
        .run(&format!("{run} -n kube-system"))
        .expect(3, &["needs your consent"]);
    bench
        .cmd(&format!("{run} --policy exact.yaml --trust"))
        .expect(3, &["does not list this build"]);

    let mut altered = std::fs::read(format!("{ROOT}/guests/servicemesh.wasm")).unwrap();
    altered.extend(b"\0\x02\x01x");
    bench.files.write("servicemesh.wasm", altered);
    bench
        .cmd("run servicemesh.wasm")
        .expect(3, &["needs your consent", "installs operators"]);
}

#[test]
fn a_policy_bounds_every_call_and_trust_does_not_lift_it() {
    let bench = bench();
    let policy = format!("--policy {}", example("policies/own-namespace.yaml"));
    bench
        .cmd(&format!("run probe.wasm {policy}"))
        .expect(3, &["asks for more than the policy allows"]);
    bench.files.write("empty.yaml", "formatVersion: 1");
    bench
        .cmd("run servicemesh --policy empty.yaml")
        .expect(3, &["add this to the policy", "kind: IstioCNI"]);
    bench.probe(bench.applies(&["a"]), &policy).ok();
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "r"}});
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
    bench
        .probe(
            json!([["eat-memory"]]),
            &format!("{policy} --limit memory=1Gi"),
        )
        .expect(4, &["memory limit of 128Mi", "the policy sets it"]);
    bench
        .cmd("uninstall probe --yes --policy empty.yaml")
        .expect(3, &["may not delete ConfigMap", "nothing was deleted"]);
}

#[test]
fn inspect_tells_all_and_compiles_nothing() {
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
    let facts = host.run("inspect fulfillment -o json").json();
    assert_eq!(
        (
            &facts["world"],
            &facts["bundled"],
            &facts["statements"][1]["risks"]
        ),
        (&json!("task"), &json!(true), &json!([]))
    );
    host.run("inspect fulfillment -o rbac")
        .expect(2, &["input id is required"]);
    assert!(!std::path::Path::new(&host.files.path("cache")).exists());
}

#[test]
fn the_audit_log_has_one_unforgeable_line_a_call_or_the_run_stops() {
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
    assert_eq!(
        lines.iter().map(told).collect::<Vec<_>>(),
        [
            "host apply Lease ok",
            "host get ConfigMap failed",
            "host apply ConfigMap ok",
            "plugin apply ConfigMap ok",
            "plugin get Pod denied",
            "host apply ConfigMap ok",
            "host delete Lease ok",
        ]
    );
    bench
        .probe(bench.applies(&["b"]), "--audit-log /dev/full --name other")
        .expect(1, &["cannot write the audit log"]);
    bench
        .probe(bench.applies(&["b"]), "--audit-log no/such/folder")
        .expect(2, &["cannot open the audit log"]);
    assert_eq!(bench.config_maps(), ["a", "kubehost.release.probe"]);
}

#[test]
fn a_deny_rule_holds_against_owners_kept_values_and_lists() {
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
        "kube": [{"verbs": ["delete"], "kind": "ConfigMap"}, {"verbs": ["get"], "kind": "Namespace", "namespaces": ["kube-system"]}],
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

#[test]
fn a_plugin_sees_no_release_record_and_through_scale_no_parent() {
    let bench = bench();
    let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": CANARY}]}});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "d"}, "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod}});
    let results = bench.results(
        json!([
            ["kube.apply", deployment],
            ["kube.get", ["v1", "ConfigMap", null, "kubehost.release.probe"]],
            ["kube.list", ["v1", "ConfigMap"]],
            ["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "ConfigMap"}]],
            ["wait.[method]watch.next", 0],
        ]),
        "",
    );
    assert_eq!(
        [
            &results[1]["error"],
            &results[2]["ok"]["items"],
            &results[4]["ok"]
        ],
        [&json!("Denied"), &json!([]), &json!([])]
    );
    let scale = json!({"subresource": "scale"});
    let results = bench.results(json!([["kube.patch", at(&deployment), {"spec": {"replicas": 3}}, scale], ["kube.get", at(&deployment), scale]]), "--dry-run");
    assert!(
        results
            .iter()
            .all(|result| result["ok"]["kind"] == "Scale" && result["ok"]["spec"]["replicas"] == 3),
        "{results:?}"
    );
}
