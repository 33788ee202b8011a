//! Starts a plugin, and builds one with its language's own tool.

mod build;
mod interpreted;
mod scaffold;

pub(crate) use build::build;
pub(crate) use scaffold::scaffold;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Language {
    Rust,
    Python,
    Js,
}
