//! The sandbox against guests that misbehave.

use crate::support::*;

#[test]
fn each_limit_ends_the_run_with_the_way_to_raise_it() {
    let bench = bench();
    let object = at(&bench.config_map("a", json!({})));
    let open = json!(["wait.[static]watch.open", [{"apiVersion": "v1", "kind": "ConfigMap"}]]);
    for (limit, amount, calls) in [
        ("compute", "200ms", json!([["spin"]])),
        ("compute", "200ms", json!([["spin-on-calls"]])),
        ("memory", "32Mi", json!([["eat-memory"]])),
        (
            "memory",
            "32Mi",
            json!([[
                "kube.create",
                json!(vec![json!({"": 0}); 60_000]).to_string()
            ]]),
        ),
        ("tableElements", "2", json!([])),
        ("stack", "1Mi", json!([["recurse"]])),
        ("wallTime", "500ms", json!([["sleep", FOREVER]])),
        ("componentSize", "1Ki", json!([])),
        ("valueSize", "1Mi", json!([["send-bytes", 2 << 20]])),
        (
            "valueDepth",
            "100",
            json!([["kube.apply", "[".repeat(5000)]]),
        ),
        ("handles", "1000", json!([["leak-handles"]])),
        ("watches", "2", json!([open, open, open])),
        ("requests", "2", json!(vec![json!(["kube.get", object]); 3])),
        ("objects", "1", bench.applies(&["a", "b"])),
        ("logBytes", "64Ki", json!([["flood-log"]])),
        ("logBytes", "64Ki", json!([["flood-stdout"]])),
        ("outputBytes", "1Ki", json!([["output-bytes", 2000]])),
        (
            "outputBytes",
            "1Ki",
            json!([["report.file", "a", "x".repeat(2000)]]),
        ),
    ] {
        bench
            .probe(calls, &format!("--limit {limit}={amount}"))
            .expect(
                4,
                &[
                    &format!("past the {limit} limit of {amount}"),
                    &format!("--limit {limit}="),
                ],
            );
    }
}

#[test]
fn waiting_is_no_compute_time() {
    let bench = bench();
    bench
        .probe(json!([["sleep", 1000]]), "--limit compute=500ms")
        .ok();
}

#[test]
fn under_the_default_limits_the_hosts_memory_stays_bounded() {
    let bench = bench();
    bench.probe(json!([]), "").ok();
    let measure = "import resource, subprocess, sys; \
        code = subprocess.run(sys.argv[1:], capture_output=True).returncode; \
        print(code, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)";
    for (call, most) in [
        ("eat-memory", 400),
        ("flood-log", 150),
        ("flood-stdout", 150),
        ("leak-handles", 150),
        ("recurse", 150),
    ] {
        let calls = script(&bench, json!([[call]]), true);
        let told = bench
            .program("python3")
            .start_with(
                &[
                    "-c",
                    measure,
                    HOST,
                    "run",
                    "probe.wasm",
                    "--trust",
                    "-f",
                    &calls,
                ],
                "",
            )
            .finish()
            .ok()
            .stdout;
        assert!(
            told.trim()
                .strip_prefix("4 ")
                .unwrap()
                .parse::<u32>()
                .unwrap()
                < most,
            "{call}: exit code and MiB: {told}"
        );
    }
}

#[test]
fn an_endless_start_function_is_stopped() {
    let host = offline();
    pack_module(
        &host,
        "stuck.wasm",
        "(func $start (loop br 0)) (start $start)",
    );
    host.run("run stuck.wasm --limit compute=200ms")
        .expect(4, &["compute limit"]);
}

#[test]
fn a_panic_is_shown_with_where_it_happened() {
    let calls = json!([["report.begin-step", "Inner"], ["panic", "out of ideas"]]);
    let texts = [
        "error: the plugin crashed\n",
        "out of ideas",
        "tests/guests/probe/src/lib.rs:",
        "\n  in the step: Inner",
    ];
    bench().probe(calls, "").expect(1, &texts);
}

#[test]
fn a_plugins_text_forges_nothing() {
    let bench = bench();
    let forged = "a\x1b[2J\x1b]0;title\x07\rerror: forged\nerror: forged\u{9b}";
    let calls = json!([
        ["report.begin-step", forged],
        ["report.log", forged],
        ["print", forged],
        ["report.begin-step", "Inner"],
        ["panic", forged]
    ]);
    let finished = bench.probe(calls, "").expect(1, &["the plugin crashed"]);
    assert_eq!(
        finished
            .stderr
            .lines()
            .filter(|line| line.starts_with("error:"))
            .count(),
        1
    );
    assert!(
        !finished
            .stderr
            .contains(|character: char| character.is_control() && character != '\n')
    );
}

#[test]
fn a_guest_reaches_no_file_variable_or_socket() {
    let bench = bench();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let file = bench.files.write("private", "text");
    let address = listener.local_addr().unwrap().to_string();
    let results = bench.results(
        json!([
            ["read-file", file],
            ["read-file", "private"],
            ["write-file", file],
            ["environment"],
            ["connect", address]
        ]),
        "",
    );
    assert_eq!(
        results
            .iter()
            .map(|result| result["ok"].clone())
            .collect::<Value>(),
        json!([null, null, false, [], false])
    );
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && bench.files.read("private") == "text");
}
