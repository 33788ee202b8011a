//! A plugin takes every duration that the host takes. The host reads them with jiff.

use std::time::Duration;

use kubehost_sdk::Input;
use proptest::{prelude::*, test_runner::RngSeed};

fn read(text: &str) -> Option<Duration> {
    Duration::decode(text.into()).ok()
}

#[test]
fn every_notation_is_read() {
    for text in [
        "1.5h",
        "1h30m",
        "90m",
        "1 hour, 30 mins",
        "PT1H30M",
        "01:30:00",
        "+1,5h",
    ] {
        assert_eq!(read(text), Some(Duration::from_secs(5400)), "{text}");
    }
}

#[test]
fn only_zero_may_go_without_a_unit() {
    assert_eq!(read("0"), Some(Duration::ZERO));
    assert_eq!(read("30"), None);
}

#[test]
fn nonsense_is_refused() {
    for text in [
        "", "soon", "s", "-1s", "1s ago", "1d", "1.s", "1h30", "1:2", "é", "1e3s",
    ] {
        assert_eq!(read(text), None, "{text}");
    }
}

#[test]
fn a_huge_duration_becomes_ten_years() {
    assert_eq!(read("18446744073709551615h"), read("87600h"));
}

const NUMBER: &str = "[0-9]{1,3}([.,][0-9]{1,9})?";

fn texts() -> impl Strategy<Value = String> {
    let unit =
        "(h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|ms|millis?|us|µs|micros?|ns|nanos?)";
    let friendly = format!("[+]?([0-9]{{1,3}} ?(h|hr|m|min|s),? ?)?{NUMBER} ?{unit}");
    let iso = format!("[Pp][Tt]([0-9]{{1,2}}[Hh])?{NUMBER}[HMSms]");
    let clock = format!("[0-9]{{1,3}}:[0-9]{{1,2}}:{NUMBER}");
    proptest::string::string_regex(&format!("{friendly}|{iso}|{clock}")).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        max_global_rejects: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn what_the_host_takes_has_the_same_value(text in texts()) {
        let by_host = text.parse::<jiff::SignedDuration>();
        prop_assume!(by_host.is_ok());
        prop_assert_eq!(read(&text), Some(by_host.unwrap().unsigned_abs()));
    }
}
