//! The fulfillment plugin.

use crate::support::*;

const RUN: &str = "run fulfillment -f record.json -o json";

pub fn write_record(bench: &Bench, changes: Value) {
    let mut record: Value =
        serde_json::from_slice(&std::fs::read(example("inputs/compute-instance.json")).unwrap())
            .unwrap();
    record["spec"]["user_data"] = CANARY.into();
    json_patch::merge(&mut record, &changes);
    bench.files.write("record.json", record.to_string());
}

pub fn instances(bench: &Bench) -> Vec<Value> {
    bench.api.list(&format!(
        "/apis/osac.openshift.io/v1alpha1/namespaces/{}/computeinstances",
        bench.ns
    ))
}

/// Runs with all logs on, and checks that none holds the user data.
fn run(bench: &Bench, flags: &str) -> Finished {
    let finished = bench.cmd(&format!(
        "{RUN} -vv --audit-log audit --record case.yaml {flags}"
    ));
    assert_no_canary(&format!("{finished:?}"));
    for file in ["audit", "case.yaml"] {
        // A run that is refused early writes neither.
        if finished.code == 0 || bench.files.exists(file) {
            assert_no_canary(&bench.files.read(file));
        }
    }
    finished
}

#[test]
fn a_record_is_created_updated_and_deleted_with_its_own_output_as_input() {
    let bench = bench();
    write_record(
        &bench,
        json!({"@type": "kept", "status": {"hub": "h"}, "spec": {"ssh_public_key": "k"}}),
    );
    let least = bench.least_rights("fulfillment -f record.json");
    let bytes = [CANARY.as_bytes(), b"\r\n\xff\0"].concat();
    bench.files.write("data", &bytes);
    let mut record = run(&bench, &format!("--secret spec.user_data=@data {least}")).json();
    assert_eq!(
        (
            &record["@type"],
            &record["status"]["hub"],
            &record["metadata"]["finalizers"]
        ),
        (
            &json!("kept"),
            &json!("h"),
            &json!(["fulfillment-controller"])
        )
    );
    assert_eq!(
        (&record["spec"]["user_data"], &record["status"]["state"]),
        (
            &json!({"$secret": "/spec/user_data"}),
            &json!("COMPUTE_INSTANCE_STATE_STARTING")
        )
    );
    assert_eq!(record["status"]["conditions"].as_array().unwrap().len(), 6);

    let (instance, secret_path) = (
        instances(&bench).remove(0),
        bench.path("secrets/web-1-user-data"),
    );
    let (secret, metadata) = (bench.api.get(&secret_path), &instance["metadata"]);
    assert_eq!(
        base64::Engine::decode(
            &base64::engine::general_purpose::STANDARD,
            secret["data"]["userdata"].as_str().unwrap()
        )
        .unwrap(),
        bytes
    );
    let owner = json!({"apiVersion": instance["apiVersion"], "kind": "ComputeInstance", "name": metadata["name"], "uid": metadata["uid"]});
    assert_eq!(
        (
            &secret["metadata"]["ownerReferences"],
            &secret["metadata"]["labels"]
        ),
        (&json!([owner]), &metadata["labels"])
    );
    assert_eq!(
        metadata["annotations"],
        json!({"osac.openshift.io/tenant": "blue"})
    );

    run(&bench, "").expect(0, &["left as it was"]);
    let mut again = |changes: Value| {
        json_patch::merge(&mut record, &changes);
        bench.files.write("record.json", record.to_string());
        run(&bench, &format!("--prune {least}")).json()
    };
    let unchanged = again(json!({}));
    assert_eq!(
        (
            unchanged.to_string(),
            instances(&bench),
            bench.api.get(&secret_path)
        ),
        (
            bench.files.read("record.json"),
            vec![instance.clone()],
            secret
        )
    );
    again(json!({"spec": {"run_strategy": "Halted", "ssh_public_key": null}}));
    let spec = instances(&bench)[0]["spec"].take();
    assert!(spec["runStrategy"] == "Halted" && spec.get("sshKey").is_none());

    bench.api.patch(
        &path_of(&instance),
        json!({"metadata": {"finalizers": ["test.dev/hold"]}}),
    );
    let deletions = || {
        bench
            .files
            .read("audit")
            .lines()
            .filter(|line| line.contains("ComputeInstance") && line.contains(r#""verb":"delete""#))
            .count()
    };
    for _ in 0..2 {
        assert_eq!(
            again(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}))["metadata"]["finalizers"],
            json!(["fulfillment-controller"])
        );
        assert_eq!(deletions(), 1);
    }
    bench.api.patch(
        &path_of(&instance),
        json!({"metadata": {"finalizers": null}}),
    );
    assert_eq!(
        again(json!({"status": {"hub": null}}))["metadata"]["finalizers"],
        json!([])
    );
    eventually("the Secret is collected", || {
        bench.api.get(&secret_path).is_null()
    });
    assert!(
        bench.config_maps().is_empty(),
        "a run that applies nothing leaves no release"
    );
}

#[test]
fn failures_are_told_in_the_records_own_names_and_leak_nothing() {
    let bench = bench();
    for (changes, text) in [
        (
            json!({"spec": {"boot_disk": null, "memory_gib": null}}),
            "spec.boot_disk is required\n  spec.memory_gib is required",
        ),
        (json!({"spec": {"subnet": "a"}}), "cannot hold spec.subnet"),
        (json!({"spec": {"user_data": [CANARY]}}), "must be a string"),
        (
            json!({"spec": {"user_data": {"$secret": ""}}}),
            "give the user data again",
        ),
        (json!({"metadata": {"tenants": []}}), "exactly one tenant"),
        (json!({"id": ""}), "id"),
    ] {
        write_record(&bench, changes);
        run(&bench, "").expect(2, &[text]);
    }
    assert!(instances(&bench).is_empty());
    write_record(&bench, json!({}));
    let foreign = bench.api.apply(&bench.secret("web-1-user-data", CANARY));
    run(&bench, "").expect(1, &["does not belong to ComputeInstance"]);
    bench.api.delete(&path_of(&foreign));
    let (_server, client_config) = testbed::proxy::webhook(|secret| Some(secret.to_string()));
    let webhook = bench
        .api
        .apply(&register_webhook(&bench, &client_config, "secrets"));
    eventually("the webhook is in force", || {
        bench
            .api
            .request(
                "POST",
                &bench.path("secrets?dryRun=All"),
                "application/json",
                &bench.secret("x", ""),
            )
            .0
            == 400
    });
    run(&bench, "").expect(1, &["cannot create Secret", "withheld"]);
    bench.api.delete(&path_of(&webhook));

    let before = instances(&bench);
    write_record(
        &bench,
        json!({"spec": {"memory_gib": null, "memoryGib": "16", "user_data": null}}),
    );
    run(&bench, "").expect(2, &["spec.memoryGib cannot be changed"]);
    assert_eq!(instances(&bench), before);
    write_record(
        &bench,
        json!({"metadata": {"deletion_timestamp": "2026-01-01T00:00:00Z"}}),
    );
    let proxy = Proxy::start(&SHARED, |line| {
        if line.contains("computeinstances") {
            Fault::Refuse(400)
        } else {
            Fault::None
        }
    });
    assert_eq!(
        run(&bench.through(&proxy), "")
            .expect(1, &["cannot list ComputeInstance"])
            .stdout,
        "",
        "a failed lookup keeps the finalizer"
    );
}

#[test]
fn eight_runs_at_once_leave_one_instance_whatever_their_names() {
    let bench = bench();
    write_record(&bench, json!({}));
    let runs: Vec<_> = (0..8)
        .map(|index| bench.start(&format!("{RUN} -n {} --name run-{}", bench.ns, index / 2)))
        .collect();
    runs.into_iter()
        .for_each(|running| drop(running.finish().ok()));
    assert_eq!(instances(&bench).len(), 1);
}

#[test]
fn a_create_whose_reply_is_lost_is_not_repeated() {
    let bench = bench();
    let proxy = Proxy::start(&SHARED, |line| {
        if line.starts_with("POST") {
            Fault::LoseReply
        } else {
            Fault::None
        }
    });
    write_record(&bench, json!({}));
    run(&bench.through(&proxy), "").ok();
    assert_eq!(
        (
            instances(&bench).len(),
            proxy
                .requests()
                .iter()
                .filter(|line| line.starts_with("POST"))
                .count()
        ),
        (1, 2)
    );
}

#[test]
fn the_crd_accepts_every_valid_record() {
    let (bench, mut random) = (
        bench(),
        <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(1),
    );
    for index in 0..8 {
        let mut number = |most: usize| rand::RngExt::random_range(&mut random, 1..=most);
        let disks = vec![
            json!({"sizeGib": number(999).to_string(), "storage_class": "slow"});
            number(3) - 1
        ];
        let (key, time) = (
            [json!(null), json!(""), json!("k")][number(3) - 1].clone(),
            format!("2026-01-28T13:27:00.{}+02:00", number(999)),
        );
        let spec = json!({"cores": number(128), "additionalDisks": disks, "ssh_key": key, "restartRequestedAt": time, "user_data": null});
        write_record(&bench, json!({"id": format!("vm-{index}"), "spec": spec}));
        run(&bench, "").ok();
    }
    assert_eq!(
        (
            instances(&bench).len(),
            bench.api.list(&bench.path("secrets")).len()
        ),
        (8, 0)
    );
}
