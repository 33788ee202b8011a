//! Bad usage, connection flags, and output for people.

use crate::support::*;

const BUNDLED: &[&str] = &[
    "manifests",
    "operator",
    "servicemesh",
    "virtualization",
    "powervs-machines",
    "hypervisor-sync",
    "fulfillment",
];

#[test]
fn the_committed_plugins_are_current() {
    for name in BUNDLED {
        let hash = offline()
            .program("sh")
            .run(&format!("{ROOT}/tools/guest-sources.sh {name}"))
            .ok()
            .stdout;
        let bytes = std::fs::read(format!("{ROOT}/guests/{name}.wasm")).unwrap();
        assert!(
            hash.len() == 64 && bytes.ends_with(hash.as_bytes()),
            "{name}.wasm is older than its sources; run `make guests`"
        );
    }
}

#[test]
fn the_committed_plugins_are_small() {
    for name in BUNDLED {
        let size = std::fs::metadata(format!("{ROOT}/guests/{name}.wasm"))
            .unwrap()
            .len();
        assert!(size < 500_000, "{name}.wasm has {size} bytes");
    }
}

#[test]
fn a_bad_plugin_or_input_gets_one_error_before_any_request() {
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    let host = offline().env("KUBECONFIG", &proxy.kubeconfig);
    let importing = |name: &str| {
        let exports = r#"(instance $i) (export "kubehost:plugin/runner@1.0.0" (instance $i))"#;
        wat::parse_str(format!(
            r#"(component (import "{name}" (instance)) {exports})"#
        ))
        .unwrap()
    };
    host.files.write(
        "cut.wasm",
        &std::fs::read(format!("{ROOT}/guests/servicemesh.wasm")).unwrap()[..5000],
    );
    host.files
        .write("core.wasm", wat::parse_str("(module)").unwrap());
    host.files
        .write("other.wasm", wat::parse_str("(component)").unwrap());
    host.files
        .write("newer.wasm", importing("kubehost:plugin/kube@1.1.0"));
    host.files
        .write("http.wasm", importing("wasi:http/types@0.2.3"));
    host.files
        .write("bare.wasm", importing("wasi:io/poll@0.2.3"));
    host.files.write("in.yaml", "channel: 4.10\n");
    for (arguments, text) in [
        ("missing.wasm", "No such file"),
        ("servicemseh", "did you mean \"servicemesh\""),
        ("in.yaml", "not a WebAssembly file"),
        ("cut.wasm", "truncated"),
        ("core.wasm", "core WebAssembly module"),
        ("other.wasm", "another world"),
        ("newer.wasm", "upgrade the host"),
        ("http.wasm", "--disable http --disable fetch-event"),
        ("bare.wasm", "host pack"),
        ("servicemesh --set chanel=x", "did you mean \"channel\""),
        (
            "servicemesh -f in.yaml",
            "channel must be of type string, not number; put it in quotes",
        ),
        ("servicemesh --set waitTimeout=soon", "waitTimeout"),
        ("servicemesh --set operatorNamespace=*", "not a valid name"),
        ("servicemesh --key in.yaml", "oci://"),
        ("servicemesh --limit memory=lots", "not a size"),
        ("servicemesh --context nope", "no context \"nope\""),
    ] {
        let finished = host.run(&format!("run {arguments}")).expect(2, &[text]);
        assert_eq!(finished.stderr.matches("error:").count(), 1);
    }
    assert_eq!(proxy.requests(), [""; 0]);
}

#[test]
fn a_missing_kubeconfig_is_bad_usage() {
    let host = offline();
    host.run("run servicemesh").expect(2, &["no kubeconfig"]);
}

#[test]
fn a_server_that_refuses_connections_is_named() {
    let host = offline();
    let working = std::fs::read_to_string(&SHARED.kubeconfig).unwrap();
    let mut config: Value = serde_json::from_str(&working).unwrap();
    config["clusters"][0]["cluster"]["server"] =
        format!("https://127.0.0.1:{}", testbed::free_port()).into();
    host.files.write("closed", config.to_string());
    host.run("run servicemesh --kubeconfig closed")
        .expect(1, &["cannot reach the API server at 127.0.0.1", "refused"]);
}

#[test]
fn a_malformed_kubeconfig_is_not_quoted() {
    let host = offline();
    host.files.write(
        "broken",
        format!("users: [{{name: a, user: {{token: {CANARY}}}\n"),
    );
    assert_no_canary(
        &host
            .run("run servicemesh --kubeconfig broken")
            .expect(2, &["malformed"])
            .stderr,
    );
}

#[test]
fn a_wrong_token_gets_the_advice_to_log_in() {
    let host = offline();
    host.run(&format!(
        "run servicemesh --kubeconfig {}",
        SHARED.kubeconfig_with("wrong")
    ))
    .expect(1, &["Unauthorized", "log in again"]);
}

#[test]
fn a_context_draws_on_every_file_of_a_kubeconfig_list() {
    let bench = bench();
    let credential = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": "user-token"},
    });
    let exec = json!({
        "apiVersion": credential["apiVersion"],
        "command": "echo",
        "args": [credential.to_string()],
        "interactiveMode": "Never",
    });
    let context = json!({
        "name": "mine",
        "context": {"cluster": "test", "user": "exec", "namespace": bench.ns},
    });
    let extra = bench.files.write(
        "extra",
        json!({"users": [{"name": "exec", "user": {"exec": exec}}], "contexts": [context]})
            .to_string(),
    );
    let host = bench.env(
        "KUBECONFIG",
        &format!("missing:{}:{extra}", SHARED.kubeconfig),
    );
    let calls = script(
        &host,
        json!([
            ["kube.apply", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}],
        ]),
        true,
    );
    host.run(&format!("run probe.wasm --trust --context mine -f {calls}"))
        .ok();
    assert_eq!(bench.config_maps(), ["a", "kubehost.release.probe"]);
}

#[test]
fn impersonation_takes_a_user_with_groups() {
    let host = host_on(&SHARED);
    host.run("list --as someone --as-group system:masters").ok();
    host.run("list --as someone")
        .expect(3, &["cannot list resource \"configmaps\""]);
}

#[test]
fn a_missing_namespace_is_refused_unless_it_may_be_created() {
    let bench = Bench {
        ns: "made-on-demand".into(),
        ..bench()
    };
    bench
        .probe(bench.applies(&["a"]), "")
        .expect(2, &["does not exist", "--create-namespace"]);
    bench
        .probe(bench.applies(&["a"]), "--create-namespace")
        .ok();
    assert!(bench.config_maps().contains(&"a".into()));
}

#[test]
fn a_pipe_gets_plain_lines() {
    let bench = bench();
    let calls = json!([
        ["report.begin-step", "Work"],
        bench.applies(&["a"])[0],
        ["print", "hello"]
    ]);
    let texts = [
        "start: Work\n",
        "  | hello\n",
        "done: Work",
        "debug: plugin: apply ConfigMap",
    ];
    let finished = bench.probe(calls, "-v -o yaml").expect(0, &texts);
    assert!(!finished.stderr.contains('\x1b') && finished.stdout.starts_with("- ok:"));
}

#[test]
fn a_warning_of_the_api_server_is_shown() {
    let bench = bench();
    let endpoints = bench.object("v1", "Endpoints", "old", json!({}));
    bench.probe(json!([["kube.apply", endpoints]]), "").expect(
        0,
        &["warning: the API server says: v1 Endpoints is deprecated"],
    );
}

/// Runs the host on a pseudo-terminal, and types `keys`.
pub fn on_terminal(bench: &Bench, arguments: &str, keys: &str) -> Finished {
    let spawn = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
    let words = ["-c", spawn, HOST, "-n", &bench.ns]
        .into_iter()
        .chain(arguments.split_whitespace());
    bench
        .env("TERM", "xterm")
        .program("python3")
        .start_with(&words.collect::<Vec<_>>(), keys)
        .finish()
}

#[test]
fn a_terminal_gets_a_spinner_with_what_the_wait_last_saw() {
    let bench = bench();
    let calls = script(
        &bench,
        json!([
            ["report.begin-step", "Work"],
            ["wait.exists", ["v1", "ConfigMap", null, "x"], {"timeout": "1500ms"}],
        ]),
        false,
    );
    let run = format!("run probe.wasm --trust -f {calls}");
    on_terminal(&bench, &run, "").expect(0, &["\x1b[32m✓", "1s", "it does not exist", "\x1b[2K"]);
    let plain = on_terminal(
        &Bench {
            host: bench.env("NO_COLOR", "1"),
            ..bench.clone()
        },
        &run,
        "",
    )
    .expect(0, &["✓ Work"]);
    assert!(!plain.stdout.contains("\x1b[3"));
}

#[test]
fn a_signal_ends_a_wait_or_a_loop_tidily() {
    let bench = bench();
    for (signal, code, last) in [
        (
            2,
            130,
            json!(["wait.exists", ["v1", "ConfigMap", null, "x"]]),
        ),
        (15, 143, json!(["spin"])),
    ] {
        let mut running = bench.spawn(
            json!([bench.applies(&["a"])[0], ["print", "ready"], last]),
            "",
        );
        running.until_it_says("ready");
        running.signaller(signal)();
        running
            .finish()
            .expect(code, &["interrupted", "run the same command again"]);
        assert_eq!(
            bench.cmd("status probe -o json").json()["lastRun"]["result"],
            "interrupted"
        );
        assert!(
            bench
                .api
                .list(&format!(
                    "/apis/coordination.k8s.io/v1/namespaces/{}/leases",
                    bench.ns
                ))
                .is_empty()
        );
    }
}

#[test]
fn bad_input_that_a_plugin_finds_is_exit_2_only_before_a_write() {
    let bench = bench();
    bench
        .probe(json!([["fail", "InvalidInput"]]), "")
        .expect(2, &["as told"]);
    bench
        .probe(
            json!([bench.applies(&["a"])[0], ["fail", "InvalidInput"]]),
            "",
        )
        .expect(1, &["as told"]);
}

#[test]
fn help_lists_a_plugins_inputs() {
    let host = offline();
    host.run("run virtualization --help").expect(
        0,
        &[
            "targetNamespaces",
            "startingCSV",
            "[\"Automatic\",\"Manual\"]",
        ],
    );
}

#[test]
fn help_lists_the_flags() {
    let host = offline();
    host.run("run --help")
        .expect(0, &["--set-file", "--kubeconfig"]);
}

#[test]
fn completions_know_the_flags() {
    let host = offline();
    host.run("completions bash")
        .expect(0, &["--force-conflicts"]);
}

#[test]
fn the_binary_works_as_a_kubectl_plugin() {
    let host = offline();
    std::os::unix::fs::symlink(HOST, host.files.path("kubectl-host")).unwrap();
    let path = format!("{}:{}", host.files.path(""), std::env::var("PATH").unwrap());
    host.env("PATH", &path)
        .program("kubectl")
        .run("host --help")
        .expect(0, &["Usage: kubectl host"]);
}
