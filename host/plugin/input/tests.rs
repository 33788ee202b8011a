//! How input is merged, set and validated.

use proptest::prelude::*;
use secrecy::ExposeSecret;

use super::*;

fn prepare(input: Input) -> Result<Prepared> {
    let schema = json!({"type": "object", "additionalProperties": false, "properties": {
        "channel": {"type": "string"},
        "size": {"type": "integer", "default": 3},
        "tags": {"type": "array", "items": {"type": "string"}},
        "free": {"type": "object"},
        "open": {"type": "object", "properties": {"known": {"type": "boolean"}}},
        "token": {"type": "string", "x-kubehost-secret": true},
    }});
    input.prepare(Schema(&schema))
}

#[test]
fn set_follows_the_schemas_type() {
    let sets = [
        "channel=4.10",
        "size=7",
        "tags=1,true",
        "tags[2]=x=y",
        r"free.a\.b=4.10",
        "free.n=2",
        "free.o={k: v}",
    ];
    let prepared = prepare(sets.into_iter().fold(Input::new(), Input::set)).unwrap();
    let free = json!({"a.b": "4.10", "n": 2, "o": {"k": "v"}});
    assert_eq!(
        prepared.full,
        json!({"channel": "4.10", "size": 7, "tags": ["1", "true", "x=y"], "free": free})
    );
}

#[test]
fn later_parts_win_and_only_declared_fields_are_recorded() {
    let first = json!({"channel": "a", "open": {"known": true, "other": 1}, "size": 1});
    let prepared = prepare(
        Input::new()
            .value(first)
            .value(json!({"channel": "b", "size": null})),
    )
    .unwrap();
    assert_eq!(
        prepared.full,
        json!({"channel": "b", "open": {"known": true, "other": 1}, "size": 3})
    );
    assert_eq!(
        prepared.given,
        json!({"channel": "b", "open": {"known": true}})
    );
}

#[test]
fn defaults_inside_defaults_cannot_exhaust_memory() {
    let nest =
        |inner, _| json!({"properties": {"a": {"default": vec![json!({}); 100], "items": inner}}});
    let fill = |levels| Input::new().merge(Schema(&(0..levels).fold(json!({}), nest)));
    assert_eq!(fill(2).unwrap().full["a"][99]["a"][99], json!({}));
    assert!(
        fill(5)
            .err()
            .unwrap()
            .message()
            .contains("defaults make the input too large")
    );
}

#[test]
fn a_secret_becomes_a_marker_however_it_is_given() {
    let given = [
        Input::new().set("token=12"),
        Input::new().secret("token", b"12".into()),
        Input::new().file("token", b"12".into()),
    ];
    for input in given {
        let prepared = prepare(input).unwrap();
        assert_eq!(prepared.full["token"], json!({"$secret": "/token"}));
        assert_eq!(
            prepared.secrets["/token"].as_ref().unwrap().expose_secret(),
            b"12"
        );
    }
    let unchanged = prepare(Input::new().value(json!({"token": {"$secret": "/token"}}))).unwrap();
    assert!(unchanged.secrets["/token"].is_none());
    assert!(prepare(Input::new().secret("channel", b"12".into())).is_err());
}

#[test]
fn errors_name_the_field_and_never_the_value() {
    for (set, expected) in [
        (
            "chanel=CANARY",
            r#"unknown input "chanel"; did you mean "channel"?"#,
        ),
        (
            "size=CANARY",
            "input size must be of type integer, not string",
        ),
        ("token.x=CANARY", "input token must be a string"),
        (
            "tags[3]=CANARY",
            "cannot set tags.3: that would leave a gap in the list",
        ),
    ] {
        assert_eq!(
            prepare(Input::new().set(set)).err().unwrap().to_string(),
            expected
        );
    }
}

/// Bytes that are random, or a valid document with a few of them changed.
fn mangled(valid: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let edits = proptest::collection::vec((0..valid.len(), any::<u8>()), 1..4).prop_map(|edits| {
        let mut bytes = valid.as_bytes().to_vec();
        for (index, byte) in edits {
            bytes[index] = byte;
        }
        bytes
    });
    prop_oneof![proptest::collection::vec(any::<u8>(), 0..64), edits]
}

fn is_usage_error_or_ok<T>(result: Result<T>) -> bool {
    result.err().is_none_or(|error| {
        error.kind() == crate::base::error::ErrorKind::Usage && !error.message().is_empty()
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn random_assignments_are_read_or_refused(
        text in r"[a-z.\[\]\\0-9é]{0,12}=?[ -~]{0,12}",
        bytes in mangled("free.a[0].b={c: [1]}"),
    ) {
        prop_assert!(is_usage_error_or_ok(prepare(Input::new().set(text))));
        let assignment = String::from_utf8_lossy(&bytes);
        prop_assert!(is_usage_error_or_ok(prepare(Input::new().set(assignment))));
    }

    #[test]
    fn random_policies_are_read_or_refused(bytes in mangled(
        "formatVersion: 1\n\
         allow: {kube: [{verbs: [get], kind: Pod, names: ['${input.a:-b}-*']}]}\n\
         limits: {memory: 1Mi}"
    )) {
        prop_assert!(is_usage_error_or_ok(crate::plugin::permissions::Policy::parse(&bytes)));
    }

    #[test]
    fn random_manifests_are_read_or_refused(bytes in mangled(
        "formatVersion: 1\nname: a\nversion: v\nreleaseName: ${input.a}\n\
         input: {properties: {a: {items: {}}}}"
    )) {
        prop_assert!(is_usage_error_or_ok(crate::plugin::Manifest::parse(&bytes)));
        let component = [b"\0asm\x0d\0\x01\0", &bytes[..]].concat();
        prop_assert!(is_usage_error_or_ok(crate::plugin::Plugin::from_bytes(component)));
    }
}
