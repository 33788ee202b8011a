//! Through a Subscription.

use std::time::Duration;

use stand_ins::catalog;

use super::*;

/// Its CSVs are not named as the package is.
const VIRTUALIZATION: &str = "kubevirt-hyperconverged";

struct Cluster {
    bench: Bench,
    _stand_ins: stand_ins::StandIns,
}

impl Cluster {
    fn new() -> Self {
        let bench = bench();
        let pace = Duration::from_millis(50);
        Self {
            _stand_ins: stand_ins::start_within(&bench.api, pace, &bench.ns),
            bench,
        }
    }

    fn install(&self, package: &str, flags: &str) -> Finished {
        self.bench
            .cmd(&format!("install op olm://{package} {flags}"))
    }

    fn pin(&self, version: &str) -> Finished {
        let channel = catalog::THREE_STEPS;
        let flags = format!("--trust --set channel={channel} --version {version}");
        self.install(MESH, &flags)
    }

    fn names(&self, plural: &str) -> Vec<String> {
        let ns = &self.bench.ns;
        let version = match plural {
            "operatorgroups" => "v1",
            _ => "v1alpha1",
        };
        let path = format!("/apis/operators.coreos.com/{version}/namespaces/{ns}/{plural}");
        self.bench.api.names(&path)
    }

    fn subscription(&self, name: &str, fields: Value) -> Value {
        let api_version = "operators.coreos.com/v1alpha1";
        self.bench.object(api_version, "Subscription", name, fields)
    }

    fn installed_csv(&self) -> Value {
        self.bench.live(&self.subscription(MESH, json!({})))["status"]["installedCSV"].take()
    }

    fn hyper_converged(&self) -> Value {
        self.bench.object(
            "hco.kubevirt.io/v1beta1",
            "HyperConverged",
            VIRTUALIZATION,
            json!({}),
        )
    }

    fn install_with(&self, goal: Value, flags: &str) -> Finished {
        let resource = json!({"object": self.hyper_converged(), "waitFor": goal});
        let input = resources(&self.bench, json!([resource]));
        self.install(VIRTUALIZATION, &format!("--trust {input} {flags}"))
    }
}

#[test]
fn install_waits_for_the_head_of_the_default_channel() {
    let cluster = Cluster::new();
    cluster.install(MESH, "--trust").expect(0, &["2 created"]);
    assert_eq!(cluster.installed_csv(), format!("{MESH}.v2.0.0"));
}

#[test]
fn nothing_is_written_without_consent() {
    let cluster = Cluster::new();
    cluster
        .install(MESH, "")
        .expect(3, &["needs your consent", "Subscription"]);
    assert!(cluster.names("subscriptions").is_empty());
    assert!(cluster.names("operatorgroups").is_empty());
}

#[test]
fn second_run_asks_nothing() {
    let cluster = Cluster::new();
    cluster.install(MESH, "--trust").ok();
    cluster.install(MESH, "").expect(0, &["2 unchanged"]);
}

#[test]
fn printed_policy_and_roles_are_enough() {
    let cluster = Cluster::new();
    let bench = &cluster.bench;
    let policy = bench.cmd(&format!("inspect olm://{MESH} -o policy")).ok();
    bench.files.write("policy.yaml", policy.stdout);
    let account = bench.least_rights(&format!("olm://{MESH} --name op"));
    cluster
        .install(MESH, &format!("--policy policy.yaml {account}"))
        .expect(0, &["2 created"]);
}

#[test]
fn upgrade_goes_step_by_step_and_stops_at_the_version() {
    let cluster = Cluster::new();
    cluster.pin("1.0.0").ok();
    assert_eq!(cluster.installed_csv(), format!("{MESH}.v1.0.0"));
    cluster.pin("3.0.0").ok();
    assert_eq!(cluster.installed_csv(), format!("{MESH}.v3.0.0"));
}

#[test]
fn version_that_the_channel_skips_is_an_error() {
    let cluster = Cluster::new();
    cluster.pin("1.0.0").ok();
    cluster.pin("1.5.0").expect(1, &["does not lead to"]);
}

#[test]
fn downgrade_is_refused_before_any_write() {
    let cluster = Cluster::new();
    cluster.pin("2.0.0").ok();
    cluster.pin("1.0.0").expect(2, &["cannot go back"]);
}

#[test]
fn resource_is_awaited_by_its_condition() {
    let cluster = Cluster::new();
    let goal = json!({"condition": "Available"});
    cluster.install_with(goal, "").ok();
    let live = cluster.bench.live(&cluster.hyper_converged());
    assert_eq!(live["status"]["conditions"][0]["status"], "True");
}

#[test]
fn resource_whose_field_never_comes_times_out() {
    let goal = json!({"field": "/status/observedGeneration", "equals": 9});
    Cluster::new()
        .install_with(goal, "--set waitTimeout=10s")
        .expect(4, &["timed out", "HyperConverged", "observedGeneration"]);
}

#[test]
fn subscription_of_someone_else_is_reused() {
    let cluster = Cluster::new();
    let spec = json!({"name": MESH, "source": "theirs", "sourceNamespace": "olm"});
    let theirs = cluster.subscription("theirs", json!({"spec": spec}));
    cluster.bench.api.apply(&theirs);
    cluster.install(MESH, "--trust").expect(0, &["reusing"]);
    assert_eq!(cluster.names("subscriptions"), ["theirs"]);
    assert_eq!(cluster.bench.live(&theirs)["spec"], spec);
}

#[test]
fn uninstall_removes_the_resources_and_the_operator() {
    let cluster = Cluster::new();
    let goal = json!({"condition": "Available"});
    cluster.install_with(goal, "").ok();
    cluster.bench.cmd("uninstall op --yes").ok();
    assert!(cluster.bench.live(&cluster.hyper_converged()).is_null());
    for plural in ["subscriptions", "clusterserviceversions", "operatorgroups"] {
        assert!(cluster.names(plural).is_empty(), "{plural} are left");
    }
}

#[test]
fn operator_group_that_another_release_uses_is_not_removed() {
    let cluster = Cluster::new();
    cluster.install(MESH, "--trust").ok();
    let bench = &cluster.bench;
    bench
        .cmd(&format!("install other olm://{VIRTUALIZATION} --trust"))
        .ok();
    bench
        .cmd("uninstall op --yes")
        .expect(1, &["also applies OperatorGroup"]);
}
