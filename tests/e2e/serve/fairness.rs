//! Each namespace's share of runs, memory and requests.

use super::*;

#[test]
fn a_noisy_tenant_keeps_no_other_from_completing() {
    let stage = fresh();
    let api = &stage.api;
    let (server, port) = stage.serve("--concurrent-runs 8 --memory-budget 256Mi");
    let share = json!({"concurrentRuns": 3, "memory": "64Mi", "requestsPerSecond": 20});
    api.apply(&policy("all", json!({
        "share": share,
        "limits": {"compute": "1h"},
        "namespaceSelector": {"matchExpressions": [{"key": "slow", "operator": "DoesNotExist"}]},
    })));
    api.apply(&policy(
        "hasty",
        json!({
            "limits": {"compileTime": "2s"},
            "namespaceSelector": {"matchLabels": {"slow": ""}},
        }),
    ));
    for namespace in ["c", "d", "e"] {
        tenant(api, namespace);
    }
    api.patch(
        "/api/v1/namespaces/e",
        json!({"metadata": {"labels": {"slow": ""}}}),
    );
    reaches(
        api,
        &stage.submit("b", "before", json!([]), json!({})),
        "Succeeded",
    );

    let body = "(loop (br_if 0 (local.tee 0 (i32.mul (local.get 0) (local.get 0)))))".repeat(400);
    pack_module(
        &stage.publisher,
        "slow.wasm",
        &format!("(func (local i32) {body})").repeat(200),
    );
    let slow = api.apply(&automation(
        "e",
        "slow",
        json!({"plugin": stage.publish("slow.wasm", "slow")}),
    ));
    for index in 0..10 {
        stage.submit("a", &format!("spin-{index}"), json!([["spin"]]), json!({}));
    }
    let glutton = stage.submit("c", "eat", json!([["eat-memory"]]), json!({}));
    let crasher = stage.submit("c", "crash", json!([["panic", "again"]]), json!({}));
    let began = std::time::Instant::now();
    stage.submit(
        "d",
        "flood",
        json!(vec![
            json!(["kube.get", ["v1", "ConfigMap", null, "flood"]]);
            2_000
        ]),
        json!({}),
    );

    stage.says(&glutton, "LimitReached", "memory share of 64Mi");
    stage.says(&crasher, "Failed", "crashed");
    for index in 0..5 {
        reaches(
            api,
            &stage.submit(
                "b",
                &format!("quiet-{index}"),
                json!([apply("quiet")]),
                json!({}),
            ),
            "Succeeded",
        );
    }
    stage.says(&slow, "LimitReached", "compileTime");
    let flood = || {
        stage
            .plane
            .audit()
            .iter()
            .filter(|line| line.ends_with("/d/configmaps/flood"))
            .count()
    };
    eventually("the flood is under way", || flood() > 20);
    assert!(flood() as f64 <= 20.0 * (began.elapsed().as_secs_f64() + 1.0));
    let metrics = fetch(port, "/metrics");
    assert!(
        !metrics.contains("kubehost_queue_depth 0") && !metrics.contains("{limit=\"memory\"} 0"),
        "{metrics}"
    );
    assert!(server.memory_mib("VmHWM") < 256.0);
}

#[test]
fn what_open_watches_hold_counts_against_the_share_and_comes_back() {
    let stage = fresh();
    let api = &stage.api;
    let (_server, port) = stage.serve("");
    api.apply(&policy("all", json!({"share": {"memory": "16Mi"}})));
    for index in 0..4 {
        let mut large = config_map(&format!("large-{index}"));
        (large["metadata"]["namespace"], large["data"]["k"]) =
            ("a".into(), "x".repeat(500_000).into());
        api.apply(&large);
    }
    let open = json!(["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "ConfigMap"}]]);
    // A plugin learns that a watch has failed when it next reads from it.
    let holding = |watches| {
        let reads = (0..watches).map(|watch| json!(["wait.[method]watch.next", watch]));
        Value::from_iter(
            vec![open.clone(); watches]
                .into_iter()
                .chain([json!(["sleep", 2000])])
                .chain(reads),
        )
    };
    reaches(
        api,
        &stage.submit("a", "modest", holding(1), json!({})),
        "Succeeded",
    );
    let hoarder = stage.submit("a", "hoarder", holding(30), json!({}));
    stage.says(&hoarder, "LimitReached", "memory share of 16Mi");
    api.delete(&path_of(&hoarder));
    eventually("all is given back", || {
        fetch(port, "/metrics").contains("kubehost_plugin_memory_bytes 0\n")
    });
}

#[test]
fn input_secrets_count_against_the_share() {
    let stage = fresh();
    let api = &stage.api;
    let _server = stage.serve("");
    api.apply(&policy("all", json!({"share": {"memory": "16Mi"}})));
    let metadata = json!({"name": "large", "namespace": "a"});
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "stringData": {"k": "x".repeat(900_000)},
    });
    api.apply(&secret);
    let secrets = |count| {
        json!({
            "secrets": vec![json!({"path": "token", "name": "large", "key": "k"}); count],
        })
    };
    reaches(
        api,
        &stage.submit("a", "modest", json!([]), secrets(1)),
        "Succeeded",
    );
    stage.says(
        &stage.submit("a", "hoarder", json!([]), secrets(30)),
        "LimitReached",
        "memory share of 16Mi",
    );
}

#[test]
fn one_namespaces_statuses_neither_flood_the_api_server_nor_hold_up_anothers() {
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
