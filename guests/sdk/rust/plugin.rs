//! The macros that make a crate a plugin.

/// Makes this crate a task.
///
/// The keys, in this order: `name`, `description`?, `default_namespace`?, `release_name`?, `field_manager`?, `input`
/// (a type), `permissions` (rules), `include`? (arrays of rules), `run`, `uninstall`?. The version is the crate's.
#[macro_export]
macro_rules! task {
    (
        name: $name:expr,
        $(description: $description:expr,)?
        $(default_namespace: $namespace:expr,)?
        $(release_name: $release:expr,)?
        $(field_manager: $manager:expr,)?
        input: $input:ty,
        permissions: $rules:expr,
        $(include: [$($more:expr),* $(,)?],)?
        run: $run:expr
        $(, uninstall: $uninstall:expr)? $(,)?
    ) => {
        $crate::embed_manifest!(
            [("name", $name) $(, ("description", $description))? $(, ("defaultNamespace", $namespace))? $(, ("releaseName", $release))?],
            $input, [&$rules $($(, &$more)*)?], [$($manager)?]
        );
        #[doc(hidden)]
        pub struct KubehostPlugin;

        impl $crate::bindings::runner::exports::kubehost::plugin::runner::Guest for KubehostPlugin {
            fn run(input: String) -> $crate::edge::Raw<String> {
                $crate::edge::call::<$input, _>(&input, $run)
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::runner::export_runner!(KubehostPlugin);
        $(
            impl $crate::bindings::uninstaller::exports::kubehost::plugin::uninstaller::Guest for KubehostPlugin {
                fn uninstall(input: String) -> $crate::edge::Raw<()> {
                    $crate::edge::call::<$input, ()>(&input, $uninstall).map(drop)
                }
            }
            #[cfg(target_arch = "wasm32")]
            $crate::bindings::uninstaller::export_uninstaller!(KubehostPlugin);
        )?
    };
}

/// Makes this crate a controller.
///
/// The keys, in this order: `name`, `description`?, `default_namespace`?, `field_manager`?, `input`, `permissions`,
/// `watches`, `reconcile`.
#[macro_export]
macro_rules! controller {
    (
        name: $name:expr,
        $(description: $description:expr,)?
        $(default_namespace: $namespace:expr,)?
        $(field_manager: $manager:expr,)?
        input: $input:ty,
        permissions: $rules:expr,
        watches: $watches:expr,
        reconcile: $reconcile:expr $(,)?
    ) => {
        $crate::embed_manifest!(
            [("name", $name) $(, ("description", $description))? $(, ("defaultNamespace", $namespace))?],
            $input, [&$rules], [$($manager)?]
        );
        #[doc(hidden)]
        pub struct KubehostPlugin;

        impl $crate::bindings::reconciler::exports::kubehost::plugin::reconciler::Guest for KubehostPlugin {
            fn watches(input: String) -> $crate::edge::Raw<String> {
                $crate::edge::call::<$input, $crate::controller::Watches>(&input, $watches)
            }

            fn reconcile(input: String, key: String) -> $crate::edge::Raw<String> {
                $crate::edge::call::<$input, $crate::controller::Next>(&input, |input| $reconcile(input, $crate::edge::key(&key)?))
            }
        }
        #[cfg(target_arch = "wasm32")]
        $crate::bindings::reconciler::export_reconciler!(KubehostPlugin);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! embed_manifest {
    ([$($header:expr),*], $input:ty, $rules:expr, $managers:expr) => {
        const _: () = {
            const MANIFEST: $crate::manifest::Manifest = $crate::manifest::Manifest {
                header: &[("version", env!("CARGO_PKG_VERSION")), $($header),*],
                input: <$input as $crate::Input>::SCHEMA,
                rules: &$rules,
                field_managers: &$managers,
            };
            #[cfg_attr(target_arch = "wasm32", unsafe(link_section = "kubehost-manifest"))]
            #[allow(dead_code)]
            static SECTION: [u8; MANIFEST.render::<0>().length] = MANIFEST.render().bytes;
        };
    };
}

#[doc(hidden)]
pub mod edge {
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
