//! What was written for, or by, release 1.0.0 keeps working. Its plugins come from git. The files
//! in `tests/fixtures/release-1.0.0` are what its host printed, so they never change.

use std::process::Command;

use crate::support::*;

const RELEASE: &str = "f9a4a87";
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/release-1.0.0");

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{FIXTURES}/{name}")).unwrap()
}

/// Writes a plugin as it was released, and gives its file.
fn released(host: &Shell, plugin: &str) -> String {
    let object = format!("{RELEASE}:guests/{plugin}.wasm");
    let shown = Command::new("git")
        .args(["-C", ROOT, "show", &object])
        .output();
    let shown = shown.expect("this test needs git");
    assert!(
        shown.status.success(),
        "git lacks {object}; this test needs the full history, so run `git fetch --unshallow`\n{}",
        String::from_utf8_lossy(&shown.stderr)
    );
    host.files.write(&format!("{plugin}.wasm"), shown.stdout)
}

/// A bundled plugin, the input for which its roles were printed, and a text that its run gives.
struct Use {
    plugin: &'static str,
    input: String,
    says: &'static str,
}

fn uses() -> [Use; 5] {
    let record = format!("-f {}", example("inputs/compute-instance.json"));
    let config = example("inputs/install-config.yaml");
    let machines = format!("-f {config} --set clusterID=demo --set apply=true");
    let of = |plugin, input: &str, says| Use {
        plugin,
        input: input.into(),
        says,
    };
    [
        of("servicemesh", "", "istioReady: ready"),
        of("virtualization", "", "hcoReady: ready"),
        of("hypervisor-sync", "--once", "reconciled: 1"),
        of("fulfillment", &record, "COMPUTE_INSTANCE_STATE_STARTING"),
        of("powervs-machines", &machines, "demo-master-2"),
    ]
}

/// Runs each plugin, and uninstalls the installers, with no more than the released roles.
/// `choose` gives the plugin and the policy to use.
fn run_with_released_roles(choose: impl Fn(&Shell, &str) -> [String; 2]) {
    let (_stand_ins, plane) = openshift(true);
    for group in crds::OTHERS {
        crds::install(&plane.api, group);
    }
    plane.api.apply(&node("compute", json!({})));
    let host = host_on(&plane);
    for Use {
        plugin,
        input,
        says,
    } in uses()
    {
        let roles = testbed::yaml(&fixture(&format!("{plugin}.rbac.yaml")));
        let account = plane.api.grant("default", plugin, &roles);
        let [source, policy] = choose(&host, plugin);
        let flags = format!("-n default --as {account} --policy {policy}");
        host.run(&format!("run {source} {input} {flags}"))
            .expect(0, &[says]);
        if matches!(plugin, "servicemesh" | "virtualization") {
            host.run(&format!("uninstall {plugin} --yes {flags}"))
                .expect(0, &["Remove ClusterServiceVersion"]);
        }
    }
}

#[test]
fn the_released_plugins_run_under_the_released_roles_and_policies() {
    run_with_released_roles(|host, plugin| {
        [
            released(host, plugin),
            format!("{FIXTURES}/{plugin}.policy.yaml"),
        ]
    });
}

#[test]
fn todays_plugins_need_no_more_than_the_released_roles_and_policies() {
    run_with_released_roles(|host, plugin| {
        // Without its pin the policy does not narrow a plugin that asks for more, but refuses it.
        let mut policy = testbed::yaml(&fixture(&format!("{plugin}.policy.yaml"))).remove(0);
        policy.as_object_mut().unwrap().remove("digests").unwrap();
        [
            plugin.into(),
            host.files.write("policy.json", policy.to_string()),
        ]
    });
}

#[test]
fn a_policy_that_pins_a_released_build_admits_todays_narrowed_to_what_it_allows() {
    let bench = bench();
    let record = format!("-f {}", example("inputs/compute-instance.json"));
    let mut policy = testbed::yaml(&fixture("fulfillment.policy.yaml")).remove(0);
    let run = |plugin: &str, policy: &Value| {
        let file = bench.files.write("policy.json", policy.to_string());
        bench.cmd(&format!("run {plugin} --policy {file}"))
    };
    run(&format!("fulfillment {record}"), &policy).ok();
    run("servicemesh", &policy).expect(3, &["does not list this build"]);
    policy["allow"] = json!({});
    run(&format!("fulfillment {record}"), &policy).expect(3, &["the policy does not allow it"]);
}

#[test]
fn a_released_build_stays_trusted_and_its_release_passes_to_todays_unasked() {
    let (_stand_ins, plane) = openshift(true);
    let host = host_on(&plane);
    host.run(&format!("run {}", released(&host, "servicemesh")))
        .ok();
    host.run("run servicemesh").ok();
    let digest = host.run("inspect servicemesh -o json").json()["digest"].take();
    assert_eq!(
        host.run("status servicemesh -o json").json()["plugin"]["digest"],
        digest
    );
    host.run("uninstall servicemesh --dry-run")
        .expect(0, &["will delete ClusterServiceVersion"]);
}

#[test]
fn a_recording_of_format_1_replays() {
    let host = offline();
    host.files
        .write("tests/recording.yaml", fixture("recording.yaml"));
    host.run(&format!("test --plugin {}", released(&host, "fulfillment")))
        .expect(0, &["1 passed, 0 failed"]);
}

#[test]
fn a_manifest_of_format_1_is_packed() {
    let host = offline();
    let probe = test_guest("probe");
    host.run(&format!(
        "pack {probe} --manifest {FIXTURES}/manifest.yaml --out tenant.wasm"
    ))
    .ok();
    host.run("inspect tenant.wasm -n default --set tenant=blue -o rbac")
        .expect(0, &["tenant-blue", "resourcequotas", "api-token"]);
}

#[test]
fn a_release_record_of_format_1_is_shown_and_continued() {
    let bench = bench();
    let text = std::fs::read_to_string(format!("{ROOT}/tests/fixtures/release-format-1.yaml"));
    bench
        .api
        .apply(&testbed::yaml(&text.unwrap().replace("NAMESPACE", &bench.ns))[0]);
    let status = bench.cmd("status probe -o json").json();
    assert_eq!(status["lastRun"]["result"], "succeeded");
    assert_eq!(status["output"], json!({"done": true}));
    assert_eq!(status["plugin"]["version"], "1.0.0");
    bench
        .probe(bench.applies(&["a"]), "")
        .expect(0, &["input greeting was set last time"]);
}

#[test]
fn an_audit_log_of_format_1_is_continued_in_lines_that_its_readers_know() {
    let bench = bench();
    let old = fixture("audit.jsonl");
    bench.files.write("audit.jsonl", &old);
    let plugin = released(&bench, "fulfillment");
    let record = example("inputs/compute-instance.json");
    bench
        .cmd(&format!(
            "run {plugin} --trust -f {record} --audit-log audit.jsonl"
        ))
        .ok();

    let calls_of_the_plugin = |log: &str| {
        let lines = log
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        Vec::from_iter(lines.filter(|line| line["actor"] == "plugin"))
    };
    let before = calls_of_the_plugin(&old);
    let now = calls_of_the_plugin(bench.files.read("audit.jsonl").strip_prefix(&old).unwrap());
    assert!(!before.is_empty() && now.len() == before.len(), "{now:#?}");
    for (before, now) in before.iter().zip(&now) {
        for key in [
            "formatVersion",
            "plugin",
            "digest",
            "verb",
            "dryRun",
            "outcome",
        ] {
            assert_eq!(now[key], before[key], "{key} of {now}");
        }
        assert_eq!(now["object"]["kind"], before["object"]["kind"]);
        assert!(
            now["time"].is_string() && now["durationMs"].is_number(),
            "{now}"
        );
    }
}
