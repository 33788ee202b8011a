#![no_main]

const PLUGIN: &[u8] = include_bytes!("../../guests/hypervisor-sync.wasm");

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // A custom section, with its length as five bytes of LEB128.
    let section = [b"\x11kubehost-manifest", bytes].concat();
    let length = [0, 1, 2, 3, 4]
        .map(|group| (section.len() >> (7 * group)) as u8 & 0x7f | u8::from(group < 4) << 7);
    if let Err(error) = kubehost::Plugin::from_bytes([PLUGIN, &[0], &length, &section].concat()) {
        assert_eq!(error.kind(), kubehost::ErrorKind::Usage);
    }
});
