#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(error) = kubehost::Policy::parse(bytes) {
        assert_eq!(error.kind(), kubehost::ErrorKind::Usage);
    }
});
