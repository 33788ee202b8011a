//! A stack that is at fault is refused before any write.

use super::*;

/// Beside a release that is in order.
#[track_caller]
fn refuses(faulty: impl Fn(&Bench) -> Vec<Value>, said: &[&str]) {
    let bench = bench();
    let mut releases = vec![bench.simple("fine", &[])];
    releases.extend(faulty(&bench));
    bench
        .up(&Vec::from_iter(&releases), "--trust")
        .expect(2, said);
    bench.assert_untouched();
}

#[test]
fn cycle_is_named() {
    refuses(
        |bench| vec![bench.simple("a", &["b"]), bench.simple("b", &["a"])],
        &["stack.yaml:4", "/a depends on itself, by way of t"],
    );
}

#[test]
fn unknown_dependency_is_named_with_its_likely_meaning() {
    refuses(
        |bench| vec![bench.simple("a", &["fime"])],
        &["/fime, which is not in the stack", "/fine"],
    );
}

#[test]
fn release_may_stand_only_once() {
    refuses(
        |bench| vec![bench.simple("fine", &[])],
        &["stack.yaml:4", "is also at stack.yaml:2"],
    );
}

#[test]
fn misspelt_field_is_named() {
    let spec = json!({"plugin": "manifests", "dependOn": []});
    refuses(
        |_| vec![automation("a", spec.clone())],
        &["there is no field dependOn"],
    );
}

#[test]
fn field_of_the_wrong_type_is_named() {
    let spec = json!({"plugin": "helm", "files": "fine.yaml", "version": 1.10});
    refuses(|_| vec![automation("a", spec.clone())], &["version: "]);
}

#[test]
fn other_kind_is_refused() {
    refuses(|bench| vec![bench.settings("a")], &["no Automation"]);
}

#[test]
fn controller_is_refused() {
    refuses(
        |_| vec![automation("a", json!({"plugin": "hypervisor-sync"}))],
        &["is a controller"],
    );
}

#[test]
fn path_may_not_leave_the_folder() {
    let bench = bench();
    let outside = bench
        .files
        .write("outside.yaml", stream(&[&bench.settings("a")]));
    bench.files.write("inner/keep", "");
    std::os::unix::fs::symlink(&outside, bench.files.path("inner/link.yaml")).unwrap();
    for spec in [
        json!({"plugin": "manifests", "files": "../outside.yaml"}),
        json!({"plugin": "manifests", "files": outside}),
        json!({"plugin": "manifests", "files": "link.yaml"}),
        json!({"plugin": "../probe.wasm"}),
    ] {
        bench
            .files
            .write("inner/stack.yaml", stream(&[&automation("a", spec)]));
        bench
            .cmd("up inner/stack.yaml --trust")
            .expect(2, &["leads out of the stack's folder"]);
    }
    bench.assert_untouched();
}

#[test]
fn paths_start_at_the_stack_and_not_at_the_working_folder() {
    let bench = bench();
    bench.simple("a", &[]);
    let release = automation("a", json!({"plugin": "manifests", "files": "a.yaml"}));
    bench.files.write("inner/stack.yaml", stream(&[&release]));
    let objects = stream(&[&bench.settings("inner")]);
    bench.files.write("inner/a.yaml", objects);
    bench.cmd("up inner/stack.yaml").ok();
    assert_eq!(bench.plain_config_maps(), ["inner"]);
}

#[test]
fn empty_stack_is_an_error() {
    bench().up(&[], "").expect(2, &["a stack holds from 1"]);
}
