//! What `task!`, `controller!` and `#[derive(Input)]` write.

use kubehost_sdk::{manifest::Manifest, prelude::*, serde_json};

fn parsed(manifest: &Manifest) -> Value {
    let text = manifest.render::<4096>();
    serde_json::from_slice(&text.bytes[..text.length]).unwrap()
}

#[derive(Debug, Input, PartialEq)]
struct Settings {
    /// Whom to "greet".
    full_name: String,
    #[input(default = 2)]
    times: u32,
    tags: Option<Vec<String>>,
}

/// As a plugin for the first release had to be written.
mod in_order_with_words {
    use super::*;

    task! {
        name: "a",
        description: "b",
        default_namespace: "c",
        release_name: "d",
        field_manager: "e",
        input: Settings,
        permissions: [CONFIG_MAP.allow(&["get", "apply"]).here(), Rule::secrets(&["use"])],
        include: [[Rule::any_kind(&["list"])]],
        run: |settings: Settings| Ok(settings.times),
        uninstall: |_| Ok(()),
    }

    pub const MANIFEST: Manifest = KubehostPlugin::MANIFEST;
}

mod reversed_with_types {
    use super::*;

    task! {
        uninstall: |_| Ok(()),
        run: |settings: Settings| Ok(settings.times),
        include: [[Rule::permit_any_kind(&[Verb::List])]],
        permissions: [
            CONFIG_MAP.permit(&[Verb::Get, Verb::Apply]).here(),
            Rule::permit_secrets(&[SecretVerb::Use]),
        ],
        input: Settings,
        field_manager: "e",
        release_name: "d",
        default_namespace: "c",
        description: "b",
        name: "a"
    }

    pub const MANIFEST: Manifest = KubehostPlugin::MANIFEST;
}

mod a_controller {
    use kubehost_sdk::controller::{Next, Watches};

    use super::*;

    controller! {
        reconcile: |(), key: Ref| Err::<Next, _>(Reason::Conflict.error(key.to_string())),
        watches: |()| Ok(Watches::of(CONFIG_MAP.all())),
        permissions: [],
        input: (),
        name: "a",
    }
}

#[test]
fn a_manifest_is_the_same_however_it_is_spelled() {
    assert_eq!(
        parsed(&reversed_with_types::MANIFEST),
        parsed(&in_order_with_words::MANIFEST)
    );
}

#[test]
fn every_key_reaches_the_manifest() {
    let mut manifest = parsed(&in_order_with_words::MANIFEST);
    manifest.as_object_mut().unwrap().remove("input");
    let config_maps = json!({
        "verbs": ["get", "apply"],
        "kind": "ConfigMap",
        "plural": "configmaps",
        "namespaces": ["${namespace}"],
    });
    let expected = json!({
        "formatVersion": 1,
        "name": "a",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "b",
        "defaultNamespace": "c",
        "releaseName": "d",
        "permissions": {
            "kube": [config_maps, {"verbs": ["list"], "group": "*", "kind": "*"}],
            "secret": [{"verbs": ["use"]}],
            "fieldManagers": ["e"],
        },
    });
    assert_eq!(manifest, expected);
}

#[test]
fn a_derived_input_has_its_schema() {
    let expected = json!({
        "type": "object",
        "properties": {
            "fullName": {"type": "string", "description": "Whom to \"greet\"."},
            "times": {"type": "integer", "minimum": 0, "default": 2},
            "tags": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["fullName"],
        "additionalProperties": false,
    });
    assert_eq!(parsed(&in_order_with_words::MANIFEST)["input"], expected);
}

#[test]
fn a_bad_field_is_invalid_input_by_its_name() {
    let error = Settings::decode(json!({"fullName": "a", "times": -1})).unwrap_err();
    assert!(
        error.has(Reason::InvalidInput) && error.message.starts_with("times: "),
        "{error}"
    );
}

#[test]
fn a_typed_reason_crosses_to_the_host_as_its_text() {
    use kubehost_sdk::edge::Reconciler;

    let key = json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "n", "name": "a"});
    let error = a_controller::KubehostPlugin::reconcile("{}".into(), key.to_string()).unwrap_err();
    assert_eq!(
        [error.reason, error.message],
        ["Conflict", "ConfigMap \"n/a\""]
    );
}
