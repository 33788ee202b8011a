//! An author with only the binary and a language's tools, and the examples.

use std::sync::{
    LazyLock,
    atomic::{AtomicU32, Ordering},
};

use crate::support::*;

fn author() -> Bench {
    let bench = bench();
    Bench {
        host: with_tools(&bench.host).env("KUBEHOST_FAST_START", "1").env(
            "CARGO_TARGET_DIR",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/authoring"),
        ),
        ..bench
    }
}

/// A new plugin's folder `hello`, with these files written over it, built.
fn built(language_and_flags: &str, files: &[(&str, &str)]) -> Bench {
    // Rust builds share a target folder, and with it the file that they make.
    static RUST_TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let bench = author();
    bench
        .run(&format!("new hello --lang {language_and_flags}"))
        .ok();
    for (name, text) in files {
        bench.files.write(&format!("hello/{name}"), text);
    }
    let _turn = language_and_flags
        .starts_with("rust")
        .then(|| RUST_TURN.lock());
    bench.run("build hello").ok();
    bench
}

fn built_example(language: &str, folder: &str, main: &str) -> Bench {
    let read = |file| std::fs::read_to_string(example(&format!("{folder}/{file}"))).unwrap();
    built(
        language,
        &[(main, &read(main)), ("plugin.yaml", &read("plugin.yaml"))],
    )
}

/// A namespace of its own, with a copy of a plugin that several tests share, as `plugin.wasm`.
fn with_plugin_of(builder: &Bench) -> Bench {
    let bench = author();
    let plugin = builder.files.path("hello/plugin.wasm");
    std::fs::copy(plugin, bench.files.path("plugin.wasm")).unwrap();
    bench
}

static TUTORIAL: LazyLock<Bench> = LazyLock::new(|| {
    built(
        "rust",
        &[("src/lib.rs", &code_in("docs/plugins.md", "rust"))],
    )
});
static TENANT: LazyLock<Bench> =
    LazyLock::new(|| built_example("python", "python/tenant", "app.py"));
static REPLICATOR: LazyLock<Bench> =
    LazyLock::new(|| built_example("js", "js/replicator", "app.js"));

/// The way that a new plugin's README leads: build, run, record and test.
fn assert_new_plugin_works(language: &str) {
    let bench = built(language, &[]);
    bench
        .cmd("run hello/plugin.wasm --set name=Ada --record hello/tests/recorded.yaml")
        .expect(0, &["greeted: Ada", "done: Greet"]);
    assert_eq!(
        bench.api.get(&bench.path("configmaps/greeting"))["data"]["message"],
        "Hello, Ada!"
    );
    bench.run("test hello").expect(0, &["2 passed, 0 failed"]);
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
fn a_new_rust_plugin_works() {
    assert_new_plugin_works("rust");
}

#[test]
fn a_new_python_plugin_works() {
    assert_new_plugin_works("python");
}

#[test]
fn python_plugin_may_import_a_library_of_its_virtual_environment() {
    let app = "import extra\n\n\ndef run(settings):\n    return {'answer': extra.ANSWER}\n";
    let library = ".venv/lib/python3.11/site-packages/extra.py";
    let bench = built("python", &[("app.py", app), (library, "ANSWER = 42\n")]);
    bench
        .cmd("run hello/plugin.wasm --set name=Ada")
        .expect(0, &["answer: 42"]);
}

#[test]
fn a_new_javascript_plugin_works() {
    assert_new_plugin_works("js");
}

#[test]
fn a_new_go_plugin_works() {
    assert_new_plugin_works("go");
}

fn assert_new_controller_works(language: &str) {
    let bench = built(&format!("{language} --controller"), &[]);
    bench.run("test hello").expect(0, &["1 passed, 0 failed"]);
    let labelled = json!({"metadata": {"labels": {"example.com/greet": "true"}}});
    bench
        .api
        .apply(&with(&bench.config_map("bo", json!({})), labelled));
    let _running = bench.start(&format!("run hello/plugin.wasm -n {}", bench.ns));
    eventually("a greeting", || {
        bench.api.get(&bench.path("configmaps/bo-greeting"))["data"]["message"] == "Hello, bo!"
    });
}

#[test]
fn a_new_rust_controller_works() {
    assert_new_controller_works("rust");
}

#[test]
#[ignore = "slow; `make test-starters` runs it"]
fn a_new_controller_works_in_the_other_languages() {
    for language in ["go", "python", "js"] {
        assert_new_controller_works(language);
    }
}

/// A new Go plugin with one file written over. Its build ends where it would need Go.
fn unbuildable(file: &str, text: &str) -> Shell {
    let host = offline().env("PATH", "/nowhere");
    host.run("new hello --lang go").ok();
    host.files.write(&format!("hello/{file}"), text);
    host
}

#[test]
fn a_build_says_that_the_sdk_is_stale() {
    unbuildable("sdk/kube/kube.go", "old")
        .run("build hello")
        .expect(2, &["host new --update hello"]);
}

#[test]
fn update_refreshes_the_sdk_and_nothing_else() {
    let host = unbuildable("sdk/kube/kube.go", "old");
    host.files.write("hello/main.go", "mine");
    host.run("new --update hello")
        .expect(0, &["wrote hello/sdk/kube/kube.go"]);
    assert_eq!(host.files.read("hello/main.go"), "mine");
    assert!(!host.run("build hello").stderr.contains("--update"));
}

#[test]
fn a_bad_input_schema_is_refused_before_the_build() {
    let manifest = "{formatVersion: 1, name: a, version: '1', input: {type: strng}}";
    unbuildable("plugin.yaml", manifest)
        .run("build hello")
        .expect(2, &["plugin.yaml", "not a JSON Schema"]);
}

#[test]
fn new_refuses_a_folder_that_has_files() {
    let host = offline();
    host.run("new hello --lang rust").ok();
    host.run("new hello --lang rust")
        .expect(2, &["not an empty folder"]);
}

#[test]
fn a_build_without_its_tool_says_how_to_install_that() {
    for language in ["rust", "go", "python", "js"] {
        let host = offline().env("PATH", "/nowhere");
        host.run(&format!("new hello --lang {language}")).ok();
        host.run("build hello")
            .expect(2, &["is not installed", "install it with: "]);
    }
}

#[test]
fn the_readmes_plugin_runs() {
    built("rust", &[("src/lib.rs", &code_in("README.md", "rust"))])
        .cmd("run hello/plugin.wasm --set name=Bo")
        .expect(0, &["hello: Bo"]);
}

#[test]
fn the_tutorials_case_passes() {
    let bench = with_plugin_of(&TUTORIAL);
    bench
        .files
        .write("cases/tutorial.yaml", code_in("docs/plugins.md", "yaml"));
    bench.run("test cases --plugin plugin.wasm").ok();
}

#[test]
fn the_tutorials_plugin_waits_for_its_deployment() {
    let bench = with_plugin_of(&TUTORIAL);
    let mut running = bench.start(&format!(
        "run plugin.wasm --set image=registry.example/web --trust -n {}",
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

fn onboard(bench: &Bench, flags: &str) -> Finished {
    bench.cmd(&format!(
        "run plugin.wasm --trust -o json --set tenant={} {flags}",
        bench.ns
    ))
}

#[test]
fn the_python_example_onboards_a_tenant() {
    let bench = with_plugin_of(&TENANT);
    onboard(&bench, "").ok();
    let made = |path| {
        bench
            .api
            .get(&format!("/api/v1/namespaces/tenant-{}/{path}", bench.ns))
    };
    assert_eq!(
        made("resourcequotas/default")["spec"]["hard"]["requests.cpu"],
        "4"
    );
    assert!(made("secrets/api-token")["data"]["token"].is_string());
}

#[test]
fn the_python_example_makes_its_credential_once() {
    let bench = with_plugin_of(&TENANT);
    for is_new in [true, false] {
        assert_eq!(onboard(&bench, "").json()["credentialIsNew"], is_new);
    }
}

#[test]
fn the_python_example_refuses_bad_input() {
    onboard(&with_plugin_of(&TENANT), "--set cpus=65").expect(2, &["at most 64"]);
}

#[test]
fn the_python_example_is_held_to_rbac() {
    onboard(&with_plugin_of(&TENANT), "--as nobody").expect(3, &["forbidden"]);
}

/// Starts the replicator in a namespace that has a ConfigMap of this name to replicate.
fn replicate(name: &str) -> (Bench, Running) {
    let bench = with_plugin_of(&REPLICATOR);
    let mut original = bench.config_map(name, json!({"k": "v"}));
    original["metadata"]["labels"] = json!({"example.com/replicate": ""});
    bench.api.apply(&original);
    let running = bench.start(&format!("run plugin.wasm -n {}", bench.ns));
    (bench, running)
}

#[test]
fn the_javascript_example_puts_a_deleted_copy_back() {
    let (bench, mut running) = replicate("a");
    running.until_it_says("watching");
    for _ in 0..2 {
        eventually("a copy", || {
            bench.api.get(&bench.path("configmaps/a-copy"))["data"] == json!({"k": "v"})
        });
        bench.api.delete(&bench.path("configmaps/a-copy"));
    }
}

#[test]
fn a_failure_of_the_host_comes_back_through_a_javascript_controller() {
    let (_bench, mut running) = replicate(&"a".repeat(253));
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
    let bench = built(language, files);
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
