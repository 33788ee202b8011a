//! What an Automation's status, its Events and the log say about trouble.

use super::*;
use crate::stand_in_http::{Reply, StandIn};

#[test]
fn timeout_bounds_the_pull_and_is_advised_as_a_field() {
    let stage = served("stalled");
    let registry = StandIn::start(|_| Reply::Stall);
    let spec = json!({"plugin": format!("oci://{}/p:1", registry.address), "timeout": "1s"});
    let automation = stage.api.apply(&automation("stalled", "app", spec));
    stage.says(
        &automation,
        "LimitReached",
        "timed out after 1s\nraise it with spec.timeout",
    );
}

#[test]
fn timeout_does_not_start_again_after_the_pull() {
    let stage = served("phases");
    reaches(
        &stage.api,
        &stage.submit("phases", "compile", json!([]), json!({})),
        "Succeeded",
    );
    let real = stage.repository.replace("/team/probe", "");
    let slow = StandIn::start(move |request| {
        if request.target.contains("/blobs/") {
            std::thread::sleep(std::time::Duration::from_secs(3));
        }
        Reply::Forward(real.clone())
    });
    let spec =
        json!({"plugin": format!("oci://{}/team/probe:task", slow.address), "timeout": "5s"});
    let automation = stage.submit("phases", "app", json!([["sleep", 3000]]), spec);
    stage.says(&automation, "LimitReached", "timed out after 5s");
}

#[test]
fn key_that_keeps_failing_shows_until_it_is_gone() {
    let stage = served("failing");
    pack(
        &stage.publisher,
        "probe_controller",
        "controller.wasm",
        everything(),
    );
    let mut key = config_map("fail");
    key["metadata"]["namespace"] = "failing".into();
    stage.api.apply(&key);
    let watches = json!([{"apiVersion": "v1", "kind": "ConfigMap", "map": "self"}]);
    let plugin = stage.publish("controller.wasm", "controller");
    let spec = json!({"plugin": plugin, "input": {"watches": watches}});
    let controller = stage.api.apply(&automation("failing", "app", spec));

    let status = reaches(&stage.api, &controller, "ReconcileFailed");
    assert_eq!(status["conditions"][0]["status"], "False");
    eventually("an Event", || {
        stage.events("failing").contains("keeps failing")
    });
    assert!(
        stage
            .server
            .stderr()
            .contains(r#"ConfigMap \"failing/fail\" keeps failing"#)
    );
    stage.api.delete(&path_of(&key));
    reaches(&stage.api, &controller, "Watching");
}

#[test]
fn automation_that_slipped_past_the_schema_affects_only_itself() {
    let stage = fresh();
    let prune = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/prune/type";
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/automations.kubehost.dev";
    let loosen = json!([{"op": "replace", "path": prune, "value": "string"}]);
    assert_eq!(
        stage
            .api
            .request("PATCH", path, "application/json-patch+json", &loosen)
            .0,
        200
    );
    let odd = automation("a", "odd", json!({"plugin": "servicemesh", "prune": "yes"}));
    let automations = "/apis/kubehost.dev/v1alpha1/namespaces/a/automations";
    eventually("it is stored", || {
        stage
            .api
            .request("POST", automations, "application/json", &odd)
            .0
            == 201
    });
    let sound = stage.submit("a", "sound", json!([]), json!({"suspend": true}));
    let _server = stage.serve("");
    stage.says(&odd, "Invalid", "expected a boolean");
    reaches(&stage.api, &sound, "Suspended");
}
