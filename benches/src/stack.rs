//! A stack of independent charts, against a script of `helm install --wait`.

use serde_json::json;
use testbed::kubelet;

use crate::{
    objects::new_namespace,
    rig::{REPEATS, Rig, built},
    table::Table,
};

pub const TEN_CHARTS: &str = "A stack of 10 charts";
pub const SCRIPT: &str = "Helm script";

const CHARTS: usize = 10;

/// Writes the charts, the stack and the script.
fn write_sources(rig: &Rig) {
    let files = &rig.shell.files;
    let mut stack = String::new();
    let mut script = String::from("set -e\n");
    for number in 0..CHARTS {
        let name = format!("app-{number}");
        let description = json!({"apiVersion": "v2", "name": name, "version": "1.0.0"});
        files.write(&format!("{name}/Chart.yaml"), description.to_string());
        let labels = json!({"app": name});
        let pod = json!({
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "main", "image": format!("app:{}", kubelet::SLOW)}]},
        });
        let deployment = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "{{ .Release.Name }}"},
            "spec": {"selector": {"matchLabels": labels}, "template": pod},
        });
        let template = format!("{name}/templates/deployment.yaml");
        files.write(&template, format!("{deployment:#}"));
        let automation = json!({
            "apiVersion": "kubehost.dev/v1alpha1",
            "kind": "Automation",
            "metadata": {"name": name},
            "spec": {"plugin": "helm", "files": name},
        });
        stack += &format!("---\n{automation}\n");
        script += &format!("helm install {name} ./{name} --wait \"$@\"\n");
    }
    files.write("stack.yaml", stack);
    files.write("stack.sh", script);
}

pub fn install(rig: &Rig, table: &mut Table) {
    rig.plane.run_workloads();
    write_sources(rig);
    let host = format!("{} up stack.yaml", built("host"));
    for turn in 0..=REPEATS {
        for (who, command) in [("host", &*host), (SCRIPT, "sh stack.sh")] {
            let namespace = new_namespace(rig);
            rig.plane.await_default_account(&namespace);
            let sample = rig.time(&rig.shell, &format!("{command} -n {namespace}"));
            let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
            let mut ready = rig.plane.api.list(&path);
            ready.retain(|deployment| deployment["status"]["readyReplicas"] == 1);
            assert_eq!(ready.len(), CHARTS, "{command}");
            // The first turn fills the caches.
            if turn > 0 {
                table.add((TEN_CHARTS, who), sample);
            }
        }
    }
}
