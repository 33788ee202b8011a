//! Records, Leases, pruning and uninstalling.

use std::time::{Duration, Instant};

use crate::support::*;

const RECORD: &str = "kubehost.release.probe";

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
    bench.permit(json!({"kube": [{"verbs": ["apply", "create"], "kind": "ConfigMap", "plural": "configmaps", "namespaces": ["${namespace}"]}]}));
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
    bench.permit(json!({"kube": [{"verbs": ["apply"], "kind": "ConfigMap", "plural": "configmaps", "namespaces": ["${namespace}"], "names": ["a", "b"]}]}));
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
fn uninstall_goes_in_reverse_spares_kept_kinds_and_names_a_finalizer() {
    let bench = bench();
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("{}-made", bench.ns)}});
    let mut widget = bench.widget("w", json!({}));
    widget["metadata"]["finalizers"] = json!(["test.dev/hold"]);
    bench
        .probe(
            json!([
                ["kube.apply", namespace],
                bench.applies(&["a"])[0],
                ["kube.apply", widget]
            ]),
            "",
        )
        .ok();
    bench.api.patch(
        &format!("{}/status", path_of(&widget)),
        json!({"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Slow"}]}}),
    );
    bench
        .cmd("status probe")
        .expect(0, &["succeeded", "ready", "pending  Ready=False (Slow)"]);
    bench.run("list -A").expect(0, &[&bench.ns]);

    let mut running = bench.start(&format!("uninstall probe --yes -n {}", bench.ns));
    running.until_it_says("held by the finalizer test.dev/hold");
    assert_eq!(bench.config_maps(), ["a", RECORD]);
    bench
        .api
        .patch(&path_of(&widget), json!({"metadata": {"finalizers": null}}));
    running.finish().expect(0, &["will keep Namespace"]);
    assert!(
        bench.config_maps().is_empty()
            && bench.api.get(&path_of(&namespace))["status"]["phase"] == "Active"
    );
    bench.probe(json!([["kube.apply", namespace]]), "").ok();
    bench.cmd("uninstall probe --yes --delete-kept").ok();
    assert!(bench.api.get(&path_of(&namespace)).is_null());
    bench.cmd("status probe").expect(2, &["no release"]);
}

#[test]
fn versions_vanished_kinds_and_a_broken_aggregated_api_do_not_get_in_the_way() {
    let plane = ControlPlane::start(Options::default());
    let (bench, api) = (bench_on(&plane), &plane.api);
    // The Service does not exist, so the server calls nothing.
    let spec = json!({"group": "broken.dev", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "insecureSkipTLSVerify": true, "service": {"namespace": "default", "name": "none"}});
    api.apply(&json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.broken.dev"}, "spec": spec}));
    let (mut crd, gone) = (
        crds::define("test.dev/v1", "Widget", "Namespaced", json!({})),
        crds::define("gone.dev/v1", "Thing", "Namespaced", json!({})),
    );
    let mut second = crd["spec"]["versions"][0].clone();
    json_patch::merge(&mut second, &json!({"name": "v2", "storage": false}));
    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    [&crd, &gone]
        .into_iter()
        .for_each(|crd| crds::establish(api, crd));
    let widget = |version: &str| json!(["kube.apply", {"apiVersion": version, "kind": "Widget", "metadata": {"name": "w"}}]);
    let thing = json!(["kube.apply", {"apiVersion": "gone.dev/v1", "kind": "Thing", "metadata": {"name": "t"}}]);
    ["probe", "other"].iter().for_each(|name| {
        drop(
            bench
                .probe(
                    json!([widget("test.dev/v1"), thing]),
                    &format!("--name {name}"),
                )
                .ok(),
        )
    });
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
fn a_dropped_field_goes_a_foreign_one_stays_and_input_can_be_reused() {
    let bench = bench();
    let apply = |data| json!([["kube.apply", bench.config_map("a", data)]]);
    bench
        .probe(
            apply(json!({"kept": "1", "dropped": "1"})),
            "--set extra.a=1 --set extra.b=2",
        )
        .ok();
    bench.api.patch(
        &bench.path("configmaps/a"),
        json!({"data": {"theirs": "1"}}),
    );
    assert!(
        !bench
            .probe(apply(json!({"kept": "1"})), "--reuse-input --set extra.a=3")
            .ok()
            .stderr
            .contains("warning")
    );
    assert_eq!(
        bench.api.get(&bench.path("configmaps/a"))["data"],
        json!({"kept": "1", "theirs": "1"})
    );
    bench
        .probe(apply(json!({})), "--set extra.a=1")
        .expect(0, &["input extra.b was set last time"]);

    pack(&bench, "probe", "stranger.wasm", everything());
    bench.files.write(
        "policy.yaml",
        bench.run("inspect stranger.wasm -o policy").ok().stdout,
    );
    let run = format!(
        "run stranger.wasm --name probe --policy policy.yaml -f {}",
        script(&bench, apply(json!({})), true)
    );
    bench.cmd(&run).expect(3, &["belongs to file:probe"]);
    bench.cmd(&format!("{run} --trust")).ok();
}

#[test]
fn a_batch_skips_only_unchanged_objects_and_its_record_does_not_grow() {
    let (bench, proxy) = (bench(), Proxy::start(&SHARED, |_| Fault::None));
    let batch = |count: usize| {
        json!([[
            "kube.apply-all",
            (0..count)
                .map(|index| bench.widget(&format!("w{index}"), json!({"n": 1})))
                .collect::<Value>()
        ]])
    };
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
    let writes = |count| {
        let before = proxy.requests().len();
        bench.through(&proxy).probe(batch(count), "").ok();
        proxy.requests()[before..]
            .iter()
            .filter(|line| line.starts_with("PATCH") && line.contains("/widgets/"))
            .count()
    };
    bench.probe(batch(1), "").ok();
    let small = record();
    assert_eq!([writes(1), writes(40), writes(40)], [1, 40, 0]);
    assert_eq!(record(), small);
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
fn format_1_opens_and_a_newer_or_damaged_record_is_left_untouched() {
    let bench = bench();
    let fixture = std::fs::read_to_string(format!("{ROOT}/tests/fixtures/release-format-1.yaml"))
        .unwrap()
        .replace("NAMESPACE", &bench.ns);
    let mut record = testbed::yaml(&fixture).remove(0);
    bench.api.apply(&record);
    let status = bench.cmd("status probe -o json").json();
    assert_eq!(
        (
            &status["lastRun"]["result"],
            &status["output"],
            &status["plugin"]["version"]
        ),
        (&json!("succeeded"), &json!({"done": true}), &json!("1.0.0"))
    );
    bench
        .probe(bench.applies(&["a"]), "")
        .expect(0, &["input greeting was set last time"]);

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

#[test]
fn a_second_run_waits_for_the_first_and_a_killed_one_expires() {
    let bench = bench();
    let mut first = bench.spawn(
        json!([
            bench.applies(&["a"])[0],
            ["print", "holding"],
            ["sleep", FOREVER]
        ]),
        "",
    );
    first.until_it_says("holding");
    let mut second = bench.spawn(bench.applies(&["b"]), "");
    second.until_it_says(&format!("/{}/", first.id()));
    assert_eq!(bench.config_maps(), ["a", RECORD]);
    let killed = Instant::now();
    drop(first);
    second.finish().expect(0, &["waiting for"]);
    assert!(killed.elapsed() < Duration::from_secs(15));
}

#[test]
fn a_lease_that_keeps_slipping_away_is_not_asked_for_in_a_tight_loop() {
    let proxy = Proxy::start(&SHARED, |request| {
        if request.starts_with("PATCH") && request.contains("/leases/") {
            Fault::Refuse(409)
        } else {
            Fault::None
        }
    });
    let bench = bench().through(&proxy);
    bench
        .probe(bench.applies(&["a"]), "--timeout 3s")
        .expect(4, &["3s"]);
    let attempts = proxy
        .requests()
        .iter()
        .filter(|request| request.starts_with("PATCH"))
        .count();
    assert!((2..=31).contains(&attempts), "{attempts}");
}

#[test]
fn a_run_that_loses_its_lease_stops_writing() {
    let bench = bench();
    let go = bench.config_map("go", json!({}));
    let calls = json!([
        ["print", "begin"],
        ["wait.exists", at(&go)],
        bench.applies(&["late"])[0]
    ]);
    let mut first = bench.spawn(calls, "--lease-seconds 1");
    first.until_it_says("it does not exist");
    first.signaller(19)();
    bench.probe(json!([["kube.apply", go]]), "").ok();
    first.signaller(18)();
    first.finish().expect(1, &["lost Lease", "stopped writing"]);
    assert_eq!(bench.config_maps(), ["go", RECORD]);
}
