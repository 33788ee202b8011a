//! Helm charts: `host template`, `host install`, their sources, and releases that Helm installed.
//!
//! The charts are written here. Where a test compares, it is with the real Helm.

mod history;
mod hooks;
mod install;
mod public;
mod sources;
mod takeover;
mod template;

use crate::support::*;

/// Shows the values with their Go types.
const SHOW_VALUES: &str = "# {{ printf `%#v` .Values.AsMap | replace `\n` ` ` }}\n";

const SETTINGS: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  mode: {{ .Values.mode | default `slow` | quote }}
  upgrade: {{ quote .Release.IsUpgrade }}
";

/// Makes up a password, unless the Secret has one already.
const PASSWORD: &str = "
{{ $old := lookup `v1` `Secret` .Release.Namespace `login` }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ dig `data` `password` (randAlphaNum 24 | b64enc) $old }}
";

/// A chart's folder among a shell's files.
struct Chart<'a> {
    host: &'a Shell,
    folder: &'a str,
}

impl<'a> Chart<'a> {
    /// The chart `web` 1.0.0, in the folder `web`.
    fn new(host: &'a Shell) -> Self {
        Self::at(host, "web").described("1.0.0", "")
    }

    fn at(host: &'a Shell, folder: &'a str) -> Self {
        Self { host, folder }
    }

    /// It is named for its folder.
    fn described(self, version: &str, more: &str) -> Self {
        let name = self.folder.rsplit('/').next().unwrap();
        self.file(
            "Chart.yaml",
            format!("apiVersion: v2\nname: {name}\nversion: {version}\n{more}"),
        )
    }

    fn file(self, path: &str, text: impl ToString) -> Self {
        self.host
            .files
            .write(&format!("{}/{path}", self.folder), text.to_string());
        self
    }

    fn template(self, name: &str, text: impl ToString) -> Self {
        self.file(&format!("templates/{name}.yaml"), text)
    }
}

#[track_caller]
fn helm(host: &Shell, arguments: &str) -> Finished {
    host.program("helm").run(arguments).ok()
}

/// The object as a hook of these events, with further annotations by the ends of their names.
fn hook(object: &Value, events: &str, more: &[(&str, &str)]) -> Value {
    let mut annotations = json!({"helm.sh/hook": events});
    for (key, value) in more {
        annotations[format!("helm.sh/hook-{key}")] = (*value).into();
    }
    with(object, json!({"metadata": {"annotations": annotations}}))
}

/// What the host created and deleted under `audit`, as `create NAME` and `delete NAME`.
fn writes(bench: &Bench, command: &str) -> Vec<String> {
    bench.files.write("audit", "");
    bench.cmd(&format!("{command} --audit-log audit")).ok();
    let mut writes = Vec::new();
    for line in bench.files.read("audit").lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        let name = entry["object"]["name"].as_str().unwrap_or_default();
        let verb = entry["verb"].as_str().unwrap();
        let is_write = matches!(verb, "apply" | "create" | "delete") && entry["dryRun"] == false;
        if is_write && !name.contains("kubehost") {
            writes.push(format!("{verb} {name}"));
        }
    }
    writes
}

impl Bench {
    /// Installs the folder `web` as the release `web`.
    fn install_chart(&self, flags: &str) -> Finished {
        self.cmd(&format!("install web web {flags}"))
    }

    fn data_of(&self, plural: &str, name: &str) -> Value {
        self.api.get(&format!("{}/{name}", self.path(plural)))["data"].take()
    }
}
