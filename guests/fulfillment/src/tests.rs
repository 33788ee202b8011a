use proptest::{option, prelude::*, test_runner::RngSeed};

use super::*;

const TEMPLATE: &str = "osac.templates.ocp_virt_vm";

fn any_of(kind: &str, value: Value) -> Value {
    json!({"@type": format!("type.googleapis.com/google.protobuf.{kind}"), "value": value})
}

fn spec_of(spec: Value) -> Result<Value> {
    spec::of(&Record(json!({"id": "test-explicit-fields", "spec": spec})))
}

#[test]
fn parameters_and_the_restart_time_appear() {
    let parameters = json!({
        "cpu_cores": any_of("StringValue", json!("2")),
        "memory": any_of("StringValue", json!("4Gi")),
    });
    let spec = spec_of(json!({
        "template": TEMPLATE,
        "template_parameters": parameters,
        "restart_requested_at": "2026-01-28T14:27:00.9+01:00",
    }));
    let parameters = r#"{"cpu_cores":"2","memory":"4Gi"}"#;
    assert_eq!(
        spec.unwrap(),
        json!({
            "templateID": TEMPLATE,
            "templateParameters": parameters,
            "restartRequestedAt": "2026-01-28T13:27:00Z",
        })
    );
}

#[test]
fn every_explicit_field_appears() {
    let spec = spec_of(json!({
        "template": TEMPLATE, "cores": 4, "memory_gib": "8",
        "run_strategy": "Always", "ssh_key": "ssh-rsa AAAA...",
        "image": {"source_type": "registry", "source_ref": "quay.io/fedora/fedora:latest"},
        "boot_disk": {"size_gib": 20, "storage_class": "fast"},
        "additional_disks": [{"size_gib": 100}, {"size_gib": 50, "storage_class": "slow"}],
        "user_data_secret_ref": {"$secret": "/spec/user_data_secret_ref"},
    }));
    assert_eq!(
        spec.unwrap(),
        json!({
            "templateID": TEMPLATE, "templateParameters": "{}", "cores": 4, "memoryGiB": 8,
            "runStrategy": "Always", "sshKey": "ssh-rsa AAAA...",
            "image": {"sourceType": "registry", "sourceRef": "quay.io/fedora/fedora:latest"},
            "bootDisk": {"sizeGiB": 20, "storageClass": "fast"},
            "additionalDisks": [{"sizeGiB": 100}, {"sizeGiB": 50, "storageClass": "slow"}],
            "userDataSecretRef": {"name": "test-explicit-fields-user-data"},
        })
    );
}

#[test]
fn a_template_alone_gives_no_explicit_field_and_no_restart_time() {
    let spec = spec_of(json!({"template": TEMPLATE, "cores": null, "additional_disks": []}));
    assert_eq!(
        spec.unwrap(),
        json!({"templateID": TEMPLATE, "templateParameters": "{}"})
    );
}

#[test]
fn every_key_that_the_crd_cannot_hold_is_named() {
    let error = spec_of(json!({"subnet": "a", "instance_type": "b"})).unwrap_err();
    assert!(
        error.message.contains("spec.instance_type, spec.subnet"),
        "{error}"
    );
    assert!(
        spec_of(json!({"memory_gib": 1, "memoryGib": 2}))
            .unwrap_err()
            .message
            .contains("same field")
    );
}

#[test]
fn parameters_take_their_canonical_form() {
    for (kind, value, expected) in [
        ("StringValue", json!(""), r#""""#),
        ("StringValue", json!(r#"{"a": 1}"#), r#""{\"a\": 1}""#),
        (
            "StringValue",
            json!("<&>\u{2028}"),
            r#""\u003c\u0026\u003e\u2028""#,
        ),
        ("Int32Value", json!(42), "42"),
        ("FloatValue", json!(3.140_000_104_904_175), "3.14"),
        ("DoubleValue", json!(2.0), "2"),
        ("DoubleValue", json!(1e21), "1e+21"),
        ("BoolValue", json!(true), "true"),
        (
            "Int64Value",
            json!(9_007_199_254_740_993_i64),
            r#""9007199254740993""#,
        ),
        ("BytesValue", json!("-_8"), r#""+/8=""#),
        (
            "Timestamp",
            json!("2026-01-28T14:27:00.5+01:00"),
            r#""2026-01-28T13:27:00.500Z""#,
        ),
        ("Duration", json!("1.5s"), r#""1.500s""#),
        (
            "Value",
            json!({"b": [1.0, null], "a": {}}),
            r#"{"a":{},"b":[1,null]}"#,
        ),
    ] {
        let mixed = json!({
            "with.dots": any_of(kind, value),
            "with-dash": any_of("Int32Value", json!("1")),
        });
        assert_eq!(
            parameters::encode(&mixed).unwrap(),
            format!(r#"{{"with-dash":1,"with.dots":{expected}}}"#)
        );
    }
    for bad in [
        Value::Null,
        any_of("Nothing", json!(1)),
        any_of("Int32Value", json!(1_i64 << 40)),
    ] {
        assert!(
            parameters::encode(&json!({"p": bad}))
                .unwrap_err()
                .message
                .starts_with("failed to convert parameter 'p': ")
        );
    }
}

#[test]
fn a_record_needs_exactly_one_tenant() {
    let tenant = |metadata| {
        Record(json!({"metadata": metadata}))
            .tenant()
            .map(String::from)
            .ok()
    };
    assert_eq!(
        [
            tenant(json!({"tenants": ["a"]})),
            tenant(json!({"tenant": "a"}))
        ],
        [Some("a".into()), Some("a".into())]
    );
    assert_eq!(
        [
            tenant(json!({})),
            tenant(json!({"tenants": ["a", "b"]})),
            tenant(json!({"tenants": ["a"], "tenant": "b"}))
        ],
        [None, None, None]
    );
}

fn camel(value: &Value) -> Value {
    match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (record::camel_case(key), camel(value)))
            .collect(),
        Value::Array(items) => items.iter().map(camel).collect(),
        other => other.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn either_spelling_maps_alike_and_a_second_pass_changes_nothing(
        memory in option::of(any::<i32>()), key in option::of(".{0,8}"),
        disks in proptest::collection::vec(option::of(0..99), 0..3),
    ) {
        let disks: Value = disks.into_iter().map(|size| json!({"size_gib": size})).collect();
        let spec = json!({
            "template": TEMPLATE,
            "memory_gib": memory,
            "ssh_key": key,
            "additional_disks": disks,
        });
        prop_assert_eq!(spec_of(spec.clone()).unwrap(), spec_of(camel(&spec)).unwrap());
        let pass = |value| {
            let mut record = Record(value);
            record.set_finalizer(true);
            record.start();
            record.0
        };
        let once = pass(json!({"id": "a", "spec": spec}));
        prop_assert_eq!(pass(once.clone()), once);
    }
}
