//! Every function that a template can call. Each file has a table of one family.

/// Makes a table of functions. An entry gives the names, then `[engine]` if the body needs it, then
/// the parameters with `..` before one that takes all the rest, then the body.
macro_rules! functions {
    ($(
        $($name:literal)|+ $([$engine:ident])?
        ($($parameter:ident: $type:ty),* $(; ..$rest:ident: $rest_type:ty)?) => $body:expr;
    )*) => {
        pub(super) static FUNCTIONS: &[$crate::functions::Function] = &[$({
            use $crate::functions::signature::*;
            Function {
                names: &[$($name),+],
                parameters: &[$(<$type>::TYPE),*],
                rest: first_of(&[$(<$rest_type>::TYPE)?]),
                run: |_engine, arguments| {
                    $(let $engine = _engine;)?
                    let mut _arguments = Arguments::new(arguments);
                    $(let $parameter: $type = _arguments.next()?;)*
                    $(let $rest: Vec<$rest_type> = _arguments.rest()?;)?
                    Ok($crate::Value::from($body))
                },
            }
        }),*];
    };
}

mod builtin;
mod case;
mod certificate;
mod compare;
mod convert;
mod crypto;
mod decimal;
mod der;
mod dict;
mod encoding;
mod helm;
mod key;
mod list;
mod math;
mod path;
mod pattern;
mod random;
mod signature;
mod text;
mod time;
mod url;
mod version;
#[path = "../../../versions.rs"]
pub mod versions;

use std::sync::LazyLock;

pub use pattern::Pattern;
use rustc_hash::FxHashMap;
pub(crate) use signature::{Function, Type};
pub(crate) use text::replace;
pub(crate) use time::{parse_time, time_from_toml};

static FAMILIES: [&&[Function]; 18] = [
    &builtin::FUNCTIONS,
    &case::FUNCTIONS,
    &certificate::FUNCTIONS,
    &compare::FUNCTIONS,
    &convert::FUNCTIONS,
    &crypto::FUNCTIONS,
    &dict::FUNCTIONS,
    &encoding::FUNCTIONS,
    &helm::FUNCTIONS,
    &list::FUNCTIONS,
    &math::FUNCTIONS,
    &path::FUNCTIONS,
    &pattern::FUNCTIONS,
    &random::FUNCTIONS,
    &text::FUNCTIONS,
    &time::FUNCTIONS,
    &url::FUNCTIONS,
    &version::FUNCTIONS,
];

static BY_NAME: LazyLock<FxHashMap<&[u8], &Function>> = LazyLock::new(|| {
    let mut by_name = FxHashMap::default();
    for function in FAMILIES.iter().flat_map(|family| family.iter()) {
        for name in function.names {
            by_name.insert(name.as_bytes(), function);
        }
    }
    by_name
});

pub(crate) fn named(name: &[u8]) -> Option<&'static Function> {
    BY_NAME.get(name).copied()
}

/// The names of all functions, apart from `and` and `or`, which are syntax.
pub fn function_names() -> impl Iterator<Item = &'static str> {
    let functions = FAMILIES.iter().flat_map(|family| family.iter());
    functions.flat_map(|function| function.names.iter().copied())
}
