//! Conditions, owners and timestamps.

use std::time::Duration;

use kubehost_sdk::{
    meta::{self, Condition},
    prelude::*,
};
use proptest::prelude::*;

const READY: Condition<'_> = Condition {
    kind: "Ready",
    holds: Some(true),
    reason: "Done",
    message: "",
};
const LATER: Duration = Duration::from_secs(60);

fn ready_since_1970() -> Value {
    let mut object = json!({"metadata": {"generation": 1}});
    READY.set_at(&mut object, Duration::ZERO);
    object
}

fn transition(object: &Value) -> &Value {
    &meta::condition(object, "Ready").unwrap()["lastTransitionTime"]
}

#[test]
fn the_same_condition_is_no_change() {
    assert!(!READY.set_at(&mut ready_since_1970(), LATER));
}

#[test]
fn a_new_message_keeps_the_time_of_the_transition() {
    let mut object = ready_since_1970();
    assert!(
        Condition {
            message: "still",
            ..READY
        }
        .set_at(&mut object, LATER)
    );
    assert_eq!(transition(&object), "1970-01-01T00:00:00Z");
}

#[test]
fn a_new_status_is_a_transition() {
    let mut object = ready_since_1970();
    Condition {
        holds: None,
        ..READY
    }
    .set_at(&mut object, LATER);
    assert_eq!(transition(&object), "1970-01-01T00:01:00Z");
}

#[test]
fn an_owner_is_named_once() {
    let owner = CONFIG_MAP
        .named("a")
        .object(json!({"metadata": {"uid": "1"}}));
    let mut object = json!({});
    meta::set_owner(&mut object, &owner);
    meta::set_owner(&mut object, &owner);
    let reference = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": "1", "controller": true});
    assert_eq!(object["metadata"]["ownerReferences"], json!([reference]));
}

proptest! {
    #[test]
    fn a_timestamp_is_what_jiff_writes(seconds in 0..20_000_000_000_i64) {
        let expected = jiff::Timestamp::from_second(seconds).unwrap().to_string();
        prop_assert_eq!(meta::timestamp(Duration::from_secs(seconds.unsigned_abs())), expected);
    }
}
