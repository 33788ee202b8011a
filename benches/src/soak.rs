//! `host serve` with 100 tenants that keep changing their charts' values, one of them hostile.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use testbed::{Api, Running, Shell, eventually, serving};

use crate::{
    rig::{Rig, in_parallel, millis_since},
    table::{Sample, Table},
};

pub const CALM: &str = "An upgrade among 100 tenants, p99";
pub const HOSTILE: &str = "The same beside a hostile chart, p99";
pub const EARLY: &str = "Serving, the first third";
pub const LATE: &str = "Serving, the last third";

const TENANTS: usize = 100;
const ENEMY: &str = "tenant-0";
/// Calm and hostile stretches take turns, so that a change in the machine's load meets both.
const STRETCH: Duration = Duration::from_secs(100);
const STRETCHES: usize = 18;
const PAUSE: Duration = Duration::from_millis(100);

const ORDINARY: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {turn: {{ quote .Values.turn }}}
";

/// Each ends at one of the sandbox's limits, and is then tried again.
const ATTACKS: [&str; 4] = [
    "{{ range until 9999 }}{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}{{ end }}",
    r#"{{ $text := "x" }}{{ range until 40 }}{{ $text = print $text $text }}{{ end }}"#,
    r#"{{ define "again" }}{{ include "again" . }}{{ end }}{{ include "again" . }}"#,
    "{{ range until 999999 }}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c{{ . }} } }{{ end }}",
];

/// Gives the chart's address.
fn publish(shell: &Shell, registry: &str, name: &str, template: &str) -> String {
    let description = json!({"apiVersion": "v2", "name": name, "version": "1.0.0"});
    let files = &shell.files;
    files.write(&format!("{name}/Chart.yaml"), description.to_string());
    files.write(&format!("{name}/templates/all.yaml"), template);
    let helm = shell.program("helm");
    helm.run(&format!("package {name}")).ok();
    helm.run(&format!(
        "push {name}-1.0.0.tgz oci://{registry}/charts --plain-http"
    ))
    .ok();
    format!("oci://{registry}/charts/{name}:1.0.0")
}

fn install(api: &Api, namespace: &str, name: &str, chart: &str, turn: usize) -> Value {
    let spec = json!({"plugin": "helm", "files": chart, "input": {"values": {"turn": turn}}});
    api.apply(&serving::automation(namespace, name, spec))
}

struct Churn<'a> {
    api: &'a Api,
    chart: String,
    turn: usize,
}

impl Churn<'_> {
    /// Upgrades one tenant after another for a stretch, and gives how long each took.
    fn stretch(&mut self) -> Vec<f64> {
        let mut events = self.api.watch("/apis/kubehost.dev/v1alpha1/automations");
        let mut times = Vec::new();
        let start = Instant::now();
        while start.elapsed() < STRETCH {
            std::thread::sleep(PAUSE);
            self.turn += 1;
            let namespace = format!("tenant-{}", 1 + self.turn % (TENANTS - 1));
            let began = Instant::now();
            let changed = install(self.api, &namespace, "app", &self.chart, self.turn);
            let is_done = |event: &Value| {
                let status = &event["object"]["status"];
                event["object"]["metadata"]["uid"] == changed["metadata"]["uid"]
                    && status["observedGeneration"] == changed["metadata"]["generation"]
                    && status["conditions"][0]["reason"] != "Running"
            };
            let event = events.find(is_done).unwrap();
            let condition = &event["object"]["status"]["conditions"][0];
            assert_eq!(condition["reason"], "Succeeded", "{condition}");
            times.push(millis_since(began));
        }
        times
    }
}

fn memory_of(server: &Running) -> Sample {
    Sample {
        memory: Some(server.memory_mib("VmRSS")),
        ..Sample::default()
    }
}

pub fn run(rig: &Rig, table: &mut Table) {
    let api = &rig.plane.api;
    let host = serving::install(&rig.plane, &rig.shell, "");
    let (_registry, address) = testbed::registry(&rig.shell.files, &json!({}));
    let mut policy = serving::policy(
        "all",
        json!({"fileSources": [format!("oci://{address}/*")]}),
    );
    policy["spec"]["allow"]["plan"] = json!([{"verbs": ["propose"]}]);
    api.apply(&policy);
    let chart = publish(&rig.shell, &address, "ordinary", ORDINARY);
    let mut attacks = HashMap::new();
    for (number, template) in ATTACKS.iter().enumerate() {
        let name = format!("attack-{number}");
        attacks.insert(name.clone(), publish(&rig.shell, &address, &name, template));
    }
    let server = host.start("serve --listen 127.0.0.1:0 --plain-http");
    in_parallel(TENANTS, |number| {
        let namespace = format!("tenant-{number}");
        serving::tenant(api, &namespace);
        serving::reaches(
            api,
            &install(api, &namespace, "app", &chart, 0),
            "Succeeded",
        );
    });

    let enemys = format!("/apis/kubehost.dev/v1alpha1/namespaces/{ENEMY}/automations");
    let mut churn = Churn {
        api,
        chart,
        turn: 0,
    };
    let mut calm = Vec::new();
    let mut hostile = Vec::new();
    for round in 0..STRETCHES / 2 {
        for (name, attack) in &attacks {
            install(api, ENEMY, name, attack, round);
        }
        hostile.extend(churn.stretch());
        api.delete(&enemys);
        eventually("the attacks are gone", || api.list(&enemys).is_empty());
        calm.extend(churn.stretch());
        match round / 3 {
            0 => table.add((EARLY, "host"), memory_of(&server)),
            1 => {}
            _ => table.add((LATE, "host"), memory_of(&server)),
        }
    }
    eprintln!(
        "  {} calm and {} hostile upgrades",
        calm.len(),
        hostile.len()
    );
    table.add((CALM, "host"), Sample::p99(calm));
    table.add((HOSTILE, "host"), Sample::p99(hostile));
}
