//! Tests that the source keeps to the layout in docs/architecture.md.

use std::{
    fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use proc_macro2::{TokenStream, TokenTree};

/// A folder may import from those before it.
const ROWS: [&str; 9] = [
    "base", "k8s", "plugin", "gate", "release", "runtime", "action", "serve", "cli",
];

fn host() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("host")
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() && !path.ends_with("templates") {
            files.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// The first name of each path that starts at the crate's root, by `crate` or by `depth` times
/// `super`.
fn roots(tokens: TokenStream, depth: usize) -> Vec<String> {
    let mut found = Vec::new();
    let mut supers = 0;
    let mut is_at_root = false;
    for token in tokens {
        match token {
            TokenTree::Punct(punct) if punct.as_char() == ':' => {}
            TokenTree::Ident(name) if name == "crate" => is_at_root = true,
            TokenTree::Ident(name) if name == "super" => {
                supers += 1;
                is_at_root = supers >= depth;
            }
            other => {
                match other {
                    TokenTree::Ident(name) if is_at_root => found.push(name.to_string()),
                    TokenTree::Group(group) if is_at_root => {
                        found.extend(first_names(group.stream()))
                    }
                    TokenTree::Group(group) => found.extend(roots(group.stream(), depth)),
                    _ => {}
                }
                supers = 0;
                is_at_root = false;
            }
        }
    }
    found
}

/// The first name of each item in the braces of a `use`.
fn first_names(tokens: TokenStream) -> Vec<String> {
    let mut names = Vec::new();
    let mut is_first = true;
    for token in tokens {
        if is_first {
            names.push(token.to_string());
        }
        is_first = matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
    }
    names
}

#[test]
fn no_folder_imports_from_a_row_below_it() {
    let mut faults = Vec::new();
    for (row, folder) in ROWS.iter().enumerate() {
        for file in sources(&host().join(folder)) {
            let relative = file.strip_prefix(host()).unwrap();
            let is_root_of_folder = relative == Path::new(folder).join("mod.rs");
            let depth = relative.components().count() - usize::from(file.ends_with("mod.rs"));
            let text = fs::read_to_string(&file).unwrap();
            // In a test module, one `super` leads only to the file itself.
            let code = if is_root_of_folder {
                text.split("#[cfg(test)]\nmod tests {").next().unwrap()
            } else {
                &text
            };
            // The root's own exports would be a way round, so only rows may be named.
            for name in roots(TokenStream::from_str(code).unwrap(), depth) {
                if !ROWS[..=row].contains(&name.as_str()) && name != "seeded" {
                    faults.push(format!("{} uses crate::{name}", relative.display()));
                }
            }
        }
    }
    assert_eq!(faults, Vec::<String>::new());
}

#[test]
fn every_way_to_name_another_row_is_seen() {
    let code = "use crate::{a::X, b::{c, d}}; fn f() { super::super::e::g(); super::own(); }";
    assert_eq!(
        roots(TokenStream::from_str(code).unwrap(), 2),
        ["a", "b", "e"]
    );
}

#[test]
fn every_file_lies_in_a_row() {
    let mut names: Vec<_> = fs::read_dir(host())
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| !ROWS.contains(&name.as_str()));
    names.sort();
    assert_eq!(names, ["layering.rs", "lib.rs", "main.rs"]);
}

#[test]
fn every_module_opens_with_what_it_is_for() {
    let mut files = sources(&host());
    files.retain(|file| !fs::read_to_string(file).unwrap().starts_with("//! "));
    assert_eq!(files, Vec::<PathBuf>::new());
}
