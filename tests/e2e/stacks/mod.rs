//! `host up` and `host down`.

mod consent;
mod examples;
mod files;
mod order;

use crate::{install::stream, support::*};

fn automation(name: &str, spec: Value) -> Value {
    json!({
        "apiVersion": "kubehost.dev/v1alpha1",
        "kind": "Automation",
        "metadata": {"name": name},
        "spec": spec,
    })
}

impl Bench {
    /// A release of these objects, which lie in `NAME.yaml`.
    fn stacked(&self, name: &str, after: &[&str], objects: &[&Value]) -> Value {
        let file = format!("{name}.yaml");
        self.files.write(&file, stream(objects));
        let after: Vec<Value> = after.iter().map(|name| json!({"name": name})).collect();
        let spec = json!({"plugin": "manifests", "files": file, "dependsOn": after});
        automation(name, spec)
    }

    /// A release of one ConfigMap, which has its name.
    fn simple(&self, name: &str, after: &[&str]) -> Value {
        self.stacked(name, after, &[&self.settings(name)])
    }

    fn write_stack(&self, releases: &[&Value]) {
        self.files.write("stack.yaml", stream(releases));
    }

    fn up(&self, releases: &[&Value], flags: &str) -> Finished {
        self.write_stack(releases);
        self.cmd(&format!("up stack.yaml {flags}"))
    }

    #[track_caller]
    fn assert_untouched(&self) {
        assert_eq!(self.config_maps(), [""; 0]);
    }

    /// Without the records of the releases.
    fn plain_config_maps(&self) -> Vec<String> {
        let mut names = self.config_maps();
        names.retain(|name| !name.starts_with("kubehost."));
        names
    }
}

/// From the output of `-o json`, each as in `web succeeded`.
fn results(finished: &Finished) -> Vec<String> {
    let rows: Vec<Value> = serde_json::from_str(&finished.stdout).unwrap();
    let describe = |row: &Value| format!("{} {}", row["name"], row["result"]).replace('"', "");
    rows.iter().map(describe).collect()
}
