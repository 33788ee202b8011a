//! The one place that reads documents as people save them, and writes YAML.

use std::{borrow::Cow, io::Read, path::Path};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::json::{self, Refusal};
use crate::base::error::{Error, Result};

pub(crate) const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 250_000;
const MAX_ALIAS_EVENTS: usize = 50_000;

/// Reads a file, or standard input for `-`, of at most [`MAX_BYTES`].
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read =
        |source: &mut dyn Read| source.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
    let result = match path.to_str() {
        Some("-") => read(&mut std::io::stdin()),
        _ => std::fs::File::open(path).and_then(|mut file| read(&mut file)),
    };
    result.map_err(|error| Error::usage(format!("cannot read {}: {error}", path.display())))?;
    check_size(&bytes).map_err(|error| error.within(path.display()))?;
    Ok(bytes)
}

fn check_size(bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_BYTES {
        Err(Error::usage("larger than 16 MiB"))
    } else {
        Ok(())
    }
}

/// Decodes UTF-8 or UTF-16, and drops a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks::<2>();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok();
        text.filter(|_| rest.is_empty())
            .map(Cow::Owned)
            .ok_or_else(|| Error::usage("not valid UTF-16"))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=127, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=127, ..] => utf16(bytes, u16::from_be_bytes),
        _ => std::str::from_utf8(bytes)
            .map(|text| text.trim_start_matches('\u{feff}').into())
            .map_err(|error| {
                let line = bytes[..error.valid_up_to()]
                    .iter()
                    .filter(|byte| **byte == b'\n')
                    .count()
                    + 1;
                Error::usage(format!(
                    "line {line} is not UTF-8; save the file as UTF-8 or UTF-16"
                ))
            }),
    }
}

/// Parses one YAML or JSON document. Messages give the place, and never quote a value: it may be a secret.
pub(crate) fn parse(bytes: &[u8]) -> Result<Value> {
    check_size(bytes)?;
    let text = decode(bytes)?;
    if text.trim_start().starts_with(['{', '[']) {
        match json::parse_strict(&text, MAX_DEPTH, MAX_NODES) {
            Ok(value) => return Ok(value),
            Err(Refusal::Syntax(_)) => {} // YAML's flow style starts the same way.
            Err(Refusal::TooDeep) => {
                return Err(Error::usage(format!(
                    "nested more than {MAX_DEPTH} levels deep"
                )));
            }
            Err(Refusal::TooManyNodes) => {
                return Err(Error::usage(format!("holds more than {MAX_NODES} values")));
            }
            Err(Refusal::Duplicate(message)) => return Err(Error::usage(message)),
        }
    }
    if let Some(line) = second_document(&text) {
        return Err(Error::usage(format!(
            "line {line} starts a second document; give each document its own file"
        )));
    }
    let mut options = serde_saphyr::Options::default();
    options.with_snippet = false;
    // As Kubernetes reads it: `0644` is octal.
    options.legacy_octal_numbers = true;
    options.alias_limits.max_total_replayed_events = MAX_ALIAS_EVENTS;
    if let Some(budget) = &mut options.budget {
        budget.max_depth = MAX_DEPTH;
        budget.max_nodes = MAX_NODES;
        budget.enforce_alias_anchor_ratio = false;
    }
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(&text, options)
        .map_err(|error| explain(&error, &text))?;
    let mut documents = documents.into_iter().filter(|document| !document.is_null());
    match (documents.next(), documents.next()) {
        (first, None) => Ok(first.unwrap_or_default()),
        _ => Err(Error::usage(
            "holds several documents; give each document its own file",
        )),
    }
}

fn explain(error: &serde_saphyr::Error, text: &str) -> Error {
    let line = error
        .location()
        .map(|location| location.line() as usize)
        .filter(|line| *line > 0);
    let indented_by_tab = |number: &usize| {
        text.lines()
            .nth(number - 1)
            .is_some_and(|line| line[..line.len() - line.trim_start().len()].contains('\t'))
    };
    if let Some(line) = line
        .into_iter()
        .flat_map(|line| [line, line + 1])
        .find(indented_by_tab)
    {
        return Error::usage(format!(
            "line {line} is indented with a tab; YAML needs spaces"
        ));
    }
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let lower = message.to_lowercase();
    let cause = if lower.contains("duplicate") {
        return Error::usage(message);
    } else if lower.contains("unknown anchor") || lower.contains("unknown value") {
        "an alias has no anchor; quote a value that starts with `*`"
    } else if lower.contains("alias") || lower.contains("anchor") {
        "its aliases expand too far"
    } else if lower.contains("depth") || lower.contains("recursion") {
        "nested more than 64 levels deep"
    } else if lower.contains("budget") || lower.contains("too large") {
        "it holds too many values, or its aliases expand too far"
    } else if matches!(
        error.without_snippet(),
        serde_saphyr::Error::ExternalMessage { .. }
    ) {
        // The scanner's messages describe syntax only.
        return Error::usage(format!("not valid YAML: {message}"));
    } else {
        "not a valid YAML value; quote it if it is text"
    };
    Error::usage(line.map_or_else(|| cause.into(), |line| format!("line {line}: {cause}")))
}

/// The line of a `---` that has content both before and after it.
fn second_document(text: &str) -> Option<usize> {
    let (mut has_content, mut marker) = (false, None);
    for (index, line) in text.lines().enumerate() {
        let after = ["---", "..."]
            .iter()
            .find_map(|mark| line.strip_prefix(mark));
        let after = after.filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t']));
        if after.is_some() && has_content {
            marker = Some(index + 1);
        }
        let rest = after.unwrap_or(line).trim();
        if !rest.is_empty() && !rest.starts_with('#') && !line.starts_with('%') {
            if marker.is_some() {
                return marker;
            }
            has_content = true;
        }
    }
    None
}

/// Reads a document that carries `formatVersion`, and refuses one from a later release.
pub(crate) fn versioned<T: DeserializeOwned>(
    document: Value,
    what: &str,
    newest: u64,
) -> Result<T> {
    match document.get("formatVersion").and_then(Value::as_u64) {
        Some(version) if version > newest => Err(Error::usage(format!(
            "this {what} has format {version}, and this host reads up to {newest}"
        ))
        .hint("upgrade the host")),
        Some(1..) => serde_json::from_value(document)
            .map_err(|error| Error::usage(format!("bad {what}: {error}"))),
        _ => Err(Error::usage(format!(
            "bad {what}: it needs `formatVersion: {newest}`"
        ))),
    }
}

/// Writes block YAML that Kubernetes' YAML 1.1 reads back unchanged.
pub(crate) fn write(value: &impl Serialize) -> String {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.folded_wrap_chars = usize::MAX;
    options.min_fold_chars = usize::MAX;
    // JSON is YAML too, should the writer ever refuse a value.
    serde_saphyr::to_string_with_options(value, options)
        .unwrap_or_else(|_| format!("{:#}\n", json::value_of(value)))
}

/// Joins documents into one YAML stream.
pub(crate) fn stream(documents: &[Value]) -> String {
    documents
        .iter()
        .map(|document| format!("---\n{}", write(document)))
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const CLEAN: &str = "a:\n  x: 1\n  s: é\nb:\n  x: 1\n  s: é\n";

    #[test]
    fn every_way_to_save_a_file_gives_the_same_value() {
        let utf16 = |mark: &str, unit: fn(u16) -> [u8; 2]| -> Vec<u8> {
            format!("{mark}{}", CLEAN.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(unit)
                .collect()
        };
        let variants = [
            format!("\u{feff}{CLEAN}").into_bytes(),
            utf16("\u{feff}", u16::to_le_bytes),
            utf16("\u{feff}", u16::to_be_bytes),
            utf16("", u16::to_le_bytes),
            CLEAN.replace('\n', "\r\n").into(),
            CLEAN.replace('\n', " # note\n").into(),
            format!("# head\n---\n{CLEAN}---\n# tail\n\n\n").into(),
            format!("---\n---\n{CLEAN}...\n").into(),
            "a: &base {x: 1, s: é}\nb:\n  <<: *base\n".into(),
            "\u{feff}{\n\t\"a\": {\"x\": 1, \"s\": \"é\"},\r\n\t\"b\": {\"x\": 1, \"s\": \"\\u00e9\"}}\n".into(),
        ];
        for variant in variants {
            assert_eq!(
                parse(&variant).unwrap(),
                json!({"a": {"x": 1, "s": "é"}, "b": {"x": 1, "s": "é"}})
            );
        }
    }

    #[test]
    fn an_ambiguous_file_is_refused_with_its_line() {
        for (text, cause, line) in [
            ("a: 1\nb: 2\na: 3\n", "duplicate", "line 3"),
            ("{\"a\": 1,\n\"a\": 2}", "duplicate", "line 2"),
            ("a:\n\tb: 1\n", "tab", "line 2"),
            ("a: 1\n---\nb: 2\n", "second document", "line 2"),
        ] {
            let message = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(
                message.contains(cause) && message.contains(line),
                "{message}"
            );
        }
    }

    #[test]
    fn a_syntax_error_never_quotes_the_text() {
        for text in [
            "a: \"CANARY",
            "a: !!int CANARY",
            "a: *CANARY",
            "a: [CANARY",
            "a: CANARY: b",
            "a: !!binary CANARY!",
        ] {
            let message = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(!message.contains("CANARY"), "{message}");
        }
    }

    #[test]
    fn oversized_input_is_refused_within_a_second() {
        let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..12 {
            bomb += &format!(
                "a{level}: &a{level} [{}]\n",
                vec![format!("*a{}", level - 1); 9].join(",")
            );
        }
        let deep_yaml: String = (0..200)
            .map(|depth| format!("{}a:\n", " ".repeat(depth)))
            .collect();
        let cases = [
            (bomb, "aliases"),
            ("[".repeat(100_000), "deep"),
            (deep_yaml, "deep"),
            ("#".repeat(17 << 20), "16 MiB"),
        ];
        for (text, cause) in cases {
            let message = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn text_that_yaml_1_1_would_read_as_another_type_is_quoted() {
        for text in [
            "0.5",
            "no",
            "0123",
            "on",
            "y",
            "1e3",
            "1_000",
            "12:30",
            "~",
            "null",
            "0x1F",
            "2026-01-28",
            "",
            "<<",
        ] {
            let written = write(&json!({"k": text}));
            assert!(
                written.starts_with("k: \"") || written.starts_with("k: '"),
                "{written}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn written_text_reads_back(key in "[a-z<#: ]{1,6}", text in "[ -~\n\té\u{85}\u{2028}]{0,120}") {
            let value = json!({key: [text]});
            prop_assert_eq!(parse(write(&value).as_bytes()).unwrap(), value);
        }
    }
}
