//! Releases that the real Helm installed. Helm 4 writes as Helm 3 does with `--server-side=false`,
//! and `make test-charts` runs these with Helm 3 itself too.

use super::*;

fn helm_install(bench: &Bench, flags: &str) {
    helm(
        bench,
        &format!("upgrade --install web ./web -n {} {flags}", bench.ns),
    );
}

fn helm_releases(bench: &Bench) -> String {
    helm(bench, &format!("list --short -n {}", bench.ns)).stdout
}

fn when(condition: &str, object: impl std::fmt::Display) -> String {
    format!("{{{{ if {condition} }}}}{object}\n{{{{ end }}}}")
}

/// A bench on which Helm has installed the settings.
fn installed(flags: &str) -> Bench {
    let bench = bench();
    Chart::new(&bench).template("settings", SETTINGS);
    helm_install(&bench, flags);
    bench
}

#[test]
fn install_without_adopt_names_the_helm_release() {
    installed("")
        .install_chart("")
        .expect(1, &["the Helm release \"web\"", "--adopt"]);
}

#[test]
fn takeover_is_an_upgrade() {
    let bench = installed("");
    bench.install_chart("--adopt").ok();
    assert_eq!(bench.data_of("configmaps", "settings")["upgrade"], "true");
}

#[test]
fn helm_no_longer_lists_the_release() {
    let bench = installed("");
    helm_install(&bench, "");
    assert_eq!(helm_releases(&bench), "web\n");
    bench.install_chart("--adopt").expect(0, &["took over"]);
    assert_eq!(helm_releases(&bench), "");
}

#[test]
fn preview_leaves_the_release_to_helm() {
    let bench = installed("");
    bench
        .install_chart("--adopt --dry-run")
        .expect(0, &["would take over"]);
    assert_eq!(helm_releases(&bench), "web\n");
}

#[test]
fn failed_takeover_leaves_the_release_to_helm() {
    let bench = installed("");
    let refused = bench.config_map("refused", json!({"no key": ""}));
    Chart::new(&bench).template("refused", refused);
    bench.install_chart("--adopt").expect(1, &["no key"]);
    assert_eq!(helm_releases(&bench), "web\n");
}

#[test]
fn reuse_input_starts_from_helms_values() {
    let bench = installed("--set mode=fast");
    bench.install_chart("--adopt --reuse-input").ok();
    assert_eq!(bench.data_of("configmaps", "settings")["mode"], "fast");
}

#[test]
fn revision_goes_on_from_helms() {
    let bench = installed("");
    helm_install(&bench, "");
    let counted = SETTINGS.replace(".Values.mode", ".Release.Revision");
    Chart::new(&bench).template("settings", counted);
    for (flags, revision) in [("--adopt", "3"), ("--set other=input", "4")] {
        bench.install_chart(flags).ok();
        assert_eq!(bench.data_of("configmaps", "settings")["mode"], revision);
    }
}

#[test]
fn generated_password_is_kept() {
    let bench = bench();
    Chart::new(&bench).template("password", PASSWORD);
    helm_install(&bench, "");
    let helms = bench.data_of("secrets", "login");
    bench.install_chart("--adopt").ok();
    assert_eq!(bench.data_of("secrets", "login"), helms);
}

#[test]
fn password_in_a_hook_is_kept() {
    let bench = bench();
    let annotated = "{name: login, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}";
    Chart::new(&bench)
        .template("password", PASSWORD.replace("{name: login}", annotated))
        .template("settings", SETTINGS);
    helm_install(&bench, "");
    let helms = bench.data_of("secrets", "login");
    bench.install_chart("--adopt").ok();
    assert_eq!(bench.data_of("secrets", "login"), helms);
}

#[test]
fn hook_that_helm_left_is_replaced_by_a_later_run() {
    let bench = bench();
    let marker = bench.config_map("marker", json!({"mode": "{{ .Values.mode }}"}));
    Chart::new(&bench)
        .template("marker", hook(&marker, "pre-install,pre-upgrade", &[]))
        .template("settings", SETTINGS);
    helm_install(&bench, "");
    bench.install_chart("--adopt --no-hooks").ok();
    bench.install_chart("--set mode=later").ok();
    assert_eq!(bench.data_of("configmaps", "marker")["mode"], "later");
}

#[test]
fn what_only_helms_revision_had_is_pruned() {
    let bench = bench();
    let extra = bench.config_map("extra", json!({}));
    let keep = json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}});
    let kept = with(&bench.config_map("kept", json!({})), keep);
    Chart::new(&bench)
        .template("extra", when(".Release.IsInstall", extra))
        .template("kept", when(".Release.IsInstall", kept))
        .template("settings", SETTINGS);
    helm_install(&bench, "");
    bench.install_chart("--adopt").expect(0, &["1 pruned"]);
    assert_eq!(
        bench.config_maps(),
        ["kept", "kubehost.release.web", "settings"]
    );
}

#[test]
fn listed_object_that_does_not_name_the_release_is_not_pruned() {
    let bench = bench();
    let extra = bench.config_map("extra", json!({}));
    Chart::new(&bench)
        .template("extra", when(".Release.IsInstall", &extra))
        .template("settings", SETTINGS);
    helm_install(&bench, "");
    bench
        .api
        .delete(&format!("{}/extra", bench.path("configmaps")));
    bench.api.apply(&extra);
    bench.install_chart("--adopt").ok();
    assert!(bench.live(&extra).is_object());
}

#[test]
fn field_that_helm_set_is_removed_by_either_method() {
    let is_helm_3 = helm(&bench(), "version --short").stdout.starts_with("v3");
    for method in ["", if is_helm_3 { "" } else { "--server-side=false" }] {
        let bench = bench();
        let more = format!("{SETTINGS}{}", when(".Release.IsInstall", "  old: field"));
        Chart::new(&bench).template("settings", more);
        helm_install(&bench, method);
        bench.install_chart("--adopt").ok();
        assert!(bench.data_of("configmaps", "settings")["old"].is_null());
    }
}

#[test]
fn release_of_another_chart_needs_consent() {
    let bench = installed("");
    Chart::at(&bench, "other")
        .described("1.0.0", "")
        .template("password", PASSWORD);
    bench
        .cmd("install web other --adopt")
        .expect(3, &["is of the chart web, not of other"]);
}

#[test]
fn helm_can_have_the_release_back() {
    let bench = installed("");
    let uid = |bench: &Bench| {
        bench.live(&bench.config_map("settings", json!({})))["metadata"]["uid"].take()
    };
    let first = uid(&bench);
    bench.install_chart("--adopt").ok();
    bench.cmd("uninstall web --keep-objects --yes").ok();
    Chart::new(&bench).template("settings", SETTINGS.replace("IsUpgrade", "IsInstall"));
    helm_install(&bench, "--take-ownership");
    assert_eq!(uid(&bench), first);
}

#[test]
fn manifests_that_adopt_a_part_leave_helm_the_rest() {
    let bench = bench();
    Chart::new(&bench)
        .template("password", PASSWORD)
        .template("settings", SETTINGS);
    helm_install(&bench, "");
    let part = bench.config_map("settings", json!({}));
    bench.files.write("part.yaml", part.to_string());
    bench.cmd("install web part.yaml --adopt").ok();
    assert!(bench.data_of("secrets", "login").is_object());
    assert_eq!(helm_releases(&bench), "web\n");
}
