//! Building objects, and merge patches.

use kubehost_sdk::{merge, prelude::*};

#[test]
fn an_object_leaves_out_what_is_null() {
    let object = CONFIG_MAP
        .named("a")
        .object(json!({"data": {"k": "v", "unset": null}}));
    let expected = json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "a"},
        "data": {"k": "v"},
    });
    assert_eq!(object, expected);
}

#[test]
fn an_object_names_itself() {
    let target = CONFIG_MAP.named("a").within("shop");
    assert_eq!(Ref::from(&target.object(json!({}))), target);
}

#[test]
fn a_difference_is_the_least_patch_that_leads_there() {
    let mut old = json!({"same": 1, "gone": 2, "list": [1, 2], "inner": {"same": 1, "n": 1}});
    let new = json!({"same": 1, "list": [1], "inner": {"same": 1, "n": 2}});
    let patch = kube::difference(&old, &new).unwrap();
    assert_eq!(patch, json!({"gone": null, "list": [1], "inner": {"n": 2}}));
    merge(&mut old, &patch);
    assert_eq!(kube::difference(&old, &new), None);
}
