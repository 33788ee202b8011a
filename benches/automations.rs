//! Brings 1,000 Automations in 100 namespaces to Ready, and prints the time and the server's peak memory.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use testbed::{ControlPlane, Options, Shell, crds, serving};

const NAMESPACES: usize = 100;
const EACH: usize = 10;

fn main() {
    let plane = ControlPlane::start(Options::default());
    let (api, host) =
        (&plane.api, Shell::new(env!("CARGO_BIN_EXE_host"), concat!(env!("CARGO_TARGET_TMPDIR"), "/cache")));
    let host = serving::install(&plane, &host, "");
    crds::install(api, "osac.openshift.io");
    api.apply(&serving::policy("all", json!({})));
    let mut record: Value = serde_json::from_str(include_str!("../examples/inputs/compute-instance.json")).unwrap();
    record["spec"]["user_data"] = Value::Null;
    for namespace in (0..NAMESPACES).map(|index| format!("tenant-{index}")) {
        serving::tenant(api, &namespace);
        for name in (0..EACH).map(|index| format!("vm-{index}")) {
            record["id"] = name.as_str().into();
            api.apply(&serving::automation(&namespace, &name, json!({"plugin": "fulfillment", "input": record})));
        }
    }

    let (began, mut server) = (Instant::now(), host.start("serve --listen 127.0.0.1:0"));
    while server.stderr().matches("Succeeded").count() < NAMESPACES * EACH {
        assert!(server.is_running() && began.elapsed() < Duration::from_secs(600), "{}", server.stderr());
        std::thread::sleep(Duration::from_millis(100));
    }
    let took = began.elapsed();
    let is_ready = |automation: &&Value| automation["status"]["conditions"][0]["status"] == "True";
    assert_eq!(api.list("/apis/kubehost.dev/v1alpha1/automations").iter().filter(is_ready).count(), NAMESPACES * EACH);
    assert_eq!(api.list("/apis/osac.openshift.io/v1alpha1/computeinstances").len(), NAMESPACES * EACH);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.id())).unwrap();
    let peak: u64 = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    println!("{} Automations Ready in {took:.1?}; peak memory {} MiB", NAMESPACES * EACH, peak >> 10);
}
