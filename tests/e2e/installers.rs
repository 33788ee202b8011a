//! The service mesh and virtualization plugins, with stand-ins for their operators. How they deal
//! with OLM is in [`crate::olm`].

use std::time::Duration;

use crate::support::*;

const OLM: &str = "/apis/operators.coreos.com/v1alpha1/namespaces";
const CNI: &str = "/apis/sailoperator.io/v1/istiocnis/default";
const ISTIO: &str = "/apis/sailoperator.io/v1/istios/default";

fn mesh_subscription() -> String {
    format!("{OLM}/openshift-operators/subscriptions/servicemeshoperator3")
}

fn hyper_converged(namespace: &str) -> String {
    let collection =
        format!("/apis/hco.kubevirt.io/v1beta1/namespaces/{namespace}/hyperconvergeds");
    format!("{collection}/kubevirt-hyperconverged")
}

fn operator_group(namespace: &str) -> String {
    let collection = format!("/apis/operators.coreos.com/v1/namespaces/{namespace}/operatorgroups");
    format!("{collection}/kubevirt-hyperconverged-group")
}

fn subscription(package: &str) -> Value {
    json!({"spec": {
        "name": package,
        "channel": "stable",
        "source": "redhat-operators",
        "sourceNamespace": "openshift-marketplace",
        "installPlanApproval": "Automatic",
    }})
}

/// The part of a value that a `fieldsV1` names.
fn pick(value: &Value, fields: &Value) -> Value {
    let mut picked = serde_json::Map::new();
    for (key, inner) in fields.as_object().unwrap() {
        if let Some(key) = key.strip_prefix("f:") {
            picked.insert(key.into(), pick(&value[key], inner));
        }
    }
    if picked.is_empty() {
        value.clone()
    } else {
        picked.into()
    }
}

/// The fields that the host applied, without what the server defaulted or the release's label.
fn sent(object: &Value) -> Value {
    const PART_OF: &str = "applyset.kubernetes.io/part-of";
    let is_ours = |entry: &&Value| {
        entry["manager"]
            .as_str()
            .unwrap()
            .starts_with("kubehost/default/")
    };
    let entries = object["metadata"]["managedFields"].as_array().unwrap();
    let mut sent = pick(object, &entries.iter().find(is_ours).unwrap()["fieldsV1"]);
    let metadata = sent.as_object_mut().unwrap().remove("metadata").unwrap();
    assert_eq!(
        metadata,
        json!({"labels": {PART_OF: object["metadata"]["labels"][PART_OF]}})
    );
    sent
}

/// The host in the installers' own namespace.
fn in_default(plane: &ControlPlane) -> Bench {
    Bench {
        ns: "default".into(),
        ..bench_on(plane)
    }
}

struct Installation {
    plugin: &'static str,
    output: &'static str,
    /// The path and the fields of each write, in order.
    writes: Vec<(String, Value)>,
    /// A path that is written only after the last status of a resource.
    awaits: Vec<(String, &'static str)>,
}

impl Installation {
    /// The steps share a control plane, since a new one takes seconds.
    fn check(&self) {
        let (_stand_ins, plane) = openshift(true);
        self.preview_writes_nothing(&plane);
        self.first_run_writes_exactly(&plane);
        self.second_run_changes_nothing(&plane);
    }

    fn preview_writes_nothing(&self, plane: &ControlPlane) {
        let texts = [
            "would create: Namespace",
            "would create, not checked by the server",
            "assumed: ",
        ];
        let plan = host_on(plane)
            .run(&format!("run {} --dry-run", self.plugin))
            .expect(0, &texts);
        assert_eq!(
            plan.stdout.matches("would create").count(),
            self.writes.len()
        );
        for line in plane.audit() {
            assert!(
                !line.starts_with("user patch") || line.contains("dryRun=All"),
                "{line}"
            );
        }
    }

    fn first_run_writes_exactly(&self, plane: &ControlPlane) {
        let run = format!("run {ROOT}/guests/{}.wasm", self.plugin);
        assert_eq!(host_on(plane).run(&run).ok().stdout, self.output);
        let mut audit = plane.audit();
        for bookkeeping in [
            "dryRun",
            "/kubehost.release.",
            "/kubehost.revision.",
            "/selfsubject",
        ] {
            audit.retain(|line| !line.contains(bookkeeping));
        }
        let mut written = Vec::new();
        for line in &audit {
            if let ["user", "create" | "patch" | "update" | "delete", path, ..] =
                line.split([' ', '?']).collect::<Vec<_>>()[..]
            {
                written.push(path);
            }
        }
        assert_eq!(
            written,
            Vec::from_iter(self.writes.iter().map(|(path, _)| path))
        );
        for (path, fields) in &self.writes {
            assert_eq!(&sent(&plane.api.get(path)), fields, "{path}");
        }
        for (path, awaited) in &self.awaits {
            let last_status = audit.iter().rposition(|line| {
                line.starts_with("admin patch")
                    && line.contains(awaited)
                    && line.ends_with("/status")
            });
            let write = audit
                .iter()
                .position(|line| line.starts_with(&format!("user patch {path}")));
            assert!(last_status.unwrap() < write.unwrap(), "{path}");
        }
    }

    fn second_run_changes_nothing(&self, plane: &ControlPlane) {
        let bench = in_default(plane);
        let plugin = self.plugin;
        let state = || Vec::from_iter(self.writes.iter().map(|(path, _)| plane.api.get(path)));
        let before = state();
        let least = bench.least_rights(plugin);
        assert_eq!(
            bench
                .run(&format!("run {plugin} --prune {least}"))
                .ok()
                .stdout,
            self.output
        );
        assert_eq!(state(), before);
        assert_eq!(bench.run(&format!("diff {plugin}")).ok().stdout, "");
    }
}

#[test]
fn the_service_mesh_installs_exactly() {
    Installation {
        plugin: "servicemesh",
        output: "istioReady: ready\n",
        writes: vec![
            ("/api/v1/namespaces/istio-system".into(), json!({})),
            ("/api/v1/namespaces/istio-cni".into(), json!({})),
            (mesh_subscription(), subscription("servicemeshoperator3")),
            (
                CNI.into(),
                json!({"spec": {"namespace": "istio-cni", "profile": "openshift"}}),
            ),
            (ISTIO.into(), json!({"spec": {"namespace": "istio-system"}})),
        ],
        awaits: vec![
            (CNI.into(), "clusterserviceversions"),
            (ISTIO.into(), "istiocnis"),
        ],
    }
    .check();
}

#[test]
fn virtualization_installs_exactly() {
    const NAMESPACE: &str = "openshift-cnv";
    Installation {
        plugin: "virtualization",
        output: "hcoReady: ready\n",
        writes: vec![
            (format!("/api/v1/namespaces/{NAMESPACE}"), json!({})),
            (
                operator_group(NAMESPACE),
                json!({"spec": {"targetNamespaces": [NAMESPACE]}}),
            ),
            (
                format!("{OLM}/{NAMESPACE}/subscriptions/hco-operatorhub"),
                subscription("kubevirt-hyperconverged"),
            ),
            (hyper_converged(NAMESPACE), json!({})),
        ],
        awaits: vec![(hyper_converged(NAMESPACE), "clusterserviceversions")],
    }
    .check();
}

#[test]
fn the_service_mesh_takes_a_change_of_every_mutable_input() {
    let (_stand_ins, plane) = openshift(true);
    let host = host_on(&plane);
    host.run(&format!(
        "run servicemesh -f {}",
        example("inputs/servicemesh.yaml")
    ))
    .expect(0, &["approved InstallPlan"]);
    host.run(
        "run servicemesh --set channel=4.10 --set waitTimeout=3s --set profile=default \
         --set istioSpec.values.pilot.enabled=true",
    )
    .ok();
    assert_eq!(
        plane.api.get(&mesh_subscription())["spec"]["channel"],
        "4.10"
    );
    let values = json!({"pilot": {"enabled": true}});
    assert_eq!(
        sent(&plane.api.get(ISTIO))["spec"],
        json!({"namespace": "istio-system", "profile": "default", "values": values})
    );
    host.run("run servicemesh --reuse-input --set istioSpec.namespace=elsewhere")
        .expect(1, &["spec.namespace", "immutable"]);
}

#[test]
fn a_shared_service_mesh_goes_only_with_the_release_that_made_it() {
    let (_stand_ins, plane) = openshift(true);
    let host = host_on(&plane);
    host.run("run servicemesh").ok();
    host.run("run servicemesh --name second")
        .expect(0, &["reusing Subscription"]);
    let texts = [
        "default/second also applies Subscription",
        "also applies Namespace",
        "--force",
    ];
    host.run("uninstall servicemesh --yes --delete-kept")
        .expect(1, &texts);
    host.run("uninstall second --yes").ok();
    for path in [&mesh_subscription(), CNI, ISTIO] {
        assert!(!plane.api.get(path).is_null(), "{path}");
    }

    host.run("uninstall servicemesh --yes")
        .expect(0, &["will keep Namespace \"istio-system\""]);
    let mut deletions = plane.audit();
    deletions.retain(|line| line.starts_with("user delete /apis/") && !line.contains("leases"));
    let kinds = deletions
        .iter()
        .map(|line| line.rsplit('/').nth(1).unwrap());
    assert_eq!(
        Vec::from_iter(kinds),
        [
            // As dry runs, for the plan.
            "istios",
            "istiocnis",
            "clusterserviceversions",
            "subscriptions",
            // For real.
            "istios",
            "istiocnis",
            "clusterserviceversions",
            "subscriptions",
            "clusterserviceversions"
        ]
    );
    assert_eq!(host.run("list -A -o json").json(), json!({"releases": []}));
}

#[test]
fn the_least_rights_for_one_input_do_not_serve_another() {
    let (_stand_ins, plane) = openshift(true);
    let bench = in_default(&plane);
    bench.run("run servicemesh").ok();
    let least = bench.least_rights("servicemesh --set istioSpec.namespace=elsewhere");
    bench
        .run(&format!("run servicemesh --dry-run {least}"))
        .expect(3, &["forbidden"]);
}

/// Virtualization in a namespace of the shared control plane, and its input.
fn virtualization() -> (stand_ins::StandIns, Bench, String) {
    let bench = bench();
    let stand_ins = stand_ins::start_within(&bench.api, Duration::from_millis(50), &bench.ns);
    let plugin = format!("virtualization --set operatorNamespace={}", bench.ns);
    bench.cmd(&format!("run {plugin}")).ok();
    (stand_ins, bench, plugin)
}

#[test]
fn virtualization_keeps_an_administrators_spec_unless_forced() {
    let (_stand_ins, bench, plugin) = virtualization();
    let path = hyper_converged(&bench.ns);
    bench.api.patch(
        &path,
        json!({"spec": {"uninstallStrategy": "RemoveWorkloads"}}),
    );
    bench.cmd(&format!("run {plugin}")).ok();
    assert_eq!(
        bench.api.get(&path)["spec"]["uninstallStrategy"],
        "RemoveWorkloads"
    );
    let mine = format!(
        "run {plugin} --set hyperConvergedSpec.uninstallStrategy=BlockUninstallIfWorkloadsExist"
    );
    bench
        .cmd(&mine)
        .expect(1, &["conflict with \"admin\"", "--force-conflicts"]);
    bench.cmd(&format!("{mine} --force-conflicts")).ok();
}

#[test]
fn virtualization_updates_what_it_ensured() {
    let (_stand_ins, bench, plugin) = virtualization();
    bench
        .cmd(&format!(
            "run {plugin} --set targetNamespaces=[] --set namespaceLabels.team=a"
        ))
        .ok();
    assert!(bench.api.get(&operator_group(&bench.ns))["spec"]["targetNamespaces"].is_null());
    let namespace = bench.api.get(&format!("/api/v1/namespaces/{}", bench.ns));
    assert_eq!(namespace["metadata"]["labels"]["team"], "a");
}

#[test]
fn a_timeout_of_virtualization_mentions_that_it_is_degraded() {
    let (stand_ins, bench, plugin) = virtualization();
    drop(stand_ins);
    let condition = |kind, status, reason| {
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": "no nodes",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    };
    let conditions = [
        condition("Available", "False", "Down"),
        condition("Degraded", "True", "Broken"),
    ];
    let path = format!("{}/status", hyper_converged(&bench.ns));
    bench
        .api
        .patch(&path, json!({"status": {"conditions": conditions}}));
    let texts = [
        "waiting for HyperConverged: timed out after 1s",
        "last seen: Available=False (Down): no nodes; Degraded=True (Broken)",
        "again to continue",
    ];
    bench
        .cmd(&format!("run {plugin} --set waitTimeout=1s"))
        .expect(4, &texts);
}

#[test]
fn virtualization_can_be_installed_again_after_an_uninstall_with_least_rights() {
    let (_stand_ins, bench, plugin) = virtualization();
    let Bench { api, ns, .. } = &bench;
    bench
        .cmd(&format!(
            "uninstall virtualization --yes {}",
            bench.least_rights(&plugin)
        ))
        .ok();
    assert!(api.get(&hyper_converged(ns)).is_null() && api.get(&operator_group(ns)).is_null());
    for plural in ["subscriptions", "clusterserviceversions"] {
        assert_eq!(api.names(&format!("{OLM}/{ns}/{plural}")), [""; 0]);
    }
    bench
        .cmd(&format!("run {plugin} {}", bench.least_rights(&plugin)))
        .expect(0, &["hcoReady"]);
}
