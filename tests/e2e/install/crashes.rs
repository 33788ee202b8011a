//! SIGKILL at every request of an install and of an adoption.

use super::stream;
use crate::{
    crashes::{at_every_point, killed_at, state},
    support::*,
};

/// Running the command again must give what an undisturbed run gives.
fn survives_every_crash(flags: &str, prepare: impl Fn(&Bench, &[Value; 2]) + Sync) {
    let prepared = || {
        let bench = bench();
        let objects = [bench.settings("a"), bench.secret("b", "x")];
        prepare(&bench, &objects);
        bench
            .files
            .write("web.yaml", stream(&Vec::from_iter(&objects)));
        let command = format!(
            "install web web.yaml --lease-seconds 1 -n {} {flags}",
            bench.ns
        );
        (bench, command)
    };
    let (undisturbed, command) = prepared();
    undisturbed.run(&command).ok();
    let expected = state(&undisturbed);
    at_every_point(|point| {
        let (bench, command) = prepared();
        let was_killed = killed_at(&SHARED, &bench, &command, point);
        bench.run(&command).ok();
        assert_eq!(state(&bench), expected, "killed at point {point}");
        was_killed
    });
}

#[test]
fn install_survives_a_kill_at_every_request() {
    survives_every_crash("", |_, _| {});
}

#[test]
fn adoption_survives_a_kill_at_every_request() {
    survives_every_crash("--adopt", |bench, [settings, secret]| {
        let with_more = with(settings, json!({"data": {"legacy": "old"}}));
        let both = json!({"apiVersion": "v1", "kind": "List", "items": [with_more, secret]});
        bench.kubectl("apply -f object.json", &both);
    });
}
