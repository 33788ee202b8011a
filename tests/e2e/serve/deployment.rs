//! How the server is deployed: its manifests, standbys and shards.

use super::*;

#[test]
fn a_standby_finishes_a_killed_leaders_run() {
    let stage = fresh();
    let api = &stage.api;
    let (mut leader, _) = stage.serve("");
    api.apply(&policy("all", json!({})));
    leader.until_it_says("leading");
    let (mut standby, port) = stage.serve("-v");
    standby.until_it_says("waiting for");
    let create = json!([
        "kube.create",
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "once-"}},
    ]);
    let done = stage.submit("b", "done", json!([create]), json!({}));
    let task = stage.submit(
        "a",
        "task",
        json!([apply("first"), await_go(), create]),
        json!({}),
    );
    reaches(api, &done, "Succeeded");
    stage.is_waiting(&task);
    assert!(
        fetch(port, "/metrics").contains("kubehost_leader 0")
            && !standby.stderr().contains("Automation \"")
    );
    drop(leader);
    let mut go = config_map("go");
    go["metadata"]["namespace"] = "a".into();
    api.apply(&go);
    reaches(api, &task, "Succeeded");
    for namespace in ["a", "b"] {
        assert_eq!(
            api.names(&format!("/api/v1/namespaces/{namespace}/configmaps"))
                .iter()
                .filter(|name| name.starts_with("once-"))
                .count(),
            1
        );
    }
}

#[test]
fn shards_keep_to_their_own() {
    let stage = fresh();
    let api = &stage.api;
    api.apply(&policy("all", json!({})));

    let shards = [("x", "a", "-n a"), ("y", "b", "")].map(|(shard, namespace, narrowing)| {
        let flags = format!("--selector shard={shard} {narrowing}");
        let server = serving::install(&stage.plane, &stage.host, &flags)
            .start(&format!("serve --plain-http --listen 127.0.0.1:0 {flags}"));
        let object = stage.submit(namespace, &format!("for-{shard}"), json!([]), json!({}));
        reaches(
            api,
            &api.patch(
                &path_of(&object),
                json!({"metadata": {"labels": {"shard": shard}}}),
            ),
            "Succeeded",
        );
        server
    });
    for (server, name) in shards.iter().zip(["for-x", "for-y"]) {
        eventually("its log", || server.stderr().contains(name));
    }
    assert!(!shards[0].stderr().contains("for-y") && !shards[1].stderr().contains("for-x"));
}

#[test]
fn the_manifests_ask_for_little_and_name_no_user_id() {
    let objects = testbed::yaml(
        &offline()
            .run("manifests --image registry.example/host:1")
            .ok()
            .stdout,
    );
    let rules: Vec<_> = objects
        .iter()
        .filter_map(|object| object["rules"].as_array())
        .flatten()
        .collect();
    assert!(
        !json!(rules).to_string().contains('*') && !json!(rules).to_string().contains("secrets")
    );
    let pod = &objects.last().unwrap()["spec"]["template"]["spec"];
    assert!(
        pod["securityContext"]["runAsNonRoot"] == true && !pod.to_string().contains("runAsUser")
    );
    assert!(
        pod["containers"][0]["securityContext"]["readOnlyRootFilesystem"] == true
            && pod["containers"][0]["image"] == "registry.example/host:1"
    );
}
