//! The time from a status write until a waiting plugin runs again, against a bare watch.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};
use testbed::{crds, path_of};

use crate::{
    rig::{REPEATS, Rig, built, guest},
    table::{Sample, Table},
};

pub const WAKE: &str = "Status write to waking, p99";

const WRITES: usize = 300;
/// Long enough for the plugin's next wait to be in place.
const PAUSE: Duration = Duration::from_millis(25);

/// Writes the probe guest, which may watch Widgets, as `probe.wasm`.
pub fn pack_probe(rig: &Rig) {
    let rule =
        json!({"verbs": ["watch"], "group": "test.dev", "kind": "Widget", "plural": "widgets"});
    let manifest = json!({
        "formatVersion": 1,
        "name": "probe",
        "version": "1",
        "input": {},
        "permissions": {"kube": [rule]},
    });
    rig.shell.files.write("manifest.json", manifest.to_string());
    rig.shell
        .run(&format!(
            "pack {} --manifest manifest.json --out probe.wasm",
            guest("probe")
        ))
        .ok();
}

pub fn measure(rig: &Rig, table: &mut Table) {
    let api = &rig.plane.api;
    crds::establish(
        api,
        &crds::define("test.dev/v1", "Widget", "Namespaced", json!({})),
    );
    let clock = api.apply(&json!({
        "apiVersion": "test.dev/v1",
        "kind": "Widget",
        "metadata": {"name": "clock", "namespace": "default"},
    }));
    pack_probe(rig);
    let wait = |tick| {
        [
            json!([
                "wait.field",
                ["test.dev/v1", "Widget", null, "clock"],
                "/status/tick",
                tick
            ]),
            json!(["ambient"]),
        ]
    };
    rig.shell.files.write(
        "calls.json",
        json!({"calls": Vec::from_iter((1..=WRITES).flat_map(wait)), "strict": true}).to_string(),
    );

    for _ in 0..REPEATS {
        let mut bare = rig
            .shell
            .program(&built("bare-watch"))
            .start(&WRITES.to_string());
        let mut host = rig
            .shell
            .start("run probe.wasm --trust -f calls.json -o json");
        bare.until_it_says("watching");
        host.until_it_says("waiting for");
        let write = |tick| {
            std::thread::sleep(PAUSE);
            let sent = UNIX_EPOCH.elapsed().unwrap().as_micros() as f64;
            api.patch(
                &format!("{}/status", path_of(&clock)),
                json!({"status": {"tick": tick}}),
            );
            sent
        };
        let sent: Vec<f64> = (1..=WRITES).map(write).collect();
        let results = host.finish().json();
        let events = bare.finish().json();
        let woken = results
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|result| result["ok"][0].as_str()?.parse().ok());
        let seen = events.as_array().unwrap().iter().filter_map(Value::as_f64);
        for (who, times) in [
            ("host", woken.collect::<Vec<f64>>()),
            ("bare watch", seen.collect()),
        ] {
            let delays: Vec<_> = times
                .iter()
                .zip(&sent)
                .map(|(time, sent)| (time - sent) / 1e3)
                .collect();
            assert!(
                delays.len() == WRITES && delays.iter().all(|delay| *delay > 0.0),
                "{who}"
            );
            table.add((WAKE, who), Sample::p99(delays));
        }
    }
}
