//! SIGKILL at every request, before and after the server handles it.

use std::sync::{Arc, OnceLock};

use crate::support::*;

/// Every object in the namespace, as far as a user could tell two runs apart.
pub fn state(bench: &Bench) -> Value {
    let paths = [
        bench.path("configmaps"),
        bench.path("secrets"),
        format!("/apis/test.dev/v1/namespaces/{}/widgets", bench.ns),
    ];
    let leases = bench.api.list(&format!(
        "/apis/coordination.k8s.io/v1/namespaces/{}/leases",
        bench.ns
    ));
    let describe = |object: &Value| {
        let record = object["data"]["release.json"]
            .as_str()
            .map(|text| serde_json::from_str::<Value>(text).unwrap());
        // Revisions differ in their times. The tests of history compare the rest.
        if object["type"] == "kubehost.dev/revision" {
            return object["metadata"]["name"].to_string();
        }
        let contents = record.map_or(json!([object["data"], object["spec"]]), |record| {
            json!([record["kinds"], record["lastRun"]["result"]])
        });
        format!(
            "{} {} {contents}",
            object["metadata"]["name"],
            object["metadata"]["labels"].is_object()
        )
        .replace(&bench.ns, "")
    };
    paths
        .iter()
        .flat_map(|path| bench.api.list(path))
        .chain(leases)
        .map(|object| describe(&object))
        .collect()
}

/// `stage` counts from the install through the upgrade to the uninstall.
fn command(bench: &Bench, stage: usize) -> String {
    let calls = match stage {
        0 => json!([
            bench.applies(&["foreign"])[0],
            ["kube.apply-all", [bench.config_map("old", json!({}))]],
            ["kube.apply", bench.widget("old", json!({}))]
        ]),
        1 => {
            json!([
                bench.applies(&["new"])[0],
                ["secret.from-bytes", "x"],
                ["secret.apply", {"metadata": {"name": "new"}}, {"key": 0}],
            ])
        }
        _ => return format!("uninstall probe --yes --lease-seconds 1 -n {}", bench.ns),
    };
    format!(
        "run probe.wasm --trust --prune --lease-seconds 1 -n {} -f {}",
        bench.ns,
        script(bench, calls, true)
    )
}

fn prepared(stage: usize) -> Bench {
    let bench = bench();
    bench
        .api
        .apply(&bench.config_map("foreign", json!({"theirs": "1"})));
    for earlier in 0..stage {
        bench.run(&command(&bench, earlier)).ok();
    }
    bench
}

/// Runs a command, and kills it at its request number `point / 2`: before it is handled if `point`
/// is even. Gives whether it got that far.
pub fn killed_at(plane: &ControlPlane, shell: &Shell, command: &str, point: usize) -> bool {
    let finished = killed_at_any_end(plane, shell, command, point);
    finished.code == -9 || finished.ok().code != 0
}

/// The same for a command that may fail by itself.
pub fn killed_at_any_end(
    plane: &ControlPlane,
    shell: &Shell,
    command: &str,
    point: usize,
) -> Finished {
    let kill = Arc::new(OnceLock::<Box<dyn Fn() + Send + Sync>>::new());
    let mut seen = 0;
    let shared = kill.clone();
    let proxy = Proxy::start(plane, move |_| {
        let kill = shared.clone();
        seen += 1;
        match (seen == point / 2 + 1, point % 2) {
            (false, _) => Fault::None,
            (true, 1) => Fault::After(Box::new(move || kill.wait()())),
            (true, _) => {
                kill.wait()();
                Fault::Reset
            }
        }
    });
    let running = shell.env("KUBECONFIG", &proxy.kubeconfig).start(command);
    kill.get_or_init(|| Box::new(running.signaller(9)));
    running.finish()
}

fn survives_every_crash(stage: usize) {
    let undisturbed = prepared(stage + 1);
    let expected = state(&undisturbed);
    assert!(undisturbed.config_maps().contains(&"foreign".into()));
    let crashed = |point| {
        let bench = prepared(stage);
        let was_killed = killed_at(&SHARED, &bench, &command(&bench, stage), point);
        bench.run(&command(&bench, stage)).ok();
        assert_eq!(state(&bench), expected, "killed at point {point}");
        was_killed
    };
    at_every_point(crashed);
}

/// Calls `crashed` with each point, until it says that the run ended before that point.
pub fn at_every_point(crashed: impl Fn(usize) -> bool + Sync) {
    let crashed = &crashed;
    // Several at once, as each spends a second waiting for the dead run's Lease.
    let kills: usize = std::thread::scope(|scope| {
        let lanes: Vec<_> = (0..4)
            .map(|lane| {
                scope.spawn(move || {
                    (lane..)
                        .step_by(4)
                        .take_while(|point| crashed(*point))
                        .count()
                })
            })
            .collect();
        lanes.into_iter().map(|lane| lane.join().unwrap()).sum()
    });
    assert!(kills >= 20, "{kills}");
}

#[test]
fn an_install_survives_every_crash() {
    survives_every_crash(0);
}

#[test]
fn an_upgrade_with_prune_survives_every_crash() {
    survives_every_crash(1);
}

#[test]
fn an_uninstall_survives_every_crash() {
    survives_every_crash(2);
}

#[test]
fn an_uninstall_step_killed_at_any_deletion_leaves_no_csv_behind() {
    let (_stand_ins, plane) = openshift(true);
    let host = host_on(&plane);
    let uninstall = "uninstall virtualization --yes --lease-seconds 1";
    for deletion in 1..=5 {
        host.run("run virtualization").ok();
        let mut seen = 0;
        let (reached, has_reached) = std::sync::mpsc::channel();
        let proxy = Proxy::start(&plane, move |line| {
            seen += usize::from(line.starts_with("DELETE"));
            let reached = reached.clone();
            match seen.cmp(&deletion) {
                std::cmp::Ordering::Less => Fault::None,
                _ if seen == deletion && line.starts_with("DELETE") => {
                    Fault::After(Box::new(move || reached.send(()).unwrap()))
                }
                _ => Fault::Reset,
            }
        });
        let running = host.env("KUBECONFIG", &proxy.kubeconfig).start(uninstall);
        has_reached.recv_timeout(testbed::PATIENCE).unwrap();
        drop(running);
        host.run(uninstall).ok();
        for kind in [
            "v1alpha1/namespaces/openshift-cnv/clusterserviceversions",
            "v1alpha1/subscriptions",
            "v1/namespaces/openshift-cnv/operatorgroups",
        ] {
            assert_eq!(
                plane
                    .api
                    .names(&format!("/apis/operators.coreos.com/{kind}")),
                [""; 0],
                "after deletion {deletion}"
            );
        }
    }
}
