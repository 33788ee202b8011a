//! The installers against the habits of OLM, which a stand-in plays. The virtualization plugin
//! serves for both, as it keeps to one namespace.

use std::time::{Duration, Instant};

use stand_ins::catalog;

use crate::support::*;

const PACKAGE: &str = "kubevirt-hyperconverged";
/// Bounds the 30 seconds that a run gives OLM after a change of channel.
const SOON: &str = "--set waitTimeout=12s";

struct Cluster {
    bench: Bench,
    stand_ins: Option<stand_ins::StandIns>,
}

fn csv_name(version: u32) -> String {
    format!("{PACKAGE}-operator.v{version}.0.0")
}

impl Cluster {
    fn empty() -> Self {
        let bench = bench();
        let stand_ins = stand_ins::start_within(&bench.api, Duration::from_millis(50), &bench.ns);
        Self {
            bench,
            stand_ins: Some(stand_ins),
        }
    }

    /// With version 1 of the operator.
    fn installed() -> Self {
        let cluster = Self::empty();
        cluster.run("").ok();
        cluster
    }

    fn without_olm() -> Self {
        Self {
            bench: bench(),
            stand_ins: None,
        }
    }

    fn start(&self, flags: &str) -> Running {
        let ns = &self.bench.ns;
        self.bench.start(&format!(
            "run virtualization -n {ns} --set operatorNamespace={ns} {flags}"
        ))
    }

    fn run(&self, flags: &str) -> Finished {
        self.start(flags).finish()
    }

    fn path(&self, rest: &str) -> String {
        format!(
            "/apis/operators.coreos.com/v1alpha1/namespaces/{}/{rest}",
            self.bench.ns
        )
    }

    fn csvs(&self) -> Vec<String> {
        self.bench.api.names(&self.path("clusterserviceversions"))
    }

    fn put(&self, kind: &str, name: &str, fields: Value) -> Value {
        let object = self
            .bench
            .object("operators.coreos.com/v1alpha1", kind, name, fields);
        self.bench.api.apply(&stand_ins::complete(object))
    }

    /// Someone else's Subscription.
    fn subscribe(&self, name: &str, package: &str, status: Value) -> Value {
        let spec =
            json!({"name": package, "channel": "stable", "source": "a", "sourceNamespace": "b"});
        self.put(
            "Subscription",
            name,
            json!({"spec": spec, "status": status}),
        )
    }

    fn put_csv(&self, name: &str, phase: &str, reason: &str) -> Value {
        self.put(
            "ClusterServiceVersion",
            name,
            json!({"status": {"phase": phase, "reason": reason}}),
        )
    }

    fn put_group(&self, name: &str, target: &str) -> Value {
        let spec = json!({"spec": {"targetNamespaces": [target]}});
        let group = self
            .bench
            .object("operators.coreos.com/v1", "OperatorGroup", name, spec);
        self.bench.api.apply(&group)
    }

    #[track_caller]
    fn times_out(&self, text: &str) {
        let texts = [
            "waiting for kubevirt-hyperconverged-operator CSV: timed out",
            text,
        ];
        self.run("--set waitTimeout=100ms").expect(4, &texts);
    }
}

#[test]
fn a_change_of_channel_is_followed_to_its_last_step() {
    let cluster = Cluster::installed();
    let finished = cluster
        .run(&format!("--set channel={} {SOON}", catalog::THREE_STEPS))
        .ok();
    assert_eq!(cluster.csvs(), [csv_name(4)]);
    assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
}

#[test]
fn a_bundle_that_is_still_unpacking_is_no_success() {
    let flags = format!(
        "--set channel={} --set waitTimeout=2s",
        catalog::SLOW_BUNDLE
    );
    Cluster::installed()
        .run(&flags)
        .expect(4, &["BundleUnpacking (UnpackingInProgress)"]);
}

#[test]
fn a_bundle_that_fails_to_unpack_fails_the_run() {
    let flags = format!("--set channel={}", catalog::BROKEN_BUNDLE);
    Cluster::installed()
        .run(&flags)
        .expect(1, &["BundleUnpackFailed", "DeadlineExceeded"]);
}

#[test]
fn a_change_to_a_missing_channel_fails_the_run() {
    let flags = format!("--set channel={}", catalog::MISSING);
    Cluster::installed()
        .run(&flags)
        .expect(1, &["no operators found in channel missing"]);
}

#[test]
fn an_unknown_package_fails_promptly() {
    let texts = [
        "no operators found in package nonesuch",
        "check the inputs package",
    ];
    Cluster::empty()
        .run("--set package=nonesuch")
        .expect(1, &texts);
}

#[test]
fn an_unsupported_install_mode_fails_promptly() {
    let flags = "--set package=servicemeshoperator3";
    Cluster::empty()
        .run(flags)
        .expect(1, &["Failed (UnsupportedOperatorGroup)"]);
}

#[test]
fn a_change_that_resolves_nothing_anew_does_not_idle() {
    let cluster = Cluster::installed();
    let began = Instant::now();
    cluster
        .run("--set subscriptionConfig.nodeSelector.role=infra")
        .ok();
    cluster.run("--set installPlanApproval=Manual").ok();
    assert!(began.elapsed() < Duration::from_secs(30));
}

#[test]
fn turning_automatic_carries_out_the_waiting_upgrade() {
    let cluster = Cluster::installed();
    let manual = "--set channel=fast --set installPlanApproval=Manual";
    cluster.run(manual).expect(0, &["an upgrade is waiting"]);
    assert_eq!(cluster.csvs(), [csv_name(1)]);
    cluster
        .run(&format!("--set channel=fast {SOON}"))
        .expect(0, &["approved InstallPlan"]);
    assert_eq!(cluster.csvs(), [csv_name(2)]);
}

#[test]
fn a_manual_plan_is_not_approved_without_a_starting_csv() {
    let cluster = Cluster::empty();
    let mut running = cluster.start("--set installPlanApproval=Manual");
    running.until_it_says("requires approval");
    let plans = cluster.bench.api.list(&cluster.path("installplans"));
    assert_eq!(plans[0]["spec"]["approved"], false);
}

#[test]
fn the_plan_of_the_starting_csv_is_approved() {
    let flags = format!(
        "--set installPlanApproval=Manual --set startingCSV={}",
        csv_name(1)
    );
    Cluster::empty()
        .run(&flags)
        .expect(0, &["approved InstallPlan"]);
}

#[test]
fn the_install_goes_on_once_a_broken_neighbour_is_deleted() {
    let cluster = Cluster::empty();
    let neighbour = cluster.subscribe("neighbour", "nonesuch", json!({}));
    let mut running = cluster.start("--set waitTimeout=1.5m");
    running.until_it_says("referenced by subscription neighbour");
    cluster.bench.api.delete(&path_of(&neighbour));
    running.finish().expect(0, &["hcoReady"]);
}

#[test]
fn an_operator_that_serves_all_namespaces_is_not_installed_again() {
    let cluster = Cluster::empty();
    let origin = format!("{}-global", cluster.bench.ns);
    let theirs = format!("--set operatorNamespace={origin} --set targetNamespaces=[]");
    cluster.run(&format!("--name theirs {theirs}")).ok();
    cluster.put_group("group", &cluster.bench.ns);
    eventually("a copy", || cluster.csvs() == [csv_name(1)]);

    cluster
        .run("")
        .expect(1, &[&format!("set operatorNamespace={origin}")]);
    assert!(
        cluster
            .bench
            .api
            .list(&cluster.path("subscriptions"))
            .is_empty()
    );
    cluster.run(&theirs).expect(0, &["reusing Subscription"]);
}

#[test]
fn an_uninstall_during_a_stuck_upgrade_removes_both_csvs() {
    let mut cluster = Cluster::installed();
    let flags = format!("--set channel={} --lease-seconds 1", catalog::NEVER_READY);
    cluster
        .start(&flags)
        .until_it_says(&format!("CSV {} is Installing", csv_name(2)));
    cluster.stand_ins = None;
    assert_eq!(cluster.csvs(), [csv_name(1), csv_name(2)]);
    cluster
        .bench
        .cmd("uninstall virtualization --yes")
        .expect(0, &[&csv_name(1), &csv_name(2)]);
    assert_eq!(cluster.csvs(), [""; 0]);
}

#[test]
fn an_uninstall_says_that_a_finalizer_waits_for_an_operator_that_is_down() {
    let mut cluster = Cluster::installed();
    cluster.stand_ins = None;
    let Bench { api, ns, .. } = &cluster.bench;
    let resource =
        format!("/apis/hco.kubevirt.io/v1beta1/namespaces/{ns}/hyperconvergeds/{PACKAGE}");
    api.patch(
        &resource,
        json!({"metadata": {"finalizers": ["kubevirt.io/hyperconverged"]}}),
    );
    cluster.put_csv(&csv_name(1), "Failed", "ComponentUnhealthy");
    let mut running = cluster
        .bench
        .start(&format!("uninstall virtualization --yes -n {ns}"));
    running.until_it_says("finalizer kubevirt.io/hyperconverged, which waits for the operator");
    running.until_it_says("is Failed (ComponentUnhealthy)");
    api.patch(&resource, json!({"metadata": {"finalizers": null}}));
    running.finish().ok();
}

#[test]
fn a_group_with_other_targets_is_refused() {
    let cluster = Cluster::without_olm();
    cluster.put_group("theirs", "other");
    cluster.run("").expect(1, &["/theirs\" targets other"]);
}

#[test]
fn several_groups_are_refused() {
    let cluster = Cluster::without_olm();
    for name in ["first", "second"] {
        cluster.put_group(name, &cluster.bench.ns);
    }
    cluster
        .run("")
        .expect(1, &["several OperatorGroups: first, second"]);
}

#[test]
fn a_namespace_that_openshift_would_ship_is_not_made_up() {
    let bench = bench();
    let run = |ns: &str| bench.cmd(&format!("run servicemesh --set operatorNamespace={ns}"));
    run("nowhere").expect(1, &["the namespace nowhere does not exist"]);
    run(&bench.ns).expect(1, &["has no OperatorGroup"]);
}

#[test]
fn what_the_cluster_already_has_is_reused_without_a_write() {
    let cluster = Cluster::empty();
    let Bench { api, ns, .. } = &cluster.bench;
    let subscription = cluster.subscribe("by-hand", PACKAGE, json!({}));
    let group = cluster.put_group("theirs", ns);
    let namespace = api.get(&format!("/api/v1/namespaces/{ns}"));
    cluster.run("").ok();
    assert_eq!(api.get(&path_of(&group)), group);
    assert_eq!(api.get(&path_of(&namespace)), namespace);
    assert_eq!(api.names(&cluster.path("subscriptions")), ["by-hand"]);
    assert_eq!(
        api.get(&path_of(&subscription))["spec"],
        subscription["spec"]
    );
}

#[test]
fn someone_elses_subscription_outlasts_the_release_with_only_the_given_inputs() {
    let cluster = Cluster::empty();
    let mut subscription = cluster.subscribe("by-hand", PACKAGE, json!({}));
    cluster.run("--set catalogSource=mirror").ok();
    cluster.bench.cmd("uninstall virtualization --yes").ok();
    subscription["spec"]["source"] = "mirror".into();
    assert_eq!(
        cluster.bench.api.get(&path_of(&subscription))["spec"],
        subscription["spec"]
    );
    assert_eq!(cluster.csvs(), [csv_name(1)]);
}

#[test]
fn a_left_over_csv_is_named_with_its_remedy() {
    let cluster = Cluster::without_olm();
    let name = csv_name(1);
    cluster.put_csv(&name, "Succeeded", "InstallSucceeded");
    let message = format!("clusterserviceversion {name} exists and is not referenced");
    let failure = json!({"type": "ResolutionFailed", "status": "True", "message": message});
    cluster.subscribe("theirs", PACKAGE, json!({"conditions": [failure]}));
    cluster.times_out(&format!("delete csv {name}"));
}

#[test]
fn the_old_csv_does_not_end_the_wait_for_an_upgrade() {
    let cluster = Cluster::without_olm();
    cluster.put_csv("v1", "Succeeded", "InstallSucceeded");
    cluster.subscribe(
        "theirs",
        PACKAGE,
        json!({"installedCSV": "v1", "currentCSV": "v2"}),
    );
    cluster.times_out("v1 is being upgraded to v2");
}

#[test]
fn only_the_subscriptions_own_csv_ends_the_wait() {
    let cluster = Cluster::without_olm();
    cluster.put_csv("another.v9", "Succeeded", "InstallSucceeded");
    cluster.subscribe(
        "theirs",
        PACKAGE,
        json!({"installedCSV": "v2", "currentCSV": "v2"}),
    );
    cluster.times_out("CSV v2 is missing");
    cluster.put_csv("v2", "Failed", "InstallCheckFailed");
    cluster.times_out("CSV v2 is Failed (InstallCheckFailed)");
    cluster.put_csv("v2", "Succeeded", "Copied");
    cluster.times_out("CSV v2 is missing");
    let labelled = json!({
        "metadata": {"labels": {"olm.copiedFrom": "elsewhere"}},
        "status": {"phase": "Succeeded"},
    });
    cluster.put("ClusterServiceVersion", "v2", labelled);
    cluster.times_out("CSV v2 is missing");
}
