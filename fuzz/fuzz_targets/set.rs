#![no_main]

use std::sync::LazyLock;

use kubehost::{ErrorKind, Input, Plugin};

static PLUGIN: LazyLock<Plugin> = LazyLock::new(|| Plugin::bundled("servicemesh").unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = PLUGIN.check_input(&text.lines().fold(Input::new(), Input::set)) {
        assert_eq!(error.kind(), ErrorKind::Usage);
    }
});
