//! Hands any bytes to the host's own parsers, for the fuzzer in `fuzz/`. Each may refuse them, and
//! panics only if it has a flaw. This is no part of the library's promised interface.

use std::{io::Write, path::Path, sync::LazyLock};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::chart::set::{self, Typing};
use crate::{
    action::stack::Stack,
    base::{
        format::{
            units,
            versions::{Range, Version},
            yaml,
        },
        net::proxy,
        progress::{self, Redactor},
    },
    k8s::{
        definition,
        edits::Edits,
        field_path,
        powers::{self, Facts, Image, ImagePattern},
        readiness, selector, written,
    },
    plugin::{
        Manifest, Plugin,
        files::{Fetch, chart::index},
        input::Input,
        permissions::Policy,
        registry,
    },
    release::Record,
    runtime::recording::Case,
};

const MOST_VALUES: usize = 10_000;

/// The readers of YAML and JSON. What was read must come back from being written.
pub fn documents(bytes: &[u8]) {
    let _ = yaml::documents(bytes, MOST_VALUES);
    let _ = yaml::parse_own_format(bytes);
    if let Ok(value @ Value::Object(_)) = yaml::parse(bytes) {
        let text = yaml::write(&value);
        let again = yaml::parse(text.as_bytes()).ok();
        assert!(
            again.is_some_and(|again| texts_in(&again) == texts_in(&value)),
            "{value} does not survive as {text:?}"
        );
    }
}

/// A value with its numbers left out, since 1.0 may well come back as 1.
fn texts_in(value: &Value) -> Value {
    match value {
        Value::Number(_) => 0.into(),
        Value::Array(items) => items.iter().map(texts_in).collect(),
        Value::Object(fields) => {
            let fields = fields.iter();
            fields
                .map(|(key, it)| (key.clone(), texts_in(it)))
                .collect()
        }
        other => other.clone(),
    }
}

/// The bytes are a tar archive, so that the fuzzer need not guess gzip's checksum.
pub fn archive(bytes: &[u8]) {
    let mut packer = GzEncoder::new(Vec::new(), Compression::none());
    let Ok(packed) = packer.write_all(bytes).and_then(|()| packer.finish()) else {
        return;
    };
    let Ok(tree) = Fetch::default().tree_of_file("fuzzed.tgz", packed) else {
        return;
    };
    let _ = tree.chart_version();
    for (path, _) in tree.iter() {
        assert!(!path.starts_with('/') && !path.split('/').any(|part| part == ".."));
    }
}

/// A chart repository's index.
pub fn chart_index(bytes: &[u8]) {
    let _ = index::entries(bytes, "web");
}

/// A policy file.
pub fn policy(bytes: &[u8]) {
    if let Ok(policy) = Policy::parse(bytes) {
        let _ = policy.warnings();
    }
}

/// A plugin's manifest, and then an input by its schema.
pub fn manifest(bytes: &[u8]) {
    if let Ok(manifest) = Manifest::parse(bytes) {
        let _ = Input::new().set("a=1").prepare(manifest.schema());
    }
}

/// Each line is one `--set`, for a plugin and for a chart.
pub fn assignments(bytes: &[u8]) {
    static PLUGIN: LazyLock<Option<Plugin>> = LazyLock::new(|| Plugin::bundled("servicemesh").ok());
    let text = String::from_utf8_lossy(bytes);
    if let Some(plugin) = &*PLUGIN {
        let _ = plugin.check_input(&text.lines().fold(Input::new(), Input::set));
    }
    for typing in [Typing::Guessed, Typing::Text, Typing::Json, Typing::Literal] {
        let mut values = json!({});
        for line in text.lines() {
            for assignment in set::parse(line, typing).unwrap_or_default() {
                let _ = assignment.put(&mut values);
            }
        }
    }
}

/// The small languages. The first line is a pattern, and the rest what it is held against.
pub fn words(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let _ = units::parse_duration(first).map(units::show_duration);
    let _ = units::parse_size(first).map(units::show_size);
    let _ = proxy::parse(first);
    let _ = registry::parse_reference(first);
    if let (Some(range), Some(version)) = (Range::parse(first), Version::parse(rest)) {
        range.contains(&version);
    }
    let image = Image::parse(rest);
    let _ = ImagePattern::parse(first).map(|pattern| pattern.allows(&image));
    let object = serde_json::from_str(rest).unwrap_or_default();
    selector::matches(first, &object);
    selector::matches_fields(first, &object);
    field_path::locate(&object, first);
    let redactor = Redactor::default();
    redactor.learn(first.as_bytes());
    assert!(!progress::printable(&redactor.text(rest)).contains('\u{1b}'));
}

/// All that reads whole objects: powers, readiness, patches, stacks, records and test cases.
pub fn objects(bytes: &[u8]) {
    let _ = Stack::parse(bytes, Path::new("fuzzed"), "default");
    let _ = Case::parse(bytes);
    let mut edits = Edits::default();
    let _ = edits.add_patches("fuzzed", bytes);
    let _ = edits.add_rewrite("docker.io=mirror.example.com");
    let mut objects = Vec::new();
    for document in yaml::documents(bytes, MOST_VALUES)
        .unwrap_or_default()
        .documents
    {
        written::flatten(document.value, String::new(), &mut objects);
    }
    let first = objects.first().map(|(_, first)| first.clone());
    for (_, mut object) in objects {
        let _ = Record::from_object(&object);
        readiness::of(&object);
        definition::dropped(first.as_ref().unwrap_or(&object), &object);
        if written::clean(&mut object).is_ok() {
            for patch in &edits.patches {
                let _ = patch.apply(&mut object);
            }
            edits.rewrite_images(&mut object);
            powers::summary(&powers::of(&object, &Facts::default()));
        }
    }
}
