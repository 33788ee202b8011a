//! Hooks, with the real Job controller and the stand-in kubelet.

use testbed::kubelet::LOG;

use super::*;

fn job(bench: &Bench, name: &str, tag: &str) -> Value {
    bench.workload("Job", name, &format!("tool:{tag}"))
}

#[test]
fn hooks_run_by_weight_and_name_around_the_members() {
    let bench = bench_with_workloads();
    Chart::new(&bench)
        .template("a", hook(&job(&bench, "after", "1"), "post-install", &[]))
        .template(
            "b",
            hook(
                &job(&bench, "heavy", "1"),
                "pre-install",
                &[("weight", "10")],
            ),
        )
        .template("c", hook(&job(&bench, "plain-b", "1"), "pre-install", &[]))
        .template("d", hook(&job(&bench, "plain-a", "1"), "pre-install", &[]))
        .template(
            "e",
            hook(
                &job(&bench, "light", "1"),
                "pre-install",
                &[("weight", "-2")],
            ),
        )
        .template("f", hook(&job(&bench, "upgrade", "1"), "pre-upgrade", &[]))
        .template("settings", SETTINGS);
    let order = ["light", "plain-a", "plain-b", "heavy", "settings", "after"];
    assert_eq!(
        writes(&bench, "install web web"),
        order.map(|name| format!("apply {name}"))
    );
}

#[test]
fn hook_is_made_anew_for_each_upgrade() {
    let bench = bench_with_workloads();
    let migrate = hook(&job(&bench, "migrate", "1"), "pre-install,pre-upgrade", &[]);
    Chart::new(&bench)
        .template("migrate", &migrate)
        .template("settings", SETTINGS);
    bench.install_chart("").ok();
    let first = bench.live(&migrate);
    assert_eq!(first["status"]["succeeded"], 1);
    bench.install_chart("").ok();
    assert_ne!(
        bench.live(&migrate)["metadata"]["uid"],
        first["metadata"]["uid"]
    );
}

#[test]
fn succeeded_hooks_are_deleted_once_all_of_the_event_have_run() {
    let bench = bench_with_workloads();
    let tidy = [("delete-policy", "hook-succeeded")];
    Chart::new(&bench)
        .template(
            "a",
            hook(&bench.config_map("a", json!({})), "pre-install", &tidy),
        )
        .template("b", hook(&job(&bench, "b", "1"), "pre-install", &tidy))
        .template("settings", SETTINGS);
    let order = [
        "apply a",
        "apply b",
        "delete b",
        "delete a",
        "apply settings",
    ];
    assert_eq!(writes(&bench, "install web web"), order);
}

#[test]
fn failed_hook_shows_its_log_before_it_is_deleted() {
    let bench = bench_with_workloads();
    let log = json!({"spec": {"template": {"metadata": {"annotations": {LOG: "no such table"}}}}});
    let failing = with(&job(&bench, "migrate", "crash"), log);
    Chart::new(&bench)
        .template(
            "migrate",
            hook(&failing, "pre-install", &[("delete-policy", "hook-failed")]),
        )
        .template("settings", SETTINGS);
    bench
        .install_chart("")
        .expect(1, &["pre-install hook failed", "no such table"]);
    assert!(bench.live(&failing).is_null());
    assert!(!bench.config_maps().contains(&"settings".into()));
}

#[test]
fn no_hooks_runs_none() {
    let bench = bench_with_workloads();
    Chart::new(&bench)
        .template(
            "migrate",
            hook(&job(&bench, "migrate", "crash"), "pre-install", &[]),
        )
        .template("settings", SETTINGS);
    assert_eq!(
        writes(&bench, "install web web --no-hooks"),
        ["apply settings"]
    );
}

#[test]
fn tests_run_only_on_request() {
    let bench = bench_with_workloads();
    let spec =
        json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "tool:crash"}]});
    let pod = bench.object(
        "v1",
        "Pod",
        "check",
        json!({"spec": spec, "metadata": {"annotations": {LOG: "refused"}}}),
    );
    Chart::new(&bench)
        .template("check", hook(&pod, "test", &[]))
        .template("settings", SETTINGS);
    bench.install_chart("").ok();
    bench
        .install_chart("--test --timeout 1m")
        .expect(1, &["test hook failed", "refused"]);
}

#[test]
fn hook_may_have_generate_name() {
    let bench = bench_with_workloads();
    let unnamed = with(
        &job(&bench, "x", "1"),
        json!({"metadata": {"name": null, "generateName": "run-"}}),
    );
    Chart::new(&bench)
        .template("run", hook(&unnamed, "post-install,post-upgrade", &[]))
        .template("settings", SETTINGS);
    bench.install_chart("").ok();
    bench.install_chart("").ok();
    assert_eq!(
        bench
            .api
            .names(&format!("/apis/batch/v1/namespaces/{}/jobs", bench.ns))
            .len(),
        2
    );
}

#[test]
fn hook_and_member_may_share_a_name() {
    let bench = bench();
    let early = bench.config_map("settings", json!({"early": "yes"}));
    Chart::new(&bench)
        .template("early", hook(&early, "pre-install,pre-upgrade", &[]))
        .template("settings", SETTINGS);
    for upgrade in ["false", "true"] {
        bench.install_chart("").ok();
        assert_eq!(
            bench.data_of("configmaps", "settings"),
            json!({"mode": "slow", "upgrade": upgrade})
        );
    }
}

#[test]
fn hooks_of_two_events_may_share_a_name() {
    let bench = bench();
    let marker = |event| {
        hook(
            &bench.config_map("marker", json!({"event": event})),
            event,
            &[],
        )
    };
    Chart::new(&bench)
        .template("a", marker("pre-upgrade"))
        .template("b", marker("pre-install"))
        .template("settings", SETTINGS);
    for event in ["pre-install", "pre-upgrade"] {
        bench.install_chart("").ok();
        assert_eq!(bench.data_of("configmaps", "marker")["event"], event);
    }
}

#[test]
fn preview_lists_hooks_and_runs_none() {
    let bench = bench_with_workloads();
    let migrate = hook(&job(&bench, "migrate", "1"), "pre-install", &[]);
    Chart::new(&bench)
        .template("migrate", &migrate)
        .template("settings", SETTINGS);
    bench
        .install_chart("--dry-run")
        .expect(0, &["would run the hook", "migrate"]);
    assert!(bench.live(&migrate).is_null());
}
