//! The fuzzer's targets. `inputs/NAME/` holds what each starts from, and all that it has found.

use std::{rc::Rc, time::Duration};

use go_template::{Engine, Environment, NoCluster, yaml};
use kubehost::fuzzing;

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 9] = [
    ("archive", fuzzing::archive),
    ("assignments", fuzzing::assignments),
    ("chart-index", fuzzing::chart_index),
    ("documents", fuzzing::documents),
    ("manifest", fuzzing::manifest),
    ("objects", fuzzing::objects),
    ("policy", fuzzing::policy),
    ("template", template),
    ("words", fuzzing::words),
];

/// A template may fail, but it must say where, and must not panic or overflow its stack.
fn template(bytes: &[u8]) {
    const DATA: &[u8] = b"{a: text, n: 1.5, z: null, l: [1, x, {k: v}], m: {k: [true], e: {}}}";
    /// These take seconds by design.
    const SLOW: [&str; 4] = ["gen", "bcrypt", "htpasswd", "derivePassword"];
    let text = String::from_utf8_lossy(bytes);
    if SLOW.iter().any(|name| text.contains(name)) {
        return;
    }
    let mut engine = Engine::new(Environment {
        now: Duration::from_secs(1_700_000_000),
        seed: [7; 32],
        cluster: Rc::new(NoCluster),
    });
    let data = yaml::read(DATA).expect("the data is YAML");
    let added = engine.add("fuzzed", bytes.into());
    if let Err(error) = added.and_then(|()| engine.render("fuzzed", &data)) {
        assert!(error.to_string().contains("fuzzed"), "{error}");
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, panic, path::Path};

    use super::TARGETS;

    #[test]
    fn no_kept_input_makes_its_target_panic() {
        for (name, target) in TARGETS {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("inputs");
            for file in fs::read_dir(folder.join(name)).unwrap() {
                let path = file.unwrap().path();
                let bytes = fs::read(&path).unwrap();
                let result = panic::catch_unwind(|| target(&bytes));
                assert!(result.is_ok(), "{}", path.display());
            }
        }
    }
}
