//! Values as text, and text as values, spelt as the libraries in Helm spell them.

pub mod json;
pub(crate) mod number;
pub(crate) mod print;
pub(crate) mod printf;
pub(crate) mod toml;
pub mod yaml;

/// `write!` for a `Vec<u8>`, which cannot fail.
macro_rules! put {
    ($out:expr, $($text:tt)*) => {{
        let _ = std::io::Write::write_fmt($out, format_args!($($text)*));
    }};
}
pub(crate) use put;
