//! Through a ClusterExtension. Each test has a control plane of its own.

use std::time::Duration;

use stand_ins::catalog;

use super::*;

const EXTENSIONS: &str = "/apis/olm.operatorframework.io/v1/clusterextensions";
const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";

struct Cluster {
    _stand_ins: stand_ins::StandIns,
    bench: Bench,
    plane: ControlPlane,
}

fn istio() -> Value {
    json!({
        "apiVersion": "sailoperator.io/v1",
        "kind": "Istio",
        "metadata": {"name": "default"},
        "spec": {"namespace": "istio-system"},
    })
}

impl Cluster {
    fn new() -> Self {
        let plane = ControlPlane::start(Options::default());
        crds::install(&plane.api, crds::OLM_V1);
        Self {
            _stand_ins: stand_ins::start(&plane.api, Duration::from_millis(100), true),
            bench: bench_on(&plane),
            plane,
        }
    }

    fn install(&self, flags: &str) -> Finished {
        self.bench.cmd(&format!("install op olm://{MESH} {flags}"))
    }

    fn with_istio(&self, flags: &str) -> Finished {
        let resource = json!({"object": istio(), "waitFor": {"condition": "Ready"}});
        let input = resources(&self.bench, json!([resource]));
        self.install(&format!("{input} {flags}"))
    }

    fn extension(&self) -> Value {
        self.bench.api.get(&format!("{EXTENSIONS}/{MESH}"))
    }

    fn version(&self) -> Value {
        self.extension()["status"]["install"]["bundle"]["version"].take()
    }
}

#[test]
fn resource_of_a_kind_that_the_operator_brings_is_created_and_awaited() {
    let cluster = Cluster::new();
    cluster.with_istio("--trust").expect(0, &["4 created"]);
    let live = cluster.bench.live(&istio());
    assert_eq!(live["status"]["conditions"][0]["status"], "True");
    cluster.with_istio("").expect(0, &["4 unchanged"]);
}

#[test]
fn preview_shows_a_resource_whose_kind_is_not_served_yet() {
    let cluster = Cluster::new();
    cluster
        .with_istio("--dry-run")
        .expect(0, &["ClusterExtension", "Istio"]);
    assert!(cluster.extension().is_null());
}

#[test]
fn consent_names_the_account_that_is_cluster_admin() {
    let cluster = Cluster::new();
    cluster
        .install("")
        .expect(3, &["needs your consent", "installer"]);
    assert!(cluster.extension().is_null());
}

#[test]
fn upgrade_waits_past_the_steps_that_succeed_on_the_way() {
    let cluster = Cluster::new();
    cluster.install("--trust --version 1.0.0").ok();
    assert_eq!(cluster.version(), "1.0.0");
    cluster.install("--version 4.0.0").ok();
    assert_eq!(cluster.version(), "4.0.0");
}

#[test]
fn failing_upgrade_times_out_with_the_cause() {
    let cluster = Cluster::new();
    cluster.install("--trust --version 1.0.0").ok();
    cluster
        .install("--version 9.0.0 --set waitTimeout=4s")
        .expect(4, &["timed out", "no bundles found"]);
}

#[test]
fn blocked_extension_ends_the_wait() {
    Cluster::new()
        .install(&format!("--trust --set channel={}", catalog::BLOCKED))
        .expect(1, &["Blocked", "declares a dependency"]);
}

#[test]
fn no_account_is_made_where_olm_needs_none() {
    let cluster = Cluster::new();
    let api_version = "olm.operatorframework.io/v1";
    let lenient = crds::define(api_version, "ClusterExtension", "Cluster", json!({}));
    cluster.bench.api.apply(&lenient);
    cluster.install("--trust").expect(0, &["1 created"]);
    assert!(cluster.extension()["spec"]["serviceAccount"].is_null());
}

#[test]
fn package_stays_with_v1_when_v0_is_there_too() {
    let cluster = Cluster::new();
    cluster.install("--trust").ok();
    crds::install(&cluster.bench.api, crds::OLM);
    cluster.install("").expect(0, &["3 unchanged"]);
}

#[test]
fn uninstall_removes_the_resources_and_then_the_extension_and_then_its_rights() {
    let cluster = Cluster::new();
    cluster.with_istio("--trust").ok();
    cluster
        .bench
        .cmd("uninstall op --yes")
        .expect(0, &["deletes the CRDs"]);
    let mut deleted = Vec::new();
    for event in cluster.plane.audit_events() {
        let resource = event["objectRef"]["resource"].as_str().unwrap_or_default();
        let is_of_interest = ["istios", "clusterextensions", "clusterrolebindings"];
        if event["verb"] == "delete" && is_of_interest.contains(&resource) {
            deleted.push(resource.to_owned());
        }
    }
    deleted.dedup();
    // A dry run of the uninstall step comes first.
    assert_eq!(
        deleted[deleted.len() - 3..],
        ["istios", "clusterextensions", "clusterrolebindings"]
    );
    let binding = format!("{BINDINGS}/{MESH}-installer");
    assert!(cluster.bench.api.get(&binding).is_null());
}
