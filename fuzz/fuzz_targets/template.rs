//! Any bytes as a template: it may fail, but it must not panic or overflow its stack.

#![no_main]

use std::{rc::Rc, time::Duration};

use go_template::{Engine, Environment, NoCluster, yaml};

const DATA: &[u8] = b"{a: text, n: 1.5, z: null, l: [1, x, {k: v}], m: {k: [true], e: {}}}";
/// These take seconds by design.
const SLOW: [&str; 4] = ["gen", "bcrypt", "htpasswd", "derivePassword"];

libfuzzer_sys::fuzz_target!(|template: &[u8]| {
    let text = String::from_utf8_lossy(template);
    if SLOW.iter().any(|name| text.contains(name)) {
        return;
    }
    let mut engine = Engine::new(Environment {
        now: Duration::from_secs(1_700_000_000),
        seed: [7; 32],
        cluster: Rc::new(NoCluster),
    });
    let data = yaml::read(DATA).unwrap();
    let added = engine.add("fuzzed", template.into());
    if let Err(error) = added.and_then(|()| engine.render("fuzzed", &data)) {
        assert!(error.to_string().contains("fuzzed"), "{error}");
    }
});
