//! Each namespace's share of runs, memory and requests.

use super::*;

/// The shared server, with a new tenant that has this share.
fn with_share(namespace: &str, share: Value) -> Arc<Served> {
    let stage = served_apart(namespace);
    stage.govern(namespace, json!({"share": share}));
    stage
}

#[test]
fn noisy_tenants_keep_no_other_from_completing() {
    let stage = fresh();
    let api = &stage.api;
    let (server, port) = stage.serve("--concurrent-runs 8 --memory-budget 256Mi");
    let share = json!({"concurrentRuns": 3, "memory": "64Mi"});
    api.apply(&policy(
        "all",
        json!({"share": share, "limits": {"compute": "1h"}}),
    ));
    tenant(api, "c");
    reaches(
        api,
        &stage.submit("b", "before", json!([]), json!({})),
        "Succeeded",
    );
    for index in 0..10 {
        stage.submit("a", &format!("spin-{index}"), json!([["spin"]]), json!({}));
    }
    let glutton = stage.submit("c", "eat", json!([["eat-memory"]]), json!({}));
    stage.submit("c", "crash", json!([["panic", "again"]]), json!({}));
    reaches(api, &glutton, "LimitReached");

    for index in 0..5 {
        let name = format!("quiet-{index}");
        reaches(
            api,
            &stage.submit("b", &name, json!([apply("quiet")]), json!({})),
            "Succeeded",
        );
    }
    let metrics = fetch(port, "/metrics");
    assert!(
        !metrics.contains("kubehost_queue_depth 0"),
        "the noise goes on: {metrics}"
    );
    assert!(server.memory_mib("VmHWM") < 256.0);
}

#[test]
fn plugin_that_eats_memory_reaches_the_share() {
    let stage = with_share("glutton", json!({"memory": "64Mi"}));
    let glutton = stage.submit("glutton", "app", json!([["eat-memory"]]), json!({}));
    stage.says(&glutton, "LimitReached", "memory share of 64Mi");
    stage.api.delete(&path_of(&glutton));
    assert!(!fetch(stage.port, "/metrics").contains("{limit=\"memory\"} 0"));
}

#[test]
fn plugin_that_crashes_fails() {
    let stage = served("crasher");
    let crasher = stage.submit("crasher", "app", json!([["panic", "again"]]), json!({}));
    stage.says(&crasher, "Failed", "crashed");
}

#[test]
fn plugin_that_is_slow_to_compile_reaches_its_limit() {
    // A server of its own, as the compiler would keep the shared one busy.
    let stage = fresh();
    let _server = stage.serve("");
    // The module takes seconds to compile, so no machine is fast enough for this.
    let limits = json!({"limits": {"compileTime": "20ms"}});
    stage.api.apply(&policy("hasty", limits));
    let body = "(loop (br_if 0 (local.tee 0 (i32.mul (local.get 0) (local.get 0)))))".repeat(400);
    let functions = format!("(func (local i32) {body})").repeat(200);
    pack_module(&stage.publisher, "slow.wasm", &functions);
    let spec = json!({"plugin": stage.publish("slow.wasm", "slow")});
    let slow = stage.api.apply(&automation("a", "slow", spec));
    stage.says(&slow, "LimitReached", "compileTime");
}

#[test]
fn flood_of_requests_is_held_to_the_share() {
    let stage = with_share("flood", json!({"requestsPerSecond": 20}));
    let began = std::time::Instant::now();
    let get = json!(["kube.get", ["v1", "ConfigMap", null, "flood"]]);
    let flooder = stage.submit("flood", "app", json!(vec![get; 2_000]), json!({}));
    let sent = || {
        let requests = stage.plane.audit();
        let flood = requests
            .iter()
            .filter(|line| line.ends_with("/flood/configmaps/flood"));
        flood.count()
    };
    eventually("the flood is under way", || sent() > 60);
    assert!(sent() as f64 <= 20.0 * (began.elapsed().as_secs_f64() + 1.0));
    stage.api.delete(&path_of(&flooder));
}

/// Submits a task that holds so many watches of 2 MB of ConfigMaps.
fn hold_watches(stage: &Stage, namespace: &str, watches: usize) -> Value {
    for index in 0..4 {
        let mut large = config_map(&format!("large-{index}"));
        large["metadata"]["namespace"] = namespace.into();
        large["data"]["k"] = "x".repeat(500_000).into();
        stage.api.apply(&large);
    }
    let open = json!(["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "ConfigMap"}]]);
    let mut calls = vec![open; watches];
    calls.push(json!(["sleep", 2000]));
    // A plugin learns that a watch has failed when it next reads from it.
    calls.extend((0..watches).map(|watch| json!(["wait.[method]watch.next", watch])));
    stage.submit(namespace, "app", calls.into(), json!({}))
}

#[test]
fn watch_within_the_share_is_served() {
    let stage = with_share("watcher", json!({"memory": "16Mi"}));
    reaches(&stage.api, &hold_watches(&stage, "watcher", 1), "Succeeded");
}

#[test]
fn memory_of_watches_past_the_share_comes_back() {
    // A server of its own, as the gauge counts every tenant.
    let stage = fresh();
    let (_server, port) = stage.serve("");
    stage
        .api
        .apply(&policy("all", json!({"share": {"memory": "16Mi"}})));
    let hoarder = hold_watches(&stage, "a", 30);
    stage.says(&hoarder, "LimitReached", "memory share of 16Mi");
    stage.api.delete(&path_of(&hoarder));
    eventually("all is given back", || {
        fetch(port, "/metrics").contains("kubehost_plugin_memory_bytes 0\n")
    });
}

#[test]
fn input_secrets_count_against_the_share() {
    let stage = with_share("secretive", json!({"memory": "16Mi"}));
    stage.put_secret("secretive", "large", "k", &"x".repeat(900_000));
    let submit = |name, count| {
        let secrets = vec![json!({"path": "token", "name": "large", "key": "k"}); count];
        stage.submit("secretive", name, json!([]), json!({"secrets": secrets}))
    };
    reaches(&stage.api, &submit("modest", 1), "Succeeded");
    stage.says(
        &submit("hoarder", 30),
        "LimitReached",
        "memory share of 16Mi",
    );
}

#[test]
fn stalled_statuses_hold_up_only_their_own_namespace() {
    let stage = fresh();
    let is_slow = |request: &str| {
        request.starts_with("PATCH") && request.contains("/namespaces/a/automations/")
    };
    let proxy = Proxy::start(&stage.plane, move |request| {
        if is_slow(request) {
            Fault::Stall
        } else {
            Fault::None
        }
    });
    let suspended =
        |namespace, name: &str| stage.submit(namespace, name, json!([]), json!({"suspend": true}));
    for index in 0..30 {
        suspended("a", &format!("job-{index}"));
    }
    let _server = stage
        .host
        .env("KUBECONFIG", &proxy.kubeconfig)
        .start("serve --listen 127.0.0.1:0");
    let under_way = || {
        proxy
            .requests()
            .iter()
            .filter(|request| is_slow(request))
            .count()
    };
    eventually("the first are sent", || under_way() >= 4);
    reaches(&stage.api, &suspended("b", "other"), "Suspended");
    assert_eq!(under_way(), 4);
}
