//! Documents as people save them, and the values that kubectl 1.34 reads from them.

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
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', " # note\n").into(),
        format!("# head\n---\n{CLEAN}---\n# tail\n\n\n").into(),
        format!("---\n---\n{CLEAN}...\n").into(),
        "a: &base {x: 1, s: é}\nb:\n  <<: *base\n".into(),
        "\u{feff}{\n\t\"a\": {\"x\": 1, \"s\": \"é\"},\r\n\
             \t\"b\": {\"x\": 1, \"s\": \"\\u00e9\"}}\n"
            .into(),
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

/// The processor time of this thread, which a busy machine does not stretch.
fn thread_time() -> std::time::Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)
        .try_into()
        .unwrap()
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
        let before = thread_time();
        let message = parse(text.as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
        assert!(
            thread_time() - before < std::time::Duration::from_secs(1),
            "{cause}"
        );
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

fn value_of(text: &str) -> Value {
    parse(format!("v: {text}\n").as_bytes()).unwrap()["v"].take()
}

fn refusal(text: &str) -> String {
    parse(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn what_only_resembles_another_type_is_text() {
    for text in [
        "123e4567",
        "tRUE",
        "oN",
        "nULL",
        "_1",
        "._5",
        "12:30",
        "2026-01-28",
        "0x",
        "0b2",
        "inf",
        "-inf",
        "+nan",
        "<<",
        "=",
        "1.2.3",
        "0x-1",
        "--1",
        "a\u{a0}b",
        "Note:\u{a0}this",
    ] {
        assert_eq!(value_of(text), text);
    }
}

#[test]
fn numbers_are_those_of_kubectl() {
    for (text, number) in [
        ("08", json!(8)),
        ("0_8", json!(8)),
        ("09.5", json!(9.5)),
        ("0644", json!(420)),
        ("-017", json!(-15)),
        ("0O17", json!(15)),
        ("+0x_1F", json!(31)),
        ("-0b11", json!(-3)),
        ("1__0", json!(10)),
        (".5_5", json!(0.55)),
        ("+.5e3", json!(500.0)),
        ("18446744073709551615", json!(u64::MAX)),
    ] {
        assert_eq!(value_of(text), number, "{text}");
    }
}

#[test]
fn tag_decides_the_type() {
    assert_eq!(
        value_of("[!!str 1, !!int '12', !!bool yes, !!null '', !!binary aGk=, !own 12, ! 12]"),
        json!(["1", 12, true, null, "hi", "12", "12"])
    );
}

#[test]
fn empty_value_is_null_unless_tagged_as_text() {
    assert_eq!(
        parse(b"a:\nb: !!str\nc: ''\n").unwrap(),
        json!({"a": null, "b": "", "c": ""})
    );
}

#[test]
fn unquoted_keys_are_typed_as_in_kubectl() {
    assert_eq!(
        value_of("{on: 1, n: 2, 'y': 3, 0x10: 4, 1.0: 5, 1e7: 6, 3.14159265358979: 7}"),
        json!({"true": 1, "false": 2, "y": 3, "16": 4, "1": 5, "1e+07": 6, "3.1415927": 7})
    );
}

#[test]
fn keys_of_our_own_formats_stay_as_written() {
    assert_eq!(
        parse_own_format(b"n: 1\n010: no").unwrap(),
        json!({"n": 1, "010": false})
    );
}

#[test]
fn merges_apply_in_order_as_in_kubectl() {
    for (text, a) in [
        ("{a: 2, <<: {a: 1}}", 1),
        ("{<<: {a: 1}, a: 2}", 2),
        ("{<<: [{a: 1}, {a: 2}]}", 1),
        ("{<<: {a: 1}, <<: {a: 2}}", 2),
    ] {
        assert_eq!(value_of(text), json!({"a": a}), "{text}");
    }
}

#[test]
fn what_json_cannot_hold_is_refused_with_its_line() {
    for text in [
        ".inf",
        "-.Inf",
        ".nan",
        "{~: a}",
        "{[a]: b}",
        "{<<: 1}",
        "{{ name }}",
    ] {
        assert!(
            refusal(&format!("a: 1\nv: {text}")).starts_with("line 2: "),
            "{text}"
        );
    }
}

#[test]
fn alias_inside_its_own_anchor_is_refused() {
    assert!(refusal("a: &a [*a]").contains("deep"));
}

#[test]
fn false_space_is_named() {
    for text in [
        "a: 1\nb:\u{a0}2\nc: 3\n",
        "a: 1\nb:\u{a0}2\n",
        "a:\n\u{a0}\u{a0}b: 1\n",
        "a:\n  b:\u{a0}1\n",
        "a:\n  -\u{a0}b\n",
        "a: 1\nb: 2\u{a0}\n",
        "a: 1\nb: 2\u{a0}# two\n",
        "{\n\u{a0}\u{a0}\"a\": 1\n}",
    ] {
        assert!(
            refusal(text).starts_with("line 2 has a no-break space"),
            "{text:?}"
        );
    }
    assert!(refusal("\u{200b}a: 1").starts_with("line 1 has a zero-width space"));
}

#[test]
fn markdown_fence_is_named() {
    for (text, line) in [
        ("```yaml\na: 1\n```\n", 1),
        ("a: 1\n```\n", 2),
        ("~~~\na: 1\n~~~\n", 1),
        ("  ```json\n  {}\n  ```\n", 1),
    ] {
        assert!(
            refusal(text).starts_with(&format!("line {line} is a Markdown")),
            "{text:?}"
        );
    }
}

#[test]
fn fence_inside_a_block_of_text_is_text() {
    assert_eq!(value_of("|\n  ```\n  code\n  ```"), "```\ncode\n```\n");
}

#[test]
fn utf_16_without_its_mark_is_named() {
    assert!(refusal("a\0:\0 \x001\0").contains("UTF-16 without a byte-order mark"));
}

#[test]
fn other_encoding_is_refused_with_its_line() {
    let message = parse(b"a: 1\nb: caf\xe9\n").unwrap_err().to_string();
    assert!(message.starts_with("line 2 is not UTF-8"), "{message}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded() })]
    #[test]
    fn text_that_resembles_syntax_reads_back(text in "[-+._0189xXoObBeyn:#\u{a0}\u{200b}]{1,5}") {
        let value = json!({"k": [text.clone()]});
        prop_assert_eq!(parse(write(&value).as_bytes()).unwrap(), value);
        let value = json!({text: 1});
        prop_assert_eq!(parse(write(&value).as_bytes()).unwrap(), value);
    }

    #[test]
    fn text_that_resembles_a_number_reads_back(text in "[-+]?[0._]?[_xXoObBeE.]?[018_.e+-]{0,3}") {
        let value = json!({text.clone(): [text]});
        prop_assert_eq!(parse(write(&value).as_bytes()).unwrap(), value);
    }
}
