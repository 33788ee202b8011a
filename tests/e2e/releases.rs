//! Records, pruning and uninstalling.

use crate::support::*;

pub const RECORD: &str = "kubehost.release.probe";

#[test]
fn the_server_treats_resource_version_1_as_create_only() {
    let bench = bench();
    let mut object = bench.config_map("a", json!({}));
    object["metadata"]["resourceVersion"] = "1".into();
    let apply = || {
        bench
            .api
            .request(
                "PATCH",
                &format!("{}?fieldManager=m&force=true", path_of(&object)),
                "application/apply-patch+yaml",
                &object,
            )
            .0
    };
    assert_eq!([apply(), apply()], [201, 409]);
}

#[test]
fn only_what_the_release_made_is_ever_deleted() {
    let bench = bench();
    let path = |name: &str| bench.path(&format!("configmaps/{name}"));
    bench.permit(json!({
        "kube": [
            {
                "verbs": ["apply", "create"],
                "kind": "ConfigMap",
                "plural": "configmaps",
                "namespaces": ["${namespace}"],
            },
        ],
    }));
    let least = bench.least_rights("probe.wasm");
    bench
        .api
        .apply(&bench.config_map("before", json!({"theirs": "1"})));
    bench.probe(bench.applies(&["others"]), "--name other").ok();
    bench
        .probe(
            bench.applies(&["before", "others", "recreated", "shared", "stale", "kept"]),
            &least,
        )
        .ok();
    bench
        .probe(bench.applies(&["others", "shared"]), "--name other")
        .ok();
    bench
        .probe(
            json!([["kube.create", bench.config_map("created", json!({}))]]),
            &format!("--prune {least}"),
        )
        .ok();
    assert_eq!(
        bench.api.get(&path("before"))["metadata"]["labels"],
        Value::Null
    );
    // As a restore by hand would: the label comes along.
    let mut copy = bench.config_map("recreated", json!({}));
    copy["metadata"]["labels"] = bench.api.get(&path("recreated"))["metadata"]["labels"].take();
    bench.api.delete(&path("recreated"));
    bench.api.apply(&copy);

    let all = bench.config_maps();
    bench
        .probe(
            json!([bench.applies(&["kept"])[0], ["fail", "Failed"]]),
            &format!("--prune {least}"),
        )
        .expect(1, &[]);
    bench.probe(bench.applies(&["kept"]), &least).ok();
    assert_eq!(bench.config_maps(), all);
    bench
        .probe(bench.applies(&["kept"]), &format!("--prune {least}"))
        .expect(0, &["/other also applies"]);
    assert_eq!(
        bench.config_maps(),
        [
            "before",
            "created",
            "kept",
            "kubehost.release.other",
            RECORD,
            "others",
            "recreated",
            "shared"
        ]
    );

    std::fs::remove_file(bench.files.path("probe.wasm")).unwrap();
    bench
        .cmd("uninstall probe --yes")
        .expect(1, &["nothing was deleted", "--force"]);
    bench
        .cmd("uninstall probe --force")
        .expect(2, &["will delete ConfigMap", "--yes"]);
    bench.cmd("uninstall probe --force --dry-run").ok();
    bench
        .cmd(&format!("uninstall probe --yes --force {least}"))
        .ok();
    assert_eq!(
        bench.config_maps(),
        [
            "before",
            "created",
            "kubehost.release.other",
            "others",
            "recreated"
        ]
    );
    crate::cli::on_terminal(&bench, "uninstall other", "y\n")
        .expect(0, &["Uninstall other? [y/N]", "uninstalled other"]);
}

#[test]
fn members_are_found_by_name_where_rbac_allows_no_list() {
    let bench = bench();
    bench.permit(json!({
        "kube": [
            {
                "verbs": ["apply"],
                "kind": "ConfigMap",
                "plural": "configmaps",
                "namespaces": ["${namespace}"],
                "names": ["a", "b"],
            },
        ],
    }));
    let least = bench.least_rights("probe.wasm");
    bench.probe(bench.applies(&["a", "b"]), &least).ok();
    bench
        .probe(bench.applies(&["a"]), &format!("--prune {least}"))
        .ok();
    assert_eq!(bench.config_maps(), ["a", RECORD]);
    bench.cmd(&format!("uninstall probe --yes {least}")).ok();
    assert!(bench.config_maps().is_empty());
}

#[test]
fn status_gives_each_members_readiness() {
    let bench = bench();
    let widget = bench.widget("w", json!({}));
    bench
        .probe(
            json!([bench.applies(&["a"])[0], ["kube.apply", widget]]),
            "",
        )
        .ok();
    let condition = json!({"type": "Ready", "status": "False", "reason": "Slow"});
    bench.api.patch(
        &format!("{}/status", path_of(&widget)),
        json!({"status": {"conditions": [condition]}}),
    );
    bench
        .cmd("status probe")
        .expect(0, &["succeeded", "ready", "pending  Ready=False (Slow)"]);
}

#[test]
fn list_finds_a_release_in_any_namespace() {
    let bench = bench();
    bench.probe(bench.applies(&["a"]), "").ok();
    bench.run("list -A").expect(0, &[&bench.ns]);
}

#[test]
fn uninstall_waits_for_the_last_member_before_it_deletes_the_first() {
    let bench = bench();
    let mut widget = bench.widget("w", json!({}));
    widget["metadata"]["finalizers"] = json!(["test.dev/hold"]);
    bench
        .probe(
            json!([bench.applies(&["a"])[0], ["kube.apply", widget]]),
            "",
        )
        .ok();
    let mut running = bench.start(&format!("uninstall probe --yes -n {}", bench.ns));
    running.until_it_says("held by the finalizer test.dev/hold");
    assert_eq!(bench.config_maps(), ["a", RECORD]);
    bench
        .api
        .patch(&path_of(&widget), json!({"metadata": {"finalizers": null}}));
    running.finish().ok();
    assert!(bench.config_maps().is_empty());
    bench.cmd("status probe").expect(2, &["no release"]);
}

#[test]
fn uninstall_spares_a_namespace_unless_told() {
    let bench = bench();
    let name = format!("{}-made", bench.ns);
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    bench.probe(json!([["kube.apply", namespace]]), "").ok();
    bench
        .cmd("uninstall probe --yes")
        .expect(0, &["will keep Namespace"]);
    assert_eq!(
        bench.api.get(&path_of(&namespace))["status"]["phase"],
        "Active"
    );
    bench.probe(json!([["kube.apply", namespace]]), "").ok();
    bench.cmd("uninstall probe --yes --delete-kept").ok();
    assert!(bench.api.get(&path_of(&namespace)).is_null());
}

#[test]
fn a_release_outlives_changes_to_what_the_server_serves() {
    let plane = ControlPlane::start(Options::default());
    let bench = bench_on(&plane);
    let api = &plane.api;
    // The Service does not exist, so the server calls nothing.
    let spec = json!({
        "group": "broken.dev",
        "version": "v1",
        "groupPriorityMinimum": 1,
        "versionPriority": 1,
        "insecureSkipTLSVerify": true,
        "service": {"namespace": "default", "name": "none"},
    });
    api.apply(&json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": "v1.broken.dev"},
        "spec": spec,
    }));
    let mut crd = crds::define("test.dev/v1", "Widget", "Namespaced", json!({}));
    let gone = crds::define("gone.dev/v1", "Thing", "Namespaced", json!({}));
    let mut second = crd["spec"]["versions"][0].clone();
    json_patch::merge(&mut second, &json!({"name": "v2", "storage": false}));
    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    crds::establish(api, &crd);
    crds::establish(api, &gone);
    let widget = |version: &str| {
        json!([
            "kube.apply",
            {"apiVersion": version, "kind": "Widget", "metadata": {"name": "w"}},
        ])
    };
    let thing = json!([
        "kube.apply",
        {"apiVersion": "gone.dev/v1", "kind": "Thing", "metadata": {"name": "t"}},
    ]);
    for name in ["probe", "other"] {
        bench
            .probe(
                json!([widget("test.dev/v1"), thing]),
                &format!("--name {name}"),
            )
            .ok();
    }
    api.delete(&path_of(&gone));
    eventually("the kind is gone", || {
        api.get("/apis/gone.dev/v1").is_null()
    });
    bench.cmd("uninstall other --yes").ok();

    assert!(
        !bench
            .probe(json!([widget("test.dev/v2")]), "--prune")
            .ok()
            .stderr
            .contains("deleted")
    );
    assert_eq!(
        bench.cmd("status probe -o json").json()["members"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    crd["spec"]["versions"][1]["served"] = false.into();
    api.apply(&crd);
    eventually("v2 is withdrawn", || api.get("/apis/test.dev/v2").is_null());
    bench
        .cmd("uninstall probe --yes")
        .expect(0, &["deleted Widget"]);
}

#[test]
fn a_run_removes_only_the_fields_that_it_dropped() {
    let bench = bench();
    let path = bench.path("configmaps/a");
    let apply = |data| {
        bench
            .probe(json!([["kube.apply", bench.config_map("a", data)]]), "")
            .ok()
    };
    apply(json!({"kept": "1", "dropped": "1"}));
    bench.api.patch(&path, json!({"data": {"theirs": "1"}}));
    apply(json!({"kept": "1"}));
    assert_eq!(
        bench.api.get(&path)["data"],
        json!({"kept": "1", "theirs": "1"})
    );
}

#[test]
fn an_input_goes_missing_only_without_reuse_input() {
    let bench = bench();
    let run = |flags| bench.probe(bench.applies(&["a"]), flags).ok();
    run("--set extra.a=1 --set extra.b=2");
    assert!(
        !run("--reuse-input --set extra.a=3")
            .stderr
            .contains("warning")
    );
    run("--set extra.a=1").expect(0, &["input extra.b was set last time"]);
}

#[test]
fn another_plugin_takes_a_release_over_only_with_trust() {
    let bench = bench();
    bench.probe(bench.applies(&["a"]), "").ok();
    pack(&bench, "probe", "stranger.wasm", everything());
    bench.files.write(
        "policy.yaml",
        bench.run("inspect stranger.wasm -o policy").ok().stdout,
    );
    let calls = script(&bench, bench.applies(&["a"]), true);
    let run = format!("run stranger.wasm --name probe --policy policy.yaml -f {calls}");
    bench.cmd(&run).expect(3, &["belongs to file:probe"]);
    bench.cmd(&format!("{run} --trust")).ok();
}

fn batch(bench: &Bench, count: usize) -> Value {
    let widgets = (0..count).map(|index| bench.widget(&format!("w{index}"), json!({"n": 1})));
    json!([["kube.apply-all", Value::from_iter(widgets)]])
}

#[test]
fn a_record_does_not_grow_with_its_members() {
    let bench = bench();
    let record = || {
        let mut record: Value = serde_json::from_str(
            bench.api.get(&bench.path(&format!("configmaps/{RECORD}")))["data"]["release.json"]
                .as_str()
                .unwrap(),
        )
        .unwrap();
        json_patch::merge(&mut record, &json!({"lastRun": null, "lastSuccess": null}));
        record
    };
    bench.probe(batch(&bench, 1), "").ok();
    let small = record();
    bench.probe(batch(&bench, 40), "").ok();
    assert_eq!(record(), small);
}

#[test]
fn a_batch_skips_only_unchanged_objects() {
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |_| Fault::None);

    let writes = |count| {
        let before = proxy.requests().len();
        bench.through(&proxy).probe(batch(&bench, count), "").ok();
        proxy.requests()[before..]
            .iter()
            .filter(|line| line.starts_with("PATCH") && line.contains("/widgets/"))
            .count()
    };
    bench.probe(batch(&bench, 1), "").ok();

    assert_eq!([writes(1), writes(40), writes(40)], [1, 40, 0]);

    let path = |name| path_of(&bench.widget(name, json!({})));
    bench.api.patch(
        &format!("{}/status", path("w1")),
        json!({"status": {"phase": "x"}}),
    );
    bench.api.patch(&path("w2"), json!({"spec": {"n": null}}));
    bench.api.delete(&path("w3"));
    assert_eq!(writes(40), 2);
    assert!(
        ["w2", "w3"]
            .iter()
            .all(|name| bench.api.get(&path(name))["spec"]["n"] == 1)
    );

    // A run that leaves no receipt adds a label, which does not move the generation.
    let mut labelled = bench.widget("w4", json!({"n": 1}));
    labelled["metadata"]["labels"]["extra"] = "x".into();
    bench.probe(json!([["kube.apply", labelled]]), "").ok();
    assert_eq!(writes(40), 1);
    assert!(bench.api.get(&path("w4"))["metadata"]["labels"]["extra"].is_null());
}

#[test]
fn a_newer_or_damaged_record_is_left_untouched() {
    let bench = bench();
    let fixture = std::fs::read_to_string(format!("{ROOT}/tests/fixtures/release-format-1.yaml"))
        .unwrap()
        .replace("NAMESPACE", &bench.ns);
    let mut record = testbed::yaml(&fixture).remove(0);
    bench.api.apply(&record);
    bench.probe(bench.applies(&["a"]), "").ok();

    for (text, cause) in [
        (r#"{"formatVersion": 2}"#, "upgrade the host"),
        (r#"{"formatVersion": 1}"#, "missing field"),
        ("{", "damaged"),
    ] {
        record["data"]["release.json"] = text.into();
        let stored = bench.api.apply(&record);
        for finished in [
            bench.probe(bench.applies(&["b"]), "--prune"),
            bench.cmd("uninstall probe --yes"),
            bench.cmd("status probe"),
        ] {
            finished.expect(1, &[cause, "left untouched"]);
        }
        bench.cmd("list").expect(0, &["unreadable"]);
        assert_eq!(
            (bench.api.get(&path_of(&record)), bench.config_maps()),
            (stored, vec!["a".into(), RECORD.into()])
        );
    }
}
