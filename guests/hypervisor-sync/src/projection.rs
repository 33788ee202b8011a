//! From a Node to its Hypervisor. It only adds or overwrites.

use kubehost_sdk::prelude::*;

use crate::node::Node;

const COPIED_LABELS: [&str; 9] = [
    "kubernetes.io/hostname",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
    "kubernetes.metal.cloud.sap/bb",
    "kubernetes.metal.cloud.sap/cluster",
    "kubernetes.metal.cloud.sap/name",
    "kubernetes.metal.cloud.sap/type",
    "worker.garden.sapcloud.io/group",
    "worker.gardener.cloud/pool",
];
/// The CRD's bound, in bytes.
const LONGEST_MESSAGE: usize = 32_768;
const LIFECYCLE_LABEL: &str = "cobaltcore.cloud.sap/node-hypervisor-lifecycle";
const LISTS: [(&str, &str); 2] = [
    ("nova.openstack.cloud.sap/aggregates", "aggregates"),
    ("nova.openstack.cloud.sap/custom-traits", "customTraits"),
];

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A new Hypervisor. The false values are sent because the CRD defaults two of them to true.
pub fn create(target: &Ref, node: &Node, extra_labels: &[&str]) -> Value {
    let owner = json!({
        "apiVersion": crate::NODE.api_version,
        "kind": crate::NODE.kind,
        "name": node.metadata.name,
        "uid": node.metadata.uid,
        "blockOwnerDeletion": true,
    });
    let spec = json!({
        "highAvailability": true,
        "installCertificate": true,
        "lifecycleEnabled": false,
        "evacuateOnReboot": false,
        "skipTests": false,
        "reboot": false,
        "createCertManagerCertificate": false,
        "aggregates": [],
        "customTraits": [],
        "allowedProjects": [],
        "maintenance": node.termination().map(|_| "termination"),
    });
    project(
        &target.object(json!({"metadata": {"ownerReferences": [owner]}, "spec": spec})),
        node,
        extra_labels,
    )
}

/// The Hypervisor with the Node's labels and annotations taken in.
pub fn project(hypervisor: &Value, node: &Node, extra_labels: &[&str]) -> Value {
    let mut hypervisor = hypervisor.clone();
    let labels = &node.metadata.labels;
    for &key in COPIED_LABELS.iter().chain(extra_labels) {
        if let Some(value) = labels.get(key) {
            hypervisor["metadata"]["labels"][key] = value.as_str().into();
        }
    }
    if let Some(lifecycle) = labels.get(LIFECYCLE_LABEL) {
        hypervisor["spec"]["lifecycleEnabled"] = true.into();
        hypervisor["spec"]["skipTests"] = (lifecycle == "skip-tests").into();
    }
    for (annotation, field) in LISTS {
        let Some(text) = node.metadata.annotations.get(annotation) else {
            continue;
        };
        let list: Vec<Value> = text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(Value::from)
            .collect();
        if items(&hypervisor["spec"][field]) != list {
            hypervisor["spec"][field] = list.into();
        }
    }
    hypervisor
}

/// The Hypervisor with the Node's address and termination taken in.
pub fn with_status(hypervisor: &Value, node: &Node, now: impl Fn() -> String) -> Value {
    let mut hypervisor = hypervisor.clone();
    if let Some(address) = node.internal_ip() {
        hypervisor["status"]["internalIp"] = address.into();
    }
    let Some(cause) = node.termination() else {
        return hypervisor;
    };
    let reason = if is_valid_reason(&cause.reason) {
        &cause.reason
    } else {
        "Terminating"
    };
    let message = &cause.message[..cause.message.floor_char_boundary(LONGEST_MESSAGE)];
    let mut conditions = items(&hypervisor["status"]["conditions"]).to_vec();
    for (kind, status) in [("Ready", "False"), ("Terminating", "True")] {
        let position = conditions
            .iter()
            .position(|condition| condition["type"] == kind);
        let unchanged = position
            .map(|index| &conditions[index])
            .filter(|condition| condition["status"] == status);
        let time = unchanged.map_or_else(
            || now().into(),
            |condition| condition["lastTransitionTime"].clone(),
        );
        let condition = json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "lastTransitionTime": time,
        });
        match position {
            Some(index) => conditions[index] = condition,
            None => conditions.push(condition),
        }
    }
    hypervisor["status"]["conditions"] = conditions.into();
    hypervisor
}

/// The CRD's rule. A Node's reason may be empty or hold spaces.
fn is_valid_reason(reason: &str) -> bool {
    reason.len() <= 1024
        && reason.starts_with(|first: char| first.is_ascii_alphabetic())
        && !reason.ends_with([',', ':'])
        && reason
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_,:".contains(&byte))
}

#[cfg(test)]
mod tests {
    use proptest::{option, prelude::*, test_runner::RngSeed};

    use super::*;

    fn node(labels: Value, aggregates: Option<String>, reason: Option<String>) -> Node {
        let conditions = Vec::from_iter(
            reason.map(|reason| json!({"type": "Terminating", "status": "True", "reason": reason})),
        );
        let addresses = json!([
            {"type": "Hostname", "address": "n"},
            {"type": "InternalIP", "address": "A"},
            {"type": "InternalIP", "address": "B"},
        ]);
        let node = crate::NODE.named("n").object(json!({
            "metadata": {"labels": labels, "annotations": {LISTS[0].0: aggregates}},
            "status": {"conditions": conditions, "addresses": addresses},
        }));
        kubehost_sdk::serde_json::from_value(node).unwrap()
    }

    #[test]
    fn what_the_node_does_not_say_is_left_alone() {
        let stored = json!({
            "metadata": {"labels": {"old": "1"}},
            "spec": {"aggregates": ["a"], "lifecycleEnabled": true, "skipTests": true},
        });
        assert_eq!(
            project(&stored, &node(json!({"other": "x"}), None, None), &[]),
            stored
        );
        let spec = project(
            &stored,
            &node(json!({LIFECYCLE_LABEL: ""}), Some(" b,, a ,b".into()), None),
            &[],
        )["spec"]
            .take();
        assert_eq!(
            spec,
            json!({"aggregates": ["b", "a", "b"], "lifecycleEnabled": true, "skipTests": false})
        );
        assert_eq!(
            project(&stored, &node(json!({}), Some(String::new()), None), &[])["spec"]["aggregates"],
            json!([])
        );
    }

    #[test]
    fn a_condition_keeps_its_place_and_its_time_until_its_status_changes() {
        let old = |kind, status| {
            json!({
                "type": kind,
                "status": status,
                "lastTransitionTime": "then",
                "observedGeneration": 1,
            })
        };
        let stored = json!({
            "status": {
                "conditions": [
                    old("Terminating", "True"),
                    old("Other", "True"),
                    old("Ready", "True"),
                ],
            },
        });
        let new = |kind, status, time| {
            json!({
                "type": kind,
                "status": status,
                "lastTransitionTime": time,
                "reason": "Terminating",
                "message": "",
            })
        };
        let updated = with_status(
            &stored,
            &node(json!({}), None, Some("has spaces".into())),
            || "now".into(),
        );
        assert_eq!(
            updated["status"]["conditions"],
            json!([
                new("Terminating", "True", "then"),
                old("Other", "True"),
                new("Ready", "False", "now")
            ])
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn a_second_pass_changes_nothing(
            lifecycle in option::of("|skip-tests|x"),
            aggregates in option::of("[ab, ]{0,8}"),
            reason in option::of("[A-Za-z :]{0,5}"),
        ) {
            let node = node(json!({LIFECYCLE_LABEL: lifecycle, "extra": "x"}), aggregates, reason);
            let created = create(&crate::HYPERVISOR.named("n"), &node, &["extra"]);
            let first = with_status(&created, &node, || "then".into());
            let second = project(&with_status(&first, &node, || "now".into()), &node, &["extra"]);
            prop_assert_eq!(&second, &first);
            prop_assert_eq!(&first["status"]["internalIp"], "A");
        }
    }
}
