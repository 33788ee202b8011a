//! SIGKILL at every request of an upgrade, a rollback and an atomic failure.

use crate::{
    crashes::{at_every_point, killed_at_any_end, state},
    install::stream,
    support::*,
};

/// The namespace, without the Secrets whose number depends on how often a run was repeated.
fn end_of(bench: &Bench) -> Value {
    let mut objects = state(bench).as_array().unwrap().clone();
    objects.retain(|object| !object.as_str().unwrap().contains("kubehost.revision."));
    let latest = bench.cmd("get web objects -o json").json().to_string();
    json!([objects, latest.replace(&bench.ns, "")])
}

/// The release is at its first version, which is too large to lie in the index, and `next.yaml`
/// has its second.
fn prepared(is_next_invalid: bool) -> Bench {
    let bench = bench();
    let first = [
        &bench.bulk(40, 1)[0],
        &bench.secret("login", "first-password"),
    ];
    bench.install(&first, "").ok();
    let mut next = vec![bench.bulk(40, 2).remove(0), bench.settings("added")];
    next.extend(is_next_invalid.then(|| bench.invalid()));
    bench
        .files
        .write("next.yaml", stream(&Vec::from_iter(&next)));
    bench
}

fn survives_every_crash(prepare: impl Fn() -> Bench + Sync, command: &str, code: i32) {
    let command = |bench: &Bench| format!("{command} --lease-seconds 1 -n {}", bench.ns);
    let undisturbed = prepare();
    undisturbed.run(&command(&undisturbed)).expect(code, &[]);
    let expected = end_of(&undisturbed);
    at_every_point(|point| {
        let bench = prepare();
        let was_killed = killed_at_any_end(&SHARED, &bench, &command(&bench), point).code == -9;
        bench.cmd("get web input --revision 1").ok();
        bench.run(&command(&bench)).expect(code, &[]);
        assert!(end_of(&bench) == expected, "killed at point {point}");
        assert!(
            bench
                .revisions("web")
                .last()
                .unwrap()
                .ends_with("succeeded")
        );
        bench.cmd("uninstall web --yes").ok();
        assert_eq!(bench.revision_secrets(), [""; 0], "killed at point {point}");
        was_killed
    });
}

#[test]
fn upgrade_survives_a_kill_at_every_request() {
    survives_every_crash(|| prepared(false), "install web next.yaml", 0);
}

#[test]
fn rollback_survives_a_kill_at_every_request() {
    let upgraded = || {
        let bench = prepared(false);
        bench.cmd("install web next.yaml").ok();
        bench
    };
    survives_every_crash(upgraded, "rollback web", 0);
}

#[test]
fn atomic_failure_survives_a_kill_at_every_request() {
    survives_every_crash(|| prepared(true), "install web next.yaml --atomic", 1);
}

/// A first success without input goes into both side by side, so a kill may leave the record alone.
#[test]
fn success_that_only_the_record_has_becomes_a_revision() {
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |request| {
        if request.starts_with("PATCH") && request.contains(super::INDEX) {
            Fault::Refuse(429)
        } else {
            Fault::None
        }
    });
    bench
        .files
        .write("web.yaml", stream(&[&bench.settings("a")]));
    let flags = format!("--reuse-input --lease-seconds 1 -n {}", bench.ns);
    let command = format!("install web web.yaml {flags}");
    let running = bench.through(&proxy).start(&command);
    eventually("the record has the success", || {
        let status = bench.cmd("status web");
        status.stdout.contains("succeeded")
    });
    drop(running);
    assert_eq!(bench.revision_secrets(), [""; 0]);
    bench.run(&command).ok();
    assert_eq!(bench.revisions("web"), ["1 succeeded"]);
}

#[test]
fn record_of_an_upgrade_waits_for_its_revision() {
    let bench = prepared(false);
    let proxy = Proxy::start(&SHARED, |request| {
        if request.starts_with("PATCH") && request.contains(super::INDEX) {
            Fault::Delay(std::time::Duration::from_millis(100))
        } else {
            Fault::None
        }
    });
    bench.through(&proxy).cmd("install web next.yaml").ok();
    let version = |path: String| {
        let object = bench.api.get(&path);
        let text = object["metadata"]["resourceVersion"].as_str().unwrap();
        text.parse::<u64>().unwrap()
    };
    let index = version(format!("{}/{}", bench.path("secrets"), super::INDEX));
    let record = version(format!("{}/kubehost.release.web", bench.path("configmaps")));
    assert!(index < record);
}
