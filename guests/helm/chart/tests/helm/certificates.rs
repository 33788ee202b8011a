//! Generated keys and certificates, as an independent verifier and Helm see them.

use rustls_pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject};
use webpki::{EndEntityCert, KeyUsage};

use crate::support::Case;

const NAMES: &str = r#"(list "10.0.0.1" "::1") (list "web.shop.svc" "*.example.test")"#;

/// The snippet prints a CA's certificate, then one that it signed.
#[track_caller]
fn verify(printed: &str, name: &str) -> Result<(), webpki::Error> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(printed.as_bytes())
        .map(Result::unwrap)
        .collect();
    let anchors = [webpki::anchor_from_trusted_cert(&chain[0])?];
    let leaf = EndEntityCert::try_from(&chain[1])?;
    for usage in [KeyUsage::server_auth(), KeyUsage::client_auth()] {
        leaf.verify_for_usage(
            webpki::ALL_VERIFICATION_ALGS,
            &anchors,
            &[],
            UnixTime::now(),
            usage,
            None,
            None,
        )?;
    }
    leaf.verify_is_valid_for_subject_name(&ServerName::try_from(name).unwrap())
}

fn ours(snippet: &str) -> String {
    Case::new().our_result(&snippet.into()).unwrap()
}

fn signing(ca: &str) -> String {
    let leaf = format!("genSignedCertWithKey `web` {NAMES} 1 $ca (genPrivateKey `ecdsa`)");
    format!("{{{{ $ca := {ca} }}}}{{{{ $ca.Cert }}}}{{{{ ({leaf}).Cert }}}}")
}

/// An expression that loads the CA which [`printing`] printed.
fn loading(printed: &str) -> String {
    format!("buildCustomCert {printed}")
}

fn printing(ca: &str) -> String {
    format!(
        "{{{{ with {ca} }}}}{{{{ b64enc .Cert | quote }}}} {{{{ b64enc .Key | quote }}}}{{{{ end }}}}"
    )
}

const CAS: [&str; 3] = [
    "genCA `the ca` 30",
    "genCAWithKey `é` 36500 (genPrivateKey `ecdsa`)",
    "genCAWithKey `ca` 1 (genPrivateKey `ed25519`)",
];

#[test]
fn a_signed_certificate_verifies_for_its_names_alone() {
    let printed = ours(&format!(
        "{{{{ $ca := genCA `ca` 9 }}}}{{{{ $ca.Cert }}}}{{{{ (genSignedCert `web` {NAMES} 1 $ca).Cert }}}}"
    ));
    for name in ["web.shop.svc", "a.example.test", "10.0.0.1", "::1"] {
        verify(&printed, name).unwrap();
    }
    assert!(verify(&printed, "other.shop.svc").is_err());
}

#[test]
fn a_self_signed_certificate_verifies_against_itself() {
    for call in [
        format!("genSelfSignedCert `web` {NAMES} 1"),
        format!("genSelfSignedCertWithKey `` {NAMES} 1 (genPrivateKey `ed25519`)"),
    ] {
        verify(
            &ours(&format!(
                "{{{{ with {call} }}}}{{{{ .Cert }}}}{{{{ .Cert }}}}{{{{ end }}}}"
            )),
            "web.shop.svc",
        )
        .unwrap();
    }
}

#[test]
fn helm_can_sign_with_our_keys() {
    for ca in CAS {
        let printed = Case::new()
            .helms_result(&signing(&loading(&ours(&printing(ca)))))
            .unwrap();
        verify(&printed, "web.shop.svc").unwrap();
    }
}

#[test]
fn we_can_sign_with_helms_keys() {
    for ca in CAS {
        let helms = Case::new().helms_result(&printing(ca)).unwrap();
        verify(&ours(&signing(&loading(&helms))), "web.shop.svc").unwrap();
    }
}

#[test]
fn a_key_that_is_never_read_changes_no_other_random_value() {
    let after = |used| {
        ours(&format!(
            "{{{{ $ca := genCA `ca` 1 }}}}{{{{ $_ := {used} }}}}{{{{ uuidv4 }}}}"
        ))
    };
    assert_eq!(after("1"), after("$ca.Key"));
}

#[test]
fn a_bad_address_fails_even_if_the_certificate_is_never_read() {
    Case::of_template("{{ $_ := genSelfSignedCert `a` (list `no address`) nil 1 }}")
        .assert_refused();
}
