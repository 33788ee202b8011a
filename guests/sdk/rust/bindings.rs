//! The raw contract.

#![allow(missing_docs, unsafe_code)]

wit_bindgen::generate!({ path: "../../../../wit", world: "imports" });

pub use kubehost::plugin::*;

macro_rules! exports {
    ($module:ident, $world:literal, $export:literal, $bindings:literal) => {
        pub mod $module {
            wit_bindgen::generate!({
                path: "../../../../wit",
                inline: $world,
                with: { "kubehost:plugin/types@1.0.0": crate::bindings::types },
                pub_export_macro: true,
                export_macro_name: $export,
                default_bindings_module: $bindings,
            });
        }
    };
}

exports!(
    runner,
    "package kubehost:sdk-runner; world only-runner { export kubehost:plugin/runner@1.0.0; }",
    "export_runner",
    "kubehost_sdk::bindings::runner"
);
exports!(
    uninstaller,
    "package kubehost:sdk-uninstaller;
     world only-uninstaller { export kubehost:plugin/uninstaller@1.0.0; }",
    "export_uninstaller",
    "kubehost_sdk::bindings::uninstaller"
);
exports!(
    reconciler,
    "package kubehost:sdk-reconciler;
     world only-reconciler { export kubehost:plugin/reconciler@1.0.0; }",
    "export_reconciler",
    "kubehost_sdk::bindings::reconciler"
);
