//! The fulfillment plugin.

use std::time::Duration;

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

/// Runs with the least rights, and makes the output the next input.
fn sync(bench: &Bench, changes: Value) -> Value {
    let mut record = serde_json::from_str(&bench.files.read("record.json")).unwrap();
    json_patch::merge(&mut record, &changes);
    bench.files.write("record.json", record.to_string());
    let least = bench.least_rights("fulfillment -f record.json");
    let output = run(bench, &format!("--prune {least}")).json();
    bench.files.write("record.json", output.to_string());
    output
}

fn with_instance() -> Bench {
    let bench = bench();
    write_record(&bench, json!({"spec": {"ssh_public_key": "k"}}));
    sync(&bench, json!({}));
    bench
}

fn user_data(bench: &Bench) -> Value {
    bench.api.get(&bench.path("secrets/web-1-user-data"))
}

#[test]
fn a_new_record_comes_back_started() {
    let bench = bench();
    write_record(&bench, json!({"@type": "kept", "status": {"hub": "h"}}));
    let record = sync(&bench, json!({}));
    assert_eq!(record["@type"], "kept");
    assert_eq!(
        record["metadata"]["finalizers"],
        json!(["fulfillment-controller"])
    );
    assert_eq!(
        record["spec"]["user_data"],
        json!({"$secret": "/spec/user_data"})
    );
    assert_eq!(record["status"]["hub"], "h");
    assert_eq!(record["status"]["state"], "COMPUTE_INSTANCE_STATE_STARTING");
    assert_eq!(record["status"]["conditions"].as_array().unwrap().len(), 6);
}

#[test]
fn a_new_record_gets_an_instance_that_owns_its_user_data() {
    let bench = with_instance();
    let instance = instances(&bench).remove(0);
    let secret = user_data(&bench);
    assert_eq!(
        instance["metadata"]["annotations"],
        json!({"osac.openshift.io/tenant": "blue"})
    );
    assert_eq!(
        secret["metadata"]["ownerReferences"],
        json!([owner_reference(&instance)])
    );
    assert_eq!(secret["metadata"]["labels"], instance["metadata"]["labels"]);
}

#[test]
fn user_data_is_stored_byte_for_byte() {
    let bench = bench();
    write_record(&bench, json!({}));
    let bytes = [CANARY.as_bytes(), b"\r\n\xff\0"].concat();
    bench.files.write("data", &bytes);
    run(&bench, "--secret spec.user_data=@data").ok();
    let encoded = base64::Engine::encode(&base64::engine::general_purpose::STANDARD, bytes);
    assert_eq!(user_data(&bench)["data"]["userdata"], encoded);
}

#[test]
fn user_data_is_written_only_once() {
    let bench = with_instance();
    let before = user_data(&bench);
    write_record(&bench, json!({"spec": {"user_data": "other text"}}));
    run(&bench, "").expect(0, &["left as it was"]);
    assert_eq!(user_data(&bench), before);
}

#[test]
fn a_run_on_its_own_output_changes_nothing() {
    let bench = with_instance();
    let state = || {
        json!([
            bench.files.read("record.json"),
            instances(&bench),
            user_data(&bench)
        ])
    };
    let before = state();
    sync(&bench, json!({}));
    assert_eq!(state(), before);
}

#[test]
fn the_spec_is_made_equal_to_the_records() {
    let bench = with_instance();
    sync(
        &bench,
        json!({"spec": {"run_strategy": "Halted", "ssh_public_key": null}}),
    );
    let spec = instances(&bench)[0]["spec"].take();
    assert!(
        spec["runStrategy"] == "Halted" && spec.get("sshKey").is_none(),
        "{spec}"
    );
}

#[test]
fn a_deleted_record_keeps_its_finalizer_until_the_instance_is_gone() {
    let bench = with_instance();
    let path = path_of(&instances(&bench)[0]);
    bench.api.patch(
        &path,
        json!({"metadata": {"finalizers": ["test.dev/hold"]}}),
    );
    let is_deletion =
        |line: &&str| line.contains("ComputeInstance") && line.contains(r#""verb":"delete""#);
    for _ in 0..2 {
        let record = sync(
            &bench,
            json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        );
        assert_eq!(
            record["metadata"]["finalizers"],
            json!(["fulfillment-controller"])
        );
        assert_eq!(
            bench
                .files
                .read("audit")
                .lines()
                .filter(is_deletion)
                .count(),
            1
        );
    }
    bench
        .api
        .patch(&path, json!({"metadata": {"finalizers": null}}));
    assert_eq!(sync(&bench, json!({}))["metadata"]["finalizers"], json!([]));
    eventually("the Secret is collected", || user_data(&bench).is_null());
}

#[test]
fn a_run_that_applies_nothing_leaves_no_release() {
    assert_eq!(with_instance().config_maps(), [""; 0]);
}

#[test]
fn a_bad_record_is_refused_in_its_own_names() {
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
}

#[test]
fn a_secret_of_someone_else_is_not_taken_for_the_user_data() {
    let bench = bench();
    write_record(&bench, json!({}));
    bench.api.apply(&bench.secret("web-1-user-data", CANARY));
    run(&bench, "").expect(1, &["does not belong to ComputeInstance"]);
}

#[test]
fn a_webhooks_words_about_the_secret_are_withheld() {
    let bench = bench();
    write_record(&bench, json!({}));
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
}

#[test]
fn a_change_to_an_immutable_field_recreates_nothing() {
    let bench = with_instance();
    let before = instances(&bench);
    write_record(
        &bench,
        json!({"spec": {"memory_gib": null, "memoryGib": "16", "user_data": null}}),
    );
    run(&bench, "").expect(2, &["spec.memoryGib cannot be changed"]);
    assert_eq!(instances(&bench), before);
}

#[test]
fn a_failed_lookup_keeps_the_finalizer() {
    let bench = bench();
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
    for running in runs {
        running.finish().ok();
    }
    assert_eq!(instances(&bench).len(), 1);
}

#[test]
fn a_create_whose_reply_is_lost_is_not_repeated() {
    let bench = bench();
    let is_create = |line: &str| line.starts_with("POST") && !line.contains("/selfsubject");
    let proxy = Proxy::start(&SHARED, move |line| {
        if is_create(line) {
            Fault::LoseReply
        } else {
            Fault::None
        }
    });
    write_record(&bench, json!({}));
    run(&bench.through(&proxy), "").ok();
    let mut creates = proxy.requests();
    creates.retain(|line| is_create(line));
    assert_eq!((instances(&bench).len(), creates.len()), (1, 2));
}

#[test]
fn the_crd_accepts_every_valid_record() {
    let bench = bench();
    let mut random = <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(1);
    for index in 0..8 {
        let mut number = |most: usize| rand::RngExt::random_range(&mut random, 1..=most);
        let disks = vec![
            json!({"sizeGib": number(999).to_string(), "storage_class": "slow"});
            number(3) - 1
        ];
        let key = [json!(null), json!(""), json!("k")][number(3) - 1].clone();
        let time = format!("2026-01-28T13:27:00.{}+02:00", number(999));
        let spec = json!({
            "cores": number(128),
            "additionalDisks": disks,
            "ssh_key": key,
            "restartRequestedAt": time,
            "user_data": null,
        });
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

/// Holds the first create back for this long, and lets all else pass.
fn delaying_the_first_create(delay: Duration) -> Proxy {
    let mut fault = Some(Fault::Delay(delay));
    Proxy::start(&SHARED, move |line| {
        let is_create = line.starts_with("POST") && line.contains("computeinstances");
        fault.take_if(|_| is_create).unwrap_or(Fault::None)
    })
}

#[test]
fn a_create_that_lands_late_leaves_one_instance() {
    let bench = bench();
    let proxy = delaying_the_first_create(Duration::from_secs(8));
    write_record(&bench, json!({}));
    run(&bench.through(&proxy), "--request-timeout 2s").ok();
    let create = format!(
        "user create /apis/osac.openshift.io/v1alpha1/namespaces/{}/",
        bench.ns
    );
    eventually("the late create has landed", || {
        SHARED
            .audit()
            .iter()
            .filter(|line| line.starts_with(&create))
            .count()
            >= 2
    });
    assert_eq!(instances(&bench).len(), 1);
}

#[test]
fn an_instance_whose_name_is_another_ids_gets_the_next_name() {
    let bench = bench();
    write_record(&bench, json!({"spec": {"user_data": null}}));
    run(&bench, "").ok();
    let labels = json!({"osac.openshift.io/computeinstance-uuid": "another"});
    let path = path_of(&instances(&bench)[0]);
    let theirs = bench
        .api
        .patch(&path, json!({"metadata": {"labels": labels}}));
    run(&bench, "").ok();
    assert_eq!(instances(&bench).len(), 2);
    assert_eq!(bench.api.get(&path), theirs);
}
