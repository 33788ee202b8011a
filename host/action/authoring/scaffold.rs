//! `host new`. Everything that it writes is embedded, so an author needs no checkout.

use std::path::Path;

use super::Language;
use crate::{
    base::{
        error::{Error, Result},
        output::{self, Files},
    },
    k8s::names,
};

type Listing = &'static [(&'static str, &'static str)];

/// The named files of one folder of this repository, to be written under another.
macro_rules! copies {
    ($from:literal => $to:literal: $($name:literal),+) => {
        &[$((concat!($to, $name), include_str!(concat!("../../../", $from, $name)))),+]
    };
}

const COMMON: [Listing; 2] = [
    copies!("wit/" => "wit/":
        "files.wit", "kube.wit", "plan.wit", "report.wit", "secret.wit", "types.wit", "wait.wit",
        "worlds.wit"),
    &[
        ("README.md", include_str!("templates/README.md")),
        ("tests/greets.yaml", include_str!("templates/greets.yaml")),
        (
            ".gitignore",
            "/plugin.wasm\n/target\n/.venv\n/node_modules\n__pycache__\n",
        ),
    ],
];

const RUST: [Listing; 2] = [
    copies!("guests/sdk/rust/" => "sdk/src/":
        "bindings.rs", "context.rs", "controller.rs", "derive.rs", "error.rs", "files.rs",
        "input.rs", "plan.rs",
        "kube.rs", "lib.rs", "manifest.rs", "object.rs", "olm/group.rs", "olm/mod.rs",
        "olm/objects.rs", "olm/progress.rs", "olm/survey.rs", "plugin.rs", "report.rs", "secret.rs", "wait.rs"),
    &[
        ("src/lib.rs", include_str!("templates/rust/lib.rs")),
        ("Cargo.toml", include_str!("templates/rust/plugin.toml")),
        ("sdk/Cargo.toml", include_str!("templates/rust/sdk.toml")),
        (
            "sdk/macros/Cargo.toml",
            include_str!("templates/rust/macros.toml"),
        ),
    ],
];

const MANIFEST: (&str, &str) = ("plugin.yaml", include_str!("templates/plugin.yaml"));

const PYTHON: [Listing; 2] = [
    copies!("guests/sdk/python/" => "":
        "kubehost/__init__.py", "kubehost/_edge.py", "kubehost/_exports.py",
        "kubehost/context.py", "kubehost/kube.py", "kubehost/report.py", "kubehost/secret.py",
        "kubehost/files.py", "kubehost/plan.py", "kubehost/wait.py", "mypy.ini", "requirements.txt", "ruff.toml"),
    &[
        ("app.py", include_str!("templates/python/app.py")),
        MANIFEST,
    ],
];

const JS: [Listing; 2] = [
    copies!("guests/sdk/js/" => "":
        "kubehost/contract.d.ts", "exports.js", "kubehost/index.js", "eslint.config.js",
        "package.json", "tsconfig.json"),
    &[("app.js", include_str!("templates/js/app.js")), MANIFEST],
];

pub(crate) fn scaffold(folder: &Path, language: Language) -> Result<()> {
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
        || folder.is_file()
    {
        return Err(Error::usage(format!(
            "{} exists and is not an empty folder",
            folder.display()
        )));
    }
    let absolute = std::path::absolute(folder).unwrap_or_default();
    let name = absolute
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
        .replace(['_', ' ', '.'], "-");
    if !names::is_dns_label(&name) {
        return Err(Error::usage(
            "the folder's name becomes the plugin's, so use letters, digits and inner hyphens",
        ));
    }
    let own = match language {
        Language::Rust => RUST,
        Language::Python => PYTHON,
        Language::Js => JS,
    };
    let fill = |text: &str| {
        text.replace("PLUGIN_NAME", &name)
            .replace("../../../../wit", "../wit")
            .into_bytes()
    };
    let files: Files = COMMON
        .into_iter()
        .chain(own)
        .flatten()
        .map(|(path, text)| (path.to_string(), fill(text)))
        .collect();
    output::write_all(folder, &files)
}
