//! Deleting an Automation uninstalls what it installed, and nothing else.

use super::*;

/// Installs the release `app`, with the ConfigMap `mine`, from the command line.
fn install_by_hand(stage: &Stage, namespace: &str) {
    let host = stage.publisher.env("KUBECONFIG", &stage.plane.kubeconfig);
    let calls = script(&host, json!([apply("mine")]), true);
    let plugin = format!("oci://{}:task --plain-http", stage.repository);
    host.run(&format!(
        "run {plugin} --trust --name app -n {namespace} -f {calls}"
    ))
    .ok();
}

pub fn delete(stage: &Stage, automation: &Value) {
    stage.api.delete(&path_of(automation));
    eventually("it is gone", || {
        stage.api.get(&path_of(automation)).is_null()
    });
}

#[test]
fn suspended_automation_leaves_a_release_of_its_name() {
    let stage = served("suspended");
    install_by_hand(&stage, "suspended");
    let spec = json!({"deletionPolicy": "Delete", "suspend": true});
    let automation = stage.submit("suspended", "app", json!([]), spec);
    reaches(&stage.api, &automation, "Suspended");
    delete(&stage, &automation);
    assert!(stage.has("suspended", "mine"));
    assert!(stage.events("suspended").contains("did not install it"));
}

#[test]
fn automation_that_only_failed_leaves_a_release_of_its_name() {
    let stage = served("failed");
    install_by_hand(&stage, "failed");
    let calls = json!([apply("mine"), ["panic", "as told"]]);
    let automation = stage.submit("failed", "app", calls, json!({"deletionPolicy": "Delete"}));
    reaches(&stage.api, &automation, "Failed");
    delete(&stage, &automation);
    assert!(stage.has("failed", "mine"));
}

#[test]
fn release_that_a_user_has_run_since_stays() {
    let stage = served("since");
    let spec = json!({"deletionPolicy": "Delete"});
    let automation = stage.submit("since", "app", json!([apply("mine")]), spec);
    reaches(&stage.api, &automation, "Succeeded");
    install_by_hand(&stage, "since");
    delete(&stage, &automation);
    assert!(stage.has("since", "mine"));
}

#[test]
fn half_finished_first_install_is_uninstalled() {
    let stage = served("half");
    let calls = json!([apply("first"), await_go()]);
    let automation = stage.submit("half", "app", calls, json!({"deletionPolicy": "Delete"}));
    stage.is_waiting(&automation);
    delete(&stage, &automation);
    assert!(!stage.has("half", "first"));
}

#[test]
fn automation_whose_spec_was_never_valid_can_be_deleted() {
    let stage = served("invalid");
    let spec = json!({"deletionPolicy": "Delete", "interval": "often"});
    let automation = stage.submit("invalid", "app", json!([]), spec);
    reaches(&stage.api, &automation, "Invalid");
    delete(&stage, &automation);
}

#[test]
fn policy_delete_uninstalls_the_release() {
    let stage = served("deleted");
    let spec = json!({"deletionPolicy": "Delete"});
    let automation = stage.submit("deleted", "app", json!([apply("made")]), spec);
    reaches(&stage.api, &automation, "Succeeded");
    delete(&stage, &automation);
    assert!(!stage.has("deleted", "made"));
    assert!(!stage.has("deleted", "kubehost.release.app"));
}

#[test]
fn members_stay_by_default() {
    let stage = served("orphaned");
    let automation = stage.submit("orphaned", "app", json!([apply("made")]), json!({}));
    reaches(&stage.api, &automation, "Succeeded");
    delete(&stage, &automation);
    assert!(stage.has("orphaned", "made"));
}

#[test]
fn automation_that_has_lost_its_status_is_still_uninstalled() {
    let stage = served("restored");
    let spec = json!({"deletionPolicy": "Delete"});
    let automation = stage.submit("restored", "app", json!([apply("made")]), spec);
    reaches(&stage.api, &automation, "Succeeded");
    // As after a restore from a backup, which drops statuses.
    let status = format!("{}/status", path_of(&automation));
    stage.api.patch(&status, json!({"status": null}));
    delete(&stage, &automation);
    assert!(!stage.has("restored", "made"));
}

#[test]
fn automation_without_rights_does_not_hold_up_its_namespace() {
    let stage = fresh();
    stage.plane.collect_garbage();
    let api = &stage.api;
    let _server = stage.serve("");
    api.apply(&policy("all", json!({})));
    let spec = json!({"deletionPolicy": "Delete"});
    let automation = stage.submit("b", "app", json!([apply("made")]), spec);
    reaches(api, &automation, "Succeeded");
    api.delete("/apis/rbac.authorization.k8s.io/v1/namespaces/b/rolebindings/all");
    api.delete("/api/v1/namespaces/b");
    eventually("the namespace is gone", || {
        api.get("/api/v1/namespaces/b").is_null()
    });
}

#[test]
fn removing_a_controller_says_which_finalizers_it_strands() {
    let stage = served("stranded");
    pack(
        &stage.publisher,
        "probe_controller",
        "keeper.wasm",
        everything(),
    );
    stage.publish("keeper.wasm", "keeper");
    let mut kept = config_map("kept");
    kept["metadata"]["namespace"] = "stranded".into();
    kept["data"] = json!({"finalizer": "test.dev/keep"});
    stage.api.apply(&kept);
    let spec = json!({
        "plugin": format!("oci://{}:keeper", stage.repository),
        "input": {"calls": null, "strict": null, "watches": [{"apiVersion": "v1", "kind": "ConfigMap", "map": "self"}]},
    });
    let automation = stage.submit("stranded", "keeper", json!([]), spec);
    eventually("its finalizer", || {
        stage.api.get(&path_of(&kept))["metadata"]["finalizers"].is_array()
    });
    delete(&stage, &automation);
    eventually("an Event", || {
        stage
            .events("stranded")
            .contains("the finalizer test.dev/keep stays on 1 object")
    });
}
