//! Replays traces of the real OLM, from `$KUBEHOST_TEST_OLM_TRACES`, with their pauses cut.

use std::time::Duration;

use serde_json::{Value, json};
use testbed::{Api, ControlPlane, Options, Shell, crds, path_of, stand_ins};

/// A trace; the last line to replay; the exit code that a run must then give; and what it must say.
const ENDINGS: &[(&str, usize, i32, &str)] = &[
    (
        "01-fresh-own-namespace",
        18,
        4,
        "is Installing (InstallWaiting)",
    ),
    ("01-fresh-own-namespace", 19, 0, ""),
    ("02-fresh-all-namespaces", 20, 4, "is Installing"),
    ("02-fresh-all-namespaces", 21, 0, ""),
    (
        "03-unknown-package",
        5,
        4,
        "no operators found in package no-such-package",
    ),
    ("03-unknown-package", 5, 1, "check the inputs package"),
    ("04-unknown-channel", 5, 4, "no-such-channel"),
    ("04-unknown-channel", 5, 1, "check the inputs package"),
    ("04-unknown-channel", 22, 0, ""),
    (
        "04-unknown-channel-after-install",
        7,
        0,
        "warning: ResolutionFailed",
    ),
    ("05-missing-catalog", 5, 4, "CatalogSourcesUnhealthy"),
    ("05-missing-catalog", 25, 0, ""),
    (
        "05-missing-catalog-among-others",
        10,
        4,
        "CatalogSourcesUnhealthy",
    ),
    ("05-missing-catalog-among-others", 32, 0, ""),
    ("05-other-catalog-down", 10, 4, "other-catalog"),
    ("05-other-catalog-down", 27, 0, ""),
    ("06-no-operatorgroup", 21, 0, ""),
    (
        "07-two-operatorgroups",
        7,
        1,
        "several OperatorGroups: kubevirt-hyperconverged-group, second-group",
    ),
    ("07-two-operatorgroups", 25, 0, ""),
    (
        "07-second-group-after-install",
        7,
        1,
        "several OperatorGroups",
    ),
    (
        "07-second-group-after-install",
        9,
        4,
        "TooManyOperatorGroups",
    ),
    ("07-second-group-after-install", 13, 0, ""),
    ("08-manual-neighbour", 11, 4, "requires approval"),
    ("08-manual-neighbour", 38, 0, ""),
    (
        "08-manual-neighbour-pending-upgrade",
        12,
        4,
        "servicemeshoperator3.v3.0.0, neighbour.v1.1.0 requires approval",
    ),
    ("09-upgrade", 7, 4, "is being upgraded"),
    ("09-upgrade", 22, 0, "warning: ResolutionFailed"),
    ("09-upgrade-starting-csv", 30, 4, "v1.1.0"),
    ("09-upgrade-starting-csv", 58, 0, ""),
    ("09-upgrade-stalled", 38, 0, "warning: ResolutionFailed"),
    (
        "10-subscription-recreated",
        9,
        4,
        "delete csv kubevirt-hyperconverged-operator.v1.2.0",
    ),
    ("10-subscription-recreated", 29, 0, ""),
    (
        "10-csv-deleted",
        6,
        4,
        "CSV kubevirt-hyperconverged-operator.v1.2.0 is missing",
    ),
    (
        "11-deployment-deadline",
        23,
        4,
        "Failed (InstallCheckFailed)",
    ),
    ("11-deployment-deadline", 26, 0, ""),
    ("11-deployment-timeout", 25, 4, "install timeout"),
    ("11-deployment-timeout", 30, 0, ""),
    ("12-unresolvable-neighbour", 9, 4, "no-such-package"),
    ("12-unresolvable-neighbour", 25, 0, ""),
    ("12-unresolvable-neighbour-touched", 9, 4, "no-such-package"),
    ("12-unresolvable-neighbour-touched", 26, 0, ""),
    ("12-same-package-twice", 3, 0, "installed-by-hand"),
    ("12-same-package-twice", 8, 0, "warning: ResolutionFailed"),
    (
        "13-unsupported-install-mode",
        12,
        4,
        "UnsupportedOperatorGroup",
    ),
    (
        "13-unsupported-install-mode",
        15,
        1,
        "targets that the operator supports",
    ),
    ("13-unsupported-install-mode", 26, 0, ""),
];

fn replay(api: &Api, event: &Value) {
    let mut object = event["object"].clone();
    if object["kind"] == "CatalogSource" {
        return;
    }
    json_patch::merge(
        &mut object,
        &json!({"metadata": {"generation": null, "deletionTimestamp": null}}),
    );
    for condition in object
        .pointer_mut("/status/conditions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter(|_| event["object"]["kind"] == "OperatorGroup")
    {
        json_patch::merge(
            condition,
            &json!({
                "lastTransitionTime": "2026-01-01T00:00:00Z",
                "reason": "Recorded",
                "message": "",
            }),
        );
    }
    if event["event"] == "DELETED" {
        return api.delete(&path_of(&object));
    }
    api.namespace(object["metadata"]["namespace"].as_str().unwrap());
    api.apply(&stand_ins::complete(object));
}

#[test]
fn every_recorded_scenario_ends_in_success_or_in_its_cause() {
    let folder = std::env::var("KUBEHOST_TEST_OLM_TRACES")
        .expect("KUBEHOST_TEST_OLM_TRACES names the folder of traces");
    for file in std::fs::read_dir(&folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
    {
        assert!(
            file.strip_suffix(".jsonl")
                .is_none_or(|trace| ENDINGS.iter().any(|(name, ..)| *name == trace)),
            "{file} has no ending"
        );
    }
    let plane = ControlPlane::start(Options::default());
    for group in [crds::OLM, crds::HYPER_CONVERGED] {
        crds::install(&plane.api, group);
    }
    let _stand_ins = stand_ins::start(&plane.api, Duration::from_millis(100), false);
    let host = Shell::new(
        env!("CARGO_BIN_EXE_host"),
        concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"),
    )
    .env("KUBECONFIG", &plane.kubeconfig);

    for (index, (trace, last, code, text)) in ENDINGS.iter().enumerate() {
        println!("{trace} to line {last}");
        let namespace = format!("trace-{index}");
        let lines = std::fs::read_to_string(format!("{folder}/{trace}.jsonl")).unwrap();
        let lines = lines
            .replace("openshift-cnv", &namespace)
            .replace("openshift-operators", &namespace);
        let events: Vec<Value> = lines
            .lines()
            .take(last + 1)
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        let of_kind = |kind: &'static str| {
            events
                .iter()
                .map(|event| &event["object"])
                .filter(move |object| object["kind"] == kind)
        };
        let package = of_kind("Subscription")
            .rfind(|object| object["metadata"]["name"] != "neighbour")
            .unwrap()["spec"]["name"]
            .as_str()
            .unwrap();
        let targets = if of_kind("OperatorGroup").next_back().unwrap()["spec"]["targetNamespaces"]
            .is_null()
        {
            "[]"
        } else {
            &namespace
        };
        let run = format!(
            "run virtualization --name {namespace} --set operatorNamespace={namespace} \
             --set package={package} --set targetNamespaces={targets}"
        );

        // A run that ends in success follows the trace live, from the last point at which it could
        // not yet end or fail.
        let is_barrier = |event: &Value| {
            event["object"]["kind"] == "OperatorGroup"
                || matches!(
                    event["object"]["status"]["phase"].as_str(),
                    Some("Succeeded" | "Replacing")
                )
        };
        let subscribed = events
            .iter()
            .rposition(|event| {
                event["event"] == "ADDED" && event["object"]["spec"]["name"] == package
            })
            .unwrap();
        let barrier = events[..*last]
            .iter()
            .rposition(is_barrier)
            .map_or(0, |barrier| barrier + 4);
        let is_live = *code == 0
            && events[*last]["object"]["status"]["phase"] == "Succeeded"
            && barrier < *last
            && *trace != "09-upgrade";
        let start = if is_live {
            barrier.max(subscribed + 1)
        } else {
            events.len()
        };
        for event in &events[..start] {
            replay(&plane.api, event);
        }
        let mut running = host.start(&format!(
            "{run} --set waitTimeout={}",
            if *code == 4 { "100ms" } else { "60s" }
        ));
        for event in &events[start..] {
            running.until_it_says("waiting for the CSV");
            assert!(
                !running.stderr().contains("Install HyperConverged"),
                "it went on too early"
            );
            replay(&plane.api, event);
        }
        running.finish().expect(*code, &[text]);
        // A touch of the Subscription's labels is the only write that OLM may get.
        let is_to_olm =
            |line: &String| line.starts_with("user patch") && line.contains("operators.coreos.com");
        for write in plane.audit().into_iter().filter(is_to_olm) {
            let path = write.split([' ', '?']).nth(2).unwrap();
            let entries = plane.api.get(path)["metadata"]["managedFields"].take();
            let is_ours = |entry: &&Value| entry["manager"] != "admin";
            let mut ours = entries.as_array().unwrap().iter().filter(is_ours);
            assert!(path.contains("/subscriptions/"), "{write}");
            assert!(
                ours.all(|entry| entry["fieldsV1"]["f:spec"].is_null()),
                "{write}"
            );
        }
    }
}
