//! An AutomationPolicy that narrows a plugin, and holds it to a ceiling.

use super::*;

fn pod(name: &str, spec: Value) -> Value {
    let containers = json!([{"name": "main", "image": "registry.test/web:1"}]);
    let template = json!({"spec": with(&spec, json!({"containers": containers}))});
    json!([
        "kube.apply",
        {
            "apiVersion": "v1",
            "kind": "PodTemplate",
            "metadata": {"name": name},
            "template": template,
        },
    ])
}

#[test]
fn a_policy_narrows_a_wildcard_only_if_it_says_so() {
    let stage = fresh();
    let allow = json!({"kube": [{"verbs": ["apply"], "kind": "ConfigMap", "names": ["allowed"]}]});
    stage.api.apply(&policy("p", json!({"allow": allow})));
    let _server = stage.serve("");
    let within = stage.submit("a", "within", json!([apply("allowed")]), json!({}));
    stage.says(&within, "Denied", "asks for more than the policy allows");

    stage
        .api
        .apply(&policy("p", json!({"allow": allow, "narrow": true})));
    reaches(&stage.api, &within, "Succeeded");
    let beyond = stage.submit("a", "beyond", json!([apply("other")]), json!({}));
    stage.says(&beyond, "Denied", "the policy does not allow it");
    assert!(stage.has("a", "allowed") && !stage.has("a", "other"));
}

#[test]
fn the_status_names_the_power_that_a_ceiling_lacks() {
    let stage = fresh();
    let powers = json!({"podSecurity": "baseline", "images": ["registry.test/*"]});
    stage.api.apply(&policy("p", json!({"powers": powers})));
    let _server = stage.serve("");
    let within = stage.submit("a", "within", json!([pod("plain", json!({}))]), json!({}));
    let beyond = stage.submit(
        "a",
        "beyond",
        json!([pod("root", json!({"hostPID": true}))]),
        json!({}),
    );
    reaches(&stage.api, &within, "Succeeded");
    stage.says(&beyond, "Denied", "powers: {podSecurity: privileged}");

    // The server must keep these as they are, or the ceiling would change in silence.
    let misspelt = json!({
        "rbac": [
            {"verbs": ["get"], "apiGroups": [""], "resources": ["pods"], "resourceName": ["a"]},
        ],
    });
    let invalid = stage
        .api
        .apply(&policy("misspelt", json!({"powers": misspelt})));
    stage.says(&invalid, "Invalid", "resourceName");
    let lowest = stage.api.apply(&policy("empty", json!({"powers": null})));
    assert!(lowest["spec"].get("powers").is_some());
}
