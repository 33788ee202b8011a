//! `host install NAME olm://PACKAGE`, against the stand-ins for OLM.

mod v0;
mod v1;

use crate::support::*;

const MESH: &str = "servicemeshoperator3";

/// Writes `resources.json`, the input with these resources.
fn resources(host: &Shell, resources: Value) -> &'static str {
    host.files.write(
        "resources.json",
        json!({"resources": resources}).to_string(),
    );
    "-f resources.json"
}

fn inspect(flags: &str) -> Finished {
    offline().run(&format!("inspect olm://{MESH} -n mesh {flags}"))
}

fn kinds_in(facts: &Value) -> Vec<&str> {
    let objects = facts["objects"].as_array().unwrap();
    objects
        .iter()
        .map(|object| object["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn inspect_needs_no_cluster() {
    let facts = inspect("-o json").json();
    assert_eq!(kinds_in(&facts), ["OperatorGroup", "Subscription"]);
    assert_eq!(facts["powers"][0]["power"], "other");
}

#[test]
fn inspect_shows_that_the_account_for_olm_v1_is_cluster_admin() {
    let facts = inspect("--set olm=v1 -o json").json();
    assert_eq!(facts["powers"][0]["power"], "clusterAdmin");
}

#[test]
fn package_with_a_version_in_its_name_is_refused() {
    offline()
        .run("inspect olm://mesh@1.2.3")
        .expect(2, &["no package's name", "--version"]);
}

#[test]
fn input_that_the_olm_would_ignore_is_refused() {
    inspect("--set olm=v1 --set startingCSV=a.v1.0.0").expect(2, &["does not take startingCSV"]);
}

#[test]
fn wait_with_a_field_and_no_value_is_refused() {
    let host = offline();
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}});
    let input = resources(
        &host,
        json!([{"object": object, "waitFor": {"field": "/a"}}]),
    );
    host.run(&format!("inspect olm://{MESH} {input}"))
        .expect(2, &["resources[0]", "`equals`"]);
}

#[test]
fn cluster_without_olm_is_named_as_the_cause() {
    bench_with_workloads()
        .cmd(&format!("install mesh olm://{MESH} --trust"))
        .expect(1, &["does not have the Operator Lifecycle Manager"]);
}
