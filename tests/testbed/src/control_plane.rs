//! A real kube-apiserver and etcd on loopback, and on request the real controllers and scheduler.

use std::{path::Path, sync::Mutex};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::{Api, Daemon, RUNTIME, Scratch, eventually, free_port, kubelet::Kubelet};

/// The tests' own requests go as `admin`, those of the host as `user`, and those of the
/// controllers, the scheduler and the kubelet as `cluster`, which the audit log leaves out.
const TOKENS: &str = "\
admin-token,admin,1,system:masters
user-token,user,2,system:masters
cluster-token,cluster,3,system:masters
";
const AUDIT_POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, users: [user, admin]}
  - {level: Metadata, userGroups: ['system:serviceaccounts']}
";

#[derive(Default)]
pub struct Options {
    /// Further flags for the API server.
    pub flags: &'static [&'static str],
}

pub struct ControlPlane {
    pub api: Api,
    /// For the host.
    pub kubeconfig: String,
    pub(crate) url: String,
    pub(crate) certificate: String,
    server_command: Vec<String>,
    server: Mutex<Option<Daemon>>,
    kubelet: Mutex<Option<Kubelet>>,
    daemons: Mutex<Vec<Daemon>>,
    pub(crate) scratch: Scratch,
}

pub(crate) fn kubeconfig(url: &str, certificate: &str, token: &str) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{
            "name": "test",
            "cluster": {"server": url, "certificate-authority-data": STANDARD.encode(certificate)},
        }],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    })
    .to_string()
}

pub(crate) fn client(kubeconfig: &str) -> kube::Client {
    RUNTIME.block_on(async {
        let kubeconfig = kube::config::Kubeconfig::from_yaml(kubeconfig).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default())
            .await
            .unwrap();
        config.default_retry = false;
        config.proxy_url = None;
        config.try_into().unwrap()
    })
}

impl ControlPlane {
    pub fn start(options: Options) -> Self {
        let scratch = Scratch::default();
        let (certificate, key) = crate::certificate();
        let [etcd, peer] =
            [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let port = free_port();
        let key = scratch.write("server.key", key);
        let certificate_file = scratch.write("server.crt", &certificate);
        let store = format!(
            "etcd --data-dir={} --listen-client-urls={etcd} --advertise-client-urls={etcd} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} \
             --initial-cluster=default={peer}",
            scratch.path("etcd"),
        );
        let server = format!(
            "kube-apiserver --etcd-servers={etcd} --secure-port={port} --bind-address=127.0.0.1 \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
             --service-cluster-ip-range=10.96.0.0/24 --authorization-mode=RBAC \
             --tls-cert-file={certificate_file} --tls-private-key-file={key} \
             --token-auth-file={} --service-account-issuer=https://127.0.0.1 \
             --service-account-key-file={certificate_file} \
             --service-account-signing-key-file={key} --audit-policy-file={} --audit-log-path={} \
             --kubelet-preferred-address-types=InternalIP \
             --enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            scratch.write("tokens.csv", TOKENS),
            scratch.write("audit.yaml", AUDIT_POLICY),
            scratch.path("audit.log"),
        );
        let url = format!("https://127.0.0.1:{port}");
        let plane = Self {
            api: Api(client(&kubeconfig(&url, &certificate, "admin-token"))),
            kubeconfig: scratch.write("kubeconfig", kubeconfig(&url, &certificate, "user-token")),
            server_command: server
                .split_whitespace()
                .chain(options.flags.iter().copied())
                .map(String::from)
                .collect(),
            server: Mutex::default(),
            kubelet: Mutex::default(),
            daemons: Mutex::default(),
            url,
            certificate,
            scratch,
        };
        plane.start_daemon(&store);
        plane.start_server();
        plane
    }

    fn start_daemon(&self, command: &str) {
        let log = self.scratch.path("log");
        let daemon = Daemon::start(Path::new(&log), command.split_whitespace());
        self.daemons.lock().unwrap().push(daemon);
    }

    pub fn start_server(&self) {
        *self.server.lock().unwrap() = Some(Daemon::start(
            Path::new(&self.scratch.path("log")),
            &self.server_command,
        ));
        eventually("the API server is ready", || {
            let log = self.scratch.read("log");
            let failure = log
                .lines()
                .find(|line| line.ends_with(": not found") || line.contains("command failed"));
            assert_eq!(
                failure, None,
                "etcd and kube-apiserver must be on PATH and start; use `make test`"
            );
            ["/readyz", "/api/v1/namespaces/default"]
                .iter()
                .all(|path| {
                    self.api
                        .request("GET", path, "application/json", &Value::Null)
                        .0
                        == 200
                })
        });
    }

    pub fn kill_server(&self) {
        self.server.lock().unwrap().take();
    }

    /// Starts a program of the control plane that is a client of the API server. It opens no port.
    fn start_component(&self, command: &str) {
        let config = self.kubeconfig_with("cluster-token");
        self.start_daemon(&format!(
            "{command} --kubeconfig={config} --leader-elect=false --secure-port=0 \
             --kube-api-qps=200 --kube-api-burst=400"
        ));
    }

    /// Starts the real garbage collector and namespace controller, and no other. Install CRDs
    /// first, or it takes 20 seconds to notice them.
    pub fn collect_garbage(&self) {
        self.start_component("kube-controller-manager --controllers=garbagecollector,namespace");
    }

    /// Starts the real controllers and scheduler, and the [stand-in kubelet](crate::kubelet). Use
    /// it in place of [`Self::collect_garbage`]. Returns once Pods can be made in `default`.
    pub fn run_workloads(&self) {
        let config = kubeconfig(&self.url, &self.certificate, "cluster-token");
        *self.kubelet.lock().unwrap() = Some(Kubelet::start(&Api(client(&config))));
        // The stand-in sends no heartbeats, so the node lifecycle controller would evict its Pods.
        self.start_component(&format!(
            "kube-controller-manager --controllers=*,-node-lifecycle-controller \
             --service-account-private-key-file={} --flex-volume-plugin-dir={}",
            self.scratch.path("server.key"),
            self.scratch.path("volume-plugins"),
        ));
        self.start_component("kube-scheduler");
        self.await_default_account("default");
    }

    /// Waits for the service account without which a namespace admits no Pod.
    pub fn await_default_account(&self, namespace: &str) {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/default");
        eventually("the controllers run; use `make test`", || {
            !self.api.get(&path).is_null()
        });
    }

    /// A kubeconfig with another token.
    pub fn kubeconfig_with(&self, token: &str) -> String {
        self.scratch.write(
            &format!("kubeconfig-{}", free_port()),
            kubeconfig(&self.url, &self.certificate, token),
        )
    }

    /// The server's own log of requests, in the order received.
    pub fn audit_events(&self) -> Vec<Value> {
        let log = self.scratch.read("audit.log");
        let mut events: Vec<Value> = log
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        events.sort_by_key(|event| event["requestReceivedTimestamp"].to_string());
        events
    }

    /// The same as `USER VERB PATH`.
    pub fn audit(&self) -> Vec<String> {
        let line = |event: &Value| {
            [
                &event["user"]["username"],
                &event["verb"],
                &event["requestURI"],
            ]
            .map(|part| part.as_str().unwrap())
            .join(" ")
        };
        self.audit_events().iter().map(line).collect()
    }
}
