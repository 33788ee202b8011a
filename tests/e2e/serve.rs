//! `host serve`, running as the service account that `host manifests` printed.

use testbed::serving::{self, automation, policy, reaches, tenant};

use crate::{registry, support::*};

/// A control plane with the manifests applied, and the probe in a registry.
struct Stage {
    host: Shell,
    publisher: Shell,
    repository: String,
    api: Api,
    _registry: testbed::Daemon,
    plane: ControlPlane,
}

fn stage(plane: ControlPlane) -> Stage {
    let (daemon, publisher, repository) = registry::registry(|_| json!({}));
    let stage = Stage {
        host: serving::install(&plane, &offline(), ""),
        publisher,
        repository,
        api: plane.api.clone(),
        _registry: daemon,
        plane,
    };
    pack(&stage.publisher, "probe", "probe.wasm", everything());
    stage.publish("probe.wasm", "task");
    ["a", "b"].iter().for_each(|namespace| tenant(&stage.api, namespace));
    stage
}

fn fresh() -> Stage {
    stage(ControlPlane::start(Options::default()))
}

impl Stage {
    fn publish(&self, file: &str, tag: &str) -> String {
        let reference = format!("oci://{}:{tag}", self.repository);
        self.publisher.run(&format!("push {file} {reference} --plain-http")).ok();
        reference
    }

    /// Gives the server and its port.
    fn serve(&self, flags: &str) -> (Running, u16) {
        let port = testbed::free_port();
        (self.host.start(&format!("serve --plain-http --lease-seconds 2 --listen 127.0.0.1:{port} {flags}")), port)
    }

    /// Applies an Automation that runs the probe.
    fn submit(&self, namespace: &str, name: &str, calls: Value, more: Value) -> Value {
        let mut spec =
            json!({"plugin": format!("oci://{}:task", self.repository), "input": {"calls": calls, "strict": true}});
        json_patch::merge(&mut spec, &more);
        self.api.apply(&automation(namespace, name, spec))
    }

    fn has(&self, namespace: &str, name: &str) -> bool {
        !self.api.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}")).is_null()
    }

    #[track_caller]
    fn says(&self, object: &Value, reason: &str, text: &str) {
        let status = reaches(&self.api, object, reason);
        assert!(status["conditions"][0]["message"].as_str().unwrap().contains(text), "{status}");
    }

    #[track_caller]
    fn is_waiting(&self, object: &Value) {
        eventually("it waits", || {
            self.api.get(&path_of(object))["status"]["currentStep"]
                .as_str()
                .is_some_and(|step| step.contains("does not exist"))
        });
    }
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": "v"}})
}

fn apply(name: &str) -> Value {
    json!(["kube.apply", config_map(name)])
}

fn await_go() -> Value {
    json!(["wait.exists", ["v1", "ConfigMap", null, "go"]])
}

fn fetch(port: u16, path: &str) -> String {
    use std::io::{Read, Write};
    let (mut stream, mut reply) = (std::net::TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    write!(stream, "GET {path} HTTP/1.1\r\nhost: test\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    reply.split_once("\r\n\r\n").unwrap().1.into()
}

#[test]
fn all_five_plugins_run_as_automations_with_least_rights() {
    let (_stand_ins, plane) = openshift(true);
    crds::OTHERS.iter().for_each(|group| crds::install(&plane.api, group));
    let stage = stage(plane);
    let (api, bench, (server, port)) = (&stage.api, bench_on(&stage.plane), stage.serve(""));
    api.apply(&policy("all", json!({})));
    api.apply(&bench.secret("user-data", CANARY));
    api.apply(&node("n", json!({})));
    let mut record: Value =
        serde_json::from_slice(&std::fs::read(example("inputs/compute-instance.json")).unwrap()).unwrap();
    record["spec"].as_object_mut().unwrap().remove("user_data");
    let specs = [
        json!({"plugin": "servicemesh", "input": {}, "deletionPolicy": "Delete"}),
        json!({"plugin": "virtualization", "input": {}}),
        json!({"plugin": "powervs-machines", "input": {"clusterID": "demo", "apply": true, "platform": {"powervs": {}}}}),
        json!({"plugin": "fulfillment", "input": record, "secrets": [{"path": "spec.user_data", "name": "user-data", "key": "key"}]}),
        json!({"plugin": "hypervisor-sync", "input": {}}),
    ];
    let rules =
        json!([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"], "resourceNames": ["user-data"]}]);
    api.grant(&bench.ns, "least", &[json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "input", "namespace": bench.ns}, "rules": rules})]);
    let [mesh, virtualization, powervs, fulfillment, sync] = specs.map(|spec| {
        let name = spec["plugin"].as_str().unwrap();
        bench.least_rights(&format!(
            "{name} --name {name} -f {}",
            bench.files.write("input.json", spec["input"].to_string())
        ));
        api.apply(&automation(&bench.ns, name, spec.clone()))
    });
    assert_eq!(reaches(api, &mesh, "Succeeded")["outputs"], json!({"istioReady": "ready"}));
    assert_eq!(reaches(api, &virtualization, "Succeeded")["outputs"], json!({"hcoReady": "ready"}));
    [(&powervs, "Succeeded"), (&fulfillment, "Succeeded"), (&sync, "Watching")]
        .iter()
        .for_each(|(object, reason)| drop(reaches(api, object, reason)));
    eventually("a Hypervisor", || api.names("/apis/kvm.cloud.sap/v1/hypervisors") == ["n"]);
    assert_eq!(api.get(&bench.path("secrets/web-1-user-data"))["data"]["userdata"], base64(CANARY));

    let kubectl = |arguments: &str| bench.program("kubectl").run(&format!("{arguments} -n {}", bench.ns));
    kubectl("wait --for=condition=Ready automations --all").ok();
    kubectl("get automations").expect(0, &["PLUGIN", "hypervisor-sync", "Watching"]);
    let (described, metrics) = (
        kubectl("describe automations").expect(0, &["FilesDropped", "done: Install Istio", "sha256:"]),
        fetch(port, "/metrics"),
    );
    assert_no_canary(&format!("{described:?}{metrics}{}", server.stderr()));
    assert!(server.stderr().lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["message"].is_string()));
    assert!(
        metrics.contains("kubehost_runs_total{result=\"succeeded\"} 4")
            && fetch(port, "/readyz") == fetch(port, "/healthz")
    );
    bench.program("promtool").start_with(&["check", "metrics"], &metrics).finish().ok();

    api.delete(&path_of(&mesh));
    eventually("it is uninstalled", || api.get(&path_of(&mesh)).is_null());
    assert!(
        api.list("/apis/operators.coreos.com/v1alpha1/namespaces/openshift-operators/clusterserviceversions")
            .is_empty()
    );
    server.signaller(15)();
    server.finish().ok();
}

#[test]
fn a_tenant_learns_nothing_of_another_even_if_manifest_and_policy_allow_all() {
    let stage = fresh();
    let (api, _server) = (&stage.api, stage.serve(""));
    api.apply(&policy("all", json!({})));
    let secret = |namespace, name, data| {
        api.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}, "data": data}))
    };
    secret("b", "theirs", json!({"key": base64(CANARY)}));
    reaches(api, &stage.submit("b", "theirs", json!([apply("theirs")]), json!({})), "Succeeded");
    let before = stage.plane.audit_events().len();
    let calls = json!([
        ["kube.get", ["v1", "ConfigMap", "b", "theirs"]],
        ["kube.get", ["v1", "ConfigMap", "b", "absent"]],
        ["kube.list", ["v1", "ConfigMap"], {"allNamespaces": true}],
        ["kube.patch", ["v1", "ConfigMap", "b", "theirs"], {}],
        ["kube.get", ["kubehost.dev/v1alpha1", "Automation", "b", "theirs"]],
        ["wait.exists", ["v1", "ConfigMap", "b", "theirs"]],
        ["secret.from-key", "b", "theirs", "key"],
        apply("own"),
    ]);
    let outputs =
        reaches(api, &stage.submit("a", "nosy", calls, json!({"input": {"strict": false}})), "Succeeded")["outputs"]
            .take();
    assert!(
        outputs.as_array().unwrap()[..7].iter().all(|result| result["error"] == "Forbidden") && stage.has("a", "own"),
        "{outputs}"
    );
    let events = stage.plane.audit_events().split_off(before);
    let is_for_the_run = |event: &&Value| {
        event["user"]["username"] != "admin"
            && ["configmaps", "secrets", "leases"].iter().any(|kind| event["objectRef"]["resource"] == *kind)
            && event["objectRef"]["namespace"] != "kubehost-system"
    };
    let identities: Vec<_> = events
        .iter()
        .filter(is_for_the_run)
        .filter(|event| event["objectRef"]["name"] != "kubehost.release.theirs")
        .map(|event| &event["impersonatedUser"]["username"])
        .collect();
    assert!(
        identities.len() >= 10 && identities.iter().all(|user| *user == "system:serviceaccount:a:least"),
        "{identities:?}"
    );

    let (_daemon, owner, repository) = registry::registry(
        |host| json!({"auth": {"htpasswd": {"realm": "test", "path": host.files.write("htpasswd", registry::HTPASSWD)}}}),
    );
    let docker = json!({"auths": {repository.split('/').next().unwrap(): {"auth": base64("ada:secret")}}}).to_string();
    [&owner, &stage.host].iter().for_each(|shell| drop(shell.files.write("home/.docker/config.json", &docker)));
    let pinned = owner.run(&format!("push probe.wasm oci://{repository}:1 --plain-http")).ok().stdout;
    secret("b", "pull", json!({".dockerconfigjson": base64(&docker)}));
    reaches(
        api,
        &stage.submit("b", "private", json!([]), json!({"plugin": pinned.trim(), "pullSecretName": "pull"})),
        "Succeeded",
    );
    stage.says(&stage.submit("a", "private", json!([]), json!({"plugin": pinned.trim()})), "Failed", "credentials");
    stage.says(
        &stage.submit("a", "borrowed", json!([]), json!({"serviceAccountName": "x:b:least"})),
        "Invalid",
        "serviceAccountName",
    );
}

#[test]
fn policies_decide_and_a_malformed_object_affects_only_itself() {
    let stage = fresh();
    let (api, _server) = (&stage.api, stage.serve(""));
    let first = stage.submit("a", "first", json!([apply("first")]), json!({}));
    stage.says(&first, "Denied", "no AutomationPolicy selects");
    stage.says(&api.apply(&policy("slip", json!({"denny": {}}))), "Invalid", "denny");
    for (spec, text) in [
        (json!({"sources": ["servicemesh"]}), "does not list the source"),
        (json!({"serviceAccountNames": ["other"]}), "does not list the service account"),
        (json!({"digests": []}), "does not list this build"),
        (json!({"allow": {"kube": []}}), "asks for more than the policy allows"),
    ] {
        api.apply(&policy("main", spec));
        eventually(text, || {
            api.get(&path_of(&first))["status"]["conditions"][1]["message"]
                .as_str()
                .is_some_and(|message| message.contains(text))
        });
    }
    assert!(!stage.has("a", "first"));
    api.apply(&policy("main", json!({})));
    reaches(api, &first, "Succeeded");

    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    api.request(
        "POST",
        "/apis/kubehost.dev/v1alpha1/namespaces/a/automations",
        "application/json",
        &automation("a", "deep", json!({"plugin": "servicemesh", "input": {"a": deep}})),
    );
    eventually("it is told", || {
        json!(api.list("/api/v1/namespaces/a/events")).to_string().contains("nested too deeply")
    });
    let metadata = json!({"name": "list", "namespace": "a"});
    api.apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {".dockerconfigjson": "[]"}}),
    );
    for (name, spec, text) in [
        ("pull", json!({"pullSecretName": "list"}), "not a JSON object"),
        ("interval", json!({"interval": "often"}), "not a duration"),
        ("large", json!({"input": {"a": vec![json!({"": 0}); 10_000]}}), "too large"),
        ("plugin", json!({"plugin": "../etc"}), "bundled plugin"),
        ("inline", json!({"input": {"token": CANARY}}), "must come from a Secret"),
    ] {
        let object = stage.submit("a", name, json!([]), spec);
        stage.says(&object, "Invalid", text);
        assert_no_canary(&api.get(&path_of(&object))["status"].to_string());
    }

    let running = stage.submit("b", "running", json!([await_go(), apply("late")]), json!({}));
    stage.is_waiting(&running);
    api.apply(&policy("main", json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "a"}}})));
    reaches(api, &running, "Denied");
    assert!(api.list("/apis/coordination.k8s.io/v1/namespaces/b/leases").is_empty(), "the run has ended");
}

#[test]
fn a_task_runs_on_each_trigger_and_deletion_follows_its_policy() {
    let stage = fresh();
    stage.plane.collect_garbage();
    let (api, _server) = (&stage.api, stage.serve(""));
    api.apply(&policy("all", json!({})));
    stage.is_waiting(&stage.submit("a", "task", json!([apply("old"), await_go(), apply("never")]), json!({})));
    let task = stage.submit("a", "task", json!([apply("new")]), json!({"prune": true, "deletionPolicy": "Delete"}));
    reaches(api, &task, "Succeeded");
    assert_eq!(["old", "never", "new"].map(|name| stage.has("a", name)), [false, false, true]);

    api.delete("/api/v1/namespaces/a/configmaps/new");
    api.patch(&path_of(&task), json!({"metadata": {"annotations": {"kubehost.dev/run-at": "now"}}}));
    eventually("it runs on request", || {
        api.get(&path_of(&task))["status"]["lastHandledRunAt"] == "now" && stage.has("a", "new")
    });
    let repeating = stage.submit("a", "repeating", json!([apply("repaired")]), json!({"interval": "1s"}));
    for _ in 0..2 {
        eventually("it runs on its interval", || stage.has("a", "repaired"));
        api.delete("/api/v1/namespaces/a/configmaps/repaired");
    }
    eventually("it runs once more", || stage.has("a", "repaired"));
    reaches(api, &api.patch(&path_of(&repeating), json!({"spec": {"suspend": true}})), "Suspended");
    stage.says(
        &stage.submit("a", "slow", json!([await_go()]), json!({"timeout": "1s"})),
        "LimitReached",
        "timed out after 1s",
    );

    [&task, &repeating].iter().for_each(|object| api.delete(&path_of(object)));
    eventually("both are gone", || api.get(&path_of(&task)).is_null());
    assert_eq!(["new", "kubehost.release.task", "repaired"].map(|name| stage.has("a", name)), [false, false, true]);

    let forgetful = stage.submit("a", "forgetful", json!([apply("forgotten")]), json!({"deletionPolicy": "Delete"}));
    reaches(api, &forgetful, "Succeeded");
    // As after a restore from a backup, which drops statuses.
    api.patch(&format!("{}/status", path_of(&forgetful)), json!({"status": null}));
    api.delete(&path_of(&forgetful));
    eventually("it is uninstalled", || api.get(&path_of(&forgetful)).is_null());
    assert!(!stage.has("a", "forgotten"));

    reaches(api, &stage.submit("b", "held", json!([apply("held")]), json!({"deletionPolicy": "Delete"})), "Succeeded");
    api.delete("/apis/rbac.authorization.k8s.io/v1/namespaces/b/rolebindings/all");
    api.delete("/api/v1/namespaces/b");
    eventually("the namespace is gone", || api.get("/api/v1/namespaces/b").is_null());
}

#[test]
fn a_noisy_tenant_keeps_no_other_from_completing() {
    let stage = fresh();
    let (api, (server, port)) = (&stage.api, stage.serve("--concurrent-runs 8 --memory-budget 256Mi"));
    let share = json!({"concurrentRuns": 3, "memory": "64Mi", "requestsPerSecond": 20});
    api.apply(&policy("all", json!({"share": share, "limits": {"compute": "1h"}, "namespaceSelector": {"matchExpressions": [{"key": "slow", "operator": "DoesNotExist"}]}})));
    api.apply(&policy(
        "hasty",
        json!({"limits": {"compileTime": "2s"}, "namespaceSelector": {"matchLabels": {"slow": ""}}}),
    ));
    ["c", "d", "e"].iter().for_each(|namespace| tenant(api, namespace));
    api.patch("/api/v1/namespaces/e", json!({"metadata": {"labels": {"slow": ""}}}));
    reaches(api, &stage.submit("b", "before", json!([]), json!({})), "Succeeded");

    let body = "(loop (br_if 0 (local.tee 0 (i32.mul (local.get 0) (local.get 0)))))".repeat(400);
    pack_module(&stage.publisher, "slow.wasm", &format!("(func (local i32) {body})").repeat(200));
    let slow = api.apply(&automation("e", "slow", json!({"plugin": stage.publish("slow.wasm", "slow")})));
    (0..10).for_each(|index| drop(stage.submit("a", &format!("spin-{index}"), json!([["spin"]]), json!({}))));
    let (glutton, crasher) = (
        stage.submit("c", "eat", json!([["eat-memory"]]), json!({})),
        stage.submit("c", "crash", json!([["panic", "again"]]), json!({})),
    );
    let began = std::time::Instant::now();
    stage.submit("d", "flood", json!(vec![json!(["kube.get", ["v1", "ConfigMap", null, "flood"]]); 2_000]), json!({}));

    stage.says(&glutton, "LimitReached", "memory share of 64Mi");
    stage.says(&crasher, "Failed", "crashed");
    (0..5).for_each(|index| {
        drop(reaches(
            api,
            &stage.submit("b", &format!("quiet-{index}"), json!([apply("quiet")]), json!({})),
            "Succeeded",
        ))
    });
    stage.says(&slow, "LimitReached", "compileTime");
    let flood = || stage.plane.audit().iter().filter(|line| line.ends_with("/d/configmaps/flood")).count();
    eventually("the flood is under way", || flood() > 20);
    assert!(flood() as f64 <= 20.0 * (began.elapsed().as_secs_f64() + 1.0));
    let metrics = fetch(port, "/metrics");
    assert!(!metrics.contains("kubehost_queue_depth 0") && !metrics.contains("{limit=\"memory\"} 0"), "{metrics}");
    assert!(server.memory_mib("VmHWM") < 256.0);
}

#[test]
fn what_open_watches_hold_counts_against_the_share_and_comes_back() {
    let stage = fresh();
    let (api, (_server, port)) = (&stage.api, stage.serve(""));
    api.apply(&policy("all", json!({"share": {"memory": "16Mi"}})));
    for index in 0..4 {
        let mut large = config_map(&format!("large-{index}"));
        (large["metadata"]["namespace"], large["data"]["k"]) = ("a".into(), "x".repeat(500_000).into());
        api.apply(&large);
    }
    let open = json!(["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "ConfigMap"}]]);
    // A plugin learns that a watch has failed when it next reads from it.
    let holding = |watches| {
        let reads = (0..watches).map(|watch| json!(["wait.[method]watch.next", watch]));
        Value::from_iter(vec![open.clone(); watches].into_iter().chain([json!(["sleep", 2000])]).chain(reads))
    };
    reaches(api, &stage.submit("a", "modest", holding(1), json!({})), "Succeeded");
    let hoarder = stage.submit("a", "hoarder", holding(30), json!({}));
    stage.says(&hoarder, "LimitReached", "memory share of 16Mi");
    api.delete(&path_of(&hoarder));
    eventually("all is given back", || fetch(port, "/metrics").contains("kubehost_plugin_memory_bytes 0\n"));
}

#[test]
fn input_secrets_count_against_the_share() {
    let stage = fresh();
    let (api, _server) = (&stage.api, stage.serve(""));
    api.apply(&policy("all", json!({"share": {"memory": "16Mi"}})));
    let metadata = json!({"name": "large", "namespace": "a"});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"k": "x".repeat(900_000)}});
    api.apply(&secret);
    let secrets = |count| json!({"secrets": vec![json!({"path": "token", "name": "large", "key": "k"}); count]});
    reaches(api, &stage.submit("a", "modest", json!([]), secrets(1)), "Succeeded");
    stage.says(&stage.submit("a", "hoarder", json!([]), secrets(30)), "LimitReached", "memory share of 16Mi");
}

#[test]
fn a_mirror_of_a_bundled_plugin_is_uninstalled_under_the_policy_that_let_it_run() {
    let (_stand_ins, plane) = openshift(true);
    let stage = stage(plane);
    let (api, bench, _server) = (&stage.api, bench_on(&stage.plane), stage.serve(""));
    let mirror = stage.publish(&format!("{ROOT}/guests/servicemesh.wasm"), "mesh");
    api.apply(&policy("all", json!({"sources": ["oci://*"]})));
    bench.least_rights("servicemesh --name mesh");
    let spec = json!({"plugin": mirror, "serviceAccountName": "least", "deletionPolicy": "Delete"});
    let mesh = api.apply(&automation(&bench.ns, "mesh", spec));
    reaches(api, &mesh, "Succeeded");
    api.delete(&path_of(&mesh));
    eventually("it is uninstalled", || api.get(&path_of(&mesh)).is_null());
    assert!(api.list("/apis/operators.coreos.com/v1alpha1/subscriptions").is_empty());
}

#[test]
fn a_refused_status_is_written_later_and_the_task_is_not_repeated() {
    let stage = fresh();
    stage.api.apply(&policy("all", json!({})));
    // It lets the status that says "Running" through, and refuses the next.
    let mut writes = 0;
    let proxy = Proxy::start(&stage.plane, move |request| {
        let is_status = request.starts_with("PATCH") && request.contains("/automations/once/status");
        writes += usize::from(is_status);
        if is_status && (2..4).contains(&writes) { Fault::Refuse(403) } else { Fault::None }
    });
    let host = stage.host.env("KUBECONFIG", &proxy.kubeconfig);
    let server = host.start("serve --plain-http --listen 127.0.0.1:0");
    let create =
        json!(["kube.create", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "once-"}}]);
    reaches(&stage.api, &stage.submit("a", "once", json!([create]), json!({})), "Succeeded");
    assert_eq!(server.stderr().matches("injected").count(), 2, "{}", server.stderr());
    let names = stage.api.names("/api/v1/namespaces/a/configmaps");
    assert_eq!(names.iter().filter(|name| name.starts_with("once-")).count(), 1);
}

#[test]
fn one_namespaces_statuses_neither_flood_the_api_server_nor_hold_up_anothers() {
    let stage = fresh();
    let is_slow = |request: &str| request.starts_with("PATCH") && request.contains("/namespaces/a/automations/");
    let proxy = Proxy::start(&stage.plane, move |request| if is_slow(request) { Fault::Stall } else { Fault::None });
    let suspended = |namespace, name: &str| stage.submit(namespace, name, json!([]), json!({"suspend": true}));
    (0..30).for_each(|index| drop(suspended("a", &format!("job-{index}"))));
    let _server = stage.host.env("KUBECONFIG", &proxy.kubeconfig).start("serve --listen 127.0.0.1:0");
    let under_way = || proxy.requests().iter().filter(|request| is_slow(request)).count();
    eventually("the first are sent", || under_way() >= 4);
    reaches(&stage.api, &suspended("b", "other"), "Suspended");
    assert_eq!(under_way(), 4);
}

#[test]
fn a_standby_finishes_a_killed_leaders_run_and_shards_keep_to_their_own() {
    let stage = fresh();
    let (api, (mut leader, _)) = (&stage.api, stage.serve(""));
    api.apply(&policy("all", json!({})));
    leader.until_it_says("leading");
    let (mut standby, port) = stage.serve("-v");
    standby.until_it_says("waiting for");
    let create =
        json!(["kube.create", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "once-"}}]);
    let (done, task) = (
        stage.submit("b", "done", json!([create]), json!({})),
        stage.submit("a", "task", json!([apply("first"), await_go(), create]), json!({})),
    );
    reaches(api, &done, "Succeeded");
    stage.is_waiting(&task);
    assert!(fetch(port, "/metrics").contains("kubehost_leader 0") && !standby.stderr().contains("Automation \""));
    drop(leader);
    let mut go = config_map("go");
    go["metadata"]["namespace"] = "a".into();
    api.apply(&go);
    reaches(api, &task, "Succeeded");
    for namespace in ["a", "b"] {
        assert_eq!(
            api.names(&format!("/api/v1/namespaces/{namespace}/configmaps"))
                .iter()
                .filter(|name| name.starts_with("once-"))
                .count(),
            1
        );
    }
    drop(standby);

    let shards = [("x", "a", "-n a"), ("y", "b", "")].map(|(shard, namespace, narrowing)| {
        let flags = format!("--selector shard={shard} {narrowing}");
        let server = serving::install(&stage.plane, &stage.host, &flags)
            .start(&format!("serve --plain-http --listen 127.0.0.1:0 {flags}"));
        let object = stage.submit(namespace, &format!("for-{shard}"), json!([]), json!({}));
        reaches(api, &api.patch(&path_of(&object), json!({"metadata": {"labels": {"shard": shard}}})), "Succeeded");
        server
    });
    shards
        .iter()
        .zip(["for-x", "for-y"])
        .for_each(|(server, name)| eventually("its log", || server.stderr().contains(name)));
    assert!(!shards[0].stderr().contains("for-y") && !shards[1].stderr().contains("for-x"));
}

#[test]
fn the_manifests_ask_for_little_and_name_no_user_id() {
    let objects = testbed::yaml(&offline().run("manifests --image registry.example/host:1").ok().stdout);
    let rules: Vec<_> = objects.iter().filter_map(|object| object["rules"].as_array()).flatten().collect();
    assert!(!json!(rules).to_string().contains('*') && !json!(rules).to_string().contains("secrets"));
    let pod = &objects.last().unwrap()["spec"]["template"]["spec"];
    assert!(pod["securityContext"]["runAsNonRoot"] == true && !pod.to_string().contains("runAsUser"));
    assert!(
        pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"] == true
            && pod["containers"][0]["image"] == "registry.example/host:1"
    );
}
