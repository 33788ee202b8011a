//! The service mesh and virtualization plugins, with stand-ins for their operators.

use crate::support::*;

const OLM: &str = "/apis/operators.coreos.com/v1alpha1/namespaces";
const MESH_SUBSCRIPTION: &str = "/apis/operators.coreos.com/v1alpha1/namespaces/openshift-operators/subscriptions/servicemeshoperator3";
const CNI: &str = "/apis/sailoperator.io/v1/istiocnis/default";
const ISTIO: &str = "/apis/sailoperator.io/v1/istios/default";
const HCO: &str = "/apis/hco.kubevirt.io/v1beta1/namespaces/openshift-cnv/hyperconvergeds/kubevirt-hyperconverged";

fn subscription_spec(package: &str) -> Value {
    json!({"name": package, "channel": "stable", "source": "redhat-operators", "sourceNamespace": "openshift-marketplace", "installPlanApproval": "Automatic"})
}

/// The fields that the host sent, without what the server defaulted.
fn sent(object: &Value) -> Value {
    fn pick(value: &Value, fields: &Value) -> Value {
        let owned = fields
            .as_object()
            .unwrap()
            .iter()
            .filter_map(|(key, inner)| Some((key.strip_prefix("f:")?, inner)));
        let picked: serde_json::Map<_, _> = owned
            .map(|(key, inner)| (key.into(), pick(&value[key], inner)))
            .collect();
        if picked.is_empty() {
            value.clone()
        } else {
            picked.into()
        }
    }
    let ours = |entry: &&Value| {
        entry["manager"]
            .as_str()
            .unwrap()
            .starts_with("kubehost/default/")
    };
    let mut sent = pick(
        object,
        &object["metadata"]["managedFields"]
            .as_array()
            .unwrap()
            .iter()
            .find(ours)
            .unwrap()["fieldsV1"],
    );
    let metadata = sent.as_object_mut().unwrap().remove("metadata").unwrap();
    assert_eq!(
        metadata,
        json!({"labels": {"applyset.kubernetes.io/part-of": object["metadata"]["labels"]["applyset.kubernetes.io/part-of"]}})
    );
    sent
}

fn check_install(
    plugin: &str,
    output: &str,
    expected: &[(&str, Value)],
    preconditions: &[(&str, &str)],
) -> (stand_ins::StandIns, ControlPlane) {
    let (stand_ins, plane) = openshift(true);
    let (bench, run) = (
        Bench {
            ns: "default".into(),
            ..bench_on(&plane)
        },
        format!("run {ROOT}/guests/{plugin}.wasm"),
    );

    let plan = bench.run(&format!("{run} --dry-run")).expect(
        0,
        &[
            "would create: Namespace",
            "would create, not checked by the server",
            "assumed: ",
        ],
    );
    assert_eq!(plan.stdout.matches("would create").count(), expected.len());
    assert!(
        plane
            .audit()
            .iter()
            .all(|line| !line.starts_with("user patch") || line.contains("dryRun=All"))
    );

    assert_eq!(bench.run(&run).ok().stdout, output);
    let audit: Vec<_> = plane
        .audit()
        .into_iter()
        .filter(|line| !line.contains("dryRun") && !line.contains("/kubehost.release"))
        .collect();
    let is_write = |line: &&String| {
        ["create", "patch", "update", "delete"]
            .iter()
            .any(|verb| line.starts_with(&format!("user {verb}")))
    };
    let written: Vec<_> = audit
        .iter()
        .filter(is_write)
        .map(|line| line.split([' ', '?']).nth(2).unwrap())
        .collect();
    assert_eq!(
        written,
        expected.iter().map(|(path, _)| *path).collect::<Vec<_>>()
    );
    for (path, fields) in expected {
        assert_eq!(&sent(&plane.api.get(path)), fields, "{path}");
    }
    for (path, awaited) in preconditions {
        let last_status = audit.iter().rposition(|line| {
            line.starts_with("admin patch") && line.contains(awaited) && line.ends_with("/status")
        });
        assert!(
            last_status.unwrap()
                < audit
                    .iter()
                    .position(|line| line.starts_with(&format!("user patch {path}")))
                    .unwrap(),
            "{path}"
        );
    }

    let state = || {
        expected
            .iter()
            .map(|(path, _)| plane.api.get(path))
            .collect::<Vec<_>>()
    };
    let (before, least) = (state(), bench.least_rights(plugin));
    assert_eq!(
        bench.run(&format!("{run} --prune {least}")).ok().stdout,
        output
    );
    assert_eq!(state(), before);
    assert_eq!(bench.run(&format!("diff {plugin}")).ok().stdout, "");
    (stand_ins, plane)
}

#[test]
fn the_service_mesh_installs_exactly_and_can_be_shared_changed_and_removed() {
    let expected = [
        ("/api/v1/namespaces/istio-system", json!({})),
        ("/api/v1/namespaces/istio-cni", json!({})),
        (
            MESH_SUBSCRIPTION,
            json!({"spec": subscription_spec("servicemeshoperator3")}),
        ),
        (
            CNI,
            json!({"spec": {"namespace": "istio-cni", "profile": "openshift"}}),
        ),
        (ISTIO, json!({"spec": {"namespace": "istio-system"}})),
    ];
    let (_stand_ins, plane) = check_install(
        "servicemesh",
        "istioReady: ready\n",
        &expected,
        &[(CNI, "clusterserviceversions"), (ISTIO, "istiocnis")],
    );
    let (host, api) = (host_on(&plane), &plane.api);

    host.run("run servicemesh --set channel=4.10 --set profile=default --set istioSpec.values.pilot.enabled=true").ok();
    let subscription = api.get(MESH_SUBSCRIPTION);
    assert_eq!(
        (
            &subscription["spec"]["channel"],
            &subscription["status"]["installedCSV"]
        ),
        (&json!("4.10"), &json!("servicemeshoperator3.v2.0.0"))
    );
    assert_eq!(
        sent(&api.get(ISTIO))["spec"],
        json!({"namespace": "istio-system", "profile": "default", "values": {"pilot": {"enabled": true}}})
    );
    host.run("run servicemesh --reuse-input --set istioSpec.namespace=elsewhere")
        .expect(1, &["spec.namespace", "immutable"]);

    host.run("run servicemesh --name second --set profile=default")
        .expect(0, &["reusing Subscription"]);
    host.run("uninstall servicemesh --yes --delete-kept")
        .expect(
            1,
            &[
                "default/second also applies Subscription",
                "also applies Namespace",
                "--force",
            ],
        );
    host.run("uninstall second --yes").ok();
    assert!(
        [MESH_SUBSCRIPTION, CNI, ISTIO]
            .iter()
            .all(|path| !api.get(path).is_null())
    );

    let least = Bench {
        ns: "default".into(),
        ..bench_on(&plane)
    }
    .least_rights("servicemesh --set istioSpec.namespace=elsewhere");
    host.run(&format!("run servicemesh --dry-run {least}"))
        .expect(3, &["forbidden"]);
    host.run("uninstall servicemesh --yes")
        .expect(0, &["will keep Namespace \"istio-system\""]);
    let deleted: Vec<_> = plane
        .audit()
        .into_iter()
        .filter(|line| line.starts_with("user delete /apis/") && !line.contains("leases"))
        .collect();
    let kinds: Vec<_> = deleted
        .iter()
        .map(|line| line.rsplit('/').nth(1).unwrap())
        .collect();
    assert_eq!(
        kinds,
        [
            "istios",
            "istiocnis",
            "clusterserviceversions",
            "subscriptions",
            "clusterserviceversions"
        ]
    );
    assert!(
        api.get(&format!(
            "{OLM}/openshift-operators/clusterserviceversions/servicemeshoperator3.v2.0.0"
        ))
        .is_null()
    );
    assert_eq!(host.run("list -A -o json").json(), json!({"releases": []}));
    let bench = Bench {
        ns: "default".into(),
        ..bench_on(&plane)
    };
    host.run(&format!(
        "run servicemesh {}",
        bench.least_rights("servicemesh")
    ))
    .expect(0, &["istioReady: ready"]);
}

#[test]
fn virtualization_installs_exactly_and_keeps_an_administrators_spec() {
    let group = "/apis/operators.coreos.com/v1/namespaces/openshift-cnv/operatorgroups/kubevirt-hyperconverged-group";
    let subscription = format!("{OLM}/openshift-cnv/subscriptions/hco-operatorhub");
    let expected = [
        ("/api/v1/namespaces/openshift-cnv", json!({})),
        (
            group,
            json!({"spec": {"targetNamespaces": ["openshift-cnv"]}}),
        ),
        (
            &subscription,
            json!({"spec": subscription_spec("kubevirt-hyperconverged")}),
        ),
        (HCO, json!({})),
    ];
    let (stand_ins, plane) = check_install(
        "virtualization",
        "hcoReady: ready\n",
        &expected,
        &[(HCO, "clusterserviceversions")],
    );
    let (bench, api) = (
        Bench {
            ns: "default".into(),
            ..bench_on(&plane)
        },
        &plane.api,
    );

    api.patch(
        HCO,
        json!({"spec": {"uninstallStrategy": "RemoveWorkloads"}}),
    );
    bench
        .run("run virtualization --set targetNamespaces=[] --set namespaceLabels.team=a")
        .ok();
    assert_eq!(api.get(HCO)["spec"]["uninstallStrategy"], "RemoveWorkloads");
    assert!(
        api.get(group)["spec"]["targetNamespaces"].is_null()
            && api.get(expected[0].0)["metadata"]["labels"]["team"] == "a"
    );
    let mine = "run virtualization --set hyperConvergedSpec.uninstallStrategy=BlockUninstallIfWorkloadsExist";
    bench
        .run(mine)
        .expect(1, &["conflict with \"admin\"", "--force-conflicts"]);
    bench.run(&format!("{mine} --force-conflicts")).ok();

    drop(stand_ins);
    let condition = |kind, status, reason| json!({"type": kind, "status": status, "reason": reason, "message": "no nodes", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    api.patch(&format!("{HCO}/status"), json!({"status": {"conditions": [condition("Available", "False", "Down"), condition("Degraded", "True", "Broken")]}}));
    let texts = [
        "waiting for HyperConverged: timed out after 1s",
        "last seen: Available=False (Down): no nodes; Degraded=True (Broken)",
        "again to continue",
    ];
    bench
        .run("run virtualization --reuse-input --set waitTimeout=1s")
        .expect(4, &texts);

    bench
        .run(&format!(
            "uninstall virtualization --yes {}",
            bench.least_rights("virtualization")
        ))
        .ok();
    assert!(
        [HCO, group, &subscription]
            .iter()
            .all(|path| api.get(path).is_null())
    );
    assert!(
        api.list(&format!("{OLM}/openshift-cnv/clusterserviceversions"))
            .is_empty()
    );
    let _stand_ins = stand_ins::start(api, std::time::Duration::from_millis(30), true);
    bench
        .run(&format!(
            "run virtualization {}",
            bench.least_rights("virtualization")
        ))
        .expect(0, &["hcoReady: ready"]);
}

fn olm_object(kind: &str, namespace: &str, name: &str, spec: Value, status: Value) -> Value {
    let version = if kind == "OperatorGroup" {
        "v1"
    } else {
        "v1alpha1"
    };
    let mut object = json!({"apiVersion": format!("operators.coreos.com/{version}"), "kind": kind, "metadata": {"name": name, "namespace": namespace}});
    json_patch::merge(&mut object, &json!({"spec": spec, "status": status}));
    stand_ins::complete(object)
}

#[test]
fn what_the_cluster_already_has_is_reused_and_never_removed() {
    let (_stand_ins, plane) = openshift(true);
    let (host, api) = (host_on(&plane), &plane.api);
    api.namespace("openshift-cnv");
    let group = |name, targets| {
        olm_object(
            "OperatorGroup",
            "openshift-cnv",
            name,
            json!({"targetNamespaces": targets}),
            Value::Null,
        )
    };
    api.apply(&group("theirs", ["other"]));
    host.run("run virtualization")
        .expect(1, &["OperatorGroup \"openshift-cnv/theirs\" targets other"]);
    let (theirs, second) = (
        api.apply(&group("theirs", ["openshift-cnv"])),
        api.apply(&group("second", ["openshift-cnv"])),
    );
    host.run("run virtualization")
        .expect(1, &["several OperatorGroups: second, theirs"]);
    api.delete(&path_of(&second));

    let mut spec = subscription_spec("kubevirt-hyperconverged");
    spec["channel"] = "candidate".into();
    let by_hand = path_of(&api.apply(&olm_object(
        "Subscription",
        "openshift-cnv",
        "by-hand",
        spec.clone(),
        Value::Null,
    )));
    let namespace = api.get("/api/v1/namespaces/openshift-cnv");
    host.run("run virtualization").ok();
    assert_eq!(
        (
            api.get(&path_of(&theirs)),
            api.get("/api/v1/namespaces/openshift-cnv")
        ),
        (theirs, namespace)
    );
    assert_eq!(
        (
            api.names(&format!("{OLM}/openshift-cnv/subscriptions")),
            &api.get(&by_hand)["spec"]
        ),
        (vec!["by-hand".into()], &spec)
    );
    host.run("run virtualization --set catalogSource=mirror --set waitTimeout=2s")
        .ok();
    spec["source"] = "mirror".into();
    host.run("uninstall virtualization --yes").ok();
    assert_eq!(
        (api.get(HCO), &api.get(&by_hand)["spec"]),
        (Value::Null, &spec)
    );
    assert_eq!(
        api.list(&format!("{OLM}/openshift-cnv/clusterserviceversions"))
            .len(),
        1
    );

    host.run("run servicemesh --set operatorNamespace=nowhere")
        .expect(1, &["the namespace nowhere does not exist"]);
    host.run("run servicemesh --set operatorNamespace=default")
        .expect(1, &["has no OperatorGroup"]);
    host.run("run servicemesh --set installPlanApproval=Manual --set waitTimeout=5s")
        .expect(4, &["requires approval"]);
    host.run(&format!(
        "run servicemesh -f {}",
        example("inputs/servicemesh.yaml")
    ))
    .expect(0, &["approved InstallPlan", "istioReady"]);
}

#[test]
fn only_the_subscriptions_own_csv_ends_the_wait() {
    let bench = bench();
    let (api, ns) = (&bench.api, &bench.ns);
    let csv = |name: &str, phase: &str, reason: &str| {
        olm_object(
            "ClusterServiceVersion",
            ns,
            name,
            json!({}),
            json!({"phase": phase, "reason": reason}),
        )
    };
    let subscribe = |status| {
        api.apply(&olm_object(
            "Subscription",
            ns,
            "theirs",
            subscription_spec("kubevirt-hyperconverged"),
            status,
        ))
    };
    let times_out = |texts: &[&str]| {
        let run = bench.cmd(&format!(
            "run virtualization --set operatorNamespace={ns} --set waitTimeout=100ms"
        ));
        run.expect(
            4,
            &["waiting for kubevirt-hyperconverged-operator CSV: timed out"],
        )
        .expect(4, texts);
    };
    api.apply(&csv(
        "kubevirt-hyperconverged-operator.v1",
        "Succeeded",
        "InstallSucceeded",
    ));
    api.apply(&csv("another.v9", "Succeeded", "InstallSucceeded"));
    let message = "clusterserviceversion kubevirt-hyperconverged-operator.v1 exists and is not referenced by a subscription";
    subscribe(
        json!({"conditions": [{"type": "ResolutionFailed", "status": "True", "message": message}]}),
    );
    times_out(&["delete csv kubevirt-hyperconverged-operator.v1"]);
    subscribe(json!({"installedCSV": "kubevirt-hyperconverged-operator.v1", "currentCSV": "v2"}));
    times_out(&[]);
    subscribe(json!({"installedCSV": "v2", "currentCSV": "v2"}));
    times_out(&["CSV v2 is missing"]);
    api.apply(&csv("v2", "Succeeded", "Copied"));
    times_out(&[]);
    let mut labelled = csv("v2", "Succeeded", "InstallSucceeded");
    labelled["metadata"]["labels"] = json!({"olm.copiedFrom": "elsewhere"});
    api.apply(&labelled);
    times_out(&[]);
    api.apply(&csv("v2", "Failed", "InstallCheckFailed"));
    times_out(&["CSV v2 is Failed (InstallCheckFailed)"]);
}
