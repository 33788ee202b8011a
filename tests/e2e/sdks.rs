//! What only a real build shows of the Python and JavaScript SDKs. The rest is in `tests/sdk`.

use std::sync::LazyLock;

use crate::support::*;

const MANIFEST: &str = "\
formatVersion: 1
name: tried
version: '1'
input: {type: object, properties: {way: {type: string}}}
permissions: {plan: [{verbs: [propose]}]}
";

/// Its input chooses what it tries.
static PYTHON: LazyLock<Shell> = LazyLock::new(|| {
    let source = r#"
from datetime import datetime

from kubehost import Object, files, plan, ref, secret


def install() -> list[object]:
    release = plan.open("tried", "1")
    [entry] = files.entries()
    hook = plan.Hook(ref("v1", "ConfigMap", "hook"))
    made = files.parse("made", files.read(entry.path).replace(b"given", b"made"))
    planned = plan.propose([*files.documents(entry.path), *made, hook])
    names = [one["metadata"]["name"] for one in plan.apply(planned)]
    plan.settle(planned)
    found = plan.lookup("v1", "ConfigMap", release["namespace"], "made")
    return [names, len(found), plan.remove(planned[2]), "v1/Pod" in plan.served()]


def run(input: Object) -> object:
    match input["way"]:
        case "install":
            return install()
        case "strptime":
            return str(datetime.strptime("2 Jan 2026", "%d %b %Y").date())
        case "codec":
            return "bücher".encode("idna").decode()
        case "import":
            import fractions

            return str(fractions.Fraction(2, 4))
    return f"password={secret.generate()}"
"#;
    built("python", "app.py", source)
});

static JAVASCRIPT: LazyLock<Shell> = LazyLock::new(|| {
    let source = r#"
import { files, kube, plan, secret } from "./kubehost/index.js";

function install() {
  const { namespace } = plan.open({ package: { name: "tried", version: "1" } });
  const [{ path }] = files.entries();
  const value = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "hook" } };
  const text = new TextDecoder().decode(files.read(path));
  const [made] = files.parse("made", text.replace("given", "made"));
  const planned = plan.propose([...files.documents(path), made.value, { value, hook: true }]);
  const names = plan.apply(planned).map((one) => one.name);
  plan.settle(planned);
  const found = plan.lookup("v1", "ConfigMap", { namespace, name: "made" });
  return [names, found.length, plan.remove(planned[2]), plan.served().includes("v1/Pod")];
}

export async function run({ way }) {
  await null;
  switch (way) {
    case "install":
      return install();
    case "throw":
      throw new Error("out of ideas");
    case "apply":
      return kube.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } });
    case "handle":
      return `password=${secret.generate()}`;
  }
  return { way };
}
"#;
    built("js", "app.js", source)
});

fn built(language: &str, file: &str, source: &str) -> Shell {
    let host = offline();
    host.run(&format!("new tried --lang {language}")).ok();
    host.files.write(&format!("tried/{file}"), source);
    host.files.write("tried/plugin.yaml", MANIFEST);
    host.run("build tried").ok();
    host
}

fn try_way(host: &Shell, way: &str) -> Finished {
    host.run(&format!(
        "run tried/plugin.wasm --fast-start -o json --set way={way}"
    ))
}

#[test]
fn python_imports_on_first_use() {
    for (way, output) in [
        ("strptime", "2026-01-02"),
        ("codec", "xn--bcher-kva"),
        ("import", "1/2"),
    ] {
        assert_eq!(try_way(&PYTHON, way).json(), output);
    }
}

#[test]
fn python_refuses_a_handle_in_an_f_string() {
    try_way(&PYTHON, "handle").expect(1, &["a secret stays in the host"]);
}

#[test]
fn an_async_function_gives_its_output() {
    assert_eq!(
        try_way(&JAVASCRIPT, "plain").json(),
        json!({"way": "plain"})
    );
}

#[test]
fn an_async_function_that_throws_fails() {
    try_way(&JAVASCRIPT, "throw").expect(1, &["out of ideas"]);
}

#[test]
fn an_async_function_that_is_denied_fails_as_denied() {
    try_way(&JAVASCRIPT, "apply").expect(3, &["may not apply ConfigMap"]);
}

#[test]
fn javascript_refuses_a_handle_in_a_template() {
    try_way(&JAVASCRIPT, "handle").expect(1, &["a secret stays in the host"]);
}

/// Runs the plugin in a new namespace, and gives its output.
fn try_on(bench: &Bench, built: &Shell, way: &str, flags: &str) -> Value {
    let plugin = built.files.path("tried/plugin.wasm");
    bench
        .cmd(&format!(
            "run {plugin} --fast-start --trust -o json --set way={way} {flags}"
        ))
        .json()
}

fn assert_installs_its_files(built: &Shell) {
    let bench = bench();
    let given = bench.config_map("given", json!({}));
    bench.files.write("given.json", given.to_string());
    assert_eq!(
        try_on(&bench, built, "install", "--files given.json"),
        json!([["given", "made", "hook"], 1, true, true])
    );
    let mut left = bench.config_maps();
    left.retain(|name| !name.starts_with("kubehost."));
    assert_eq!(left, ["given", "made"]);
}

#[test]
fn python_proposes_its_files() {
    assert_installs_its_files(&PYTHON);
}

#[test]
fn javascript_proposes_its_files() {
    assert_installs_its_files(&JAVASCRIPT);
}
