//! `host install` of manifests, and what every task that proposes has in common with it.

mod consent;
mod crashes;
mod guests;
mod lifecycle;
mod ownership;
mod previews;
mod refusals;
mod secrets;
mod sources;
mod unchanged;

use crate::support::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Objects as one YAML stream, in which object `n` from 0 is on line `2n + 2`.
pub fn stream(objects: &[&Value]) -> String {
    objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect()
}

impl Bench {
    /// Installs these objects from `web.yaml` as the release `web`.
    pub fn install(&self, objects: &[&Value], flags: &str) -> Finished {
        self.files.write("web.yaml", stream(objects));
        self.cmd(&format!("install web web.yaml {flags}"))
    }

    pub fn settings(&self, name: &str) -> Value {
        self.config_map(name, json!({"mode": "fast"}))
    }

    /// A Role that allows these verbs on Pods, and its binding to a user.
    pub fn pod_rights(&self, verbs: Value) -> [Value; 2] {
        let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}]);
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "pods"},
            "subjects": [{"kind": "User", "name": "someone"}],
        });
        [
            self.object(RBAC, "Role", "pods", json!({"rules": rules})),
            self.object(RBAC, "RoleBinding", "pods", binding),
        ]
    }

    /// A Deployment that mounts this path of its node.
    pub fn mounting(&self, path: &str, image: &str) -> Value {
        let volumes = json!([{"name": "node", "hostPath": {"path": path}}]);
        let patch = json!({"spec": {"template": {"spec": {"volumes": volumes}}}});
        with(&self.workload("Deployment", "agent", image), patch)
    }

    /// A CRD of the kind Thing, in a group of this namespace's own, with these fields in `spec`.
    pub fn definition(&self, fields: &[&str]) -> Value {
        let text = |field: &&str| (field.to_string(), json!({"type": "string"}));
        let spec =
            json!({"type": "object", "properties": Value::from_iter(fields.iter().map(text))});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("things.{}.test", self.ns)},
            "spec": {
                "group": format!("{}.test", self.ns),
                "scope": "Namespaced",
                "names": {"kind": "Thing", "plural": "things"},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
            },
        })
    }

    pub fn thing(&self, spec: Value) -> Value {
        self.object(
            &format!("{}.test/v1", self.ns),
            "Thing",
            "one",
            json!({"spec": spec}),
        )
    }

    /// Runs the proposer, which makes these calls, as the release `web`.
    pub fn propose(&self, calls: Value, flags: &str) -> Finished {
        self.files
            .write("calls.json", json!({"calls": calls}).to_string());
        let guest = test_guest("proposer");
        self.cmd(&format!(
            "run {guest} --name web -f calls.json -o json {flags}"
        ))
    }
}

fn namespace(name: &str, labels: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
}
