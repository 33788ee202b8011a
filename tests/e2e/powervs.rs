//! The PowerVS plugin, and output files.

use std::os::unix::fs::symlink;

use crate::support::*;

fn config() -> String {
    std::fs::read_to_string(example("inputs/install-config.yaml")).unwrap()
}

#[test]
fn an_unedited_install_config_gives_the_exact_manifests_without_a_cluster() {
    let host = offline();
    host.files.write("in.yaml", config());
    host.run("run powervs-machines -f in.yaml --set clusterID=demo --out-dir out")
        .expect(0, &["wrote 8 files"]);
    let read =
        |name: &str| testbed::yaml(&host.files.read(&format!("out/10_{name}.yaml"))).remove(0);
    let metadata = json!({
        "labels": {"cluster.x-k8s.io/control-plane": ""},
        "name": "demo-master-2",
        "namespace": "openshift-cluster-api-guests",
    });
    let infra = json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2",
        "kind": "IBMPowerVSMachine",
        "metadata": metadata,
        "spec": {
            "imageRef": {"name": "rhcos-demo"},
            "memoryGiB": 32,
            "network": {},
            "processorType": "Shared",
            "processors": "0.5",
            "serviceInstance": {"name": "demo-iaas"},
            "serviceInstanceID": "",
            "systemType": "s922",
        },
    });
    let machine = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta1",
        "kind": "Machine",
        "metadata": metadata,
        "spec": {
            "bootstrap": {"dataSecretName": "demo-master"},
            "clusterName": "demo",
            "infrastructureRef": {
                "apiVersion": infra["apiVersion"],
                "kind": "IBMPowerVSMachine",
                "name": "demo-master-2",
            },
        },
    });
    assert_eq!(read("inframachine_demo-master-2"), infra);
    assert_eq!(read("machine_demo-master-2"), machine);
    let bootstrap = read("machine_demo-bootstrap");
    assert_eq!(
        bootstrap["metadata"]["labels"],
        json!({"cluster.x-k8s.io/control-plane": "", "install.openshift.io/bootstrap": ""})
    );
    assert_eq!(
        bootstrap["spec"]["bootstrap"]["dataSecretName"],
        "demo-bootstrap"
    );
}

#[test]
fn the_manifests_are_printed_alike_whatever_the_inputs_encoding() {
    let host = offline();
    host.files.write("in.yaml", config());
    let stream = host
        .run("run powervs-machines -f in.yaml --set clusterID=demo")
        .ok()
        .stdout;
    assert_eq!(testbed::yaml(&stream).len(), 8);
    let from_windows = format!(
        "\u{feff}---\r\n{}---\r\n\r\n",
        config().replace('\n', "\r\n")
    );
    host.files.write(
        "utf16.yaml",
        from_windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert_eq!(
        host.run("run powervs-machines -f utf16.yaml --set clusterID=demo")
            .ok()
            .stdout,
        stream
    );
    assert_eq!(
        host.start_with(
            &[
                "run",
                "powervs-machines",
                "-f",
                "-",
                "--set",
                "clusterID=demo"
            ],
            &from_windows
        )
        .finish()
        .ok()
        .stdout,
        stream
    );
}

#[test]
fn bad_input_writes_no_files() {
    let host = offline();
    host.files.write("in.yaml", config());
    let input = "-f in.yaml --set clusterID=demo --set controlPlane.replicas=0";
    host.run(&format!("run powervs-machines {input} --out-dir none"))
        .expect(2, &["replicas"]);
    assert!(!std::path::Path::new(&host.files.path("none")).exists());
}

#[test]
fn the_crds_accept_every_size_applied_or_from_the_files() {
    let bench = bench();
    bench
        .files
        .write("in.yaml", config().replace("bm90OnJlYWw=", CANARY));
    let input = "powervs-machines -f in.yaml --set clusterID=0123 --set apply=true";
    let least = bench.least_rights(input);
    let mut random = <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(1);
    for _ in 0..6 {
        let mut pick = |choices: &[&'static str]| {
            choices[rand::RngExt::random_range(&mut random, 0..choices.len())]
        };
        let size = [
            ("sysType", pick(&["s922", "e980", "s1022", "e880"])),
            ("procType", pick(&["Shared", "Capped", "Dedicated"])),
            ("processors", pick(&["1", "1.25", "15"])),
        ];
        let flags = size
            .map(|(key, value)| format!("--set controlPlane.platform.powervs.{key}={value}"))
            .join(" ");
        assert!(
            !bench
                .cmd(&format!(
                    "run {input} {flags} {least} --prune --out-dir out"
                ))
                .ok()
                .stderr
                .contains("deleted")
        );
    }
    let machines = "/apis/cluster.x-k8s.io/v1beta1/namespaces/openshift-cluster-api-guests/\
                    machines?labelSelector=cluster.x-k8s.io/control-plane";
    assert_eq!(
        bench
            .api
            .names(machines)
            .iter()
            .filter(|name| name.starts_with("0123-"))
            .count(),
        4
    );
    bench
        .program("kubectl")
        .run("apply --server-side --dry-run=server -f out")
        .expect(0, &["0123-bootstrap"]);
    assert_no_canary(
        &bench
            .api
            .get(&bench.path("configmaps/kubehost.release.0123"))
            .to_string(),
    );
    bench
        .cmd(&format!(
            "run {input} --set controlPlane.replicas=1 --prune {least}"
        ))
        .expect(0, &["deleted Machine", "master-2"]);
}

/// Runs the probe with an output folder.
fn with_out_dir(host: &Shell, calls: Value) -> Finished {
    pack(host, "probe", "probe.wasm", json!({}));
    host.run(&format!(
        "run probe.wasm --out-dir out -f {}",
        script(host, calls, true)
    ))
}

#[test]
fn an_output_path_cannot_leave_the_folder() {
    let host = offline();
    for path in [
        &host.files.path("escaped"),
        "../escaped",
        "a/../../escaped",
        "",
        "a//b",
        "a\\b",
    ] {
        with_out_dir(&host, json!([["report.file", path, "x"]]))
            .expect(1, &["not a relative path"]);
    }
    assert!(!host.files.exists("escaped"));
}

#[test]
fn output_files_come_only_with_success() {
    let host = offline();
    with_out_dir(
        &host,
        json!([["report.file", "a", "x"], ["fail", "Failed"]]),
    )
    .expect(1, &[]);
    assert!(!std::path::Path::new(&host.files.path("out")).exists());
}

#[test]
fn an_output_file_follows_no_link() {
    let host = offline();
    host.files.write("outside/kept", "old");
    host.files.write("out/other", "");
    symlink(host.files.path("outside"), host.files.path("out/link")).unwrap();
    symlink(host.files.path("outside/kept"), host.files.path("out/file")).unwrap();
    with_out_dir(&host, json!([["report.file", "link/kept", "new"]])).expect(1, &["symbolic link"]);
    with_out_dir(
        &host,
        json!([
            ["report.file", "file", "new"],
            ["report.file", "a/b/c", "deep"]
        ]),
    )
    .ok();
    assert_eq!(
        ["outside/kept", "out/file", "out/a/b/c"].map(|name| host.files.read(name)),
        ["old", "new", "deep"]
    );
}
