//! Secret values that are made of others.

use super::*;

fn with_secrets(verbs: &[&str]) -> Bench {
    let bench = bench();
    bench.permit_day_two(json!({"secret": [{"verbs": verbs}]}));
    bench
}

fn url_beside_its_password() -> Value {
    json!([
        ["generate"],
        ["join", [0], {"encoding": "url"}],
        ["join", ["db://app:", 1, "@db"]],
        ["apply", "s", {"key": 0, "url": 2}],
    ])
}

#[test]
fn a_url_is_made_of_the_password_that_is_kept() {
    let bench = with_secrets(&["apply"]);
    bench.api.apply(&bench.secret("s", "a/b c"));
    bench.day_two(url_beside_its_password(), "").ok();
    assert_eq!(stored(&bench, "s", "url"), "db://app:a%2Fb%20c@db");
}

#[test]
fn a_joined_value_is_in_no_output_log_or_recording() {
    let bench = with_secrets(&["apply"]);
    bench.api.apply(&bench.secret("s", CANARY));
    let flags = "-v --audit-log audit.jsonl --record case.yaml";
    for flags in [&format!("{flags} --dry-run"), flags] {
        let run = bench.day_two(url_beside_its_password(), flags).ok();
        let files = bench.files.read("audit.jsonl") + &bench.files.read("case.yaml");
        assert_no_canary(&(run.stdout + &run.stderr + &files));
    }
}

#[test]
fn a_kept_password_does_not_leave_its_secret_without_use() {
    let calls = json!([["generate"], ["apply", "s", {"key": 0}], ["join", ["x", 0]], ["apply", "t", {"key": 2}]]);
    let bench = with_secrets(&["apply"]);
    bench.api.apply(&bench.secret("s", "old"));
    bench.day_two(calls.clone(), "").expect(1, &["needs `use`"]);
    bench.permit_day_two(json!({"secret": [{"verbs": ["apply", "use"]}]}));
    bench.day_two(calls, "").ok();
    assert_eq!(stored(&bench, "t", "key"), "xold");
}

#[test]
fn a_password_that_is_not_stored_cannot_be_joined() {
    let calls = json!([["generate"], ["join", [0]], ["apply", "s", {"key": 1}]]);
    with_secrets(&["apply"])
        .day_two(calls, "")
        .expect(1, &["must be stored before"]);
}

#[test]
fn an_htpasswd_line_stays_the_same() {
    let bench = with_secrets(&["apply"]);
    let calls = json!([["generate"], ["join", ["admin", 0], {"encoding": "htpasswd"}], ["apply", "s", {"key": 0, "auth": 1}]]);
    let [first, second] = [(); 2].map(|()| {
        bench.day_two(calls.clone(), "").ok();
        stored(&bench, "s", "auth")
    });
    assert_eq!(first, second);
    assert!(
        bcrypt::verify(
            stored(&bench, "s", "key"),
            first.strip_prefix("admin:").unwrap()
        )
        .unwrap()
    );
}

#[test]
fn a_joined_value_is_revealed_only_if_every_part_may_be() {
    let bench = bench();
    bench.permit_day_two(
        json!({"secret": [{"verbs": ["use"]}, {"verbs": ["reveal"], "names": ["open"]}]}),
    );
    for name in ["open", "closed"] {
        bench.api.apply(&bench.secret(name, "abc"));
    }
    let calls = |second| {
        json!([
            ["from-key", "open", "key"],
            ["from-key", second, "key"],
            ["join", [0, 1], {"encoding": "base64"}],
            ["reveal-length", 2],
        ])
    };
    assert_eq!(bench.day_two(calls("open"), "").json()[3], 8);
    bench
        .day_two(calls("closed"), "")
        .expect(3, &["may not reveal Secret", "closed"]);
}

#[test]
fn a_value_that_doubles_and_doubles_is_refused() {
    let mut calls = vec![json!(["join", ["x"]])];
    calls.extend((0..40).map(|last| json!(["join", [last, last]])));
    with_secrets(&["apply"])
        .day_two(json!(calls), "")
        .expect(1, &["256 pieces"]);
}

/// A CA in the Secret `ca`, a certificate of it in `tls`, and then a reveal of one handle.
fn chain(names: Value, revealed: u32) -> Value {
    json!([
        ["private-key"],
        ["certificate", 0, null, {"commonName": "ca", "isCa": true}],
        ["apply", "ca", {"tls.key": 0, "tls.crt": 1}],
        ["private-key", {"algorithm": "ed25519"}],
        ["certificate", 3, [1, 0], {"commonName": "web", "names": names}],
        ["apply", "tls", {"tls.key": 3, "tls.crt": 4, "ca.crt": 1}],
        ["reveal", revealed],
    ])
}

#[test]
fn a_tls_client_accepts_the_certificate() {
    use rustls::{
        RootCertStore,
        client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    };
    use rustls_pki_types::{CertificateDer, UnixTime, pem::PemObject};

    let bench = with_secrets(&["apply", "sign"]);
    bench.day_two(chain(json!(["web.test"]), 4), "").ok();
    let der = |key| CertificateDer::from_pem_slice(stored(&bench, "tls", key).as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(der("ca.crt")).unwrap();
    #[allow(deprecated, reason = "ring is the one crypto library")]
    let provider = rustls::crypto::ring::default_provider().into();
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
        .build()
        .unwrap();
    let name = "web.test".try_into().unwrap();
    verifier
        .verify_server_cert(&der("tls.crt"), &[], &name, &[], UnixTime::now())
        .unwrap();
}

#[test]
fn a_second_run_keeps_the_certificate_and_reads_the_kept_one() {
    let bench = with_secrets(&["apply", "sign"]);
    let [first, second] = [(); 2].map(|()| bench.day_two(chain(json!(["a.test"]), 4), "").json());
    assert_eq!(first[6], second[6]);
    assert_eq!(second[6], stored(&bench, "tls", "tls.crt"));
}

#[test]
fn a_new_name_gives_a_new_certificate_for_the_kept_key() {
    let bench = with_secrets(&["apply", "sign"]);
    let [first, second] = ["a.test", "b.test"].map(|name| {
        bench.day_two(chain(json!([name]), 4), "").ok();
        ["tls.key", "tls.crt"].map(|key| stored(&bench, "tls", key))
    });
    assert_eq!(first[0], second[0]);
    assert_ne!(first[1], second[1]);
}

#[test]
fn a_private_key_cannot_be_read() {
    with_secrets(&["*"])
        .day_two(chain(json!([]), 3), "")
        .expect(1, &["cannot be revealed"]);
}

#[test]
fn signing_needs_its_own_grant_and_is_audited() {
    let bench = with_secrets(&["apply", "use"]);
    bench
        .day_two(chain(json!([]), 4), "--audit-log audit.jsonl")
        .expect(3, &["verbs: [sign]"]);
    assert_eq!(audited(&bench).last().unwrap(), "sign denied");
}

#[test]
fn a_recording_with_a_certificate_replays() {
    let bench = with_secrets(&["apply", "sign"]);
    bench
        .day_two(chain(json!([]), 4), "--record cases/a.yaml")
        .ok();
    assert!(!bench.files.read("cases/a.yaml").contains("PRIVATE"));
    bench
        .run("test cases --plugin day-two.wasm")
        .expect(0, &["1 passed"]);
}
