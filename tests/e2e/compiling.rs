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
fn only_a_bundled_task_starts_on_the_baseline_compiler_unasked() {
    let host = with_empty_cache();
    host.run(&format!("{} -v", offline_run()))
        .expect(0, &[FIRST]);
    pack_module(
        &host,
        "stranger.wasm",
        "(func $start unreachable) (start $start)",
    );
    host.run("run stranger.wasm -v --trust")
        .expect(1, &[OPTIMISED]);
    host.run("run stranger.wasm -v --fast-start")
        .expect(1, &[FIRST]);
}

/// Runs a test case on a task that does this when it starts.
fn test_own_task(host: &Shell, start: &str) -> Finished {
    pack_module(
        host,
        "plugin.wasm",
        &format!("(func $start {start}) (start $start)"),
    );
    host.files.write(
        "tests/case.yaml",
        "{formatVersion: 1, expect: {output: {}}}",
    );
    host.run("test -v")
}

#[test]
fn a_task_that_overflows_its_stack_on_baseline_code_is_optimised_next_time() {
    let host = with_empty_cache();
    for code in [FIRST, OPTIMISED] {
        test_own_task(&host, "(call $start)").expect(1, &[code, "past the stack limit"]);
    }
}

#[test]
fn a_task_that_the_baseline_compiler_refuses_still_runs() {
    test_own_task(
        &with_empty_cache(),
        "(if (i32.const 0) (then (return_call $start))) unreachable",
    )
    .expect(1, &[OPTIMISED, "the plugin crashed"]);
}

#[test]
fn a_new_manifest_needs_no_new_code() {
    let host = with_empty_cache();
    pack_module(&host, "first.wasm", "");
    host.files.write(
        "plugin.yaml",
        "{formatVersion: 1, name: other, version: '2'}",
    );
    host.run("pack raw.wasm --manifest plugin.yaml --out second.wasm")
        .ok();
    only_compiled_file(&host);
}

fn offline_run() -> String {
    let config = example("inputs/install-config.yaml");
    format!("run powervs-machines -f {config} --set clusterID=demo")
}

#[track_caller]
fn only_compiled_file(host: &Shell) -> std::path::PathBuf {
    let entries = std::fs::read_dir(host.files.path("cache/compiled")).unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 1, "{files:?}");
    files.remove(0)
}

#[test]
fn runs_that_compile_at_once_leave_one_file() {
    let host = with_empty_cache();
    for running in [(); 3].map(|()| host.start(&offline_run())) {
        running.finish().ok();
    }
    only_compiled_file(&host);
}

#[test]
fn damaged_code_is_compiled_again() {
    let host = with_empty_cache();
    let output = host.run(&offline_run()).ok().stdout;
    let file = only_compiled_file(&host);
    let intact = std::fs::read(&file).unwrap();
    let mut flipped = intact.clone();
    flipped[intact.len() / 3..intact.len() / 2].fill(0xcc);
    for damaged in [&flipped[..], &intact[..10]] {
        std::fs::write(&file, damaged).unwrap();
        assert_eq!(host.run(&offline_run()).ok().stdout, output);
        assert!(std::fs::read(&file).unwrap() == intact);
    }
}

#[test]
fn code_that_others_could_write_is_replaced() {
    let host = with_empty_cache();
    host.run(&offline_run()).ok();
    let file = only_compiled_file(&host);
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o666)).unwrap();
    host.run(&offline_run()).ok();
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn a_run_needs_no_cache_folder() {
    let host = offline().env("KUBEHOST_CACHE_DIR", "");
    // Below a file, not even root can write.
    for home in [host.files.write("file", ""), String::new()] {
        host.env("HOME", &home)
            .run(&offline_run())
            .expect(0, &["demo-master-2"]);
    }
}

#[test]
fn the_timeout_ends_a_controller_that_is_still_compiling() {
    let host = with_empty_cache();
    host.run("run hypervisor-sync --timeout 50ms")
        .expect(4, &["timed out after 50ms"]);
    assert!(!std::fs::exists(host.files.path("cache/compiled")).unwrap());
}
