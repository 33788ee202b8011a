//! Each function and each piece of syntax, on the cases in `snippets/`.

use crate::support::{Case, shown};

const SYNTAX: &str = include_str!("snippets/syntax.txt");
const FUNCTIONS: &str = include_str!("snippets/functions.txt");
const FAILING: &str = include_str!("snippets/failing.txt");

pub fn chart() -> Case {
    Case::new()
        .file("values.yaml", include_str!("snippets/values.yaml"))
        .file("templates/_t.tpl", r#"{{ define "t" }}<{{ . }}>{{ end }}"#)
        .file("files/a.txt", "one\n\ntwo\n")
        .file("files/deep/b.bin", [0xff, 0, b'b'])
        .file("files/empty", "")
}

/// A line that starts with `{{` is a template. Any other holds expressions, with ` ;; ` between.
fn snippets(file: &str) -> Vec<String> {
    let mut snippets = Vec::new();
    for line in file
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        if line.starts_with("{{") {
            snippets.push(line.replace('⏎', "\n"));
        } else {
            snippets.extend(line.split(" ;; ").map(shown));
        }
    }
    snippets
}

fn assert_all_print_as_helm(file: &str) {
    let snippets = snippets(file);
    let printing = chart().assert_snippets_as_helm(&snippets, usize::MAX);
    let failing: Vec<_> = snippets
        .iter()
        .filter(|it| chart().our_result(it).is_err())
        .take(snippets.len() - printing)
        .collect();
    assert_eq!(failing, Vec::<&String>::new());
}

#[test]
fn syntax_means_what_it_does_in_helm() {
    assert_all_print_as_helm(SYNTAX);
}

#[test]
fn functions_give_what_they_give_in_helm() {
    assert_all_print_as_helm(FUNCTIONS);
}

#[test]
fn what_fails_in_helm_fails() {
    assert_eq!(
        chart().assert_snippets_as_helm(&snippets(FAILING), usize::MAX),
        0
    );
}

#[test]
fn every_function_has_a_case() {
    let cases = [SYNTAX, FUNCTIONS, FAILING, include_str!("certificates.rs")].concat();
    let words: Vec<&str> = cases
        .split(|it: char| !it.is_alphanumeric() && it != '_')
        .collect();
    let untested: Vec<&str> = go_template::function_names()
        .filter(|it| !words.contains(it))
        .collect();
    assert_eq!(untested, Vec::<&str>::new());
}

#[test]
fn the_seed_decides_every_random_value() {
    let snippet = "{{ randAlphaNum 20 }} {{ uuidv4 }} {{ genPrivateKey `ecdsa` }}".to_owned();
    let with_seed = |seed| {
        let mut case = Case::new();
        case.seed = seed;
        case.our_result(&snippet).unwrap()
    };
    assert_eq!(with_seed(1), with_seed(1));
    assert_ne!(with_seed(1), with_seed(2));
}

#[test]
fn helm_decrypts_what_we_encrypt() {
    let encrypted = Case::new()
        .our_result(&"{{ encryptAES `k` `some text` }}".into())
        .unwrap();
    let decrypting = format!("{{{{ decryptAES `k` `{encrypted}` }}}}");
    assert_eq!(Case::new().helms_result(&decrypting).unwrap(), "some text");
}

#[test]
fn dig_takes_the_values_themselves() {
    let snippet = r#"{{ dig "map" "a" 0 .Values }}"#.to_owned();
    assert_eq!(chart().our_result(&snippet).unwrap(), "1");
}
