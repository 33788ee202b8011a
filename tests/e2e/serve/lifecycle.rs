//! An Automation's life: its runs, its status and its deletion.

use super::*;

#[test]
fn all_five_plugins_run_as_automations_with_least_rights() {
    let (_stand_ins, plane) = openshift(true);
    for group in crds::OTHERS.iter() {
        crds::install(&plane.api, group);
    }
    let stage = stage(plane);
    let api = &stage.api;
    let bench = bench_on(&stage.plane);
    let (server, port) = stage.serve("");
    api.apply(&policy("all", json!({})));
    api.apply(&bench.secret("user-data", CANARY));
    api.apply(&node("n", json!({})));
    let mut record: Value =
        serde_json::from_slice(&std::fs::read(example("inputs/compute-instance.json")).unwrap())
            .unwrap();
    record["spec"].as_object_mut().unwrap().remove("user_data");
    let specs = [
        json!({"plugin": "servicemesh", "input": {}, "deletionPolicy": "Delete"}),
        json!({"plugin": "virtualization", "input": {}}),
        json!({
            "plugin": "powervs-machines",
            "input": {"clusterID": "demo", "apply": true, "platform": {"powervs": {}}},
        }),
        json!({
            "plugin": "fulfillment",
            "input": record,
            "secrets": [{"path": "spec.user_data", "name": "user-data", "key": "key"}],
        }),
        json!({"plugin": "hypervisor-sync", "input": {}}),
    ];
    let rules = json!([
        {
            "apiGroups": [""],
            "resources": ["secrets"],
            "verbs": ["get"],
            "resourceNames": ["user-data"],
        },
    ]);
    api.grant(
        &bench.ns,
        "least",
        &[json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "Role",
            "metadata": {"name": "input", "namespace": bench.ns},
            "rules": rules,
        })],
    );
    let [mesh, virtualization, powervs, fulfillment, sync] = specs.map(|spec| {
        let name = spec["plugin"].as_str().unwrap();
        bench.least_rights(&format!(
            "{name} --name {name} -f {}",
            bench.files.write("input.json", spec["input"].to_string())
        ));
        api.apply(&automation(&bench.ns, name, spec.clone()))
    });
    assert_eq!(
        reaches(api, &mesh, "Succeeded")["outputs"],
        json!({"istioReady": "ready"})
    );
    assert_eq!(
        reaches(api, &virtualization, "Succeeded")["outputs"],
        json!({"hcoReady": "ready"})
    );
    for (object, reason) in [
        (&powervs, "Succeeded"),
        (&fulfillment, "Succeeded"),
        (&sync, "Watching"),
    ] {
        reaches(api, object, reason);
    }
    eventually("a Hypervisor", || {
        api.names("/apis/kvm.cloud.sap/v1/hypervisors") == ["n"]
    });
    assert_eq!(
        api.get(&bench.path("secrets/web-1-user-data"))["data"]["userdata"],
        base64(CANARY)
    );

    let kubectl = |arguments: &str| {
        bench
            .program("kubectl")
            .run(&format!("{arguments} -n {}", bench.ns))
    };
    kubectl("wait --for=condition=Ready automations --all").ok();
    kubectl("get automations").expect(0, &["PLUGIN", "hypervisor-sync", "Watching"]);
    let described = kubectl("describe automations")
        .expect(0, &["FilesDropped", "done: Install Istio", "sha256:"]);
    let metrics = fetch(port, "/metrics");
    assert_no_canary(&format!("{described:?}{metrics}{}", server.stderr()));
    assert!(
        server
            .stderr()
            .lines()
            .all(|line| serde_json::from_str::<Value>(line).unwrap()["message"].is_string())
    );
    assert!(
        metrics.contains("kubehost_runs_total{result=\"succeeded\"} 4")
            && fetch(port, "/readyz") == fetch(port, "/healthz")
    );
    bench
        .program("promtool")
        .start_with(&["check", "metrics"], &metrics)
        .finish()
        .ok();

    api.delete(&path_of(&mesh));
    eventually("it is uninstalled", || api.get(&path_of(&mesh)).is_null());
    let operators = "/apis/operators.coreos.com/v1alpha1/namespaces/openshift-operators";
    assert!(
        api.list(&format!("{operators}/clusterserviceversions"))
            .is_empty()
    );
    server.signaller(15)();
    server.finish().ok();
}

#[test]
fn a_task_runs_on_each_trigger_and_deletion_follows_its_policy() {
    let stage = fresh();
    stage.plane.collect_garbage();
    let api = &stage.api;
    let _server = stage.serve("");
    api.apply(&policy("all", json!({})));
    stage.is_waiting(&stage.submit(
        "a",
        "task",
        json!([apply("old"), await_go(), apply("never")]),
        json!({}),
    ));
    let task = stage.submit(
        "a",
        "task",
        json!([apply("new")]),
        json!({"prune": true, "deletionPolicy": "Delete"}),
    );
    reaches(api, &task, "Succeeded");
    assert_eq!(
        ["old", "never", "new"].map(|name| stage.has("a", name)),
        [false, false, true]
    );

    api.delete("/api/v1/namespaces/a/configmaps/new");
    api.patch(
        &path_of(&task),
        json!({"metadata": {"annotations": {"kubehost.dev/run-at": "now"}}}),
    );
    eventually("it runs on request", || {
        api.get(&path_of(&task))["status"]["lastHandledRunAt"] == "now" && stage.has("a", "new")
    });
    let repeating = stage.submit(
        "a",
        "repeating",
        json!([apply("repaired")]),
        json!({"interval": "1s"}),
    );
    for _ in 0..2 {
        eventually("it runs on its interval", || stage.has("a", "repaired"));
        api.delete("/api/v1/namespaces/a/configmaps/repaired");
    }
    eventually("it runs once more", || stage.has("a", "repaired"));
    reaches(
        api,
        &api.patch(&path_of(&repeating), json!({"spec": {"suspend": true}})),
        "Suspended",
    );
    stage.says(
        &stage.submit("a", "slow", json!([await_go()]), json!({"timeout": "1s"})),
        "LimitReached",
        "timed out after 1s",
    );

    for object in [&task, &repeating] {
        api.delete(&path_of(object));
    }
    eventually("both are gone", || api.get(&path_of(&task)).is_null());
    assert_eq!(
        ["new", "kubehost.release.task", "repaired"].map(|name| stage.has("a", name)),
        [false, false, true]
    );

    let forgetful = stage.submit(
        "a",
        "forgetful",
        json!([apply("forgotten")]),
        json!({"deletionPolicy": "Delete"}),
    );
    reaches(api, &forgetful, "Succeeded");
    // As after a restore from a backup, which drops statuses.
    api.patch(
        &format!("{}/status", path_of(&forgetful)),
        json!({"status": null}),
    );
    api.delete(&path_of(&forgetful));
    eventually("it is uninstalled", || {
        api.get(&path_of(&forgetful)).is_null()
    });
    assert!(!stage.has("a", "forgotten"));

    reaches(
        api,
        &stage.submit(
            "b",
            "held",
            json!([apply("held")]),
            json!({"deletionPolicy": "Delete"}),
        ),
        "Succeeded",
    );
    api.delete("/apis/rbac.authorization.k8s.io/v1/namespaces/b/rolebindings/all");
    api.delete("/api/v1/namespaces/b");
    eventually("the namespace is gone", || {
        api.get("/api/v1/namespaces/b").is_null()
    });
}

#[test]
fn a_mirror_of_a_bundled_plugin_is_uninstalled_under_the_policy_that_let_it_run() {
    let (_stand_ins, plane) = openshift(true);
    let stage = stage(plane);
    let api = &stage.api;
    let bench = bench_on(&stage.plane);
    let _server = stage.serve("");
    let mirror = stage.publish(&format!("{ROOT}/guests/servicemesh.wasm"), "mesh");
    api.apply(&policy("all", json!({"sources": ["oci://*"]})));
    bench.least_rights("servicemesh --name mesh");
    let spec = json!({"plugin": mirror, "serviceAccountName": "least", "deletionPolicy": "Delete"});
    let mesh = api.apply(&automation(&bench.ns, "mesh", spec));
    reaches(api, &mesh, "Succeeded");
    api.delete(&path_of(&mesh));
    eventually("it is uninstalled", || api.get(&path_of(&mesh)).is_null());
    assert!(
        api.list("/apis/operators.coreos.com/v1alpha1/subscriptions")
            .is_empty()
    );
}

#[test]
fn a_refused_status_is_written_later_and_the_task_is_not_repeated() {
    let stage = fresh();
    stage.api.apply(&policy("all", json!({})));
    // It lets the status that says "Running" through, and refuses the next.
    let mut writes = 0;
    let proxy = Proxy::start(&stage.plane, move |request| {
        let is_status =
            request.starts_with("PATCH") && request.contains("/automations/once/status");
        writes += usize::from(is_status);
        if is_status && (2..4).contains(&writes) {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    let host = stage.host.env("KUBECONFIG", &proxy.kubeconfig);
    let server = host.start("serve --plain-http --listen 127.0.0.1:0");
    let create = json!([
        "kube.create",
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "once-"}},
    ]);
    reaches(
        &stage.api,
        &stage.submit("a", "once", json!([create]), json!({})),
        "Succeeded",
    );
    assert_eq!(
        server.stderr().matches("injected").count(),
        2,
        "{}",
        server.stderr()
    );
    let names = stage.api.names("/api/v1/namespaces/a/configmaps");
    assert_eq!(
        names
            .iter()
            .filter(|name| name.starts_with("once-"))
            .count(),
        1
    );
}
