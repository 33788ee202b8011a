//! The manifests of a pool.

use std::collections::BTreeMap;

use kubehost_sdk::prelude::*;

use crate::config::{InstallConfig, Pool};

pub const INFRA_MACHINE: Kind = Kind::new(
    "infrastructure.cluster.x-k8s.io/v1beta2",
    "IBMPowerVSMachine",
    "ibmpowervsmachines",
);
pub const MACHINE: Kind = Kind::new("cluster.x-k8s.io/v1beta1", "Machine", "machines");
pub const GUESTS: &str = "openshift-cluster-api-guests";

/// Objects by file name.
pub fn files(config: &InstallConfig, pool: &Pool) -> BTreeMap<String, Value> {
    let id = &config.cluster_id;
    let workspace = match (&pool.guid, config.service_instance_name.as_deref()) {
        (Some(guid), _) => json!({"id": guid}),
        (None, None | Some("")) => json!({"name": format!("{id}-iaas")}),
        (None, Some(name)) => json!({"name": name}),
    };
    // The CRD requires `network` and `serviceInstanceID`, even empty.
    let infra_spec = json!({
        "imageRef": {"name": format!("rhcos-{id}")},
        "memoryGiB": pool.memory_gib,
        "network": {},
        "processorType": pool.processor_type,
        "processors": pool.processors,
        "serviceInstance": workspace,
        "serviceInstanceID": pool.guid.as_deref().unwrap_or_default(),
        "systemType": pool.system,
    });
    let masters = (0..pool.replicas).map(|index| (format!("{id}-master-{index}"), "master"));
    let mut files = BTreeMap::new();
    for (name, role) in masters.chain([(format!("{id}-bootstrap"), "bootstrap")]) {
        let labels = json!({
            "cluster.x-k8s.io/control-plane": "",
            "install.openshift.io/bootstrap": (role == "bootstrap").then_some(""),
        });
        let object = |kind: Kind, spec: &Value| {
            let fields = json!({"metadata": {"labels": labels}, "spec": spec});
            kind.named(&name).within(GUESTS).object(fields)
        };
        let machine_spec = json!({
            "bootstrap": {"dataSecretName": format!("{id}-{role}")},
            "clusterName": id,
            "infrastructureRef": {
                "apiVersion": INFRA_MACHINE.api_version,
                "kind": INFRA_MACHINE.kind,
                "name": name,
            },
        });
        files.insert(
            format!("10_inframachine_{name}.yaml"),
            object(INFRA_MACHINE, &infra_spec),
        );
        files.insert(
            format!("10_machine_{name}.yaml"),
            object(MACHINE, &machine_spec),
        );
    }
    files
}
