//! The files that `host new` writes. All are embedded, so an author needs no checkout.

use super::{Language, Starter};

/// Paths in a plugin's folder, each with its text.
type Listing = Vec<(&'static str, &'static str)>;

/// The named files of one folder of this repository, to be written under another.
macro_rules! copies {
    ($from:literal => $to:literal: $($name:literal),+) => {
        vec![$((concat!($to, $name), include_str!(concat!("../../../", $from, $name)))),+]
    };
}

/// Files of the folder `templates`, each under the path that stands before it.
macro_rules! templates {
    ($($path:literal = $name:literal),+) => {
        vec![$(($path, include_str!(concat!("templates/", $name)))),+]
    };
}

/// The contract and the SDK, which an author does not edit. The first is always there.
pub(super) fn sdk(language: Language) -> Listing {
    let mut files = match language {
        Language::Rust => copies!("guests/sdk/rust/" => "sdk/src/":
            "bindings.rs", "context.rs", "controller.rs", "derive.rs", "derived.rs", "error.rs",
            "files.rs", "input.rs", "kube.rs", "lib.rs", "manifest.rs", "meta.rs", "object.rs",
            "olm/group.rs", "olm/mod.rs", "olm/objects.rs", "olm/progress.rs", "olm/survey.rs",
            "plan.rs", "plugin.rs", "pods.rs", "report.rs", "secret.rs", "wait.rs"),
        Language::Go => copies!("guests/sdk/go/" => "sdk/":
            "kubehost/kubehost.go", "go.mod", "controller/controller.go",
            "controller/export_wasm.go", "files/files.go", "internal/abi/arena.go",
            "internal/abi/call.go", "internal/abi/export.go", "internal/abi/imports_wasm.go",
            "internal/abi/memory_wasm.go", "internal/abi/native.go", "internal/abi/reader.go",
            "internal/abi/types.go", "kube/kube.go", "meta/meta.go", "plan/plan.go",
            "pods/pods.go", "report/report.go", "secret/secret.go", "secret/value.go",
            "task/export_wasm.go", "task/task.go", "uninstall/export_wasm.go",
            "uninstall/uninstall.go", "wait/wait.go"),
        Language::Python => copies!("guests/sdk/python/kubehost/" => "kubehost/":
            "__init__.py", "_edge.py", "_exports.py", "context.py", "files.py", "kube.py",
            "meta.py", "plan.py", "pods.py", "report.py", "secret.py", "wait.py"),
        Language::Js => copies!("guests/sdk/js/" => "":
            "kubehost/index.js", "kubehost/contract.d.ts", "exports.js"),
    };
    if language == Language::Rust {
        files.extend(templates!(
            "sdk/Cargo.toml" = "rust/sdk.toml",
            "sdk/macros/Cargo.toml" = "rust/macros.toml"
        ));
    }
    files.extend(copies!("wit/" => "wit/":
        "derive.wit", "files.wit", "kube.wit", "plan.wit", "pods.wit", "report.wit", "secret.wit",
        "types.wit", "wait.wit", "worlds.wit"));
    files
}

/// What becomes the author's own.
pub(super) fn starter(language: Language, starter: Starter) -> Listing {
    let ignored = "/plugin.wasm\n/target\n/.venv\n/node_modules\n__pycache__\n";
    let mut files = vec![(".gitignore", ignored)];
    files.extend(match language {
        Language::Rust => templates!("Cargo.toml" = "rust/plugin.toml"),
        Language::Go => templates!("go.mod" = "go/plugin.mod"),
        Language::Python => copies!("guests/sdk/python/" => "":
            "mypy.ini", "requirements.txt", "ruff.toml"),
        Language::Js => copies!("guests/sdk/js/" => "":
            "eslint.config.js", "package.json", "tsconfig.json"),
    });
    files.extend(match (language, starter) {
        (Language::Rust, Starter::Task) => templates!("src/lib.rs" = "rust/lib.rs"),
        (Language::Rust, Starter::Controller) => templates!("src/lib.rs" = "controller/lib.rs"),
        (Language::Go, Starter::Task) => templates!("main.go" = "go/main.go"),
        (Language::Go, Starter::Controller) => templates!("main.go" = "controller/main.go"),
        (Language::Python, Starter::Task) => templates!("app.py" = "python/app.py"),
        (Language::Python, Starter::Controller) => templates!("app.py" = "controller/app.py"),
        (Language::Js, Starter::Task) => templates!("app.js" = "js/app.js"),
        (Language::Js, Starter::Controller) => templates!("app.js" = "controller/app.js"),
    });
    files.extend(match starter {
        Starter::Task => templates!(
            "README.md" = "README.md",
            "tests/greets.yaml" = "greets.yaml",
            "plugin.yaml" = "plugin.yaml"
        ),
        Starter::Controller => templates!(
            "README.md" = "controller/README.md",
            "tests/greets.yaml" = "controller/greets.yaml",
            "plugin.yaml" = "controller/plugin.yaml"
        ),
    });
    // The Rust SDK writes the manifest itself.
    files.retain(|(path, _)| language != Language::Rust || *path != "plugin.yaml");
    files
}
