//! What a policy's `powers:` cost, against the same policy without them.

use serde_json::{Value, json};

use crate::{
    objects::new_namespace,
    rig::{REPEATS, Rig, built, guest},
    table::{Sample, Table},
};

pub const CONFIG_MAPS: &str = "1,000 new ConfigMaps under a ceiling";
pub const DEPLOYMENTS: &str = "1,000 new Deployments under a ceiling";
pub const CHANGED: &str = "1,000 changed Deployments under a ceiling";
pub const WITHOUT: &str = "no ceiling";

const COUNT: usize = 1000;

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"a": "b"}})
}

fn deployment(name: &str, image: &str) -> Value {
    let labels = json!({"app": name});
    let pod = json!({"containers": [{"name": "main", "image": image}]});
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    })
}

/// Writes the probe's input for one batch, and gives its file.
fn batch(rig: &Rig, file: &str, object: impl Fn(&str) -> Value) -> String {
    let objects: Vec<Value> = (0..COUNT)
        .map(|index| object(&format!("item-{index}")))
        .collect();
    let input = json!({"strict": true, "calls": [["kube.apply-all", objects]]});
    rig.shell.files.write(file, input.to_string())
}

pub fn measure(rig: &Rig, table: &mut Table) {
    let files = &rig.shell.files;
    let rules = json!({"kube": [{"verbs": ["apply"], "group": "*", "kind": "*"}]});
    let manifest = json!({
        "formatVersion": 1,
        "name": "batch",
        "version": "1",
        "input": {},
        "permissions": rules,
    });
    files.write("batch.json", manifest.to_string());
    rig.shell
        .run(&format!(
            "pack {} --manifest batch.json --out batch.wasm",
            guest("probe")
        ))
        .ok();

    let mut policy = json!({"formatVersion": 1, "allow": rules});
    let without = files.write("without.json", policy.to_string());
    policy["powers"] = json!({"podSecurity": "baseline", "images": ["registry.test/*"]});
    let with = files.write("with.json", policy.to_string());
    let run = |policy: &str, input: &str, namespace: &str| -> Sample {
        let command = format!(
            "{} run batch.wasm --policy {policy} -f {input} -n {namespace}",
            built("host")
        );
        rig.time(&rig.shell, &command)
    };

    let config_maps = batch(rig, "config-maps.json", config_map);
    let first = batch(rig, "first.json", |name| {
        deployment(name, "registry.test/web:1")
    });
    let second = batch(rig, "second.json", |name| {
        deployment(name, "registry.test/web:2")
    });
    run(&with, &config_maps, &new_namespace(rig));
    let mut contenders = [("host", &with), (WITHOUT, &without)];
    for _ in 0..2 * REPEATS {
        for (who, policy) in contenders {
            let namespace = new_namespace(rig);
            table.add((CONFIG_MAPS, who), run(policy, &config_maps, &namespace));
            table.add((DEPLOYMENTS, who), run(policy, &first, &namespace));
            table.add((CHANGED, who), run(policy, &second, &namespace));
            let stored = rig
                .plane
                .api
                .list(&format!("/apis/apps/v1/namespaces/{namespace}/deployments"));
            assert_eq!(json!(stored).to_string().matches("web:2").count(), COUNT);
        }
        // The server slows as it fills, so neither always goes second.
        contenders.reverse();
    }
}
