//! Installing, upgrading and pruning.

use super::namespace;
use crate::support::*;

#[test]
fn install_says_what_changed() {
    let bench = bench();
    let [same, edited, gone, new] =
        ["same", "edited", "gone", "new"].map(|name| bench.settings(name));
    bench
        .install(&[&same, &edited, &gone], "")
        .expect(0, &["3 created"]);
    let edited = with(&edited, json!({"data": {"mode": "slow"}}));
    bench.install(&[&same, &edited, &new], "").expect(
        0,
        &[
            "changed ConfigMap",
            "1 created, 1 changed, 1 pruned, 1 unchanged",
        ],
    );
    assert_eq!(
        bench.config_maps(),
        ["edited", "kubehost.release.web", "new", "same"]
    );
}

#[test]
fn install_waits_for_a_deployment_and_a_job() {
    let bench = bench_with_workloads();
    let web = bench.workload("Deployment", "web", "web:1");
    let job = bench.workload("Job", "migrate", "migrate:1");
    bench.install(&[&web, &job], "").ok();
    assert_eq!(bench.live(&web)["status"]["availableReplicas"], 1);
    assert_eq!(bench.live(&job)["status"]["succeeded"], 1);
}

#[test]
fn job_that_fails_fails_the_install() {
    let bench = bench_with_workloads();
    let job = bench.workload("Job", "migrate", "migrate:crash");
    bench
        .install(&[&job], "")
        .expect(1, &["Job", "migrate", "BackoffLimitExceeded"]);
}

#[test]
fn timeout_names_what_was_not_ready() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    bench
        .install(&[&web], "--timeout 4s")
        .expect(4, &["waiting for Deployment"]);
}

#[test]
fn no_wait_ends_once_the_objects_are_written() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "web:1");
    bench
        .install(&[&web], "--no-wait")
        .expect(0, &["created Deployment"]);
}

#[test]
fn resource_may_come_before_its_definition() {
    let bench = bench();
    let thing = bench.thing(json!({"size": "big"}));
    bench
        .install(&[&thing, &bench.definition(&["size"])], "--trust")
        .ok();
    assert_eq!(bench.live(&thing)["spec"]["size"], "big");
}

#[test]
fn no_prune_keeps_what_the_source_lost() {
    let bench = bench();
    let [one, other] = ["one", "other"].map(|name| bench.settings(name));
    bench.install(&[&one, &other], "").ok();
    bench.install(&[&one], "--no-prune").ok();
    assert!(bench.live(&other).is_object());
}

#[test]
fn prune_of_most_of_a_release_needs_its_flag() {
    let bench = bench();
    let all: Vec<Value> = (0..40)
        .map(|index| bench.settings(&format!("m{index}")))
        .collect();
    bench.install(&Vec::from_iter(&all), "").ok();
    bench
        .install(&[&all[0]], "--trust")
        .expect(3, &["39 of the release's 40", "--prune-most"]);
    bench
        .install(&[&all[0]], "--prune-most")
        .expect(0, &["39 pruned"]);
}

#[test]
fn empty_source_prunes_nothing() {
    let bench = bench();
    let settings = bench.settings("a");
    bench.install(&[&settings], "").ok();
    let empty_list = json!({"apiVersion": "v1", "kind": "List", "items": []});
    for objects in [&[][..], &[&empty_list]] {
        bench
            .install(objects, "--prune-most")
            .expect(2, &["holds no object"]);
    }
    assert!(bench.live(&settings).is_object());
}

#[test]
fn uninstall_deletes_members_of_every_kind() {
    let bench = bench();
    let objects = [
        bench.settings("a"),
        bench.secret("b", "x"),
        bench.widget("c", json!({})),
    ];
    bench.install(&Vec::from_iter(&objects), "--trust").ok();
    bench.cmd("uninstall web --yes").ok();
    assert!(objects.iter().all(|object| bench.live(object).is_null()));
    assert_eq!(bench.config_maps(), [""; 0]);
}

#[test]
fn source_may_bring_the_runs_namespace() {
    let mut bench = bench();
    bench.ns += "-new";
    let own = namespace(&bench.ns, json!({"team": "a"}));
    bench
        .install(&[&bench.settings("a"), &own], "--trust")
        .expect(0, &["2 created"]);
    assert_eq!(bench.live(&own)["metadata"]["labels"]["team"], "a");
}

#[test]
fn patch_and_rewrite_change_what_is_written() {
    let bench = bench();
    let web = bench.workload("Deployment", "web", "nginx:1");
    bench.files.write(
        "patch.yaml",
        "target: {kind: Deployment}\npatch: {spec: {replicas: 3}}",
    );
    bench
        .install(
            &[&web],
            "--no-wait --patch patch.yaml --rewrite-image docker.io=mirror.test",
        )
        .ok();
    let spec = &bench.live(&web)["spec"];
    assert_eq!(spec["replicas"], 3);
    assert_eq!(
        spec["template"]["spec"]["containers"][0]["image"],
        "mirror.test/library/nginx:1"
    );
}

#[test]
fn patch_without_a_target_is_refused() {
    let bench = bench();
    bench
        .files
        .write("patch.yaml", "target: {name: typo}\npatch: {data: {}}");
    bench
        .install(&[&bench.settings("a")], "--patch patch.yaml")
        .expect(2, &["patch.yaml:1: no object"]);
}
