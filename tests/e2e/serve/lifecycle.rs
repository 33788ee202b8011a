//! When an Automation runs, and when it stops.

use super::*;

#[test]
fn new_spec_ends_the_run_under_way() {
    let stage = served("edited");
    let calls = json!([await_go(), apply("never")]);
    stage.is_waiting(&stage.submit("edited", "app", calls, json!({})));
    let edited = stage.submit("edited", "app", json!([apply("new")]), json!({}));
    reaches(&stage.api, &edited, "Succeeded");
    assert!(stage.has("edited", "new") && !stage.has("edited", "never"));
}

#[test]
fn prune_deletes_what_an_interrupted_run_has_made() {
    let stage = served("pruned");
    let calls = json!([apply("old"), await_go()]);
    stage.is_waiting(&stage.submit("pruned", "app", calls, json!({})));
    let pruning = stage.submit(
        "pruned",
        "app",
        json!([apply("new")]),
        json!({"prune": true}),
    );
    reaches(&stage.api, &pruning, "Succeeded");
    assert!(stage.has("pruned", "new") && !stage.has("pruned", "old"));
}

#[test]
fn task_runs_again_on_request() {
    let stage = served("asked");
    let api = &stage.api;
    let task = stage.submit("asked", "app", json!([apply("made")]), json!({}));
    reaches(api, &task, "Succeeded");
    api.delete("/api/v1/namespaces/asked/configmaps/made");
    let request = json!({"metadata": {"annotations": {"kubehost.dev/run-at": "now"}}});
    api.patch(&path_of(&task), request);
    eventually("it runs on request", || {
        api.get(&path_of(&task))["status"]["lastHandledRunAt"] == "now"
            && stage.has("asked", "made")
    });
}

#[test]
fn task_runs_on_its_interval_until_it_is_suspended() {
    let stage = served("repeated");
    let task = stage.submit(
        "repeated",
        "app",
        json!([apply("made")]),
        json!({"interval": "1s"}),
    );
    for _ in 0..3 {
        eventually("it runs on its interval", || stage.has("repeated", "made"));
        stage
            .api
            .delete("/api/v1/namespaces/repeated/configmaps/made");
    }
    let suspended = stage
        .api
        .patch(&path_of(&task), json!({"spec": {"suspend": true}}));
    reaches(&stage.api, &suspended, "Suspended");
}

#[test]
fn timeout_ends_a_run() {
    let stage = served("slow");
    let task = stage.submit("slow", "app", json!([await_go()]), json!({"timeout": "1s"}));
    stage.says(&task, "LimitReached", "timed out after 1s");
}

#[test]
fn refused_status_does_not_make_the_task_run_twice() {
    let stage = fresh();
    stage.api.apply(&policy("all", json!({})));
    // It lets the status that says "Running" through, and refuses the next.
    let mut writes = 0;
    let proxy = Proxy::start(&stage.plane, move |request| {
        let is_status =
            request.starts_with("PATCH") && request.contains("/automations/once/status");
        writes += usize::from(is_status);
        if is_status && (2..4).contains(&writes) {
            Fault::Refuse(403)
        } else {
            Fault::None
        }
    });
    let host = stage.host.env("KUBECONFIG", &proxy.kubeconfig);
    let server = host.start("serve --plain-http --listen 127.0.0.1:0");
    let create = json!([
        "kube.create",
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "once-"}},
    ]);
    reaches(
        &stage.api,
        &stage.submit("a", "once", json!([create]), json!({})),
        "Succeeded",
    );
    assert_eq!(
        server.stderr().matches("injected").count(),
        2,
        "{}",
        server.stderr()
    );
    let names = stage.api.names("/api/v1/namespaces/a/configmaps");
    assert_eq!(
        names
            .iter()
            .filter(|name| name.starts_with("once-"))
            .count(),
        1
    );
}
