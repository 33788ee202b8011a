//! The `database` example, a controller in Go, against the same in Rust.

use std::{collections::HashSet, fs};

use serde_json::{Value, json};
use testbed::crds;

use crate::{
    rig::{REPEATS, Rig, guest, in_parallel},
    table::Table,
};

pub const GO: &str = "1,000 Databases, in Go";
pub const RUST: &str = "1,000 Databases, in Rust";

const COUNT: usize = 1000;
const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/go/database");

fn read(file: &str) -> String {
    fs::read_to_string(format!("{EXAMPLE}/{file}")).unwrap()
}

fn build_in_go(rig: &Rig) -> String {
    rig.shell.run("new database --lang go").ok();
    for file in ["main.go", "objects.go", "plugin.yaml"] {
        rig.shell
            .files
            .write(&format!("database/{file}"), read(file));
    }
    rig.shell.run("build database").ok();
    rig.shell.files.path("database/plugin.wasm")
}

pub fn go_against_rust(rig: &Rig, table: &mut Table) {
    let api = &rig.plane.api;
    crds::establish(api, &testbed::yaml(&read("crd.yaml"))[0]);
    let contenders = [(GO, build_in_go(rig)), (RUST, guest("database"))];
    for (_, plugin) in &contenders {
        // This compiles it.
        rig.shell
            .run(&format!("run {plugin} --trust --once -n default"))
            .ok();
    }
    let mut first_state = None;
    for (turn, (work, plugin)) in contenders.iter().cycle().take(2 * REPEATS).enumerate() {
        let namespace = format!("databases-{turn}");
        api.namespace(&namespace);
        in_parallel(COUNT, |index| {
            let metadata = json!({"name": format!("db-{index}"), "namespace": namespace});
            api.apply(
                &json!({"apiVersion": "example.com/v1", "kind": "Database", "metadata": metadata}),
            );
        });
        let events = api.watch(&format!(
            "/apis/example.com/v1/namespaces/{namespace}/databases"
        ));
        let mut converged =
            events.filter(|event| event["object"]["status"]["conditions"].is_array());
        let mut names = HashSet::new();
        let start = || {
            rig.shell
                .start(&format!("run {plugin} --trust -n {namespace}"))
        };
        let (sample, _) = rig.time_until(start, |running| {
            let is_last = |event: Value| {
                names.insert(event["object"]["metadata"]["name"].to_string())
                    && names.len() == COUNT
            };
            assert!(converged.any(is_last), "{}", running.stderr());
        });
        let servers = api.list(&format!(
            "/apis/apps/v1/namespaces/{namespace}/statefulsets"
        ));
        let state: Vec<Value> = servers
            .iter()
            .map(|server| server["spec"].clone())
            .collect();
        assert!(
            state.len() == COUNT && state == *first_state.get_or_insert_with(|| state.clone()),
            "{work}"
        );
        table.add((work, "host"), sample);
    }
}
