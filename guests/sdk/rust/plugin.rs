//! The macros that make a crate a plugin.

/// Makes this crate a task. The version is the crate's.
///
/// The keys, in any order: `name`, `input` (a type), `permissions` (rules) and `run`, and
/// optionally `description`, `default_namespace`, `release_name`, `field_manager`, `include`
/// (arrays of rules) and `uninstall`.
///
/// A key that is unknown, missing or given twice does not compile:
///
/// ```compile_fail
/// # use kubehost_sdk::prelude::*;
/// task! { name: "a", name: "b", input: (), permissions: [], run: |()| Ok(()) }
/// ```
#[macro_export]
macro_rules! task {
    ($($keys:tt)*) => {
        $crate::sort_keys!(task [] [] [] [] [] [] $($keys)*);
    };
}

/// Makes this crate a controller.
///
/// The keys, in any order: `name`, `input`, `permissions`, `watches` and `reconcile`, and
/// optionally `description`, `default_namespace`, `field_manager` and `include`.
#[macro_export]
macro_rules! controller {
    ($($keys:tt)*) => {
        $crate::sort_keys!(controller [] [] [] [] [] [] $($keys)*);
    };
}

/// Moves one key at a time into its slot. The slots are: the input, the permissions, the included
/// rules, the first function (`run` or `watches`), the second (`uninstall` or `reconcile`), and all
/// the keys whose value is text.
#[doc(hidden)]
#[macro_export]
macro_rules! sort_keys {
    ($world:ident [] $b:tt $c:tt $d:tt $e:tt $f:tt input: $it:ty $(, $($rest:tt)*)?) => {
        $crate::sort_keys!($world [$it] $b $c $d $e $f $($($rest)*)?);
    };
    ($world:ident $a:tt [] $c:tt $d:tt $e:tt $f:tt permissions: $it:expr $(, $($rest:tt)*)?) => {
        $crate::sort_keys!($world $a [$it] $c $d $e $f $($($rest)*)?);
    };
    ($world:ident $a:tt $b:tt [] $d:tt $e:tt $f:tt include: $it:tt $(, $($rest:tt)*)?) => {
        $crate::sort_keys!($world $a $b $it $d $e $f $($($rest)*)?);
    };
    (task $a:tt $b:tt $c:tt [] $e:tt $f:tt run: $it:expr $(, $($rest:tt)*)?) => {
        $crate::sort_keys!(task $a $b $c [$it] $e $f $($($rest)*)?);
    };
    (task $a:tt $b:tt $c:tt $d:tt [] $f:tt uninstall: $it:expr $(, $($rest:tt)*)?) => {
        $crate::sort_keys!(task $a $b $c $d [$it] $f $($($rest)*)?);
    };
    (controller $a:tt $b:tt $c:tt [] $e:tt $f:tt watches: $it:expr $(, $($rest:tt)*)?) => {
        $crate::sort_keys!(controller $a $b $c [$it] $e $f $($($rest)*)?);
    };
    (controller $a:tt $b:tt $c:tt $d:tt [] $f:tt reconcile: $it:expr $(, $($rest:tt)*)?) => {
        $crate::sort_keys!(controller $a $b $c $d [$it] $f $($($rest)*)?);
    };
    (
        $world:ident $a:tt $b:tt $c:tt $d:tt $e:tt [$($texts:tt)*]
        $key:ident: $it:expr $(, $($rest:tt)*)?
    ) => {
        $crate::sort_keys!($world $a $b $c $d $e [$($texts)* $key: $it,] $($($rest)*)?);
    };
    (
        $world:ident [$input:ty] [$rules:expr] [$($more:expr),* $(,)?] $first:tt $second:tt
        [$($texts:tt)*]
    ) => {
        #[doc(hidden)]
        pub struct KubehostPlugin;

        impl KubehostPlugin {
            // The compiler reports a key that is unknown or given twice as it does any such field.
            #[allow(clippy::needless_update)]
            const MANIFEST: $crate::manifest::Manifest = $crate::manifest::Manifest {
                header: $crate::manifest::Header {
                    $($texts)*
                    ..$crate::manifest::Header::EMPTY
                },
                version: env!("CARGO_PKG_VERSION"),
                input: <$input as $crate::Input>::SCHEMA,
                rules: &[&$rules $(, &$more)*],
            };
        }
        const _: () = {
            #[cfg_attr(target_arch = "wasm32", unsafe(link_section = "kubehost-manifest"))]
            #[allow(dead_code)]
            static SECTION: [u8; KubehostPlugin::MANIFEST.render::<0>().length] =
                KubehostPlugin::MANIFEST.render().bytes;
        };
        $crate::export_functions!($world $input, $first $second);
    };
    ($($anything:tt)*) => {
        compile_error!("a plugin needs `input` and `permissions`, and each key is `key: value,`");
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_functions {
    (task $input:ty, [$run:expr] [$($uninstall:expr)?]) => {
        impl $crate::edge::Runner for KubehostPlugin {
            fn run(input: String) -> $crate::edge::Raw<String> {
                $crate::edge::call::<$input, _>(&input, $run)
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::runner::export_runner!(KubehostPlugin);
        $(
            impl $crate::edge::Uninstaller for KubehostPlugin {
                fn uninstall(input: String) -> $crate::edge::Raw<()> {
                    $crate::edge::call::<$input, ()>(&input, $uninstall).map(drop)
                }
            }
            #[cfg(target_arch = "wasm32")]
            $crate::bindings::uninstaller::export_uninstaller!(KubehostPlugin);
        )?
    };
    (controller $input:ty, [$watches:expr] [$reconcile:expr]) => {
        impl $crate::edge::Reconciler for KubehostPlugin {
            fn watches(input: String) -> $crate::edge::Raw<String> {
                $crate::edge::call::<$input, $crate::controller::Watches>(&input, $watches)
            }

            fn reconcile(input: String, key: String) -> $crate::edge::Raw<String> {
                $crate::edge::call::<$input, $crate::controller::Next>(&input, |input| {
                    $reconcile(input, $crate::edge::key(&key)?)
                })
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::reconciler::export_reconciler!(KubehostPlugin);
    };
    ($($anything:tt)*) => {
        compile_error!("a task needs `run`, and a controller `watches` and `reconcile`");
    };
}

/// Between the contract's JSON text and a plugin's functions.
#[doc(hidden)]
pub mod edge {
    pub use crate::bindings::{
        reconciler::exports::kubehost::plugin::reconciler::Guest as Reconciler,
        runner::exports::kubehost::plugin::runner::Guest as Runner,
        uninstaller::exports::kubehost::plugin::uninstaller::Guest as Uninstaller,
    };
    use crate::{Input, Ref, Result, Value};

    pub type Raw<T> = Result<T, crate::bindings::types::Error>;

    pub fn call<I: Input, O: serde::Serialize>(
        input: &str,
        function: impl FnOnce(I) -> Result<O>,
    ) -> Raw<String> {
        let run = || -> Result<String> {
            Ok(serde_json::to_string(&function(I::decode(
                serde_json::from_str(input)?,
            )?)?)?)
        };
        Ok(run()?)
    }

    pub fn key(text: &str) -> Result<Ref> {
        let key: Value = serde_json::from_str(text)?;
        Ok(Ref::from_parts(&key, &key))
    }
}
