//! What a prune and an uninstall must not take.

use crate::support::*;

fn plain(bench: &Bench, name: &str) -> Value {
    bench.config_map(name, json!({"a": "b"}))
}

#[test]
fn an_object_that_moved_to_its_kinds_other_group_is_not_pruned() {
    let bench = bench();
    let subject = json!({"kind": "Pod", "namespace": bench.ns, "name": "p"});
    let old = bench.object("v1", "Event", "e", json!({"involvedObject": subject}));
    bench.apply_all(&[&old], "").ok();
    let new = bench.object(
        "events.k8s.io/v1",
        "Event",
        "e",
        json!({"regarding": subject}),
    );
    bench.apply_all(&[&new], "--prune").ok();
    assert!(bench.live(&old).is_object());
}

#[test]
fn a_prune_beyond_the_runs_grants_needs_consent() {
    let bench = bench();
    let account = bench.object("v1", "ServiceAccount", "earlier", json!({}));
    bench.apply_all(&[&account, &plain(&bench, "a")], "").ok();
    let rule = json!({
        "verbs": ["apply"],
        "kind": "ConfigMap",
        "plural": "configmaps",
        "namespaces": ["${namespace}"],
    });
    bench.permit(json!({"kube": [rule]}));
    let run = format!(
        "run probe.wasm -f {}",
        script(&bench, bench.applies(&["a"]), true)
    );
    // A run without --prune first makes the record this plugin's own.
    bench.cmd(&run).ok();
    bench
        .cmd(&format!("{run} --prune"))
        .expect(3, &["was not granted", "ServiceAccount"]);
    assert!(bench.live(&account).is_object());
    bench.cmd(&format!("{run} --prune --trust")).ok();
    assert!(bench.live(&account).is_null());
}

#[test]
fn a_volume_is_kept_as_its_claim_is() {
    let bench = bench();
    let volume = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": bench.ns},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "hostPath": {"path": "/data"},
        },
    });
    bench.apply_all(&[&volume], "").ok();
    bench
        .cmd("uninstall probe --yes")
        .expect(0, &["will keep PersistentVolume"]);
    assert!(bench.live(&volume)["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_kept_claim_is_cut_loose_from_an_owner_that_goes() {
    let bench = bench();
    let member = plain(&bench, "member");
    bench.apply_all(&[&member], "").ok();
    let owned_by =
        |owner: &Value| json!({"metadata": {"ownerReferences": [owner_reference(owner)]}});
    let between = bench.api.apply(&with(
        &plain(&bench, "between"),
        owned_by(&bench.live(&member)),
    ));
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let claim = bench.object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}));
    bench
        .apply_all(&[&with(&claim, owned_by(&between))], "")
        .ok();
    bench
        .cmd("uninstall probe --yes")
        .expect(0, &["will keep PersistentVolumeClaim"]);
    let metadata = bench.live(&claim)["metadata"].take();
    assert!(
        metadata["ownerReferences"].is_null() && metadata["deletionTimestamp"].is_null(),
        "{metadata}"
    );
}

#[test]
fn the_keep_marks_of_other_tools_are_obeyed() {
    let bench = bench();
    let marked = |name, key: &str, value| {
        with(
            &plain(&bench, name),
            json!({"metadata": {"annotations": {key: value}}}),
        )
    };
    let helm = marked("helm", "helm.sh/resource-policy", "keep");
    let argo = marked("argo", "argocd.argoproj.io/sync-options", "Prune=false");
    let flux = marked("flux", "kustomize.toolkit.fluxcd.io/prune", "disabled");
    let rest = plain(&bench, "rest");
    bench.apply_all(&[&helm, &argo, &flux, &rest], "").ok();
    bench
        .apply_all(&[&rest], "--prune")
        .expect(0, &["helm.sh/resource-policy asks"]);
    bench.cmd("uninstall probe --yes --delete-kept").ok();
    assert_eq!(bench.config_maps(), ["argo", "flux", "helm"]);
}

#[test]
fn a_member_that_another_tool_has_taken_over_stays() {
    let bench = bench();
    let [helm, applier, edited] = ["helm", "applier", "edited"].map(|name| plain(&bench, name));
    bench.apply_all(&[&helm, &applier, &edited], "").ok();
    bench.patch_as(
        "helm",
        &helm,
        "",
        json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "web"}}}),
    );
    bench.kubectl(
        "apply --server-side --field-manager other -f object.json",
        &applier,
    );
    bench.patch_as("kubectl-edit", &edited, "", json!({"data": {"a": "c"}}));
    bench
        .cmd("uninstall probe --yes")
        .expect(0, &["now managed by the Helm release \"web\""]);
    assert_eq!(bench.config_maps(), ["applier", "helm"]);
}

#[test]
fn a_namespace_with_another_release_in_it_needs_force() {
    let bench = bench();
    let inner = Bench {
        ns: format!("{}-inner", bench.ns),
        ..bench.clone()
    };
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": inner.ns}});
    bench.apply_all(&[&namespace], "").ok();
    inner.probe(inner.applies(&["a"]), "--name tenant").ok();
    let tenant = format!("the release {}/tenant", inner.ns);
    bench
        .cmd("uninstall probe --yes --delete-kept")
        .expect(1, &[&tenant, "--force"]);
    assert!(bench.live(&namespace)["metadata"]["deletionTimestamp"].is_null());
    bench
        .cmd("uninstall probe --dry-run --delete-kept --force")
        .expect(0, &[&tenant, "will delete Namespace"]);
}

#[test]
fn a_prune_of_a_namespace_that_the_run_still_uses_needs_force() {
    let bench = bench();
    let name = format!("{}-used", bench.ns);
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let inside = with(
        &plain(&bench, "inside"),
        json!({"metadata": {"namespace": name}}),
    );
    bench.apply_all(&[&namespace, &inside], "").ok();
    bench
        .apply_all(&[&inside], "--prune --delete-kept")
        .expect(1, &["-used/inside", "--force"]);
    assert!(bench.live(&namespace)["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_crd_with_resources_of_others_needs_force() {
    let bench = bench();
    let api_version = format!("{}.dev/v1", bench.ns);
    let definition = crds::define(&api_version, "Thing", "Namespaced", json!({}));
    let thing = |name| bench.object(&api_version, "Thing", name, json!({}));
    bench.apply_all(&[&definition, &thing("ours")], "").ok();
    bench.api.apply(&thing("theirs"));
    let refused = bench
        .probe(bench.applies(&["a"]), "--prune --delete-kept")
        .expect(1, &["/theirs", "--force"]);
    assert!(!refused.stderr.contains("/ours") && bench.live(&thing("ours")).is_object());
    bench
        .probe(bench.applies(&["a"]), "--prune --delete-kept --force")
        .ok();
    assert!(bench.live(&definition).is_null());
}

#[test]
fn a_prune_of_most_of_a_release_warns_where_nobody_can_be_asked() {
    for (flags, warns) in [("--prune", true), ("--prune --prune-most", false)] {
        let bench = bench();
        let objects: Vec<Value> = (0..12)
            .map(|index| plain(&bench, &format!("c{index}")))
            .collect();
        bench.apply_all(&Vec::from_iter(&objects), "").ok();
        let pruned = bench.apply_all(&[&objects[0]], flags).ok();
        assert_eq!(
            pruned.stderr.contains("11 of the release's 12 members"),
            warns,
            "{}",
            pruned.stderr
        );
        assert_eq!(bench.config_maps(), ["c0", "kubehost.release.probe"]);
    }
}

#[test]
fn a_release_that_stopped_applying_an_object_does_not_block_its_owner() {
    let bench = bench();
    bench.probe(bench.applies(&["shared"]), "--name owner").ok();
    bench
        .probe(bench.applies(&["shared", "own"]), "--name guest")
        .ok();
    bench
        .cmd("uninstall owner --yes")
        .expect(1, &["also applies"]);
    bench.probe(bench.applies(&["own"]), "--name guest").ok();
    bench.cmd("uninstall owner --yes").ok();
    assert_eq!(bench.config_maps(), ["kubehost.release.guest", "own"]);
}

#[test]
fn a_proxys_404_does_not_pass_for_absence() {
    for (method, path) in [
        ("DELETE", "/configmaps/a"),
        ("GET", "/configmaps?"),
        ("GET", "/configmaps/kubehost"),
    ] {
        let bench = bench();
        bench.probe(bench.applies(&["a"]), "").ok();
        let proxy = Proxy::start(&SHARED, move |line| {
            if line.starts_with(method) && line.contains(path) {
                Fault::PlainText(404, "404 page not found")
            } else {
                Fault::None
            }
        });
        bench
            .through(&proxy)
            .cmd("uninstall probe --yes")
            .expect(1, &["a 404 that names no object"]);
        assert_eq!(bench.config_maps(), ["a", "kubehost.release.probe"]);
    }
}

#[test]
fn a_custom_resource_goes_before_its_operator() {
    let bench = bench();
    let resource = with(
        &bench.widget("w", json!({})),
        json!({"metadata": {"finalizers": ["test.dev/clean-up"]}}),
    );
    let operator = bench.workload("Deployment", "operator", "operator:1");
    bench.apply_all(&[&resource, &operator], "").ok();
    let mut running = bench.start(&format!("uninstall probe --yes -n {}", bench.ns));
    running.until_it_says("held by the finalizer test.dev/clean-up");
    assert!(bench.live(&operator).is_object());
    bench.api.patch(
        &path_of(&resource),
        json!({"metadata": {"finalizers": null}}),
    );
    running.finish().ok();
    assert!(bench.live(&operator).is_null());
}

#[test]
fn a_prune_of_most_of_a_release_asks_on_a_terminal_even_with_trust() {
    const ON_TERMINAL: &str = "import pty, sys; pty.spawn(sys.argv[1:])";
    let bench = bench();
    let objects: Vec<Value> = (0..12)
        .map(|index| plain(&bench, &format!("c{index}")))
        .collect();
    bench.apply_all(&Vec::from_iter(&objects), "").ok();
    let calls = script(&bench, json!([["kube.apply", objects[0]]]), true);
    let run = format!("run probe.wasm --trust --prune -f {calls} -n {}", bench.ns);
    let mut arguments = vec!["-c", ON_TERMINAL, HOST];
    arguments.extend(run.split(' '));
    for (answer, left) in [("n\n", 13), ("y\n", 2)] {
        let running = bench.program("python3").start_with(&arguments, answer);
        running.finish().expect(0, &["Go ahead?"]);
        assert_eq!(bench.config_maps().len(), left);
    }
}
