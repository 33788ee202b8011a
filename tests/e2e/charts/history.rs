//! Rollbacks and uninstalls, which have only the stored chart to go by.

use super::*;

/// Installs the settings, with a ConfigMap for each event that is named for it. Each notes the mode
/// that it was rendered with.
fn installed_with_hooks(events: &[&str]) -> Bench {
    let bench = bench();
    let mut chart = Chart::new(&bench).template("settings", SETTINGS);
    for event in events {
        let marker = bench.config_map(event, json!({"mode": "{{ .Values.mode }}"}));
        chart = chart.template(event, hook(&marker, event, &[]));
    }
    bench.install_chart("--set mode=first").ok();
    bench
}

fn remove_source(bench: &Bench) {
    std::fs::remove_dir_all(bench.files.path("web")).unwrap();
}

#[test]
fn rollback_needs_no_source() {
    let bench = bench();
    let data = "{{ $_ := set .Values `mode` (.Files.Get `mode.txt`) }}";
    Chart::new(&bench)
        .file("mode.txt", "first")
        .template("settings", format!("{data}{SETTINGS}"));
    Chart::at(&bench, "web/charts/db")
        .described("1.0.0", "")
        .template("password", PASSWORD);
    bench.install_chart("").ok();
    let password = bench.data_of("secrets", "login");
    Chart::new(&bench).file("mode.txt", "second");
    bench.install_chart("").ok();
    remove_source(&bench);
    bench.cmd("rollback web").ok();
    assert_eq!(bench.data_of("configmaps", "settings")["mode"], "first");
    assert_eq!(bench.data_of("secrets", "login"), password);
}

#[test]
fn rollback_runs_its_own_hooks() {
    let bench = installed_with_hooks(&["pre-rollback", "post-rollback"]);
    bench.install_chart("--set mode=second").ok();
    assert_eq!(
        writes(&bench, "rollback web"),
        [
            "apply pre-rollback",
            "apply settings",
            "apply post-rollback"
        ]
    );
}

#[test]
fn delete_hooks_run_around_the_deletion() {
    let bench = installed_with_hooks(&["pre-delete", "post-delete"]);
    remove_source(&bench);
    assert_eq!(
        writes(&bench, "uninstall web --yes"),
        ["apply pre-delete", "delete settings", "apply post-delete"]
    );
}

#[test]
fn delete_hook_gets_the_releases_values() {
    let bench = installed_with_hooks(&["pre-delete"]);
    bench.cmd("uninstall web --yes").ok();
    assert_eq!(bench.data_of("configmaps", "pre-delete")["mode"], "first");
}

#[test]
fn failed_pre_delete_hook_keeps_the_release() {
    let bench = bench_with_workloads();
    let failing = bench.workload("Job", "backup", "tool:crash");
    Chart::new(&bench)
        .template("backup", hook(&failing, "pre-delete", &[]))
        .template("settings", SETTINGS);
    bench.install_chart("").ok();
    bench
        .cmd("uninstall web --yes")
        .expect(1, &["pre-delete hook failed"]);
    assert!(bench.config_maps().contains(&"settings".into()));
}

/// The stored chart may be forged, so the install's consent does not count.
#[test]
fn delete_hook_with_powers_of_its_own_needs_consent() {
    let bench = bench_with_workloads();
    let on_node = json!({"spec": {"template": {"spec": {"hostNetwork": true}}}});
    let tidy = with(&bench.workload("Job", "tidy", "tool:1"), on_node);
    Chart::new(&bench)
        .template("tidy", hook(&tidy, "pre-delete", &[]))
        .template("settings", SETTINGS);
    bench.install_chart("--trust").ok();
    bench
        .cmd("uninstall web --yes")
        .expect(3, &["host namespaces"]);
    bench.cmd("uninstall web --yes --trust").ok();
    assert_eq!(bench.live(&tidy)["status"]["succeeded"], 1);
}
