//! What a tenant may reach, and what its mistakes may affect.

use super::*;

#[test]
fn a_tenant_learns_nothing_of_another_even_if_manifest_and_policy_allow_all() {
    let stage = fresh();
    let api = &stage.api;
    let _server = stage.serve("");
    api.apply(&policy("all", json!({})));
    let secret = |namespace, name, data| {
        api.apply(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": namespace},
            "data": data,
        }))
    };
    secret("b", "theirs", json!({"key": base64(CANARY)}));
    reaches(
        api,
        &stage.submit("b", "theirs", json!([apply("theirs")]), json!({})),
        "Succeeded",
    );
    let before = stage.plane.audit_events().len();
    let calls = json!([
        ["kube.get", ["v1", "ConfigMap", "b", "theirs"]],
        ["kube.get", ["v1", "ConfigMap", "b", "absent"]],
        ["kube.list", ["v1", "ConfigMap"], {"allNamespaces": true}],
        ["kube.patch", ["v1", "ConfigMap", "b", "theirs"], {}],
        ["kube.get", ["kubehost.dev/v1alpha1", "Automation", "b", "theirs"]],
        ["wait.exists", ["v1", "ConfigMap", "b", "theirs"]],
        ["secret.from-key", "b", "theirs", "key"],
        apply("own"),
    ]);
    let outputs = reaches(
        api,
        &stage.submit("a", "nosy", calls, json!({"input": {"strict": false}})),
        "Succeeded",
    )["outputs"]
        .take();
    assert!(
        outputs.as_array().unwrap()[..7]
            .iter()
            .all(|result| result["error"] == "Forbidden")
            && stage.has("a", "own"),
        "{outputs}"
    );
    let events = stage.plane.audit_events().split_off(before);
    let is_for_the_run = |event: &&Value| {
        event["user"]["username"] != "admin"
            && ["configmaps", "secrets", "leases"]
                .iter()
                .any(|kind| event["objectRef"]["resource"] == *kind)
            && event["objectRef"]["namespace"] != "kubehost-system"
    };
    let identities: Vec<_> = events
        .iter()
        .filter(is_for_the_run)
        .filter(|event| event["objectRef"]["name"] != "kubehost.release.theirs")
        .map(|event| &event["impersonatedUser"]["username"])
        .collect();
    assert!(
        identities.len() >= 10
            && identities
                .iter()
                .all(|user| *user == "system:serviceaccount:a:least"),
        "{identities:?}"
    );

    let (_daemon, owner, repository) = registry::registry(|host| {
        json!({
            "auth": {
                "htpasswd": {
                    "realm": "test",
                    "path": host.files.write("htpasswd", registry::HTPASSWD),
                },
            },
        })
    });
    let docker =
        json!({"auths": {repository.split('/').next().unwrap(): {"auth": base64("ada:secret")}}})
            .to_string();
    for shell in [&owner, &stage.host] {
        shell.files.write("home/.docker/config.json", &docker);
    }
    let pinned = owner
        .run(&format!(
            "push probe.wasm oci://{repository}:1 --plain-http"
        ))
        .ok()
        .stdout;
    secret("b", "pull", json!({".dockerconfigjson": base64(&docker)}));
    reaches(
        api,
        &stage.submit(
            "b",
            "private",
            json!([]),
            json!({"plugin": pinned.trim(), "pullSecretName": "pull"}),
        ),
        "Succeeded",
    );
    stage.says(
        &stage.submit("a", "private", json!([]), json!({"plugin": pinned.trim()})),
        "Failed",
        "credentials",
    );
    stage.says(
        &stage.submit(
            "a",
            "borrowed",
            json!([]),
            json!({"serviceAccountName": "x:b:least"}),
        ),
        "Invalid",
        "serviceAccountName",
    );
}

#[test]
fn policies_decide_and_a_malformed_object_affects_only_itself() {
    let stage = fresh();
    let api = &stage.api;
    let _server = stage.serve("");
    let first = stage.submit("a", "first", json!([apply("first")]), json!({}));
    stage.says(&first, "Denied", "no AutomationPolicy selects");
    stage.says(
        &api.apply(&policy("slip", json!({"denny": {}}))),
        "Invalid",
        "denny",
    );
    for (spec, text) in [
        (
            json!({"sources": ["servicemesh"]}),
            "does not list the source",
        ),
        (
            json!({"serviceAccountNames": ["other"]}),
            "does not list the service account",
        ),
        (json!({"digests": []}), "does not list this build"),
        (
            json!({"allow": {"kube": []}}),
            "asks for more than the policy allows",
        ),
    ] {
        api.apply(&policy("main", spec));
        eventually(text, || {
            api.get(&path_of(&first))["status"]["conditions"][1]["message"]
                .as_str()
                .is_some_and(|message| message.contains(text))
        });
    }
    assert!(!stage.has("a", "first"));
    api.apply(&policy("main", json!({})));
    reaches(api, &first, "Succeeded");

    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    api.request(
        "POST",
        "/apis/kubehost.dev/v1alpha1/namespaces/a/automations",
        "application/json",
        &automation(
            "a",
            "deep",
            json!({"plugin": "servicemesh", "input": {"a": deep}}),
        ),
    );
    eventually("it is told", || {
        json!(api.list("/api/v1/namespaces/a/events"))
            .to_string()
            .contains("nested too deeply")
    });
    let metadata = json!({"name": "list", "namespace": "a"});
    api.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "stringData": {".dockerconfigjson": "[]"},
    }));
    for (name, spec, text) in [
        (
            "pull",
            json!({"pullSecretName": "list"}),
            "not a JSON object",
        ),
        ("interval", json!({"interval": "often"}), "not a duration"),
        (
            "large",
            json!({"input": {"a": vec![json!({"": 0}); 10_000]}}),
            "too large",
        ),
        ("plugin", json!({"plugin": "../etc"}), "bundled plugin"),
        (
            "inline",
            json!({"input": {"token": CANARY}}),
            "must come from a Secret",
        ),
    ] {
        let object = stage.submit("a", name, json!([]), spec);
        stage.says(&object, "Invalid", text);
        assert_no_canary(&api.get(&path_of(&object))["status"].to_string());
    }

    let running = stage.submit(
        "b",
        "running",
        json!([await_go(), apply("late")]),
        json!({}),
    );
    stage.is_waiting(&running);
    api.apply(&policy(
        "main",
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "a"}}}),
    ));
    reaches(api, &running, "Denied");
    assert!(
        api.list("/apis/coordination.k8s.io/v1/namespaces/b/leases")
            .is_empty(),
        "the run has ended"
    );
}
