//! Seeded templates and values, against Helm.

use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    functions::chart,
    support::{Case, random, shown},
};

/// Pieces of text that YAML, JSON and the string functions treat in special ways.
const FRAGMENTS: &[&str] = &[
    "a",
    "word",
    "Word",
    "HTTP",
    " ",
    " ",
    "  ",
    "\n",
    "\n",
    "\t",
    ":",
    ": ",
    " #",
    "#",
    "-",
    "- ",
    "_",
    ".",
    "'",
    "\"",
    "\\",
    "0",
    "1",
    "10",
    "007",
    "1.5",
    "1e3",
    "0x1f",
    "yes",
    "null",
    "~",
    "12:30",
    "2001-01-01",
    "é",
    "😀",
    "<",
    "&",
    "{",
    "[",
    ",",
    "*",
    "!",
    "|",
    "%",
    "?",
    "---",
    "some words that are long enough to reach the margin soon",
];

fn pick<'a>(random: &mut StdRng, choices: &[&'a str]) -> &'a str {
    choices.choose(random).unwrap()
}

fn text(random: &mut StdRng) -> String {
    let length = *[0, 1, 1, 2, 2, 3, 5, 12].choose(random).unwrap();
    (0..length).map(|_| pick(random, FRAGMENTS)).collect()
}

fn value(random: &mut StdRng, depth: usize) -> Value {
    let length = random.random_range(0..4);
    match random.random_range(0..if depth == 0 { 6 } else { 10 }) {
        0 => json!([
            null,
            true,
            false,
            0,
            -1,
            1_000_000,
            0.5,
            1e21,
            1.25e-7,
            123_456_789.25
        ])[random.random_range(0..10)]
        .clone(),
        1..6 => text(random).into(),
        6 | 7 => (0..length).map(|_| value(random, depth - 1)).collect(),
        _ => (0..length)
            .map(|_| (text(random), value(random, depth - 1)))
            .collect(),
    }
}

/// JSON's strings are Go's too.
fn literal(text: &str) -> String {
    json!(text).to_string()
}

#[test]
fn values_are_written_and_read_back_as_in_helm() {
    let mut random = random();
    let mut snippets = Vec::new();
    for _ in 0..600 {
        let data = literal(&json!({"v": value(&mut random, 3)}).to_string());
        let way = pick(
            &mut random,
            &[
                "toYaml",
                "toYaml",
                "toYamlPretty",
                "toPrettyJson",
                "quote",
                "toYaml | fromYaml | toJson",
                "toToml",
            ],
        );
        snippets.push(format!("{{{{ fromJson {data} | {way} }}}}"));
    }
    assert_eq!(
        Case::new().assert_snippets_as_helm(&snippets, 5),
        snippets.len()
    );
}

#[test]
fn ranges_of_versions_hold_what_they_do_in_helm() {
    let mut random = random();
    let mut snippets = Vec::new();
    let versions =
        "0.0.0 0.0.3 0.1.0 0.1.5-a 1.0.0 1.2.0-0 1.2.0 1.2.3-rc.1 1.2.3 1.2.9 1.3.0 2.0.0-a 2.0.0";
    for _ in 0..300 {
        let mut range = String::new();
        for index in 0..random.random_range(1..3) {
            range += if index > 0 {
                pick(&mut random, &[" ", ", ", " || "])
            } else {
                ""
            };
            range += pick(
                &mut random,
                &["", "=", "!=", ">", "<", ">=", "<= ", "~", "^"],
            );
            range += pick(
                &mut random,
                &[
                    "*", "0", "0.0", "0.0.0", "0.0.3", "0.1", "1", "v1.x", "1.2", "1.2.x", "1.2.3",
                ],
            );
            range += pick(&mut random, &["", "", "-0"]);
        }
        // Helm takes `^*` for 0.0.0 alone, although its library documents it as any version.
        let range = range.replace("^*", "*");
        let each = format!("{{{{ range splitList ` ` `{versions}` }}}}");
        snippets.push(format!(
            "{each}{{{{ semverCompare `{range}` . | int }}}}{{{{ end }}}}"
        ));
    }
    assert_eq!(
        Case::new().assert_snippets_as_helm(&snippets, 5),
        snippets.len()
    );
}

/// Each letter after the name is a parameter: text, int, list, map or anything.
const TEXT_CALLS: &[&str] = &[
    "upper t",
    "title t",
    "untitle t",
    "trim t",
    "trimAll tt",
    "trimSuffix tt",
    "replace ttt",
    "snakecase t",
    "camelcase t",
    "kebabcase t",
    "swapcase t",
    "trunc it",
    "abbrev it",
    "abbrevboth iit",
    "wrap it",
    "wrapWith itt",
    "nindent it",
    "substr iit",
    "quote aa",
    "squote a",
    "cat aaa",
    "toString a",
    "join ta",
    "print aaa",
    "toYaml a",
    "toJson a",
    "b64enc t",
    "base t",
    "dir t",
    "clean t",
    "ext t",
    "typeOf a",
    "kindOf a",
    "html a",
    "js a",
];
const LIST_CALLS: &[&str] = &[
    "list aa",
    "append la",
    "prepend la",
    "concat ll",
    "rest l",
    "initial l",
    "reverse l",
    "uniq l",
    "compact l",
    "without la",
    "toStrings a",
    "splitList tt",
    "until i",
    "pluck tmm",
];
const MAP_CALLS: &[&str] = &[
    "dict tata",
    "omit mt",
    "pick mt",
    "set mta",
    "merge mm",
    "mergeOverwrite mm",
];
const OTHER_CALLS: &[&str] = &[
    "default aa",
    "coalesce aaa",
    "empty a",
    "and aa",
    "or aa",
    "not a",
    "eq aa",
    "lt ii",
    "has al",
    "first l",
    "last l",
    "get mt",
    "hasKey mt",
    "index mt",
    "len l",
    "int a",
    "float64 a",
    "add aa",
    "sub aa",
    "mul aa",
    "max aa",
    "addf aa",
    "mulf aa",
    "ceil a",
    "contains tt",
    "deepEqual aa",
];

struct Generator(StdRng);

impl Generator {
    fn expression(&mut self, kind: char, depth: usize) -> String {
        let random = &mut self.0;
        // Now and then the type is wrong.
        let kind = match kind == 'a' || random.random_ratio(1, 60) {
            true => *['t', 'i', 'l', 'm', 'o'].choose(random).unwrap(),
            false => kind,
        };
        let is_leaf = depth == 0 || random.random_ratio(1, 3);
        let calls = match kind {
            'i' => return pick(random, &["-1", "0", "1", "2", "5", "8"]).into(),
            // Helm's functions that go byte by byte mangle other characters.
            't' if is_leaf => {
                return literal(&text(random).replace(|it: char| !it.is_ascii(), "x"));
            }
            'l' if is_leaf => {
                return pick(random, &[".Values.list", ".Values.names", "list"]).into();
            }
            'm' if is_leaf => return pick(random, &["(deepCopy .Values.map)", "dict"]).into(),
            'o' if is_leaf => {
                return pick(
                    random,
                    &[
                        ".Values.absent",
                        ".Values.million",
                        ".Values.half",
                        "true",
                        "nil",
                    ],
                )
                .into();
            }
            't' => TEXT_CALLS,
            'l' => LIST_CALLS,
            'm' => MAP_CALLS,
            _ => OTHER_CALLS,
        };
        let (name, parameters) = pick(random, calls).split_once(' ').unwrap();
        let is_piped = random.random_ratio(1, 3);
        let mut arguments: Vec<String> = parameters
            .chars()
            .map(|it| self.expression(it, depth - 1))
            .collect();
        match arguments.pop_if(|_| is_piped) {
            Some(last) => format!("({last} | {name} {})", arguments.join(" ")),
            None => format!("({name} {})", arguments.join(" ")),
        }
    }

    fn template(&mut self, depth: usize) -> String {
        let open = pick(&mut self.0, &["{{ ", " \n{{- ", "{{"]);
        let close = pick(&mut self.0, &[" }}", " -}} \n", "}} x"]);
        let action =
            |inside: &str| format!("{open}{}{close}", inside.replace(".Values", "$.Values"));
        let any = self.expression('a', 2);
        let head = match self.0.random_range(0..if depth == 0 { 4 } else { 9 }) {
            0 => return action(&any),
            1 => return action(&format!("$v = {any}")),
            2 => return action(&format!("$v := {any}")),
            3 => return action("print $v (kindOf .)"),
            4 => format!("if {any}"),
            5 => format!("with {any}"),
            6 => format!("range $v := {}", self.expression('l', 1)),
            7 => format!("range $v, $_ := {}", self.expression('m', 1)),
            _ => return self.template(depth - 1) + &self.template(depth - 1),
        };
        let body = self.template(depth - 1) + &self.template(depth - 1);
        [
            action(&head),
            body,
            action("else"),
            self.template(depth - 1),
            action("end"),
        ]
        .concat()
    }
}

#[test]
fn expressions_give_what_they_give_in_helm() {
    let mut generator = Generator(random());
    let snippets: Vec<String> = (0..1000)
        .map(|_| shown(&generator.expression('a', 3)))
        .collect();
    assert!(chart().assert_snippets_as_helm(&snippets, 15) > 700);
}

#[test]
fn templates_print_what_they_print_in_helm() {
    let mut generator = Generator(random());
    let template = |_| format!("{{{{ $v := 0 }}}}{}{{{{ $v }}}}", generator.template(3));
    let snippets: Vec<String> = (0..300).map(template).collect();
    assert!(chart().assert_snippets_as_helm(&snippets, 5) > 150);
}

#[test]
fn mangled_templates_never_panic() {
    let mut generator = Generator(random());
    let mut refused = 0;
    for _ in 0..1000 {
        let mut bytes = format!("{{{{ $v := 0 }}}}{}", generator.template(1)).into_bytes();
        for _ in 0..3 {
            let at = generator.0.random_range(0..bytes.len());
            bytes[at] = *b"{}()|$.:=-\"`'\\ %\xff9".choose(&mut generator.0).unwrap();
        }
        refused += usize::from(Case::new().file("templates/t.yaml", bytes).ours().is_err());
    }
    assert!(refused > 500);
}
