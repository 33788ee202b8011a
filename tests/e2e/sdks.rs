//! What only a real build shows of the Python and JavaScript SDKs. The rest is in `tests/sdk`.

use std::sync::LazyLock;

use crate::support::*;

const MANIFEST: &str = "\
formatVersion: 1
name: tried
version: '1'
input: {type: object, properties: {way: {type: string}}}
";

/// Its input chooses what it tries.
static PYTHON: LazyLock<Shell> = LazyLock::new(|| {
    let source = r#"
from datetime import datetime

from kubehost import Object, secret


def run(input: Object) -> str:
    match input["way"]:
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
import { kube, secret } from "./kubehost/index.js";

export async function run({ way }) {
  await null;
  switch (way) {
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
