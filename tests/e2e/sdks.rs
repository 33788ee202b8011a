//! What only a real build shows of the Go, Python and JavaScript SDKs. The rest is in `tests/sdk`.

use std::sync::LazyLock;

use crate::support::*;

const MANIFEST: &str = "\
formatVersion: 1
name: tried
version: '1'
input:
  type: object
  properties: {way: {type: string}, token: {type: string, x-kubehost-secret: true}}
permissions:
  plan: [{verbs: [propose]}]
  kube:
    - {verbs: ['*'], kind: ConfigMap, plural: configmaps, namespaces: ['${namespace}']}
    - {verbs: [patch], kind: Pod, plural: pods}
    - {verbs: [get], kind: Pod, plural: pods, subresource: log}
    - {verbs: [create], kind: Pod, plural: pods, subresource: eviction}
  secret: [{verbs: ['*']}]
";

static GO: LazyLock<Shell> =
    LazyLock::new(|| built("go", "main.go", include_str!("../sdk/go/main.go")));

/// Its input chooses what it tries.
static PYTHON: LazyLock<Shell> = LazyLock::new(|| {
    let source = r#"
from datetime import datetime

from kubehost import Object, files, kube, plan, pods, ref, secret


def day_two() -> list[object]:
    ca_key, key = secret.private_key(), secret.private_key()
    ca = secret.certificate(ca_key, "ca", is_ca=True)
    leaf = secret.certificate(key, "a", (ca, ca_key), names=["a.test"])
    joined = secret.join("a=", secret.join("/", encoding="url"))
    keys = {"ca.key": ca_key, "tls.key": key, "tls.crt": leaf, "public": secret.public_key(key)}
    secret.apply(ref("v1", "Secret", "made"), keys | {"plain": "text", "joined": joined})
    pod = ref("v1", "Pod", "pod")
    kube.patch(pod, [{"op": "add", "path": "/metadata/labels/a", "value": "b"}], type="json")
    return [leaf.reveal()[:10].decode(), pods.log(pod, tail_lines=1), pods.evict(pod)]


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
        case "day-two":
            return day_two()
        case "throw":
            raise ValueError("out of ideas")  # is thrown
        case "apply":
            return kube.apply(ref("v1", "ConfigMap", "a", "elsewhere"))  # is denied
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
import { files, kube, plan, pods, secret } from "./kubehost/index.js";

function dayTwo() {
  const [caKey, key] = [secret.privateKey(), secret.privateKey()];
  const issuer = [secret.certificate(caKey, { commonName: "ca", isCa: true }), caKey];
  const leaf = secret.certificate(key, { commonName: "a", names: ["a.test"], issuer });
  const joined = secret.join(["a=", secret.join(["/"], { encoding: "url" })]);
  const keys = { "ca.key": caKey, "tls.key": key, "tls.crt": leaf, public: secret.publicKey(key) };
  secret.apply({ metadata: { name: "made" } }, { ...keys, plain: "text", joined });
  const pod = { apiVersion: "v1", kind: "Pod", name: "pod" };
  kube.patch(pod, [{ op: "add", path: "/metadata/labels/a", value: "b" }], { type: "json" });
  const start = new TextDecoder().decode(secret.reveal(leaf)).slice(0, 10);
  return [start, pods.log(pod, { tailLines: 1 }), pods.evict(pod)];
}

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
      throw new Error("out of ideas"); // is thrown
    case "day-two":
      return dayTwo();
    case "fetch":
      return await fetch("http://127.0.0.1:1/");
    case "apply":
      return kube.apply({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", namespace: "elsewhere" } }); // is denied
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
    let messages = with_tools(&host).run("build tried").ok().stderr;
    assert!(!messages.contains("UNRESOLVED_IMPORT"), "{messages}");
    host
}

fn try_way(host: &Shell, way: &str) -> Finished {
    host.run(&format!(
        "run tried/plugin.wasm --fast-start --trust -o json --set way={way}"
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

#[test]
fn go_proposes_its_files() {
    assert_installs_its_files(&GO);
}

fn each_language() -> [(&'static Shell, &'static str); 3] {
    [
        (&GO, "main.go"),
        (&PYTHON, "app.py"),
        (&JAVASCRIPT, "app.js"),
    ]
}

/// Runs a way that fails, and checks that its trace has the line with this comment, once.
fn assert_names_its_line(way: &str, comment: &str, code: i32) {
    for (built, file) in each_language() {
        let source = built.files.read(&format!("tried/{file}"));
        let line = source
            .lines()
            .position(|line| line.ends_with(comment))
            .unwrap()
            + 1;
        let said = try_way(built, way).expect(code, &[]).stderr;
        assert_eq!(said.matches(&format!("{file}:{line}")).count(), 1, "{said}");
        assert!(said.matches("out of ideas").count() <= 1, "{said}");
        assert!(
            !said.contains("kubehost/") && !said.contains("sdk/"),
            "{said}"
        );
    }
}

#[test]
fn an_exception_names_the_authors_line() {
    assert_names_its_line("throw", "is thrown", 1);
}

#[test]
fn a_denied_call_names_the_authors_line() {
    assert_names_its_line("apply", "is denied", 3);
}

#[test]
fn fetch_says_that_there_is_no_network() {
    try_way(&JAVASCRIPT, "fetch").expect(1, &["has no network"]);
}

#[test]
fn go_refuses_a_handle_in_a_format() {
    try_way(&GO, "handle").expect(1, &["a secret stays in the host"]);
}

#[test]
fn each_language_derives_secrets_and_reaches_pods() {
    for (built, file) in each_language() {
        let bench = bench_with_workloads();
        bench.running_pod("pod", "first\nlast");
        assert_eq!(
            try_on(&bench, built, "day-two", ""),
            json!(["-----BEGIN", "last\n", true]),
            "{file}"
        );
        let data = &bench.api.get(&bench.path("secrets/made"))["data"];
        assert_eq!(
            [&data["plain"], &data["joined"]],
            [&base64("text"), &base64("a=%2F")],
            "{file}"
        );
    }
}

#[test]
fn go_makes_every_other_call() {
    let output = try_on(&bench(), &GO, "others", "--set token=ab --out-dir out");
    let expected = json!({
        "at first": 0, "applied": "a", "change": "a", "field": "v", "exists": "ConfigMap",
        "ready": "ConfigMap", "timed out": true, "owns": true, "deleted": true, "serves": true,
        "major": "1", "created": true, "metadata": "SecretSecret", "revealed": 4, "no key": true,
        "removed": true, "context": true,
    });
    assert_eq!(output, expected);
}

#[test]
fn go_runs_its_uninstall_step() {
    let bench = bench();
    bench.files.write(
        "given.json",
        bench.config_map("given", json!({})).to_string(),
    );
    try_on(&bench, &GO, "install", "--files given.json");
    let plugin = GO.files.path("tried/plugin.wasm");
    bench
        .cmd(&format!(
            "uninstall tried --yes --trust --fast-start --plugin {plugin}"
        ))
        .expect(0, &["the step has run"]);
}

#[test]
fn go_holds_its_memory_flat_over_many_large_replies() {
    let bench = bench();
    for name in ["a", "b", "c"] {
        bench
            .api
            .apply(&bench.config_map(name, json!({"k": "x".repeat(700_000)})));
    }
    // The replies come to 84 MB.
    let tops = try_on(
        &bench,
        &GO,
        "lists",
        "--limit memory=48Mi --limit compute=5m",
    );
    assert!(
        tops[1].as_u64().unwrap() <= tops[0].as_u64().unwrap() + 8,
        "{tops}"
    );
}
