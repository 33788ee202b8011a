//! The bundled plugins as Automations, each with only the roles that it prints.

use std::sync::LazyLock;

use super::{deletion::delete, *};

/// What was seen of one server on which each of the plugins has run. The server is gone by now.
struct Observed {
    /// By the plugin's name.
    statuses: Value,
    hypervisors: Vec<String>,
    user_data: Value,
    described: String,
    metrics: String,
    log: String,
    csvs_after_deleting_the_mesh: Vec<String>,
}

static OBSERVED: LazyLock<Observed> = LazyLock::new(run_each);

fn specs() -> [Value; 5] {
    let instance = std::fs::read(example("inputs/compute-instance.json")).unwrap();
    let mut instance: Value = serde_json::from_slice(&instance).unwrap();
    instance["spec"]
        .as_object_mut()
        .unwrap()
        .remove("user_data");
    [
        json!({"plugin": "servicemesh", "input": {}, "deletionPolicy": "Delete"}),
        json!({"plugin": "virtualization", "input": {}}),
        json!({
            "plugin": "powervs-machines",
            "input": {"clusterID": "demo", "apply": true, "platform": {"powervs": {}}},
        }),
        json!({
            "plugin": "fulfillment",
            "input": instance,
            "secrets": [{"path": "spec.user_data", "name": "user-data", "key": "key"}],
        }),
        json!({"plugin": "hypervisor-sync", "input": {}}),
    ]
}

/// Makes the Secret `user-data`, and lets the Automations' account read it.
fn offer_user_data(bench: &Bench) {
    bench.api.apply(&bench.secret("user-data", CANARY));
    let rule = json!({
        "apiGroups": [""],
        "resources": ["secrets"],
        "verbs": ["get"],
        "resourceNames": ["user-data"],
    });
    let role = bench.object(
        "rbac.authorization.k8s.io/v1",
        "Role",
        "input",
        json!({"rules": [rule]}),
    );
    bench.api.grant(&bench.ns, "least", &[role]);
}

fn run_each() -> Observed {
    let (_stand_ins, plane) = openshift(true);
    for group in crds::OTHERS {
        crds::install(&plane.api, group);
    }
    let stage = stage(plane);
    let api = &stage.api;
    let bench = bench_on(&stage.plane);
    let (server, port) = stage.serve("");
    api.apply(&policy("all", json!({})));
    api.apply(&node("n", json!({})));
    offer_user_data(&bench);
    let automations = specs().map(|spec| {
        let name = spec["plugin"].as_str().unwrap();
        let input = bench.files.write("input.json", spec["input"].to_string());
        bench.least_rights(&format!("{name} --name {name} -f {input}"));
        api.apply(&automation(&bench.ns, name, spec.clone()))
    });

    let mut statuses = json!({});
    for automation in &automations {
        let name = automation["metadata"]["name"].as_str().unwrap();
        let reason = if name == "hypervisor-sync" {
            "Watching"
        } else {
            "Succeeded"
        };
        statuses[name] = reaches(api, automation, reason);
    }
    let hypervisors = || api.names("/apis/kvm.cloud.sap/v1/hypervisors");
    eventually("a Hypervisor", || !hypervisors().is_empty());
    let describe = format!("describe automations -n {}", bench.ns);
    let described = bench.program("kubectl").run(&describe).ok().stdout;
    let metrics = fetch(port, "/metrics");
    delete(&stage, &automations[0]);
    let operators = "/apis/operators.coreos.com/v1alpha1/namespaces/openshift-operators";
    Observed {
        statuses,
        hypervisors: hypervisors(),
        user_data: api.get(&bench.path("secrets/web-1-user-data")),
        described,
        metrics,
        log: server.stderr(),
        csvs_after_deleting_the_mesh: api.names(&format!("{operators}/clusterserviceversions")),
    }
}

#[test]
fn installers_give_their_outputs() {
    let outputs = |name: &str| &OBSERVED.statuses[name]["outputs"];
    assert_eq!(*outputs("servicemesh"), json!({"istioReady": "ready"}));
    assert_eq!(*outputs("virtualization"), json!({"hcoReady": "ready"}));
}

#[test]
fn controller_reconciles() {
    assert_eq!(OBSERVED.hypervisors, ["n"]);
}

#[test]
fn secret_input_reaches_its_secret() {
    assert_eq!(OBSERVED.user_data["data"]["userdata"], base64(CANARY));
}

#[test]
fn secret_input_is_shown_nowhere() {
    for text in [&OBSERVED.described, &OBSERVED.metrics, &OBSERVED.log] {
        assert_no_canary(text);
    }
}

#[test]
fn description_has_the_events_the_steps_and_the_digest() {
    for text in ["FilesDropped", "done: Install Istio", "sha256:"] {
        assert!(OBSERVED.described.contains(text), "{}", OBSERVED.described);
    }
}

#[test]
fn metrics_count_each_tasks_run() {
    let counted = "kubehost_runs_total{result=\"succeeded\"} 4";
    assert!(OBSERVED.metrics.contains(counted), "{}", OBSERVED.metrics);
}

#[test]
fn deletion_runs_the_uninstall_step() {
    assert_eq!(OBSERVED.csvs_after_deleting_the_mesh, [""; 0]);
}

#[test]
fn mirror_is_uninstalled_under_the_policy_that_let_it_run() {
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
    delete(&stage, &mesh);
    let subscriptions = "/apis/operators.coreos.com/v1alpha1/subscriptions";
    assert!(api.list(subscriptions).is_empty());
}
