//! What the tests share: control planes, a namespace for each test, and the probe, a plugin that
//! makes the calls that its input lists.

use std::{
    ops::Deref,
    path::Path,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

pub use serde_json::{Value, json};
pub use testbed::{
    Api, ControlPlane, Finished, Options, Running, Shell, crds, eventually, path_of,
    proxy::{Fault, Proxy},
    stand_ins,
};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
pub const HOST: &str = env!("CARGO_BIN_EXE_host");
pub const CANARY: &str = "canary-7c1e5a90d2f4";
/// Makes the probe keep its run going.
pub const FOREVER: u64 = 600_000;

/// For tests that keep to a namespace of their own. It collects garbage and runs no other
/// controller, so a test can write any status by hand.
pub static SHARED: LazyLock<ControlPlane> = LazyLock::new(|| {
    let plane = ControlPlane::start(Options::default());
    for group in crds::OTHERS.into_iter().chain([crds::OLM]) {
        crds::install(&plane.api, group);
    }
    crds::establish(
        &plane.api,
        &crds::define("test.dev/v1", "Widget", "Namespaced", json!({})),
    );
    plane.collect_garbage();
    plane
});

/// Like [`SHARED`], but with the real controllers and scheduler, and the stand-in kubelet.
pub static WITH_WORKLOADS: LazyLock<ControlPlane> = LazyLock::new(|| {
    let plane = ControlPlane::start(Options::default());
    crds::establish(
        &plane.api,
        &crds::define("test.dev/v1", "Widget", "Namespaced", json!({})),
    );
    plane.run_workloads();
    plane
});

/// The host without any cluster.
pub fn offline() -> Shell {
    Shell::new(HOST, concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"))
}

/// Compilers need the real home folder, and whatever tells them where packages are.
pub fn with_tools(host: &Shell) -> Shell {
    let mut host = host.clone();
    for (name, value) in std::env::vars() {
        if !name.starts_with("KUBE") && (!name.starts_with("CARGO_") || name == "CARGO_HOME") {
            host = host.env(&name, &value);
        }
    }
    host
}

pub fn host_on(plane: &ControlPlane) -> Shell {
    offline().env("KUBECONFIG", &plane.kubeconfig)
}

pub fn test_guest(name: &str) -> String {
    let target_folder = Path::new(HOST).ancestors().nth(2).unwrap();
    let file = target_folder.join(format!("wasm32-wasip2/guest/{name}.wasm"));
    assert!(
        file.exists(),
        "{} is missing; use `make test`",
        file.display()
    );
    file.display().to_string()
}

/// A namespace, and the host with the probe at hand.
#[derive(Clone)]
pub struct Bench {
    pub host: Shell,
    pub api: Api,
    pub ns: String,
}

impl Deref for Bench {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.host
    }
}

/// A namespace in which Deployments roll out and Jobs finish. [`testbed::kubelet`] says how to make
/// their Pods fail.
pub fn bench_with_workloads() -> Bench {
    let bench = bench_on(&WITH_WORKLOADS);
    WITH_WORKLOADS.await_default_account(&bench.ns);
    bench
}

/// A namespace on the [`SHARED`] control plane.
pub fn bench() -> Bench {
    bench_on(&SHARED)
}

pub fn bench_on(plane: &ControlPlane) -> Bench {
    static NEXT: AtomicU32 = AtomicU32::new(100);
    let ns = format!("t{}", NEXT.fetch_add(1, Ordering::Relaxed));
    plane.api.namespace(&ns);
    let bench = Bench {
        host: host_on(plane),
        api: plane.api.clone(),
        ns,
    };
    bench.permit(everything());
    bench
}

/// Every permission but `reveal`.
pub fn everything() -> Value {
    json!({
        "kube": [{"verbs": ["*"], "group": "*", "kind": "*", "subresource": "*"}],
        "secret": [{"verbs": ["metadata", "use", "create", "apply", "delete"]}],
    })
}

/// Writes a test guest with a manifest as `file`.
pub fn pack(shell: &Shell, guest: &str, file: &str, permissions: Value) {
    let manifest = json!({
        "formatVersion": 1,
        "name": file.trim_end_matches(".wasm"),
        "version": "1",
        "input": {
            "type": "object",
            "additionalProperties": {},
            "properties": {"token": {"type": "string", "x-kubehost-secret": true}},
        },
        "permissions": permissions,
    });
    shell.files.write("manifest.json", manifest.to_string());
    shell
        .run(&format!(
            "pack {} --manifest manifest.json --out {file}",
            test_guest(guest)
        ))
        .ok();
}

/// Writes a task that does no more than instantiate a core module with these fields.
pub fn pack_module(shell: &Shell, file: &str, fields: &str) {
    let core = format!("(core module $m {fields}) (core instance (instantiate $m))");
    let text = format!(
        r#"(component {core} (instance $i) (export "kubehost:plugin/runner@1.0.0" (instance $i)))"#
    );
    shell.files.write("raw.wasm", wat::parse_str(text).unwrap());
    shell.files.write(
        "plugin.yaml",
        "{formatVersion: 1, name: bare, version: '1'}",
    );
    shell
        .run(&format!(
            "pack raw.wasm --manifest plugin.yaml --out {file}"
        ))
        .ok();
}

/// Writes the input that makes the probe do these calls, and gives its file's name.
pub fn script(shell: &Shell, calls: Value, strict: bool) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    shell.files.write(
        &format!("calls-{}.json", NEXT.fetch_add(1, Ordering::Relaxed)),
        json!({"calls": calls, "strict": strict}).to_string(),
    )
}

impl Bench {
    /// Gives the probe these permissions.
    pub fn permit(&self, permissions: Value) {
        pack(self, "probe", "probe.wasm", permissions);
    }

    /// The same namespace, which the host reaches through a proxy.
    pub fn through(&self, proxy: &Proxy) -> Self {
        Self {
            host: self.env("KUBECONFIG", &proxy.kubeconfig),
            ..self.clone()
        }
    }

    /// Any command, in the namespace.
    pub fn cmd(&self, arguments: &str) -> Finished {
        self.run(&format!("{arguments} -n {}", self.ns))
    }

    /// Starts the probe. Its first failing call ends it.
    pub fn spawn(&self, calls: Value, flags: &str) -> Running {
        self.start(&format!(
            "run probe.wasm --trust -n {} -f {} {flags}",
            self.ns,
            script(self, calls, true)
        ))
    }

    /// Runs the probe until its first failing call.
    pub fn probe(&self, calls: Value, flags: &str) -> Finished {
        self.spawn(calls, flags).finish()
    }

    /// Runs every call, and gives what each returned.
    #[track_caller]
    pub fn results(&self, calls: Value, flags: &str) -> Vec<Value> {
        self.cmd(&format!(
            "run probe.wasm --trust -o json -f {} {flags}",
            script(self, calls, false)
        ))
        .json()
        .as_array()
        .unwrap()
        .clone()
    }

    pub fn path(&self, plural: &str) -> String {
        format!("/api/v1/namespaces/{}/{plural}", self.ns)
    }

    /// An object in the namespace, with these top-level fields.
    pub fn object(&self, api_version: &str, kind: &str, name: &str, fields: Value) -> Value {
        let mut object = json!({
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {"name": name, "namespace": self.ns},
        });
        for (key, value) in fields.as_object().unwrap() {
            if key == "metadata" {
                json_patch::merge(&mut object[key], value);
            } else {
                object[key] = value.clone();
            }
        }
        object
    }

    pub fn config_map(&self, name: &str, data: Value) -> Value {
        self.object("v1", "ConfigMap", name, json!({"data": data}))
    }

    pub fn secret(&self, name: &str, value: &str) -> Value {
        self.object(
            "v1",
            "Secret",
            name,
            json!({"data": {"key": base64(value)}}),
        )
    }

    pub fn widget(&self, name: &str, spec: Value) -> Value {
        self.object("test.dev/v1", "Widget", name, json!({"spec": spec}))
    }

    /// A Deployment, StatefulSet, DaemonSet or Job of one container.
    pub fn workload(&self, kind: &str, name: &str, image: &str) -> Value {
        let labels = json!({"app": name});
        let mut template = json!({
            "metadata": {"labels": labels},
            "spec": {"containers": [{"name": "main", "image": image}]},
        });
        if kind == "Job" {
            template["spec"]["restartPolicy"] = "Never".into();
            let spec = json!({"backoffLimit": 0, "template": template});
            return self.object("batch/v1", kind, name, json!({"spec": spec}));
        }
        let spec = json!({"selector": {"matchLabels": labels}, "template": template});
        self.object("apps/v1", kind, name, json!({"spec": spec}))
    }

    /// A Pod that the stand-in kubelet runs, with this log.
    pub fn running_pod(&self, name: &str, log: &str) {
        let pod = self.object(
            "v1",
            "Pod",
            name,
            json!({
                "metadata": {"labels": {"app": name}, "annotations": {testbed::kubelet::LOG: log}},
                "spec": {"containers": [{"name": "main", "image": "app:1"}]},
            }),
        );
        self.api.apply(&pod);
        eventually("the Pod runs", || {
            self.live(&pod)["status"]["phase"] == "Running"
        });
    }

    /// Gives the guest `day-two` these permissions.
    pub fn permit_day_two(&self, permissions: Value) {
        pack(self, "day_two", "day-two.wasm", permissions);
    }

    /// Runs that guest until its first failing call.
    pub fn day_two(&self, calls: Value, flags: &str) -> Finished {
        let calls = script(self, calls, true);
        self.cmd(&format!(
            "run day-two.wasm --trust --fast-start -o json -f {calls} {flags}"
        ))
    }

    /// Runs the probe on one batch.
    pub fn apply_all(&self, objects: &[&Value], flags: &str) -> Finished {
        self.probe(json!([["kube.apply-all", objects]]), flags)
    }

    /// The object as it is stored, or null.
    pub fn live(&self, object: &Value) -> Value {
        self.api.get(&path_of(object))
    }

    /// Runs kubectl in the namespace. `object` is at hand as `object.json`.
    #[track_caller]
    pub fn kubectl(&self, arguments: &str, object: &Value) {
        self.files.write("object.json", object.to_string());
        self.program("kubectl")
            .run(&format!(
                "{arguments} -n {} --cache-dir kube-cache",
                self.ns
            ))
            .ok();
    }

    /// Changes an object, or a part such as `/scale`, as this field manager.
    #[track_caller]
    pub fn patch_as(&self, manager: &str, object: &Value, part: &str, patch: Value) {
        self.api.patch(
            &format!("{}{part}?fieldManager={manager}", path_of(object)),
            patch,
        );
    }

    /// Calls that apply a ConfigMap of each name.
    pub fn applies(&self, names: &[&str]) -> Value {
        names
            .iter()
            .map(|name| json!(["kube.apply", self.config_map(name, json!({"k": "v"}))]))
            .collect()
    }

    /// The names of the namespace's ConfigMaps, but for the one that a controller puts in each.
    pub fn config_maps(&self) -> Vec<String> {
        let mut names = self.api.names(&self.path("configmaps"));
        names.retain(|name| name != "kube-root-ca.crt");
        names
    }

    /// Grants a service account only what `host inspect -o rbac` prints, and gives the flag to
    /// act as it.
    pub fn least_rights(&self, plugin_and_input: &str) -> String {
        let roles = testbed::yaml(
            &self
                .cmd(&format!("inspect {plugin_and_input} -o rbac"))
                .ok()
                .stdout,
        );
        assert!(!json!(roles).to_string().contains('*'));
        format!("--as {}", self.api.grant(&self.ns, "least", &roles))
    }
}

/// A copy of an object with a merge patch made to it.
pub fn with(object: &Value, patch: Value) -> Value {
    let mut changed = object.clone();
    json_patch::merge(&mut changed, &patch);
    changed
}

/// The probe's way to name an object.
pub fn at(object: &Value) -> Value {
    json!([
        object["apiVersion"],
        object["kind"],
        object["metadata"]["namespace"],
        object["metadata"]["name"]
    ])
}

pub fn owner_reference(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
    })
}

pub fn base64(text: &str) -> String {
    base64::Engine::encode(&base64::engine::general_purpose::STANDARD, text)
}

#[track_caller]
pub fn assert_no_canary(text: &str) {
    assert!(
        !text.contains(CANARY) && !text.contains(&base64(CANARY)[..24]),
        "the canary leaked:\n{text}"
    );
}

pub fn example(name: &str) -> String {
    format!("{ROOT}/examples/{name}")
}

/// A control plane as OpenShift starts out, with stand-ins that answer at once.
pub fn openshift(olm: bool) -> (stand_ins::StandIns, ControlPlane) {
    let plane = ControlPlane::start(Options::default());
    stand_ins::prepare_openshift(&plane.api);
    (
        stand_ins::start(&plane.api, std::time::Duration::from_millis(30), olm),
        plane,
    )
}

pub fn node(name: &str, fields: Value) -> Value {
    let mut node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"nova.openstack.cloud.sap/virt-driver": ""}},
    });
    json_patch::merge(&mut node, &fields);
    node
}

/// Registers a webhook for one resource in one namespace.
pub fn register_webhook(bench: &Bench, client_config: &Value, resource: &str) -> Value {
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": bench.ns},
        "webhooks": [{
            "name": "hook.test.dev",
            "clientConfig": client_config,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": bench.ns}},
            "rules": [{
                "apiGroups": ["*"],
                "apiVersions": ["*"],
                "operations": ["CREATE", "UPDATE"],
                "resources": [resource],
            }],
        }],
    })
}
