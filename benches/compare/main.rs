//! Times the host against kubectl, Helm and a bare client on one real API server. docs/performance.md has the method.

mod bare;
mod measure;

use std::{path::Path, time::Duration};

use serde_json::{Value, json};
use testbed::{
    ControlPlane, Options, Shell, crds,
    proxy::{Fault, Proxy},
    stand_ins,
};

use measure::Table;

const HOST: &str = env!("CARGO_BIN_EXE_host");
const REPEATS: usize = 5;
const MANY: usize = 1000;
const KUBECTL: &str = "kubectl apply --server-side -f";

struct Bench {
    plane: ControlPlane,
    shell: Shell,
    table: Table,
    namespaces: usize,
}

fn config_maps(count: usize) -> Vec<Value> {
    (0..count).map(|index| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("item-{index}")}, "data": {"key": "value"}})).collect()
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

fn main() {
    if let [_, mode, _, namespace] = &std::env::args().collect::<Vec<_>>()[..]
        && mode == "bare"
    {
        return bare::apply(namespace, config_maps(MANY));
    }
    let plane = ControlPlane::start(Options::default());
    let shell = Shell::new(HOST, "").env("KUBECONFIG", &plane.kubeconfig);
    shell.files.write("one.yaml", stream(&config_maps(1)));
    shell.files.write("chart/templates/many.yaml", stream(&config_maps(MANY)));
    shell.files.write("chart/Chart.yaml", "apiVersion: v2\nname: many\nversion: 1.0.0\n");
    let mut bench = Bench { plane, shell, table: Table::default(), namespaces: 0 };
    bench.one_object();
    bench.many_objects();
    bench.service_mesh();
    bench.table.print();
}

fn installer(file: &str) -> String {
    let plugin = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("wasm32-wasip2/guest/manifest_installer.wasm");
    format!("{HOST} run {} --trust --set-file manifests={file}", plugin.display())
}

impl Bench {
    fn namespace(&mut self) -> String {
        self.namespaces += 1;
        let name = format!("bench-{}", self.namespaces);
        self.plane.api.namespace(&name);
        name
    }

    /// Times a command, and checks that the namespace then holds the objects.
    fn apply(
        &mut self,
        shell: &Shell,
        row: (&'static str, &'static str),
        command: &str,
        namespace: &str,
        count: usize,
    ) {
        self.table.time(shell, row, &format!("{command} -n {namespace}"));
        let stored = self.plane.api.list(&format!("/api/v1/namespaces/{namespace}/configmaps"));
        assert_eq!(stored.iter().filter(|object| object["data"] == json!({"key": "value"})).count(), count, "{row:?}");
    }

    fn one_object(&mut self) {
        let contenders = [("host", installer("one.yaml")), ("kubectl", format!("{KUBECTL} one.yaml"))];
        for repeat in 0..=3 * REPEATS {
            for (who, command) in &contenders {
                let (warm, namespace) = (self.shell.clone(), self.namespace());
                self.apply(
                    &warm,
                    (if repeat == 0 { measure::WARM_UP } else { "One object" }, who),
                    command,
                    &namespace,
                    1,
                );
                let namespace = self.namespace();
                self.apply(
                    &warm.env("HOME", &warm.files.path(&namespace)),
                    ("One object, no cache at all", who),
                    command,
                    &namespace,
                    1,
                );
            }
        }
    }

    fn many_objects(&mut self) {
        let file = "chart/templates/many.yaml";
        let contenders = [
            ("host", installer(file)),
            ("kubectl", format!("{KUBECTL} {file}")),
            ("helm", "helm install many ./chart".into()),
            ("bare client", format!("{} bare", std::env::current_exe().unwrap().display())),
        ];
        let proxy = Proxy::start(&self.plane, |_| Fault::Delay(Duration::from_millis(20)));
        let (near, far) = (self.shell.clone(), self.shell.env("KUBECONFIG", &proxy.kubeconfig));
        for _ in 0..REPEATS {
            for (index, (who, command)) in contenders.iter().enumerate() {
                let namespace = self.namespace();
                self.apply(&near, ("1,000 new objects", who), command, &namespace, MANY);
                if index < 2 {
                    self.apply(&near, ("1,000 unchanged objects", who), command, &namespace, MANY);
                    // The compiled plugin stays; what is lost is the receipts of earlier applies.
                    let _ = std::fs::remove_dir_all(near.files.path("home/.cache/kubehost/applied"));
                    self.apply(&near, ("1,000 unchanged, no local receipts", who), command, &namespace, MANY);
                    let namespace = self.namespace();
                    self.apply(&far, ("1,000 new objects, 20 ms away", who), command, &namespace, MANY);
                }
            }
        }
    }

    fn service_mesh(&mut self) {
        let (api, shell) = (self.plane.api.clone(), self.shell.clone());
        stand_ins::prepare_openshift(&api);
        crds::install(&api, crds::SAIL);
        let _stand_ins = stand_ins::start(&api, Duration::from_millis(5), true);
        let contenders = [
            ("host", format!("{HOST} run servicemesh")),
            ("kubectl", format!("sh {}", shell.files.write("mesh.sh", include_str!("mesh.sh")))),
        ];
        for repeat in 0..=REPEATS {
            for (who, command) in &contenders {
                for work in ["Service mesh install", "Service mesh, again"] {
                    self.table.time(&shell, (if repeat == 0 { measure::WARM_UP } else { work }, who), command);
                    assert_eq!(
                        api.get("/apis/sailoperator.io/v1/istios/default")["status"]["conditions"][0]["status"],
                        "True"
                    );
                }
                let olm = ["subscriptions", "installplans", "clusterserviceversions"].map(|plural| {
                    format!("/apis/operators.coreos.com/v1alpha1/namespaces/openshift-operators/{plural}")
                });
                let sail = ["istios", "istiocnis"].map(|plural| format!("/apis/sailoperator.io/v1/{plural}"));
                olm.iter().chain(&sail).for_each(|collection| api.delete(collection));
                api.delete("/api/v1/namespaces/default/configmaps?labelSelector=release.kubehost.dev/record");
            }
        }
    }
}
