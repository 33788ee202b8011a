//! Automations that install files, and keep them as they should be.

mod input;
mod keeping;
mod sources;

use std::collections::HashMap;

use super::*;
use crate::{
    install::stream,
    stand_in_http::{Reply, StandIn},
};

const SETTINGS: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  mode: {{ .Values.mode | default `slow` | quote }}
  version: {{ .Chart.Version }}
";

/// A tenant whose policy lets it install from a stand-in for a web server.
struct Site {
    stage: Arc<Served>,
    namespace: &'static str,
    server: StandIn,
    pages: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    workshop: Shell,
}

impl std::ops::Deref for Site {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        &self.stage
    }
}

fn site(namespace: &'static str, policy: Value) -> Site {
    let pages = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
    let shelf = pages.clone();
    let server = StandIn::start(move |request| {
        if let Some((_, elsewhere)) = request.target.split_once("?to=") {
            return Reply::status(302).header("location", elsewhere);
        }
        match shelf.lock().unwrap().get(&request.target) {
            Some(body) => Reply::Whole {
                status: 200,
                headers: String::new(),
                body: body.clone(),
            },
            None => Reply::status(404),
        }
    });
    let site = Site {
        stage: served_apart(namespace),
        namespace,
        server,
        pages,
        workshop: offline(),
    };
    site.allow(policy);
    site
}

impl Site {
    fn allow(&self, more: Value) {
        let allow = json!({
            "plan": [{"verbs": ["propose", "reveal"]}],
            "kube": [{"verbs": ["*"], "group": "*", "kind": "*", "subresource": "*"}],
            "secret": [{"verbs": ["*"]}],
            "fieldManagers": ["*"],
        });
        let spec = json!({
            "allow": allow,
            "fileSources": [self.url("/open/*")],
            "share": {"cpuPercent": 100},
        });
        self.govern(self.namespace, with(&spec, more));
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.server.address)
    }

    /// Gives the page's address.
    fn put(&self, path: &str, body: impl Into<Vec<u8>>) -> String {
        self.pages.lock().unwrap().insert(path.into(), body.into());
        self.url(path)
    }

    /// Adds a version of the chart `web` to the repository at `/open`.
    fn publish_chart(&self, version: &str, files: &[(&str, &str)]) {
        let workshop = &self.workshop;
        let description = format!("{{apiVersion: v2, name: web, version: {version}}}");
        workshop.files.write("web/Chart.yaml", description);
        workshop
            .files
            .write("web/templates/settings.yaml", SETTINGS);
        for (path, text) in files {
            workshop.files.write(&format!("web/{path}"), text);
        }
        let helm = workshop.program("helm");
        helm.run("package web --destination open").ok();
        helm.run("repo index open").ok();
        for name in [&format!("web-{version}.tgz"), "index.yaml"] {
            let file = workshop.files.path(&format!("open/{name}"));
            self.put(&format!("/open/{name}"), std::fs::read(file).unwrap());
        }
    }

    fn install(&self, spec: Value) -> Value {
        self.api.apply(&automation(self.namespace, "web", spec))
    }

    fn install_chart(&self, more: Value) -> Value {
        let spec = json!({"plugin": "helm", "files": "web", "repo": self.url("/open")});
        self.install(with(&spec, more))
    }

    /// Each content has an address of its own, so that a change is one of the spec.
    fn install_objects(&self, objects: &[&Value], more: Value) -> Value {
        let number = self.pages.lock().unwrap().len();
        let files = self.put(&format!("/open/{number}.yaml"), stream(objects));
        self.install(with(&json!({"plugin": "manifests", "files": files}), more))
    }

    fn path(&self, plural: &str, name: &str) -> String {
        format!("/api/v1/namespaces/{}/{plural}/{name}", self.namespace)
    }

    fn data(&self, name: &str) -> Value {
        self.api.get(&self.path("configmaps", name))["data"].take()
    }

    fn put_config_map(&self, name: &str, data: Value) {
        let object = json!({"metadata": {"namespace": self.namespace}, "data": data});
        self.api.apply(&with(&config_map(name), object));
    }

    /// The command line, as an administrator.
    fn cmd(&self, arguments: &str) -> Finished {
        let host = self.workshop.env("KUBECONFIG", &self.plane.kubeconfig);
        host.run(&format!("{arguments} -n {}", self.namespace))
    }
}
