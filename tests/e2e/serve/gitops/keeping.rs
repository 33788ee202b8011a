//! Drift, rollback and adoption.

use super::*;

fn edit(site: &Site, name: &str) {
    let path = format!(
        "{}?fieldManager=kubectl-edit",
        site.path("configmaps", name)
    );
    site.api.patch(&path, json!({"data": {"k": "edited"}}));
}

#[test]
fn drift_is_put_right_at_the_next_interval() {
    let site = site("drift", json!({}));
    let spec = json!({"interval": "1s", "correctDrift": true});
    let automation = site.install_objects(&[&config_map("a"), &config_map("b")], spec);
    eventually("it has run", || {
        site.has("drift", "a") && site.has("drift", "b")
    });
    edit(&site, "a");
    site.api.delete(&site.path("configmaps", "b"));
    eventually("both are back", || {
        site.data("a")["k"] == "v" && site.has("drift", "b")
    });
    site.api.delete(&path_of(&automation));
}

#[test]
fn edited_field_is_left_unless_the_automation_opts_in() {
    let site = site("edited", json!({}));
    let automation = site.install_objects(&[&config_map("a")], json!({"interval": "1s"}));
    eventually("it has run", || site.has("edited", "a"));
    edit(&site, "a");
    site.says(&automation, "Failed", "kubectl-edit");
    assert_eq!(site.data("a")["k"], "edited");
    site.api.delete(&path_of(&automation));
}

#[test]
fn repeated_run_of_a_chart_runs_no_hook() {
    let site = site("repeated", json!({}));
    let annotations = json!({"helm.sh/hook": "post-install,post-upgrade"});
    let hook = with(
        &config_map("hook"),
        json!({"metadata": {"annotations": annotations}}),
    );
    site.publish_chart("1.0.0", &[("templates/hook.yaml", &hook.to_string())]);
    let automation = site.install_chart(json!({}));
    reaches(&site.api, &automation, "Succeeded");
    site.api.delete(&site.path("configmaps", "hook"));
    site.api.delete(&site.path("configmaps", "settings"));
    let again = json!({"metadata": {"annotations": {"kubehost.dev/run-at": "1"}}});
    site.api.patch(&path_of(&automation), again);
    eventually("it has run", || {
        site.api.get(&path_of(&automation))["status"]["lastHandledRunAt"] == "1"
    });
    assert!(site.has("repeated", "settings"));
    assert!(!site.has("repeated", "hook"));
}

#[test]
fn failed_upgrade_is_rolled_back() {
    let site = site("undone", json!({}));
    let spec = json!({"atomic": true});
    reaches(
        &site.api,
        &site.install_objects(&[&config_map("a")], spec.clone()),
        "Succeeded",
    );
    let changed = with(&config_map("a"), json!({"data": {"k": "next"}}));
    let invalid = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "invalid"},
        "spec": {"ports": [{"port": 99_999}]},
    });
    let automation = site.install_objects(&[&changed, &invalid], spec);
    site.says(&automation, "RolledBack", "rolled back to revision 1");
    assert_eq!(site.data("a")["k"], "v");
    let history = site.cmd("history web -o json").json();
    assert_eq!(history.as_array().unwrap().len(), 3);
    assert_eq!(history[2]["user"], "system:serviceaccount:undone:least");
}

#[test]
fn adoption_needs_the_policy() {
    let site = site("adopting", json!({}));
    site.put_config_map("a", json!({}));
    let objects = [&config_map("a")];
    site.says(
        &site.install_objects(&objects, json!({})),
        "Failed",
        "spec.adopt",
    );
    let automation = site.install_objects(&objects, json!({"adopt": true}));
    site.says(&automation, "Denied", "adoption");
    site.allow(json!({"adoption": true}));
    reaches(&site.api, &automation, "Succeeded");
    site.cmd("status web --check").expect(0, &["adopting/a"]);
}

#[test]
fn command_line_needs_consent_to_change_an_automations_release() {
    let site = site("guarded", json!({}));
    let automation = site.install_objects(&[&config_map("a")], json!({}));
    reaches(&site.api, &automation, "Succeeded");
    let source = site.url("/open/0.yaml");
    let fact = ["belongs to an Automation"];
    site.cmd(&format!("install web {source}")).expect(3, &fact);
    site.cmd("rollback web 1").expect(3, &fact);
    site.cmd(&format!("run manifests --name web --files {source}"))
        .expect(0, &fact);
}
