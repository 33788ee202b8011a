//! `host serve`, running as the service account that `host manifests` printed.

mod budget;
mod bundled;
mod deletion;
mod dependencies;
mod deployment;
mod fairness;
mod gitops;
mod isolation;
mod lifecycle;
mod observing;
mod policies;
mod powers;
mod status;

use std::sync::{Arc, LazyLock, Mutex, Weak};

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

/// For the tests that keep to a namespace of their own. Namespaces with the label `small` have a
/// memory share of 256Ki, and those with `apart` have no policy.
static SHARED_STAGE: LazyLock<Stage> = LazyLock::new(|| {
    let stage = fresh();
    let small = |operator| {
        json!({"matchExpressions": [
            {"key": "small", "operator": operator},
            {"key": "apart", "operator": "DoesNotExist"},
        ]})
    };
    let usual = json!({"namespaceSelector": small("DoesNotExist")});
    stage.api.apply(&policy("usual", usual));
    let small = json!({"namespaceSelector": small("Exists"), "share": {"memory": "256Ki"}});
    stage.api.apply(&policy("small", small));
    stage
});

/// The server of the [`SHARED_STAGE`].
struct Served {
    server: Running,
    port: u16,
}

impl std::ops::Deref for Served {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &SHARED_STAGE
    }
}

/// The shared server, with a new tenant in this namespace. It ends with the last test that uses it.
fn served(namespace: &str) -> Arc<Served> {
    static CURRENT: Mutex<Weak<Served>> = Mutex::new(Weak::new());
    tenant(&SHARED_STAGE.api, namespace);
    let mut current = CURRENT.lock().unwrap();
    let served = current.upgrade().unwrap_or_else(|| {
        let (server, port) = SHARED_STAGE.serve("");
        Arc::new(Served { server, port })
    });
    *current = Arc::downgrade(&served);
    served
}

/// The same, with a tenant that no policy selects yet.
fn served_apart(namespace: &str) -> Arc<Served> {
    // The label is there from the start, so that the server never sees the namespace without it.
    let object = json!({"metadata": {"name": namespace, "labels": {"apart": namespace}}});
    let api = &SHARED_STAGE.api;
    assert_eq!(
        api.request("POST", "/api/v1/namespaces", "application/json", &object)
            .0,
        201
    );
    served(namespace)
}

impl Stage {
    /// Applies the one policy of a namespace of [`served_apart`].
    fn govern(&self, namespace: &str, mut spec: Value) -> Value {
        spec["namespaceSelector"] = json!({"matchLabels": {"apart": namespace}});
        self.api.apply(&policy(namespace, spec))
    }

    fn put_secret(&self, namespace: &str, name: &str, key: &str, value: &str) {
        self.api.apply(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name, "namespace": namespace},
            "data": {key: base64(value)},
        }));
    }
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
        testbed::serving::reaches_saying(&self.api, object, reason, text);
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
