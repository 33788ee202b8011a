//! An install on a machine that has no receipts of the one before.

use testbed::proxy::{Fault, Proxy};

use crate::support::*;

fn variables(names: [&str; 2]) -> Value {
    Value::from_iter(names.map(|name| json!({"name": name, "value": "1"})))
}

fn container(deployment: &mut Value) -> &mut Value {
    &mut deployment["spec"]["template"]["spec"]["containers"][0]
}

/// Ten Deployments, installed.
fn installed(bench: &Bench) -> Vec<Value> {
    let mut all = Vec::new();
    for index in 0..10 {
        let mut deployment = bench.workload("Deployment", &format!("d{index}"), "web");
        deployment["spec"]["replicas"] = 0.into();
        container(&mut deployment)["env"] = variables(["A", "B"]);
        container(&mut deployment)["ports"] = json!([{"containerPort": 80}]);
        all.push(deployment);
    }
    bench
        .install(&Vec::from_iter(&all), "--trust --no-wait")
        .ok();
    all
}

/// The names of the Deployments that an install from an empty cache applies.
fn applied_anew(bench: &Bench, all: &[Value], flags: &str) -> Vec<String> {
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    let mut anew = bench.through(&proxy);
    anew.host = anew.env("KUBEHOST_CACHE_DIR", &bench.files.path("empty"));
    anew.install(&Vec::from_iter(all), &format!("--no-wait {flags}"))
        .ok();
    let mut names = Vec::new();
    for line in proxy.requests() {
        if let Some((_, name)) = line.split_once("/deployments/")
            && line.starts_with("PATCH")
        {
            names.push(name[..2].to_owned());
        }
    }
    names.sort();
    names.dedup();
    names
}

#[test]
fn only_what_differs_is_applied() {
    let bench = bench();
    let mut all = installed(&bench);
    container(&mut all[1])["env"] = variables(["B", "A"]);
    container(&mut all[2])["image"] = "other".into();
    all[3] = with(&all[3], json!({"spec": {"replicas": null}}));
    let edit = json!({"spec": {"replicas": null}});
    bench.api.patch(&path_of(&all[4]), edit);
    assert_eq!(
        applied_anew(&bench, &all, "--trust --force-conflicts"),
        ["d1", "d2", "d3", "d4"]
    );
}

#[test]
fn preview_asks_the_server_only_about_what_differs() {
    let bench = bench();
    let mut all = installed(&bench);
    container(&mut all[2])["image"] = "other".into();
    assert_eq!(applied_anew(&bench, &all, "--dry-run"), ["d2"]);
}

#[test]
fn prune_lists_again_only_where_a_member_is_left_over() {
    let bench = bench();
    let all: Vec<Value> = (0..40).map(|n| bench.settings(&format!("s{n}"))).collect();
    let proxy = Proxy::start(&SHARED, |_| Fault::None);
    let lists_of_a_run = |objects: &[Value]| {
        let before = proxy.requests().len();
        let objects = Vec::from_iter(objects);
        bench.through(&proxy).install(&objects, "").ok();
        let mut requests = proxy.requests().split_off(before);
        requests.retain(|line| line.starts_with("GET") && line.contains("/configmaps?"));
        requests.len()
    };
    lists_of_a_run(&all);
    assert_eq!(lists_of_a_run(&all), 1);
    lists_of_a_run(&all[1..]);
    assert!(bench.live(&all[0]).is_null());
    assert!(bench.live(&all[1]).is_object());
}
