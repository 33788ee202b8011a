//! A manifest's rules, against a guest on the raw bindings.

use crate::support::*;

pub fn rule(verbs: &[&str], kind: &str, more: Value) -> Value {
    let mut rule =
        json!({"verbs": verbs, "kind": kind, "plural": format!("{}s", kind.to_lowercase())});
    json_patch::merge(&mut rule, &more);
    rule
}

/// Runs calls that must all be refused, and shows by the server's own audit log that none arrived.
#[track_caller]
pub fn refused(bench: &Bench, calls: Value, flags: &str) {
    let arrived = || {
        // The server logs a request just after its reply, so a round trip lets the log catch up.
        bench.config_maps();
        let is_ours = |line: &String| line.starts_with("user") && line.contains(&bench.ns);
        let is_bookkeeping = |line: &String| {
            line.contains("/kubehost.release.probe") || line.contains("/kubehost.revision.probe.")
        };
        SHARED
            .audit()
            .into_iter()
            .filter(|line| is_ours(line) && !is_bookkeeping(line))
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
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    bench.permit(json!({}));
    let mut resolve = wit_parser::Resolve::new();
    let (package, _) = resolve.push_dir(format!("{ROOT}/wit")).unwrap();
    let object = bench.config_map("a", json!({}));
    let mut calls = vec![json!(["secret.from-input", "/token"])];
    let offered = resolve.packages[package]
        .interfaces
        .iter()
        .filter(|(name, _)| {
            // The probe is built on the first release's contract. install/guests.rs tries `plan`,
            // and day_two/ tries `pods` and `derive`.
            let needs_no_grant = [
                "report",
                "context",
                "files",
                "runner",
                "uninstaller",
                "reconciler",
            ];
            !["plan", "pods", "derive"].contains(&name.as_str())
                && !needs_no_grant.contains(&name.as_str())
        });
    for (interface, id) in offered {
        for function in resolve.interfaces[*id]
            .functions
            .keys()
            .filter(|function| !LOCAL.contains(&function.as_str()))
        {
            let name = format!("{interface}.{function}");
            // The probe crashes on a function that it does not know, so none is passed over.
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
    for (result, call) in results.iter().zip(&calls).skip(1) {
        assert_eq!(result["error"], "Denied", "{call}");
    }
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
    let ns = &bench.ns;
    let here = json!({"namespaces": ["${namespace}"]});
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
        json!([
            "kube.apply",
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other, "namespace": ns}},
        ]),
        json!(["kube.get", ["v1", "Node", ns, ns]]),
        json!(["kube.get", ["v1", "Service", ns, "a"]]),
        json!(["kube.list", at(&mine)]),
        json!(["kube.list", ["v1", "Pod"], {"allNamespaces": true}]),
        json!(["kube.list", ["v1", "Pod", ""]]),
        json!([
            "wait.[static]watch.open",
            [{"apiVersion": "v1", "kind": "Pod", "allNamespaces": true}],
        ]),
        json!([
            "wait.[static]watch.open",
            [{"apiVersion": "v1", "kind": "ConfigMap", "fieldSelector": "metadata.name=mine"}],
        ]),
        json!([
            "kube.apply-all",
            [mine, with(json!({"metadata": {"name": "theirs"}}))]
        ]),
        json!([
            "kube.apply-all",
            [mine, {"apiVersion": "v1", "kind": "Node", "metadata": {"name": ns, "namespace": ns}}],
        ]),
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
fn even_a_wildcard_reaches_no_bookkeeping() {
    let bench = bench();
    bench.probe(bench.applies(&["member"]), "--name other").ok();
    let record = bench.config_map("kubehost.release.other", json!({}));
    let member = at(&bench.config_map("member", json!({})));
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "kubehost.release.other"},
    });
    let mut labelled = bench.config_map("new", json!({}));
    labelled["metadata"]["labels"] = json!({"applyset.kubernetes.io/part-of": "x"});
    refused(
        &bench,
        json!([
        ["kube.apply", record],
        ["kube.patch", at(&record), {}],
        ["kube.delete", at(&record)],
        ["kube.create", lease],
        ["kube.delete", at(&lease)],
        ["kube.apply", labelled],
        ["kube.create", labelled],
        ["kube.patch", member, {"metadata": {"labels": {"applyset.kubernetes.io/part-of": null}}}],
        ["kube.patch", member, {"metadata": {"labels": null}}],
        ["kube.patch", member, {"metadata": null}],
        ["kube.patch", member, {"metadata": {"managedFields": [{}]}}],
        ]),
        "",
    );
}

#[test]
fn even_a_wildcard_reaches_no_risky_subresource() {
    let exec = json!(["kube.get", ["v1", "Pod", null, "a"], {"subresource": "exec"}]);
    refused(&bench(), json!([exec]), "");
}

#[test]
fn apply_can_cause_only_a_members_deletion() {
    let bench = bench();
    bench.permit(json!({"kube": [rule(&["apply", "patch"], "ConfigMap", json!({}))]}));
    let theirs = bench.api.apply(&bench.config_map("theirs", json!({})));
    let owners = json!({
        "metadata": {
            "ownerReferences": [
                {
                    "apiVersion": "v1",
                    "kind": "ConfigMap",
                    "name": "theirs",
                    "uid": theirs["metadata"]["uid"],
                },
            ],
        },
    });
    let mine = at(&bench.config_map("mine", json!({})));
    let mut adopted = bench.config_map("theirs", json!({}));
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
fn a_plugin_sees_no_release_record() {
    let bench = bench();
    let calls = json!([
        ["kube.apply", bench.widget("starts-the-release", json!({}))],
        ["kube.get", ["v1", "ConfigMap", null, "kubehost.release.probe"]],
        ["kube.list", ["v1", "ConfigMap"]],
        ["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "ConfigMap"}]],
        ["wait.[method]watch.next", 0],
    ]);
    let results = bench.results(calls, "");
    assert_eq!(results[1]["error"], "Denied");
    assert_eq!(results[2]["ok"]["items"], json!([]));
    assert_eq!(results[4]["ok"], json!([]));
}

#[test]
fn a_pretended_scale_shows_no_parent() {
    let bench = bench();
    let deployment = bench.api.apply(&bench.workload("Deployment", "d", CANARY));
    let scale = json!({"subresource": "scale"});
    let calls = json!([
        ["kube.patch", at(&deployment), {"spec": {"replicas": 3}}, scale],
        ["kube.get", at(&deployment), scale],
    ]);
    for result in bench.results(calls, "--dry-run") {
        assert!(
            result["ok"]["kind"] == "Scale" && result["ok"]["spec"]["replicas"] == 3,
            "{result}"
        );
    }
}
