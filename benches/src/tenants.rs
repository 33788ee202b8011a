//! `host serve`: many tasks, many idle controllers, and a run beside a spinning neighbour.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{Api, Running, Shell, crds, eventually, path_of, serving};

use crate::{
    nodes,
    rig::{REPEATS, Rig, built, in_parallel, millis_since},
    table::{Sample, Table},
    wake,
};

pub const FEW: &str = "100 Automations";
pub const MANY: &str = "1,000 Automations";
pub const IDLE: &str = "1,000 idle controllers";
pub const ALONE: &str = "A run alone, p99";
pub const BESIDE: &str = "A run beside a spinner, p99";

const AUTOMATIONS: &str = "/apis/kubehost.dev/v1alpha1/automations";
const SERVE: &str = "serve --listen 127.0.0.1:0 --plain-http";
const PER_NAMESPACE: usize = 10;
/// How many native controllers stand for 1,000.
const NATIVE: usize = 20;
const SETTLING: Duration = Duration::from_secs(3);

fn namespace_of(index: usize) -> String {
    format!("tenant-{}", index / PER_NAMESPACE)
}

/// Makes the namespaces for that many Automations, and gives the host as its own service account.
fn prepare(rig: &Rig, count: usize, policy: Value) -> Shell {
    let api = &rig.plane.api;
    let host = serving::install(&rig.plane, &rig.shell, "");
    crds::install(api, "osac.openshift.io");
    api.apply(&serving::policy("all", policy));
    in_parallel(count / PER_NAMESPACE, |index| {
        serving::tenant(api, &namespace_of(index * PER_NAMESPACE))
    });
    host
}

fn fulfillment(index: usize) -> Value {
    let mut record: Value =
        serde_json::from_str(include_str!("../../examples/inputs/compute-instance.json")).unwrap();
    (record["id"], record["spec"]["user_data"]) = (format!("vm-{index}").into(), Value::Null);
    json!({"plugin": "fulfillment", "input": record})
}

fn submit(api: &Api, index: usize, spec: Value) -> Value {
    api.apply(&serving::automation(
        &namespace_of(index),
        &format!("job-{index}"),
        spec,
    ))
}

/// Submits Automations, and then measures a server from its start until all are Ready.
fn bring_up(rig: &Rig, host: &Shell, count: usize, spec: fn(usize) -> Value) -> (Sample, Running) {
    let api = &rig.plane.api;
    in_parallel(count, |index| drop(submit(api, index, spec(index))));
    // The server logs each Automation that becomes Ready, which is far cheaper to follow than a
    // watch.
    let all_ready = |server: &mut Running| {
        eventually("all are Ready", || {
            server.stderr().matches(r#""name":"job-"#).count() >= count
        });
    };
    let measured = rig.time_until(|| host.start(SERVE), all_ready);
    let is_ready = |automation: &&Value| automation["status"]["conditions"][0]["status"] == "True";
    assert_eq!(
        api.list(AUTOMATIONS).iter().filter(is_ready).count(),
        count,
        "{}",
        measured.1.stderr()
    );
    measured
}

fn take_down(api: &Api, server: Running, count: usize) {
    server.signaller(15)();
    server.finish().ok();
    in_parallel(count / PER_NAMESPACE, |index| {
        let namespace = namespace_of(index * PER_NAMESPACE);
        api.delete(&format!(
            "/apis/kubehost.dev/v1alpha1/namespaces/{namespace}/automations"
        ));
        api.delete(&format!(
            "/apis/osac.openshift.io/v1alpha1/namespaces/{namespace}/computeinstances"
        ));
        api.delete(&format!("/api/v1/namespaces/{namespace}/configmaps"));
    });
}

pub fn tasks(rig: &Rig, table: &mut Table) {
    let api = &rig.plane.api;
    let host = prepare(rig, 1000, json!({}));
    for (turn, (work, count)) in [(FEW, 100), (MANY, 1000)]
        .repeat(1 + REPEATS)
        .into_iter()
        .enumerate()
    {
        let (sample, server) = bring_up(rig, &host, count, fulfillment);
        assert_eq!(
            api.list("/apis/osac.openshift.io/v1alpha1/computeinstances")
                .len(),
            count
        );
        take_down(api, server, count);
        if turn >= 2 {
            table.add((work, "host"), sample);
        }
    }
}

pub fn idle_controllers(rig: &Rig, table: &mut Table) {
    let api = &rig.plane.api;
    let host = prepare(rig, 1000, json!({}));
    let role =
        testbed::yaml(&rig.shell.run("inspect hypervisor-sync -o rbac").ok().stdout).remove(0);
    api.apply(&role);
    api.apply(&json!({
        "apiVersion": role["apiVersion"],
        "kind": "ClusterRoleBinding",
        "metadata": role["metadata"],
        "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "Group", "name": "system:serviceaccounts"}],
    }));
    nodes::grow_to(api, 3);
    let native = || rig.shell.program(&built("native-sync")).start("");
    nodes::converge(rig, 3, native);
    for _ in 0..REPEATS {
        let (sample, server) = bring_up(rig, &host, 1000, |_| json!({"plugin": "hypervisor-sync"}));
        std::thread::sleep(SETTLING);
        table.add(
            (IDLE, "host"),
            Sample {
                memory: Some(server.memory_mib("VmHWM")),
                ..sample
            },
        );
        take_down(api, server, 1000);

        let mut processes: Vec<_> = (0..NATIVE).map(|_| native()).collect();
        std::thread::sleep(SETTLING);
        assert!(processes.iter_mut().all(Running::is_running));
        for (who, figure) in [("native", "VmHWM"), ("native, unshared pages", "RssAnon")] {
            let total: f64 = processes
                .iter()
                .map(|process| process.memory_mib(figure))
                .sum();
            table.add(
                (IDLE, who),
                Sample {
                    memory: Some(total * 1000.0 / NATIVE as f64),
                    ..Sample::default()
                },
            );
        }
    }
}

/// Asks for 200 runs, one after another, and times each until its status shows it.
fn ask_for_runs(api: &Api, automation: &Value) -> Sample {
    let mut events = api.watch(path_of(automation).rsplit_once('/').unwrap().0);
    let run = |_| {
        std::thread::sleep(Duration::from_millis(10));
        let began = Instant::now();
        let token = format!("{began:?}");
        api.patch(
            &path_of(automation),
            json!({"metadata": {"annotations": {"kubehost.dev/run-at": token}}}),
        );
        let event = events
            .find(|event| event["object"]["status"]["lastHandledRunAt"] == *token)
            .unwrap();
        assert_eq!(
            event["object"]["status"]["conditions"][0]["reason"],
            "Succeeded"
        );
        millis_since(began)
    };
    Sample::p99((0..200).map(run).collect())
}

pub fn neighbour(rig: &Rig, table: &mut Table) {
    // The share of requests must not be what paces the runs.
    let policy = json!({"limits": {"compute": "1h"}, "share": {"requestsPerSecond": 10_000}});
    let api = &rig.plane.api;
    let host = prepare(rig, 2 * PER_NAMESPACE, policy);
    let (_registry, address) = testbed::registry(&rig.shell.files, &json!({}));
    wake::pack_probe(rig);
    let spinner = rig
        .shell
        .run(&format!(
            "push probe.wasm oci://{address}/probe:1 --plain-http"
        ))
        .ok()
        .stdout;
    let _server = host.start(SERVE);
    let quiet = submit(api, 0, fulfillment(0));
    serving::reaches(api, &quiet, "Succeeded");
    for _ in 0..REPEATS {
        table.add((ALONE, "host"), ask_for_runs(api, &quiet));
        // As many as a namespace may run at once by default.
        let spec = json!({
            "plugin": spinner.trim(),
            "input": {"calls": [["print", "spinning"], ["spin"]]},
        });
        let spinners =
            [0, 1, 2, 3].map(|index| path_of(&submit(api, PER_NAMESPACE + index, spec.clone())));
        let spins = |path: &String| {
            let status = api.get(path)["status"].take();
            status["log"].to_string().contains("spinning")
                && status["conditions"][0]["reason"] == "Running"
        };
        eventually("they spin", || spinners.iter().all(spins));
        table.add((BESIDE, "host"), ask_for_runs(api, &quiet));
        assert!(spinners.iter().all(spins));
        for path in &spinners {
            api.delete(path);
        }
    }
}
