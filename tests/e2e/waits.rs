//! Waits, and the rest of what `kube` offers.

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
fn a_wait_follows_events_through_absence_deletion_and_a_stale_condition() {
    let (bench, proxy) = (bench(), Proxy::start(&SHARED, |_| Fault::None));
    let widget = bench.widget("w", json!({"n": 1}));
    bench.permit(json!({"kube": [{"verbs": ["watch"], "group": "test.dev", "kind": "Widget", "plural": "widgets", "namespaces": [bench.ns], "names": ["w"]}]}));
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
fn a_wait_survives_a_dropped_watch_and_an_expired_one() {
    let (bench, mut faults) = (
        bench(),
        vec![
            Fault::Expire,
            Fault::Refuse(410),
            Fault::Reset,
            Fault::Cut(Duration::from_millis(50)),
        ],
    );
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
fn a_wait_survives_a_restart_and_a_kind_that_is_not_served_yet() {
    let plane = ControlPlane::start(Options::default());
    let bench = bench_on(&plane);
    let (first, second) = (
        bench.widget("first", json!({})),
        bench.widget("second", json!({})),
    );
    let mut writer = bench.spawn(json!([["kube.apply", first]]), "--name writer");
    let mut waiter = bench.spawn(
        json!([["wait.exists", at(&first)], ["wait.ready", at(&second)]]),
        "",
    );
    writer.until_it_says("waiting for the server to serve Widget");
    waiter.until_it_says("its kind is not served yet");
    crds::establish(
        &plane.api,
        &crds::define("test.dev/v1", "Widget", "Namespaced", json!({})),
    );
    writer.finish().ok();
    waiter.until_it_says("second\" to be ready");
    plane.kill_server();
    waiter.until_it_says("cannot reach");
    plane.start_server();
    plane.api.apply(&second);
    waiter.finish().expect(0, &["name: second"]);
}

#[test]
fn a_timeout_says_what_was_awaited_and_what_was_last_seen() {
    let bench = bench();
    let widget = bench.api.apply(&bench.widget("w", json!({})));
    set_ready(&bench, &widget, "False", 1);
    let awaited = format!(
        "timed out after 200ms waiting for Widget \"{}/w\" to be Ready\n  last seen: Ready=False (Seen1)",
        bench.ns
    );
    bench
        .probe(
            json!([["wait.condition", at(&widget), "Ready", "True", {"timeout": "200ms"}]]),
            "",
        )
        .expect(4, &[&awaited]);
    bench
        .probe(json!([["wait.ready", at(&widget)]]), "--timeout 3s")
        .expect(
            4,
            &["timed out after 3s", "Ready=False (Seen1)", "--timeout"],
        );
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
fn a_forbidden_wait_ends_at_once_with_the_verb_and_resource() {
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
fn a_watch_yields_the_current_state_and_then_each_change() {
    let bench = bench();
    let first = bench.api.apply(&bench.widget("first", json!({})));
    let next = |timeout| json!(["wait.[method]watch.next", 0, {"timeout": timeout}]);
    let sources = json!([{"apiVersion": "test.dev/v1", "kind": "Widget"}, {"apiVersion": "v1", "kind": "ConfigMap", "name": "c"}]);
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

#[test]
fn reads_pages_preconditions_and_options_behave_as_the_contract_says() {
    let bench = bench();
    let odd = bench.config_map("a", json!({"k": "\u{85}\u{2028}\u{7f}é😀"}));
    let mut unknown = bench.config_map("b", json!({}));
    unknown["spec"] = json!({});
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "A b:#&,=é"}, "rules": []});
    let results = bench.results(
        json!([
            ["kube.get", at(&odd)],
            ["kube.apply", odd],
            ["kube.list", at(&odd), {"limit": 1}],
            ["kube.patch", at(&odd), {"data": {"x": "y"}}, {"resourceVersion": "2"}],
            ["kube.delete", at(&odd), {"uid": "other"}],
            ["kube.get", at(&odd), {"typo": 1}],
            ["kube.apply", unknown],
            ["kube.owns", at(&odd)],
            ["kube.serves", ["test.dev/v1", "Nothing"]],
            ["kube.server-version"],
            ["kube.apply", role],
            ["wait.exists", at(&role), {"timeout": "0"}],
        ]),
        "",
    );
    assert_eq!(
        (&results[0], &results[1]["ok"]["data"]),
        (&json!({"ok": null}), &odd["data"])
    );
    assert!(
        results[2]["ok"]["next"].is_string() && results[2]["ok"]["items"][0]["kind"] == "ConfigMap"
    );
    assert_eq!(
        [3, 4, 5, 6].map(|index| results[index]["error"].as_str().unwrap()),
        ["Conflict", "Conflict", "InvalidCall", "Invalid"]
    );
    assert_eq!(
        (
            &results[7]["ok"],
            &results[8]["ok"],
            &results[9]["ok"]["major"]
        ),
        (&json!(true), &json!(false), &json!("1"))
    );
    assert_eq!(results[11]["ok"]["kind"], "Role");
}
