//! Waits and watches.

use std::time::Duration;

use crate::support::*;

fn set_ready(bench: &Bench, widget: &Value, status: &str, generation: u64) {
    let condition =
        json!({"type": "Ready", "status": status, "reason": format!("Seen{generation}")});
    bench.api.patch(
        &format!("{}/status", path_of(widget)),
        json!({"status": {"observedGeneration": generation, "conditions": [condition]}}),
    );
}

#[test]
fn a_wait_follows_events_without_polling() {
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    let widget = bench.widget("w", json!({"n": 1}));
    bench.permit(json!({
        "kube": [
            {
                "verbs": ["watch"],
                "group": "test.dev",
                "kind": "Widget",
                "plural": "widgets",
                "namespaces": [bench.ns],
                "names": ["w"],
            },
        ],
    }));
    let mut running = bench.through(&proxy).spawn(
        json!([["wait.condition", at(&widget), "Ready", "True"]]),
        &bench.least_rights("probe.wasm"),
    );
    running.until_it_says("it does not exist");
    bench.api.apply(&widget);
    running.until_it_says("no Ready condition yet");
    bench.api.delete(&path_of(&widget));
    bench.api.apply(&widget);
    bench.api.apply(&bench.widget("w", json!({"n": 2})));
    set_ready(&bench, &widget, "True", 1);
    running.until_it_says("Ready=True (Seen1), from before the last change");
    set_ready(&bench, &widget, "True", 2);
    running.finish().expect(0, &["Seen2"]);
    assert_eq!(
        proxy
            .requests()
            .iter()
            .filter(|line| line.contains("widgets"))
            .count(),
        2,
        "one list and one watch, and no polling"
    );
}

#[test]
fn a_wait_survives_a_watch_that_breaks_off() {
    let bench = bench();
    let mut faults = vec![
        Fault::Expire,
        Fault::Refuse(410),
        Fault::Reset,
        Fault::Cut(Duration::from_millis(50)),
    ];
    let proxy = Proxy::start(&SHARED, move |line| {
        if line.contains("watch=true") {
            faults.pop().unwrap_or(Fault::None)
        } else {
            Fault::None
        }
    });
    let widget = bench.widget("w", json!({"n": 1}));
    let running = bench
        .through(&proxy)
        .spawn(json!([["wait.field", at(&widget), "/spec/n", 1]]), "");
    eventually("a fifth watch", || {
        proxy
            .requests()
            .iter()
            .filter(|line| line.contains("watch=true"))
            .count()
            == 5
    });
    bench.api.apply(&widget);
    running.finish().expect(0, &["kind: Widget"]);
}

#[test]
fn a_kind_that_is_not_served_yet_is_awaited() {
    let bench = bench();
    let late = bench.object("late.dev/v1", "Latecomer", "a", json!({}));
    let mut writer = bench.spawn(json!([["kube.apply", late]]), "--name writer");
    let mut waiter = bench.spawn(json!([["wait.exists", at(&late)]]), "");
    writer.until_it_says("waiting for the server to serve Latecomer");
    waiter.until_it_says("its kind is not served yet");
    crds::establish(
        &bench.api,
        &crds::define("late.dev/v1", "Latecomer", "Namespaced", json!({})),
    );
    writer.finish().ok();
    waiter.finish().expect(0, &["kind: Latecomer"]);
}

#[test]
fn a_wait_survives_a_restart_of_the_server() {
    let plane = ControlPlane::start(Options::default());
    let bench = bench_on(&plane);
    let awaited = bench.config_map("awaited", json!({}));
    let mut waiter = bench.spawn(json!([["wait.ready", at(&awaited)]]), "");
    waiter.until_it_says("awaited\" to be ready");
    plane.kill_server();
    waiter.until_it_says("cannot reach");
    plane.start_server();
    plane.api.apply(&awaited);
    waiter.finish().expect(0, &["name: awaited"]);
}

#[test]
fn a_waits_timeout_says_what_it_last_saw() {
    let bench = bench();
    let widget = bench.api.apply(&bench.widget("w", json!({})));
    set_ready(&bench, &widget, "False", 1);
    let awaited = format!(
        "timed out after 200ms waiting for Widget \"{}/w\" to be Ready\n  \
         last seen: Ready=False (Seen1)",
        bench.ns
    );
    bench
        .probe(
            json!([["wait.condition", at(&widget), "Ready", "True", {"timeout": "200ms"}]]),
            "",
        )
        .expect(4, &[&awaited]);
}

#[test]
fn the_runs_timeout_says_what_a_wait_last_saw() {
    let bench = bench();
    let widget = bench.api.apply(&bench.widget("w", json!({})));
    set_ready(&bench, &widget, "False", 1);
    bench
        .probe(json!([["wait.ready", at(&widget)]]), "--timeout 3s")
        .expect(
            4,
            &["timed out after 3s", "Ready=False (Seen1)", "--timeout"],
        );
}

#[test]
fn a_kind_that_is_never_served_times_out() {
    let bench = bench();
    let unserved =
        json!({"apiVersion": "none.dev/v1", "kind": "Nothing", "metadata": {"name": "a"}});
    bench
        .probe(
            json!([["kube.apply", unserved, {"readyTimeout": "100ms"}]]),
            "",
        )
        .expect(4, &["is its CRD installed?"]);
}

#[test]
fn a_forbidden_wait_ends_at_once() {
    let bench = bench();
    bench.permit(json!({"kube": [{"verbs": ["watch"], "kind": "Pod", "plural": "pods"}]}));
    bench
        .probe(
            json!([["wait.exists", ["v1", "Pod", null, "p"]]]),
            "--as nobody",
        )
        .expect(3, &["cannot list resource \"pods\""]);
}

#[test]
fn a_watch_yields_each_change_after_the_current_state() {
    let bench = bench();
    let first = bench.api.apply(&bench.widget("first", json!({})));
    let next = |timeout| json!(["wait.[method]watch.next", 0, {"timeout": timeout}]);
    let sources = json!([
        {"apiVersion": "test.dev/v1", "kind": "Widget"},
        {"apiVersion": "v1", "kind": "ConfigMap", "name": "c"},
    ]);
    let calls = json!([
        ["wait.[static]watch.open", sources],
        next("1m"),
        next("10ms"),
        bench.applies(&["c"])[0],
        next("1m"),
        ["kube.delete", at(&first)],
        next("1m")
    ]);
    let results = bench.results(calls, "");
    assert_eq!(
        [1, 4, 6].map(|index| results[index]["ok"].clone()),
        [
            json!([["first", true]]),
            json!([["c", true]]),
            json!([["first", false]])
        ]
    );
    assert_eq!(results[2]["error"], "Timeout");
}
