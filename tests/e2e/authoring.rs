//! An author with only the binary and a language's tools, and the examples.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::*;

/// Compilers need the real home folder, and whatever tells them where packages are.
fn author() -> Bench {
    let bench = bench();
    let kept = std::env::vars().filter(|(name, _)| {
        !name.starts_with("KUBE") && (!name.starts_with("CARGO_") || name == "CARGO_HOME")
    });
    let host = kept.fold(bench.host.clone(), |host, (name, value)| {
        host.env(&name, &value)
    });
    Bench {
        host: host.env("KUBEHOST_FAST_START", "1").env(
            "CARGO_TARGET_DIR",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/authoring"),
        ),
        ..bench
    }
}

fn new_build_test_run(bench: &Bench, language: &str) {
    bench.run(&format!("new hello --lang {language}")).ok();
    bench
        .run(&format!("new hello --lang {language}"))
        .expect(2, &["not an empty folder"]);
    bench
        .env("PATH", "/nowhere")
        .run("build hello")
        .expect(2, &["is not installed", "install it with: "]);
    bench.run("build hello").ok();
    bench
        .cmd("run hello/plugin.wasm --set name=Ada --record hello/tests/recorded.yaml")
        .expect(0, &["greeted: Ada", "done: Greet"]);
    assert_eq!(
        bench.api.get(&bench.path("configmaps/greeting"))["data"]["message"],
        "Hello, Ada!"
    );
    bench.run("test hello").expect(0, &["2 passed, 0 failed"]);
}

fn build_example(bench: &Bench, folder: &str, main: &str) {
    for file in [main, "plugin.yaml"] {
        std::fs::copy(
            example(&format!("{folder}/{file}")),
            bench.files.path(&format!("hello/{file}")),
        )
        .unwrap();
    }
    bench.run("build hello").ok();
}

/// The first block of code in this language on a page.
fn code_in(page: &str, language: &str) -> String {
    let text = std::fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    text.split_once(&format!("```{language}\n"))
        .unwrap()
        .1
        .split_once("```")
        .unwrap()
        .0
        .into()
}

#[test]
fn rust_works_from_new_to_run_and_so_does_the_code_in_the_docs() {
    let bench = author();
    new_build_test_run(&bench, "rust");
    bench
        .files
        .write("hello/src/lib.rs", code_in("README.md", "rust"));
    bench.run("build hello").ok();
    bench
        .cmd("run hello/plugin.wasm --set name=Bo")
        .expect(0, &["hello: Bo"]);

    bench
        .files
        .write("hello/src/lib.rs", code_in("docs/plugins.md", "rust"));
    bench
        .files
        .write("cases/tutorial.yaml", code_in("docs/plugins.md", "yaml"));
    bench.run("build hello").ok();
    bench.run("test cases --plugin hello/plugin.wasm").ok();
    let mut running = bench.start(&format!(
        "run hello/plugin.wasm --name tutorial --set image=registry.example/web --trust -n {}",
        bench.ns
    ));
    running.until_it_says("waiting for Deployment");
    roll_out(&bench, "web");
    running.finish().expect(0, &["replicas: 1"]);
}

/// Stands in for the Deployment controller.
fn roll_out(bench: &Bench, name: &str) {
    let status = json!({
        "observedGeneration": 1,
        "replicas": 1,
        "updatedReplicas": 1,
        "readyReplicas": 1,
        "availableReplicas": 1,
        "conditions": [{"type": "Available", "status": "True"}],
    });
    bench.api.patch(
        &format!(
            "/apis/apps/v1/namespaces/{}/deployments/{name}/status",
            bench.ns
        ),
        json!({"status": status}),
    );
}

#[test]
fn python_works_from_new_to_run_and_onboards_a_tenant() {
    let bench = author();
    new_build_test_run(&bench, "python");
    build_example(&bench, "python/tenant", "app.py");
    let run = format!(
        "run hello/plugin.wasm --trust -o json --set tenant={}",
        bench.ns
    );
    bench
        .cmd(&format!("{run} --set cpus=65"))
        .expect(2, &["at most 64"]);
    bench
        .cmd(&format!("{run} --as nobody"))
        .expect(3, &["forbidden"]);
    assert_eq!(
        [0, 1].map(|_| bench.cmd(&run).json()["credentialIsNew"].take()),
        [true, false]
    );
    let made = |path: &str| {
        bench
            .api
            .get(&format!("/api/v1/namespaces/tenant-{}/{path}", bench.ns))
    };
    assert!(
        made("resourcequotas/default")["spec"]["hard"]["requests.cpu"] == "4"
            && made("secrets/api-token")["data"]["token"].is_string()
    );
}

#[test]
fn javascript_works_from_new_to_run_and_as_a_controller() {
    let bench = author();
    new_build_test_run(&bench, "js");
    build_example(&bench, "js/replicator", "app.js");
    let mut original = bench.config_map("a", json!({"k": "v"}));
    original["metadata"]["labels"] = json!({"example.com/replicate": ""});
    bench.api.apply(&original);
    let mut running = bench.start(&format!("run hello/plugin.wasm -n {}", bench.ns));
    running.until_it_says("watching");
    for _ in 0..2 {
        eventually("a copy", || {
            bench.api.get(&bench.path("configmaps/a-copy"))["data"] == original["data"]
        });
        bench.api.delete(&bench.path("configmaps/a-copy"));
    }
    // A failure of the host reaches the plugin as an exception, and comes back as its error.
    let mut long = original;
    long["metadata"]["name"] = "a".repeat(253).into();
    bench.api.apply(&long);
    running.until_it_says("replicator may not apply");
}

#[test]
fn the_installer_example_waits_for_its_workload_and_its_slow_webhook() {
    let bench = bench();
    let calls = AtomicU32::new(0);
    let (_server, client_config) = testbed::proxy::webhook(move |_| {
        (calls.fetch_add(1, Ordering::Relaxed) >= 3).then(String::new)
    });
    let pod = json!({
        "metadata": {"labels": {"app": "a"}},
        "spec": {"containers": [{"name": "a", "image": "registry.example/a"}]},
    });
    let manifests = [
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "operator"},
            "spec": {"selector": {"matchLabels": {"app": "a"}}, "template": pod},
        }),
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "Role",
            "metadata": {"name": "operator"},
            "rules": [],
        }),
        register_webhook(&bench, &client_config, "gizmos"),
        crds::define("example.dev/v1", "Gizmo", "Namespaced", json!({})),
    ];
    bench.files.write(
        "operator.yaml",
        manifests.map(|object| format!("---\n{object}\n")).concat(),
    );
    let gizmo =
        "apiVersion: example.dev/v1\nkind: Gizmo\nmetadata:\n  name: first\nspec:\n  mode: 0644\n";
    bench
        .files
        .write("gizmo.yaml", "---\n".repeat(2000) + gizmo);
    let plugin = test_guest("manifest_installer");
    let mut running = bench.start(&format!(
        "run {plugin} --trust -v -n {} \
         --set-file manifests=operator.yaml --set-file resources=gizmo.yaml",
        bench.ns
    ));
    running.until_it_says("waiting for Deployment");
    let gizmos = format!("/apis/example.dev/v1/namespaces/{}/gizmos", bench.ns);
    assert!(bench.api.names(&gizmos).is_empty());
    roll_out(&bench, "operator");
    running
        .finish()
        .expect(0, &["failed calling webhook", "applied: 5"]);
    assert_eq!(
        bench.api.get(&format!("{gizmos}/first"))["spec"]["mode"],
        0o644
    );
}

/// Builds a plugin from these files, and gives the names that the component exports.
fn exports_of(language: &str, files: &[(&str, &str)]) -> Vec<String> {
    let bench = author();
    bench.run(&format!("new hello --lang {language}")).ok();
    for (name, text) in files {
        bench.files.write(&format!("hello/{name}"), text);
    }
    bench.run("build hello").ok();
    let component = std::fs::read(bench.files.path("hello/plugin.wasm")).unwrap();
    let mut names = Vec::new();
    for payload in wasmparser::Parser::new(0).parse_all(&component) {
        if let wasmparser::Payload::ComponentExportSection(exports) = payload.unwrap() {
            names.extend(
                exports
                    .into_iter()
                    .map(|export| export.unwrap().name.name.to_owned()),
            );
        }
    }
    names
}

const UNINSTALLER: &str = "kubehost:plugin/uninstaller@1.0.0";

#[test]
fn python_function_that_is_imported_counts_for_the_world() {
    let steps = "def run(input): ...\ndef uninstall(input): ...\n";
    let app = "from steps import run, uninstall\n\"\"\"\ndef reconcile(input, key):\n\"\"\"\n";
    let exports = exports_of("python", &[("steps.py", steps), ("app.py", app)]);
    assert!(exports.contains(&UNINSTALLER.into()), "{exports:?}");
}

#[test]
fn javascript_function_that_is_exported_again_counts_for_the_world() {
    let steps = "export function run() {}\nexport function uninstall() {}\n";
    let exports = exports_of(
        "js",
        &[
            ("steps.js", steps),
            ("app.js", "export * from './steps.js';"),
        ],
    );
    assert!(exports.contains(&UNINSTALLER.into()), "{exports:?}");
}

#[test]
fn a_program_embeds_the_host() {
    let bench = bench();
    let object = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "embedded", "namespace": bench.ns},
    });
    bench.files.write(
        "policy.yaml",
        bench.run("inspect probe.wasm -o policy").ok().stdout,
    );
    let embed = bench.program(
        &std::path::Path::new(HOST)
            .with_file_name("examples/embed")
            .display()
            .to_string(),
    );
    let output = embed
        .run(&format!(
            "probe.wasm policy.yaml calls={}",
            json!([["kube.create", object]])
        ))
        .json();
    assert_eq!(
        (&output[0]["ok"]["kind"], bench.config_maps()),
        (&json!("ConfigMap"), vec!["embedded".into()])
    );
}
