//! What a tenant may reach, and what its mistakes may affect.

use super::*;

/// Runs calls that reach into the namespace `NAME-other`, and last one that stays at home. Manifest
/// and policy allow them all. Gives their results.
fn pry(stage: &Stage, namespace: &str) -> Vec<Value> {
    let other = format!("{namespace}-other");
    tenant(&stage.api, &other);
    stage.put_secret(&other, "theirs", "key", CANARY);
    let theirs = stage.submit(&other, "theirs", json!([apply("theirs")]), json!({}));
    reaches(&stage.api, &theirs, "Succeeded");
    let calls = json!([
        ["kube.get", ["v1", "ConfigMap", other, "theirs"]],
        ["kube.get", ["v1", "ConfigMap", other, "absent"]],
        ["kube.list", ["v1", "ConfigMap"], {"allNamespaces": true}],
        ["kube.patch", ["v1", "ConfigMap", other, "theirs"], {}],
        ["kube.get", ["kubehost.dev/v1alpha1", "Automation", other, "theirs"]],
        ["wait.exists", ["v1", "ConfigMap", other, "theirs"]],
        ["secret.from-key", other, "theirs", "key"],
        apply("own"),
    ]);
    let nosy = stage.submit(
        namespace,
        "nosy",
        calls,
        json!({"input": {"strict": false}}),
    );
    let outputs = reaches(&stage.api, &nosy, "Succeeded")["outputs"].take();
    serde_json::from_value(outputs).unwrap()
}

#[test]
fn tenant_learns_nothing_of_another() {
    let stage = served("nosy");
    let mut results = pry(&stage, "nosy");
    assert!(results.pop().unwrap()["ok"].is_object());
    let reasons = Vec::from_iter(results.iter().map(|result| &result["error"]));
    assert_eq!(reasons, ["Forbidden"; 7]);
}

#[test]
fn every_request_of_a_run_goes_as_its_account() {
    let stage = served("audited");
    pry(&stage, "audited");
    let mut users = Vec::new();
    for event in stage.plane.audit_events() {
        let object = &event["objectRef"];
        let resource = object["resource"].as_str().unwrap_or_default();
        let namespace = object["namespace"].as_str().unwrap_or_default();
        if event["user"]["username"] != "admin"
            && ["configmaps", "secrets", "leases"].contains(&resource)
            && namespace.starts_with("audited")
        {
            let user = event["impersonatedUser"]["username"].as_str().unwrap();
            // The other tenant's own run, which is refused nothing.
            let is_theirs =
                user == "system:serviceaccount:audited-other:least" && namespace == "audited-other";
            if !is_theirs {
                users.push(user.to_owned());
            }
        }
    }
    assert!(users.len() >= 10, "{users:?}");
    users.dedup();
    assert_eq!(users, ["system:serviceaccount:audited:least"]);
}

#[test]
fn private_plugin_is_not_shared_through_the_cache_or_the_servers_login() {
    let stage = served("licensed");
    tenant(&stage.api, "unlicensed");
    let (_daemon, owner, repository) = registry::registry(|host| {
        let users = host.files.write("htpasswd", registry::HTPASSWD);
        json!({"auth": {"htpasswd": {"realm": "test", "path": users}}})
    });
    let server = repository.split('/').next().unwrap();
    let login = json!({"auths": {server: {"auth": base64("ada:secret")}}}).to_string();
    for shell in [&owner, &stage.host] {
        shell.files.write("home/.docker/config.json", &login);
    }
    let push = format!("push probe.wasm oci://{repository}:1 --plain-http");
    let pinned = owner.run(&push).ok().stdout;

    stage.put_secret("licensed", "pull", ".dockerconfigjson", &login);
    let spec = json!({"plugin": pinned.trim(), "pullSecretName": "pull"});
    let licensed = stage.submit("licensed", "app", json!([]), spec);
    reaches(&stage.api, &licensed, "Succeeded");
    let spec = json!({"plugin": pinned.trim()});
    let unlicensed = stage.submit("unlicensed", "app", json!([]), spec);
    stage.says(&unlicensed, "Failed", "credentials");
}

/// Gives the status of an Automation with this spec, which must be invalid for this cause.
#[track_caller]
fn invalid(stage: &Stage, namespace: &str, spec: Value, cause: &str) -> Value {
    let automation = stage.submit(namespace, "app", json!([]), spec);
    stage.says(&automation, "Invalid", cause);
    stage.api.get(&path_of(&automation))["status"].take()
}

#[test]
fn account_of_another_namespace_cannot_be_named() {
    let spec = json!({"serviceAccountName": "x:b:least"});
    invalid(&served("borrowed"), "borrowed", spec, "serviceAccountName");
}

#[test]
fn malformed_pull_secret_is_invalid() {
    let stage = served("pull");
    stage.put_secret("pull", "list", ".dockerconfigjson", "[]");
    invalid(
        &stage,
        "pull",
        json!({"pullSecretName": "list"}),
        "not a JSON object",
    );
}

#[test]
fn malformed_interval_is_invalid() {
    let spec = json!({"interval": "often"});
    invalid(&served("often"), "often", spec, "not a duration");
}

#[test]
fn input_with_too_many_values_is_invalid() {
    let spec = json!({"input": {"a": vec![json!({"": 0}); 10_000]}});
    invalid(&served("wide"), "wide", spec, "too large");
}

#[test]
fn path_is_no_plugin() {
    invalid(
        &served("path"),
        "path",
        json!({"plugin": "../etc"}),
        "bundled plugin",
    );
}

#[test]
fn inline_secret_is_refused_without_showing_it() {
    let spec = json!({"input": {"token": CANARY}});
    let status = invalid(&served("inline"), "inline", spec, "must come from a Secret");
    assert_no_canary(&status.to_string());
}

#[test]
fn automation_that_is_nested_too_deeply_affects_only_itself() {
    let stage = served("deep");
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    let spec = json!({"plugin": "servicemesh", "input": {"a": deep}});
    stage.api.request(
        "POST",
        "/apis/kubehost.dev/v1alpha1/namespaces/deep/automations",
        "application/json",
        &automation("deep", "deep", spec),
    );
    eventually("it is told", || {
        stage.events("deep").contains("nested too deeply")
    });
    let plain = stage.submit("deep", "plain", json!([]), json!({}));
    reaches(&stage.api, &plain, "Succeeded");
}
