//! `host serve`, running as the service account that `host manifests` printed.

mod budget;
mod deletion;
mod deployment;
mod fairness;
mod isolation;
mod lifecycle;
mod powers;
mod status;

use std::sync::{Arc, Mutex, Weak};

use testbed::serving::{self, automation, policy, reaches, tenant};

use crate::{registry, support::*};

/// A control plane with the manifests applied, and the probe in a registry.
struct Stage {
    host: Shell,
    publisher: Shell,
    repository: String,
    api: Api,
    _registry: testbed::Daemon,
    plane: ControlPlane,
}

fn stage(plane: ControlPlane) -> Stage {
    let (daemon, publisher, repository) = registry::registry(|_| json!({}));
    let stage = Stage {
        host: serving::install(&plane, &offline(), ""),
        publisher,
        repository,
        api: plane.api.clone(),
        _registry: daemon,
        plane,
    };
    pack(&stage.publisher, "probe", "probe.wasm", everything());
    stage.publish("probe.wasm", "task");
    for namespace in ["a", "b"] {
        tenant(&stage.api, namespace);
    }
    stage
}

fn fresh() -> Stage {
    stage(ControlPlane::start(Options::default()))
}

/// One server for the tests that keep to a namespace of their own. Namespaces with the label
/// `small` have a memory share of 256Ki.
struct Served {
    stage: Stage,
    server: Running,
    port: u16,
}

impl std::ops::Deref for Served {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

impl Served {
    fn start() -> Self {
        let stage = fresh();
        let having =
            |operator| json!({"matchExpressions": [{"key": "small", "operator": operator}]});
        stage.api.apply(&policy(
            "usual",
            json!({"namespaceSelector": having("DoesNotExist")}),
        ));
        let small = json!({"namespaceSelector": having("Exists"), "share": {"memory": "256Ki"}});
        stage.api.apply(&policy("small", small));
        let (server, port) = stage.serve("");
        Self {
            stage,
            server,
            port,
        }
    }
}

/// The shared server, with a new tenant in this namespace. It ends with the last test that uses it.
fn served(namespace: &str) -> Arc<Served> {
    static CURRENT: Mutex<Weak<Served>> = Mutex::new(Weak::new());
    let mut current = CURRENT.lock().unwrap();
    let served = current
        .upgrade()
        .unwrap_or_else(|| Arc::new(Served::start()));
    *current = Arc::downgrade(&served);
    tenant(&served.api, namespace);
    served
}

impl Stage {
    fn publish(&self, file: &str, tag: &str) -> String {
        let reference = format!("oci://{}:{tag}", self.repository);
        self.publisher
            .run(&format!("push {file} {reference} --plain-http"))
            .ok();
        reference
    }

    /// Gives the server and its port.
    fn serve(&self, flags: &str) -> (Running, u16) {
        let port = testbed::free_port();
        (
            self.host.start(&format!(
                "serve --plain-http --lease-seconds 2 --listen 127.0.0.1:{port} {flags}"
            )),
            port,
        )
    }

    /// Applies an Automation that runs the probe.
    fn submit(&self, namespace: &str, name: &str, calls: Value, more: Value) -> Value {
        let mut spec = json!({
            "plugin": format!("oci://{}:task", self.repository),
            "input": {"calls": calls, "strict": true},
        });
        json_patch::merge(&mut spec, &more);
        self.api.apply(&automation(namespace, name, spec))
    }

    /// All Events of a namespace, as text.
    fn events(&self, namespace: &str) -> String {
        json!(
            self.api
                .list(&format!("/api/v1/namespaces/{namespace}/events"))
        )
        .to_string()
    }

    fn has(&self, namespace: &str, name: &str) -> bool {
        !self
            .api
            .get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}"))
            .is_null()
    }

    #[track_caller]
    fn says(&self, object: &Value, reason: &str, text: &str) {
        let status = reaches(&self.api, object, reason);
        assert!(
            status["conditions"][0]["message"]
                .as_str()
                .unwrap()
                .contains(text),
            "{status}"
        );
    }

    #[track_caller]
    fn is_waiting(&self, object: &Value) {
        eventually("it waits", || {
            self.api.get(&path_of(object))["status"]["currentStep"]
                .as_str()
                .is_some_and(|step| step.contains("does not exist"))
        });
    }
}

fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"k": "v"}})
}

fn apply(name: &str) -> Value {
    json!(["kube.apply", config_map(name)])
}

fn await_go() -> Value {
    json!(["wait.exists", ["v1", "ConfigMap", null, "go"]])
}

fn fetch(port: u16, path: &str) -> String {
    use std::io::{Read, Write};
    let mut stream = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    let mut reply = String::new();
    write!(stream, "GET {path} HTTP/1.1\r\nhost: test\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    reply.split_once("\r\n\r\n").unwrap().1.into()
}
