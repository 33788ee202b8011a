//! A worker of `host serve` that is killed in the middle of a run comes back and finishes it.
//!
//! Nothing outside a process can kill one of its workers. So with `AS_HOST` set, this program is the
//! host itself, with a log that panics in the worker. That is why it has a `main` of its own.

use std::{
    fmt,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
};

use serde_json::{Value, json};
use testbed::{ControlPlane, Options, Shell, crds, serving};
use tracing::{Event, Subscriber, field::Field};
use tracing_subscriber::{Layer, layer::Context, layer::SubscriberExt};

const AS_HOST: &str = "KILLED_WORKER_AS_HOST";
/// By then the worker has the Lease and the only turn, and has created an object.
const FATAL_LINE: &str = "plugin: create ComputeInstance";
const INSTANCES: &str = "/apis/osac.openshift.io/v1alpha1/namespaces/blue/computeinstances";

/// Prints the host's log, and panics the first time that it has the [`FATAL_LINE`].
#[derive(Default)]
struct Killer {
    has_killed: AtomicBool,
}

impl<S: Subscriber> Layer<S> for Killer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if !event.metadata().target().starts_with("kubehost") {
            return;
        }
        let mut line = String::new();
        event.record(&mut |_: &Field, value: &dyn fmt::Debug| line += &format!("{value:?} "));
        eprintln!("{line}");
        if line.starts_with(FATAL_LINE) && !self.has_killed.swap(true, Ordering::Relaxed) {
            panic!("the worker is killed");
        }
    }
}

fn main() -> ExitCode {
    // The host runs itself as its compiler, with no variables at all.
    let is_compiler = std::env::vars_os().next().is_none();
    if is_compiler || std::env::var_os(AS_HOST).is_some() {
        let log = tracing_subscriber::registry().with(Killer::default());
        tracing::subscriber::set_global_default(log).unwrap();
        return kubehost::main();
    }
    killed_worker_finishes_its_run();
    println!("test killed_worker_finishes_its_run ... ok");
    ExitCode::SUCCESS
}

fn fulfillment() -> Value {
    let input = include_str!("../examples/inputs/compute-instance.json");
    let mut input: Value = serde_json::from_str(input).unwrap();
    input["spec"]["user_data"] = Value::Null;
    let spec = json!({"plugin": "fulfillment", "input": input});
    serving::automation("blue", "machine", spec)
}

fn killed_worker_finishes_its_run() {
    let plane = ControlPlane::start(Options::default());
    let api = &plane.api;
    let this_program = std::env::current_exe().unwrap();
    let shell = Shell::new(this_program.to_str().unwrap(), "").env(AS_HOST, "1");
    let host = serving::install(&plane, &shell, "");
    crds::install(api, "osac.openshift.io");
    serving::tenant(api, "blue");
    api.apply(&serving::policy("all", json!({})));
    let automation = api.apply(&fulfillment());

    let mut server = host.start("serve --listen 127.0.0.1:0 --lease-seconds 2 --concurrent-runs 1");
    server.until_it_says("its worker died");
    let written = api.list(INSTANCES);
    assert_eq!(written.len(), 1);

    serving::reaches(api, &automation, "Succeeded");
    let kept = api.list(INSTANCES);
    assert_eq!(kept.len(), 1);
    assert_eq!(kept[0]["metadata"]["uid"], written[0]["metadata"]["uid"]);
    let leases = api.names("/apis/coordination.k8s.io/v1/namespaces/blue/leases");
    assert_eq!(leases, [""; 0]);
    assert!(server.is_running());
}
