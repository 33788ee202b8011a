//! The two compilers, and the cache of their code.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

/// What a task starts on.
const FIRST: &str = if cfg!(target_arch = "x86_64") {
    "running baseline code"
} else {
    OPTIMISED
};
const OPTIMISED: &str = "running optimised code";

fn with_empty_cache() -> Shell {
    let host = offline();
    host.env("KUBEHOST_CACHE_DIR", &host.files.path("cache"))
}

#[test]
fn limits_hold_on_both_compilers_code_and_a_busy_task_is_optimised() {
    for (call, limit) in [
        ("spin", "compute"),
        ("spin-on-calls", "compute"),
        ("recurse", "stack"),
    ] {
        let host = with_empty_cache();
        pack(&host, "probe", "probe.wasm", json!({}));
        let run = |calls| {
            host.run(&format!(
                "run probe.wasm -v --limit compute=2s -f {}",
                script(&host, calls, true)
            ))
        };
        run(json!([["sleep", 300]])).expect(0, &[FIRST]);
        for code in [FIRST, OPTIMISED] {
            run(json!([[call]])).expect(4, &[code, &format!("past the {limit} limit")]);
        }
    }
}

#[test]
fn a_task_that_the_baseline_compiler_refuses_still_runs() {
    let host = with_empty_cache();
    pack_module(
        &host,
        "tail.wasm",
        "(func $start (return_call $start)) (start $start)",
    );
    host.run("run tail.wasm -v --limit compute=200ms")
        .expect(4, &[OPTIMISED, "compute limit"]);
}

#[test]
fn a_damaged_contended_or_impossible_cache_costs_only_a_recompile() {
    let host = with_empty_cache();
    let run = format!(
        "run powervs-machines -f {} --set clusterID=demo",
        example("inputs/install-config.yaml")
    );
    let together: Vec<_> = (0..3).map(|_| host.start(&run)).collect();
    let outputs: Vec<_> = together
        .into_iter()
        .map(|running| running.finish().ok().stdout)
        .collect();
    let files: Vec<_> = std::fs::read_dir(host.files.path("cache/compiled"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    let [file] = &files[..] else {
        panic!("{files:?}")
    };
    let intact = std::fs::read(file).unwrap();
    let mut flipped = intact.clone();
    flipped[intact.len() / 3..intact.len() / 2].fill(0xcc);
    for damaged in [&flipped[..], &intact[..10]] {
        std::fs::write(file, damaged).unwrap();
        assert_eq!(host.run(&run).ok().stdout, outputs[0]);
        assert!(std::fs::read(file).unwrap() == intact);
    }
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o666)).unwrap();
    host.run(&run).ok();
    assert_eq!(
        file.metadata().unwrap().permissions().mode() & 0o077,
        0,
        "a file that others could write is replaced"
    );
    // Below a file, not even root can write.
    for home in [host.files.write("file", ""), String::new()] {
        assert_eq!(
            host.env("KUBEHOST_CACHE_DIR", "")
                .env("HOME", &home)
                .run(&run)
                .ok()
                .stdout,
            outputs[0]
        );
    }
}

#[test]
fn the_timeout_ends_a_controller_that_is_still_compiling() {
    let host = with_empty_cache();
    host.run("run hypervisor-sync --timeout 50ms")
        .expect(4, &["timed out after 50ms"]);
    assert!(!std::fs::exists(host.files.path("cache/compiled")).unwrap());
}
