use kubehost_sdk::merge;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const GUID: &str = "05d5dbfd-2a62-4d01-b37b-71211be442f6";

fn config(fields: Value) -> InstallConfig {
    let mut input =
        json!({"clusterID": "demo", "apply": false, "platform": {"powervs": {"region": "dal"}}});
    merge(&mut input, &fields);
    InstallConfig::decode(input).unwrap()
}

fn sized(size: Value) -> Value {
    json!({"controlPlane": {"platform": {"powervs": size}}})
}

fn files(fields: Value) -> std::collections::BTreeMap<String, Value> {
    let config = config(fields);
    machines::files(&config, &config.pool().unwrap())
}

#[test]
fn the_pool_beats_the_platforms_default_field_by_field() {
    let mut fields = sized(json!({"memoryGiB": 64, "processors": 0, "procType": ""}));
    fields["platform"] = json!({
        "powervs": {"region": "mad", "defaultMachinePlatform": {"memoryGiB": 8, "processors": 2}},
    });
    let pool = config(fields).pool().unwrap();
    assert_eq!(
        (
            pool.replicas,
            pool.memory_gib,
            &*pool.system,
            &*pool.processor_type,
            pool.processors
        ),
        (3, 64, "s1022", "Shared", json!(2))
    );
}

#[test]
fn processors_keep_their_type_and_a_decimal_becomes_text() {
    for (given, written) in [
        (json!("2"), json!("2")),
        (json!(2), json!(2)),
        (json!(0.5), json!("0.5")),
        (json!("1.250"), json!("1.250")),
    ] {
        assert_eq!(
            config(sized(json!({"processors": given})))
                .pool()
                .unwrap()
                .processors,
            written
        );
    }
}

#[test]
fn merged_values_are_validated() {
    for (fields, cause) in [
        (
            sized(json!({"procType": "Dedicated"})),
            "processors must be 1 to 15",
        ),
        (sized(json!({"procType": "shared"})), "procType"),
        (sized(json!({"memoryGiB": 2000})), "4 to 942"),
        (sized(json!({"memoryGiB": 3})), "4 to 942"),
        (
            sized(json!({"memoryGiB": 1_i64 << 31, "sysType": "s1022"})),
            "memoryGiB",
        ),
        (sized(json!({"processors": "0.0"})), "0.5 to 15"),
        (sized(json!({"processors": "0.6"})), "steps of 0.25"),
        (
            sized(json!({"processors": 144, "sysType": "e980"})),
            "0.5 to 143",
        ),
        (json!({"controlPlane": {"replicas": 0}}), "replicas"),
        (
            json!({"controlPlane": {"platform": {"aws": {}}}}),
            "non-Power VS machine-pool: \"aws\"",
        ),
        (
            json!({"platform": {"powervs": {"serviceInstanceGUID": "x"}}}),
            "UUID",
        ),
        (json!({"clusterID": "a/b"}), "clusterID"),
        (json!({"clusterID": "a".repeat(28)}), "clusterID"),
    ] {
        let error = config(fields).pool().unwrap_err();
        assert!(
            error.is("InvalidInput") && error.message.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn an_unknown_system_type_only_warns() {
    assert!(
        config(sized(json!({"sysType": "e1080"})))
            .pool()
            .unwrap()
            .warning()
            .unwrap()
            .contains("e1080")
    );
    assert_eq!(
        config(json!({"controlPlane": {"platform": {}}}))
            .pool()
            .unwrap()
            .warning(),
        None
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn either_name_of_the_guid_gives_one_pair_a_machine(
        id in "[a-z][a-z0-9-]{0,20}[a-z]",
        replicas in 1..12_usize,
    ) {
        let with = |key: &str| files(json!({
            "clusterID": id,
            "controlPlane": {"replicas": replicas},
            "platform": {"powervs": {key: GUID}},
        }));
        let files = with("serviceInstanceGUID");
        prop_assert_eq!(&files, &with("serviceInstanceID"));
        prop_assert_eq!(files.len(), 2 * replicas + 2);
        let spec = &files[&format!("10_inframachine_{id}-bootstrap.yaml")]["spec"];
        prop_assert_eq!((&spec["serviceInstance"], &spec["serviceInstanceID"]), (&json!({
            "id": GUID,
        }), &json!(GUID)));
    }
}
